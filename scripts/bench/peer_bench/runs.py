"""Runs one job in a fresh process, with a daemon and a cache directory of its own."""

from __future__ import annotations

import json
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from .catalog import BASELINE, STOKER
from .environments import Environment, last_line
from .job import Job


class RunFailed(Exception):
    """A run has failed. The message says why in one line, and `output` is all that the run printed."""

    def __init__(self, reason: str, output: str) -> None:
        super().__init__(reason)
        self.output = output


def run(job: Job, environment: Environment, scratch: Path, timeout: float) -> dict[str, dict[str, float]]:
    """Runs the job, and returns the figures for each case that it measures."""
    # A socket's path must be short, and the cache must be on a disk.
    with TemporaryDirectory() as private, TemporaryDirectory(dir=scratch) as cache:
        socket, result, log = (Path(private, name) for name in ("socket", "result", "log"))
        variables = environment.variables | {"STOKER_SOCKET": str(socket), "STOKER_CACHE_DIR": cache}
        command = [str(environment.python), "-m", "peer_bench.trainer", json.dumps(asdict(job)), str(result)]
        with log.open("w") as output:
            trainer = subprocess.Popen(
                command, env=variables, stdout=output, stderr=output, start_new_session=True
            )
        try:
            status = trainer.wait(timeout)
        except subprocess.TimeoutExpired:
            reason = f"it took over {timeout:g} s: raise --timeout"
            raise RunFailed(reason, log.read_text(errors="replace")) from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(trainer.pid, signal.SIGKILL)
            trainer.wait()
            if job.loader in (STOKER, BASELINE):
                stop = [str(environment.python.with_name("stoker")), "stop", "--force"]
                subprocess.run(stop, env=variables, capture_output=True)

        if not result.exists():
            printed = log.read_text(errors="replace")
            raise RunFailed(f"it died of signal {-status}" if status < 0 else last_line(printed), printed)
        figures: dict[str, dict[str, float]] = json.loads(result.read_text())
        return figures
