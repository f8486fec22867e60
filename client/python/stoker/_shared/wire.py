"""Sends a batch of Python objects through a slot. Each array is one part, and the last part is a pickle."""

import io
import math
import pickle
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from .frameworks import Convert, to_numpy, to_torch
from .image_notes import NotedBatch, image_notes
from .libraries import is_plain_tensor
from .pickling.classes import TrainerClasses, worker_classes

if TYPE_CHECKING:
    from .._worker import Ticket

Shape = tuple[int, ...]
Strides = tuple[int, ...] | None
"""Strides count bytes for an array, and elements for a tensor. None means row-major order."""

_DTYPES_IN_NUMPY = {f"torch.{dtype}": dtype for dtype in map(np.dtype, "?Bbhilefd")}


def _is_bfloat16(dtype: Any) -> bool:
    """Returns whether the dtype is the name "bfloat16", which is how the arrays of that type are marked."""
    return isinstance(dtype, str) and dtype == "bfloat16"


class Placeholder:
    """Refers to an array that is in the slot already. It unpickles as that array, or as a tensor.

    The arguments are the part's index, the dtype, the shape, the strides, whether to make a torch tensor, and
    the array's name in warnings.
    """

    __slots__ = ("arguments",)

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    @property
    def is_bfloat16(self) -> bool:
        return _is_bfloat16(self.arguments[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return _view, self.arguments


class Slot:
    """The shared memory in which a worker writes one batch."""

    def __init__(self, ticket: "Ticket") -> None:
        self.ticket = ticket

    def array(
        self, dtype: Any, shape: Shape, as_torch: bool = False, strides: Strides = None, field: str = ""
    ) -> tuple[Placeholder, NDArray[Any]]:
        """Adds an array, which must be filled before the next is added. "bfloat16" is filled as uint16.

        `strides` must leave no gaps. `field` is the array's name in warnings.
        """
        bfloat16 = _is_bfloat16(dtype)
        stored = np.dtype(np.uint16 if bfloat16 else dtype)
        part, memory = self.ticket.add(math.prod(shape) * stored.itemsize)
        # A dtype's name pickles several times faster than the dtype.
        name = dtype if bfloat16 else stored.str if stored.kind in "biufc" else stored
        placeholder = Placeholder(part, name, shape, strides, as_torch, field)
        return placeholder, np.ndarray(shape, stored, memory, 0, strides)

    def tensor(self, dtype: Any, shape: Shape, strides: Strides = None) -> tuple[Placeholder, Any]:
        """Like `array`, for a torch dtype. Both the worker and the trainer get a tensor."""
        part, memory = self.ticket.add(math.prod(shape) * dtype.itemsize)
        name = str(dtype)
        return Placeholder(part, name, shape, strides, True, ""), _as_tensor(memory, name, shape, strides)

    def view(self, placeholder: Placeholder) -> NDArray[Any]:
        """Returns an array in the slot, which is valid until the next is added. bfloat16 is uint16."""
        part, dtype, shape, strides, *_ = placeholder.arguments
        return np.ndarray(
            shape, np.uint16 if placeholder.is_bfloat16 else dtype, self.ticket.part(part), 0, strides
        )

    def pack(self, batch: Any) -> None:
        """Adds the batch's arrays that are not in the slot yet, and then its pickle."""
        file = io.BytesIO()
        _Pickler(file, self).dump(NotedBatch(batch, image_notes.copy()) if image_notes else batch)
        self.ticket.add(file.tell())[1].data[:] = file.getbuffer()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, slot: Slot) -> None:
        super().__init__(file, protocol=5)
        self._slot = slot

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is Placeholder or value is _view or value is _known_class:
            return NotImplemented
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            # Like a pickle of the array, this keeps column-major order and no other.
            strides = value.strides if value.flags.fnc else None
            placeholder, out = self._slot.array(value.dtype, value.shape, strides=strides)
            out[...] = value
            return placeholder.__reduce__()
        if isinstance(value, type) and (key := worker_classes.key_of(value)) is not None:
            return _known_class, (key,)
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            if is_plain_tensor(value, torch):
                # `empty_like` keeps the order of the dimensions, and removes gaps and overlaps.
                dense = value if value.is_contiguous() else torch.empty_like(value)
                placeholder, tensor = self._slot.tensor(value.dtype, tuple(value.shape), dense.stride())
                tensor.copy_(value)
                return placeholder.__reduce__()
            if not value.is_cpu:
                raise TypeError(f"it is a tensor on {value.device}, and workers can give only CPU tensors")
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """Gives `_view` and `_known_class` their first arguments, which the pickle leaves out."""

    view: Any
    classes: TrainerClasses
    met_sparse = False

    def find_class(self, module: str, name: str) -> Any:
        if module == __name__ and name in ("_view", "_known_class"):
            return self.view if name == "_view" else partial(_known_class, self.classes)
        if name == "_rebuild_sparse_tensor":
            self.met_sparse = True
        return super().find_class(module, name)


def unpack(parts: Sequence[NDArray[Any]], classes: TrainerClasses, convert: Convert | None) -> Any:
    """Returns the batch that `Slot.pack` wrote. Its arrays view the parts, and go through `convert`."""
    unpickler = _Unpickler(io.BytesIO(parts[-1].data))
    # A method of the unpickler would form a cycle with its memo, and so delay the release of the slot.
    unpickler.view, unpickler.classes = partial(_view, parts, convert), classes
    try:
        return unpickler.load()
    finally:
        if unpickler.met_sparse:
            forget_sparse_tensors()


def forget_sparse_tensors() -> None:
    """Makes torch drop the sparse tensors that this thread has unpickled, which it keeps until then."""
    sys.modules["torch._utils"]._validate_loaded_sparse_tensors()


def _known_class(classes: TrainerClasses, key: int) -> type:
    return classes[key]


def _view(parts: Sequence[NDArray[Any]], convert: Convert | None, *arguments: Any) -> Any:
    part, dtype, shape, strides, as_torch, field = arguments
    if isinstance(dtype, str) and dtype.startswith("torch."):
        return _as_tensor(parts[part], dtype, shape, strides)
    bfloat16 = _is_bfloat16(dtype)
    array: NDArray[Any] = np.ndarray(shape, np.uint16 if bfloat16 else dtype, parts[part], 0, strides)
    if array.dtype.kind not in "biufc":
        return array
    return (to_torch if as_torch else convert or to_numpy)(array, bfloat16, field)


def _as_tensor(memory: NDArray[Any], dtype: str, shape: Shape, strides: Strides) -> Any:
    """Views the bytes as a tensor. `dtype` is a name such as "torch.float32"."""
    import torch

    if dtype in _DTYPES_IN_NUMPY and strides is None and memory.size:
        # Each call into torch takes microseconds, so NumPy does the rest.
        return torch.from_numpy(np.ndarray(shape, _DTYPES_IN_NUMPY[dtype], memory))
    kind = getattr(torch, dtype.removeprefix("torch."))
    flat = torch.from_numpy(memory).view(kind) if memory.size else torch.empty(0, dtype=kind)
    return flat.view(shape) if strides is None else flat.as_strided(shape, strides)
