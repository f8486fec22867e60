"""Runs an iterable dataset in a worker. Each running copy of the iterable is called a lane."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .._shared.errors import worker_warnings
from .._shared.iterables.restarting import TRIAL
from .._shared.iterables.state import IterableCheckpointer, LaneState

if TYPE_CHECKING:
    from .._worker import Ticket


class Lane(NamedTuple):
    """One running copy of an iterable dataset: copy number `id`, counting from 0, of `lanes`, in `epoch`."""

    id: int
    lanes: int
    epoch: int


_current: Lane | None = None


def current_lane() -> Lane | None:
    """Returns the Lane that is running the caller, or None outside the worker of an iterable dataset.

    With `sources.python(dataset, lanes=N)`, each copy of the dataset calls this to choose its own samples.
    """
    return _current


def set_torch_worker_info(dataset: Any) -> None:
    """Makes torch's get_worker_info() describe the current lane, for datasets that shard themselves by it."""
    if _current is not None and (worker := sys.modules.get("torch.utils.data._utils.worker")):
        seed = sys.modules["torch"].initial_seed()
        info = worker.WorkerInfo(id=_current.id, num_workers=_current.lanes, seed=seed, dataset=dataset)
        vars(worker)["_worker_info"] = info


class LaneRunner:
    """Gives each of a lane's tickets the next items of the iterable that `start` returns.

    A ticket that does not follow the previous one, as in a new pass or after a restart or a resume, starts
    the iterable afresh, from the state that the ticket carries if there is one. The items before the ticket's
    own are then made again, with their seeds, and dropped. `finish` is applied to every item that is made.
    """

    def __init__(
        self,
        start: Callable[[], Iterable[Any]],
        lane: int,
        lanes: int,
        finish: Callable[[Any], Any] | None = None,
    ) -> None:
        self._start = start
        self._lane = lane
        self._lanes = lanes
        self._finish = finish
        self._checkpointer = IterableCheckpointer(worker_warnings.setdefault)
        self._items: Iterator[Any] | None = None
        self._saved: LaneState | None = None
        self._expected: tuple[int, int, bool] | None = None
        self.count = 0
        """The number of items that have been asked of the iterable in this pass."""

    def read(self, ticket: Ticket, into: list[Any] | None = None, state: bytes = b"") -> list[Any]:
        """Returns an item for each row, made with that row's seed, or fewer if the iterable ends."""
        items = [] if into is None else into
        trial = ticket.payload == TRIAL
        follows = self._expected == (ticket.epoch, ticket.step, trial)
        self._expected = (ticket.epoch, ticket.step + 1, trial)
        try:
            if not follows:
                saved = LaneState(*pickle.loads(state)) if state and not trial else None
                self._saved = (
                    saved if saved and saved.epoch == ticket.epoch and saved.step <= ticket.step else None
                )
                self._items = None
                self.count = self._saved.step * ticket.real_rows if self._saved else 0
                self._catch_up(ticket)
            for row in range(ticket.real_rows):
                self._begin_row(ticket, row)
                items.append(self._next(ticket))
        except StopIteration:
            self._items = iter(())
        return items

    def abandon_pass(self) -> None:
        """Makes the next ticket start the iterable afresh, even if it would follow the previous one."""
        self._expected = None

    def state_after(self, ticket: Ticket, items: int) -> LaneState | None:
        """Returns what to tell the trainer of the iterable's state, now that the ticket has had its items."""
        return self._checkpointer.take(
            self._lane, ticket.epoch, ticket.step + 1, ended=items < ticket.real_rows
        )

    def _catch_up(self, ticket: Ticket) -> None:
        for back in range(ticket.ids[0] - self.count, 0, -1):
            ticket.replay(back)
            self._next(ticket)

    def _begin_row(self, ticket: Ticket, row: int) -> None:
        ticket.begin(row)

    def _next(self, ticket: Ticket) -> Any:
        global _current
        try:
            if self._items is None:
                _current = Lane(self._lane, self._lanes, ticket.epoch)
                self._items = self._checkpointer.iterate(self._start(), self._saved)
            item = next(self._items)
        finally:
            self.count += 1
        return self._finish(item) if self._finish else item
