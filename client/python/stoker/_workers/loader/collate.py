"""Collates a Loader's Python samples. Each array is copied once, from its sample into its row of the slot."""

import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._shared.batch import Sparse
from ..._shared.changed_values import conversion_warning, may_be_rounded
from ..._shared.errors import Error, worker_warnings
from ..._shared.field_forms import ARRAYS, OBJECTS, STACKED, TIME_MAJOR, Form
from ..._shared.wire import Placeholder, Slot
from ..._worker import DeferredValue

_NUMBERS = (bool, int, float, complex, np.number, np.bool_)


class Collator:
    """Walks the samples' structure, finds each leaf's common dtype, and has the ticket stack the leaves.

    `time_major` has the keys of the fields whose first dimension comes before the rows, and `ragged` those of
    the fields that are lists even where their samples have one shape. A path, like "['x'][0]", names a leaf.
    """

    def __init__(self, slot: Slot, time_major: Iterable[Any], ragged: Iterable[Any]) -> None:
        self.forms: dict[str, Form] = {}
        """The form that each leaf has in the batch, by its path."""
        self._ragged = {f"[{key!r}]" for key in ragged}
        self._time_major = {f"[{key!r}]" for key in time_major}
        self._slot = slot
        self._ticket = slot.ticket

    def collate(self, values: Sequence[Any], path: str = "") -> Any:
        """Returns the batch of one value from each sample. Values that cannot be stacked stay a list."""
        first = values[0]
        if isinstance(first, DeferredValue):
            part, dtype, shape = self._ticket.render(values, path)
            self.forms[path] = (STACKED, dtype)
            return Placeholder(part, dtype, shape, None, False, f"sample{path}")
        if isinstance(first, _NUMBERS):
            return self._numbers(values, path)
        if isinstance(first, str | bytes):
            return self._objects(values, path)
        if isinstance(first, Sparse):
            return _stack_sparse(self._whole_batch(values))
        if hasattr(first, "__array__") or hasattr(first, "__array_interface__"):
            return self._arrays(values, path)
        if isinstance(first, Mapping):
            self._check(
                values, path, lambda value: isinstance(value, Mapping) and value.keys() == first.keys()
            )
            return {key: self.collate([value[key] for value in values], f"{path}[{key!r}]") for key in first}
        if isinstance(first, tuple):
            self._check(values, path, lambda value: isinstance(value, tuple) and len(value) == len(first))
            columns = [
                self.collate(column, f"{path}[{i}]") for i, column in enumerate(zip(*values, strict=True))
            ]
            return type(first)(*columns) if hasattr(first, "_fields") else tuple(columns)
        if dataclasses.is_dataclass(first) and not isinstance(first, type):
            self._check(values, path, lambda value: type(value) is type(first))
            batch = copy.copy(first)
            for name in (field.name for field in dataclasses.fields(first)):
                column = self.collate([getattr(value, name) for value in values], f"{path}.{name}")
                object.__setattr__(batch, name, column)
            return batch
        if isinstance(first, list):
            return self._lists(values, path)
        return self._objects(values, path)

    def _objects(self, values: Sequence[Any], path: str) -> list[Any]:
        self.forms[path] = (OBJECTS, None)
        return self._whole_batch(values)

    def _whole_batch(self, values: Sequence[Any]) -> list[Any]:
        """Returns values that are not stacked, which a worker can do only if it has all of the batch's."""
        if self._ticket.is_partial:
            raise Error("several workers can fill only a batch whose fields are all stacked")
        return list(values)

    def _warn_of_loss(self, values: Sequence[Any], arrays: Iterable[Any], path: str) -> None:
        if (path, "loss") in worker_warnings:
            return
        for row, (value, array) in enumerate(zip(values, arrays, strict=True)):
            if array is not value and (loss := conversion_warning(value, array)):
                worker_warnings[path, "loss"] = f"in {self._ticket.describe(row)}, sample{path} {loss}"
                return

    def _check(self, values: Sequence[Any], path: str, agrees: Callable[[Any], bool]) -> None:
        for row, value in enumerate(values):
            if not agrees(value):
                self._ticket.mark(row)
                raise Error(
                    f"sample{path} is {_outline(value)}, but the batch's first has {_outline(values[0])}"
                )

    def _numbers(self, values: Sequence[Any], path: str) -> Any:
        kinds = set(map(type, values))
        if path in self._ragged or not all(issubclass(kind, _NUMBERS) for kind in kinds):
            return self._objects(values, path)
        array = np.array(values)
        if array.dtype.hasobject:
            return self._objects(values, path)
        if kinds != {float} and array.dtype.kind in "fc" and conversion_warning(values, array):
            self._warn_of_loss(values, map(np.asarray, array), path)
        return self._stack(array, array.dtype, (), path)

    def _lists(self, values: Sequence[Any], path: str) -> Any:
        """Treats lists of numbers, such as tokens, as arrays."""
        try:
            arrays = [np.asarray(value) for value in values]
        except (ValueError, TypeError, RuntimeError):
            return self._objects(values, path)
        dtypes = {array.dtype for array in arrays if array.size}
        if not dtypes:
            return self._whole_batch(values)
        if any(dtype.kind not in "biufc" for dtype in dtypes):
            return self._objects(values, path)
        dtype = np.result_type(*dtypes)
        arrays = [array.astype(dtype, copy=False) for array in arrays]
        if dtype.kind in "fc" and may_be_rounded(np.concatenate(arrays, axis=None)).any():
            self._warn_of_loss(values, arrays, path)
        return self._stack_or_list(arrays, dtype, path)

    def _arrays(self, values: Sequence[Any], path: str) -> Any:
        arrays = [
            value if type(value) is np.ndarray else self._as_array(row, value, path)
            for row, value in enumerate(values)
        ]
        given = {getattr(value, "dtype", None) for value in values}
        bfloat16 = {dtype for dtype in given if _is_bfloat16(dtype)}
        dtype: Any
        if bfloat16 == given:
            dtype, arrays = "bfloat16", [array.view(np.uint16) for array in arrays]
        else:
            if bfloat16:
                arrays = [
                    _widen_bfloat16(array) if getattr(value, "dtype", None) in bfloat16 else array
                    for value, array in zip(values, arrays, strict=True)
                ]
            dtypes = {array.dtype for array in arrays}
            # NumPy would make text of the numbers that are mixed with text.
            if any(each.hasobject for each in dtypes) or len({each.kind in "SU" for each in dtypes}) > 1:
                return self._objects(values, path)
            dtype = np.result_type(*dtypes)
            if len(dtypes) > 1 or not all(map(_is_plain_array, set(map(type, values)))):
                self._warn_of_loss(values, (array.astype(dtype, copy=False) for array in arrays), path)
        return self._stack_or_list(arrays, dtype, path)

    def _stack_or_list(self, arrays: list[Any], dtype: Any, path: str) -> Any:
        if path not in self._ragged and len({array.shape for array in arrays}) == 1:
            return self._stack(arrays, dtype, arrays[0].shape, path)
        self.forms[path] = (ARRAYS, _numeric_name(dtype))
        rows = []
        for array in self._whole_batch(arrays):
            placeholder, out = self._slot.array(dtype, array.shape, field=f"sample{path}")
            out[...] = array
            rows.append(placeholder)
        return rows

    def _stack(self, arrays: Any, dtype: Any, shape: tuple[int, ...], path: str) -> Placeholder:
        name = _numeric_name(dtype)
        time_major = path in self._time_major and len(shape) > 0
        stored = np.dtype(np.uint16) if name == "bfloat16" else dtype
        # Numbers come as one array. They do not stack with a list of arrays of no dimensions.
        label = f"{path} {type(arrays)} {name or dtype} {shape}" if self._ticket.is_partial else ""
        part, rows = self._ticket.stack(arrays, stored, shape, time_major, label)
        self.forms[path] = (TIME_MAJOR if time_major else STACKED, name)
        shape = (shape[0], rows, *shape[1:]) if time_major else (rows, *shape)
        return Placeholder(part, name or dtype, shape, None, False, f"sample{path}")

    def _as_array(self, row: int, value: Any, path: str) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(value, torch.Tensor):
            return np.asarray(value)
        if not value.is_cpu:
            self._ticket.mark(row)
            raise Error(f"sample{path} is a tensor on {value.device}, and workers can give only CPU tensors")
        return (value.view(torch.int16) if value.dtype is torch.bfloat16 else value).numpy(force=True)


@functools.cache
def _numeric_name(dtype: Any) -> str | None:
    """Returns the name of a dtype of numbers, and None for any other. bfloat16 is given by its name."""
    return dtype if isinstance(dtype, str) else dtype.name if dtype.kind in "biufc" else None


@functools.cache
def _is_bfloat16(dtype: Any) -> bool:
    return str(dtype).endswith("bfloat16")


def _is_plain_array(kind: type) -> bool:
    return kind is np.ndarray or kind.__module__ == "torch"


def _widen_bfloat16(bits: Any) -> Any:
    """Returns the values as float32, of which bfloat16 is the upper half."""
    return np.asarray(bits.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def _stack_sparse(blocks: Sequence[Sparse]) -> Sparse:
    counts = np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)])
    return Sparse(
        np.cumsum(counts, dtype=np.int32),
        np.concatenate([block.indices for block in blocks]),
        np.concatenate([block.data for block in blocks]),
        (len(counts) - 1, max(block.shape[1] for block in blocks)),
    )


def _outline(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a mapping of {', '.join(map(repr, value))}"
    return f"a tuple of {len(value)}" if isinstance(value, tuple) else f"a {type(value).__name__}"
