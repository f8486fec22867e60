"""The iterator of a DataLoader with workers. torch's base class draws the seeds, exactly as under torch."""

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn

import torch
from torch.utils.data import IterableDataset
from torch.utils.data._utils.pin_memory import pin_memory
from torch.utils.data.dataloader import _BaseDataLoaderIter

from ..._client import torch_pass_key
from ..._gpu import cuda
from ..._shared.errors import Error, QueueKilled, StillWaiting, warn
from ..._trainer.handover import BatchIterator, Offer, assignment, locked
from ..._trainer.user_sampler import sampler_rank
from .._state.progress import Progress, Seeds
from .._state.replay import ReplayableReader
from .._state.sampler_rng_state import SamplerRngState
from .._workers.config import WorkerConfig
from .._workers.failure import Failure
from .folder import NativeFolder
from .options import Options
from .queues import Queue, QueueOptions, QueuePool
from .steps import PendingSteps, batches_of
from .torch_compat import WorkerList, WorkerProcess, add_torch_wording


class _LoaderWithoutDraws:
    """Hides a loader's generators from torch's base class, since a restored run has its seeds already."""

    _index_sampler = ()

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self.generator = torch.Generator()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class LoaderIterator(BatchIterator, _BaseDataLoaderIter):
    """Makes one pass or, with persistent workers, one for each `_reset`. It borrows a queue for each pass.

    It does not refer to the loader, which may refer to it: a cycle would keep the workers alive.
    """

    _base_seed: int
    _record: Any
    _queue: Queue | None = None
    _steps: PendingSteps | None = None
    """The batches that the sampler has named. An iterable dataset has none."""
    _over = True
    """Whether the pass has given its queue back for good."""
    _shutdown = False

    def __init__(
        self, loader: Any, options: Options, queues: QueuePool, progress: Progress, adopted: bool = False
    ) -> None:
        """Begins the first pass.

        `adopted` says that the loader is one of torch's own, which `install` or TrainerMixin serves.
        No saved state relies on its stream. So its iterable is seeded as by torch, and its persistent workers
        keep their dataset even if that has `set_epoch`.
        """
        seeds = progress.restored_seeds(loader)
        super().__init__(loader if seeds is None else _LoaderWithoutDraws(loader))
        if not loader.prefetch_factor:
            raise ValueError("prefetch_factor must be at least 1 where num_workers is not 0")
        self._index_sampler = loader._index_sampler
        self._stoker_lock = progress.lock
        self._queues = queues
        self._worker_list = WorkerList(self._shutdown_workers)
        self._progress = progress
        self._options = QueueOptions(loader, options)
        self._timeout = options.timeout
        self._config = WorkerConfig(loader, self._world_size, self._rank)
        self._adopted = adopted
        if adopted and isinstance(self._dataset, IterableDataset):
            self._config.seeds_each_sample = False
            self._config.heals, self._config.first_epoch = options.restarts > 0, progress.epoch + 1
        self._folder = NativeFolder.of(self._config) if options.native else None
        self._in_order = getattr(loader, "in_order", True)
        self._base_seed, self._passes = seeds or (self._base_seed, 0)
        self._reset(loader, first_iter=self._passes == 0)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        """Begins a pass. torch calls this to use the iterator of persistent workers again."""
        self._release()
        self._offer, self._broken, self._shutdown = None, False, False
        if not (first_iter or self._adopted) and hasattr(self._dataset, "set_epoch"):
            # The workers must see the new epoch, whether or not the dataset keeps it in shared memory.
            self._config = WorkerConfig(loader, self._world_size, self._rank)
        first_seed = self._shared_seed

        def start() -> Iterator[Any]:
            _BaseDataLoaderIter._reset(self, loader, first_iter)
            return batches_of(self._sampler_iter, self._auto_collation)

        record = self._record = self._progress.begin(loader)
        resumed = record.reads > 0
        rng_state = SamplerRngState(loader)
        reader = ReplayableReader(start, record, rng_state, self._options.depth)
        if resumed:
            self._base_seed, self._passes = self._progress.seeds
        else:
            # torch starts its workers before the first reset, so they never see the datapipe seed it draws.
            record.pipe_seed = (first_seed if first_iter else self._shared_seed) or 0
            self._passes += 1
            self._progress.seeds = Seeds(self._base_seed, self._passes)
        # Some scripts give their sampler the rank -1 when they run alone.
        rank = sampler_rank(rng_state.samplers) % 2**64
        self._key = torch_pass_key(self._base_seed, self._passes - 1, rank)
        self._epoch = self._progress.epoch
        self._position = record.position
        """The position just after the last batch that was taken from the queue."""
        self._python_step: int | None = None
        """The one batch that a prepared loader's native workers have left to Python."""
        self._steps = None
        if not isinstance(self._dataset, IterableDataset):
            self._steps = PendingSteps(reader, self._options.depth, record.position, reader.rows)
        self._over = False
        self._begin()

    def _begin(self) -> Queue:
        """Borrows a queue, and posts the first of the pass's remaining tickets."""
        steps, options = self._steps, self._options
        folder = None if self._position == self._python_step else self._folder
        if steps and folder and (queue := self._queues.borrow_native(folder, options)):
            requests = steps.native_requests(queue.session.count)
        else:
            queue = self._queues.borrow_python(self._config, options)
            header = queue.pass_header(self._config, self._base_seed, self._record.pipe_seed)
            if steps:
                lanes = self._num_workers if self._in_order else None
                requests = steps.python_requests(header, lanes, options.skip_among)
        common: dict[str, Any] = {"epoch": self._epoch, "key": self._key, "depth": queue.depth}
        if steps:
            self._batches = queue.session.prefetch(requests, **common)
        else:
            self._batches = queue.session.prefetch_lanes(
                queue.unpack, rows=options.spec["batch_size"], turn=self._position, payload=header, **common
            )
            for lane, state in enumerate(self._record.lane_states.payloads(self._position)):
                self._batches.set_lane_state(lane, state)
        self._queue = queue
        self._batches.top_up()
        self._worker_list.update(queue.session)
        return queue

    def _prepare(self) -> Offer:
        batch = _BaseDataLoaderIter.__next__(self)
        if self._steps is None and self._record.position == 0:
            self._progress.note_first_batch(batch)
        keys = self._steps.last_keys if self._steps else None
        return batch, assignment(self._record, position=self._position, keys=keys, asked=True)

    def _next_data(self) -> Any:
        """torch's `__next__` calls this for each batch."""
        if self._over:
            if self._shutdown and not (self._record.ended or self._all_taken()):
                raise RuntimeError("the DataLoader's workers were shut down before the end of this pass")
            if self._all_taken():
                self._end()
            raise StopIteration
        queue = self._queue or self._begin()
        try:
            contents = self._take(queue)
        except QueueKilled as error:
            queue.killed = self._worker_list.failed = True
            # Where bad samples are skipped, going on in Python would get round max_errors.
            if queue.folder is None or error.reason != "sample_error" or self._options.skip_among is not None:
                add_torch_wording(error, self._timeout)
                raise
            # Pillow may read what the native codecs refuse. If not, its own error is the one to raise.
            self._leave_native(queue, str(error).partition("\n")[0].removeprefix("queue killed: "))
        except StopIteration:
            if self._steps and self._steps.waiting:
                self._leave_native(queue, "the sampler gave a key that is not the index of an image")
            contents = None
        if contents is None:
            # A traceback must not keep the queue. Its finalizers would then run later, where an interrupt
            # that came during one of them would be lost.
            del queue
            self._end()
            raise StopIteration
        if self._position - 1 == self._python_step:
            self._return_queue()
        if self._all_taken():
            # A trainer that counts batches asks no further, and begins the next pass while it holds this one.
            self._release()
        if isinstance(contents, Failure):
            raise contents.to_exception()
        if not self._pin_memory:
            return contents[0]
        with cuda.Cuda.relaxed():
            # This copies only the tensors that are not in a pinned ring.
            return pin_memory(contents[0])

    def _all_taken(self) -> bool:
        return self._steps is not None and not self._steps.waiting

    def _end(self) -> None:
        self._record.ended = self._record.asked = True
        self._release()
        if self._steps:
            self._steps.raise_failure()

    def _take(self, queue: Queue) -> Any:
        """Returns a Failure, or a tuple that begins with the batch."""
        if queue.pinned:
            queue.pinned.release_dropped()
        if self._steps is None:
            data, contents = next(self._batches)
            if not isinstance(contents, Failure):
                _, state, warnings = contents
                self._record.lane_states.add(state, self._batches.set_lane_state)
                self._progress.warnings.log_all(warnings)
            self._batches.top_up()
            self._position = self._batches.turn
        else:
            data = next(self._batches)
            self._steps.advance()
            self._batches.top_up()
            self._position = self._steps.taken
            contents = queue.unpack(data)
        if queue.pinned:
            queue.pinned.pin_for_user(data)
        return contents

    def _leave_native(self, queue: Queue, why: str) -> NoReturn:
        """Has Python workers make the next batch, and unless the loader is prepared, all later ones.

        Their draws differ from the native ones. A trainer resumes a prepared loader by a count of batches, so
        which workers make a batch must depend on that batch alone.
        """
        if self._progress.is_prepared:
            warn(f"making one batch with the dataset's own transforms, in Python: {why}")
            self._python_step = self._position
        else:
            warn(f"going on with the dataset's own transforms, in Python: {why}")
            self._queues.fall_back(self._folder)
        queue.session.close()
        self._queue = None
        raise StillWaiting

    @property
    @locked
    def _workers(self) -> list[WorkerProcess]:
        """The present workers, for code that looks at those of torch's iterator."""
        if self._queue is not None:
            self._worker_list.update(self._queue.session)
        return [WorkerProcess(pid, self._worker_list) for pid in self._worker_list.pids]

    @locked
    def _shutdown_workers(self) -> None:
        """Ends the pass and the workers, as the method of torch's iterator does."""
        self._shutdown = True
        self._release()
        self._queues.close_idle()

    def _release(self) -> None:
        """Ends the pass, and gives its queue back."""
        self._over = True
        self._return_queue()

    def _return_queue(self) -> None:
        queue, self._queue = self._queue, None
        if queue is not None:
            del self._batches
            self._worker_list.update(queue.session)
            queue.abandoned_epoch = None if self._record.ended or self._all_taken() else self._epoch
            self._queues.give_back(queue)

    def __del__(self) -> None:
        with contextlib.suppress(Error):
            self._release()
