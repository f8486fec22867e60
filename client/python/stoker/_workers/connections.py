"""Keeps forked workers from talking over one connection that their dataset has inherited."""

import contextlib
import os
import stat
import subprocess
import types
from collections.abc import Iterator
from typing import Any

from .._shared.introspection import members, stored_attributes
from .._shared.libraries import is_from

_MAX_ITEMS = 16
_MAX_OBJECTS = 4096
_CODE = (type, types.FunctionType, types.ModuleType)

_dropped: list[Any] = []
"""The connections stay alive, since closing one could end the trainer's session with its server."""


def drop_inherited_connections(dataset: Any) -> None:
    """Passes a dataset that holds a connection through its own `__getstate__`, as sending it would have."""
    for part in _with_wrapped(dataset):
        if isinstance(getattr(type(part), "__getstate__", None), types.FunctionType) and _has_connection(
            part
        ):
            _dropped.append(stored_attributes(part))
            # A dataset that refuses to be pickled keeps its connection, as it does under torch.
            with contextlib.suppress(Exception):
                _set_state(part, part.__getstate__())


def _set_state(dataset: Any, state: Any) -> None:
    if hasattr(type(dataset), "__setstate__"):
        dataset.__setstate__(state)
    else:
        dataset.__dict__ = dict(state)


def _with_wrapped(dataset: Any) -> Iterator[Any]:
    """Yields the dataset and those that it wraps, as a Subset or a ConcatDataset does."""
    found = {id(dataset)}
    pending = [dataset]
    for part in pending:
        yield part
        attributes = stored_attributes(part)
        several = attributes.get("datasets")
        for inner in (attributes.get("dataset"), *(several if isinstance(several, list | tuple) else ())):
            if inner is not None and id(inner) not in found:
                found.add(id(inner))
                pending.append(inner)


def _has_connection(dataset: Any) -> bool:
    found = {id(dataset)}
    pending = [dataset]
    for value in pending:
        if _is_connection(value):
            return True
        for _, member in members(value, _MAX_ITEMS):
            is_new = id(member) not in found and len(found) < _MAX_OBJECTS
            # What multiprocessing and logging hold is meant to be shared.
            if (
                is_new
                and not issubclass(type(member), _CODE)
                and not is_from(member, "multiprocessing", "logging")
            ):
                found.add(id(member))
                pending.append(member)
    return False


def _is_connection(value: Any) -> bool:
    if hasattr(type(value), "fileno"):
        with contextlib.suppress(Exception):
            return value.fileno() > 2 and stat.S_ISSOCK(os.fstat(value.fileno()).st_mode)
    return issubclass(type(value), subprocess.Popen)
