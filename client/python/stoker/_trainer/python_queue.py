"""Opens a queue whose workers run Python."""

from __future__ import annotations

import fcntl
import os
import sys
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

from .. import _client
from .._shared import wire as _wire
from .._shared.frameworks import Convert
from .._shared.job_file import memory_file, write_job
from .._workers.job import Job
from .job_identity import identity

_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "BLIS")
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from stoker._workers.template import main; main()"

AnySession = TypeVar("AnySession", bound=_client.Session)


class ModuleFile:
    """The trainer's hold on the file, which is made when it is first needed."""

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
    """A queue whose workers run a job in this interpreter's executable.

    `kind` is Session or Stream, and `options` are the spec's, with a batch_size at least. `subject` is
    what an error calls the job where it cannot be pickled. Queues with the same `modules` run the same code.
    """

    def __init__(
        self,
        kind: type[AnySession],
        job: Job,
        options: dict[str, Any],
        subject: str = "",
        modules: ModuleFile | None = None,
    ) -> None:
        modules = modules or ModuleFile()
        self.classes: list[type] = []
        shared = options.get("share") is not None
        path = [*(os.fspath(entry) for entry in sys.path), str(Path(__file__).parents[2])]
        with write_job(job, self.classes, subject, shared) as file:
            self.session = kind(
                {"source": {"kind": "python"}, **options},
                {
                    "command": [sys.executable, "-c", _BOOTSTRAP, *path],
                    "environment": [f"{library}_NUM_THREADS=1" for library in _ONE_THREAD],
                    "job": file.fileno(),
                    "modules": modules.fileno(),
                    "identity": identity(job) if shared else None,
                },
            )

    def unpack(self, data: _client.BatchData, convert: Convert | None = None) -> Any:
        """What the job's `fill` returned. `convert` makes a framework's tensor of each NumPy array in it."""
        return _wire.unpack(data.values()[0], self.classes, convert)
