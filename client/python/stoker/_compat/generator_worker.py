"""A pass over a generator that runs in a Python worker."""

from __future__ import annotations

from functools import partial
from typing import Any

from .._client import LoaderLock, Session
from .._shared.errors import QueueKilled, Warnings, worker_warnings
from .._shared.frameworks import Convert
from .._shared.wire import Slot
from .._trainer.handover import NO_COMMIT, BatchIterator, Offer
from .._trainer.passes import LanePass
from .._trainer.python_queue import PythonQueue
from .._workers.job import Job
from .._workers.lane import LaneRunner
from .generator_batches import KILLED, Arrays, Recipe

_LARGEST_RING = 4096


class _GeneratorJob(Job):
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def start(self, worker: int, workers: int) -> None:
        self._runner = LaneRunner(self.recipe.reader, worker, workers)

    def fill(self, slot: Slot) -> tuple[Arrays, dict[Any, str]] | None:
        arrays = self.recipe.batch(self._runner.read(slot.ticket), worker_warnings.setdefault, copy=False)
        return None if arrays is None else (arrays, worker_warnings)


class WorkerPass(BatchIterator):
    """Opens a queue of its own, as Paddle forks for each pass: the worker gets the generator as it is now."""

    def __init__(
        self,
        recipe: Recipe,
        convert: Convert,
        warnings: Warnings,
        capacity: int,
        timeout: float,
        seed: int,
        epoch: int,
    ) -> None:
        options = {
            "batch_size": recipe.rows,
            "workers": 1,
            "capacity": min(capacity, _LARGEST_RING),
            "timeout": timeout,
            "seed": seed,
        }
        queue = PythonQueue(Session, _GeneratorJob(recipe), options, "the generator")
        self._stoker_lock = LoaderLock()
        self._session = queue.session
        self._warnings = warnings
        self._batches = LanePass(
            queue.session, partial(queue.unpack, convert=convert), rows=recipe.rows, epoch=epoch
        )
        self._batches.top_up()

    def _prepare(self) -> Offer:
        try:
            batch, warnings = next(self._batches)[1]
        except StopIteration:
            self._session.close()
            raise
        except QueueKilled as error:
            error.args = (f"{KILLED}\n{error}",)
            raise
        self._warnings.log_all(warnings)
        return list(batch), NO_COMMIT
