"""A pass over a generator that runs in a Python worker."""

from functools import partial
from typing import Any

from .._client import MAX_CAPACITY, LoaderLock, Session
from .._shared.errors import QueueKilled, Warnings
from .._shared.frameworks import Convert
from .._trainer.handover import NO_COMMIT, BatchIterator, Offer
from .._trainer.python_queue import PythonQueue
from .._workers.generator_job import GeneratorJob

KILLED = "Blocking queue is killed because the data reader failed."
"""Every QueueKilled begins with this, because code that was written for Paddle looks for its first words."""


class WorkerPass(BatchIterator):
    """Opens a queue of its own. So the worker gets the generator as it is now, as after Paddle's fork."""

    def __init__(
        self, job: GeneratorJob, convert: Convert, warnings: Warnings, options: dict[str, Any], epoch: int
    ) -> None:
        capacity = min(options["capacity"], MAX_CAPACITY)
        spec = {**options, "batch_size": job.rows, "workers": 1, "capacity": capacity}
        queue = PythonQueue(Session, job, spec, "the generator")
        self._stoker_lock = LoaderLock()
        self._session = queue.session
        self._warnings = warnings
        self._batches = queue.session.prefetch_lanes(
            partial(queue.unpack, convert=convert), rows=job.rows, epoch=epoch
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
