"""The program of a Python queue's template process, and so of its workers."""

import faulthandler
import functools
import gc
import io
import multiprocessing.process
import multiprocessing.util
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _worker
from .._shared.errors import Error, flush_output, summary, utf8
from .._shared.pickling.classes import worker_classes
from .._shared.pickling.job_file import read_job
from .._shared.wire import Slot
from .fork_refusal import exit_if_fork_refused
from .function_sampler import FunctionSampler
from .job import Job
from .loader.job import LoaderJob
from .loader.options import LoaderOptions
from .module_record import ModuleRecord
from .pillow.installation import speed_up_images
from .seeding.global_generators import GlobalGenerators


def _traceback(error: BaseException) -> str:
    """Formats the traceback from the user's first frame on. Stoker's own errors get none."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).is_relative_to(Path(__file__).parents[1]):
        frames = frames.tb_next
    if frames is None and isinstance(error, Error):
        return ""
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return utf8("".join(lines).rstrip())


def _enable_stack_dumps(stack_file: int) -> None:
    faulthandler.enable(stack_file, all_threads=False)
    faulthandler.register(_worker.STACK_SIGNAL, stack_file, all_threads=False)


def _tell_multiprocessing_of_fork(worker: int) -> None:
    """Does what multiprocessing does in a process that it forks, such as giving proxies new connections."""
    process: Any = multiprocessing.process
    utilities: Any = multiprocessing.util
    process._children = set()
    if worker_classes.forked:
        # Libraries look at these to tell a worker from the main process.
        trainer, current = multiprocessing.current_process(), multiprocessing.Process(daemon=False)
        current._identity = (*trainer._identity, worker + 1)
        current.name = f"Process-{':'.join(map(str, current._identity))}"
        # The pipe would become readable at the parent's death, which a worker never outlives.
        process._parent_process = process._ParentProcess(trainer.name, os.getppid(), os.pipe()[0])
        process._current_process = current
    utilities._finalizer_registry.clear()
    utilities._run_after_forkers()


class Runner:
    """Runs a job for the native worker loop."""

    def __init__(self, job: Job, opening: _worker.Opening, modules: ModuleRecord) -> None:
        self._modules = modules
        self._job = job
        self._stack_file = opening.stack_file
        self.opened = job.open(opening)
        self.lengths = job.lengths
        if job.speeds_up_images:
            speed_up_images(job.name_dataset)
        self._generators = GlobalGenerators()
        self._unstarted: tuple[int, int] | None = None

    def start(self, worker: int, workers: int) -> None:
        _enable_stack_dumps(self._stack_file)
        _tell_multiprocessing_of_fork(worker)
        self._unstarted = (worker, workers)
        self._sampler = FunctionSampler(Runner.fill.__code__)

    def finish(self) -> None:
        """Lets what the worker has put into multiprocessing's queues reach them."""
        utilities: Any = multiprocessing.util
        utilities._run_finalizers()
        flush_output()

    def fill(self, ticket: _worker.Ticket) -> tuple[str, str, bool] | None:
        """Returns None, or after a failure the message, the traceback, and whether memory ran out."""
        try:
            if self._unstarted:
                self._job.start(*self._unstarted)
                self._unstarted = None
            self._generators = self._generators.updated()
            self._sampler.before_batch()
            ticket.seed_with(self._generators.seeder)
            self._job.deliver(Slot(ticket))
            self._modules.raise_if_changed()
        except BaseException as error:
            exit_if_fork_refused(error)
            return summary(error), _traceback(error), isinstance(error, MemoryError)
        finally:
            # Workers may end by SIGKILL, which would lose what is buffered.
            flush_output()
        return None


def open_job(load: Callable[[], Any], modules: ModuleRecord, opening: _worker.Opening) -> Runner | str:
    """Loads and opens the job. After a failure it returns the message for the trainer's SpecError."""
    _enable_stack_dumps(opening.stack_file)
    # The crash of a process that the dataset forks must not pass for its worker's.
    os.register_at_fork(after_in_child=faulthandler.disable)
    try:
        modules.install()
        job = load()
        # The trainer cannot make a LoaderJob itself, since that needs the workers' extension module.
        runner = Runner(LoaderJob(job) if isinstance(job, LoaderOptions) else job, opening, modules)
        modules.raise_if_changed()
    except BaseException as error:
        trace = _traceback(error)
        message = summary(error)
        return f"the workers cannot open the dataset: {message}\n\n{trace}" if trace else message
    finally:
        flush_output()
    # A collection in a worker would write to every object, and so copy all that the workers share.
    gc.freeze()
    return runner


def main() -> None:
    """Runs a fresh template, which loads its job from the trainer's pickle."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    _enable_stack_dumps(_worker.STACK_FILE)
    modules = ModuleRecord(_worker.MODULES_FILE)

    def load() -> Any:
        modules.check_imported()
        return read_job(f"/proc/self/fd/{_worker.JOB_FILE}")

    os._exit(_worker.serve(functools.partial(open_job, load, modules)))
