"""Runs an iterable dataset in a worker. Each running copy of the iterable is called a lane."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .._shared.iterables import TRIAL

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
    """Gives each of a lane's tickets the iterable's next items.

    A ticket that does not follow the previous one, as in a new pass or after a restart or a resume, starts
    the iterable afresh. The items before the ticket's own are then made again, with their seeds, and dropped.
    """

    def __init__(self, start: Callable[[], Iterable[Any]], lane: int, lanes: int) -> None:
        self._start = start
        self._lane = lane
        self._lanes = lanes
        self._items: Iterator[Any] | None = None
        self._expected: tuple[int, int, bool] | None = None

    def read(self, ticket: Ticket, into: list[Any] | None = None) -> list[Any]:
        """Returns an item for each row, made with that row's seed, or fewer if the iterable ends."""
        items = [] if into is None else into
        trial = ticket.payload == TRIAL
        follows = self._expected == (ticket.epoch, ticket.step, trial)
        self._expected = (ticket.epoch, ticket.step + 1, trial)
        try:
            if not follows:
                self._items = None
                for back in range(ticket.ids[0], 0, -1):
                    ticket.replay(back)
                    next(self._items or self._begin(ticket))
            for row in range(ticket.real_rows):
                ticket.begin(row)
                items.append(next(self._items or self._begin(ticket)))
        except StopIteration:
            self._items = iter(())
        return items

    def _begin(self, ticket: Ticket) -> Iterator[Any]:
        global _current
        _current = Lane(self._lane, self._lanes, ticket.epoch)
        # A chain is always true, which an iterator with a __len__ need not be.
        self._items = itertools.chain(self._start())
        return self._items
