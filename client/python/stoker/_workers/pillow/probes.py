"""The calls on which each kernel is compared with Pillow. They are small, since every worker makes them."""

import functools
import hashlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any

from .core import BANDS
from .kernels import pillow_version

FILTER_NAMES = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
"""These are in the order of Pillow's constants."""


@functools.cache
def noise(mode: str, size: tuple[int, int] = (37, 29), seed: bytes = b"") -> Any:
    """Returns an ImagingCore of random pixels, which must not be changed. It draws from no generator."""
    levels = hashlib.shake_128(seed).digest(size[0] * size[1] * BANDS[mode])
    return importlib.import_module("PIL.Image").frombytes(mode, size, levels).im


def _radii(across: float, down: float) -> Any:
    return across if pillow_version() < (10, 1) else (across, down)


def probes(call: str, mode: str, variant: Any) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yields an ImagingCore and the arguments for each probe. `variant` is a filter or a target mode."""
    image, other = noise(mode), noise(mode, seed=b"other")
    whole = (0, 0, *image.size)
    arguments: list[tuple[Any, ...]] = [()]
    if call == "crop":
        arguments = [((3, 2, 20, 21),), ((-4, -3, 41, 30),)]
    elif call == "transpose":
        arguments = [(method,) for method in range(7)]
    elif call == "resize":
        # These sizes lie on both sides of the point at which Pillow changes the order of its passes.
        sizes = [(13, 19), (45, 31), (32, 19), (32, 18), (40, 28)]
        arguments = [*((size, variant, whole) for size in sizes), ((11, 8), variant, (1.3, 2.7, 30.1, 25.5))]
    elif call == "convert":
        image, arguments = noise(mode, (64, 64)), [(variant,)]
    elif call == "point":
        arguments = [([level * 7 % 300 - 20 for level in range(256 * BANDS[mode])], None)]
    elif call == "getband":
        arguments = [(BANDS[mode] - 1,)]
    elif call == "merge":
        arguments = [(variant, *noise(variant).split()[1:])]
    elif call == "blend":
        arguments = [(other, amount) for amount in (0.1, 0.7, 1.3, 1.9, -0.4)]
    elif call in ("gaussian_blur", "box_blur"):
        arguments = [(_radii(0.4, 1.7),), (_radii(2.6, 0.9),)]
    elif call == "filter":
        arguments = [
            ((3, 3), 13, 0, (1, 1, 1, 1, 5, 1, 1, 1, 1)),
            ((3, 3), 10, 9.5, (1, -2, 3, 4, 5, -6, 7, 0, -1)),
        ]
    elif call == "transform":
        image = sys.modules["PIL._imaging"].fill(mode, image.size, 0)
        matrices = [(0.9, 0.4, -5.2, -0.4, 0.9, 7.7), (1, 0.3, -2, 0, 1, 0), (1.1, 0, -3.5, 0, 0.8, 2)]
        arguments = [(whole, other, 0, matrix, variant, 1) for matrix in matrices]
    return ((image, each) for each in arguments)
