"""Gives `epoch`, `step`, `ids` and `valid` to a batch, whichever type the user's collate chose for it.

Code such as `model(**vars(batch))` treats an object's `__dict__` as its contents. So the attributes go there
only for a mapping or a sequence. For any other object they go into a table, which its class is made to read.
"""

import contextlib
import copy
import functools
import inspect
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from .batch import Batch, BatchInfo, TupleBatch

_BATCH_TYPES: dict[type, Any] = {dict: Batch, tuple: TupleBatch}
_COPY_AS: dict[type, Callable[[Any, Any], Any]] = {
    list: lambda kind, batch: kind(batch),
    deque: lambda kind, batch: kind(batch, batch.maxlen),
    defaultdict: lambda kind, batch: kind(batch.default_factory, batch),
    SimpleNamespace: lambda kind, batch: kind(**vars(batch)),
}
"""These built-in classes cannot be changed, so a batch of one is copied into a subclass."""
_INFO = "_stoker_origin"
_MISSING = object()

_table: dict[int, dict[str, Any]] = {}
"""Maps the id of a living batch to its attributes."""
_registered: set[tuple[str, type]] = set()


def info_of(batch: Any) -> BatchInfo | None:
    """Returns what `attach_info` gave the batch, in a form that does not hold the batch's slot."""
    if type(batch) in _BATCH_TYPES.values():
        return BatchInfo(batch.epoch, batch.step, batch.ids, batch.valid)
    return (_table.get(id(batch)) or getattr(batch, "__dict__", {})).get(_INFO)


def attach_info(batch: Any, info: Any) -> Any:
    """Gives the batch those of the four attributes that it lacks, from a BatchInfo or a BatchData.

    Returns the same object, or for a built-in container a copy. An array or a scalar gets no attributes.
    """
    kind = type(batch)
    if kind in _BATCH_TYPES:
        batch = _BATCH_TYPES[kind](batch)
    elif kind not in _BATCH_TYPES.values():
        return batch if hasattr(kind, "__array__") else _attach_to_other(batch, info)
    batch._info = info
    return batch


def _attach_to_other(batch: Any, info: Any) -> Any:
    offered = {"epoch": info.epoch, "step": info.step, "ids": info.ids(), "valid": info.valid()}
    attributes = {name: value for name, value in offered.items() if _lacks(batch, name)}
    attributes[_INFO] = BatchInfo(**offered)
    kind: Any = type(batch)
    if isinstance(batch, Mapping | Sequence) and getattr(batch, "__dict__", batch) is not batch:
        vars(batch).update(attributes)
        return batch
    if kind in _COPY_AS:
        _register_pytree(kind)
        batch, kind = _COPY_AS[kind](_subclass(kind), batch), _subclass(kind)
    # Changing any other built-in class raises TypeError.
    with contextlib.suppress(TypeError):
        if kind.__weakrefoffset__:
            weakref.finalize(batch, _table.pop, id(batch), None)
        elif not isinstance(vars(kind).get("__del__"), _RemoveFromTable):
            kind.__del__ = _RemoveFromTable(getattr(kind, "__del__", None))
        for name in attributes.keys() & offered.keys():
            setattr(kind, name, _TableAttribute(name))
        _table[id(batch)] = attributes
    return batch


def _lacks(batch: Any, name: str) -> bool:
    found = inspect.getattr_static(batch, name, _MISSING)
    if found is not _MISSING and not isinstance(found, _TableAttribute):
        return False
    if not hasattr(type(batch), "__getattr__"):
        return True
    # Such a mapping offers its keys as attributes, and asking it for one that it lacks might add that key.
    if isinstance(batch, Mapping):
        return name not in batch
    try:
        batch.__getattr__(name)
    except (AttributeError, KeyError):
        return True
    return False


class _TableAttribute:
    """An attribute that only the instances in the table have."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        value = _table.get(id(instance), {}).get(self._name, _MISSING)
        # If the class has a __setattr__ and a __getattr__, the user may have set this attribute since.
        if value is _MISSING or not _lacks(instance, self._name):
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        return value


class _RemoveFromTable:
    """The `__del__` of a class that allows no weak references, such as a named tuple."""

    # The module's globals may be gone before the last batch is.
    _table = _table

    def __init__(self, original: Callable[[Any], None] | None) -> None:
        self._original = original

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else lambda: self(instance)

    def __call__(self, instance: Any) -> None:
        self._table.pop(id(instance), None)
        if self._original:
            self._original(instance)


@functools.cache
def _subclass(kind: type) -> type:
    """Returns a subclass of the same name, whose instances pickle as a plain one and its BatchInfo."""

    def reduce(batch: Any, protocol: int) -> tuple[Any, ...]:
        plain, info = _COPY_AS[kind](kind, batch), info_of(batch)
        return (copy.copy, (plain,)) if info is None else (attach_info, (plain, info))

    members = {"__module__": kind.__module__, "__slots__": (), "__reduce_ex__": reduce, "__copy__": None}
    return type(kind.__name__, (kind,), members)


def _register_pytree(kind: type) -> None:
    """Registers the subclass with JAX and torch, which would otherwise take it for a single value."""
    for module in ("jax.tree_util", "torch.utils._pytree"):
        register = getattr(sys.modules.get(module), "register_pytree_node", None)
        if register and kind is not SimpleNamespace and (module, kind) not in _registered:
            _registered.add((module, kind))
            # The only child is a plain copy. JAX passes the children second, and torch passes them first.
            register(
                _subclass(kind),
                lambda batch: ([_COPY_AS[kind](kind, batch)], None),
                lambda first, second: next(iter(second if first is None else first)),
            )
