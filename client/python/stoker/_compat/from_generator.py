"""The replacement for Paddle's DataLoader.from_generator."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

from .._shared.errors import Error, SpecError, Warnings
from .._shared.frameworks import Convert, converter
from .._workers.generator_job import GeneratorJob, Reader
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
    """Makes a loader that reads ahead from a generator, like Paddle's `DataLoader.from_generator`.

    Give it the generator with `set_sample_generator`, `set_sample_list_generator` or `set_batch_generator`.
    Each batch is a list with a tensor for each field. `feed_list`, `use_double_buffer`, `iterable`,
    `return_list` and `drop_last` have no effect, as in Paddle's dynamic-graph mode.

    Args:
        capacity: How many batches to keep ready. It is required.
        use_multiprocess: Whether to run the generator in a worker process. Otherwise it runs in a thread.
        timeout: The seconds that one item may take.
        framework: "numpy", "torch", "jax" or "paddle". The default is "paddle" if that has been imported,
            and otherwise "numpy".
        seed: In a worker, `random`, NumPy and torch are seeded for each item from this, the pass and the
            item's position.

    Raises:
        SpecError: An argument is invalid.
    """
    if capacity is None:
        raise SpecError("Please give value to capacity.")
    if not (isinstance(timeout, Real) and 0 < float(timeout) < math.inf):
        raise SpecError(f"timeout must be a positive number of seconds, not {timeout!r}")
    framework = framework or ("paddle" if sys.modules.get("paddle") else "numpy")
    options = {"capacity": _positive_int("capacity", capacity), "timeout": float(timeout), "seed": seed}
    return GeneratorLoader(use_multiprocess, framework, options)


class GeneratorLoader:
    """The loader that `from_generator` makes. Each pass over it calls the generator function again.

    If the generator raises, crashes or times out, the pass gives the batches before that, and then raises
    QueueKilled from every later read. The methods that set the generator raise SpecError for a bad argument.
    """

    def __init__(self, in_worker: bool, framework: str, options: dict[str, Any]) -> None:
        self._in_worker = in_worker
        self._framework = framework
        self._options = options
        self._convert = converter(framework)
        self._job: GeneratorJob | None = None
        self._passes = 0
        self._warnings = Warnings()

    def set_sample_generator(
        self, reader: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> GeneratorLoader:
        """Reads samples from `reader()`, each a sequence with a value for every field. Returns the loader.

        A batch has `batch_size` samples, and `drop_last` leaves out a shorter last one. `places` is the
        Paddle place for the tensors, by default the present device.
        """
        rows = _positive_int("batch_size", batch_size)
        return self._set(GeneratorJob(reader, "sample", rows, drop_last), places)

    def set_sample_list_generator(self, reader: Reader, places: Any = None) -> GeneratorLoader:
        """Reads lists of samples from `reader()`, and makes a batch of each list. Returns the loader.

        `places` is the Paddle place for the tensors, by default the present device.
        """
        return self._set(GeneratorJob(reader, "sample list"), places)

    def set_batch_generator(self, reader: Reader, places: Any = None) -> GeneratorLoader:
        """Reads batches from `reader()`, each a sequence with an array for every field. Returns the loader.

        `places` is the Paddle place for the tensors, by default the present device.
        """
        return self._set(GeneratorJob(reader, "batch"), places)

    def _set(self, job: GeneratorJob, places: Any) -> GeneratorLoader:
        if not callable(job.reader):
            raise SpecError(
                f"reader must be a function that starts a pass, not a {type(job.reader).__name__}: "
                "give the generator function itself, without calling it"
            )
        if isinstance(places, list | tuple):
            if len(places) != 1:
                raise SpecError(f"places must name one place, not {len(places)}: make a loader for each")
            places = places[0]
        if self._framework == "paddle":
            self._convert = _to_paddle_place(places)
        self._job = job
        return self

    def __call__(self) -> GeneratorLoader:
        """Returns the loader itself, since Paddle's users write `for batch in loader():`."""
        return self

    def __iter__(self) -> Iterator[list[Any]]:
        """Starts a pass, which stops when its iterator is dropped. Raises Error if no generator is set."""
        if self._job is None:
            raise Error(
                "the loader has no generator: call set_sample_generator, set_sample_list_generator "
                "or set_batch_generator first"
            )
        if not self._in_worker:
            return ThreadPass(self._job, self._convert, self._warnings, self._options)
        epoch, self._passes = self._passes, self._passes + 1
        return WorkerPass(self._job, self._convert, self._warnings, self._options, epoch)


def _positive_int(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise SpecError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def _to_paddle_place(place: Any) -> Convert:
    """Returns a converter that makes views on the CPU, and copies elsewhere. None is the present device."""
    view = converter("paddle")
    paddle = sys.modules["paddle"]
    place = paddle.get_device() if place is None else place
    if "cpu" in str(place):
        return view
    return lambda array, bfloat16, field="": paddle.to_tensor(view(array, bfloat16), place=place)
