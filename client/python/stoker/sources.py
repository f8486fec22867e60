"""The datasets that a Loader can read. It checks their arguments when it opens."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Any

from ._shared import errors as _errors
from ._shared import frameworks as _frameworks
from ._shared.non_default_options import non_default_options as _non_default_options
from ._trainer import not_datasets as _not_datasets
from ._trainer.tokenizers import tokenizer_option as _tokenizer_option

__all__ = [
    "Source",
    "arrow",
    "blend",
    "coco",
    "csv",
    "files",
    "filter",
    "idx",
    "image_folder",
    "jsonl",
    "libsvm",
    "mix",
    "npy",
    "pack",
    "parquet",
    "plugin",
    "python",
    "recordio",
    "stream",
    "subset",
    "tfrecord",
    "tokens",
    "video_folder",
    "webdataset",
]

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_Paths = _Path | Sequence[_Path]
"""A path, a glob, a brace range such as "train-{000..127}.tar", or a list of those."""
_Fields = Sequence[str] | Mapping[str, str] | None
_Missing = str | Mapping[str, Any] | None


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


def video_folder(path: _Path, classes: Sequence[str] | Mapping[str, int] | None = None) -> Source:
    """Reads a folder that has a folder of videos for each class, as `image_folder` reads images.

    The field "video" holds a file, for `ops.decode_video()`, and the field "label" is int64.
    """
    return Source({"kind": "video_folder", "path": path, "classes": classes})


def files(
    paths: _Paths | Mapping[str, _Paths], *, extensions: Sequence[str] | None = None, missing: str = "error"
) -> Source:
    """Reads whole files as bytes, for an op to decode.

    Args:
        paths: A folder with its subfolders, a glob, or a list of files, folders and globs. They give the
            field "data". A mapping such as {"image": "img/*.jpg", "mask": "seg/*.png"} gives a field for each
            entry, and pairs the files by their names without the extensions.
        extensions: If given, only files with one of these count, such as [".jpg", ".png"].
        missing: What a file without a partner is: an "error" when the loader opens, or left out with "drop".
    """
    paths = (
        {name: _listed(each) for name, each in paths.items()}
        if isinstance(paths, Mapping)
        else _listed(paths)
    )
    return Source({"kind": "files", "paths": paths, "extensions": _listed(extensions), "missing": missing})


def coco(images: _Path, annotations: _Path, *, crowd: bool = True) -> Source:
    """Reads a detection dataset in COCO's format, in the order of torchvision's `CocoDetection`.

    The fields are "image", which holds a file's bytes, "boxes", which is float32 of shape (n, 4) with x0, y0,
    x1 and y1, "labels", which has the n category ids, and "image_id". If the annotations have keypoints,
    "keypoints" is float32 of shape (n, K, 3). The loader's `classes` has each category's name at its id.

    Args:
        images: The folder that the annotations' file names are relative to.
        annotations: The JSON file, which may be compressed.
        crowd: Whether to keep the annotations that are marked with "iscrowd".
    """
    return Source({"kind": "coco", "images": images, "annotations": annotations, "crowd": crowd})


def webdataset(
    paths: _Paths,
    fields: _Fields = None,
    *,
    missing: _Missing = None,
    dtypes: Mapping[str, Any] | None = None,
    index: _Path | None = None,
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
    added = _non_default_options(webdataset, missing=missing, dtypes=_dtype_names(dtypes), index=index)
    return Source({"kind": "webdataset", "paths": paths, "fields": fields, **added})


def tfrecord(
    paths: _Paths, fields: _Fields = None, *, missing: _Missing = None, index: _Path | None = None
) -> Source:
    """Reads TFRecord files of `tf.train.Example` or `SequenceExample`, with a field for each feature.

    Args:
        paths: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        fields: The features to read, or a mapping from new names to them. By default all are read.
        missing: "error", "drop" or a mapping of defaults, as in `webdataset`. Without it, a feature that some
            records lack comes as a list, in which those records are empty.
        index: A file that `stoker index` has made, as in `webdataset`.
    """
    added = _non_default_options(tfrecord, missing=missing, index=index)
    return Source({"kind": "tfrecord", "paths": paths, "fields": fields, **added})


def recordio(path: _Paths, label_dtype: Any = "int64", *, index: _Path | None = None) -> Source:
    """Reads MXNet's .rec files. The field "image" holds a file's bytes, for `ops.decode_image()`.

    Args:
        path: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        label_dtype: The dtype of the field "label". A label that it cannot hold exactly is a bad sample.
        index: A file that `stoker index` has made, as in `webdataset`.
    """
    dtype = _frameworks.dtype_name(label_dtype)
    added = _non_default_options(recordio, index=index)
    return Source({"kind": "recordio", "path": path, "label_dtype": dtype, **added})


def jsonl(
    paths: _Paths,
    fields: _Fields = None,
    *,
    missing: _Missing = None,
    dtypes: Mapping[str, Any] | None = None,
    index: _Path | None = None,
) -> Source:
    """Reads JSON Lines, with a field for each key. The files may be compressed.

    Args:
        paths: A path, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        fields: The keys to read, or a mapping from new names to them. "meta.url" reaches into an object.
        missing: What becomes of a line that lacks a key or has a null there, as in `webdataset`.
        dtypes: "int64", "uint64", "float64", "str" or "bool" for those fields whose type should not follow
            from their values.
        index: A file that `stoker index` has made, as in `webdataset`.
    """
    chosen = {"fields": fields, "missing": missing, "dtypes": _dtype_names(dtypes)}
    return Source({"kind": "jsonl", "paths": paths, **chosen, "index": index})


def parquet(
    paths: _Paths, fields: _Fields = None, *, missing: _Missing = None, buffer: str | int = "1GiB"
) -> Source:
    """Reads Parquet files, with a field for each column in its own type. It needs `stoker[arrow]`.

    Args:
        paths: A file, a folder, a glob, a brace range or a list of those. Addresses work as in `webdataset`.
        fields: The columns to read, or a mapping from new names to them. "meta.url" reaches into a struct.
        missing: What becomes of a row that has a null: "error", "drop" or a mapping of defaults.
        buffer: The memory for decoded rows. If the columns take more, a shuffle mixes as many row groups at
            a time as fit into half of it.
    """
    return Source({"kind": "parquet", "paths": paths, "fields": fields, "missing": missing, "buffer": buffer})


def arrow(
    paths: _Paths, fields: _Fields = None, *, missing: _Missing = None, buffer: str | int = "1GiB"
) -> Source:
    """Reads Arrow and Feather files, or a folder that Hugging Face's `save_to_disk` has written.

    The options and the fields are those of `parquet`.
    """
    return Source({"kind": "arrow", "paths": paths, "fields": fields, "missing": missing, "buffer": buffer})


def npy(path_or_mapping: _Path | Mapping[str, _Path]) -> Source:
    """Reads NumPy arrays whose first dimension counts the samples.

    An .npy file gives the field "data", and an .npz file gives a field for each array. A mapping names the
    fields itself, as in {"image": "mnist.npz/x_train", "label": "y.npy"}, where "FILE.npz/NAME" picks one
    array of an archive. A CSR matrix that SciPy has saved gives a sparse field.
    """
    return Source({"kind": "npy", "path": path_or_mapping})


def csv(
    paths: _Paths | None = None,
    label: str | int | None = None,
    columns: Sequence[str | int] | None = None,
    *,
    fields: Sequence[str] | Mapping[str, str | int] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    missing: _Missing = None,
    classes: Sequence[str] | Mapping[str, int] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    path: _Path | None = None,
) -> Source:
    """Reads a table. Without `fields`, its numbers make the float32 field "features", with NaN for gaps.

    The delimiter, the decimal mark, the encoding and the header's line are detected from each file. If one
    cannot be, an error asks for it.

    Args:
        paths: A path, a glob, a brace range or a list of those. The files may be compressed.
        label: The column for the field "label", by name or by position from 0. Labels of text become
            indices into the loader's `classes`.
        columns: The columns of the features, in order. By default they are all others that have a name.
        fields: Columns that each become a field of int64, float64 or text, or a mapping from new names to
            them. With `fields`, there are features only if `columns` is given.
        dtypes: "int64", "float64" or "str" for those fields whose type should not follow from their cells.
        missing: "error", "drop" or a mapping of defaults, as in `webdataset`. Without it, a missing float is
            NaN, missing text is empty, and a row that lacks an integer or its label is a bad sample.
        classes: Another split's classes, so that labels of text agree, as in `image_folder`.
        delimiter: The character between cells. " " stands for any run of blanks.
        decimal: The decimal mark, "." or ",".
        encoding: The text encoding, such as "cp1252".
        header_line: The header's line, counted from 1, or 0 if there is no header.
        path: One file, in place of `paths`. It is never taken for a pattern.
    """
    dtypes = _dtype_names(dtypes)
    chosen = {"label": label, "columns": columns, "fields": fields, "dtypes": dtypes, "classes": classes}
    form = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding, "header_line": header_line}
    return Source({"kind": "csv", "paths": paths, "path": path, "missing": missing, **chosen, **form})


def libsvm(path: _Path, *, width: int | None = None, zero_based: bool | None = None) -> Source:
    """Reads the text format of LIBSVM and SVMlight, as the sparse field "features" and the field "label".

    The defaults can differ between the splits of one dataset, so give a test set its training set's values.

    Args:
        path: The file, which may be compressed.
        width: The number of columns. By default the highest index in the file is the last column.
        zero_based: Whether indices count from 0. By default they do only if the index 0 occurs.
    """
    return Source({"kind": "libsvm", "path": path, "width": width, "zero_based": zero_based})


def tokens(
    paths: _Paths,
    length: int | None = None,
    stride: int | None = None,
    file_dtype: Any = None,
    *,
    documents: bool = False,
) -> Source:
    """Cuts files of token ids into windows. The field "tokens" is int64 of shape (length,).

    Args:
        paths: Megatron's, llm.c's, .npy or flat files: a path, a glob, a brace range or a list of those.
        length: The number of tokens in a window. A window never spans two files.
        stride: The distance from the start of one window to the next. By default it is `length`.
        file_dtype: The integer dtype of flat files, which have no header to say it.
        documents: Whether a sample is a whole document of Megatron's files, for `pack`, and not a window.
    """
    dtype = None if file_dtype is None else _frameworks.dtype_name(file_dtype)
    options = {"length": length, "stride": stride, "file_dtype": dtype}
    return Source(
        {"kind": "tokens", "paths": paths, **options, **_non_default_options(tokens, documents=documents)}
    )


def mix(sources: Sequence[Source], weights: Sequence[float], samples: int) -> Source:
    """Combines native sources into one dataset, which has the fields that all of them have.

    Args:
        sources: The sources, none of which may be a Python dataset.
        weights: One number for each source, in proportion to which it contributes samples.
        samples: The size of the result. A source repeats samples if its share is larger than itself.
    """
    refusal = "mix takes native sources; mix Python datasets in a dataset of your own"
    parts = [_native_options(source, refusal) for source in sources]
    return Source({"kind": "mix", "sources": parts, "weights": weights, "samples": samples})


def subset(source: Source, ids: Iterable[int]) -> Source:
    """Takes some of a native source's samples. Its sample i is the source's sample ids[i].

    Args:
        source: The whole dataset, which may not be a Python dataset.
        ids: A list, range, array or tensor of ids. They may repeat, and come in any order.
    """
    whole = _native_options(
        source,
        "subset takes a native source; for a Python dataset, use torch.utils.data.Subset, "
        "or give the loader sampler=ids",
    )
    chosen = (
        {"start": ids.start, "stop": ids.stop, "step": ids.step} if isinstance(ids, range) else _listed(ids)
    )
    return Source({"kind": "subset", "source": whole, "ids": chosen})


def filter(source: Source, where: Sequence[tuple[str, str, Any]]) -> Source:
    """Takes the samples of a native source that meet all the conditions.

    They are found when a loader opens. A stream's samples are tested as they are read.

    Args:
        source: The whole dataset, which may not be a Python dataset.
        where: A list of (field, operator, value), such as [("label", "in", ["cat", "dog"])]. The operators
            are "==", "!=", "<", "<=", ">", ">=", "in" and "not in". A field must be one number or one text.
            A class's name stands for its label.
    """
    whole = _native_options(
        source,
        "filter takes a native source; for a Python dataset, find the ids yourself, and use "
        "torch.utils.data.Subset or give the loader sampler=ids",
    )
    conditions: Any = where
    if isinstance(where, list | tuple):
        conditions = [[*map(_listed, each)] if isinstance(each, list | tuple) else each for each in where]
    return Source({"kind": "filter", "source": whole, "where": conditions})


def stream(source: Source, lanes: int = 64, buffer: str | int = "1GiB", repeat: bool = True) -> Source:
    """Reads shards in sequence, with no index, so that it starts at once on any amount of data.

    The loader's `shuffle` mixes the shards, and the samples within the buffer. Its `steps` sets an epoch's
    length. Any other native source can be a stream too, and is then read through its index.

    Args:
        source: Shards, `jsonl`, `parquet` or `arrow`, or a `filter`, a `pack` or a `blend` of those.
        lanes: The number of parts that the data is dealt into. Every world size must divide it.
        buffer: The memory for shuffling, over the lanes of all ranks together.
        repeat: Whether the stream is endless, so that no rank runs out before another. Otherwise an epoch has
            each sample once, and the ranks' numbers of batches differ.
    """
    inner = _native_options(source, "stream takes a native source; give a Python iterable to sources.python")
    return Source({"kind": "stream", "source": inner, "lanes": lanes, "buffer": buffer, "repeat": repeat})


def blend(sources: Mapping[str, Source], weights: Mapping[str, float] | Sequence[float]) -> Source:
    """Streams rows from several native sources by weight. Each is used up before it repeats.

    It has the fields that all the sources have, and the field "source", which is each row's source's name.

    Args:
        sources: The sources by name. One that is not a `stream` is read as one.
        weights: Each source's share of the rows, by name or in the order of `sources`. A resumed run may
            change them.
    """
    if not isinstance(sources, Mapping):
        raise _errors.SpecError(
            'blend takes a mapping from names to sources, such as {"web": ..., "code": ...}'
        )
    refusal = "blend takes native sources; blend Python datasets in an iterable of your own"
    parts = {name: _native_options(source, refusal) for name, source in sources.items()}
    given = _listed(weights)
    if isinstance(given, list | tuple):
        if len(given) != len(parts):
            raise _errors.SpecError(f"blend has {len(parts)} sources, but {len(given)} weights")
        given = dict(zip(parts, given, strict=True))
    return Source({"kind": "blend", "sources": parts, "weights": given})


def pack(
    source: Source,
    length: int,
    field: str | Sequence[str] = "text",
    tokenizer: Any = None,
    eos: int | None = None,
    overflow: str = "split",
) -> Source:
    """Streams rows that are filled with the tokens of a source's documents.

    The fields "tokens", "position_ids" and "segment_ids" are int64 of shape (length,). Each document in a row
    is a segment, whose positions count from 0. Segments count from 1, and padding has the segment 0.

    Args:
        source: The documents. If it is not a `stream`, it is read as one.
        length: The number of tokens in a row.
        field: The field that has the text, or without a tokenizer the token ids. Several fields are joined,
            and "field_ids" then says which of them each token is from, counted from 1.
        tokenizer: A path, a tokenizer or a function, as in `ops.tokenize`.
        eos: The id of a token to add at the end of each document. It also pads.
        overflow: With "split", a document that does not fit goes on in the next row. "best_fit" splits none,
            but chooses those that fill a row best.
    """
    inner = _native_options(source, "pack takes a native source, such as parquet or jsonl")
    options = {"field": field, "tokenizer": _tokenizer_option(tokenizer), "eos": eos, "overflow": overflow}
    return Source({"kind": "pack", "source": inner, "length": length, **options})


def plugin(library: _Path, **options: Any) -> Source:
    """Reads a dataset with the source of a shared library, which only the workers load.

    The library is built against `<stoker/plugin.h>`, which is in the folder `stoker.get_include()`. It
    defines its own options and fields.
    """
    return Source({"kind": "plugin", "library": library, "options": options or None})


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


def _native_options(source: Any, refusal: str) -> dict[str, Any]:
    if not isinstance(source, Source) or source._options["kind"] == "python":
        raise _errors.SpecError(refusal)
    return source._options


def _dtype_names(dtypes: Any) -> Any:
    if not isinstance(dtypes, Mapping):
        return dtypes
    return {name: "str" if dtype is str else _frameworks.dtype_name(dtype) for name, dtype in dtypes.items()}


def _listed(values: Any) -> Any:
    """Turns an array, a set or an iterator into a list, which can be read again and needs no framework."""
    if hasattr(values, "tolist"):
        return values.tolist()
    if isinstance(values, AbstractSet):
        # A set's own order may differ between processes.
        return sorted(values, key=lambda value: (type(value).__name__, value))
    return list(values) if isinstance(values, Iterator) else values
