"""What Python workers run, and how a queue of them is opened."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .. import _client
from .._shared import shipping as _shipping
from .._shared import wire as _wire
from .._shared.frameworks import Convert
from .._shared.modules import ModuleFile
from .._trainer.digest import identity

if TYPE_CHECKING:
    from .._worker import Opening, Ticket


@dataclass
class Opened:
    """What a job found its dataset to be. Only a Stream's plan needs the count."""

    count: int = 0
    classes: list[str] = field(default_factory=list)
    fingerprint: int = 0


class Job:
    """The work of one queue. It is pickled once, opened in the template process, and forked into workers.

    An exception from `open` is a SpecError for the trainer. One from `start` or `fill` kills the queue,
    when the trainer comes to that batch, with its traceback and the sample that was marked last.
    """

    def open(self, opening: Opening) -> Opened:
        return Opened()

    def start(self, worker: int, workers: int) -> None:
        """Runs in each worker, before its first batch."""

    def deliver(self, slot: _wire.Slot) -> None:
        """Fills the slot and packs it. A job that survives its own errors catches them around this."""
        batch = self.fill(slot)
        try:
            slot.pack(batch)
        except Exception:
            self.blame(slot.ticket)
            raise

    def fill(self, slot: _wire.Slot) -> Any:
        """Makes the batch that `slot.ticket` orders: anything that pickles. Arrays travel in the slot."""
        raise NotImplementedError

    def blame(self, ticket: Ticket) -> None:
        """Runs if the batch will not pickle. It may mark the sample at fault, and raise its own error."""


_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "BLIS")
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from stoker._workers.template import main; main()"

AnySession = TypeVar("AnySession", bound=_client.Session)


class PythonQueue(Generic[AnySession]):
    """A queue whose workers run a job in this interpreter's executable.

    `kind` is Session or Stream, and `options` are the spec's, with a batch_size at least. `subject` is
    what an error calls the job where it cannot be pickled. Queues with the same `modules` run the same code.
    """

    def __init__(
        self,
        kind: type[AnySession],
        job: Job,
        options: dict[str, Any],
        subject: str = "",
        modules: ModuleFile | None = None,
    ) -> None:
        modules = modules or ModuleFile()
        self.classes: list[type] = []
        shared = options.get("share") is not None
        path = [*(os.fspath(entry) for entry in sys.path), str(Path(__file__).parents[2])]
        with _shipping.pack(job, self.classes, subject, shared) as file:
            self.session = kind(
                {"source": {"kind": "python"}, **options},
                {
                    "command": [sys.executable, "-c", _BOOTSTRAP, *path],
                    "environment": [f"{library}_NUM_THREADS=1" for library in _ONE_THREAD],
                    "job": file.fileno(),
                    "modules": modules.fileno(),
                    "identity": identity(job) if shared else None,
                },
            )

    def unpack(self, data: _client.BatchData, convert: Convert | None = None) -> Any:
        """What the job's `fill` returned. `convert` makes a framework's tensor of each NumPy array in it."""
        return _wire.unpack(data.values()[0], self.classes, convert)
