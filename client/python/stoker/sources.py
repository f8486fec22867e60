"""The datasets that a Loader can read. It checks their arguments when it opens."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._shared import errors as _errors
from ._shared import frameworks as _frameworks
from ._trainer import not_datasets as _not_datasets

__all__ = [
    "Source",
    "csv",
    "idx",
    "image_folder",
    "libsvm",
    "mix",
    "npy",
    "python",
    "recordio",
    "tfrecord",
    "tokens",
    "webdataset",
]

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_Paths = _Path | Sequence[_Path]
"""A path, a glob, a brace range such as "train-{000..127}.tar", or a list of those."""
_Fields = Sequence[str] | Mapping[str, str] | None


@dataclass(frozen=True)
class Source:
    """A dataset that a Loader can read. The functions of `stoker.sources` make one."""

    _options: dict[str, Any]


def idx(images: _Path, labels: _Path | None = None) -> Source:
    """Reads the IDX files of MNIST and datasets like it, raw or gzipped.

    The field "image" is usually uint8 of shape (H, W, 1). If `labels` is given, the field "label" is int64.
    """
    return Source({"kind": "idx", "images": images, "labels": labels})


def image_folder(path: _Path, classes: Sequence[str] | Mapping[str, int] | None = None) -> Source:
    """Reads a folder that has a folder of images for each class, in the order of torchvision's `ImageFolder`.

    The field "image" holds a file's bytes, for `ops.decode_image()`, and the field "label" is int64.

    Args:
        path: The folder that holds the class folders.
        classes: Another split's classes, so that the labels agree: a list of names, or a mapping from name
            to label. By default the folders are numbered in the order of their names.
    """
    return Source({"kind": "image_folder", "path": path, "classes": classes})


def webdataset(paths: _Paths, fields: _Fields = None) -> Source:
    """Reads WebDataset's tar shards, with a field for each extension.

    "cls" gives int64 and "txt" gives text. Most other extensions give bytes, for an op to decode.

    Args:
        paths: A path, a glob, a range such as "train-{000..127}.tar", or a list of those. Any may be an
            http(s):// or s3:// address, but http(s) has no globs.
        fields: The extensions to read, or a mapping from new names to them. {"image": "jpg;png"} takes the
            first of the two that a sample has. By default all are read.
    """
    return Source({"kind": "webdataset", "paths": paths, "fields": fields})


def tfrecord(paths: _Paths, fields: _Fields = None) -> Source:
    """Reads TFRecord files of `tf.train.Example` or `SequenceExample`, with a field for each feature.

    Args:
        paths: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        fields: The features to read, or a mapping from new names to them. By default all are read.
    """
    return Source({"kind": "tfrecord", "paths": paths, "fields": fields})


def recordio(path: _Paths, label_dtype: Any = "int64") -> Source:
    """Reads MXNet's .rec files. The field "image" holds a file's bytes, for `ops.decode_image()`.

    Args:
        path: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        label_dtype: The dtype of the field "label". A label that it cannot hold exactly is a bad sample.
    """
    return Source({"kind": "recordio", "path": path, "label_dtype": _frameworks.dtype_name(label_dtype)})


def npy(path_or_mapping: _Path | Mapping[str, _Path]) -> Source:
    """Reads NumPy arrays whose first dimension counts the samples.

    An .npy file gives the field "data", and an .npz file gives a field for each array. A mapping names the
    fields itself, as in {"image": "mnist.npz/x_train", "label": "y.npy"}, where "FILE.npz/NAME" picks one
    array of an archive. A CSR matrix that SciPy has saved gives a sparse field.
    """
    return Source({"kind": "npy", "path": path_or_mapping})


def csv(
    path: _Path,
    label: str | int | None = None,
    columns: Sequence[str | int] | None = None,
    *,
    classes: Sequence[str] | Mapping[str, int] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
) -> Source:
    """Reads a table of numbers. The field "features" is float32, with NaN where a cell is missing.

    The last four options are detected from the file. If one cannot be, an error asks for it.

    Args:
        path: The file, which may be compressed.
        label: The column for the field "label", by name or by position from 0. Labels of text become
            indices into the loader's `classes`.
        columns: The columns of the features, in order. By default they are all others that have a name.
        classes: Another split's classes, so that labels of text agree, as in `image_folder`.
        delimiter: The character between cells. " " stands for any run of blanks.
        decimal: The decimal mark, "." or ",".
        encoding: The text encoding, such as "cp1252".
        header_line: The header's line, counted from 1, or 0 if there is no header.
    """
    form = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding, "header_line": header_line}
    return Source(
        {"kind": "csv", "path": path, "label": label, "columns": columns, "classes": classes, **form}
    )


def libsvm(path: _Path, *, width: int | None = None, zero_based: bool | None = None) -> Source:
    """Reads the text format of LIBSVM and SVMlight, as the sparse field "features" and the field "label".

    The defaults can differ between the splits of one dataset, so give a test set its training set's values.

    Args:
        path: The file, which may be compressed.
        width: The number of columns. By default the highest index in the file is the last column.
        zero_based: Whether indices count from 0. By default they do only if the index 0 occurs.
    """
    return Source({"kind": "libsvm", "path": path, "width": width, "zero_based": zero_based})


def tokens(paths: _Paths, length: int, stride: int | None = None, file_dtype: Any = None) -> Source:
    """Cuts files of token ids into windows. The field "tokens" is int64 of shape (length,).

    Args:
        paths: Megatron's, llm.c's, .npy or flat files: a path, a glob, a brace range or a list of those.
        length: The number of tokens in a window. A window never spans two files.
        stride: The distance from the start of one window to the next. By default it is `length`.
        file_dtype: The integer dtype of flat files, which have no header to say it.
    """
    dtype = None if file_dtype is None else _frameworks.dtype_name(file_dtype)
    return Source({"kind": "tokens", "paths": paths, "length": length, "stride": stride, "file_dtype": dtype})


def mix(sources: Sequence[Source], weights: Sequence[float], samples: int) -> Source:
    """Combines native sources into one dataset, which has the fields that all of them have.

    Args:
        sources: The sources, none of which may be a Python dataset.
        weights: One number for each source, in proportion to which it contributes samples.
        samples: The size of the result. A source repeats samples if its share is larger than itself.
    """
    for source in sources:
        if not isinstance(source, Source) or source._options["kind"] == "python":
            raise _errors.SpecError("mix takes native sources; mix Python datasets in a dataset of your own")
    parts = [source._options for source in sources]
    return Source({"kind": "mix", "sources": parts, "weights": weights, "samples": samples})


def python(dataset: Any, lanes: int | None = None) -> Source:
    """Reads a Python dataset in the workers. A sample's keys or positions become the batch's fields.

    Args:
        dataset: A map-style dataset, an iterable, a generator that has not started, or a function that
            returns one. It must be picklable with cloudpickle.
        lanes: For an iterable that shards itself, how many copies run. Each learns its share from
            `stoker.current_lane()` or torch's `get_worker_info()`. By default one copy runs.
    """
    _not_datasets.refuse_non_dataset(dataset)
    return Source({"kind": "python", "dataset": dataset, "lanes": lanes})
