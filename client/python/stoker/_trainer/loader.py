"""stoker.Loader, which checks its options, opens a queue, and hands out that queue's batches."""

import functools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._client import BatchData, Cursor, LoaderLock, RankPolicy, Stream
from .._shared.batch import register_with_jax
from .._shared.errors import Error, SpecError, warn
from .._shared.frameworks import Convert
from .._shared.iterables.restarting import TRIAL, restartable
from .._state.lane_states import LaneStates
from .._state.provenance import Provenance
from .._state.value_digest import batch_digest
from .._workers.loader.options import LoaderOptions
from .._workers.seeding.held_generators import find_generators, generator_warnings
from ..ops._op import Op, options_of, runs_in_python
from ..sources import Source
from .assembly import PythonAssembler, native_assembler
from .callers import unrestored_state
from .devices import resolve_device
from .epochs import EpochIterator, EpochReader, NextEpoch
from .explanation import describe_steps, explain_loader
from .fields import Field, fields_of_batch, fields_of_native_queue, fields_of_sample
from .handover import locked, wait_for
from .options import check_order_options, op_options, refuse_with, source_options
from .python_queue import PythonQueue
from .ranks import current_shard, group_shard, shard_to_open
from .user_sampler import UserSampler


def _refuse_mask(ids: Iterable[int], method: str) -> None:
    if str(getattr(ids, "dtype", "")).endswith("bool"):
        raise SpecError(f"{method} takes ids, not booleans: choose the ids first, as in batch.ids[chosen]")


class Loader(EpochReader):
    """Loads batches from a source in worker processes. Each pass over the loader is the next epoch.

    A batch maps field names to tensors. On the CPU these are views of shared memory, which is not filled
    again while any view lives. The loader works only in the process that made it. Opening it raises SpecError
    or DaemonUnavailable, and reading from it raises QueueKilled.

    Args:
        source: The samples, from a function of `stoker.sources`.
        ops: For each field name, the list of `stoker.ops` to apply.
        batch_size: The number of samples in a batch on this rank. With None, a Python dataset's samples are
            handed over one by one, as they are.
        shuffle, seed: Whether to shuffle each epoch, and the seed of the order and of every random op.
        shuffle_block: Shuffles runs of this many neighbouring samples, for storage that is slow to seek.
        last_batch: What happens to an epoch's short last batch: "keep", "discard", "pad" or "rollover".
        shard: (rank, world_size), or "auto" to take them from torch.distributed or the launcher.
        sampler, batch_sampler: An iterable of sample ids, or of lists of ids, that replaces the shuffle.
        workers: The number of worker processes. The default is this rank's share of the CPUs.
        capacity: The number of batches that shared memory holds. The default depends on a batch's size.
        timeout: The seconds without progress after which reading raises QueueKilled, or None for no limit.
        restarts: How many worker deaths, stalls and losses of the daemon to recover from in each epoch.
        on_error, max_errors: "skip" replaces bad samples, up to this count or fraction in each epoch.
        cache: The room for decoded images that outlive the job, such as "8GiB".
        share, share_count, share_timeout: Loaders with the same `share` name get the same batches, made once.
            The first batch waits for `share_count` loaders, and they wait that long for one that pauses.
        time_major: Whether sequence fields come as (time, batch, ...).
        framework, device: The kind of tensors ("numpy", "torch", "jax" or "paddle"), and where they go.
        output: Field names. With them, a batch is a tuple of those fields.
        collate: A function that makes a batch from a list of samples. It runs in the workers.
        batch_ops: Ops on each whole batch, such as `ops.mixup`, which run after those of the fields.
        start_method: "spawn" runs Python code in new processes, and "fork" in copies of this process.
        steps: The number of batches in an epoch of a stream. Without it, an endless stream has no len().
        batch_by: {"length": FIELD, "max_total": N} replaces `batch_size`. A batch then has samples of like
            length, and its rows times its longest length is at most N. "max_rows" may limit the rows too.
    """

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
        start_method: str = "spawn",
        batch_ops: Sequence[Op] | None = None,
        steps: int | None = None,
        batch_by: Mapping[str, Any] | None = None,
    ) -> None:
        source_spec = source_options(source)
        if start_method not in ("fork", "spawn", "forkserver"):
            raise SpecError(f'start_method must be "fork", "spawn" or "forkserver", not {start_method!r}')
        chains = op_options({} if ops is None else ops)
        batch_chain = options_of([] if batch_ops is None else batch_ops, "batch_ops")
        if batch_chain:
            refuse_with("batch_ops", collate=collate, time_major=time_major)
        convert, cuda = resolve_device(framework, device)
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
            "steps": steps,
            "batch_by": batch_by,
        }

        self.batch_size = batch_size
        self.batch_sampler = batch_sampler
        self.sampler = NextEpoch()
        self._stoker_lock = LoaderLock()
        self._framework = framework
        self._collates = collate is not None
        self._options = options
        self._iterable = check_order_options(options, source_spec, sampler, batch_sampler)
        is_native_source = source_spec["kind"] != "python"
        self._batched = is_native_source or options["batch_size"] is not None or batch_by is not None
        if not self._batched:
            refuse_with(
                "batch_size=None, which stacks nothing", time_major=time_major, batch_ops=batch_chain or None
            )
            options["batch_size"] = 1
        given = sampler if batch_sampler is None else batch_sampler
        self._user_sampler = None if given is None else UserSampler(given, batch_sampler is not None)
        follows_plan = not self._iterable and given is None
        self._ranks = RankPolicy(shard, self._user_sampler, self._iterable)
        options["shard"] = shard_to_open(self._ranks, shard, follows_plan)

        dataset = restartable(source_spec.get("dataset"))
        python_ops = any(runs_in_python(op) for chain in (*chains.values(), batch_chain) for op in chain)
        self._queue: PythonQueue[Stream] | None = None
        if is_native_source and not python_ops and collate is None:
            spec = {"source": source_spec, "ops": chains, "batch_ops": batch_chain, **options}
            self._session = self._open_session(spec)
            self._assemble: Callable[[Any], Any] = native_assembler(self._session, convert, output)
        else:
            job = LoaderOptions(
                dataset=dataset,
                source=source_spec if is_native_source else None,
                lanes=None if is_native_source else source_spec["lanes"],
                ops=chains,
                batch_ops=batch_chain,
                collate=collate,
                last_batch=last_batch,
                skip=on_error == "skip",
                time_major=time_major,
                batched=self._batched,
            )
            self._open_python_queue(job, start_method == "fork", convert, output)

        self._epochs = self._session
        self._lane_states = LaneStates(self._session.workers if self._iterable else 0)
        self._restored_stream: tuple[int, int] | None = None
        """The epoch and the step of a stream's saved state, until the next `set_epoch`."""
        self._step_descriptions = describe_steps(source_spec, chains, batch_chain, collate)
        self._provenance = Provenance(
            dataset,
            self._iterable,
            self._user_sampler.nested if self._user_sampler is not None else (),
            resplits=follows_plan,
            own_share=not (follows_plan and isinstance(shard, str)),
        )
        # The workers have their copies, so the loader need not keep the dataset alive.
        self._provenance.describe_dataset()

        self._uploader = None
        if cuda is not None:
            from .uploader import Uploader

            self._uploader = Uploader(cuda, self._session, self._assemble, output, self._queue is not None)

    def _open_session(self, spec: dict[str, Any], starter: Any = None) -> Stream:
        return Stream(spec, starter, sampler=self._user_sampler, lanes=self._iterable)

    def _open_python_queue(
        self, job: LoaderOptions, forks: bool, convert: Convert, output: Sequence[Any] | None
    ) -> None:
        if job.collate is not None:
            refuse_with("collate, which makes the batch itself", time_major=job.time_major)
        if forks:
            share = self._options["share"]
            refuse_with('start_method="fork", whose workers are copies of one trainer', share=share)
        self._queue = PythonQueue(self._open_session, job, self._options, forks=forks)
        self._session = self._queue.session
        assembler = PythonAssembler(self._queue, convert, output, self._iterable, job.last_batch == "pad")
        self._assemble = assembler.finish if self._iterable else assembler
        self._unpack = assembler.unpack
        # This warns of the dataset's own random generators. Workers warn of any that appear later.
        assembler.warnings.log_all(generator_warnings(find_generators(job.user_code())))

    @locked
    def __iter__(self) -> Iterator[Any]:
        self._follow_group()
        items = self._session.read(self._unpack_lane_batch if self._iterable else None)
        if self._uploader:
            return EpochIterator(self, items, self._uploader.read(items))
        return EpochIterator(self, items, map(self._assemble, items), self._assemble)

    @locked
    def __len__(self) -> int:
        """Returns the number of batches in the pass under way, or else in the next."""
        if self._iterable:
            raise TypeError("a loader of an iterable has no len()")
        if not self._session.has_length:
            raise TypeError("a stream has a len() only if it repeats and the loader has steps")
        self._follow_group()
        return self._session.steps()

    @functools.cached_property
    @locked
    def fields(self) -> list[Field]:
        """The name, dtype and shape of each field. Python workers load the first sample to find them."""
        if self._queue is None:
            return fields_of_native_queue(self._session)
        if self._iterable:
            answer = self._read_first_answer(self.epoch)
        else:
            answer = self._unpack(self._session.fetch([0], self.epoch))
        if answer is None:
            return []
        batch, _, forms, *_ = answer
        return fields_of_batch(batch, forms) if self._batched else fields_of_sample(batch)

    @property
    def classes(self) -> list[str] | None:
        """The names of the classes, in the order of their labels, or None if the source has none."""
        return self._session.classes or None

    @locked
    def fetch(self, ids: Iterable[int]) -> Any:
        """Returns one batch of exactly these samples, which may repeat. The loader's position does not move.

        Random ops draw from the seed, the present epoch and each id. Raises SpecError for an iterable
        and for a stream.
        """
        if self._iterable or self._session.is_stream:
            kind = "an iterable" if self._iterable else "a stream"
            raise SpecError(f"fetch needs random access, which {kind} lacks")
        _refuse_mask(ids, "fetch")
        if not self._batched:
            ids = list(ids)
            if len(ids) != 1:
                raise SpecError(f"with batch_size=None, fetch takes one id, not {len(ids)}")
        data = self._session.fetch(ids, self.epoch)
        if isinstance(self._assemble, PythonAssembler):
            self._assemble.note_fetched(data)
        return self._uploader.move(data) if self._uploader else self._assemble(data)

    @locked
    def names(self, ids: Iterable[int]) -> list[str]:
        """Returns each sample's file name or key, as for `batch.ids`.

        Raises SpecError for an id that is out of range, and for a Python dataset, which has no names.
        """
        _refuse_mask(ids, "names")
        return self._session.names(ids)

    @locked
    def stats(self) -> dict[str, Any]:
        """Returns this loader's entry in `stoker status --json`: its state, counters, timings and workers."""
        return dict(json.loads(self._session.stats()))

    def explain(self) -> str:
        """Returns text that says what runs natively, what runs in Python and why, and what each has cost."""
        return explain_loader(self._step_descriptions, self._queue, self.stats())

    def close(self) -> None:
        """Ends the workers, like leaving a `with` block or dropping the loader. Held batches stay valid."""
        self._session.close()
        if self._uploader:
            self._uploader.close()
        for text in self._session.take_last_messages()[1]:
            warn(text)

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _follow_group(self) -> None:
        if shard := group_shard():
            self._ranks.follow_group(self._session, shard)

    def _move_to_epoch(self, epoch: int) -> None:
        cursor = self._session.cursor
        moves_on = self._session.is_endless and epoch > cursor.epoch
        if self._restored_stream == (cursor.epoch, cursor.position) and epoch < cursor.epoch:
            warn(
                f"set_epoch({epoch}) discards the stream's saved state, which is of epoch {cursor.epoch}, so "
                "samples will be repeated: start your loop at loader.epoch"
            )
        self._restored_stream = None
        self._session.set_epoch(epoch)
        if moves_on and self._write_state()["first_epoch"] == epoch:
            warn(
                f"the stream was moved to epoch {epoch} with no saved state, so it starts afresh in another "
                "order. If this run resumes an earlier one, it may repeat samples: resume with "
                "load_state_dict"
            )
        if self._user_sampler is not None:
            self._user_sampler.forward_epoch(epoch, always=True)

    def _write_state(self) -> dict[str, Any]:
        return dict(json.loads(self._session.state()))

    def _read_state(self, state: Any) -> Cursor:
        if not self._session.is_stream:
            return self._session.load(state)
        # The state is checked against this rank's lanes.
        self._follow_group()
        cursor = self._session.load(state)
        self._restored_stream = (cursor.epoch, cursor.position)
        return cursor

    def _save_iterable_state(self) -> Any:
        cursor = self._session.cursor
        return self._lane_states.save(cursor.epoch, cursor.position)

    def _load_iterable_state(self, saved: Any) -> None:
        position = self._lane_states.load(saved)
        for lane, payload in enumerate(self._lane_states.payloads(position)):
            self._session.set_lane_state(lane, payload)

    def _read_trial(self, state: Mapping[str, Any], epoch: int) -> Any:
        answer = self._read_first_answer(epoch, TRIAL)
        return None if answer is None else answer[0]

    def _read_first_answer(self, epoch: int, payload: bytes = b"") -> Any:
        """Returns LoaderJob's answer for an iterable's first batch in that epoch, or None if it is empty."""
        if self._session.in_pass:
            raise Error("an iterable's fields cannot be looked up in the middle of a pass")
        self._session.cancel()
        rows = self._options["batch_size"]
        batches = self._session.prefetch_lanes(self._unpack, rows=int(rows), epoch=epoch, payload=payload)
        return wait_for(lambda: next((answer for _, answer in batches), None))

    def _unpack_lane_batch(self, data: BatchData) -> Any:
        answer = self._unpack(data)
        if answer is None:
            return None
        batch, *_, lane_state = answer
        if self._session.cursor.position == 0:
            self._first_batch = (data.epoch, batch_digest(batch))
        self._lane_states.add(lane_state, self._session.set_lane_state)
        return answer

    def _begin_requested_epoch(self, epoch: int) -> None:
        self._ranks.require_distributed_sampler(current_shard()[1])
        # A stream cannot find its position from the epoch alone.
        if self._session.is_endless and self.epoch == 0 and epoch > 0 and (state := unrestored_state(self)):
            self.load_state_dict(state)
        self.set_epoch(epoch)
