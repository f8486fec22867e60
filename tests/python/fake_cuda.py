"""A strict stand-in for stoker._gpu.cuda. Importing it skips the tests where torch is missing.

A copy from pinned memory reads its bytes as late as CUDA might: when something waits for it. The fake
holds no reference to that memory. A broken rule is noted, since some calls come from finalizers and threads.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import threading
from dataclasses import dataclass

import pytest
from support import eventually, in_ring

torch = pytest.importorskip("torch")


@dataclass(eq=False)
class Copy:
    address: int
    expected: bytes
    target: torch.Tensor
    pinned: bool
    done: bool = False
    awaited: bool = False
    recorded: bool = False


class Gpu:
    """What the driver knows. While it is `quick`, copies end at once."""

    def __init__(self):
        self.pid = os.getpid()
        self.faults = []
        self.pinned = {}
        self.registered = []
        self.copies = []
        self.moved = []
        self.devices = []
        self.quick = True
        self.pin_limit = None
        self.out_of_memory = False
        self.idle = threading.Event()
        self.idle.set()
        self.thread = threading.local()
        self.thread.adopted = True

    def require(self, condition, fault):
        if not condition:
            self.faults.append(fault)

    def enter(self):
        if os.getpid() != self.pid:
            os._exit(70)
        self.require(getattr(self.thread, "adopted", False), "a thread made a context on device 0")
        self.require(not getattr(self.thread, "failed", False), "an earlier error was left to this call")

    def covers(self, address, size):
        spans = list(self.pinned.items())
        return any(start <= address and address + size <= start + length for start, length in spans)

    def start(self, host):
        """What `host.to("cuda", non_blocking=True)` does, on any stream."""
        self.enter()
        address, size = host.data_ptr(), host.nbytes
        copy = Copy(
            address, ctypes.string_at(address, size), torch.full_like(host, 99), self.covers(address, size)
        )
        self.copies.append(copy)
        if self.quick or not copy.pinned:
            self.finish([copy])
        return copy

    def finish(self, copies):
        for copy in copies:
            if copy.done:
                continue
            size = len(copy.expected)
            if copy.pinned and not self.covers(copy.address, size):
                self.faults.append("memory was unregistered under a copy")
            else:
                self.require(
                    ctypes.string_at(copy.address, size) == copy.expected, "a slot changed under a copy"
                )
                ctypes.memmove(copy.target.data_ptr(), copy.address, size)
            copy.done = True

    def copy_of(self, tensor):
        (copy,) = [each for each in self.copies if each.target.data_ptr() == tensor.data_ptr()]
        return copy

    def read(self, tensor):
        """The values that a kernel on the trainer's stream would see."""
        self.enter()
        copy = self.copy_of(tensor)
        assert copy.awaited, "the trainer's stream does not wait for the copy"
        assert copy.recorded, "the side stream could use the memory again too soon"
        self.finish(self.copies[: self.copies.index(copy) + 1])
        return tensor.tolist()

    def pin_memory(self, tensor, device=None):
        """Tensor.pin_memory, which copies what is not pinned."""
        return tensor if self.covers(tensor.data_ptr(), tensor.nbytes) else tensor.clone()

    @contextlib.contextmanager
    def busy(self):
        """A slow kernel, with every copy queued behind it."""
        self.quick = False
        self.idle.clear()
        try:
            yield
        finally:
            self.idle.set()


class Event:
    def __init__(self, gpu):
        self.gpu = gpu
        self.copies = list(gpu.copies)

    def query(self):
        self.gpu.enter()
        return all(copy.done for copy in self.copies)

    def synchronize(self):
        self.gpu.enter()
        self.gpu.finish(self.copies)


def seam(gpu):
    class Cuda:
        @staticmethod
        def count():
            return 2

        def __init__(self, index=None):
            gpu.devices.append(index)

        def adopt_thread(self):
            gpu.thread.adopted = True

        def register(self, address, size):
            gpu.enter()
            gpu.registered.append(address)
            gpu.require(
                in_ring(address) and in_ring(address + size - 1), "memory outside the ring was pinned"
            )
            overlaps = any(start < address + size and address < start + n for start, n in gpu.pinned.items())
            gpu.require(not overlaps, "memory was registered twice")
            if gpu.pin_limit is not None and len(gpu.pinned) >= gpu.pin_limit:
                gpu.thread.failed = True
                raise RuntimeError("out of memory (2)")
            gpu.pinned[address] = size

        def unregister(self, address):
            gpu.enter()
            gpu.require(in_ring(address), "memory was unmapped before it was unregistered")
            size = gpu.pinned.pop(address, 0)
            gpu.require(size, "memory was unregistered that is not registered")
            reading = any(not copy.done and 0 <= copy.address - address < size for copy in gpu.copies)
            gpu.require(not reading, "memory was unregistered under a copy")

        def copy(self, host):
            if gpu.out_of_memory:
                raise torch.cuda.OutOfMemoryError("CUDA out of memory")
            return gpu.start(host).target

        def mark(self):
            gpu.enter()
            return Event(gpu)

        def hand_over(self, event, copies):
            gpu.enter()
            for copy in event.copies:
                copy.awaited = True
            for tensor in copies:
                gpu.copy_of(tensor).recorded = True

        def move(self, value):
            gpu.enter()
            gpu.moved.append(type(value))
            return value.clone() if isinstance(value, torch.Tensor) else value.to("cpu")

        def synchronize(self):
            gpu.enter()
            queued = list(gpu.copies)
            gpu.require(gpu.idle.wait(60), "the trainer waited for a busy device")
            gpu.finish(queued)

    return Cuda


def settle():
    """Waits for the threads that wait for the device."""
    eventually(lambda: all(thread.name != "stoker-release" for thread in threading.enumerate()))


@contextlib.contextmanager
def installed(monkeypatch):
    """At its end, no rule may have been broken, and nothing may be left pinned."""
    gpu = Gpu()
    monkeypatch.setattr("stoker._gpu.cuda.Cuda", seam(gpu))
    monkeypatch.setattr(getattr(torch, "accelerator", torch.cuda), "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda *arguments: gpu.pin_memory(*arguments))
    yield gpu
    gc.collect()
    settle()
    assert (gpu.faults, gpu.pinned) == ([], {})
