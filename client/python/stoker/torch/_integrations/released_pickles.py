"""Lets the loaders that the first release pickled load. None of them had a pass under way."""

from typing import Any

from ..._compat.released_pickles import Attributes, alias
from .._state.progress import Progress
from .._trainer.queues import QueuePool
from .prepare import prepare
from .seeded import SeededLoader


class _ReleasedSeededLoader(SeededLoader):
    def _agree_on_seed(self) -> None:
        """Leaves the broadcast to the first pass, since not every rank need load the pickle."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        old = state["_epochs"]
        super().__init__(old._loader, old._seed, old._shard, old.shares._packed)
        self.load_state_dict({**self.state_dict(), "epoch": old._epoch, "place": old._place})
        self.sampler, self._seed_is_agreed = state["sampler"], old._agreed
        self.__class__ = SeededLoader  # type: ignore[assignment]


alias("torch._prepare", prepare=prepare)
alias("torch._progress", Progress=Progress)
alias("torch._seeded", SeededLoader=_ReleasedSeededLoader, _SeededEpochs=Attributes)
alias("torch._shares", Shares=Attributes)
alias("torch._workers", Workers=QueuePool)
