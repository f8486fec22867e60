"""How a job gets to its workers: as a pickle in a memory file, with large buffers beside it."""

from __future__ import annotations

import ctypes
import mmap
import os
import pickle
import struct
import sys
from typing import Any, BinaryIO

from .errors import Error, SpecError
from .pickling import Pickler, find_unpicklable

_FOOTER = struct.Struct("<Q")

class_indices: dict[int, int] = {}
"""In a worker: from the id of each class that came by value to its index among those of the queue."""
_kept: list[type] = []


class _SharedArguments(list[str]):
    """sys.argv in the workers of a shared queue, whose jobs have a command line each."""

    def __getitem__(self, index: Any) -> Any:
        if index == 0:
            return super().__getitem__(0)
        raise SpecError(
            "a shared dataset cannot read sys.argv, which differs between the jobs: "
            "keep the values in the dataset's attributes"
        )


def memory_file(name: str) -> BinaryIO:
    # conda's Python is built for a C library that lacks this call, and so has no os.memfd_create.
    close_on_exec = 1
    fd = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), close_on_exec)
    if fd < 0:
        raise Error(f"cannot make a file for the dataset: {os.strerror(ctypes.get_errno())}")
    return open(fd, "w+b")


def write_job(job: Any, shipped: list[type], subject: str = "", shared: bool = False) -> BinaryIO:
    """Throws SpecError, naming what cannot be pickled by its path from `subject`.

    The classes that workers cannot import go by value, and are added to `shipped`, the queue's list of those.
    """
    file = memory_file("stoker-job")
    buffers: list[pickle.PickleBuffer] = []
    pickler = Pickler(file, buffers)
    try:
        pickler.dump(job)
    except Exception as error:
        file.close()
        path = f"{subject}{find_unpicklable(job) or ''}".lstrip(".") or "the dataset"
        raise SpecError(
            f"{path} cannot be sent to the workers: {error}. "
            "Make it when it is first used, or leave it out in __getstate__."
        ) from error
    # Sorted, so that processes which share a queue agree on each one's index.
    classes = sorted(pickler.classes, key=lambda kind: (kind.__module__, kind.__qualname__))
    shipped.extend(kind for kind in classes if kind not in shipped)
    # The same pickler, so that these are the very classes that the job's objects get.
    pickler.dump([(shipped.index(kind), kind) for kind in classes])
    pickler.dump(dict(pickler.main_names))

    extents = []
    for buffer in buffers:
        file.seek(-file.tell() % 64, os.SEEK_CUR)
        extents.append((file.tell(), file.write(buffer.raw())))
    table = file.tell()
    pickle.dump((extents, _SharedArguments(sys.argv[:1]) if shared else sys.argv), file)
    file.write(_FOOTER.pack(table))
    file.flush()
    return file


def read_job(path: str) -> Any:
    """Its large arrays are the file's own pages, shared by all workers until one writes to them."""
    with open(path, "rb") as file:
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        (table,) = _FOOTER.unpack(memory[-_FOOTER.size :])
        extents, sys.argv = pickle.loads(memory[table:])
        unpickler = pickle.Unpickler(file, buffers=[memory[start : start + size] for start, size in extents])
        job = unpickler.load()
        for index, kind in unpickler.load():
            if id(kind) not in class_indices:
                _kept.append(kind)
            class_indices[id(kind)] = index
        # multiprocessing pickles these by name, for the processes that a dataset forks.
        vars(sys.modules["__main__"]).update(unpickler.load())
    return job
