"""The DataLoader itself: torch's arguments and checks, with Stoker's iterator."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

import torch.utils.data
from torch.utils.data import IterableDataset

from ..._client import LoaderLock
from ..._shared.errors import warn
from ..._state.provenance import Provenance
from ..._trainer.callers import is_resuming
from ..._trainer.handover import locked
from ...sources import Source
from .._integrations.lightning import go_past_finished_pass
from .._state.progress import Progress
from .._state.sampler_rng_state import SamplerRngState
from .._workers.config import WorkerConfig
from .explanation import explain
from .folder import NativeFolder
from .in_process import InProcessIterator
from .installation import installed_options
from .iterator import LoaderIterator
from .options import Options
from .queues import QueuePool

Sample = TypeVar("Sample", covariant=True)


class DataLoader(torch.utils.data.DataLoader[Sample]):
    """A replacement for torch's DataLoader that reports stuck or dead workers, and can resume mid-epoch.

    It takes torch's arguments, and gives the same batches in the same order. Random draws are seeded for each
    sample. Workers are copies of the trainer, unless `multiprocessing_context` is "spawn" or "forkserver".

    With `native`, the workers' calls of Pillow and torchvision run on native kernels, and a torchvision
    ImageFolder runs wholly in C++ if all its transforms have native ops. `restarts` is how many worker
    deaths, stalls and daemon losses to survive in each pass. `on_error="skip"` replaces a bad sample by
    another, up to `max_errors` in each pass: a count, or a fraction of the dataset.
    """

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
        if isinstance(dataset, Source):
            raise TypeError("a DataLoader takes a torch dataset: give a source of Stoker's to stoker.Loader")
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
        Options.of(self, {}).check(self)
        self._stoker_workers = QueuePool()
        self._stoker_progress = Progress()
        # The description must be of the dataset as it is at this point.
        _ = self._stoker_provenance

    @functools.cached_property
    def _stoker_provenance(self) -> Provenance:
        # A loader that the first release pickled has none, and gets it at its first use.
        iterable, samplers = isinstance(self.dataset, IterableDataset), SamplerRngState(self).samplers
        return Provenance(self.dataset, iterable, samplers, resplits=False, own_share=True)

    @property
    def _stoker_lock(self) -> LoaderLock:
        return self._stoker_progress.lock

    def __iter__(self) -> Any:
        return self._stoker_lock.call(super().__iter__)

    @locked
    def state_dict(self) -> dict[str, Any]:
        """Returns the position just after the last batch that was handed out, as plain JSON."""
        return {**self._stoker_progress.save(self), "fell_back": self._stoker_workers.fell_back}

    @locked
    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass resume from a `state_dict`. Raises SpecError if it cannot resume exactly.

        Without `strict`, another dataset, sampler or world size is only a warning. The samplers are restored,
        as is a generator that they or the loader were given. The global generators are left alone.
        """
        self._stoker_progress.restore(self, state, strict)
        self._iterator = None
        if state.get("fell_back"):
            self._stoker_workers.fall_back(NativeFolder.of(WorkerConfig(self)))
        if is_resuming():
            go_past_finished_pass(self, state)

    @locked
    def explain(self) -> str:
        """Returns text that says what runs natively, what runs in Python and why, and what each has cost."""
        return explain(self, Options.of(self, installed_options() or {}), self._stoker_workers)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this just before it copies a loader's arguments into one of torch's."""
        if installed_options() is None:
            warn(
                "Accelerate replaces this loader by torch's own. To load with Stoker, call "
                "stoker.torch.prepare(loader, accelerator) in place of accelerator.prepare(loader)"
            )
        return False

    def _get_iterator(self) -> Any:
        if self.num_workers == 0:
            Options.of(self, {}).check(self)
            return InProcessIterator(self, self._stoker_progress)
        options = Options.of(self, installed_options() or {})
        options.check(self)
        return LoaderIterator(self, options, self._stoker_workers, self._stoker_progress)
