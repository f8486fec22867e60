"""Sends to fresh workers, as references, the objects that a forked worker would share with the trainer.

These are arrays and tensors in shared memory, and multiprocessing's values, locks, queues and proxies. A
worker opens the memory again, through the trainer's entry in /proc if it has no name.
"""

import contextlib
import ctypes
import functools
import mmap
import multiprocessing
import os
import re
import stat
import weakref
from collections.abc import Iterator
from multiprocessing import connection, context, managers, synchronize
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .memory_file import memory_file

_CTYPES: tuple[type, ...] = (ctypes._SimpleCData, ctypes.Array, ctypes.Structure, ctypes.Union)
_SHARED_MAPPING = re.compile(r"^(\w+)-(\w+) rw-s (\w+) (\w+):(\w+) (\d+) +(/.*)$", re.MULTILINE)

_mapped_files: weakref.WeakValueDictionary[tuple[str, int], mmap.mmap] = weakref.WeakValueDictionary()


class _Mapping(NamedTuple):
    begin: int
    end: int
    offset: int
    file: tuple[int, int]
    """The device and the inode."""
    path: str


class Location(NamedTuple):
    """Where another process finds a range of shared memory."""

    path: str
    offset: int
    size: int

    def map(self) -> memoryview:
        """Maps each file once, since a dataset may have thousands of views of it."""
        key = (self.path, os.stat(self.path).st_ino)
        if (memory := _mapped_files.get(key)) is None or len(memory) < self.offset + self.size:
            with open(self.path, "r+b") as file:
                memory = _mapped_files[key] = mmap.mmap(file.fileno(), 0)
        return memoryview(memory)[self.offset : self.offset + self.size]


def _shared_mappings(pid: int) -> list[_Mapping]:
    text = Path(f"/proc/{pid}/maps").read_text(errors="surrogateescape")
    return [
        _Mapping(
            int(begin, 16),
            int(end, 16),
            int(offset, 16),
            (os.makedev(int(major, 16), int(minor, 16)), int(inode)),
            path,
        )
        for begin, end, offset, major, minor, inode, path in _SHARED_MAPPING.findall(text)
    ]


class SharedObjects:
    """Turns one pickle's shared objects into references. It keeps them alive, and must outlive workers."""

    def __init__(self) -> None:
        self.kept: list[Any] = []
        self._path_of = functools.cache(_path_of)

    @functools.cached_property
    def _mappings(self) -> list[_Mapping]:
        # A batch that the dataset holds is copied, since its slot is filled again.
        return [mapping for mapping in _shared_mappings(os.getpid()) if "stoker-ring" not in mapping.path]

    @contextlib.contextmanager
    def pickling(self) -> Iterator[None]:
        """Makes multiprocessing believe that it starts a process, since only then do its objects pickle."""
        before = context.get_spawning_popen()
        context.set_spawning_popen(self)
        try:
            yield
        finally:
            context.set_spawning_popen(before)

    def reduce(self, value: Any) -> Any:
        """Returns how to pickle the value, or None if it is not shared or can pickle itself."""
        kind: Any = type(value)
        if kind is np.ndarray and value.size and value.base is not None:
            return self._reduce_array(value)
        if issubclass(kind, _CTYPES) and (
            where := self.locate(value, ctypes.addressof(value), ctypes.sizeof(value))
        ):
            # The type of an array has no name to be pickled by.
            is_array = issubclass(kind, ctypes.Array)
            return _ctypes_object, (where, *((kind._type_, kind._length_) if is_array else (kind, None)))
        if issubclass(kind, synchronize.SemLock):
            return self._reduce_semaphore(value)
        if kind is connection.Connection:
            return self._reduce_pipe(value)
        if issubclass(kind, managers.BaseProxy):
            self.kept.append(value)
        return None

    def locate(self, owner: Any, address: int, size: int) -> Location | None:
        """Returns None unless the range lies in a shared mapping of a file that can be opened again."""
        mapping = self._mapping_at(address)
        if mapping is None or size == 0 or (path := self._path_of(mapping)) is None:
            return None
        self.kept.append(owner)
        return Location(path, mapping.offset + address - mapping.begin, size)

    def _mapping_at(self, address: int) -> _Mapping | None:
        return next((mapping for mapping in self._mappings if mapping.begin <= address < mapping.end), None)

    def _reduce_array(self, array: Any) -> Any:
        spans = [stride * (length - 1) for stride, length in zip(array.strides, array.shape, strict=True)]
        before = -sum(span for span in spans if span < 0)
        where = self.locate(array, array.ctypes.data - before, sum(map(abs, spans)) + array.itemsize)
        return where and (_array, (where, array.shape, array.dtype, before, array.strides))

    def _reduce_semaphore(self, lock: Any) -> Any:
        inner = lock._semlock
        if inner.name is not None:
            self.kept.append(lock)
            return None
        where = self.locate(lock, inner.handle, mmap.PAGESIZE) or self._move_semaphore(lock)
        return _semaphore, (type(lock), where, inner.kind, inner.maxvalue)

    def _move_semaphore(self, lock: Any) -> Location | None:
        """Moves a semaphore of the "fork" context, which has neither a name nor a descriptor, into a file."""
        address = lock._semlock.handle
        old = self._mapping_at(address)
        for child in multiprocessing.active_children():
            with contextlib.suppress(OSError):
                has_it = old and any(each.file == old.file for each in _shared_mappings(child.pid or 0))
                if has_it and "Manager-" not in child.name:
                    raise NotShareable(
                        f"its lock cannot be passed on, now that {child.name} has inherited it"
                    )
        with memory_file("semaphore") as file:
            file.write(ctypes.string_at(address, mmap.PAGESIZE))
            file.flush()
            # The lock holds the descriptor, so that it can be sent again.
            lock._stoker_file = mmap.mmap(file.fileno(), 0)
            _map_over(address, file.fileno())
        del self._mappings
        return self.locate(lock, address, mmap.PAGESIZE)

    def _reduce_pipe(self, end: Any) -> Any:
        if not stat.S_ISFIFO(os.fstat(end.fileno()).st_mode):
            raise TypeError("a two-way Pipe is a socket, which another process cannot open")
        self.kept.append(end)
        return _pipe_end, (f"/proc/{os.getpid()}/fd/{end.fileno()}", end.readable)


class NotShareable(Exception):
    """An object could have been shared if it had been made in the "spawn" context."""


def _path_of(mapping: _Mapping) -> str | None:
    descriptors = f"/proc/{os.getpid()}/fd"
    for path in (mapping.path, *(f"{descriptors}/{name}" for name in os.listdir(descriptors))):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and (status.st_dev, status.st_ino) == mapping.file:
                return path
    return None


def _map_over(address: int, descriptor: int) -> None:
    map_fixed = 0x10
    call = ctypes.CDLL(None, use_errno=True).mmap
    call.restype = ctypes.c_void_p
    call.argtypes = (
        ctypes.c_void_p,
        ctypes.c_size_t,
        ctypes.c_int,
        ctypes.c_int,
        ctypes.c_int,
        ctypes.c_long,
    )
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | map_fixed
    if call(address, mmap.PAGESIZE, access, flags, descriptor, 0) != address:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _array(where: Location, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    return np.ndarray(shape, dtype, where.map(), offset, strides)


def _ctypes_object(where: Location, kind: Any, length: int | None) -> Any:
    return (kind if length is None else kind * length).from_buffer(where.map())


def _semaphore(lock_class: Any, where: Location, kind: int, limit: int) -> Any:
    lock = lock_class.__new__(lock_class)
    lock._stoker_file = memory = ctypes.c_char.from_buffer(where.map())
    lock.__setstate__((ctypes.addressof(memory), kind, limit, None))
    return lock


def _pipe_end(path: str, readable: bool) -> Any:
    descriptor = os.open(path, os.O_RDONLY if readable else os.O_WRONLY)
    return connection.Connection(descriptor, readable, not readable)
