"""The parts of running a field's ops that need Python. The native SampleOps calls these functions."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._shared.changed_values import conversion_warning
from .._shared.errors import worker_warnings
from . import torchvision as _torchvision


def as_list(value: Any) -> Any:
    """The function of ops.as_list. SampleOps recognises it, and never calls it."""
    return value


def fields_of(sample: Any) -> dict[Any, Any] | tuple[Any, ...]:
    """Returns a sample's top level: a tuple if its fields have positions, and otherwise a dict.

    A bare value, such as an array or a list of numbers, becomes the field "data".
    """
    kind = type(sample)
    if kind is dict or kind is tuple:
        return sample  # type: ignore[no-any-return]
    if isinstance(sample, Mapping):
        return dict(sample)
    if isinstance(sample, tuple) and hasattr(sample, "_fields"):
        return dict(zip(sample._fields, sample, strict=True))
    if isinstance(sample, tuple) or (
        isinstance(sample, list) and not all(isinstance(item, int | float | np.number) for item in sample)
    ):
        return tuple(sample)
    if dataclasses.is_dataclass(sample):
        return {field.name: getattr(sample, field.name) for field in dataclasses.fields(sample)}
    return {"data": sample}


def fields_by_key(sample: Any) -> dict[Any, Any]:
    """Returns a sample's top level as a dict. The keys of a tuple's fields are their positions."""
    fields = fields_of(sample)
    return dict(enumerate(fields)) if isinstance(fields, tuple) else fields


def array_converter(field: str, move_channels_last: bool) -> Callable[[Any], NDArray[Any]]:
    """Returns a function that turns a field's values into the contiguous arrays that native ops take."""

    def convert(value: Any) -> NDArray[Any]:
        # NumPy makes floats of an empty list, where the other samples are likely to be tokens.
        array = np.asarray(value, np.int64 if isinstance(value, list) and not value else None)
        if array is not value and (loss := conversion_warning(value, array)):
            worker_warnings.setdefault((field, "input"), f'the input of the ops for "{field}" {loss}')
        if move_channels_last and array.ndim == 3:
            array = np.moveaxis(array, 0, -1)
        return np.asarray(array, array.dtype.newbyteorder("="), order="C")

    return convert


def python_step(function: Any, channels_first: bool | None) -> tuple[Any, str, bool | None]:
    """Prepares a user's function for a field whose images have that layout, where None means unknown.

    Returns the function to call, the name under which status shows its time, and the layout after it.
    """
    inner = getattr(function, "func", function)
    name = f"python({getattr(inner, '__name__', type(inner).__name__)})"
    if not _torchvision.is_transform(function):
        return function, name, None
    transform = _torchvision.Transform(function, channels_first)
    return transform, name, transform.channels_first
