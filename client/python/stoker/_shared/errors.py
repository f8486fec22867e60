"""The errors that users catch, and how any error is put into words."""

from __future__ import annotations

import logging
import traceback as tracebacks
from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """The base of Stoker's errors. By itself it means a misuse, such as reading from a closed loader."""

    __module__ = "stoker"


class SpecError(Error, ValueError):
    """A loader cannot be opened. It names the option or file, and what would be right."""

    __module__ = "stoker"


class DaemonUnavailable(Error):
    """No daemon could be reached or started. It says why."""

    __module__ = "stoker"


class QueueKilled(Error, RuntimeError):
    """The queue has ended. It comes after the complete batches before the fault, and from every later read.

    `reason` is "worker_died", "sample_error", "timeout", "daemon_lost", "out_of_memory" or "stopped".
    The other attributes are None where they do not apply. `traceback` is a Python worker's, as text.
    """

    __module__ = "stoker"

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


def utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def summary(error: BaseException) -> str:
    """As a traceback ends: "KeyError: 5". Stoker's own errors need no type."""
    if isinstance(error, Error):
        return utf8(str(error))
    return utf8(tracebacks.format_exception_only(error)[-1 - len(getattr(error, "__notes__", ()))].strip())


class Warnings(dict[Any, str]):
    """The first message about each subject. Only that one is logged."""

    def log(self, subject: Any, message: str) -> None:
        if subject not in self:
            self[subject] = message
            warn(message)

    def log_all(self, messages: Mapping[Any, str]) -> None:
        for subject, message in messages.items():
            self.log(subject, message)


worker_warnings: dict[Any, str] = {}
"""In a worker: messages by their subjects. They go with every batch, since any batch may be cancelled."""
