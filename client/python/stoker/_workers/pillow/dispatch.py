"""Sends each of a Core's calls to its kernel if that agrees with Pillow, and otherwise to Pillow."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

from . import kernels
from .checks import NO_KERNEL, check, leave_to_library
from .core import BANDS, Core, is_imaging_core, plain_of
from .probes import FILTER_NAMES, probes

_METHODS = (
    "box_blur",
    "convert",
    "crop",
    "filter",
    "gaussian_blur",
    "getband",
    "histogram",
    "point",
    "resize",
    "split",
    "transpose",
)
_NO_SLOWER_THAN_A_COPY = frozenset(("crop", "getband", "histogram", "split", "transpose"))
_A_LITTLE_SLOWER_THAN_A_COPY = frozenset(("blend", "convert", "merge", "point"))
_MAX_PIXELS_IN_REUSED_MEMORY = 1 << 22
_NEAREST = 0
_VARIANT_ARGUMENT = {"resize": 1, "convert": 0, "merge": 0, "transform": 4}
"""For the calls that have a kernel for each filter or mode, the position of the argument that chooses it."""


def _call_pillow(call: str, plain: Any, arguments: tuple[Any, ...]) -> Any:
    imaging = sys.modules["PIL._imaging"]
    arguments = tuple(map(plain_of, arguments))
    if call == "blend":
        return imaging.blend(plain, *arguments)
    if call == "merge":
        return imaging.merge(arguments[0], plain, *arguments[1:])
    if call == "transform":
        (getattr(plain, "transform2", None) or plain.transform)(*arguments)
        return plain
    return getattr(plain, call)(*arguments)


def _contents(result: Any) -> Any:
    if isinstance(result, list):
        return result
    if isinstance(result, tuple):
        return [_contents(each) for each in result]
    image = sys.modules["PIL.Image"].Image()._new(plain_of(result))
    return image.mode, image.size, image.tobytes()


def wrapped(value: Any) -> Any:
    """Returns a Core for an ImagingCore, and any other value as it is."""
    return Core.around(value) if is_imaging_core(value) else value


@functools.lru_cache(256)
def is_usable(call: str, mode: str, variant: Any) -> bool:
    """Returns whether there is a kernel that agrees with Pillow. `variant` is a filter or a target mode."""
    name = f"{call} {mode}"
    if isinstance(variant, str):
        name += f" to {variant}"
    elif variant is not None:
        name += f" with {FILTER_NAMES[variant] if variant in range(len(FILTER_NAMES)) else variant}"
    if mode not in BANDS or not kernels.exists(call, mode, variant):
        leave_to_library(name, NO_KERNEL)
        return False

    def agrees() -> bool:
        for plain, arguments in probes(call, mode, variant):
            ours = getattr(kernels, call)(Core.around(plain).snapshot(), mode, *map(wrapped, arguments))
            if _contents(ours) != _contents(_call_pillow(call, plain.copy(), arguments)):
                return False
        return True

    return check(name, agrees)


def _is_worth_a_copy(call: str, core: Core, arguments: tuple[Any, ...]) -> bool:
    """Returns whether a kernel saves more time than it takes to copy the plain core that it reads."""
    if call in _NO_SLOWER_THAN_A_COPY:
        return False
    area = math.prod(core.size)
    if call == "resize":
        _, resample, (left, top, right, bottom) = arguments
        return bool(resample != _NEAREST and 4 * (right - left) * (bottom - top) >= area)
    if call == "transform":
        _, source, method, _, resample, _ = arguments
        is_small = resample != _NEAREST and math.prod(source.size) <= 8 * area
        return method == kernels.AFFINE and (getattr(source, "pixels", None) is not None or is_small)
    return call not in _A_LITTLE_SLOWER_THAN_A_COPY or area <= _MAX_PIXELS_IN_REUSED_MEMORY


def _dispatcher(call: str) -> Callable[..., Any]:
    position = _VARIANT_ARGUMENT.get(call)

    def dispatch(core: Core, *arguments: Any) -> Any:
        try:
            if core.pixels is not None or _is_worth_a_copy(call, core, arguments):
                mode = core.mode
                if is_usable(call, mode, None if position is None else arguments[position]):
                    pixels = core.snapshot()
                    if pixels and (result := getattr(kernels, call)(pixels, mode, *arguments)):
                        return result
                    leave_to_library(f"some of {call} {mode}", "the kernel does not take their arguments")
        except (TypeError, ValueError):
            pass  # Pillow has its own error for these arguments.
        return _call_pillow(call, core.plain(), arguments)

    return dispatch


_blend, _merge, _transform = map(_dispatcher, ("blend", "merge", "transform"))


def _transform_in_place(core: Core, *arguments: Any) -> None:
    """Stores the result in the core. Pillow passes only a new image, which nothing else refers to."""
    result = _transform(core, *arguments)
    if type(result) is Core and result.pixels is not None:
        Core.__init__(core, result.pixels, result.mode)


class CoreFunctions:
    """Replaces the module `PIL.Image.core` within the functions that are given Cores."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.modules["PIL.Image"].core, name)

    @staticmethod
    def blend(first: Core, second: Core, amount: Any) -> Any:
        return _blend(first, second, amount)

    @staticmethod
    def merge(mode: str, first: Core, *others: Core) -> Any:
        return _merge(first, mode, *others)


for _call in _METHODS:
    setattr(Core, _call, _dispatcher(_call))
for _call in ("transform", "transform2"):
    setattr(Core, _call, _transform_in_place)
