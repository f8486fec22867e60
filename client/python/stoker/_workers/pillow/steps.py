"""Quicker versions of torchvision's most used random transforms, for one RGB image.

Each takes the transform, the image and the Draws. It reads the transform's options at every call, and returns
NotImplemented before its first draw if it does not handle them.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .core import Core
from .dispatch import is_usable
from .draws import Draws, as_float32
from .patches import is_stock_image, pixels_of
from .probes import FILTER_NAMES

Step = Callable[[Any, Any, Draws], Any]
"""Takes a transform and its input. It returns NotImplemented if the transform must be called."""

_NUMBERS = (int, float)
_JITTER_KERNELS = (
    ("blend", "RGB", None),
    ("convert", "RGB", "L"),
    ("convert", "RGB", "HSV"),
    ("convert", "HSV", "RGB"),
)


def _is_pair(value: Any, *kinds: type) -> bool:
    is_sequence = type(value) in (tuple, list)
    return is_sequence and len(value) == 2 and type(value[0]) in kinds and type(value[1]) in kinds


def is_rgb_image(value: Any) -> bool:
    """Accepts only an image with no transparency, since Pillow's versions differ in how they pass that on."""
    return is_stock_image(value) and value.mode == "RGB" and "transparency" not in value.info


@functools.lru_cache(16)
def _pillow_filter(interpolation: Any, takes_names: bool) -> int | None:
    name = (
        interpolation
        if takes_names and isinstance(interpolation, str)
        else getattr(interpolation, "value", None)
    )
    return FILTER_NAMES.index(name) if name in FILTER_NAMES else None


@functools.lru_cache(64)
def _logarithms(low: float, high: float) -> list[float]:
    return sys.modules["torch"].tensor((low, high)).log().tolist()  # type: ignore[no-any-return]


def happens(transform: Any, draws: Draws) -> bool:
    return draws.uniform() < as_float32(transform.p)


def _choose_crop(width: int, height: int, transform: Any, draws: Draws) -> tuple[int, ...]:
    scales, ratios = transform.scale, transform.ratio
    # v2 takes the logarithms once, when it is made.
    kept = transform.__dict__.get("_log_ratio")
    logarithms = _logarithms(*ratios) if kept is None else kept.tolist()
    for _ in range(10):
        across, down = draws.sides(width * height * draws.uniform(*scales), *logarithms)
        if 0 < across <= width and 0 < down <= height:
            top = draws.below(height - down + 1)
            left = draws.below(width - across + 1)
            break
    else:
        # This is the largest central crop whose aspect ratio is allowed.
        across = round(height * max(ratios)) if width / height > max(ratios) else width
        down = round(width / min(ratios)) if width / height < min(ratios) else height
        left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down


def random_resized_crop(transform: Any, image: Any, draws: Draws) -> Any:
    size, scales, ratios = transform.size, transform.scale, transform.ratio
    resample = _pillow_filter(transform.interpolation, takes_names="_log_ratio" in transform.__dict__)
    usual = _is_pair(size, int) and _is_pair(scales, *_NUMBERS) and _is_pair(ratios, *_NUMBERS)
    if not usual or resample is None or transform.antialias is False:
        return NotImplemented
    width, height = image.size
    return image.crop(_choose_crop(width, height, transform, draws)).resize((size[1], size[0]), resample)


def random_crop(transform: Any, image: Any, draws: Draws) -> Any:
    """Handles no padding, or equal black padding on all sides, which a crop past the edges gives."""
    padding, size = transform.padding, transform.size
    is_black = transform.padding_mode == "constant" and type(transform.fill) is int and transform.fill == 0
    pads_plainly = padding is None or (type(padding) is int and padding >= 0 and is_black)
    if not (pads_plainly and _is_pair(size, int)):
        return NotImplemented
    margin = padding or 0
    width, height = image.size
    spare_across, spare_down = width + 2 * margin - size[1], height + 2 * margin - size[0]
    if min(spare_across, spare_down) < 0 or spare_across == spare_down == 0:
        return NotImplemented
    top = draws.below(spare_down + 1) - margin
    left = draws.below(spare_across + 1) - margin
    result = image.crop((left, top, left + size[1], top + size[0]))
    if padding is not None:
        result.info = {}
    return result


def _flip(method: int, transform: Any, image: Any, draws: Draws) -> Any:
    if type(transform.p) not in _NUMBERS:
        return NotImplemented
    return image.transpose(method) if happens(transform, draws) else image


def _jitter_pixels(image: Any) -> Any:
    return pixels_of(image, copy=True) if all(is_usable(*kernel) for kernel in _JITTER_KERNELS) else None


def color_jitter(transform: Any, image: Any, draws: Draws) -> Any:
    ranges = (transform.brightness, transform.contrast, transform.saturation, transform.hue)
    if not all(each is None or _is_pair(each, *_NUMBERS) for each in ranges) or not any(ranges):
        return NotImplemented
    if (ranges[3] and max(map(abs, ranges[3])) > 0.5) or (pixels := _jitter_pixels(image)) is None:
        return NotImplemented
    order = draws.permutation(4)
    amounts = [each and draws.uniform(*each) for each in ranges]
    for index in order:
        if (amount := amounts[index]) is None:
            continue
        if index == 0:
            pixels = pixels.adjust_brightness(amount)
        elif index == 1:
            pixels = pixels.adjust_contrast(amount)
        elif index == 2:
            pixels = pixels.adjust_saturation(amount)
        else:
            pixels = pixels.shift_hue(int(amount * 255) % 256)
    result = image._new(Core(pixels, "RGB"))
    if ranges[0] or ranges[1] or ranges[3]:
        # Pillow builds the results of these three on new images.
        result.info = {}
    return result


def random_grayscale(transform: Any, image: Any, draws: Draws) -> Any:
    if type(transform.p) not in _NUMBERS:
        return NotImplemented
    if not happens(transform, draws):
        return image
    result = image.convert("L").convert("RGB")
    result.info = {}
    return result


STEPS: dict[str, Step] = {
    "RandomResizedCrop": random_resized_crop,
    "RandomHorizontalFlip": functools.partial(_flip, 0),
    "RandomVerticalFlip": functools.partial(_flip, 1),
    "ColorJitter": color_jitter,
    "RandomGrayscale": random_grayscale,
}
"""These are the same in both versions of the transforms."""
V1_STEPS = {**STEPS, "RandomCrop": random_crop}
