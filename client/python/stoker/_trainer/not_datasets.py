"""Refuses the things that can be indexed and measured like a dataset, but whose items are not samples."""

import os
from pathlib import PurePosixPath
from typing import Any

from .._client import source_for_name
from .._shared.errors import SpecError

_OPENERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "zstandard"}
_BY_EXTENSION = {
    (".bin", ".idx"): "sources.tokens(path, length)",
    (".json",): "sources.python(datasets.Dataset.from_json(path))",
    (".txt",): "sources.python(open(path).read().splitlines()) for its lines",
}
_READ_URLS = (
    "sources.webdataset",
    "sources.tfrecord",
    "sources.recordio",
    "sources.parquet",
    "sources.arrow",
    "sources.jsonl",
)
_ANY_FILE = (
    "the source for its format (image_folder, video_folder, files, coco, webdataset, tfrecord, recordio, "
    "parquet, arrow, jsonl, npy, csv, libsvm, idx or tokens), or open it yourself and pass an object with "
    "__getitem__ and __len__"
)
_SPLITS = 'has splits, not samples: pass one of them, as in dataset["train"]'
_BY_CLASS = {
    "pandas.DataFrame": 'is indexed by column, not by row: pass its to_dict("records")',
    "pyarrow.Table": "is indexed by column, not by row: pass its to_pylist()",
    "pyarrow.RecordBatch": "is indexed by column, not by row: pass its to_pylist()",
    "numpy.NpzFile": "is indexed by the names of its arrays: use sources.npy(path)",
    "datasets.DatasetDict": _SPLITS,
    "datasets.IterableDatasetDict": _SPLITS,
    "builtins.dict": (
        "has names for keys, where a dataset has 0, 1, 2 and so on: for a dict of columns pass "
        "[dict(zip(columns, row)) for row in zip(*columns.values())], "
        "and for a dict of samples list(samples.values())"
    ),
}


def refuse_non_dataset(dataset: Any) -> None:
    """Raises SpecError for a path or a table of columns, with the call to make instead."""
    is_path_object = isinstance(dataset, os.PathLike) and not hasattr(dataset, "__getitem__")
    if is_path_object or isinstance(dataset, str | bytes):
        path = os.fsdecode(dataset)
        # A URL's query and user may hold secrets.
        shown = path.partition("?")[0].rpartition("@")[2] if "://" in path else path
        raise SpecError(
            f"python takes a dataset, not a path such as {shown[:200]!r}: use {_advice_for(path)}"
        )
    for kind in type(dataset).__mro__:
        name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        if name in _BY_CLASS and (kind is not dict or _has_only_names(dataset)):
            raise SpecError(f"python: the {type(dataset).__name__} {_BY_CLASS[name]}")
        # A subclass may look its samples up in its own way.
        if "__getitem__" in vars(kind):
            return


def _has_only_names(mapping: dict[Any, Any]) -> bool:
    return (
        bool(mapping) and not hasattr(mapping, "__missing__") and all(isinstance(key, str) for key in mapping)
    )


def _advice_for(path: str) -> str:
    if os.path.isdir(path):
        return "sources.image_folder(path) for a folder of classes, or else the source for its files"
    name = PurePosixPath((path.partition("?")[0] if "://" in path else path).lower())
    opener = _OPENERS.get(name.suffix)
    if opener:
        name = name.with_suffix("")
    if name.name.endswith("ubyte"):
        return "sources.idx(images, labels)"
    # TensorFlow Datasets puts the shard's number after the extension.
    extension = name.suffix.partition("-")[0]
    kind = source_for_name(name.stem + extension)
    otherwise = f"sources.{kind}(path)" if kind else _ANY_FILE
    reader = next((text for known, text in _BY_EXTENSION.items() if extension in known), otherwise)
    if "://" in path and not reader.startswith(_READ_URLS):
        return f"a local copy of it, with {reader}"
    return reader.replace("open(path)", f'{opener}.open(path, "rt")') if opener else reader
