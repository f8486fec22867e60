"""A replacement for the ImagingCore, the C object in which a Pillow image keeps its pixels."""

from __future__ import annotations

import sys
from typing import Any

from ..._worker import Pixels
from .checks import NO_KERNEL, leave_to_library

BANDS = {"L": 1, "RGB": 3, "HSV": 3, "RGBA": 4, "RGBa": 4}
"""The modes that the kernels take."""


def _mapped(pixels: Pixels, mode: str) -> Any:
    """Returns an ImagingCore on the pixels' own memory. It is valid while they live."""
    memory, stride = pixels.memory()
    return sys.modules["PIL._imaging"].map_buffer(memory, pixels.size, "raw", 0, (mode, stride, 1))


def copy_pixels(plain: Any) -> Pixels | None:
    """Returns a copy of an ImagingCore's pixels, or None if the kernels do not take its mode or size."""
    mode = plain.mode
    pixels = Pixels.blank(plain.size, BANDS[mode]) if mode in BANDS else None
    if pixels is not None:
        _mapped(pixels, mode).paste(plain, (0, 0, *plain.size))
    return pixels


class Core:
    """Is either *deferred*, and holds native pixels that never change, or *plain*, and holds an ImagingCore.

    A deferred core becomes plain for good when anything needs the ImagingCore, which may then be edited in
    place. `dispatch` adds the methods that have kernels, and all others are the ImagingCore's.
    """

    __slots__ = ("_plain", "bands", "mode", "pixels", "readonly", "size")

    def __init__(self, pixels: Pixels, mode: str) -> None:
        self.pixels: Pixels | None = pixels
        self.mode = mode
        self.size = pixels.size
        self.bands = BANDS[mode]
        self.readonly = False

    @classmethod
    def around(cls, plain: Any) -> Core:
        # The other slots stay empty, so their values come from the ImagingCore.
        core = cls.__new__(cls)
        core.pixels, core._plain = None, plain
        return core

    def plain(self) -> Any:
        if (pixels := self.pixels) is not None:
            plain = _mapped(pixels, self.mode).copy()
            # Copying releases the GIL, so another thread may have been quicker.
            if self.pixels is not None:
                self._plain, self.pixels = plain, None
                del self.mode, self.size, self.bands, self.readonly
        return self._plain

    def snapshot(self) -> Pixels | None:
        """Returns the pixels as they are now, or None if the kernels do not take them."""
        return self.pixels or copy_pixels(self._plain)

    def copy(self) -> Any:
        return self._plain.copy() if self.pixels is None else Core(self.pixels, self.mode)

    def pixel_access(self, readonly: int = 0) -> Any:
        if self.pixels is None:
            return self._plain.pixel_access(readonly)
        return DeferredPixelAccess(self, readonly)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self.pixels is not None:
            leave_to_library(name, NO_KERNEL)
        return getattr(self.plain(), name)


class DeferredPixelAccess:
    """What `Image.load` returns for a deferred image. Nearly all callers drop it unused."""

    __slots__ = ("_core", "_get", "_readonly", "_set")

    def __init__(self, core: Core, readonly: int) -> None:
        self._core = core
        self._readonly = readonly

    def _access(self) -> Any:
        access = self._core.plain().pixel_access(self._readonly)
        self._get, self._set = access.__getitem__, access.__setitem__
        self.__class__ = _UsedPixelAccess
        return access

    def __getitem__(self, position: Any) -> Any:
        return self._access()[position]

    def __setitem__(self, position: Any, colour: Any) -> None:
        self._access()[position] = colour


class _UsedPixelAccess(DeferredPixelAccess):
    """Its methods are read from the slots, so that a loop over pixels calls Pillow's C code directly."""

    __slots__ = ()
    __getitem__ = vars(DeferredPixelAccess)["_get"]
    __setitem__ = vars(DeferredPixelAccess)["_set"]


def is_imaging_core(value: Any) -> bool:
    """Recognises an ImagingCore by the name of its class, which Pillow does not export."""
    return type(value).__name__ == "ImagingCore"


def plain_of(value: Any) -> Any:
    """Returns the ImagingCore of a Core, and any other value as it is."""
    return value.plain() if type(value) is Core else value
