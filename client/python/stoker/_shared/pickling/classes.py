"""Lets the trainer and its workers name a class that neither can import, such as one from __main__.

If such a class were pickled by value, the other side would get a copy of it, or have the methods of its own
class overwritten. So it travels as a key. A fresh worker has got the class with its job, and the key is its
index there. A forked worker has inherited the class, and the key is its address.
"""

import contextlib
import functools
import gc
from typing import Any

import cloudpickle

from ..errors import Error
from .pickler import importable


def class_at(address: int) -> type | None:
    """Returns the class whose id this is, if this process has one."""
    pending: list[type] = [object]
    while pending:
        kind = pending.pop()
        if id(kind) == address:
            return kind
        # A class with several bases is reached through its first only.
        pending += (each for each in type.__subclasses__(kind) if each.__bases__[0] is kind)
    return None


class TrainerClasses(dict[int, type]):
    """Maps the keys that one queue's workers send to the trainer's classes."""

    def index(self, kind: type) -> int:
        """Returns the key of a class that is being sent to fresh workers."""
        key = next((key for key, known in self.items() if known is kind), len(self))
        self[key] = kind
        return key

    def __missing__(self, address: int) -> type:
        if (kind := class_at(address)) is None:
            raise Error("a batch has an object whose class has been deleted since the workers were started")
        self[address] = kind
        return kind


class WorkerClasses:
    """Knows the keys of the classes that this worker has in common with the trainer."""

    def __init__(self) -> None:
        self.forked = False
        """Whether the process is a copy of the trainer, in which all inherited objects have been frozen."""
        self._keys: dict[int, tuple[type, int | None]] = {}

    def add(self, kind: type, key: int | None) -> None:
        self._keys[id(kind)] = (kind, key)

    def inherit_all(self) -> None:
        self.forked = True
        self._keys.clear()

    def key_of(self, kind: type) -> int | None:
        """Returns None for a class that is to be pickled as usual."""
        if id(kind) not in self._keys:
            # The garbage collector lists only the objects that are not frozen, which this process has made.
            inherited = (
                self.forked and not importable(kind) and all(kind is not new for new in gc.get_objects())
            )
            self.add(kind, id(kind) if inherited else None)
        return self._keys[id(kind)][1]


worker_classes = WorkerClasses()


def reduce_for_workers(kind: type) -> Any:
    """Returns how to send a class with a ticket, to any worker, or None if it can be imported."""
    if importable(kind):
        return None
    pickled = b""
    # A forked worker does not need the class by value.
    with contextlib.suppress(Exception):
        pickled = cloudpickle.dumps(kind)
    return _inherited_or_loaded, (id(kind), kind.__qualname__, pickled)


@functools.cache
def _inherited_or_loaded(address: int, name: str, pickled: bytes) -> Any:
    inherited = class_at(address) if worker_classes.forked else None
    if inherited is not None and inherited.__qualname__ == name:
        return inherited
    if not pickled:
        raise Error(f"the sampler gave a key of the class {name}, which cannot be pickled")
    return cloudpickle.loads(pickled)
