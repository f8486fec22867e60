"""A strict fake of stoker._gpu.cuda. Importing it skips the tests where torch is missing.

A copy from pinned memory reads its bytes as late as CUDA might: when something waits for it. The fake
holds no reference to that memory. A broken rule is noted, since some calls come from finalizers and threads.

CUDA's rules for capturing a graph are these. No thread may wait for the whole device. No thread may allocate,
register, query or wait for anything else unless it has relaxed its capture mode.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from support import in_ring

torch = pytest.importorskip("torch")

from stoker._gpu import captures, cleanup  # noqa: E402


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
        self.waiting = threading.Event()
        """Set once a thread has begun to wait for the device while that is not idle."""
        self.captures = 0
        self.device_waits = 0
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

    def enter_unsafe(self, call):
        """For the calls that CUDA refuses during a capture, unless the thread is relaxed."""
        self.enter()
        self.require(not self.captures or getattr(self.thread, "relaxed", False), f"{call} broke a capture")

    def wait_until_idle(self):
        if not self.idle.is_set():
            self.waiting.set()
        self.require(self.idle.wait(600), "the device was never let finish")

    @contextlib.contextmanager
    def whole_device(self, call):
        self.enter()
        self.device_waits += 1
        self.require(not self.captures, f"{call} broke a capture")
        try:
            yield
        finally:
            self.device_waits -= 1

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
        self.enter_unsafe("cudaHostAlloc")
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


class Graph:
    """torch.cuda.CUDAGraph."""

    def __init__(self, gpu):
        self.gpu = gpu

    def capture_begin(self):
        self.gpu.require(not self.gpu.device_waits, "a capture began during a wait for the device")
        self.gpu.captures += 1

    def capture_end(self):
        self.gpu.captures -= 1


captures.watch(Graph)


@contextlib.contextmanager
def capturing(gpu):
    """Another thread captures a graph meanwhile."""
    graph = Graph(gpu)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(graph.capture_begin).result()
        try:
            yield
        finally:
            thread.submit(graph.capture_end).result()


class Event:
    def __init__(self, gpu):
        self.gpu = gpu
        self.copies = list(gpu.copies)

    def query(self):
        self.gpu.enter_unsafe("cudaEventQuery")
        # A copy must end at some time, so it does for the background thread, which does nothing but ask.
        if threading.current_thread().name == "stoker-release" and self.gpu.idle.is_set():
            self.gpu.finish(self.copies)
        return all(copy.done for copy in self.copies)

    def synchronize(self):
        self.gpu.enter_unsafe("cudaEventSynchronize")
        if not self.query():
            self.gpu.wait_until_idle()
        self.gpu.finish(self.copies)


def seam(gpu):
    class Cuda:
        @staticmethod
        def count():
            return 2

        @staticmethod
        @contextlib.contextmanager
        def relaxed():
            before, gpu.thread.relaxed = getattr(gpu.thread, "relaxed", False), True
            try:
                yield
            finally:
                gpu.thread.relaxed = before

        def __init__(self, index=None):
            gpu.devices.append(index)

        def adopt_thread(self):
            gpu.thread.adopted = True

        def register(self, address, size):
            gpu.enter_unsafe("cudaHostRegister")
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
            with gpu.whole_device("cudaHostUnregister"):
                gpu.wait_until_idle()
            gpu.require(in_ring(address), "memory was unmapped before it was unregistered")
            size = gpu.pinned.pop(address, 0)
            gpu.require(size, "memory was unregistered that is not registered")
            reading = any(not copy.done and 0 <= copy.address - address < size for copy in gpu.copies)
            gpu.require(not reading, "memory was unregistered under a copy")

        def copy(self, host):
            if gpu.out_of_memory:
                raise torch.cuda.OutOfMemoryError("CUDA out of memory")
            gpu.enter_unsafe("cudaMalloc")
            return gpu.start(host).target

        def record_event(self):
            gpu.enter()
            return Event(gpu)

        def hand_over(self, event, copies):
            gpu.enter()
            for copy in event.copies:
                copy.awaited = True
            for tensor in copies:
                gpu.copy_of(tensor).recorded = True

        def move(self, value):
            gpu.enter_unsafe("cudaMalloc")
            gpu.moved.append(type(value))
            return value.clone() if isinstance(value, torch.Tensor) else value.to("cpu")

        def synchronize(self):
            with gpu.whole_device("cudaDeviceSynchronize"):
                queued = list(gpu.copies)
                gpu.wait_until_idle()
                gpu.finish(queued)

    return Cuda


def settle():
    """Waits until the background thread has done its jobs, and those that they have led to."""
    cleanup.start_thread()
    idle = seam(Gpu())()
    more = queue.SimpleQueue()
    while True:
        cleanup.in_background(idle, lambda: more.put(not cleanup._jobs.empty()))
        if not more.get(timeout=60):
            return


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
