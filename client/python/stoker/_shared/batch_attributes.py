"""Gives `epoch`, `step`, `ids` and `valid` to a batch, whichever type the user's collate chose for it."""

from __future__ import annotations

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

_OUR_TYPES: dict[type, Any] = {dict: Batch, tuple: TupleBatch}
_CLOSED_TYPES = (list, deque, defaultdict, SimpleNamespace)
"""Built-in types that have no room for the attributes. Their batches are of a subclass."""
_ORIGIN = "_stoker_origin"
_MISSING = object()

_attributes: dict[int, dict[str, Any]] = {}
"""The attributes of each living batch that gets them from `_Attribute`s, by the batch's id."""

_registered: set[tuple[str, type]] = set()


class _Attribute:
    """Lies on a class, and exists only for those of its instances that are batches."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        value = _attributes.get(id(instance), {}).get(self._name, _MISSING)
        # A class that keeps its attributes in a store of its own may have been given this one since.
        if value is _MISSING or not _lacks(instance, self._name):
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        return value


def info_of(batch: Any) -> BatchInfo | None:
    """What `attach_info` gave the batch, in a form that does not keep its slot."""
    if type(batch) in _OUR_TYPES.values():
        return BatchInfo(batch.epoch, batch.step, batch.ids, batch.valid)
    return (_attributes.get(id(batch)) or getattr(batch, "__dict__", {})).get(_ORIGIN)


def attach_info(batch: Any, origin: Any) -> Any:
    """The batch, with those of the four attributes that it lacks. `origin` is an BatchInfo or a BatchData.

    The result is the same object, unless its type is built in: then it is a copy, of a subclass.
    An array, a tensor or a scalar stays as it is.
    """
    kind = type(batch)
    if kind in _OUR_TYPES:
        batch = _OUR_TYPES[kind](batch)
    elif kind not in _OUR_TYPES.values():
        return batch if hasattr(kind, "__array__") else _attach_to_other(batch, origin)
    batch._info = origin
    return batch


def _attach_to_other(batch: Any, origin: Any) -> Any:
    offered = {"epoch": origin.epoch, "step": origin.step, "ids": origin.ids(), "valid": origin.valid()}
    attributes = {name: value for name, value in offered.items() if _lacks(batch, name)}
    attributes[_ORIGIN] = BatchInfo(**offered)
    if isinstance(batch, Mapping | Sequence) and getattr(batch, "__dict__", batch) is not batch:
        vars(batch).update(attributes)
        return batch
    # Any other object's __dict__ is its contents, to code such as `model(**vars(batch))`, and is left alone.
    kind: Any = type(batch)
    with contextlib.suppress(TypeError):
        if kind in _CLOSED_TYPES:
            batch = _copy_as(batch, _subclass(kind))
            _register_pytree(kind)
        if type(batch).__weakrefoffset__:
            weakref.finalize(batch, _attributes.pop, id(batch), None)
        else:
            _forget_on_deletion(type(batch))
        for name in attributes.keys() & offered.keys():
            setattr(type(batch), name, _Attribute(name))
        _attributes[id(batch)] = attributes
    return batch


def _lacks(batch: Any, name: str) -> bool:
    found = inspect.getattr_static(batch, name, _MISSING)
    if found is not _MISSING and not isinstance(found, _Attribute):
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


def _forget_on_deletion(kind: Any) -> None:
    """Stands in for a finalizer where instances take no weak reference, as named tuples do not."""
    if not isinstance(vars(kind).get("__del__"), _Forgetter):
        kind.__del__ = _Forgetter(getattr(kind, "__del__", None))


class _Forgetter:
    """A `__del__` that removes its instance from `_attributes`, and then calls the class's earlier one."""

    # The module's globals may be gone when the last batch is.
    _table = _attributes

    def __init__(self, earlier: Callable[[Any], None] | None) -> None:
        self._earlier = earlier

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else lambda: self(instance)

    def __call__(self, instance: Any) -> None:
        self._table.pop(id(instance), None)
        if self._earlier:
            self._earlier(instance)


@functools.cache
def _subclass(kind: type) -> type:
    """It has the same name, and pickles as the class itself together with the origin."""

    def reduce(batch: Any, protocol: int) -> tuple[Any, ...]:
        plain, origin = _copy_as(batch, kind), info_of(batch)
        return (copy.copy, (plain,)) if origin is None else (attach_info, (plain, origin))

    members = {"__module__": kind.__module__, "__slots__": (), "__reduce_ex__": reduce, "__copy__": None}
    return type(kind.__name__, (kind,), members)


def _register_pytree(kind: type) -> None:
    """JAX and torch know a container by its exact type, and would take the subclass for a single value."""
    for module in ("jax.tree_util", "torch.utils._pytree"):
        register = getattr(sys.modules.get(module), "register_pytree_node", None)
        if register and kind is not SimpleNamespace and (module, kind) not in _registered:
            _registered.add((module, kind))
            # Its only child is a plain copy. JAX passes the children second, and torch passes them first.
            register(
                _subclass(kind),
                lambda batch: ([_copy_as(batch, kind)], None),
                lambda first, second: next(iter(second if first is None else first)),
            )


def _copy_as(batch: Any, kind: type) -> Any:
    """A shallow copy of another class, made as pickle would make one."""
    reduced: Any = object.__reduce_ex__(batch, 4)
    function, arguments, *rest = reduced
    function, *arguments = (kind if item is type(batch) else item for item in (function, *arguments))
    return copy.copy(_Reduced((function, tuple(arguments), *rest)))


class _Reduced:
    """A copy of this is whatever its tuple describes."""

    def __init__(self, reduced: tuple[Any, ...]) -> None:
        self._reduced = reduced

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced
