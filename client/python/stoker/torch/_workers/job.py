"""What a DataLoader's Python workers do with a ticket."""

from __future__ import annotations

import functools
import itertools
import operator
import pickle
import random
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import (
    IterableDataset,
    IterDataPipe,
    MapDataPipe,
    Subset,
    TensorDataset,
    default_collate,
)
from torch.utils.data._utils import worker as torch_worker
from torch.utils.data.dataloader import _sharding_worker_init_fn
from torch.utils.data.graph_settings import apply_random_seed

from ..._shared.errors import SpecError, summary
from ..._shared.job_file import read_job
from ..._shared.wire import Slot, forget_sparse_tensors
from ..._workers.job import Job, Opened
from ..._workers.lane import LaneRunner
from .collate import collate_into
from .failure import Failure, name_samples
from .settings import Settings

_HEADER = struct.Struct("5q")
_CONTAINERS = (list, tuple, range, dict, np.ndarray, torch.Tensor, TensorDataset)
_serials = itertools.count()


class Header(NamedTuple):
    """The start of every ticket's payload. The batch's keys follow as a pickle, unless they are its ids."""

    serial: int
    """Of the recipe. A worker that has another loads it from `descriptor` in the process `pid`."""
    pid: int
    descriptor: int
    base_seed: int
    shared_seed: int

    def pack(self) -> bytes:
        return _HEADER.pack(*self)


@dataclass
class Recipe:
    """All that workers need of a loader. Each iterator has its own, and its workers start afresh for it."""

    serial: int
    dataset: Any
    collate_fn: Callable[[Any], Any]
    worker_init_fn: Callable[[int], None] | None
    batched: bool
    drop_last: bool
    settings: Settings

    @classmethod
    def of(cls, loader: Any, world_size: int, rank: int) -> Recipe:
        init = loader.worker_init_fn
        if isinstance(loader.dataset, (IterDataPipe, MapDataPipe)):
            init = functools.partial(_sharding_worker_init_fn, init, world_size, rank)
        batched = loader.batch_sampler is not None
        return cls(
            next(_serials), loader.dataset, loader.collate_fn, init, batched, loader.drop_last, Settings()
        )


class TorchJob(Job):
    """Answers a ticket with a tuple of one batch, a Failure, or None for the end of its lane.

    A ticket with no payload only asks for a sign of life. With `skip_among`, bad samples are replaced from
    that many.
    """

    def __init__(self, recipe: Recipe, skip_among: int | None = None) -> None:
        # A pickling error spells the way to its culprit, as in "loader.dataset.lock".
        self.loader = recipe
        self._skip_among = skip_among

    def open(self, opening: Any) -> Opened:
        # A count also limits the ids, which a dataset that is not skipped in judges for itself.
        return Opened(self._skip_among or 0)

    def start(self, worker: int, workers: int) -> None:
        self._worker = worker
        self._workers = workers
        self._header = b""
        self._started: int | None = None
        self._lane = LaneRunner(self._iterate, worker, workers)
        self._counter = itertools.count()

    def deliver(self, slot: Slot) -> None:
        # What an exception would be about: the samples in hand, their keys, and else a description.
        self._samples: Any = []
        self._keys: Sequence[Any] = ()
        self._doing = "while starting"
        try:
            contents = self.fill(slot)
            self._doing = ""
            slot.pack(contents)
        except Exception as error:
            failure = Failure.of(error, self._worker, self._doing, self._keys, self._samples)
            try:
                slot.pack(failure)
            except Exception:
                slot.pack(Failure(RuntimeError, failure.message))
        self._samples = None

    def fill(self, slot: Slot) -> Any:
        ticket = slot.ticket
        payload = ticket.payload
        if not payload:
            return None
        if not self._header or not payload.startswith(self._header):
            self._header = payload[: _HEADER.size]
            self._begin_pass(Header(*_HEADER.unpack(self._header)))
        recipe = self.loader
        if self._started != recipe.serial:
            raise RuntimeError("the dataset could not be loaded in this worker: see the earlier error")
        if isinstance(recipe.dataset, IterableDataset):
            samples = self._read_lane(ticket)
            if not samples or (recipe.drop_last and len(samples) < ticket.real_rows):
                return None
        elif len(payload) > _HEADER.size:
            samples = self._read_keys(ticket, pickle.loads(payload[_HEADER.size :]), named=True)
        else:
            samples = self._read_keys(ticket, ticket.ids, named=False)
        self._samples = samples
        self._doing = "while collating"
        ticket.unmark()
        if not recipe.batched:
            return (recipe.collate_fn(samples[0]),)
        if recipe.collate_fn is default_collate and self._stock_collate:
            return (collate_into(slot, samples),)
        return (recipe.collate_fn(samples),)

    def _begin_pass(self, header: Header) -> None:
        fresh = header.serial != self._started
        self._lane = LaneRunner(self._iterate, self._worker, self._workers)
        if header.serial != self.loader.serial:
            # Dropped first, so that two copies of the dataset never take memory together.
            self._started = self.loader.dataset = torch_worker._worker_info = None
            self.loader = read_job(f"/proc/{header.pid}/fd/{header.descriptor}").loader
            self.loader.serial = header.serial
        dataset = self.loader.dataset
        if isinstance(dataset, IterDataPipe):
            apply_random_seed(dataset, torch.Generator().manual_seed(header.shared_seed))
        if not fresh:
            return
        forget_sparse_tensors()
        self._stock_collate = self.loader.settings.has_stock_collate()
        self.loader.settings.apply()
        seed = header.base_seed + self._worker
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))
        torch.default_generator.manual_seed(seed)
        torch_worker._worker_info = torch_worker.WorkerInfo(
            id=self._worker, num_workers=self._workers, seed=seed, dataset=dataset
        )
        self._started = header.serial
        if self.loader.worker_init_fn is not None:
            self._doing = "in worker_init_fn"
            self.loader.worker_init_fn(self._worker)

    def _read_keys(self, ticket: Any, keys: Any, named: bool) -> Any:
        dataset = self.loader.dataset
        self._keys = keys
        if self._skip_among is not None:
            self._keys = keys = list(keys)
            return [self._read_or_replace(ticket, keys, row) for row in range(len(keys))]
        if self.loader.batched and _reads_batches(dataset):
            self._doing = "in __getitems__"
            ticket.begin(0, b"or another of its batch, in __getitems__")
            return dataset.__getitems__(keys)
        samples: list[Any] = []
        # Seeding costs more than indexing a container, which draws nothing.
        inert = type(dataset) in _CONTAINERS
        begin = ticket.mark if inert else ticket.begin
        try:
            for row, key in enumerate(keys):
                if named and isinstance(key, (str, bytes, tuple)):
                    begin(row, ascii(key).encode())
                else:
                    begin(row)
                samples.append(dataset[key])
        except Exception:
            self._doing = f"on {name_samples(list(keys)[len(samples) :][:1])}"
            self._keys = ()
            raise
        if inert and samples:
            # collate_fn draws on from the last sample's seed.
            ticket.begin(len(samples) - 1)
        return samples

    def _read_or_replace(self, ticket: Any, keys: list[Any], row: int) -> Any:
        """Puts a replacement's key in `keys`."""
        for attempt in itertools.count(1):
            try:
                ticket.begin(row)
                return self._read_alone(keys[row])
            except Exception as error:
                name = name_samples([keys[row]])
                replacement = None
                if not isinstance(error, (MemoryError, SpecError)):
                    replacement = ticket.replacement(
                        row, attempt, self._skip_among, f"{name}: {summary(error)}"
                    )
                if replacement is None:
                    self._doing, self._keys = f"on {name}", ()
                    raise
                keys[row] = replacement

    def _read_alone(self, key: Any) -> Any:
        """A crash in the reading of a whole batch could not be traced to its sample."""
        dataset = self.loader.dataset
        if not (self.loader.batched and _reads_batches(dataset)):
            return dataset[key]
        samples = dataset.__getitems__([key])
        if not isinstance(samples, list) or len(samples) != 1:
            raise SpecError('on_error="skip" needs __getitems__ to give a list, with one sample for each key')
        return samples[0]

    def _iterate(self) -> Iterable[Any]:
        self._counter = itertools.count()
        return _counted(self.loader.dataset, self._counter)

    def _read_lane(self, ticket: Any) -> list[Any]:
        try:
            samples = self._lane.read(ticket)
        except Exception:
            self._doing = f"on sample {next(self._counter)} of its copy of the iterable"
            raise
        self._keys = ticket.ids[: len(samples)]
        return samples


def _counted(dataset: Iterable[Any], counter: Iterable[int]) -> Iterable[Any]:
    """No generator, which an exception would end even where the dataset's own iterator can go on."""
    return map(operator.itemgetter(0), zip(dataset, counter, strict=False))


def _reads_batches(dataset: Any) -> bool:
    # Subset's __getitems__ only loops over a dataset that has none, and would hide the sample in hand.
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return bool(getattr(dataset, "__getitems__", None))
