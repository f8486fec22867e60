"""Ends a forked worker in which a library refuses to run, so that the loader goes on with fresh workers."""

import os
import re

from .._shared.errors import summary

# These are the words of torch's devices, of the CUDA runtime, and of fsspec and similar libraries.
_REFUSAL = re.compile(r"in forked subprocess|CUDA error: initialization error|not fork[- ]safe")

stack_file: int | None = None
"""The descriptor that takes the refusal's text. It is set only in a forked template and its workers."""


def exit_if_fork_refused(error: BaseException) -> None:
    if stack_file is not None and _REFUSAL.search(text := summary(error)):
        # A trainer imports this module too, and must be able to even if it cannot load the extension.
        from .. import _worker

        os.write(stack_file, text.encode())
        os._exit(_worker.FORK_REFUSED_CODE)
