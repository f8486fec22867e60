"""Every CUDA call that Stoker makes. The package links no CUDA library, and uses those that torch loads."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import torch

_PORTABLE = 1  # cudaHostRegisterPortable makes the memory count as pinned on every device.
_RELAXED = 2  # cudaStreamCaptureModeRelaxed


@functools.cache
def _runtime(name: str) -> Any:
    """Returns the function "cuda" + name of the runtime that torch has loaded, or None if torch hides it.

    Calls that may wait for the device go through ctypes. If one returns to a daemon thread while Python
    exits, that thread is unwound, which aborts the process inside torch's bindings but not inside ctypes.
    """
    return getattr(ctypes.CDLL(torch._C.__file__), ("hip" if torch.version.hip else "cuda") + name, None)


@functools.cache
def _capture_mode_exchange() -> Any:
    """Returns the function that swaps a thread's capture mode, or None if there is none.

    It is the driver's, since the runtime's could make a context on an unused device.
    """
    if torch.version.cuda is None:
        return _runtime("ThreadExchangeStreamCaptureMode")
    try:
        return ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode
    except OSError:
        return None


def _check(code: Any) -> None:
    if int(code):
        raise torch.cuda.CudaError(int(code))


class Cuda:
    """One device, by default the current one, and a side stream on it for copies."""

    @staticmethod
    def count() -> int:
        """Returns the number of devices, which is 0 where torch has no CUDA."""
        return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0

    @staticmethod
    @contextlib.contextmanager
    def relaxed() -> Iterator[None]:
        """Lets this thread allocate, register, query and wait while another thread captures a CUDA graph.

        By default CUDA refuses those calls in every thread, and the capture fails.
        """
        exchange = _capture_mode_exchange()
        mode = ctypes.c_int(_RELAXED)
        exchanged = exchange is not None and exchange(ctypes.byref(mode)) == 0
        try:
            yield
        finally:
            if exchanged:
                exchange(ctypes.byref(mode))

    def __init__(self, index: int | None = None) -> None:
        self.device = torch.device("cuda", torch.cuda.current_device() if index is None else index)
        with torch.cuda.device(self.device), self.relaxed():
            self._side = torch.cuda.Stream(self.device)

    def adopt_thread(self) -> None:
        """Selects this device. A new thread calls it first, or else it would make a context on device 0."""
        torch.cuda.set_device(self.device)

    def register(self, address: int, size: int) -> None:
        """Pins the memory. If that raises RuntimeError, this thread's next kernel launch would fail too."""
        if function := _runtime("HostRegister"):
            _check(function(ctypes.c_void_p(address), ctypes.c_size_t(size), _PORTABLE))
        else:
            _check(torch.cuda.cudart().cudaHostRegister(address, size, _PORTABLE))

    def unregister(self, address: int) -> None:
        """Unpins the memory, and may wait for the device to do so."""
        if function := _runtime("HostUnregister"):
            function(ctypes.c_void_p(address))
        else:
            torch.cuda.cudart().cudaHostUnregister(address)

    def copy(self, host: Any) -> Any:
        """Starts a copy on the side stream. torch does not keep `host` alive for it."""
        # Leaving a stream selects the device that was current before, which would make a context there.
        # A copy that is made ahead may be handed out under another grad mode.
        with torch.cuda.device(self.device), torch.cuda.stream(self._side), torch.inference_mode(False):
            return host.to(self.device, non_blocking=True)

    def record_event(self) -> Any:
        """Returns an event that completes after the copies started so far."""
        return self._side.record_event()

    def hand_over(self, event: Any, copies: list[Any]) -> None:
        """Makes the caller's stream wait for the copies, and keeps their memory for as long as it needs."""
        stream = torch.cuda.current_stream(self.device)
        stream.wait_event(event)
        for copy in copies:
            copy.record_stream(stream)

    def move(self, value: Any) -> Any:
        """Moves a tensor, or anything else with a `to` method, as usual: on the caller's stream."""
        return value.to(self.device)

    def synchronize(self) -> None:
        """Waits for the work queued so far on every stream of every device that this process uses."""
        for index in range(torch.cuda.device_count()):
            if not torch._C._cuda_hasPrimaryContext(index):
                continue
            if function := _runtime("DeviceSynchronize"):
                with torch.cuda.device(index):
                    _check(function())
            else:
                torch.cuda.synchronize(index)
