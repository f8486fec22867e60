"""A user's sampler, as client/src/order reads it."""

import itertools
import numbers
from collections.abc import Iterable, Iterator
from typing import Any


def sampler_rank(samplers: Iterable[Any]) -> int:
    """Returns the rank of the first DistributedSampler among these, or 0 if there is none."""
    ranks = (getattr(sampler, "rank", 0) for sampler in samplers if hasattr(sampler, "num_replicas"))
    return next((int(rank) for rank in ranks if isinstance(rank, numbers.Integral)), 0)


class UserSampler:
    """A Loader's sampler, or with `batched` its batch sampler. C++ keeps its position."""

    def __init__(self, sampler: Any, batched: bool) -> None:
        self.batched = batched
        self.nested = (sampler, getattr(sampler, "sampler", None))
        """The sampler, and the one that it wraps or None."""
        self.distributed = any(hasattr(each, "num_replicas") for each in self.nested)
        self._forwarded_epoch = 0

    def __len__(self) -> int:
        return len(self.nested[0])

    def begin(self, epoch: int) -> tuple[Iterator[Any], int]:
        """Returns an iterator over the epoch's items, and the rank whose random draws they get."""
        self.forward_epoch(epoch, always=False)
        # The chain puts off the call of __iter__, so that its error is reported like any later one.
        return itertools.chain(self.nested[0]), sampler_rank(self.nested)

    def forward_epoch(self, epoch: int, always: bool) -> None:
        """Calls the sampler's set_epoch. Unless `always`, an epoch that the user has set on it is kept."""
        sampler = next((each for each in self.nested if hasattr(each, "set_epoch")), None)
        if sampler is not None and (
            always or getattr(sampler, "epoch", self._forwarded_epoch) == self._forwarded_epoch
        ):
            sampler.set_epoch(epoch)
            self._forwarded_epoch = epoch
