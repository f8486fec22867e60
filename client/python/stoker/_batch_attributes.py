"""Gives `epoch`, `step`, `ids` and `valid` to a batch, whichever type the user's collate chose for it."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import weakref
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from ._batch import Batch, ListBatch, Origin, TupleBatch

_OUR_TYPES: dict[type, Any] = {dict: Batch, tuple: TupleBatch, list: ListBatch}
_ORIGIN = "_stoker_origin"
_MISSING = object()

_attributes: dict[int, dict[str, Any]] = {}
"""The attributes of each living batch that gets them from `_Attribute`s, by the batch's id."""


class _Attribute:
    """Lies on a class, and exists only for those of its instances that are batches."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        try:
            return _attributes[id(instance)][self._name]
        except KeyError:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}") from None


def origin_of(batch: Any) -> Origin | None:
    """What `attach_origin` gave the batch, in a form that does not keep its slot."""
    if type(batch) in _OUR_TYPES.values():
        return Origin(batch.epoch, batch.step, batch.ids, batch.valid)
    return (_attributes.get(id(batch)) or getattr(batch, "__dict__", {})).get(_ORIGIN)


def attach_origin(batch: Any, origin: Any) -> Any:
    """The batch, with those of the four attributes that it lacks. `origin` is an Origin or a BatchData.

    The result is the same object, unless its type can hold no attribute: then it is a copy, of a subclass.
    An array, a tensor or a scalar stays as it is.
    """
    kind = type(batch)
    if kind in _OUR_TYPES:
        batch = _OUR_TYPES[kind](batch)
    elif kind not in _OUR_TYPES.values():
        return batch if hasattr(kind, "__array__") else _attach_to_other(batch, origin)
    batch._origin = origin
    return batch


def _attach_to_other(batch: Any, origin: Any) -> Any:
    offered = {"epoch": origin.epoch, "step": origin.step, "ids": origin.ids(), "valid": origin.valid()}
    attributes = {name: value for name, value in offered.items() if _lacks(batch, name)}
    attributes[_ORIGIN] = Origin(**offered)
    if isinstance(batch, Mapping | Sequence) and getattr(batch, "__dict__", batch) is not batch:
        vars(batch).update(attributes)
        return batch
    # Any other object's __dict__ is its contents, to code such as `model(**vars(batch))`, and is left alone.
    kind: Any = type(batch)
    with contextlib.suppress(TypeError):
        if kind in (defaultdict, deque, SimpleNamespace) or _has_only_slots(kind):
            batch = _copy_as(batch, _subclass(kind), batch.__reduce_ex__(4))
            if type(batch) is kind:
                return batch  # Its own __reduce__ insists on its class.
        elif "_stoker_base" not in vars(kind):
            weakref.finalize(batch, _attributes.pop, id(batch), None)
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


def _has_only_slots(kind: type) -> bool:
    """Named tuples are among these."""
    return hasattr(kind, "__slots__") and not kind.__weakrefoffset__ and "_stoker_base" not in vars(kind)


@functools.lru_cache(maxsize=64)
def _subclass(kind: type) -> type:
    """It has the same name, and pickles as the class itself together with the origin."""

    def reduce(batch: Any, protocol: int) -> tuple[Any, ...]:
        own = object.__reduce_ex__(batch, 4)
        plain, origin = _copy_as(batch, kind, own), origin_of(batch)
        return (copy.copy, (plain,)) if origin is None else (attach_origin, (plain, origin))

    # The table is an argument because the module's globals may be gone when the last batch is.
    def forget(batch: Any, attributes: dict[int, Any] = _attributes) -> None:
        attributes.pop(id(batch), None)

    members = {"__slots__": (), "__reduce_ex__": reduce, "__copy__": None, "__del__": forget}
    return type(kind.__name__, (kind,), {"__module__": kind.__module__, "_stoker_base": kind, **members})


def _copy_as(batch: Any, kind: type, reduced: Any) -> Any:
    """A shallow copy of another class, made from what the batch's __reduce_ex__ gave."""
    function, arguments, *rest = reduced
    function, *arguments = (kind if item is type(batch) else item for item in (function, *arguments))
    return copy.copy(_Reduced((function, tuple(arguments), *rest)))


class _Reduced:
    """A copy of this is whatever its tuple describes."""

    def __init__(self, reduced: tuple[Any, ...]) -> None:
        self._reduced = reduced

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced
