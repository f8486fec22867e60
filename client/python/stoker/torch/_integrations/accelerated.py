"""A loader as Accelerate wants one: its batches on the device, and its last batch announced."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..._shared.errors import StillWaiting
from ..._trainer.handover import BatchIterator, Offer, assignment, locked, offer_of, take_from
from ..._trainer.loader import Loader
from .._state.progress import length
from .seeded import SeededLoader

_END = object()


@dataclass(eq=False)
class _Pass:
    """What Accelerate reads, to end an accumulation early and to trim what gather_for_metrics gives."""

    end_of_dataloader: bool = False
    remainder: int = -1


class _AcceleratedIterator(BatchIterator):
    """Accelerate knows of the pass from its first `next` until it ends or is dropped."""

    def __init__(self, owner: AcceleratedLoader) -> None:
        self._stoker_lock = owner._stoker_lock
        self._owner = owner
        self._announced: _Pass | None = None
        self._batches: Any = None
        self._closed = False
        self._skipped = 0
        """How many batches of an iterable are still to be left out."""
        self._counted = False
        """Whether the loader knows its number of batches."""
        self._asked = 0
        self._steps: int | None = None
        """If it does: how many this pass has, of which `_asked` have been given or have failed."""
        self._held: list[Any] = []
        """If not: the next batch and the state after it. It waits until the one after it has come."""

    def _begin(self) -> None:
        owner, loader = self._owner, self._owner._loader
        owner._behind = None
        self._skipped, owner._skipped = owner._skipped, 0
        if self._skipped and not loader._iterable:
            owner._move_past(self._skipped)
            self._skipped = 0
        self._batches = iter(loader)
        self._counted = not loader._iterable and length(loader) is not None
        self._announced = _Pass()
        owner._accelerator.gradient_state._add_dataloader(self._announced)

    def _prepare(self) -> Offer:
        if self._closed:
            raise StopIteration
        if self._batches is None:
            self._begin()
        try:
            (batch, commit), last = self._next_counted() if self._counted else self._next_held()
        except StopIteration:
            self._owner._behind = None
            self.close()
            raise
        assert self._announced is not None
        self._announced.end_of_dataloader = last
        if last:
            self._announced.remainder = self._owner._tail_rows()
        return self._owner._adapt(batch), commit

    def _next_counted(self) -> tuple[Offer, bool]:
        """The next batch's offer, and whether it is the last."""
        try:
            offer = offer_of(self._batches)
        except Exception:
            self._asked += 1
            raise
        self._asked += 1
        if self._steps is None:
            # The position is still where the pass began.
            self._steps = len(self._owner._loader) - self._owner._steps_done()
        return offer, self._asked == self._steps

    def _next_held(self) -> tuple[Offer, bool]:
        owner = self._owner
        if not self._held:
            if self._skipped:
                take_from(self._batches)
                self._skipped -= 1
                raise StillWaiting
            batch, commit = offer_of(self._batches)
            owner._behind = owner._loader.state_dict()
            commit()
            self._held = [batch, owner._loader.state_dict()]
        batch, state = self._held
        if batch is _END:
            raise StopIteration
        try:
            following = take_from(self._batches)
        except StopIteration:
            following = _END
        self._held = [following, owner._loader.state_dict()]
        return (batch, assignment(owner, _behind=state)), following is _END

    def _check(self) -> None:
        # A loader that has been read ahead may have ended its own pass. Moving it forgets `_behind`.
        if self._owner._behind is None:
            self._batches._check()

    def close(self) -> None:
        self._closed = True
        announced, self._announced = self._announced, None
        if announced is not None:
            self._owner._accelerator.gradient_state._remove_dataloader(announced)

    __del__ = close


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
        self._stoker_lock = loader._stoker_lock
        self._loader = loader
        self._accelerator = accelerator
        self._adapt = adapt
        self._tail_rows = tail_rows
        self._skipped = 0
        self._behind: dict[str, Any] | None = None
        """The state, while an iterable has been read one batch further."""

    def __iter__(self) -> Iterator[Any]:
        return _AcceleratedIterator(self)

    def _move_past(self, batches: int) -> None:
        """Moves a loader that is at the start of an epoch past that many batches."""
        state = self._loader.state_dict()
        if "place" in state:
            state["place"] = batches
        else:
            state["position"] = min(batches * self._global_batch(), state["carry"] + state["samples"])
        self._loader.load_state_dict(state)

    def _steps_done(self) -> int:
        state = self._loader.state_dict()
        return int(state["place"] if "place" in state else -(-state["position"] // self._global_batch()))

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
    @locked
    def epoch(self) -> int:
        return int(self._behind["epoch"]) if self._behind else self._loader.epoch

    @locked
    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)
        self._behind = None

    @locked
    def state_dict(self) -> dict[str, Any]:
        return dict(self._behind or self._loader.state_dict())

    @locked
    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        self._loader.load_state_dict(state, strict)
        self._behind = None

    def __getattr__(self, name: str) -> Any:
        # skip_first_batches asks for one of these, to build a loader of torch's from it.
        if name in ("sampler", "batch_sampler", "drop_last"):
            raise AttributeError(
                f"a prepared loader has no {name}. In place of skip_first_batches, which would load without "
                "Stoker, call accelerator.register_for_checkpointing(loader): load_state then resumes it"
            )
        raise AttributeError(f"a prepared loader has no attribute {name!r}")
