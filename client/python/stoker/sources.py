"""Where samples come from. A Loader checks the arguments when it opens."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._shared import errors as _errors
from ._shared import frameworks as _frameworks
from ._shared import not_datasets as _not_datasets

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
    """Where samples come from. Only this module's functions make one."""

    _options: dict[str, Any]


def idx(images: _Path, labels: _Path | None = None) -> Source:
    """MNIST's format, raw or gzipped. Fields: "image", uint8 (H, W, 1); and "label", int64."""
    return Source({"kind": "idx", "images": images, "labels": labels})


def image_folder(path: _Path, classes: Sequence[str] | Mapping[str, int] | None = None) -> Source:
    """A folder for each class, in torchvision's order. Fields: "image", bytes; and "label", int64.

    `classes` carries another split's labels over: its list of names, or a mapping from name to label.
    """
    return Source({"kind": "image_folder", "path": path, "classes": classes})


def webdataset(paths: _Paths, fields: _Fields = None) -> Source:
    """Tar shards. One field for each extension, with "cls" as int64.

    `paths` may be http(s):// or s3:// addresses, with braces, and on S3 with globs.
    `fields` selects and renames: {"image": "jpg;png"} takes the first of those that a sample has.
    """
    return Source({"kind": "webdataset", "paths": paths, "fields": fields})


def tfrecord(paths: _Paths, fields: _Fields = None) -> Source:
    """Records of tf.train.Example or SequenceExample. One field for each feature or feature list.

    `fields` selects and renames them. `paths` may be addresses, as in `webdataset`.
    """
    return Source({"kind": "tfrecord", "paths": paths, "fields": fields})


def recordio(path: _Paths, label_dtype: Any = "int64") -> Source:
    """MXNet's .rec files of images, by their paths or addresses. Fields: "image", bytes; and "label"."""
    return Source({"kind": "recordio", "path": path, "label_dtype": _frameworks.dtype_name(label_dtype)})


def npy(path_or_mapping: _Path | Mapping[str, _Path]) -> Source:
    """Arrays whose first dimension counts samples: an .npz's, "data" for one .npy, or the mapping's names.

    "mnist.npz/x_train" names one array of an .npz. SciPy's CSR matrices give sparse fields.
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
    """A table. Fields: "features", float32 with NaN where a cell is missing; and "label", if one is named.

    Columns go by name, or by position from 0. Text labels become the loader's `classes`, and the option
    of that name carries another split's over. The other options are found from the file, and an error asks
    for one that it leaves open. `header_line` counts from 1, and 0 says that there is no header.
    """
    form = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding, "header_line": header_line}
    return Source(
        {"kind": "csv", "path": path, "label": label, "columns": columns, "classes": classes, **form}
    )


def libsvm(path: _Path, *, width: int | None = None, zero_based: bool | None = None) -> Source:
    """The text format of LIBSVM and SVMlight. Fields: "features", sparse; and "label".

    A file does not say how many columns it has, or whether they count from 0. By default its highest index
    is the last, and its first is 1 unless a 0 occurs. The options make one split agree with another.
    """
    return Source({"kind": "libsvm", "path": path, "width": width, "zero_based": zero_based})


def tokens(paths: _Paths, length: int, stride: int | None = None, file_dtype: Any = None) -> Source:
    """Windows of Megatron's or llm.c's files, or of flat ones of `file_dtype`. Field: "tokens", int64."""
    dtype = None if file_dtype is None else _frameworks.dtype_name(file_dtype)
    return Source({"kind": "tokens", "paths": paths, "length": length, "stride": stride, "file_dtype": dtype})


def mix(sources: Sequence[Source], weights: Sequence[float], samples: int) -> Source:
    """`samples` samples, from each source in proportion to its weight. It has the fields that all have."""
    for source in sources:
        if not isinstance(source, Source) or source._options["kind"] == "python":
            raise _errors.SpecError("mix takes native sources; mix Python datasets in a dataset of your own")
    parts = [source._options for source in sources]
    return Source({"kind": "mix", "sources": parts, "weights": weights, "samples": samples})


def python(dataset: Any, lanes: int | None = None) -> Source:
    """A map-style dataset, an iterable, a new generator or a function that makes one.

    It must survive cloudpickle. An iterable runs in one lane, unless `lanes` says that it shards itself: then
    that many copies run, and learn their shares from `stoker.current_lane()` or torch's `get_worker_info()`.
    """
    _not_datasets.refuse_non_dataset(dataset)
    return Source({"kind": "python", "dataset": dataset, "lanes": lanes})
