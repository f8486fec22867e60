"""The errors that users catch, and the warnings that they see."""

import contextlib
import logging
import sys
import traceback as tracebacks
from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """The base of Stoker's errors. It is itself raised for a misuse, such as reading from a closed loader."""


class SpecError(Error, ValueError):
    """An option, a dataset or a saved state is invalid. The message names it, and says what to do."""


class DaemonUnavailable(Error):
    """The daemon that runs the workers could not be reached or started. The message says why."""


class QueueKilled(Error, RuntimeError):
    """A fault has stopped the loader. Every read after the last complete batch raises this.

    `reason` is "worker_died", "sample_error", "timeout", "daemon_lost", "out_of_memory" or "stopped".
    `pid` is the worker's process, `signal` the signal that ended it, `sample` the id of the sample that it
    was loading, and `traceback` its Python stack as text. Each of those is None where it does not apply.
    """

    def __init__(
        self,
        message: str,
        reason: str = "stopped",
        pid: int | None = None,
        signal: int | None = None,
        sample: int | None = None,
        traceback: str | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.pid = pid
        self.signal = signal
        self.sample = sample
        self.traceback = traceback


class StillWaiting(BaseException):
    """A short wait has ended with no result, and the call is to be made again. Users never see it."""


def warn(text: str) -> None:
    logging.getLogger("stoker").warning("stoker: %s", text)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def utf8(text: str) -> str:
    """Escapes the surrogates that stand for undecodable bytes, so that C++ can take the text."""
    return text.encode(errors="backslashreplace").decode()


def summary(error: BaseException) -> str:
    """Returns a traceback's last line, such as "KeyError: 5", but no type for Stoker's own errors."""
    if isinstance(error, Error):
        return utf8(str(error))
    described = tracebacks.TracebackException(type(error), error, None, compact=True)
    # From Python 3.11 the error's notes would follow that line.
    vars(described)["__notes__"] = None
    return utf8(list(described.format_exception_only())[-1].strip())


class Warnings(dict[Any, str]):
    """Logs only the first message about each subject, and keeps it."""

    def log(self, subject: Any, message: str) -> None:
        if subject not in self:
            self[subject] = message
            warn(message)

    def log_all(self, messages: Mapping[Any, str]) -> None:
        for subject, message in messages.items():
            self.log(subject, message)


worker_warnings: dict[Any, str] = {}
"""A worker's warnings by their subjects. They go with every batch, since any batch may be cancelled."""
