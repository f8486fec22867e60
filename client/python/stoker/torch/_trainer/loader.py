"""The DataLoader itself: torch's arguments and checks, with Stoker's iterator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

import torch.utils.data

from ..._client import LoaderLock
from ..._state.provenance import Provenance
from ..._trainer.handover import locked
from .._integrations.lightning import go_past_finished_pass, is_resuming
from .._state.progress import Progress
from .._state.sampler_rng_state import SamplerRngState
from .._workers.job import Recipe
from .folder import Folder, log
from .in_process import InProcessIterator
from .iterator import LoaderIterator
from .options import check_options
from .queues import Workers

Sample = TypeVar("Sample", covariant=True)


class DataLoader(torch.utils.data.DataLoader[Sample]):
    """torch's DataLoader, on workers that Stoker's daemon supervises.

    Random draws are seeded per sample, and the dataset must survive cloudpickle. With `native`, a torchvision
    ImageFolder whose transforms all have native ops runs on those. `multiprocessing_context` has no effect.

    `restarts` is how many worker deaths, stalls and daemon losses to heal in each pass. `on_error="skip"`
    puts another sample in the row of a bad one, up to `max_errors` in each pass: a count, or a fraction.
    """

    __module__ = "stoker.torch"

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        native: bool = True,
        restarts: int = 0,
        on_error: Literal["raise", "skip"] = "raise",
        max_errors: float = 0.01,
    ) -> None:
        super().__init__(
            dataset,
            batch_size=batch_size,
            shuffle=shuffle,
            sampler=sampler,
            batch_sampler=batch_sampler,
            num_workers=num_workers,
            collate_fn=collate_fn,
            pin_memory=pin_memory,
            drop_last=drop_last,
            timeout=timeout,
            worker_init_fn=worker_init_fn,
            multiprocessing_context=multiprocessing_context,
            generator=generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
        )
        # torch takes it as an argument only from 2.6.
        self.in_order = in_order
        self.native = native
        self.restarts = restarts
        self.on_error = on_error
        self.max_errors = max_errors
        check_options(self)
        self._stoker_workers = Workers()
        self._stoker_progress = Progress()
        iterable = isinstance(self.dataset, torch.utils.data.IterableDataset)
        self._stoker_provenance = Provenance(
            self.dataset, iterable, SamplerRngState(self).samplers, resplits=False, own_share=True
        )

    @property
    def _stoker_lock(self) -> LoaderLock:
        return self._stoker_progress.lock

    def __iter__(self) -> Any:
        return self._stoker_lock.call(super().__iter__)

    @locked
    def state_dict(self) -> dict[str, Any]:
        """Plain JSON that points just after the last batch that the newest pass has handed out."""
        return {**self._stoker_progress.save(self), "fell_back": self._stoker_workers.fell_back}

    @locked
    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """The next pass goes on from the state. Raises SpecError, with what differs, if that cannot be exact.

        Without `strict`, another dataset, sampler or world size is only a warning.

        The samplers, and a generator that they or the loader were given, are restored. The global
        generators are left alone.
        """
        self._stoker_progress.restore(self, state, strict)
        self._iterator = None
        if state.get("fell_back"):
            self._stoker_workers.fall_back(Folder.of(Recipe.of(self, 1, 0)))
        if is_resuming():
            go_past_finished_pass(self, state)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this just before it copies a loader's arguments into one of torch's."""
        log.warning(
            "stoker: Accelerate replaces this loader by torch's own. To load with Stoker, call "
            "stoker.torch.prepare(loader, accelerator) in place of accelerator.prepare(loader)"
        )
        return False

    def _get_iterator(self) -> Any:
        check_options(self)
        if self.num_workers == 0:
            return InProcessIterator(self, self._stoker_progress)
        return LoaderIterator(self, self._stoker_workers, self._stoker_progress)
