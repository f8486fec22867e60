"""Translates torchvision transforms into native ops. A transform that is not known exactly has none."""

import sys
from collections.abc import Iterator
from typing import Any

import torch

from ... import ops

_GEOMETRY = ("Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop")
_PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


class NotNative(Exception):
    """The message says what keeps a dataset in Python."""


def native_ops(transform: Any) -> list[dict[str, Any]]:
    """Returns a spec's ops from a file's bytes to the transform's tensor. Raises NotNative."""
    # This is what the transforms so far have made: "pillow", "uint8", "float" (0 to 1) or "normalized".
    image = "pillow"
    geometry: list[ops.Op] = []
    values: list[ops.Op] = []
    for name, v2, step in _flatten(transform):
        scales = image == "uint8" and (name == "ConvertImageDtype" or (name == "ToDtype" and step.scale))
        if name == "RandomHorizontalFlip":
            geometry.append(ops.random_flip(_floats([step.p])))
        elif name in _GEOMETRY and (image == "pillow" or (image == "uint8" and v2)):
            geometry.append(_geometry(name, v2, step, on_pillow=image == "pillow"))
        elif name in ("PILToTensor", "ToImage") and image == "pillow":
            image = "uint8"
        elif (name == "ToTensor" and image == "pillow") or (scales and step.dtype is torch.float32):
            image, values = "float", [ops.normalize(0, 1)]
        elif name == "Normalize" and image == "float":
            mean, std = (x.tolist() if hasattr(x, "tolist") else x for x in (step.mean, step.std))
            image, values = "normalized", [ops.normalize(_floats(mean), _floats(std))]
        elif name != "ToPureTensor":
            raise NotNative(f"{name} has no native op at its place in the transform")
    if image == "pillow":
        raise NotNative("the transform does not make a tensor")
    # Pillow clips 16-bit grey to 255, where decode_image otherwise takes the high byte.
    decode = {**ops.decode_image()._options, "clip_grey": True}
    rest = [op._options for op in (*geometry, *values, ops.layout("CHW"))]
    return [decode, *rest]


def _flatten(transform: Any) -> Iterator[tuple[str, bool, Any]]:
    """Yields each step's name in torchvision, whether it is of v2, and the step itself."""
    kind = type(transform)
    v2 = getattr(sys.modules.get("torchvision.transforms.v2"), kind.__name__, None) is kind
    v1 = getattr(sys.modules.get("torchvision.transforms"), kind.__name__, None) is kind
    if not (v1 or v2) or any(map(callable, vars(transform).values())):
        raise NotNative(
            f"the transform's {kind.__name__} is not one of torchvision's own, or calls other code"
        )
    if vars(transform).get("_forward_hooks") or vars(transform).get("_forward_pre_hooks"):
        raise NotNative(f"the transform's {kind.__name__} has a hook")
    if kind.__name__ == "Compose":
        for member in transform.transforms:
            yield from _flatten(member)
    else:
        yield kind.__name__, v2, transform


def _geometry(name: str, v2: bool, step: Any, on_pillow: bool) -> ops.Op:
    size = _integers(step.size)
    if name == "CenterCrop":
        return ops.center_crop(size)
    if name == "RandomCrop":
        padding = _integers(step.padding)
        if v2 and padding is not None:
            left, right, top, bottom = padding
            padding = [left, top, right, bottom]
        return ops.random_crop(
            size, padding, bool(step.pad_if_needed), _integers(step.fill), step.padding_mode
        )
    interpolation = _interpolation(step.interpolation, v2)
    # Pillow images are always antialiased. Of the kernels for tensors, only one follows Pillow's.
    if not on_pillow and (interpolation != "bilinear" or step.antialias is not True):
        raise NotNative(f"{name} has a native op for tensors only if it is bilinear, with antialias")
    if name == "Resize":
        return ops.resize(size, interpolation, _integers(step.max_size))
    return ops.random_resized_crop(size, _floats(step.scale), _floats(step.ratio), interpolation)


def _interpolation(value: Any, v2: bool) -> str:
    """Names an InterpolationMode or one of Pillow's constants. v2 also takes the name itself."""
    if isinstance(value, sys.modules["torchvision.transforms"].InterpolationMode):
        value = value.value
    elif isinstance(value, int):
        value = _PILLOW_FILTERS.get(value)
    elif not (v2 and isinstance(value, str)):
        raise NotNative(f"there is no native interpolation {value!r}")
    if value not in ("nearest", "nearest-exact", "bilinear", "bicubic"):
        raise NotNative(f"there is no native interpolation {value!r}")
    # Pillow has one filter for both kinds of nearest.
    return str(value).removesuffix("-exact")


def _integers(value: Any) -> Any:
    """Returns None, an int or a list of ints. torchvision takes a sequence of one for that number."""
    items = list(value) if isinstance(value, tuple | list) else [value]
    if value is not None and any(type(item) is not int for item in items):
        raise NotNative(f"a native op needs whole numbers in place of {value!r}")
    return items[0] if len(items) == 1 else items


def _floats(value: Any) -> Any:
    """Returns a float or a list of floats. A sequence of one gives that number, as in `_integers`."""
    items = value if isinstance(value, tuple | list) else [value]
    if not all(isinstance(item, int | float) for item in items):
        raise NotNative(f"a native op needs numbers in place of {value!r}")
    return float(items[0]) if len(items) == 1 else list(map(float, items))
