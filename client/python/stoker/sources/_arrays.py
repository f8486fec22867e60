"""The sources of arrays that are stored whole."""

from collections.abc import Mapping
from typing import Any

from .._shared.frameworks import dtype_name
from .._shared.non_default_options import non_default_options
from ._source import PathLike, Paths, Source


def idx(images: PathLike, labels: PathLike | None = None) -> Source:
    """Reads the IDX files of MNIST and datasets like it, raw or gzipped.

    The field "image" is usually uint8 of shape (H, W, 1). If `labels` is given, the field "label" is int64.
    """
    return Source({"kind": "idx", "images": images, "labels": labels})


def npy(path_or_mapping: PathLike | Mapping[str, PathLike]) -> Source:
    """Reads NumPy arrays whose first dimension counts the samples.

    An .npy file gives the field "data", and an .npz file gives a field for each array. A mapping names the
    fields itself, as in {"image": "mnist.npz/x_train", "label": "y.npy"}, where "FILE.npz/NAME" picks one
    array of an archive. A CSR matrix that SciPy has saved gives a sparse field.
    """
    return Source({"kind": "npy", "path": path_or_mapping})


def tokens(
    paths: Paths,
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
    dtype = None if file_dtype is None else dtype_name(file_dtype)
    options = {"length": length, "stride": stride, "file_dtype": dtype}
    return Source(
        {"kind": "tokens", "paths": paths, **options, **non_default_options(tokens, documents=documents)}
    )
