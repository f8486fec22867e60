"""Wraps a loader as Accelerate wants one: its batches are on the device, and its last batch is announced."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from ..._shared.errors import StillWaiting
from ..._state.rank_states import state_for_caller
from ..._trainer.handover import BatchIterator, Offer, assignment, locked, offer_of, take_from
from ..._trainer.loader import Loader
from .._state.progress import length
from .seeded import SeededLoader

_END = object()


class _PassStatus:
    """A pass's status, from which Accelerate ends a gradient accumulation and trims gather_for_metrics."""

    end_of_dataloader = False
    remainder = -1


class _AcceleratedIterator(BatchIterator):
    """One pass. Accelerate knows of it from its first `next` until it ends or is dropped."""

    _batches: Any = None
    _status: _PassStatus | None = None
    """None before the pass has begun, and once it is closed."""

    def __init__(self, owner: AcceleratedLoader) -> None:
        self._stoker_lock = owner._stoker_lock
        self._owner = owner
        self._asked = 0
        self._steps: int | None = None
        """For a loader with a length, the number of this pass's batches. `_asked` counts those so far."""
        self._held: list[Any] = []
        """For any other loader, the next batch and the state after it, until the following one has come."""

    def _begin(self) -> None:
        owner, loader = self._owner, self._owner._loader
        owner._lagging_state = None
        self._to_skip, owner._to_skip = owner._to_skip, 0
        if self._to_skip and not loader._iterable:
            loader._epochs.seek_step(self._to_skip)
            self._to_skip = 0
        self._batches = iter(loader)
        self._counted = not loader._iterable and length(loader) is not None
        self._status = _PassStatus()
        owner._accelerator.gradient_state._add_dataloader(self._status)

    def _prepare(self) -> Offer:
        if self._batches is None:
            self._begin()
        if (status := self._status) is None:
            raise StopIteration
        try:
            (batch, commit), last = self._next_counted() if self._counted else self._next_held()
        except StopIteration:
            self._owner._lagging_state = None
            self.close()
            raise
        status.end_of_dataloader = last
        if last and (rows := self._owner._tail_rows()) is not None:
            status.remainder = rows
        batch, accelerator = self._owner._adapt(batch), self._owner._accelerator
        if accelerator.device_placement:
            send = import_module("accelerate.utils").send_to_device
            batch = send(batch, accelerator.device, non_blocking=accelerator.non_blocking)
        return batch, commit

    def _next_counted(self) -> tuple[Offer, bool]:
        """Returns the next batch's offer, and whether the loader's length makes it the last."""
        try:
            offer = offer_of(self._batches)
        except Exception:
            self._asked += 1
            raise
        self._asked += 1
        if self._steps is None:
            # The position is still where the pass began.
            self._steps = len(self._owner._loader) - self._owner._loader._epochs.step
        return offer, self._asked == self._steps

    def _next_held(self) -> tuple[Offer, bool]:
        """Returns the same for a loader without a length, which must be read one batch ahead to tell."""
        owner = self._owner
        if not self._held:
            if self._to_skip:
                take_from(self._batches)
                self._to_skip -= 1
                raise StillWaiting
            batch, commit = offer_of(self._batches)
            owner._lagging_state = owner._loader.state_dict()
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
        return (batch, assignment(owner, _lagging_state=state)), following is _END

    def _check(self) -> None:
        # A loader that was read ahead may have ended its own pass. Moving it clears `_lagging_state`.
        if self._owner._lagging_state is None:
            self._batches._check()

    def close(self) -> None:
        """Ends the pass, and tells Accelerate so."""
        if self._batches is None:
            self._batches = ()  # This keeps the pass from beginning later.
        status, self._status = self._status, None
        if status is not None:
            self._owner._accelerator.gradient_state._remove_dataloader(status)

    __del__ = close


class AcceleratedLoader:
    """A loader that was prepared for an Accelerator. It is not a DataLoader, which Accelerate would replace.

    `adapt` is applied to each batch. `tail_rows` returns the number of real rows of all ranks in the last
    step if they come before all padding, and else None.
    """

    def __init__(
        self,
        loader: Loader | SeededLoader,
        accelerator: Any,
        adapt: Callable[[Any], Any],
        tail_rows: Callable[[], int | None],
    ) -> None:
        self.batch_size = loader.batch_size
        self._stoker_lock = loader._stoker_lock
        self._loader = loader
        self._accelerator = accelerator
        self._adapt = adapt
        self._tail_rows = tail_rows
        self._to_skip = 0
        self._lagging_state: dict[str, Any] | None = None
        """The state that the user sees, while the loader has been read one batch further."""

    def __iter__(self) -> Iterator[Any]:
        return _AcceleratedIterator(self)

    def _skip(self, batches: int) -> None:
        """Makes the next pass, which must start an epoch, leave out its first batches."""
        self._to_skip = batches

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
        return None if loader._iterable or loader._session.is_stream else range(loader._session.count)

    @property
    @locked
    def epoch(self) -> int:
        """The epoch of the pass under way, or else of the next pass."""
        return int(self._lagging_state["epoch"]) if self._lagging_state else self._loader.epoch

    @locked
    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch, and ends the pass under way."""
        self._loader.set_epoch(epoch)
        self._lagging_state = None

    @locked
    def state_dict(self) -> dict[str, Any]:
        """Returns the position just after the last batch handed out, as Loader.state_dict does."""
        return state_for_caller(dict(self._lagging_state or self._loader.state_dict()))

    @locked
    def load_state_dict(
        self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]], strict: bool = True
    ) -> None:
        """Makes the next pass resume from a `state_dict`. `strict` is as for Loader.load_state_dict."""
        self._loader.load_state_dict(state, strict)
        self._lagging_state = None

    def __getattr__(self, name: str) -> Any:
        # skip_first_batches asks for one of these, to build a loader of torch's from it.
        if name in ("sampler", "batch_sampler", "drop_last"):
            raise AttributeError(
                f"a prepared loader has no {name}. In place of skip_first_batches, which would load without "
                "Stoker, call accelerator.register_for_checkpointing(loader): load_state then resumes it"
            )
        raise AttributeError(f"a prepared loader has no attribute {name!r}")
