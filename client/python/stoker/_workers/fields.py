"""The parts of running a field's ops that need Python. The native SampleOps calls these functions."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._shared.changed_values import conversion_warning
from .._shared.errors import SpecError, worker_warnings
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
        if move_channels_last and array.ndim in (3, 4):
            array = np.moveaxis(array, -3, -1)
        return np.asarray(array, array.dtype.newbyteorder("="), order="C")

    return convert


def as_numbers(value: Any) -> NDArray[np.float64] | None:
    """Returns a field's value for an op that takes its numbers, or None if it has other things."""
    array = np.asarray(value)
    return np.asarray(array, np.float64, order="C") if array.dtype.kind in "iuf" else None


def with_named_fields(
    function: Callable[..., Any],
    options: dict[str, Any],
    own: str,
    latest: dict[str, Any],
    made: dict[str, Any],
) -> Callable[..., Any]:
    """Turns the function of an op that has `inputs` or `outputs` into one of its own field's value.

    The result reads the other fields from `latest`, and puts those that it makes into both dicts.
    """
    if "inputs" not in options and "outputs" not in options:
        return function
    inputs, outputs = (options.get(name, [own]) for name in ("inputs", "outputs"))

    def call(value: Any) -> Any:
        result = function(*(value if name == own else latest[name] for name in inputs))
        for name, output in zip(outputs, _outputs_in(result, outputs), strict=True):
            if name == own:
                value = output
            else:
                latest[name] = made[name] = output
        return value

    call.__name__ = _name_of(function)
    return call


def _outputs_in(result: Any, names: list[str]) -> Sequence[Any]:
    if isinstance(result, Mapping) and all(name in result for name in names):
        return [result[name] for name in names]
    if len(names) == 1:
        return [result]
    if isinstance(result, tuple | list) and len(result) == len(names):
        return result
    count = f" of {len(result)}" if isinstance(result, tuple | list | Mapping) else ""
    raise SpecError(
        f"python: fn must return a value for each of the outputs {', '.join(names)}, in a tuple or "
        f"by name in a dict, but it returned a {type(result).__name__}{count}"
    )


def _name_of(function: Any) -> str:
    inner = getattr(function, "func", function)
    return str(getattr(inner, "__name__", type(inner).__name__))


def python_step(function: Any, channels_first: bool | None, follower: str) -> tuple[Any, str, bool | None]:
    """Prepares a user's function for a field whose images have that layout, where None means unknown.

    `follower` names a field that follows this one's native ops, and is empty if none does. Returns the
    function to call, the name under which status shows its time, and the layout after it.
    """
    name = f"python({_name_of(function)})"
    layout, moves = None, False
    if _torchvision.is_transform(function):
        moves = _torchvision.moves_pixels(function)
        function = _torchvision.Transform(function, channels_first)
        layout = function.channels_first
    return _with_warning_of_moves(function, name, follower, moves) if follower else function, name, layout


def _with_warning_of_moves(function: Any, name: str, follower: str, moves: bool) -> Callable[[Any], Any]:
    """Makes the function warn if it is known to move pixels, or turns out to change an image's size."""

    def call(value: Any) -> Any:
        result = function(value)
        before, after = _sides(value), _sides(result)
        if moves or (before and after and before != after):
            worker_warnings.setdefault(
                (follower, "left behind"),
                f'{name} moves an image that "{follower}" follows, but follow repeats only native ops. Use a '
                "native op, or give the function both fields as its inputs and outputs",
            )
        return result

    return call


def _sides(value: Any) -> list[int]:
    """Returns an image's height and width, sorted, whatever its layout. It is empty for anything else."""
    shape = getattr(value, "shape", None) or getattr(value, "size", None)
    return sorted(shape)[-2:] if isinstance(shape, tuple) and len(shape) in (2, 3) else []
