"""Sends a job to its workers in a memory file.

The file holds the job's pickle, the job's large buffers, a pickled table of those, and the table's offset.
"""

import contextlib
import mmap
import multiprocessing
import os
import pickle
import sys
from typing import Any, BinaryIO

from ..errors import SpecError
from .classes import TrainerClasses, worker_classes
from .memory_file import memory_file
from .path_modules import find_modules_at, modules_loaded_by_path
from .pickler import Pickler, find_unpicklable
from .shared_objects import NotShareable, SharedObjects

_OFFSET_BYTES = 8


class _SharedArguments(list[str]):
    """Replaces sys.argv in the workers of a shared queue, where each trainer has its own command line."""

    def __getitem__(self, index: Any) -> Any:
        if index == 0:
            return super().__getitem__(0)
        raise SpecError(
            "a shared dataset cannot read sys.argv, which differs between the jobs: "
            "keep the values in the dataset's attributes"
        )


def write_job(
    job: Any, sent_classes: TrainerClasses, references: SharedObjects | None, subject: str = ""
) -> BinaryIO:
    """Returns the file, or raises SpecError with the path from `subject` to what cannot be pickled.

    Classes that workers cannot import go by value, and are added to `sent_classes`. A queue that several
    trainers share has no `references`, since it may outlive the trainer whose memory they would refer to.
    """
    file = memory_file("stoker-job")
    buffers: list[pickle.PickleBuffer] = []
    pickler = Pickler(file, buffers, references)
    with references.pickling() if references else contextlib.nullcontext():
        try:
            pickler.dump(job)
        except Exception as error:
            file.close()
            path = f"{subject}{find_unpicklable(job, references) or ''}".lstrip(".") or "the dataset"
            advice = "Make it when it is first used, or leave it out in __getstate__."
            if isinstance(error, NotShareable):
                advice = 'Make it with multiprocessing.get_context("spawn").'
            elif references is None and "through inheritance" in str(error):
                advice = "A loader with `share` cannot have it, since each trainer has its own."
            raise SpecError(f"{path} cannot be sent to the workers: {error}. {advice}") from error
    # Sorting makes the processes that share a queue agree on each class's index.
    classes = sorted(pickler.classes, key=lambda kind: (kind.__module__, kind.__qualname__))
    # The pickler's memo makes these the same objects in a worker as those that the job refers to.
    pickler.dump(([(sent_classes.index(kind), kind) for kind in classes], dict(pickler.main_names)))

    spans = []
    for buffer in buffers:
        file.seek(-file.tell() % 64, os.SEEK_CUR)
        spans.append((file.tell(), file.write(buffer.raw())))
    arguments = sys.argv if references else _SharedArguments(sys.argv[:1])
    # A manager gives out new proxies, such as those of nested containers, only to a process with this key.
    key = bytes(multiprocessing.current_process().authkey)
    table = pickle.dumps((spans, arguments, modules_loaded_by_path(), key))
    file.write(table + file.tell().to_bytes(_OFFSET_BYTES, "little"))
    file.flush()
    return file


def read_job(path: str) -> Any:
    """Returns the job. Its large arrays map the file, so workers share each page until one writes to it."""
    with open(path, "rb") as file:
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        table = memory[int.from_bytes(memory[-_OFFSET_BYTES:], "little") :]
        spans, sys.argv, modules, multiprocessing.current_process().authkey = pickle.loads(table)
        find_modules_at(modules)
        unpickler = pickle.Unpickler(file, buffers=[memory[start : start + size] for start, size in spans])
        job, (classes, main_names) = unpickler.load(), unpickler.load()
    for index, kind in classes:
        worker_classes.add(kind, index)
    # If the dataset starts processes of its own, multiprocessing pickles these by name.
    vars(sys.modules["__main__"]).update(main_names)
    return job
