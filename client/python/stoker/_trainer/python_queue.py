"""Opens a queue whose workers run Python."""

import fcntl
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

from .. import _client
from .._shared import wire
from .._shared.frameworks import Convert
from .._shared.job_file import memory_file, write_job
from .._workers.job import Job
from .._workers.loader_options import LoaderOptions
from .job_identity import identity

_THREADED_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "BLIS")
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from stoker._workers.template import main; main()"

AnySession = TypeVar("AnySession", bound=_client.Session)


class ModuleFile:
    """Owns the file of a loader's ModuleRecord, which outlives its queues. It is made at its first use."""

    _file: BinaryIO | None = None

    def fileno(self) -> int:
        if self._file is None:
            file = memory_file("stoker-modules")
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
            self._file = file
        return self._file.fileno()

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()


class PythonQueue(Generic[AnySession]):
    """A queue whose workers run a job, in new processes of the trainer's interpreter.

    `kind` is Session or Stream, and `options` are the spec's, with a batch_size at least. `subject` names the
    job in an error if it cannot be pickled. Queues with the same `modules` run the same code.
    """

    def __init__(
        self,
        kind: Callable[..., AnySession],
        job: Job | LoaderOptions,
        options: dict[str, Any],
        subject: str = "",
        modules: ModuleFile | None = None,
    ) -> None:
        modules = modules or ModuleFile()
        self.classes: list[type] = []
        shared = options.get("share") is not None
        path = [*(os.fspath(entry) for entry in sys.path), str(Path(__file__).parents[2])]
        with write_job(job, self.classes, subject, shared) as file:
            interpreter = {
                "command": [sys.executable, "-c", _BOOTSTRAP, *path],
                "environment": [f"{library}_NUM_THREADS=1" for library in _THREADED_LIBRARIES],
                "job": file.fileno(),
                "modules": modules.fileno(),
                "identity": identity(job) if shared else None,
            }
            self.session = kind({"source": {"kind": "python"}, **options}, interpreter)

    def unpack(self, data: _client.BatchData, convert: Convert | None = None) -> Any:
        """Returns the result of the job's `fill`, with `convert` applied to each NumPy array in it."""
        return wire.unpack(data.values()[0], self.classes, convert)
