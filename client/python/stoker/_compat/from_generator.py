"""The replacement for Paddle's DataLoader.from_generator."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

from .._shared.errors import Error, SpecError, Warnings
from .._shared.frameworks import Convert, converter
from .generator_batches import Reader, Recipe, columns_of_batch, columns_of_sample_list, columns_of_samples
from .generator_thread import ThreadPass
from .generator_worker import WorkerPass


def from_generator(
    feed_list: Any = None,
    capacity: int | None = None,
    use_double_buffer: bool = True,
    iterable: bool = True,
    return_list: bool = False,
    use_multiprocess: bool = False,
    drop_last: bool = True,
    *,
    timeout: float = 60,
    framework: str | None = None,
    seed: int = 0,
) -> GeneratorLoader:
    """A loader that keeps up to `capacity` batches of a generator ready. A setter names the generator.

    The generator runs in a thread, or with `use_multiprocess` in a worker, where `seed` sets its draws.
    `timeout` is the seconds that an item may take. `framework` is "paddle" if imported, else "numpy".
    The other arguments have no effect, as in Paddle's dynamic graphs: a batch is always a list of tensors.
    """
    if capacity is None:
        raise SpecError("Please give value to capacity.")
    if not (isinstance(timeout, Real) and 0 < float(timeout) < math.inf):
        raise SpecError(f"timeout must be a positive number of seconds, not {timeout!r}")
    framework = framework or ("paddle" if sys.modules.get("paddle") else "numpy")
    return GeneratorLoader(_count("capacity", capacity), use_multiprocess, float(timeout), framework, seed)


class GeneratorLoader:
    """Each pass calls the generator function anew, and yields lists with a tensor for each field.

    A fault is a QueueKilled, after the batches before it and from every later read of that pass.
    """

    def __init__(self, capacity: int, in_worker: bool, timeout: float, framework: str, seed: int) -> None:
        self._capacity = capacity
        self._in_worker = in_worker
        self._timeout = timeout
        self._framework = framework
        self._seed = seed
        self._convert = converter(framework)
        self._recipe: Recipe | None = None
        self._passes = 0
        self._warnings = Warnings()

    def set_sample_generator(
        self, reader: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> GeneratorLoader:
        """`reader()` yields samples: sequences with a value for each field."""
        return self._set(
            Recipe(reader, columns_of_samples, _count("batch_size", batch_size), drop_last), places
        )

    def set_sample_list_generator(self, reader: Reader, places: Any = None) -> GeneratorLoader:
        """`reader()` yields a list of samples for each batch."""
        return self._set(Recipe(reader, columns_of_sample_list), places)

    def set_batch_generator(self, reader: Reader, places: Any = None) -> GeneratorLoader:
        """`reader()` yields batches: sequences with an array for each field."""
        return self._set(Recipe(reader, columns_of_batch), places)

    def _set(self, recipe: Recipe, places: Any) -> GeneratorLoader:
        if not callable(recipe.reader):
            raise SpecError(
                f"reader must be a function that starts a pass, not a {type(recipe.reader).__name__}: "
                "give the generator function itself, without calling it"
            )
        if isinstance(places, list | tuple):
            if len(places) != 1:
                raise SpecError(f"places must name one place, not {len(places)}: make a loader for each")
            places = places[0]
        if self._framework == "paddle":
            self._convert = _to_paddle_place(places)
        self._recipe = recipe
        return self

    def __call__(self) -> GeneratorLoader:
        return self

    def __iter__(self) -> Iterator[list[Any]]:
        if self._recipe is None:
            raise Error(
                "the loader has no generator: call set_sample_generator, set_sample_list_generator "
                "or set_batch_generator first"
            )
        if not self._in_worker:
            return ThreadPass(self._recipe, self._convert, self._warnings, self._capacity, self._timeout)
        epoch, self._passes = self._passes, self._passes + 1
        return WorkerPass(
            self._recipe, self._convert, self._warnings, self._capacity, self._timeout, self._seed, epoch
        )


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise SpecError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def _to_paddle_place(place: Any) -> Convert:
    """Views on the CPU, and copies anywhere else. None is Paddle's present device."""
    view = converter("paddle")
    paddle = sys.modules["paddle"]
    place = paddle.get_device() if place is None else place
    if "cpu" in str(place):
        return view
    return lambda array, bfloat16, field="": paddle.to_tensor(view(array, bfloat16), place=place)
