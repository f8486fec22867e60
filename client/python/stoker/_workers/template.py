"""The program of a Python queue's template process, and so of its workers."""

import contextlib
import faulthandler
import functools
import gc
import io
import os
import sys
import traceback
from pathlib import Path

from .. import _worker
from .._shared.errors import Error, summary, utf8
from .._shared.job_file import class_indices, read_job
from .._shared.wire import Slot
from .job import Job
from .loader_job import LoaderJob
from .loader_options import LoaderOptions
from .module_record import ModuleRecord
from .seeding import GlobalGenerators


def _traceback(error: BaseException) -> str:
    """Formats the traceback from the user's first frame on. Stoker's own errors get none."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).is_relative_to(Path(__file__).parents[1]):
        frames = frames.tb_next
    if frames is None and isinstance(error, Error):
        return ""
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return utf8("".join(lines).rstrip())


def _flush() -> None:
    """Workers end by SIGKILL, which would lose what is buffered."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def _enable_stack_dumps() -> None:
    faulthandler.enable(_worker.STACK_FILE, all_threads=False)
    faulthandler.register(_worker.STACK_SIGNAL, _worker.STACK_FILE, all_threads=False)


class Runner:
    """Runs a job for the native worker loop."""

    def __init__(self, job: Job, opening: _worker.Opening, modules: ModuleRecord) -> None:
        self._modules = modules
        self._job = job
        self.opened = job.open(opening)
        self._generators = GlobalGenerators()
        self._unstarted: tuple[int, int] | None = None

    def start(self, worker: int, workers: int) -> None:
        _enable_stack_dumps()
        self._unstarted = (worker, workers)

    def fill(self, ticket: _worker.Ticket) -> tuple[str, str, bool] | None:
        """Returns None, or after a failure the message, the traceback, and whether memory ran out."""
        try:
            if self._unstarted:
                self._job.start(*self._unstarted)
                self._unstarted = None
            if self._generators.has_torch != ("torch" in sys.modules):
                self._generators = GlobalGenerators()
            ticket.seed_with(self._generators.seeder)
            self._job.deliver(Slot(ticket, class_indices))
            self._modules.raise_if_changed()
        except BaseException as error:
            return summary(error), _traceback(error), isinstance(error, MemoryError)
        finally:
            _flush()
        return None


def _open(modules: ModuleRecord, opening: _worker.Opening, path: str) -> Runner | str:
    """Loads and opens the job. After a failure it returns the message for the trainer's SpecError."""
    try:
        modules.install()
        job = read_job(path)
        # The trainer cannot make a LoaderJob itself, since it must not load the workers' extension module.
        runner = Runner(LoaderJob(job) if isinstance(job, LoaderOptions) else job, opening, modules)
        modules.raise_if_changed()
    except BaseException as error:
        trace = _traceback(error)
        message = summary(error)
        return f"the workers cannot open the dataset: {message}\n\n{trace}" if trace else message
    finally:
        _flush()
    # A collection in a worker would write to every object, and so copy all that the workers share.
    gc.freeze()
    return runner


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    _enable_stack_dumps()
    # The crash of a process that the dataset forks must not pass for its worker's.
    os.register_at_fork(after_in_child=faulthandler.disable)
    os._exit(_worker.serve(functools.partial(_open, ModuleRecord(_worker.MODULES_FILE))))
