"""The native ops that equal a torchvision transform. What is not known exactly has none."""

from __future__ import annotations

import enum
import sys
from collections.abc import Iterator
from typing import Any

import torch

from ... import ops

_GEOMETRY = ("Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop")
_PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


class _Unknown(Exception):
    pass


class _Image(enum.Enum):
    """What the transforms so far have made of the file."""

    PILLOW = enum.auto()
    UINT8 = enum.auto()
    UNIT = enum.auto()
    NORMALIZED = enum.auto()


def native_ops(transform: Any) -> list[dict[str, Any]] | None:
    """From a file's bytes to the transform's tensor, as a spec has them."""
    try:
        steps = _translate(transform)
    except _Unknown:
        return None
    # Pillow clips 16-bit grey to 255, where decode_image otherwise takes the high byte.
    decode = {**ops.decode_image()._options, "clip_grey": True}
    return [decode, *(op._options for op in steps)]


def _translate(whole: Any) -> list[ops.Op]:
    """The ops that follow decoding."""
    image = _Image.PILLOW
    geometry: list[ops.Op] = []
    values: list[ops.Op] = []
    for name, v2, transform in _flatten(whole):
        if name == "RandomHorizontalFlip":
            geometry.append(ops.random_flip(_number(transform.p)))
        elif name in _GEOMETRY and (image is _Image.PILLOW or (image is _Image.UINT8 and v2)):
            geometry.append(_geometry(name, v2, transform, image))
        elif name in ("PILToTensor", "ToImage") and image is _Image.PILLOW:
            image = _Image.UINT8
        elif (name == "ToTensor" and image is _Image.PILLOW) or (
            image is _Image.UINT8 and _scales(name, transform)
        ):
            image, values = _Image.UNIT, [ops.normalize(0, 1)]
        elif name == "Normalize" and image is _Image.UNIT:
            image, values = (
                _Image.NORMALIZED,
                [ops.normalize(_channels(transform.mean), _channels(transform.std))],
            )
        elif name != "ToPureTensor":
            raise _Unknown
    if image is _Image.PILLOW:
        raise _Unknown
    return [*geometry, *values, ops.layout("CHW")]


def _flatten(transform: Any) -> Iterator[tuple[str, bool, Any]]:
    """Each transform's name in torchvision, whether it is of v2, and itself."""
    kind = type(transform)
    v2 = getattr(sys.modules.get("torchvision.transforms.v2"), kind.__name__, None) is kind
    if not v2 and getattr(sys.modules.get("torchvision.transforms"), kind.__name__, None) is not kind:
        raise _Unknown
    attributes = vars(transform)
    hooked = attributes.get("_forward_hooks") or attributes.get("_forward_pre_hooks")
    if hooked or any(map(callable, attributes.values())):
        raise _Unknown
    if kind.__name__ != "Compose":
        yield kind.__name__, v2, transform
        return
    for member in transform.transforms:
        yield from _flatten(member)


def _scales(name: str, transform: Any) -> bool:
    """Whether it takes uint8 to float32 in 0..1."""
    converts = name == "ConvertImageDtype" or (name == "ToDtype" and transform.scale)
    return converts and transform.dtype is torch.float32


def _geometry(name: str, v2: bool, transform: Any, image: _Image) -> ops.Op:
    size = _integers(transform.size)
    if name == "CenterCrop":
        return ops.center_crop(size)
    if name == "RandomCrop":
        padding = _integers(transform.padding)
        if v2 and padding is not None:
            left, right, top, bottom = padding
            padding = [left, top, right, bottom]
        fill = _integers(transform.fill)
        return ops.random_crop(size, padding, bool(transform.pad_if_needed), fill, transform.padding_mode)
    interpolation = _interpolation(transform.interpolation, v2)
    # Pillow images are always antialiased. Of the kernels for tensors, only this one follows Pillow's.
    known = ("nearest", "bilinear", "bicubic") if image is _Image.PILLOW else ("bilinear",)
    if interpolation not in known or not (image is _Image.PILLOW or transform.antialias is True):
        raise _Unknown
    if name == "Resize":
        return ops.resize(size, interpolation, _integers(transform.max_size))
    return ops.random_resized_crop(size, _numbers(transform.scale), _numbers(transform.ratio), interpolation)


def _interpolation(value: Any, v2: bool) -> str:
    """The name of an InterpolationMode or of one of Pillow's constants. v2 also takes the name itself."""
    if isinstance(value, int):
        return _PILLOW_FILTERS.get(value, "")
    if isinstance(value, sys.modules["torchvision.transforms"].InterpolationMode):
        value = value.value
    elif not (v2 and isinstance(value, str)):
        raise _Unknown
    # Pillow has one filter for both.
    return "nearest" if value == "nearest-exact" else str(value)


def _integers(value: Any) -> Any:
    """None, an int or a list of them. torchvision takes a sequence of one for that number."""
    if value is None or type(value) is int:
        return value
    if not isinstance(value, (tuple, list)) or any(type(member) is not int for member in value):
        raise _Unknown
    return value[0] if len(value) == 1 else list(value)


def _number(value: Any) -> float:
    if not isinstance(value, (int, float)):
        raise _Unknown
    return float(value)


def _numbers(values: Any) -> list[float]:
    if not isinstance(values, (tuple, list)):
        raise _Unknown
    return [_number(value) for value in values]


def _channels(values: Any) -> float | list[float]:
    if hasattr(values, "tolist"):
        values = values.tolist()
    numbers = _numbers(values) if isinstance(values, (tuple, list)) else [_number(values)]
    return numbers[0] if len(numbers) == 1 else numbers
