"""What a DataLoader's Python workers do with a ticket."""

import pickle
import random
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, IterDataPipe, TensorDataset
from torch.utils.data._utils import worker as torch_worker
from torch.utils.data.graph_settings import apply_random_seed

from ..._shared.errors import worker_warnings
from ..._shared.pickling.classes import worker_classes
from ..._shared.pickling.job_file import read_job
from ..._shared.wire import Slot, forget_sparse_tensors
from ..._workers.batch_reader import IN_GETITEMS, name_by_size, read_alone, unwrap_subsets
from ..._workers.connections import InheritedConnections
from ..._workers.fork_refusal import exit_if_fork_refused
from ..._workers.job import Job, Opened
from ..._workers.lane import LaneRunner
from ..._workers.pillow.escape_analysis import collation
from .collate import collate_into
from .config import WorkerConfig
from .failure import Failure, name_samples
from .unseeded_lane import UnseededLane

PASS_HEADER = struct.Struct("5q")
"""Starts a ticket's payload with the arguments of `_begin_pass`.

A pickle may follow it, with an iterable's state or with keys that are not plain ids.
"""

_CONTAINERS = (list, tuple, range, dict, np.ndarray, torch.Tensor, TensorDataset)


class TorchJob(Job):
    """Answers a ticket with a tuple that begins with the batch, a Failure, or None for the end of its lane.

    For an iterable, the tuple goes on with the lane's state and the worker's warnings.
    A ticket with no payload only checks that the worker answers. `skip_among` is the dataset's length if bad
    samples are to be replaced, and else None.
    """

    def __init__(self, config: WorkerConfig, skip_among: int | None = None, native: bool = False) -> None:
        # The name shows in the path that a pickling error gives, as in "loader.dataset.lock".
        self.loader = config
        self._skip_among = skip_among
        self.speeds_up_images = native

    def name_dataset(self) -> str:
        return name_by_size(self.loader.dataset)

    def open(self, opening: Any) -> Opened:
        self._connections = InheritedConnections(self.loader if worker_classes.forked else None)
        # A count makes the queue refuse larger ids. Without skipping, the dataset judges its keys itself.
        return Opened(self._skip_among or 0)

    def start(self, worker: int, workers: int) -> None:
        self._worker = worker
        self._workers = workers
        self._header = b""
        self._started_serial: int | None = None
        self._lane = LaneRunner(self._start_iterable, worker, workers)
        self._connections.drop()

    def deliver(self, slot: Slot) -> None:
        # These three describe the current work, for the message of a Failure.
        self._samples: Any = []
        self._keys: Sequence[Any] = ()
        self._doing = "while starting"
        try:
            contents = self.fill(slot)
            self._doing = ""
            slot.pack(contents)
        except Exception as error:
            exit_if_fork_refused(error)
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
            self._header = payload[: PASS_HEADER.size]
            self._begin_pass(*PASS_HEADER.unpack(self._header))
        config = self.loader
        if self._started_serial != config.serial:
            raise RuntimeError("the dataset could not be loaded in this worker: see the earlier error")
        iterable = isinstance(config.dataset, IterableDataset)
        if iterable:
            samples = self._read_lane(ticket, payload[PASS_HEADER.size :])
            if not samples or (config.drop_last and len(samples) < ticket.real_rows):
                return None
            count = len(samples)
        elif len(payload) > PASS_HEADER.size:
            samples = self._read_keys(ticket, pickle.loads(payload[PASS_HEADER.size :]), named=True)
        else:
            samples = self._read_keys(ticket, ticket.ids, named=False)
        self._samples = samples
        self._doing = "while collating"
        ticket.unmark()
        if self._stock_collate:
            batch = collate_into(slot, samples, collation.has_met_deferred)
        else:
            batch = config.collate_fn(samples if config.batched else samples[0])
        return (batch, self._lane.state_after(ticket, count), worker_warnings) if iterable else (batch,)

    def _begin_pass(self, serial: int, pid: int, descriptor: int, base_seed: int, shared_seed: int) -> None:
        """Starts a pass with the config `serial`, which the process `pid` has open as `descriptor`."""
        self._lane.abandon_pass()
        if serial != self.loader.serial:
            # The old dataset is dropped first, so that two copies never take memory together.
            self._lane = LaneRunner(self._start_iterable, self._worker, self._workers)
            self._started_serial = self.loader.dataset = torch_worker._worker_info = None
            self.loader = read_job(f"/proc/{pid}/fd/{descriptor}").loader
            self.loader.serial = serial
        dataset = self.loader.dataset
        self._pipe_seed = shared_seed
        self._seed_pipe()
        if serial == self._started_serial:
            return
        forget_sparse_tensors()
        self._stock_collate = self.loader.has_stock_collate()
        collation.reader = TorchJob._read_keys.__code__ if self._stock_collate else None
        self.loader.apply_settings()
        seed = base_seed + self._worker
        random.seed(seed)
        as_torch = not self.loader.seeds_each_sample
        np.random.seed(
            torch_worker._generate_state(base_seed, self._worker) if as_torch else divmod(seed, 2**32)
        )
        torch.default_generator.manual_seed(seed)
        torch_worker._worker_info = torch_worker.WorkerInfo(
            id=self._worker, num_workers=self._workers, seed=seed, dataset=dataset
        )
        self._started_serial = serial
        try:
            if self.loader.worker_init_fn is not None:
                self._doing = "in worker_init_fn"
                self.loader.worker_init_fn(self._worker)
        finally:
            if as_torch:
                self._lane = UnseededLane(self._start_iterable, self._worker, self._workers, self.loader)

    def _seed_pipe(self) -> None:
        if isinstance(self.loader.dataset, IterDataPipe):
            apply_random_seed(self.loader.dataset, torch.Generator().manual_seed(self._pipe_seed))
        self._pipe_is_seeded = True

    def _start_iterable(self) -> Any:
        # Two passes with the same seeds have the same header, so only this shows where the second begins.
        if not self._pipe_is_seeded:
            self._seed_pipe()
        self._pipe_is_seeded = False
        return self.loader.dataset

    def _read_keys(self, ticket: Any, keys: Any, named: bool) -> Any:
        """Reads a map-style dataset. `named` says that the keys are not the ticket's ids."""
        dataset = self.loader.dataset
        self._keys = keys
        if self._skip_among is not None:
            return self._read_and_skip(ticket, list(keys), self._skip_among)
        if self.loader.batched and _reads_batches(dataset):
            self._doing = "in __getitems__"
            ticket.begin(0, IN_GETITEMS)
            ticket.count_more_samples(len(ticket.ids) - 1)
            return dataset.__getitems__(keys)
        samples: list[Any] = []
        # Seeding costs more than indexing a container, which draws nothing.
        draws_nothing = type(dataset) in _CONTAINERS
        begin = ticket.mark if draws_nothing else ticket.begin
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
        if draws_nothing and samples:
            # collate_fn continues the random draws of the last sample.
            ticket.begin(len(samples) - 1)
        return samples

    def _read_and_skip(self, ticket: Any, keys: list[Any], count: int) -> list[Any]:
        from ..._worker import Source

        ids = ticket.ids
        samples: list[Any] = []

        def read(id: int) -> Any:
            # The dataset gets each key with the type that the sampler gave it, and a replacement as an int.
            return self._read_alone(keys[len(samples)] if id == ids[len(samples)] else id)

        try:
            if keys:
                ticket.load(Source(read, count), samples, skip=True)
        except Exception:
            self._doing, self._keys = f"on {name_samples([ticket.ids[len(samples)]])}", ()
            raise
        self._keys = ticket.ids[: len(samples)]
        return samples

    def _read_alone(self, key: Any) -> Any:
        """Reads one sample, since a crash in the reading of a whole batch could not be traced to it."""
        dataset = self.loader.dataset
        return read_alone(dataset, key) if self.loader.batched and _reads_batches(dataset) else dataset[key]

    def _read_lane(self, ticket: Any, state: bytes) -> list[Any]:
        try:
            samples = self._lane.read(ticket, state=state)
        except Exception:
            self._doing = f"on sample {self._lane.count - 1} of its copy of the iterable"
            raise
        self._keys = ticket.ids[: len(samples)]
        return samples


def _reads_batches(dataset: Any) -> bool:
    return bool(getattr(unwrap_subsets(dataset), "__getitems__", None))
