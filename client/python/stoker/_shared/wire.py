"""How a batch of Python objects travels in a slot: its arrays as parts, and the rest as a pickle, last."""

from __future__ import annotations

import io
import math
import pickle
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from .frameworks import Convert, to_numpy, to_torch

if TYPE_CHECKING:
    from .._worker import Ticket


Strides = tuple[int, ...] | None
"""In bytes for an array and in elements for a tensor, as each library counts. None is row-major order."""


def _view(*arguments: Any) -> Any:
    """Stands in a pickle for the _Unpickler's method of this name, as does the next."""
    raise NotImplementedError


def _known_class(index: int) -> type:
    raise NotImplementedError


class Placed:
    """An array that lies in the slot already. The trainer gets the array, or tensor, in its place."""

    __slots__ = ("arguments",)

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _view, self.arguments


class Slot:
    """A worker's room for one batch."""

    def __init__(self, ticket: Ticket, classes: dict[int, int]) -> None:
        self.ticket = ticket
        self._classes = classes

    def array(
        self,
        dtype: Any,
        shape: tuple[int, ...],
        as_torch: bool = False,
        strides: Strides = None,
        field: str = "",
    ) -> tuple[Placed, NDArray[Any]]:
        """A new array, to be filled before the next is made. "bfloat16" is filled as uint16.

        `strides` must leave no gaps. `field` is what a warning about the array calls it.
        """
        bfloat16 = isinstance(dtype, str) and dtype == "bfloat16"
        stored = np.dtype(np.uint16 if bfloat16 else dtype)
        part, room = self.ticket.add(math.prod(shape) * stored.itemsize)
        # A dtype's name pickles several times faster than the dtype.
        name = dtype if bfloat16 else stored.str if stored.kind in "biufc" else stored
        return Placed(part, name, shape, strides, as_torch, field), np.ndarray(
            shape, stored, room, 0, strides
        )

    def tensor(self, dtype: Any, shape: tuple[int, ...], strides: Strides = None) -> tuple[Placed, Any]:
        """The same for a torch dtype: both the worker and the trainer get a tensor."""
        part, room = self.ticket.add(math.prod(shape) * dtype.itemsize)
        return Placed(part, str(dtype), shape, strides, True, ""), _as_tensor(room, dtype, shape, strides)

    def pack(self, batch: Any) -> None:
        """Ends the slot with the batch's pickle."""
        file = io.BytesIO()
        _Pickler(file, self).dump(batch)
        self.ticket.add(file.tell())[1].data[:] = file.getbuffer()


def _as_tensor(room: NDArray[Any], dtype: Any, shape: tuple[int, ...], strides: Strides) -> Any:
    import torch

    flat = torch.from_numpy(room).view(dtype) if room.size else torch.empty(0, dtype=dtype)
    return flat.view(shape) if strides is None else flat.as_strided(shape, strides)


def _dense_strides(tensor: Any) -> Strides:
    """The tensor's own, or where it has gaps or overlaps, those with its dimensions in the same order."""
    dense = tensor if tensor.is_contiguous() else sys.modules["torch"].empty_like(tensor)
    return tuple(dense.stride())


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, slot: Slot) -> None:
        super().__init__(file, protocol=5)
        self._slot = slot

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is Placed or value is _view or value is _known_class:
            return NotImplemented
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            # Like a pickle of the array, this keeps column-major order and no other.
            strides = value.strides if value.flags.fnc else None
            placed, out = self._slot.array(value.dtype, value.shape, strides=strides)
            out[...] = value
            return placed.__reduce__()
        # A class that came by value must not go back so: cloudpickle would overwrite the original's methods.
        if (index := self._slot._classes.get(id(value))) is not None:
            return _known_class, (index,)
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            if not value.is_cpu:
                raise TypeError(f"it is a tensor on {value.device}, and workers can give only CPU tensors")
            plain = kind is torch.Tensor and value.layout is torch.strided and not value.__dict__
            if plain and not (value.requires_grad or value.is_quantized or value.is_nested):
                placed, tensor = self._slot.tensor(value.dtype, tuple(value.shape), _dense_strides(value))
                tensor.copy_(value)
                return placed.__reduce__()
        return super().reducer_override(value)


class _Views:
    """Apart from the unpickler, whose memo holds these methods: a cycle would keep the lease."""

    def __init__(
        self, parts: Sequence[NDArray[Any]], classes: Sequence[type], convert: Convert | None
    ) -> None:
        self._parts = parts
        self._classes = classes
        self._convert = convert

    def _known_class(self, index: int) -> type:
        return self._classes[index]

    def _view(
        self, part: int, dtype: Any, shape: tuple[int, ...], strides: Strides, as_torch: bool, field: str
    ) -> Any:
        room = self._parts[part]
        if isinstance(dtype, str) and dtype.startswith("torch."):
            import torch

            return _as_tensor(room, getattr(torch, dtype.removeprefix("torch.")), shape, strides)
        bfloat16 = isinstance(dtype, str) and dtype == "bfloat16"
        array: NDArray[Any] = np.ndarray(shape, np.uint16 if bfloat16 else dtype, room, 0, strides)
        if array.dtype.kind not in "biufc":
            return array
        return (to_torch if as_torch else self._convert or to_numpy)(array, bfloat16, field)


class _Unpickler(pickle.Unpickler):
    views: _Views
    met_sparse = False

    def find_class(self, module: str, name: str) -> Any:
        if module == __name__ and name in ("_view", "_known_class"):
            return getattr(self.views, name)
        if name == "_rebuild_sparse_tensor":
            self.met_sparse = True
        return super().find_class(module, name)


def unpack(parts: Sequence[NDArray[Any]], classes: Sequence[type], convert: Convert | None) -> Any:
    unpickler = _Unpickler(io.BytesIO(parts[-1].data))
    unpickler.views = _Views(parts, classes, convert)
    try:
        return unpickler.load()
    finally:
        if unpickler.met_sparse:
            forget_sparse_tensors()


def forget_sparse_tensors() -> None:
    """torch keeps each sparse tensor that a thread unpickles until that thread has called this."""
    sys.modules["torch._utils"]._validate_loaded_sparse_tensors()
