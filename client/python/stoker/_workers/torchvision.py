"""torchvision's transforms as Python ops.

They take Pillow images and (C, H, W) tensors. Given the (H, W, C) array that native ops make, a v1 transform
raises, and a v2 transform returns it unchanged.
"""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._shared.errors import SpecError, worker_warnings
from .._shared.libraries import imported
from .import_hooks import after_import

_CONTAINERS = ("Compose", "RandomApply", "RandomChoice", "RandomOrder")
_TAKE_ARRAYS = ("Lambda", "ToImage", "ToPILImage", "ToTensor")
_MAKE_TENSORS = ("ImageClassification", "PILToTensor", "ToImage", "ToTensor")
_NEED_TENSORS = (
    "ConvertImageDtype",
    "GaussianNoise",
    "LinearTransformation",
    "Normalize",
    "RandomErasing",
    "ToDtype",
    "ToPILImage",
)
_CHANGE_NOTHING = ("Identity", "ToPureTensor")
_MOVES_PIXELS = re.compile("Affine|Aug|Crop|Elastic|Flip|Pad|Perspective|Resize|Rotation|Scale|Size|Zoom")


def _name(transform: Any) -> str | None:
    """The name of the torchvision class whose work the transform does, or None if that is the user's code."""
    for kind in type(transform).__mro__:
        if kind.__module__.startswith("torchvision.transforms"):
            return kind.__name__
        takes_arrays = np.ndarray in vars(kind).get("_transformed_types", ())
        if takes_arrays or "forward" in vars(kind) or "__call__" in vars(kind):
            break
    return None


def _steps(transform: Any) -> list[str | None]:
    """The names of the transforms in it, in order, without the containers."""
    torch = imported("torch")
    if torch is not None and type(transform) in (torch.nn.Sequential, torch.nn.ModuleList):
        members = transform
    elif (name := _name(transform)) in _CONTAINERS:
        members = transform.transforms
    else:
        return [] if name in _CHANGE_NOTHING else [name]
    return [step for member in members for step in _steps(member)]


def is_transform(function: Any) -> bool:
    return "torchvision" in sys.modules and any(_steps(function))


def moves_pixels(transform: Any) -> bool:
    """Returns whether any step of the transform may be geometric, judging by the name of its class."""
    return any(_MOVES_PIXELS.search(step or "") for step in _steps(transform))


class Transform:
    """Calls a transform with what it takes, and gives the result the layout that its input had.

    `channels_first` is the layout of the field before it and, as an attribute, after it. None is unknown.
    A transform that takes arrays gets them unchanged, and one that makes a tensor leaves it (C, H, W).
    """

    def __init__(self, transform: Any, channels_first: bool | None) -> None:
        self._transform = transform
        self._given_channels_first = self.channels_first = channels_first
        steps = _steps(transform)
        self._converts = steps[0] is not None and steps[0] not in _TAKE_ARRAYS
        deciding = next((step for step in steps if step in _MAKE_TENSORS + _NEED_TENSORS), None)
        self._needs_tensor = deciding in _NEED_TENSORS
        self._makes_tensor = False
        for step in steps:
            if step in _MAKE_TENSORS or step == "ToPILImage":
                self._makes_tensor = self.channels_first = step != "ToPILImage"
            elif step in (None, "Lambda"):
                self.channels_first = None
        self._makes_pillow = "ToPILImage" in steps

    def __call__(self, value: Any) -> Any:
        if self._converts and isinstance(value, bytes | str):
            raise SpecError(
                f"ops.python({type(self._transform).__name__}) takes an image, not {type(value).__name__}: "
                "put ops.decode_image() before it"
            )
        if not self._converts or not isinstance(value, np.ndarray):
            return self._transform(value)
        first = self._given_channels_first
        if first is None:
            first = value.ndim >= 3 and value.shape[-3] <= 4 < value.shape[-1]
        given = self._convert(value, first)
        result = self._transform(given)
        if self._makes_tensor or (_is_tensor(result) and not _is_tensor(given)):
            return result
        return _to_array(result, value, first and not self._makes_pillow)

    def _convert(self, array: NDArray[Any], channels_first: bool) -> Any:
        import torch
        from PIL import Image

        if array.ndim == 2:
            array = array[None] if channels_first else array[..., None]
        channels_last = np.moveaxis(array, -3, -1) if channels_first and array.ndim > 2 else array
        is_picture = array.ndim == 3 and array.dtype == np.uint8 and channels_last.shape[2] in (1, 3, 4)
        if is_picture and not self._needs_tensor:
            return Image.fromarray(channels_last[..., 0] if channels_last.shape[2] == 1 else channels_last)
        # This copies, since a transform may work in place on an array that the dataset keeps.
        return torch.from_numpy(
            np.array(np.moveaxis(channels_last, -1, -3) if array.ndim > 2 else array, order="C")
        )


def _to_array(result: Any, given: NDArray[Any], channels_first: bool) -> Any:
    if isinstance(result, tuple):
        return tuple(_to_array(item, given, channels_first) for item in result)
    torch = sys.modules["torch"]
    if _is_pillow_image(result):
        result = torch.from_numpy(np.atleast_3d(np.array(result))).movedim(-1, 0)
    if not _is_tensor(result):
        return result
    if result.ndim == 3 and given.ndim == 2 and len(result) == 1:
        result = result[0]
    elif result.ndim > 2 and not channels_first:
        result = result.movedim(-3, -1)
    return result if result.dtype is torch.bfloat16 else result.numpy(force=True)


def warn_of_ignored_arrays() -> None:
    """Makes v2 transforms warn when the user's own code gives them an array, which they return unchanged."""
    after_import("torchvision.transforms.v2", _watch_calls)


def _watch_calls(v2: Any) -> None:
    call = v2.Transform.__call__

    def watched(transform: Any, *inputs: Any, **keywords: Any) -> Any:
        if inputs and isinstance(inputs[0], np.ndarray) and inputs[0].ndim > 1:
            name = _name(transform)
            alone = not any(_is_tensor(other) or _is_pillow_image(other) for other in inputs[1:])
            if alone and name not in (None, *_CONTAINERS, *_TAKE_ARRAYS, *_CHANGE_NOTHING):
                worker_warnings.setdefault(
                    "v2",
                    f"torchvision's v2.{name} was called with a NumPy array, which it returns unchanged: "
                    "call v2.ToImage() on the array first, or give the transform itself to ops.python",
                )
        return call(transform, *inputs, **keywords)

    v2.Transform.__call__ = watched


def _is_tensor(value: Any) -> bool:
    return isinstance(value, sys.modules["torch"].Tensor)


def _is_pillow_image(value: Any) -> bool:
    return isinstance(value, sys.modules["PIL.Image"].Image)
