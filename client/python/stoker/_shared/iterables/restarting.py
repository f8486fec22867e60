"""Recognises datasets without random access, and starts each kind afresh for an epoch."""

import copy
import inspect
import io
import pickle
import types
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np

from ..errors import SpecError

TRIAL = b"trial"
"""A ticket with this payload reads a copy of the iterable, so that looking at a batch changes nothing."""

_MIN_SHARED_BYTES = 1 << 26


def is_iterable(dataset: Any) -> bool:
    """Returns whether the dataset has to be read in order. Raises SpecError if it is no dataset at all."""
    kinds = {kind.__name__ for kind in type(dataset).__mro__}
    # torch's and Hugging Face's iterable datasets have a __getitem__ that is not for samples.
    has_keys = hasattr(dataset, "__getitem__") or hasattr(type(dataset), "__getitems__")
    if has_keys and "IterableDataset" not in kinds:
        return isinstance(dataset, Iterator) or (
            hasattr(dataset, "__iter__") and not isinstance(dataset, Sized)
        )
    if hasattr(dataset, "__iter__") or callable(dataset):
        return True
    raise SpecError(
        f"python: dataset needs __getitem__ or __iter__, or to be a function; {type(dataset).__name__} is not"
    )


class _GeneratorCall:
    """The call that made a generator. Unlike the generator, it can be pickled, and made again each epoch."""

    def __init__(self, generator: Any) -> None:
        if inspect.getgeneratorstate(generator) != inspect.GEN_CREATED:
            raise SpecError(
                "python: the generator has already begun; pass a new one, or the function that makes it"
            )
        code, frame = generator.gi_code, generator.gi_frame
        values = {name: restartable(value) for name, value in frame.f_locals.items()}
        cells = tuple(
            types.CellType(values[name]) if name in values else types.CellType() for name in code.co_freevars
        )
        self.function = types.FunctionType(code, frame.f_globals, closure=cells)
        names, rest, keywords = inspect.getargs(code)
        self.arguments = [*(values[name] for name in names[: code.co_argcount]), *values.get(rest or "", ())]
        self.keywords = {name: values[name] for name in names[code.co_argcount :]}
        self.keywords |= values.get(keywords or "", {})

    def __iter__(self) -> Iterator[Any]:
        def fresh(value: Any) -> Any:
            return iter(restart(value)) if isinstance(value, Iterator | _GeneratorCall) else value

        keywords = {name: fresh(value) for name, value in self.keywords.items()}
        return iter(self.function(*map(fresh, self.arguments), **keywords))


def restartable(dataset: Any) -> Any:
    """Returns the dataset in a form that can be pickled, and given to `restart` for each epoch."""
    return _GeneratorCall(dataset) if isinstance(dataset, types.GeneratorType) else dataset


def restart(dataset: Any) -> Iterable[Any]:
    """Returns the samples of one epoch."""
    if isinstance(dataset, Iterator):
        return copy.deepcopy(dataset)
    return dataset if hasattr(dataset, "__iter__") else dataset()  # type: ignore[no-any-return]


class CannotCopy(Exception):
    """The dataset cannot be pickled, for example because it holds a generator."""


def copy_for_trial(dataset: Any) -> Any:
    """Returns a copy that can be read without moving the dataset's counters and random generators.

    The copy shares code, and large arrays and tensors, which may be mapped files. Raises CannotCopy.
    """
    shared: list[Any] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            is_array = isinstance(value, np.ndarray) or hasattr(type(value), "untyped_storage")
            is_code = isinstance(value, type | types.FunctionType | types.ModuleType)
            if not (is_code or (is_array and value.nbytes >= _MIN_SHARED_BYTES)):
                return None
            shared.append(value)
            return len(shared) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return shared[index]

    file = io.BytesIO()
    try:
        Pickler(file).dump(dataset)
        file.seek(0)
        return Unpickler(file).load()
    except Exception as error:
        raise CannotCopy from error
