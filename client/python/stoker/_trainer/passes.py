"""Passes whose tickets come from Python: from a user's sampler, or for the lanes of an iterable."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from .._client import BatchData, Session

Order = dict[str, Any]
"""The arguments of Session.post."""


class OrderedPass(Iterator[BatchData]):
    """Keeps at most `depth` of the orders pending, and gives their batches.

    The session must have nothing pending. After StillWaiting, `next` can be called again.
    """

    def __init__(self, session: Session, orders: Iterator[Order], depth: int | None = None) -> None:
        self._session = session
        self._orders = orders
        self._depth = depth or session.capacity
        self._pending: deque[Order] = deque()
        self.taken: Order = {}
        """The order of the latest batch."""
        self._failure: Exception | None = None

    def top_up(self) -> None:
        """Posts as many orders as there is room for. It never waits."""
        while len(self._pending) < self._depth and self._failure is None and self._session.has_room():
            try:
                order = next(self._orders, None)
                if order is None:
                    return
                self._session.post(**order)
                self._pending.append(order)
            except Exception as error:
                # The batches before a sampler's error come first.
                self._failure = error

    def is_spent(self) -> bool:
        """Whether it has given every batch. It cannot go on after this."""
        return not self._pending and self._failure is None and next(self._orders, None) is None

    def __next__(self) -> BatchData:
        if not self._pending and self._failure is None:
            self._session.await_room()
        self.top_up()
        if not self._pending:
            raise self._failure or StopIteration
        data = self._session.take()
        self.taken = self._pending.popleft()
        return data


def _lane_orders(
    live: set[int], posted: deque[int], lanes: int, rows: int, turn: int, extra: Order
) -> Iterator[Order]:
    while live:
        step, lane = divmod(turn, lanes)
        if lane in live:
            posted.append(turn)
            ids = range(step * rows, (step + 1) * rows)
            yield {"ids": ids, "step": step, "position": (lane << 48) + ids[0], "lane": lane, **extra}
        turn += 1


class LanePass(Iterator[tuple[BatchData, Any]]):
    """Takes a batch from each lane in turn, until all have ended. Lane n runs in worker n.

    `unpack` gives a batch's contents, or None for a lane's end. `extra` goes to every Session.post.
    `turn` is just after the last batch given, counting the turns of lanes that have ended too. A pass
    that is started with it goes on from there.
    """

    def __init__(
        self,
        session: Session,
        unpack: Callable[[BatchData], Any],
        *,
        rows: int,
        epoch: int,
        depth: int | None = None,
        turn: int = 0,
        **extra: Any,
    ) -> None:
        self.turn = turn
        self._unpack = unpack
        self._lanes = session.workers
        self._live = set(range(self._lanes))
        self._posted: deque[int] = deque()
        orders = _lane_orders(self._live, self._posted, self._lanes, rows, turn, {"epoch": epoch, **extra})
        self._batches = OrderedPass(session, orders, depth)

    def top_up(self) -> None:
        self._batches.top_up()

    def __next__(self) -> tuple[BatchData, Any]:
        while self._live:
            data = next(self._batches)
            turn = self._posted.popleft()
            if turn % self._lanes not in self._live:
                continue
            contents = self._unpack(data)
            if contents is not None:
                self.turn = turn + 1
                return data, contents
            self._live.remove(turn % self._lanes)
        raise StopIteration
