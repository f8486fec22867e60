"""Runs an iterable under torch's own seeding, for a loader that `install` or TrainerMixin has taken over.

Such an iterable may shuffle alike in all workers, from a seed that it or `worker_init_fn` has set, and then
keep a share for each. Seeding every sample would make the shuffles differ, and so lose and repeat samples.
"""

from __future__ import annotations

import pickle
import random
import zlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ..._shared.iterables.draw_counts import generator_indices
from ..._shared.iterables.state import LaneState
from ..._workers.lane import LaneRunner

if TYPE_CHECKING:
    from ..._worker import Ticket
    from .config import WorkerConfig

_TORCH_INITIAL_SEED = slice(0, 8)


class UnseededLane(LaneRunner):
    """A lane that does not seed its samples. Make it after the worker's seeding and `worker_init_fn`."""

    def __init__(
        self, start: Callable[[], Iterable[Any]], lane: int, lanes: int, config: WorkerConfig
    ) -> None:
        super().__init__(start, lane, lanes)
        self._config = config
        self._initial_torch_state = torch.get_rng_state()
        states = (
            pickle.dumps(random.getstate()),
            pickle.dumps(np.random.get_state(legacy=False)),
            self._initial_torch_state.numpy().tobytes(),
        )
        self._initial_digests = list(map(zlib.crc32, states))
        self._indices = generator_indices()
        self._has_drawn = False

    def state_after(self, ticket: Ticket, items: int) -> LaneState | None:
        """Returns a state only for healing, and only until the pass has drawn a random number.

        The dataset's state does not include the global generators, so it is not enough after a draw.
        """
        self._has_drawn = self._has_drawn or not self._config.heals or generator_indices() != self._indices
        return None if self._has_drawn else super().state_after(ticket, items)

    def _catch_up(self, ticket: Ticket) -> None:
        if self._config.heals and ticket.epoch != self._config.first_epoch:
            self._seed_later_pass(ticket.epoch)
        self._indices, self._has_drawn = generator_indices(), False
        while self.count < ticket.ids[0]:
            samples = []
            for _ in range(ticket.real_rows):
                ticket.mark_sample(self.count)
                samples.append(self._next(ticket))
            # collate_fn draws from the same generators.
            if not self._config.has_stock_collate():
                self._config.collate_fn(samples if self._config.batched else samples[0])

    def _begin_row(self, ticket: Ticket, row: int) -> None:
        ticket.mark(row)

    def _seed_later_pass(self, epoch: int) -> None:
        """Seeds the global generators for a later pass of persistent workers.

        A replacement worker cannot go on from the draws of earlier passes, so each pass gets its own seeds.
        Workers whose generators began alike stay alike.
        """
        for_python, for_numpy, for_torch = (
            zlib.crc32(b"%d" % epoch, digest) for digest in self._initial_digests
        )
        random.seed(for_python)
        np.random.seed(for_numpy)
        state = torch.Generator().manual_seed(for_torch).get_state()
        state[_TORCH_INITIAL_SEED] = self._initial_torch_state[_TORCH_INITIAL_SEED]
        torch.set_rng_state(state)
