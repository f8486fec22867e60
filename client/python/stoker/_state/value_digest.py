"""Short checksums of lists, arrays, tables and batches, which are the same in every process.

They look at evenly spaced rows, so their cost does not grow with the value. Saved states hold them, so the
checksum of a value must never change.
"""

import contextlib
import dataclasses
import itertools
import os
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._shared.libraries import is_from

_MAX_ROWS = 64
_MAX_MEMBERS = 16
_MAX_INTEGERS = 1 << 22
"""A column of up to this many integers, such as a Subset's indices, is compared in full."""
_MAX_DEPTH = 4


def digest(value: Any) -> str:
    return _checksum(_outline(value, _MAX_ROWS, _MAX_DEPTH))


def batch_digest(batch: Any) -> str:
    """Returns the digest of whatever a collate has made, or of its type if it cannot be inspected."""
    with contextlib.suppress(Exception):
        outline = _outline(batch, _MAX_ROWS, _MAX_DEPTH)
        return digest(vars(batch)) if outline == type(batch).__name__ else _checksum(outline)
    return _checksum(type(batch).__name__)


def table_rows(value: Any) -> int:
    """Returns the length of a list, an array, a tensor or a pandas table, and 0 for any other value."""
    if type(value) in (list, tuple, range) or _is_pandas(value):
        return len(value)
    array = as_array(value)
    return len(array) if array is not None and array.ndim else 0


def table_digest(table: Any) -> str | None:
    """Returns the digest of a value that has `table_rows`, or None for a cache with rows yet to be filled."""
    array = as_array(table)
    if isinstance(table, list | tuple | range):
        if any(table[index] is None for index in spaced(len(table), _MAX_ROWS)):
            return None
        if isinstance(table[0], int | np.integer) and len(table) <= _MAX_INTEGERS:
            array = (
                np.arange(table.start, table.stop, table.step) if type(table) is range else np.asarray(table)
            )
    if array is None:
        return digest(table)
    if type(array) is np.ndarray and array.dtype.kind in "iub" and array.size == len(array) <= _MAX_INTEGERS:
        return _checksum(array.astype("<i8").tobytes()) if array.any() else None
    return digest(array) if any(array.flat[spaced(array.size, 4 * _MAX_ROWS)].tolist()) else None


def spaced(count: int, limit: int) -> list[int]:
    """Returns at most `limit` evenly spaced indices below `count`, including the first and the last."""
    return list(range(count)) if count <= limit else [i * (count - 1) // (limit - 1) for i in range(limit)]


def as_array(value: Any) -> Any:
    """Returns the value as a NumPy array, or None unless it is an array or a tensor that is cheap to read."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asanyarray(value)
    if not hasattr(type(value), "__array__"):
        return None
    with contextlib.suppress(TypeError, ValueError, RuntimeError, BufferError):
        if is_from(value, "torch"):
            import torch

            tensor = value.detach()
            # NumPy lacks bfloat16. Unlike Tensor.numpy, DLPack leaves the tensor resizable.
            return np.from_dlpack(tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor)
        # These may have to be copied from a device.
        if is_from(value, "jax", "jaxlib", "paddle") and value.size <= _MAX_INTEGERS:
            return np.asarray(value)
    return None


def _is_pandas(value: Any) -> bool:
    return hasattr(type(value), "iloc") and is_from(value, "pandas")


def _checksum(value: Any) -> str:
    return f"#{zlib.crc32(value if isinstance(value, bytes) else ascii(value).encode()):08x}"


def _without_location(text: str) -> str:
    """Drops a path's folder or an address's query, which may change while the dataset stays the same."""
    return text.partition("?")[0] if "://" in text else text.rstrip("/").rpartition("/")[2]


def _outline(value: Any, limit: int, depth: int) -> Any:
    """Summarises the value in plain values, by `limit` of its members, down to `depth` levels."""

    def members(items: Iterable[Any]) -> list[Any]:
        return [_outline(item, _MAX_MEMBERS, depth - 1) for item in items] if depth else []

    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        # The last digits of a computed value may differ between machines.
        return f"{value:.3g}"
    if isinstance(value, bytes):
        return len(value), value[-64:]
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        return text[-256:] if " " in text and not text.startswith("/") else _without_location(text)
    if isinstance(value, list | tuple | range):
        return len(value), members(value[index] for index in spaced(len(value), limit))
    if isinstance(value, Mapping):
        return members(part for item in itertools.islice(value.items(), limit) for part in item)
    if dataclasses.is_dataclass(type(value)):
        return members(getattr(value, field.name, None) for field in dataclasses.fields(value)[:limit])
    if _is_pandas(value):
        return members(value.iloc[spaced(len(value), limit)].to_numpy().tolist())
    if (array := as_array(value)) is not None:
        return array.shape, members(array.flat[spaced(array.size, 4 * limit)].tolist())
    return type(value).__name__
