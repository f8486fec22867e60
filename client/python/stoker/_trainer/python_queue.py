"""Opens a queue whose workers run Python."""

import contextlib
import fcntl
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO, Generic, NamedTuple, TypeVar

from .. import _client
from .._shared import wire
from .._shared.errors import SpecError, flush_output, warn
from .._shared.frameworks import Convert
from .._shared.image_notes import SWITCHED_OFF, NotedBatch
from .._shared.pickling.classes import TrainerClasses
from .._shared.pickling.job_file import write_job
from .._shared.pickling.memory_file import memory_file
from .._shared.pickling.shared_objects import SharedObjects
from .._workers.job import Job
from .._workers.loader.options import LoaderOptions
from .job_identity import identity

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "BLIS")}
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from stoker._workers.template import main; main()"

AnySession = TypeVar("AnySession", bound=_client.Session)


class WorkerHistory:
    """What the Python queues of one loader have in common. It outlives each of them."""

    _modules: BinaryIO | None = None
    fork_fault: str | None = None
    """What has made forked workers fail. From then on the loader's workers are fresh ones."""

    image_notes: Mapping[str, str] = MappingProxyType({})
    """What the workers have said about the image calls that they run natively, and those that they do not."""

    def add_image_notes(self, notes: Mapping[str, str]) -> None:
        if notes.items() <= self.image_notes.items():
            return
        for name, note in notes.items():
            if note.startswith(SWITCHED_OFF) and self.image_notes.get(name) != note:
                warn(f"{name} does not run natively, because {note}. The batches are not affected")
        # Once one worker has given a reason for a call, another's note that it runs natively is ignored.
        self.image_notes = {**self.image_notes, **notes, **{k: v for k, v in self.image_notes.items() if v}}

    def modules_file(self) -> int:
        """Returns the descriptor of the loader's ModuleRecord, which is made at its first use."""
        if self._modules is None:
            file = memory_file("stoker-modules")
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
            self._modules = file
        return self._modules.fileno()

    def __del__(self) -> None:
        if self._modules is not None:
            self._modules.close()


class FreshSettings(NamedTuple):
    """How to start fresh workers. client/src/queue/request.hpp explains the members."""

    command: list[str]
    environment: list[str]
    job: int
    identity: dict[str, str] | None
    closes_gracefully: bool


class WorkerStarter:
    """Tells a Session how to start its workers. If `fresh` is None, the session forks a snapshot."""

    _job_file: BinaryIO | None = None
    fresh: FreshSettings | None = None

    def __init__(self, job: Any, subject: str, history: WorkerHistory, shared: bool, forks: bool) -> None:
        self.modules = history.modules_file()
        self.classes = TrainerClasses()
        self._job = job
        self._subject = subject
        self._history = history
        self._shared = shared
        self._references: SharedObjects | None = None
        if not forks or history.fork_fault is not None:
            self._prepare_fresh()
            return
        cpus = os.sched_getaffinity(0)
        try:
            # This loads the workers' extension module, which a trainer needs only if it forks.
            from .._workers.snapshot import run_snapshot
        except ImportError as error:
            self.fall_back(f"the workers' code cannot be loaded beside the trainer's libraries: {error}", "")
        else:
            # Under OMP_PROC_BIND, the OpenMP that soxr links has just bound this thread to one CPU.
            if os.sched_getaffinity(0) != cpus:
                os.sched_setaffinity(0, cpus)
            self._run_snapshot = run_snapshot
            # The copy would write whatever is buffered a second time.
            flush_output()

    def run_snapshot(self, socket: int, trainer: int) -> int:
        return self._run_snapshot(self._job, self.modules, _ONE_THREAD, socket, trainer)

    def fall_back(self, fault: str, detail: str) -> FreshSettings:
        """Prepares fresh workers after forked ones have failed, or raises SpecError if there can be none."""
        detail = f"\n{detail}" if detail else ""
        try:
            fresh = self.fresh or self._prepare_fresh()
        except SpecError as error:
            raise SpecError(f"{fault}. Fresh workers cannot take over, because {error}{detail}") from error
        if self._history.fork_fault is None:
            self._history.fork_fault = fault
            warn(
                f"{fault}, so the loader goes on with fresh workers. They get the dataset as it is now, "
                f"and do not see changes that the program has made to imported modules{detail}"
            )
        return fresh

    def write(self, job: Any) -> BinaryIO:
        """Pickles a job for the queue's fresh workers. It replaces any earlier job."""
        references = None if self._shared else SharedObjects()
        file = write_job(job, self.classes, references, self._subject)
        if references and references.kept:
            # A new worker still loads the first job, so what that refers to has to stay as well.
            earlier = self._references.kept if self._references else []
            references.kept[:] = {id(each): each for each in (*earlier, *references.kept)}.values()
            self._references = references
        return file

    def _prepare_fresh(self) -> FreshSettings:
        path = [*(os.fspath(entry) for entry in sys.path), str(Path(__file__).parents[2])]
        self._job_file = self.write(self._job)
        self.fresh = FreshSettings(
            command=[sys.executable, "-c", _BOOTSTRAP, *path],
            environment=[f"{name}={value}" for name, value in _ONE_THREAD.items()],
            job=self._job_file.fileno(),
            identity=identity(self._job) if self._shared else None,
            closes_gracefully=self._references is not None,
        )
        # The workers have their copies, so the loader need not keep the dataset alive.
        self._job = None
        return self.fresh

    def close(self) -> None:
        """Closes the job's file, of which an open session has its own descriptor."""
        if self._job_file is not None:
            self._job_file.close()

    __del__ = close


class PythonQueue(Generic[AnySession]):
    """A queue whose workers run a job. With `forks` they are copies of the trainer, and otherwise fresh.

    `open_session` takes a spec and a WorkerStarter, as Session does. `options` are the spec's, and must have
    a batch_size. `subject` names the job in an error if it cannot be pickled. Queues with the same `history`
    run the same code.
    """

    def __init__(
        self,
        open_session: Callable[..., AnySession],
        job: Job | LoaderOptions,
        options: dict[str, Any],
        subject: str = "",
        history: WorkerHistory | None = None,
        forks: bool = False,
    ) -> None:
        shared = options.get("share") is not None
        self.history = history or WorkerHistory()
        self.starter = WorkerStarter(job, subject, self.history, shared, forks)
        with contextlib.closing(self.starter):
            self.session = open_session({"source": {"kind": "python"}, **options}, self.starter)

    @property
    def forked(self) -> bool:
        """Whether the workers are copies of the trainer. They may give way to fresh ones in any read."""
        return self.starter.fresh is None

    def unpack(self, data: _client.BatchData, convert: Convert | None = None) -> Any:
        """Returns the result of the job's `fill`, with `convert` applied to each NumPy array in it."""
        contents = wire.unpack(data.values()[0], self.starter.classes, convert)
        if type(contents) is not NotedBatch:
            return contents
        self.history.add_image_notes(contents.notes)
        return contents.batch
