"""Keeps forked workers from talking over one connection that their dataset has inherited.

Objects that hold a connection, such as a `requests.Session`, usually leave it out in `__getstate__`, and open
another when they need one. So each worker passes them through that method, as sending them would have.
"""

import contextlib
import os
import stat
import subprocess
import sys
import types
from typing import Any

from .._shared.introspection import reachable, stored_attributes
from .._shared.libraries import is_from, is_library


class InheritedConnections:
    """The template finds the objects that lead from a job to a connection, and each worker resets them."""

    def __init__(self, job: Any) -> None:
        found = reachable(job, _may_hold_connection)
        holders: dict[int, Any] = {}
        for value, holder in found.values():
            if not _is_connection(value):
                continue
            while holder is not None:
                if isinstance(getattr(type(holder), "__getstate__", None), types.FunctionType):
                    holders[id(holder)] = holder
                holder = found[id(holder)][1]
        self._holders = list(holders.values())
        # The connections stay alive, since closing one could end the trainer's session with its server.
        self._attributes = list(map(stored_attributes, self._holders))

    def drop(self) -> None:
        for holder in self._holders:
            # An object that refuses to be pickled keeps its connection, as it does under torch.
            with contextlib.suppress(Exception):
                state = holder.__getstate__()
                if hasattr(type(holder), "__setstate__"):
                    holder.__setstate__(state)
                else:
                    holder.__dict__ = dict(state)


def _may_hold_connection(value: Any) -> bool:
    """Returns whether to search the value.

    The user's functions and classes are searched for their global variables. The objects of multiprocessing
    and logging are not searched, since their connections are meant to be shared.
    """
    if issubclass(type(value), type | types.FunctionType):
        path = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
        return value.__module__ == "__main__" or (bool(path) and not is_library(path))
    return not issubclass(type(value), types.ModuleType) and not is_from(value, "multiprocessing", "logging")


def _is_connection(value: Any) -> bool:
    if hasattr(type(value), "fileno"):
        with contextlib.suppress(Exception):
            return value.fileno() > 2 and stat.S_ISSOCK(os.fstat(value.fileno()).st_mode)
    return issubclass(type(value), subprocess.Popen)
