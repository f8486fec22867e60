"""The iterator of a DataLoader with num_workers=0."""

import itertools
from collections.abc import Iterator
from typing import Any

from torch.utils.data import IterableDataset, IterDataPipe
from torch.utils.data._utils.pin_memory import pin_memory
from torch.utils.data.dataloader import _SingleProcessDataLoaderIter

from ..._client import call_interruptibly
from ..._trainer.handover import BatchIterator, Offer, assignment
from .._state.progress import Progress, Seeds
from .._state.replay import ReplayableReader
from .._state.sampler_rng_state import SamplerRngState
from .steps import batches_of


class InProcessIterator(BatchIterator, _SingleProcessDataLoaderIter):
    """torch's own iterator, which also keeps a record from which the pass can be resumed."""

    def __init__(self, loader: Any, progress: Progress) -> None:
        self._stoker_lock = progress.lock
        self._progress = progress
        self._iterable = isinstance(loader.dataset, IterableDataset)

        def start() -> Iterator[Any]:
            if self._iterable:
                return self._start_iterable(loader)
            _SingleProcessDataLoaderIter.__init__(self, loader)
            return batches_of(self._sampler_iter, self._auto_collation)

        self._record: Any = progress.begin(loader)
        self._epoch = progress.epoch
        self._position = self._record.position
        self._keys: Any = None
        self._unfetched: list[Any] = []
        """The keys of a batch whose fetching was interrupted."""
        resumed = self._record.reads > 0
        self._reader = ReplayableReader(start, self._record, SamplerRngState(loader), ahead=0)
        if not resumed:
            progress.seeds = Seeds(self._base_seed, 1)

    def _start_iterable(self, loader: Any) -> Iterator[Any]:
        """Returns the batches from the first on. Those before the iterable's saved state are placeholders."""

        def start(dataset: Any) -> Any:
            _SingleProcessDataLoaderIter.__init__(self, loader)
            return self._dataset_fetcher.dataset_iter

        (saved,) = self._record.lane_states.at(self._epoch, self._record.position)
        # torch's iterator draws a 64-bit base seed, and another seed for a datapipe.
        seeds = 0 if loader.generator is not None else 1 + isinstance(loader.dataset, IterDataPipe)
        samples = self._progress.checkpointer.iterate(loader.dataset, saved, start, own_draws=2 * seeds)
        self._dataset_fetcher.dataset_iter = samples
        # An iterable has no sampler to replay, so its own batches are replayed.
        batches = zip(map(self._dataset_fetcher.fetch, self._sampler_iter), strict=False)
        return itertools.chain(itertools.repeat((None,), saved.step), batches) if saved else batches

    def _prepare(self) -> Offer:
        batch = _SingleProcessDataLoaderIter.__next__(self)
        if self._iterable and self._position == 1:
            self._progress.note_first_batch(batch)
        return batch, assignment(self._record, position=self._position, keys=self._keys, asked=True)

    def _next_data(self) -> Any:
        try:
            batch = self._read()
        except StopIteration:
            self._record.ended = self._record.asked = True
            raise
        except Exception:
            # As with workers, the pass goes on after the batch that failed.
            self._unfetched.clear()
            self._position += 1
            raise
        self._position += 1
        return pin_memory(batch) if self._pin_memory else batch

    def _read(self) -> Any:
        if self._iterable:
            (batch,) = next(self._reader)
            ended = self._dataset_fetcher.ended
            self._record.lane_states.add(
                self._progress.checkpointer.take(0, self._epoch, self._position + 1, ended)
            )
            return batch
        if not self._unfetched:
            self._unfetched.append(next(self._reader))
        keys = self._keys = self._unfetched[0]
        # Unlike an iterable, a map-style dataset can be asked again, so signals need not wait for it.
        batch = call_interruptibly(self._dataset_fetcher.fetch, keys if self._auto_collation else keys[0])
        self._unfetched.clear()
        return batch
