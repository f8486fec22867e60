"""The sources of records that are packed into shards."""

from collections.abc import Mapping
from typing import Any

from .._shared.frameworks import dtype_name
from .._shared.non_default_options import non_default_options
from ._source import Fields, Missing, PathLike, Paths, Source, dtype_names


def webdataset(
    paths: Paths,
    fields: Fields = None,
    *,
    missing: Missing = None,
    dtypes: Mapping[str, Any] | None = None,
    index: PathLike | None = None,
) -> Source:
    """Reads WebDataset's tar shards, with a field for each extension.

    "cls" gives int64 and "txt" gives text. Most other extensions give bytes, for an op to decode.

    Args:
        paths: A path, a glob, a range such as "train-{000..127}.tar", or a list of those. Any may be an
            http(s)://, s3:// or hf:// address, but http(s) has no globs.
        fields: The extensions to read, or a mapping from new names to them. {"image": "jpg;png"} takes the
            first of the two that a sample has, and {"score": "json:similarity"} takes one value from a JSON
            member. By default all extensions are read.
        missing: What becomes of a sample that lacks a field. With "error", the default, it is a bad sample.
            "drop" leaves it out, and a mapping such as {"txt": ""} gives those fields a default.
        dtypes: "int64", "uint64", "float64", "str" or "bool" for those values from JSON whose type should not
            follow from the first samples.
        index: The path or address of a file that `stoker index` has made for these shards. With it, opening
            does not scan them.
    """
    added = non_default_options(webdataset, missing=missing, dtypes=dtype_names(dtypes), index=index)
    return Source({"kind": "webdataset", "paths": paths, "fields": fields, **added})


def tfrecord(
    paths: Paths, fields: Fields = None, *, missing: Missing = None, index: PathLike | None = None
) -> Source:
    """Reads TFRecord files of `tf.train.Example` or `SequenceExample`, with a field for each feature.

    Args:
        paths: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        fields: The features to read, or a mapping from new names to them. By default all are read.
        missing: "error", "drop" or a mapping of defaults, as in `webdataset`. Without it, a feature that some
            records lack comes as a list, in which those records are empty.
        index: A file that `stoker index` has made, as in `webdataset`.
    """
    added = non_default_options(tfrecord, missing=missing, index=index)
    return Source({"kind": "tfrecord", "paths": paths, "fields": fields, **added})


def recordio(path: Paths, label_dtype: Any = "int64", *, index: PathLike | None = None) -> Source:
    """Reads MXNet's .rec files. The field "image" holds a file's bytes, for `ops.decode_image()`.

    Args:
        path: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        label_dtype: The dtype of the field "label". A label that it cannot hold exactly is a bad sample.
        index: A file that `stoker index` has made, as in `webdataset`.
    """
    dtype = dtype_name(label_dtype)
    added = non_default_options(recordio, index=index)
    return Source({"kind": "recordio", "path": path, "label_dtype": dtype, **added})
