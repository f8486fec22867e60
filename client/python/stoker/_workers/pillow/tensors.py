"""Fuses the transforms that turn an image into a tensor, scale it and normalise it.

Each value of their result depends only on its band and its level. So the transforms themselves are run once,
on an image of all levels, and a kernel then looks every value up in that result.
"""

import sys
from collections.abc import Sequence
from typing import Any

from .checks import check
from .core import BANDS
from .deferred_tensor import DeferredTensor, ValueTable
from .patches import pixels_of
from .probes import noise

MAKE_TENSORS = ("ToTensor", "PILToTensor", "ToImage", "MaybeToTensor", "MaybePILToTensor")
CHANGE_VALUES = ("ConvertImageDtype", "ToDtype", "Normalize", "ToPureTensor")

_OPTIONS = ("dtype", "scale", "mean", "std", "inplace")
_LEVELS = 256
_MOST_TABLES = 64


_tables: dict[Any, ValueTable | None] = {}


def _bytes_of(tensor: Any) -> bytes:
    torch = sys.modules["torch"]
    return bytes(tensor.as_subclass(torch.Tensor).contiguous().view(torch.uint8).numpy())


def _make_table(transforms: Sequence[Any], mode: str) -> ValueTable | None:
    bands = BANDS[mode]
    image = sys.modules["PIL.Image"].Image()._new(noise(mode, (_LEVELS, 3)).copy())
    ramp = bytes(level for level in range(_LEVELS) for _ in range(bands))
    image.paste(sys.modules["PIL.Image"].frombytes(mode, (_LEVELS, 1), ramp))
    pixels, result = pixels_of(image, copy=True), image
    try:
        for transform in transforms:
            result = transform(result)
    except Exception:
        # The transforms raise this again for the user's own image.
        return None
    if (
        pixels is None
        or result.shape != (bands, 3, _LEVELS)
        or result.element_size() > 8
        or not result.is_cpu
    ):
        return None
    table = ValueTable(_bytes_of(result[:, 0]), result.dtype, type(result), result.stride(0) == 1)

    def agrees() -> bool:
        ours = DeferredTensor(pixels, table).make()
        return bool(ours.stride() == result.stride()) and _bytes_of(ours) == _bytes_of(result)

    names = " + ".join(type(transform).__name__ for transform in transforms)
    return table if check(f"{names} of {mode}", agrees, "torchvision", again=True) else None


def _frozen(option: Any) -> Any:
    """Returns an option in a form that is equal only for an equal effect. It may not be hashable."""
    if hasattr(option, "tolist"):
        return option.dtype, _frozen(option.tolist())
    return tuple(option) if isinstance(option, list) else option


def defer_tensor(transforms: Sequence[Any], image: Any) -> DeferredTensor | None:
    """Returns what the transforms make of the image, or None if they must run themselves."""
    if not type(image).__module__.startswith("PIL.") or not hasattr(type(image), "_stoker_core"):
        return None
    pixels = pixels_of(image, copy=True)
    # The strides of a single row or column follow no one rule.
    if pixels is None or 1 in pixels.size:
        return None
    key = [image.mode, sys.modules["torch"].get_default_dtype()]
    for transform in transforms:
        attributes = transform.__dict__
        key += (type(transform), *[_frozen(attributes[name]) for name in _OPTIONS if name in attributes])
    try:
        table = _tables[tuple(key)]
    except KeyError:
        if len(_tables) >= _MOST_TABLES:
            return None
        table = _tables[tuple(key)] = _make_table(transforms, image.mode)
    except TypeError:
        return None
    return table and DeferredTensor(pixels, table)
