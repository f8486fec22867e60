"""Fuses the transforms that turn an image into a tensor, scale it and normalise it.

Each value of their result depends only on its band and its level. So the transforms themselves are run once,
on an image of all levels, and a kernel then looks every value up in that result.
"""

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .checks import check
from .core import BANDS
from .deferred_tensor import DeferredTensor, ValueTable
from .patches import is_stock_image, pixels_of
from .probes import noise
from .stock import package_of

MAKE_TENSORS = ("ToTensor", "PILToTensor", "ToImage", "MaybeToTensor", "MaybePILToTensor")
CHANGE_VALUES = {
    "ConvertImageDtype": ("dtype",),
    "Normalize": ("mean", "std", "inplace"),
    "ToDtype": ("dtype", "scale"),
    "ToPureTensor": (),
}
"""Maps each transform that changes only a tensor's values to the names of its options."""

_LEVELS = 256
_MAX_TABLES = 64


_tables: dict[Any, ValueTable | None] = {}


def _bytes_of(tensor: Any) -> bytes:
    torch = sys.modules["torch"]
    return bytes(tensor.as_subclass(torch.Tensor).contiguous().view(torch.uint8).numpy())


def _normalization_of(last: Any, entries: bytes) -> tuple[list[float], list[float]] | None:
    """Returns the last transform's means and deviations, if they give the entries exactly.

    The formula is (level / 255 - mean) / deviation, in float32.
    """
    torch = sys.modules["torch"]
    options = (getattr(last, "mean", 0), getattr(last, "std", 1))
    mean, deviation = (
        np.resize(np.float32(torch.as_tensor(each, dtype=torch.float32).tolist()), (3, 1)) for each in options
    )
    with np.errstate(all="ignore"):
        values = (np.arange(_LEVELS, dtype=np.float32) / np.float32(255) - mean) / deviation
    return (mean[:, 0].tolist(), deviation[:, 0].tolist()) if values.tobytes() == entries else None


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
    entries = _bytes_of(result[:, 0])
    normalization = _normalization_of(transforms[-1], entries) if mode == "RGB" else None
    table = ValueTable(entries, result.dtype, type(result), result.stride(0) == 1, normalization)

    def agrees() -> bool:
        ours = DeferredTensor(pixels, table).make()
        return bool(ours.stride() == result.stride()) and _bytes_of(ours) == _bytes_of(result)

    names = " + ".join(type(transform).__name__ for transform in transforms)
    return table if check(f"{names} of {mode}", agrees, "torchvision", again=True) else None


def _frozen(option: Any) -> Any:
    """Returns an option in a form that is equal only for an equal effect. Raises TypeError if it has none."""
    if hasattr(option, "tolist"):
        if math.prod(option.shape) > 4 or getattr(option, "requires_grad", False):
            raise TypeError("the option is no constant for each band")
        return option.dtype, option.shape, tuple(option.flatten().tolist())
    return tuple(option) if isinstance(option, list) else option


def _table_for(transforms: Sequence[Any], mode: str) -> ValueTable | None:
    parts: list[Any] = [mode, sys.modules["torch"].get_default_dtype()]
    try:
        for transform in transforms:
            options = CHANGE_VALUES.get(type(transform).__name__, ())
            parts += (type(transform), *[_frozen(getattr(transform, name)) for name in options])
        return _tables[tuple(parts)]
    except (TypeError, AttributeError):
        return None
    except KeyError:
        pass
    if len(_tables) >= _MAX_TABLES:
        return None
    return _tables.setdefault(tuple(parts), _make_table(transforms, mode))


def defer_tensor(transforms: Sequence[Any], image: Any) -> DeferredTensor | None:
    """Returns what the transforms make of the image, or None if they must run themselves."""
    if not is_stock_image(image):
        return None
    image.load()
    # The strides of a single row or column follow no one rule.
    if image.mode not in BANDS or 1 in image.size or not (table := _table_for(transforms, image.mode)):
        return None
    pixels = pixels_of(image, copy=True)
    return None if pixels is None else DeferredTensor(pixels, table)


def patch_to_tensor(functional: Any) -> None:
    """Speeds up `to_tensor` outside a Compose. That is safe, since TorchScript cannot compile it anyway."""
    convert = functional.to_tensor
    if package_of(convert) != "torchvision":
        return
    # The class gives the table its key and its name.
    conversion = [type("to_tensor", (), {"__call__": staticmethod(convert)})()]

    @functools.wraps(convert)
    def to_tensor(pic: Any) -> Any:
        deferred = defer_tensor(conversion, pic)
        return convert(pic) if deferred is None else deferred.make()

    functional.to_tensor = to_tensor
