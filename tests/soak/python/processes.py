"""Starts the processes of the soak's Python side."""

import ctypes
import os
import signal
import traceback
from pathlib import Path

PR_SET_PDEATHSIG = 1


def run_in_child(body):
    """Forks a child that runs the function and returns its pid. After an exception it exits with 1."""
    if pid := os.fork():
        return pid
    try:
        body()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def run_in_named_child(name, body):
    """Like run_in_child, for a child that dies with its parent. The soak knows its role by the name."""
    parent = os.getpid()

    def run():
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == parent:
            Path("/proc/self/comm").write_text(name)
            body()

    return run_in_child(run)
