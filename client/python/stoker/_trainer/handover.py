"""Hands a loader's batch over in such a way that no signal and no other thread can lose it or get it twice.

A batch is first *offered*: it is taken from the queue and assembled, under the loader's lock and with signal
handlers deferred. The handlers then run. If one raises, the offer is kept for the next call, and a state that
one saves still lies before the batch. Only after that does C++ *commit* the offer, which moves the loader's
position, and return the batch. A native queue's offers run no Python code, so nothing is deferred for them.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from .._client import LoaderLock, next_batch, run_signal_handlers
from .._shared.errors import StillWaiting

Commit = Callable[[], object]
"""Moves a position. It must run no Python code, since a signal handler could interrupt that."""

Offer = tuple[Any, Commit]

_Result = TypeVar("_Result")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def assignment(target: object, **values: Any) -> Commit:
    """Returns a commit that sets these attributes of the target."""
    return functools.partial(vars(target).update, values)


NO_COMMIT: Commit = tuple
"""A commit that does nothing. It is a built-in, so calling it runs no Python code."""


def locked(method: _Method) -> _Method:
    """Runs a method under its object's `_stoker_lock`, with signal handlers deferred."""

    @functools.wraps(method)
    def run(self: Any, *arguments: Any, **options: Any) -> Any:
        return self._stoker_lock.call(functools.partial(method, self, *arguments, **options))

    return cast(_Method, run)


def wait_for(attempt: Callable[[], _Result]) -> _Result:
    """Calls `attempt` until it does not raise StillWaiting. Signal handlers run between the calls."""
    while True:
        try:
            return attempt()
        except StillWaiting:
            pass
        run_signal_handlers()


class BatchIterator(Iterator[Any]):
    """The base of every iterator that users get. Each batch goes to exactly one caller of `next`."""

    __next__ = next_batch

    _stoker_lock: LoaderLock
    # binding/handover.cpp keeps these: the offer that waits, whether `_prepare` is running, and whether an
    # interrupt has ended it for good.
    _offer: Offer | Exception | None = None
    _busy = False
    _broken = False

    def _prepare(self) -> Offer:
        """Takes the next batch, and leaves the position where it is.

        It raises StillWaiting instead of a long wait, and StopIteration at the end. If it raises an error
        instead of a batch, the position stays before that batch until a later one is handed over.
        """
        raise NotImplementedError

    def _check(self) -> None:
        """Raises Error if the loader has been moved since the last batch was prepared."""


def offer_of(batches: Iterator[Any]) -> Offer:
    """Returns the next offer of an iterator that only the caller reads. The caller must commit it."""
    if isinstance(batches, BatchIterator):
        return batches._stoker_lock.call(batches._prepare)
    return next(batches), NO_COMMIT


def take_from(batches: Iterator[Any]) -> Any:
    """Commits the result of `offer_of` and returns its batch, for a caller that keeps its own position."""
    batch, commit = offer_of(batches)
    commit()
    return batch
