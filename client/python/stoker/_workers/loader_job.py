"""What the workers of a Loader do, where its source, an op or its collate is Python."""

from __future__ import annotations

import contextlib
import itertools
import zlib
from collections.abc import Callable, Sized
from typing import TYPE_CHECKING, Any

from .._shared.errors import Error, SpecError, summary, worker_warnings
from .._shared.iterables import TRIAL, CannotCopy, copy_for_trial, is_iterable, restart, restartable
from .._shared.pickling import find_unpicklable
from .._shared.wire import Slot
from . import albumentations as _albumentations
from . import torchvision as _torchvision
from .collate import Collator
from .fields import Deferred, SampleOps, fields_of
from .held_generators import GeneratorWatch, find_generators, generator_warnings
from .job import Job, Opened
from .lane import LaneRunner, set_torch_worker_info
from .ragged import RaggedFields
from .sequences import Sequences

if TYPE_CHECKING:
    from .._worker import Opening, Source, Ticket


class LoaderJob(Job):
    """Its batch is None where a lane has ended.

    Any other is (its contents, its number of real rows, its fields' forms, the worker's warnings so far).
    """

    def __init__(
        self,
        source: dict[str, Any],
        ops: dict[Any, list[dict[str, Any]]],
        collate: Callable[[list[Any]], Any] | None,
        last_batch: str,
        skip: bool,
        time_major: bool,
    ) -> None:
        self.dataset: Any = restartable(source.get("dataset"))
        self.source = None if source["kind"] == "python" else source
        self.lanes = source.get("lanes")
        """Loaders that differ in it cannot share a queue."""
        self.ops = ops
        self.collate = collate
        self._last_batch = last_batch
        self._skip = skip
        self._time_major = time_major
        self._count = 0
        self._epoch: int | None = None
        self._native: Source | None = None
        self._lane: LaneRunner | None = None
        self._samples: list[Any] = []
        self._ticket: Ticket

    def warnings(self) -> dict[Any, str]:
        """Those that the trainer can give at once. Workers report the generators that only they have."""
        return generator_warnings(find_generators(self._user_code()))

    def _user_code(self) -> dict[str, Any]:
        """All of it that any worker may run for any sample, by name. An iterable's samples come in order."""
        code = {
            f"ops[{field!r}][{index}]": op["fn"]
            for field, chain in self.ops.items()
            for index, op in enumerate(chain)
            if "fn" in op
        }
        if self.source is None and not is_iterable(self.dataset):
            code = {"dataset": self.dataset, **code}
        return {**code, "collate": self.collate}

    def open(self, opening: Opening) -> Opened:
        _albumentations.seed_for_each_sample()
        _torchvision.warn_of_ignored_arrays()
        self._generators = GeneratorWatch(self._user_code())
        self._seeds_each_sample = False
        opened = self._open_source(opening)
        origin = (
            self._native.origin if self._native else f"{type(self.dataset).__name__} of {self._count} samples"
        )
        decodes = any(op["op"] == "decode_image" for ops in self.ops.values() for op in ops)
        stores = opening.image_stores(origin, decodes)
        defer = not (self.collate or self._skip or self._time_major)
        self._ops = SampleOps(self.ops, stores, defer, self._native.ragged_fields if self._native else [])
        known = ["tokens"] if self.source and self.source["kind"] == "tokens" else []
        self._sequences = Sequences(self._ops.chains, self._time_major, known)
        self._ragged = RaggedFields(self._ops, self._count, self._read)
        if self._native is not None:
            names = self._native.fields
            for field in {chain.input for chain in self._ops.chains}.difference(names):
                raise SpecError(f'ops: the source has no field "{field}"; name {" or ".join(names)}')
        return opened

    def _open_source(self, opening: Opening) -> Opened:
        if self.source is not None:
            native = self._native = opening.open_source(self.source)
            self._count = native.count
            return Opened(native.count, native.classes, native.fingerprint)
        count = self._count = (
            len(self.dataset) if isinstance(self.dataset, Sized) and not is_iterable(self.dataset) else 0
        )
        classes = getattr(self.dataset, "classes", None)
        names = [str(name) for name in classes] if isinstance(classes, list | tuple) else []
        # This is all that can be known of a dataset without reading it.
        return Opened(count, names, zlib.crc32(ascii((type(self.dataset).__name__, names)).encode()))

    def start(self, worker: int, workers: int) -> None:
        if self._native is None and is_iterable(self.dataset):
            self._lane = LaneRunner(self._iterate, worker, workers)

    def _iterate(self) -> Any:
        dataset = self.dataset
        if self._ticket.payload == TRIAL:
            with contextlib.suppress(CannotCopy):
                dataset = copy_for_trial(dataset)
        set_torch_worker_info(dataset)
        return map(self._transform, restart(dataset))

    def fill(self, slot: Slot) -> Any:
        ticket = self._ticket = slot.ticket
        ids = self._ids = ticket.ids
        self._samples = samples = []
        if ticket.epoch != self._epoch:
            self._epoch = ticket.epoch
            if hasattr(self.dataset, "set_epoch"):
                self.dataset.set_epoch(self._epoch)
        if self._lane is None:
            if self._native is not None:
                self._native.read_ahead(ids)
            load = self._load_or_replace if self._skip else self._load
            for row, id in enumerate(ids):
                samples.append(load(row, id))
            rows = ticket.real_rows
        else:
            self._lane.read(ticket, samples)
            rows = len(samples)
            if rows == 0 or (rows < len(ids) and self._last_batch == "discard"):
                return None
            if self._last_batch == "pad":
                samples.extend(samples[row % rows] for row in range(len(ids) - rows))
        ticket.unmark()
        self._generators.after_batch()
        if self.collate is not None:
            return self.collate(list(self._sequences.pad(samples))), rows, {}, worker_warnings
        self._sequences.check(samples, self._mark)
        samples = [fields_of(sample) for sample in self._sequences.pad(samples)]
        ragged = self._ragged.names(samples[0], ticket)
        collator = Collator(slot, self._mark, self._sequences.time_major(samples[0]), ragged)
        return collator.collate(samples), rows, collator.forms, worker_warnings

    def _read(self, id: int) -> Any:
        return self.dataset[id] if self._native is None else self._native.read(id)

    def _load(self, row: int, id: int) -> Any:
        sample = self._load_once(row, id)
        if _albumentations.was_seeded_by_user() and not self._seeds_each_sample:
            # If the pipeline is made at its first use, its seed must not decide each worker's first sample.
            sample = self._load_once(row, id)
            self._seeds_each_sample = _albumentations.was_seeded_by_user()
        return sample

    def _load_once(self, row: int, id: int) -> Any:
        if self._native is None:
            self._ticket.begin(row)
            sample = self.dataset[id]
        else:
            self._ticket.begin(row, self._native.name(id))
            sample = self._native.read(id)
        return self._transform(sample) if self.ops else sample

    def _load_or_replace(self, row: int, id: int) -> Any:
        for attempt in itertools.count(1):
            try:
                return self._load(row, id)
            except (MemoryError, SpecError):
                raise
            except Exception as error:
                replacement = self._ticket.replacement(
                    row, attempt, self._count, f"{self._name(id)}: {summary(error)}"
                )
                if replacement is None:
                    raise
                id = self._ids[row] = replacement

    def _transform(self, sample: Any) -> Any:
        return self._ops.apply(sample, self._ticket.key(len(self._samples))) if self.ops else sample

    def _name(self, id: int) -> str:
        file = self._native.name(id).decode(errors="backslashreplace") if self._native else ""
        return f"sample {id} ({file})" if file else f"sample {id}"

    def _mark(self, row: int) -> str:
        """Posts the row as the sample in hand, and gives its name."""
        self._ticket.mark(row, self._native.name(self._ids[row]) if self._native else b"")
        return self._name(self._ids[row])

    def explain_pickling_error(self, ticket: Ticket) -> None:
        ticket.unmark()
        for row, sample in enumerate(self._samples):
            fields = fields_of(sample)
            for name, value in enumerate(fields) if isinstance(fields, tuple) else fields.items():
                if not isinstance(value, Deferred) and (path := find_unpicklable(value)) is not None:
                    self._mark(row)
                    raise Error(f"sample[{name!r}]{path} cannot be pickled, so it cannot reach the trainer")
