"""The interface between the worker loop and the Python code that makes batches."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._shared.wire import Slot

if TYPE_CHECKING:
    from .._worker import Opening, Ticket


@dataclass
class Opened:
    """What a job has learned about its dataset by opening it. A count of 0 means that it is unknown."""

    count: int = 0
    classes: list[str] = field(default_factory=list)
    fingerprint: int = 0


class Job:
    """The work of one queue. The template unpickles or inherits it, opens it, and forks it into workers.

    An exception from `open` is a SpecError for the trainer. One from `start` or `fill` kills the queue,
    when the trainer comes to that batch, with its traceback and the sample that was marked last.
    """

    speeds_up_images = True
    """Whether Pillow's and torchvision's calls are to run on native kernels."""

    def name_dataset(self) -> str:
        """Returns the name under which the seek indexes of the dataset's JPEGs are kept."""
        return "Python code"

    def open(self, opening: Opening) -> Opened:
        """Runs once in the template, before any worker starts."""
        return Opened()

    def lengths(self, field: str) -> Any:
        """Returns the FieldLengths of the field that batch_by names. The template calls it after `open`."""
        raise NotImplementedError

    def start(self, worker: int, workers: int) -> None:
        """Runs in each worker, before its first batch."""

    def deliver(self, slot: Slot) -> None:
        """Fills the slot and packs it. A job that survives its own errors catches them around this."""
        batch = self.fill(slot)
        try:
            slot.pack(batch)
        except Exception:
            self.explain_pickling_error(slot.ticket)
            raise

    def fill(self, slot: Slot) -> Any:
        """Makes the batch of `slot.ticket`, which may be anything that pickles. Arrays travel in the slot."""
        raise NotImplementedError

    def explain_pickling_error(self, ticket: Ticket) -> None:
        """Runs if the batch will not pickle. It may mark the sample at fault, and raise its own error."""
