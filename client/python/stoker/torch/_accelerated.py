"""A loader as Accelerate wants one: its batches on the device, and its last batch announced."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._loader import Loader
from ._progress import length
from ._seeded import SeededLoader

_END = object()


@dataclass(eq=False)
class _Pass:
    """What Accelerate reads, to end an accumulation early and to trim what gather_for_metrics gives."""

    end_of_dataloader: bool = False
    remainder: int = -1


class AcceleratedLoader:
    """It is no DataLoader, so Accelerate leaves it alone.

    `adapt` is applied to each batch. `tail_rows` gives the real rows of all ranks in the last step, where
    they come before all padding, and else -1.
    """

    def __init__(
        self,
        loader: Loader | SeededLoader,
        accelerator: Any,
        adapt: Callable[[Any], Any],
        tail_rows: Callable[[], int],
    ) -> None:
        self.batch_size = loader.batch_size
        self._loader = loader
        self._accelerator = accelerator
        self._adapt = adapt
        self._tail_rows = tail_rows
        self._skipped = 0
        self._behind: dict[str, Any] | None = None
        """The state, while an iterable has been read one batch further."""

    def __iter__(self) -> Iterator[Any]:
        skipped, self._skipped = self._skipped, 0
        batches = self._of_iterable(skipped) if self._loader._iterable else self._counted(skipped)
        current = _Pass()
        self._accelerator.gradient_state._add_dataloader(current)
        try:
            for batch, last in batches:
                current.end_of_dataloader = last
                if last:
                    current.remainder = self._tail_rows()
                yield self._adapt(batch)
        finally:
            self._accelerator.gradient_state._remove_dataloader(current)

    def _counted(self, skipped: int) -> Iterator[tuple[Any, bool]]:
        """Each batch, and whether it is the last."""
        loader = self._loader
        if skipped:
            state = loader.state_dict()
            if "place" in state:
                state["place"] = skipped
            else:
                state["position"] = min(skipped * self._global_batch(), state["carry"] + state["samples"])
            loader.load_state_dict(state)
        if length(loader) is None:
            yield from self._of_iterable(0)
            return
        left = None
        for batch in loader:
            if left is None:
                state = loader.state_dict()
                done = state["place"] if "place" in state else -(-state["position"] // self._global_batch())
                left = len(loader) - done + 1
            left -= 1
            yield batch, left == 0

    def _of_iterable(self, skipped: int) -> Iterator[tuple[Any, bool]]:
        """Where nothing tells the last batch but that none follows."""
        self._behind = None
        batches = itertools.islice(self._loader, skipped, None)
        batch = next(batches, _END)
        while batch is not _END:
            self._behind = self._loader.state_dict()
            following = next(batches, _END)
            yield batch, following is _END
            batch = following
        self._behind = None

    def _global_batch(self) -> int:
        assert isinstance(self._loader, Loader)
        return self._loader._global_batch()

    def _skip(self, batches: int) -> None:
        """The next pass, which is to start an epoch, leaves out that many."""
        self._skipped = batches

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    @property
    def dataset(self) -> Any:
        """A DataLoader's dataset, or the ids of a Loader's samples."""
        loader = self._loader
        if isinstance(loader, SeededLoader):
            return loader.dataset
        return None if loader._iterable else range(loader._session.count)

    @property
    def epoch(self) -> int:
        return int(self._behind["epoch"]) if self._behind else self._loader.epoch

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)
        self._behind = None

    def state_dict(self) -> dict[str, Any]:
        return dict(self._behind or self._loader.state_dict())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._loader.load_state_dict(state)
        self._behind = None

    def __getattr__(self, name: str) -> Any:
        # skip_first_batches asks for one of these, to build a loader of torch's from it.
        if name in ("sampler", "batch_sampler", "drop_last"):
            raise AttributeError(
                f"a prepared loader has no {name}. In place of skip_first_batches, which would load without "
                "Stoker, call accelerator.register_for_checkpointing(loader): load_state then resumes it"
            )
        raise AttributeError(f"a prepared loader has no attribute {name!r}")
