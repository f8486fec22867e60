"""The types that a loader yields."""

import copy
import dataclasses
import sys
from collections.abc import Callable, MutableMapping, MutableSequence
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray


class BatchInfo:
    """Says where a batch came from, as a BatchData does, but without holding the batch's slot."""

    def __init__(self, epoch: int, step: int, ids: NDArray[Any], valid: NDArray[Any]) -> None:
        self.epoch = epoch
        self.step = step
        self._ids = ids
        self._valid = valid

    def ids(self) -> NDArray[Any]:
        return self._ids

    def valid(self) -> NDArray[Any]:
        return self._valid


class _BatchBase:
    """The attributes of a batch. They are all None for a batch that was rebuilt from its items alone."""

    _info: Any = SimpleNamespace(epoch=None, step=None, ids=lambda: None, valid=lambda: None)

    @property
    def epoch(self) -> int:
        """The epoch that this batch belongs to, counting from 0."""
        return self._info.epoch  # type: ignore[no-any-return]

    @property
    def step(self) -> int:
        """The position of this batch in its epoch, counting from 0."""
        return self._info.step  # type: ignore[no-any-return]

    @property
    def ids(self) -> NDArray[Any]:
        """An array with the index in the source of each row's sample."""
        return self._info.ids()  # type: ignore[no-any-return]

    @property
    def valid(self) -> NDArray[Any]:
        """A bool for each row. It is false for padding and for replacements: leave those out of metrics."""
        return self._info.valid()  # type: ignore[no-any-return]

    def to(self, device: Any, non_blocking: bool = False) -> Any:
        """Returns a batch with the same attributes, whose torch tensors are moved as `Tensor.to` would."""
        return TensorMapper(
            lambda tensor: tensor.to(device, non_blocking=non_blocking), lambda other: other.to(device)
        )(self)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        if "_info" in state:
            state["_info"] = BatchInfo(self.epoch, self.step, self.ids, self.valid)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # The first release pickled the attributes under this name.
        if "_origin" in state:
            self._info = vars(self).pop("_origin")


class Batch(_BatchBase, dict[Any, Any]):
    """A dict from field names to tensors, with the attributes `epoch`, `step`, `ids` and `valid`.

    A field of bytes, of text, or of rows that differ in length is a list.
    """


class TupleBatch(_BatchBase, tuple[Any, ...]):
    """A tuple with the attributes of a Batch. Loaders yield it for tuple samples, or if `output` is set."""


@dataclasses.dataclass
class Sparse:
    """A batch's sparse field, in CSR form: `data` is float32, and `indptr` and `indices` are int32."""

    indptr: Any
    indices: Any
    data: Any
    shape: tuple[int, int]

    def to_scipy(self) -> Any:
        """Returns a `scipy.sparse.csr_array` that shares the batch's memory."""
        # SciPy copies a view whose base array has many more elements, and a memoryview hides the base.
        parts = tuple(np.asarray(np.asarray(part).data) for part in (self.data, self.indices, self.indptr))
        return import_module("scipy.sparse").csr_array(parts, shape=self.shape, copy=False)

    def to_torch(self) -> Any:
        """Returns a sparse CSR torch tensor that shares the batch's memory."""
        torch = import_module("torch")
        parts = (torch.as_tensor(part) for part in (self.indptr, self.indices, self.data))
        return torch.sparse_csr_tensor(*parts, size=self.shape, check_invariants=False)


_HOLD_NO_TENSOR = (str, bytes, bytearray, int, float, complex, type(None), np.generic)


class TensorMapper:
    """Copies a nested value, applying `tensor` to tensors and `other` to objects with a `to` method."""

    def __init__(self, tensor: Callable[[Any], Any], other: Callable[[Any], Any]) -> None:
        self._tensor_type = import_module("torch").Tensor
        self._tensor = tensor
        self._other = other
        self.opaque = False
        """Whether it met an object that it could not look into, which may have views of the slot."""

    def __call__(self, value: Any) -> Any:
        if isinstance(value, self._tensor_type):
            return self._tensor(value)
        if isinstance(value, _HOLD_NO_TENSOR) or (
            isinstance(value, np.ndarray) and not value.dtype.hasobject
        ):
            return value
        if isinstance(value, MutableMapping | MutableSequence):
            # The copy keeps the type and its attributes.
            clone: Any = copy.copy(value)
            for key, item in value.items() if isinstance(value, MutableMapping) else enumerate(value):
                clone[key] = self(item)
            return clone
        if callable(getattr(value, "to", None)) and not isinstance(value, TupleBatch):
            self.opaque = True
            return self._other(value)
        if isinstance(value, tuple):
            clone = getattr(value, "_make", type(value))([self(item) for item in value])
            if hasattr(value, "__dict__"):
                clone.__dict__.update(value.__dict__)
            return clone
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            clone = copy.copy(value)
            for field in dataclasses.fields(value):
                object.__setattr__(clone, field.name, self(getattr(value, field.name)))
            return clone
        self.opaque = True
        return value


_registered: set[str] = set()


def register_with_jax() -> None:
    """Makes batches pytrees. That leaves out their attributes, since each step would need a new trace."""
    if "jax" in _registered:
        return
    _registered.add("jax")
    register = sys.modules["jax"].tree_util.register_pytree_node
    register(
        Batch,
        lambda batch: (tuple(batch.values()), tuple(batch)),
        lambda keys, values: Batch(zip(keys, values, strict=True)),
    )
    register(TupleBatch, lambda batch: (tuple(batch), None), lambda _, values: TupleBatch(values))
    register(
        Sparse,
        lambda rows: ((rows.indptr, rows.indices, rows.data), rows.shape),
        lambda shape, parts: Sparse(parts[0], parts[1], parts[2], shape),
    )
