"""The job that reads a Loader's samples, runs their ops and collates them."""

import contextlib
import functools
import operator
import zlib
from collections.abc import Iterable, Sized
from typing import Any

from ..._shared.errors import Error, worker_warnings
from ..._shared.iterables.restarting import TRIAL, CannotCopy, copy_for_trial, is_iterable, restart
from ..._shared.iterables.state import LaneState
from ..._shared.pickling.classes import worker_classes
from ..._shared.pickling.pickler import find_unpicklable
from ..._shared.wire import Slot
from ..._worker import DeferredValue, Opening, SampleOps, Source, Ticket
from .. import torchvision as _torchvision
from ..batch_reader import BatchReader, name_by_size
from ..connections import InheritedConnections
from ..fields import fields_by_key, fields_of
from ..job import Job, Opened
from ..lane import LaneRunner, set_torch_worker_info
from ..seeding import albumentations as _albumentations
from ..seeding.held_generators import GeneratorWatch
from .batch_ops import BatchOpRunner
from .collate import Collator
from .lengths import FieldLengths
from .options import LoaderOptions
from .ragged import find_ragged_fields


class LoaderJob(Job):
    """Answers a ticket with (contents, number of real rows, the fields' forms, warnings, the lane's state).

    The answer is None if the ticket's lane has ended.
    """

    def __init__(self, options: LoaderOptions) -> None:
        self._options = options
        self._epoch: int | None = None
        self._lane: LaneRunner | None = None
        self._state: LaneState | None = None
        self._batch_reader: BatchReader | None = None
        self._ragged: set[Any] | None = None
        self._samples: list[Any] = []
        self._ticket: Ticket

    def open(self, opening: Opening) -> Opened:
        options = self._options
        self._opening = opening
        _albumentations.seed_for_each_sample()
        _torchvision.warn_of_ignored_arrays()
        self._connections = InheritedConnections(options if worker_classes.forked else None)
        self._generators = GeneratorWatch(options.user_code())
        if options.source is not None:
            source = opening.open_source(options.source, options.ops)
            opened = Opened(source.count, source.classes, source.fingerprint)
        else:
            opened = _describe(options.dataset)
            origin = f"{type(options.dataset).__name__} of {opened.count} samples"
            self._batch_reader = BatchReader.of(options.dataset)
            read = self._batch_reader or functools.partial(operator.getitem, options.dataset)
            source = Source(read, opened.count, origin)
        self._source = source
        stacks = options.batched and options.collate is None
        self._batch_ops = BatchOpRunner(options.batch_ops)
        self._ops = SampleOps(
            opening,
            options.ops,
            self._batch_ops.native,
            source,
            stacks and not (options.skip or options.time_major),
        )
        self._divides = opening.divides_tickets = (
            stacks and not self._batch_reader and not options.batch_ops and self._ops.may_stack_all()
        )
        return Opened(opened.count, opened.classes, self._ops.fingerprint(opened.fingerprint))

    def lengths(self, field: str) -> FieldLengths:
        self._lengths = FieldLengths(
            field, self._options, self._opening, self._source, self._ops, self._connections
        )
        return self._lengths

    def name_dataset(self) -> str:
        return name_by_size(self._options.dataset) if self._options.source is None else self._source.origin

    def start(self, worker: int, workers: int) -> None:
        self._connections.drop()
        if self._options.source is None and is_iterable(self._options.dataset):
            self._lane = LaneRunner(self._iterate, worker, workers, self._apply_ops)

    def _iterate(self) -> Any:
        dataset = self._options.dataset
        if self._ticket.payload == TRIAL:
            with contextlib.suppress(CannotCopy):
                dataset = copy_for_trial(dataset)
        set_torch_worker_info(dataset)
        return restart(dataset)

    def _apply_ops(self, item: Any) -> Any:
        return self._ops.apply(item, self._ticket.key(len(self._samples)))

    def deliver(self, slot: Slot) -> None:
        """Fills the claimed rows if they can be stacked with the others, and otherwise the whole batch."""
        ticket = slot.ticket
        if ticket.is_partial:
            if self._deliver_rows(slot):
                return
            if not ticket.take_over():
                return  # Another worker is making the whole batch already.
        super().deliver(slot)

    def _deliver_rows(self, slot: Slot) -> bool:
        """Writes some of a batch's rows. Returns False if one worker must make the whole batch instead."""
        ticket = slot.ticket
        if ticket.lays_out and not self._divides:
            return False
        warnings = len(worker_warnings)
        self._load(ticket)
        # If this is a real error, the worker that makes the whole batch meets it again, and reports it.
        with contextlib.suppress(Exception):
            batch = self._collate(slot, ticket.real_rows)
            if ticket.end_arrays():
                if ticket.lays_out:
                    slot.pack(batch)
                # Warnings travel in the pickle, which only the worker that lays the batch out writes.
                return ticket.lays_out or len(worker_warnings) == warnings
        self._divides = False
        return False

    def fill(self, slot: Slot) -> Any:
        rows = self._load(slot.ticket)
        return None if rows is None else self._collate(slot, rows)

    def _load(self, ticket: Ticket) -> int | None:
        """Makes the samples of the claimed rows. Returns the number of real rows, or None at a lane's end."""
        self._ticket = ticket
        samples: list[Any] = []
        self._samples = samples
        if ticket.epoch != self._epoch:
            self._epoch = ticket.epoch
            if hasattr(self._options.dataset, "set_epoch"):
                self._options.dataset.set_epoch(self._epoch)
        if self._lane is None:
            if self._batch_reader and self._options.batched and not self._options.skip:
                self._batch_reader.read_ahead(ticket)
            ticket.load(
                self._source, samples, self._options.skip, self._ops, _albumentations.was_seeded_by_user
            )
            return ticket.real_rows
        rows = len(self._lane.read(ticket, samples, ticket.payload))
        self._state = self._lane.state_after(ticket, rows) if rows else None
        missing = len(ticket.ids) - rows
        if rows == 0 or (missing and self._options.last_batch == "discard"):
            return None
        if self._options.last_batch == "pad":
            samples.extend(samples[row % rows] for row in range(missing))
        return rows

    def _collate(self, slot: Slot, rows: int) -> Any:
        ticket = slot.ticket
        ticket.unmark()
        self._generators.after_batch()
        collate = self._options.collate
        if not self._options.batched:
            self._ops.pad(self._samples)
            return (collate or _unchanged)(self._samples[0]), rows, {}, worker_warnings, self._state
        if collate is None:
            self._ops.check_sequences(self._samples, ticket)
        self._ops.pad(self._samples)
        if collate is not None:
            return collate(list(self._samples)), rows, {}, worker_warnings, self._state
        samples = [fields_of(sample) for sample in self._samples]
        if self._ragged is None:
            self._ragged = find_ragged_fields(samples[0], self._ops, self._source, ticket)
        time_major: Iterable[Any] = ()
        if self._options.time_major:
            time_major = self._ops.time_major_fields(fields_by_key(samples[0]))
        collator = Collator(slot, time_major, self._ragged)
        batch = self._batch_ops.apply(collator.collate(samples), slot)
        # A Python function may have changed any field's form.
        forms = {} if self._batch_ops.in_python else collator.forms
        return batch, rows, forms, worker_warnings, self._state

    def explain_pickling_error(self, ticket: Ticket) -> None:
        ticket.unmark()
        for row, sample in enumerate(self._samples):
            for key, value in fields_by_key(sample).items():
                if not isinstance(value, DeferredValue) and (path := find_unpicklable(value)) is not None:
                    ticket.mark(row)
                    raise Error(f"sample[{key!r}]{path} cannot be pickled, so it cannot reach the trainer")


def _unchanged(sample: Any) -> Any:
    return sample


def _describe(dataset: Any) -> Opened:
    """Returns all that can be known about a Python dataset without reading it."""
    count = len(dataset) if isinstance(dataset, Sized) and not is_iterable(dataset) else 0
    classes = getattr(dataset, "classes", None)
    names = [str(name) for name in classes] if isinstance(classes, list | tuple) else []
    return Opened(count, names, zlib.crc32(ascii((type(dataset).__name__, names)).encode()))
