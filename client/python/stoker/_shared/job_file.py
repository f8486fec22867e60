"""Sends a job to its workers in a memory file.

The file holds the job's pickle, the job's large buffers, a pickled table of those, and the table's offset.
"""

import ctypes
import mmap
import os
import pickle
import sys
from typing import Any, BinaryIO

from .errors import Error, SpecError
from .pickling import Pickler, find_unpicklable

_OFFSET_BYTES = 8

class_indices: dict[int, int] = {}
"""In a worker, this maps the id of each class that came by value to its index in the queue's list."""
_classes_kept_alive: dict[int, type] = {}


class _SharedArguments(list[str]):
    """Replaces sys.argv in the workers of a shared queue, where each trainer has its own command line."""

    def __getitem__(self, index: Any) -> Any:
        if index == 0:
            return super().__getitem__(0)
        raise SpecError(
            "a shared dataset cannot read sys.argv, which differs between the jobs: "
            "keep the values in the dataset's attributes"
        )


def memory_file(name: str) -> BinaryIO:
    """Calls the C library's memfd_create, since conda's Python is built without os.memfd_create."""
    close_on_exec = 1
    fd = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), close_on_exec)
    if fd < 0:
        raise Error(f"cannot make a file for the dataset: {os.strerror(ctypes.get_errno())}")
    return open(fd, "w+b")


def write_job(job: Any, sent_classes: list[type], subject: str = "", shared: bool = False) -> BinaryIO:
    """Returns the file, or raises SpecError with the path from `subject` to what cannot be pickled.

    Classes that workers cannot import go by value, and are added to `sent_classes`, the queue's list of them.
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
    # Sorting makes the processes that share a queue agree on each class's index.
    classes = sorted(pickler.classes, key=lambda kind: (kind.__module__, kind.__qualname__))
    sent_classes.extend(kind for kind in classes if kind not in sent_classes)
    # The pickler's memo makes these the same objects in a worker as those that the job refers to.
    pickler.dump(([(sent_classes.index(kind), kind) for kind in classes], dict(pickler.main_names)))

    spans = []
    for buffer in buffers:
        file.seek(-file.tell() % 64, os.SEEK_CUR)
        spans.append((file.tell(), file.write(buffer.raw())))
    table = pickle.dumps((spans, _SharedArguments(sys.argv[:1]) if shared else sys.argv))
    file.write(table + file.tell().to_bytes(_OFFSET_BYTES, "little"))
    file.flush()
    return file


def read_job(path: str) -> Any:
    """Returns the job. Its large arrays map the file, so workers share each page until one writes to it."""
    with open(path, "rb") as file:
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        spans, sys.argv = pickle.loads(memory[int.from_bytes(memory[-_OFFSET_BYTES:], "little") :])
        unpickler = pickle.Unpickler(file, buffers=[memory[start : start + size] for start, size in spans])
        job, (classes, main_names) = unpickler.load(), unpickler.load()
    for index, kind in classes:
        class_indices[id(kind)], _classes_kept_alive[id(kind)] = index, kind
    # If the dataset starts processes of its own, multiprocessing pickles these by name.
    vars(sys.modules["__main__"]).update(main_names)
    return job
