"""Running a spec's ops on the fields of a Python sample."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._shared.changed_values import conversion_warning
from .._shared.errors import Error, SpecError, worker_warnings
from .._shared.frameworks import to_numpy
from . import torchvision as _torchvision

if TYPE_CHECKING:
    from .._worker import Chain, ImageStores, Trails


Options = dict[str, Any]

_GEOMETRY = ("center_crop", "follow", "random_crop", "random_flip", "random_resized_crop", "resize")
_STACKING = ("center_crop", "decode_image", "pad_sequence", "random_crop", "random_resized_crop")


def as_list(value: Any) -> Any:
    """The function of ops.as_list, which FieldOps recognises."""
    return value


def fields_of(sample: Any) -> dict[Any, Any] | tuple[Any, ...]:
    """A sample's top level: by position for a tuple or list, or else by name. A bare value is "data"."""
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


class NativeOps:
    """Neighbouring native ops, which fuse. They are compiled for each type of value that they meet.

    `channels_first` says that their input is an image of shape (C, H, W).
    """

    _MOST_TYPES = 64

    def __init__(
        self,
        field: str,
        place: int,
        ops: list[Options],
        stores: ImageStores,
        trails: Trails,
        channels_first: bool,
    ) -> None:
        self._field = field
        # The first group draws as it would with a native source.
        self._draws = f"{field}/{place}" if place else field
        # A chain takes (H, W, C), so such an input is turned, and the chain's first op turns it back.
        self._turns = channels_first and _find(ops, "layout", "normalize", *_GEOMETRY) is not None
        self._ops = [{"op": "layout", "order": "CHW"}, *ops] if self._turns else ops
        self._shared = (stores, trails, field)
        self._decodes = ops[0]["op"].startswith("decode_")
        self._any_length = any(op["op"] == "pad_sequence" for op in ops)
        self._chains: dict[Any, Chain] = {}

    def prepare(self, value: Any, key: int) -> tuple[Chain, str, tuple[int, ...]]:
        """The chain to write the result with, and the result's dtype and shape."""
        from .._worker import Chain

        kind: tuple[str | None, tuple[int, ...]] = (None, ())
        if isinstance(value, str):
            value = value.encode(errors="surrogateescape")
        if not isinstance(value, bytes | bytearray | memoryview):
            value = self._as_array(value)
            # torchvision.io.read_file gives a file's bytes so.
            if not (self._decodes and value.dtype == np.uint8 and value.ndim == 1):
                kind = (
                    value.dtype.name,
                    (-1, *value.shape[1:]) if self._any_length and value.ndim else value.shape,
                )
        if kind not in self._chains:
            if len(self._chains) == self._MOST_TYPES:
                self._chains.clear()
            try:
                self._chains[kind] = Chain(self._ops, kind[0], kind[1], *self._shared)
            except Error as error:
                raise SpecError(f'ops for "{self._field}": {error}') from None
        chain = self._chains[kind]
        return (chain, *chain.prepare(value, key, self._draws))

    def _as_array(self, value: Any) -> NDArray[Any]:
        # NumPy makes floats of an empty list, where the other samples are likely to be tokens.
        array = np.asarray(value, np.int64 if isinstance(value, list) and not value else None)
        if array is not value and (loss := conversion_warning(value, array)):
            worker_warnings.setdefault(
                (self._field, "input"), f'the input of the ops for "{self._field}" {loss}'
            )
        if self._turns and array.ndim == 3:
            array = np.moveaxis(array, 0, -1)
        return np.asarray(array, array.dtype.newbyteorder("="), order="C")

    def run(self, value: Any, key: int, extras: dict[Any, Any]) -> NDArray[Any]:
        """The fields that the ops add go into `extras`."""
        chain, dtype, shape = self.prepare(value, key)
        out = np.empty(shape, np.uint16 if dtype == "bfloat16" else dtype)
        chain.write(out)
        extras.update((self._field + suffix, extra) for suffix, extra in chain.extras().items())
        return to_numpy(out, dtype == "bfloat16")  # type: ignore[no-any-return]


class PythonOp:
    """A user's function, whose time status shows under its name.

    `channels_first` is the layout of an image before it and, as an attribute, after it. None is unknown.
    """

    def __init__(self, function: Callable[[Any], Any], channels_first: bool | None) -> None:
        from .._worker import OpActivity

        self._function = function
        self.channels_first: bool | None = None
        if _torchvision.is_transform(function):
            self._function = _torchvision.Transform(function, channels_first)
            self.channels_first = self._function.channels_first
        inner = getattr(function, "func", function)
        self._enter = OpActivity(f"python({getattr(inner, '__name__', type(inner).__name__)})").enter

    def __call__(self, value: Any) -> Any:
        self._enter()
        return self._function(value)


@dataclasses.dataclass(slots=True)
class Deferred:
    """A value whose last ops are native, and will write straight into its row."""

    ops: NativeOps
    value: Any
    key: int


def _find(ops: list[Options], *names: str) -> Options | None:
    return next((op for op in ops if op["op"] in names), None)


def _layout_after(ops: list[Options], channels_first: bool | None) -> bool | None:
    for op in ops:
        if op["op"] == "layout":
            channels_first = op["order"] == "CHW"
        elif op["op"] in ("decode_image", "reshape", *_GEOMETRY):
            channels_first = bool(channels_first) and op["op"] in _GEOMETRY
    return channels_first


def _ragged_after(ops: list[Options], ragged: bool | None) -> bool | None:
    for op in ops:
        name = op["op"]
        if name in ("decode_audio", "decode_npy"):
            # Files of one size, such as clips of one second, are stacked.
            ragged = None
        elif name in ("follow", "python"):
            ragged = False if ragged is False else None
        elif _gives_one_shape(op):
            ragged = False
    return ragged


def _gives_one_shape(op: Options) -> bool:
    if op["op"] == "reshape":
        return -1 not in np.ravel(op["shape"])
    return np.size(op["size"]) == 2 if op["op"] == "resize" else op["op"] in _STACKING


class FieldOps:
    """The ops of one field. `defer` says that its last ones may wait for the batch.

    `ragged` says whether it is a list in every batch. None means that only the samples can tell.
    """

    def __init__(
        self,
        field: Any,
        ops: list[Options],
        stores: ImageStores,
        trails: Trails,
        defer: bool,
        ragged_inputs: list[str],
    ) -> None:
        self.field = self.input = field
        if ops and ops[0]["op"] == "field":
            self.input, ops = ops[0]["field"], ops[1:]
        self.ragged = _ragged_after(ops, self.input in ragged_inputs)
        if ops and ops[-1].get("fn") is as_list:
            self.ragged, ops = True, ops[:-1]
        if any(op.get("fn") is as_list for op in ops):
            raise SpecError(f'ops for "{field}": put as_list last')
        self.follows = _find(ops, "follow") is not None
        self.is_image = _find(ops, "decode_image", "layout", *_GEOMETRY) is not None
        self.padding = _find(ops, "pad_sequence")
        if self.padding and self.padding["length"] is None and self.padding is not ops[-1]:
            raise SpecError(f'ops for "{field}": put a pad_sequence with no length last, or give it one')
        after_padding = itertools.dropwhile(lambda op: op is not self.padding, ops)
        self.ends_padded = self.padding is not None and not (
            self.ragged or _find(list(after_padding), "python")
        )
        self._defer = (
            defer
            and self.ragged is False
            and _find(ops, "decode_audio", "decode_npy", "follow", "pad_sequence") is None
        )
        self._steps: list[NativeOps | PythonOp] = []
        groups = itertools.count()
        channels_first: bool | None = None
        for in_python, group in itertools.groupby(ops, lambda op: op["op"] == "python"):
            if in_python:
                for op in group:
                    self._steps.append(step := PythonOp(op["fn"], channels_first))
                    channels_first = step.channels_first
            else:
                native = list(group)
                self._steps.append(
                    NativeOps(str(field), next(groups), native, stores, trails, bool(channels_first))
                )
                channels_first = _layout_after(native, channels_first)

    def apply(self, value: Any, key: int, extras: dict[Any, Any]) -> Any:
        for step in self._steps:
            if not isinstance(step, NativeOps):
                value = step(value)
            elif self._defer and step is self._steps[-1]:
                value = Deferred(step, value, key)
            else:
                value = step.run(value, key, extras)
        return value


class SampleOps:
    """The ops of every field. With `defer`, a field's last ops may wait for the batch.

    `ragged_inputs` names the source's ragged fields.
    """

    def __init__(
        self, ops: dict[Any, list[Options]], stores: ImageStores, defer: bool, ragged_inputs: list[str]
    ) -> None:
        from .._worker import Trails

        follows = {str(field): op["field"] for field, chain in ops.items() if (op := _find(chain, "follow"))}
        for field, leader in follows.items():
            if leader in follows or leader not in map(str, ops):
                raise SpecError(f'ops for "{field}": follow must name a field that has ops and follows none')
        self._trails = Trails(list(follows.values()))
        chains = [
            FieldOps(
                field,
                chain,
                stores,
                self._trails,
                defer and str(field) not in follows.values(),
                ragged_inputs,
            )
            for field, chain in ops.items()
        ]
        self.ragged_inputs = ragged_inputs
        self.chains = sorted(chains, key=lambda chain: chain.follows)

    def apply(self, sample: Any, key: int) -> dict[Any, Any] | tuple[Any, ...]:
        """The sample's fields after their ops. The sample, which the dataset may keep, is not changed."""
        given = fields_of(sample)
        inputs = dict(enumerate(given) if isinstance(given, tuple) else given)
        made: dict[Any, Any] = {}
        used = set()
        self._trails.clear()
        for chain in self.chains:
            used.add(source := name_in(inputs, chain.input))
            if source not in inputs:
                raise SpecError(
                    f"ops: the sample has no field {chain.input!r}; it has {', '.join(map(repr, inputs))}"
                )
            extras: dict[Any, Any] = {}
            made[name_in(inputs, chain.field)] = chain.apply(inputs[source], key, extras)
            for name in extras.keys() & inputs.keys() - used:
                raise SpecError(f'ops: two fields would be named "{name}"; rename one with the op field')
            made.update(extras)
        # A field that is only the input of others is left out.
        fields = {name: value for name, value in inputs.items() if name in made or name not in used} | made
        return tuple(fields.values()) if isinstance(given, tuple) else fields


def name_in(fields: Container[Any], name: Any) -> Any:
    """A position in a tuple may be given as text."""
    return int(name) if name not in fields and str(name).isdigit() else name
