"""The ImagingCore's calls that have kernels.

Each function takes the native pixels and their mode, and then the call's own arguments. It returns None, or
raises TypeError, if Pillow must get the call.
"""

import functools
import operator
import sys
from typing import Any

from ..._worker import Pixels
from .core import BANDS, Core

AFFINE = 0

_CONVERSIONS = {
    ("RGB", "L"): Pixels.rgb_to_grey,
    ("RGBA", "L"): Pixels.rgb_to_grey,
    ("L", "RGB"): Pixels.grey_to_rgb,
    ("RGB", "HSV"): Pixels.rgb_to_hsv,
    ("HSV", "RGB"): Pixels.hsv_to_rgb,
}

_TRANSPOSITIONS = (
    (Pixels.mirror,),
    (Pixels.turn_upside_down,),
    (Pixels.transpose, Pixels.turn_upside_down),
    (Pixels.mirror, Pixels.turn_upside_down),
    (Pixels.transpose, Pixels.mirror),
    (Pixels.transpose,),
    (Pixels.transpose, Pixels.mirror, Pixels.turn_upside_down),
)
"""The steps for each of Pillow's constants, in their order."""


@functools.cache
def pillow_version() -> tuple[int, ...]:
    return tuple(int(part) for part in sys.modules["PIL"].__version__.split(".")[:2])


def exists(call: str, mode: str, variant: Any) -> bool:
    """Returns whether there is a kernel for the call with this filter or target mode."""
    if call == "convert":
        return (mode, variant) in _CONVERSIONS
    if call == "merge":
        return mode == "L" and BANDS.get(variant, 0) > 1
    if call.endswith("blur"):
        return mode != "HSV"
    return variant is None or variant in ((0, 2, 3) if call == "transform" else range(6))


def _core(pixels: Pixels | None, mode: str) -> Core | None:
    return None if pixels is None else Core(pixels, mode)


def _like(other: Any, mode: str) -> Pixels | None:
    """Returns the pixels of another core, if that has this mode."""
    return other.snapshot() if type(other) is Core and other.mode == mode else None


def crop(pixels: Pixels, mode: str, box: Any) -> Core | None:
    return _core(pixels.crop(box), mode)


def transpose(pixels: Pixels, mode: str, method: Any) -> Core | None:
    if not 0 <= operator.index(method) < len(_TRANSPOSITIONS):
        return None
    for step in _TRANSPOSITIONS[method]:
        pixels = step(pixels)
    return Core(pixels, mode)


def resize(pixels: Pixels, mode: str, size: Any, resample: Any, box: Any) -> Core | None:
    if len(size) != 2:
        return None
    width, height = map(operator.index, size)
    less_across, less_down = pixels.size[0] - width, pixels.size[1] - height
    # From version 13, Pillow starts with the vertical pass where that leaves much less for the other.
    down_first = less_down > max(0, 2 * less_across) and pillow_version() >= (13,)
    return _core(pixels.resize((width, height), operator.index(resample), box, down_first), mode)


def convert(pixels: Pixels, mode: str, target: Any, dither: Any = 0) -> Core | None:
    operator.index(dither)
    return Core(_CONVERSIONS[mode, target](pixels), target)


def point(pixels: Pixels, mode: str, table: Any, target: Any) -> Core | None:
    return _core(pixels.look_up(table), mode) if target is None else None


def histogram(pixels: Pixels, mode: str) -> list[int]:
    return pixels.histogram()


def getband(pixels: Pixels, mode: str, band: Any) -> Core | None:
    return _core(pixels.band(operator.index(band)), "L")


def split(pixels: Pixels, mode: str) -> tuple[Core | None, ...]:
    return tuple(getband(pixels, mode, band) for band in range(pixels.bands))


def merge(pixels: Pixels, mode: str, target: Any, *others: Any) -> Core | None:
    bands = [pixels, *(_like(other, mode) for other in others)]
    return _core(Pixels.merge(bands, 0), target) if BANDS.get(target) == len(bands) else None


def blend(pixels: Pixels, mode: str, other: Any, amount: Any) -> Core | None:
    second = _like(other, mode)
    return _core(second and pixels.blend(second, amount), mode)


def _blur(pixels: Pixels, mode: str, radii: Any, passes: int, gaussian: bool) -> Core | None:
    # Before version 10.1, Pillow takes one radius for both axes.
    radii = (radii, radii) if pillow_version() < (10, 1) else radii
    return _core(pixels.blur(radii, passes, gaussian), mode)


def gaussian_blur(pixels: Pixels, mode: str, deviations: Any) -> Core | None:
    return _blur(pixels, mode, deviations, 3, True)


def box_blur(pixels: Pixels, mode: str, radii: Any) -> Core | None:
    return _blur(pixels, mode, radii, 1, False)


def filter(pixels: Pixels, mode: str, size: Any, divisor: Any, offset: Any, weights: Any) -> Core | None:
    is_3_by_3 = tuple(map(operator.index, size)) == (3, 3)
    return _core(pixels.convolve(weights, divisor, offset), mode) if is_3_by_3 else None


def transform(
    pixels: Pixels, mode: str, box: Any, image: Any, method: Any, matrix: Any, resample: Any, clear: Any
) -> Core | None:
    """Returns the result, which Pillow would write into the background that `pixels` is.

    Where `clear` is set, that background is black already.
    """
    source = _like(image, mode) if method == AFFINE and box == (0, 0, *pixels.size) else None
    return _core(source and source.warp(matrix, operator.index(resample), pixels), mode)
