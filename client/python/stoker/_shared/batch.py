"""What a loader yields."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Origin:
    """Where a batch came from, held apart from its slot."""

    def __init__(self, epoch: int, step: int, ids: NDArray[Any], valid: NDArray[Any]) -> None:
        self.epoch = epoch
        self.step = step
        self._ids = ids
        self._valid = valid

    def ids(self) -> NDArray[Any]:
        return self._ids

    def valid(self) -> NDArray[Any]:
        return self._valid


class _Described:
    """A batch that was rebuilt from its items alone has None for each of these."""

    _origin: Any = SimpleNamespace(epoch=None, step=None, ids=lambda: None, valid=lambda: None)

    @property
    def epoch(self) -> int:
        return self._origin.epoch  # type: ignore[no-any-return]

    @property
    def step(self) -> int:
        return self._origin.step  # type: ignore[no-any-return]

    @property
    def ids(self) -> NDArray[Any]:
        """The sample in each row."""
        return self._origin.ids()  # type: ignore[no-any-return]

    @property
    def valid(self) -> NDArray[Any]:
        """False for each row that is padding or a replacement."""
        return self._origin.valid()  # type: ignore[no-any-return]

    def to(self, device: Any, non_blocking: bool = False) -> Any:
        """With its torch tensors on the device. Unlike a batch that is rebuilt, it keeps its attributes."""
        from .nesting import Rebuilder

        return Rebuilder(
            lambda tensor: tensor.to(device, non_blocking=non_blocking), lambda other: other.to(device)
        )(self)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        if "_origin" in state:
            state["_origin"] = Origin(self.epoch, self.step, self.ids, self.valid)
        return state


class Batch(_Described, dict[Any, Any]):
    """Tensors by field name. Bytes, text and ragged fields are lists."""

    __module__ = "stoker"


class TupleBatch(_Described, tuple[Any, ...]):
    """Tensors by position, where the samples are tuples or the loader has `output`."""

    __module__ = "stoker"


@dataclass
class Sparse:
    """A float32 matrix in compressed sparse rows. `indptr` and `indices` are int32."""

    __module__ = "stoker"

    indptr: Any
    indices: Any
    data: Any
    shape: tuple[int, int]

    def to_scipy(self) -> Any:
        """A csr_array that shares the batch's memory."""
        # SciPy copies a view whose base array has many more elements, and a memoryview hides the base.
        parts = tuple(np.asarray(np.asarray(part).data) for part in (self.data, self.indices, self.indptr))
        return import_module("scipy.sparse").csr_array(parts, shape=self.shape, copy=False)

    def to_torch(self) -> Any:
        """A sparse CSR tensor that shares the batch's memory."""
        torch = import_module("torch")
        parts = (torch.as_tensor(part) for part in (self.indptr, self.indices, self.data))
        return torch.sparse_csr_tensor(*parts, size=self.shape, check_invariants=False)


_registered: set[str] = set()


def register_with_jax() -> None:
    """Makes batches pytrees. Their attributes stay out of it, since each step's would be a new trace."""
    if "jax" in _registered:
        return
    _registered.add("jax")

    def rebuild(keys: Iterable[Any], values: Iterable[Any]) -> Batch:
        return Batch(zip(keys, values, strict=True))

    register = sys.modules["jax"].tree_util.register_pytree_node
    register(Batch, lambda batch: (tuple(batch.values()), tuple(batch)), rebuild)
    register(TupleBatch, lambda batch: (tuple(batch), None), lambda _, values: TupleBatch(values))
    register(
        Sparse,
        lambda rows: ((rows.indptr, rows.indices, rows.data), rows.shape),
        lambda shape, parts: Sparse(parts[0], parts[1], parts[2], shape),
    )
