"""stoker.Loader."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._client import LoaderLock, Session, Stream
from .._shared.batch import Sparse, register_with_jax
from .._shared.errors import SpecError
from .._shared.frameworks import dtype_name
from .._shared.iterables import is_iterable
from .._state.provenance import Provenance
from .._workers.loader_job import LoaderJob
from ..ops import Op
from ..sources import Source
from .assembly import PythonAssembler, native_assembler
from .devices import resolve
from .epochs import EpochIterator, EpochReader, LaneEpochs, NextEpoch, SamplerEpochs, as_ids
from .handover import locked
from .python_queue import PythonQueue
from .ranks import Ranks, current_shard, samplers_in


class Field(NamedTuple):
    """One field of one sample. None stands for what varies. Bytes have the dtype "bytes", and text "str"."""

    name: Any
    dtype: str | None
    shape: tuple[int | None, ...]


def _source_options(source: Any) -> dict[str, Any]:
    if not isinstance(source, Source):
        raise SpecError(f"source is a {type(source).__name__}: wrap a dataset in stoker.sources.python")
    return source._options


def _op_options(ops: Any) -> dict[Any, list[dict[str, Any]]]:
    if not isinstance(ops, Mapping):
        raise SpecError(f"ops must be a mapping from field names to lists of ops, not a {type(ops).__name__}")
    chains = {
        field: list(chain) if isinstance(chain, list | tuple) else [chain] for field, chain in ops.items()
    }
    for field, chain in chains.items():
        for op in chain:
            if not isinstance(op, Op):
                raise SpecError(f'ops for "{field}": {op!r} is not an op; wrap a function in ops.python')
    return {field: [op._options for op in chain] for field, chain in chains.items()}


def _refuse(reason: str, **given: Any) -> None:
    for name, value in given.items():
        if value is not None and value is not False:
            raise SpecError(f"{name} cannot be used with {reason}")


def _suit_iterable(options: dict[str, Any], lanes: int | None, sampler: Any) -> None:
    given = {
        "shuffle": options["shuffle"],
        "a sampler": sampler,
        'last_batch="rollover"': options["last_batch"] == "rollover",
        'on_error="skip"': options["on_error"] == "skip",
    }
    _refuse("an iterable, which has no random access", **given)
    options["workers"] = 1 if lanes is None else lanes


def _suit_random_access(
    options: dict[str, Any], origin: dict[str, Any], sampler: Any, batch_sampler: Any
) -> None:
    _refuse("a dataset that has random access, which any number of workers share", lanes=origin.get("lanes"))
    if sampler is None and batch_sampler is None:
        if origin["kind"] == "python" and not hasattr(origin["dataset"], "__len__"):
            raise SpecError("python: the dataset has no __len__; give it one, or give the loader a sampler")
        return
    _refuse("sampler" if batch_sampler is None else "batch_sampler", shuffle=options["shuffle"])
    if batch_sampler is not None:
        _refuse(
            "batch_sampler",
            batch_size=options["batch_size"],
            sampler=sampler,
            last_batch=options["last_batch"] != "keep",
        )
        # Only the ring's first size depends on it.
        options["batch_size"] = getattr(batch_sampler, "batch_size", None) or 32


class Loader(EpochReader):
    """Batches from a source. Each pass over it is the next epoch.

    On the CPU, a batch's tensors are views of shared memory, which is not filled again while any view lives.
    Opening raises SpecError or DaemonUnavailable, and reading QueueKilled. The loader belongs to the process
    that made it. The manual's page on loading has the options.
    """

    __module__ = "stoker"

    def __init__(
        self,
        source: Source,
        ops: Mapping[Any, Sequence[Op]] | None = None,
        *,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        shuffle_block: int | None = None,
        last_batch: str = "keep",
        shard: tuple[int, int] | str | None = None,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        workers: int | None = None,
        capacity: int | None = None,
        timeout: float | None = 300,
        restarts: int = 0,
        on_error: str = "raise",
        max_errors: float = 0.01,
        cache: str | int | None = None,
        share: str | None = None,
        share_count: int = 1,
        share_timeout: float | str | None = "auto",
        time_major: bool = False,
        framework: str = "numpy",
        device: Any = None,
        output: Sequence[Any] | None = None,
        collate: Callable[[list[Any]], Any] | None = None,
    ) -> None:
        origin = _source_options(source)
        chains = _op_options({} if ops is None else ops)
        convert, cuda = resolve(framework, device)
        if framework == "jax":
            register_with_jax()
        if isinstance(output, str):
            output = [output]
        options: dict[str, Any] = {
            "batch_size": batch_size,
            "shuffle": shuffle,
            "seed": seed,
            "shuffle_block": shuffle_block,
            "last_batch": last_batch,
            "shard": shard,
            "restarts": restarts,
            "on_error": on_error,
            "max_errors": max_errors,
            "cache": cache,
            "share": share,
            "share_count": share_count,
            "share_timeout": math.inf if share_timeout is None else share_timeout,
            "time_major": time_major,
            "workers": workers,
            "capacity": capacity,
            "timeout": math.inf if timeout is None else timeout,
        }

        self.batch_size = batch_size
        self.batch_sampler = batch_sampler
        self.sampler = NextEpoch()
        self._stoker_lock = LoaderLock()
        self._time_major = time_major
        self._framework = framework
        self._collates = collate is not None
        self._options = options
        iterable = self._iterable = origin["kind"] == "python" and is_iterable(origin["dataset"])
        chosen = sampler if batch_sampler is None else batch_sampler
        if iterable:
            _suit_iterable(options, origin["lanes"], chosen)
        else:
            _suit_random_access(options, origin, sampler, batch_sampler)
        self._ranks = Ranks(shard, iterable, chosen, share is not None)
        options["shard"] = self._ranks.option

        kind = Session if iterable or chosen is not None else Stream
        python_ops = any(op["op"] == "python" for chain in chains.values() for op in chain)
        self._in_python = origin["kind"] == "python" or python_ops or collate is not None
        self._session: Session
        if self._in_python:
            if collate is not None:
                _refuse("collate, which makes the batch itself", time_major=time_major)
            job = LoaderJob(origin, chains, collate, last_batch, on_error == "skip", time_major)
            queue = PythonQueue(kind, job, options)
            self._session = queue.session
            assembler = PythonAssembler(queue, convert, output, iterable, last_batch == "pad")
            self._assemble: Callable[[Any], Any] = assembler.finish if iterable else assembler
            self._contents = assembler.unpack
            assembler.warnings.log_all(job.warnings())
        else:
            self._session = kind({"source": origin, "ops": chains, **options})
            self._assemble = native_assembler(self._session, convert, output)

        self._epochs: Stream | LaneEpochs | SamplerEpochs
        rows = None if batch_size is None else int(batch_size)
        if isinstance(self._session, Stream):
            self._epochs = self._session
            self._ranks.attach(self._session)
        elif chosen is not None:
            self._epochs = SamplerEpochs(self._session, int(seed), chosen, rows, last_batch)
        else:
            self._epochs = LaneEpochs(self._session, int(seed), rows or 0, assembler.unpack)

        dataset = job.dataset if origin["kind"] == "python" else None
        own_share = kind is Session or not isinstance(shard, str)
        self._provenance = Provenance(
            dataset, iterable, samplers_in(chosen), resplits=kind is Stream, own_share=own_share
        )
        # The workers have their copies, so the loader need not keep the dataset alive.
        self._provenance.describe_dataset()

        self._uploader = None
        if cuda is not None:
            from .uploader import Uploader

            self._uploader = Uploader(cuda, self._session, self._assemble, output, self._in_python)

    @locked
    def __iter__(self) -> Iterator[Any]:
        self._ranks.follow_group()
        return EpochIterator(
            self, self._uploader.read if self._uploader else functools.partial(map, self._assemble)
        )

    @locked
    def __len__(self) -> int:
        """The number of batches in the pass under way, or else in the next."""
        if isinstance(self._epochs, LaneEpochs):
            raise TypeError("a loader of an iterable has no len()")
        self._ranks.follow_group()
        return self._epochs.steps()

    @functools.cached_property
    @locked
    def fields(self) -> list[Field]:
        """Where the workers run Python, this loads the first sample, and describes that."""
        if not self._in_python:
            return [
                Field(
                    name,
                    {"bytes": "bytes", "bytes_list": "bytes", "text": "str"}.get(kind, dtype),
                    tuple(None if size < 0 else size for size in shape),
                )
                for name, dtype, shape, kind in self._session.fields
            ]
        if isinstance(self._epochs, LaneEpochs):
            batch: Any = self._epochs.first_batch(self.epoch)
            if batch is None:
                return []
        else:
            batch = self._contents(self._session.fetch([0], self.epoch))[0]
        return [
            _describe(name, column, self._time_major)
            for name, column in (batch.items() if isinstance(batch, Mapping) else enumerate(batch))
        ]

    @property
    def classes(self) -> list[str] | None:
        """None where the source has none."""
        return self._session.classes or None

    @locked
    def fetch(self, ids: Iterable[int]) -> Any:
        """One batch of exactly these samples, repeats allowed. The stream is not disturbed."""
        if isinstance(self._epochs, LaneEpochs):
            raise SpecError("fetch needs random access, which an iterable lacks")
        data = self._session.fetch(as_ids(ids), self.epoch)
        if isinstance(self._assemble, PythonAssembler):
            self._assemble.note_fetched(data)
        return self._uploader.move(data) if self._uploader else self._assemble(data)

    @locked
    def stats(self) -> dict[str, Any]:
        """The queue's entry in `stoker status --json`."""
        return dict(json.loads(self._session.stats()))

    def close(self) -> None:
        """Ends the workers, as does collecting the loader. Held batches stay valid."""
        self._session.close()
        if self._uploader:
            self._uploader.close()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _begin_told_epoch(self, epoch: int) -> None:
        self._ranks.require_sharded_sampler(current_shard()[1])
        self.set_epoch(epoch)

    def _global_batch(self) -> int:
        return int(self._options["batch_size"]) * self._ranks.shard[1]

    def _tail_rows(self) -> int:
        """The real rows of all ranks in an epoch's short last step, where they come before all padding."""
        ordered = isinstance(self._epochs, Stream) and (self._ranks.packed or self._ranks.shard[1] == 1)
        short = self._options["last_batch"] in ("keep", "pad")
        return self._session.count % self._global_batch() if ordered and short else -1


def _describe(name: Any, column: Any, time_major: bool) -> Field:
    if isinstance(column, Sparse):
        return Field(name, "float32", column.shape[1:])
    if hasattr(column, "shape"):
        # The batch has one row, so its place shows which way round the field is.
        turned = time_major and column.shape[0] != 1 and column.shape[1:2] == (1,)
        shape = (column.shape[0], *column.shape[2:]) if turned else column.shape[1:]
        return Field(name, dtype_name(column.dtype), tuple(shape))
    kind = type(column[0]) if isinstance(column, list) and column else None
    return Field(name, kind.__name__, (None,)) if kind in (bytes, str) else Field(name, None, ())
