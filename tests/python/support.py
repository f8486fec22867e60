"""Helpers that tests of every kind use."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import stoker

PROGRAM = Path(stoker._client.__file__).parent / "bin/stoker"


def command(*arguments, **options):
    """Runs the `stoker` command, and returns the finished process."""
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, timeout=60, **options)


def status():
    return json.loads(command("status", "--json").stdout)


def eventually(condition, seconds=60):
    """Waits until the condition returns a true value, and returns that value."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def gone(pid):
    """Returns whether the process has exited, even if it has not been reaped yet."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "ZX"
    except OSError:
        return True


def memory_kib(pid, field):
    """Returns one of the sizes in the process's status file, such as RssAnon."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0])


def kill(pid, followers=()):
    """Kills a process, and waits until it and the `followers` that die with it are gone.

    Until then, they could serve all of a short pass.
    """
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: all(map(gone, [pid, *followers])))


def kill_daemon():
    daemon = status()
    kill(daemon["pid"], [worker["pid"] for queue in daemon["queues"] for worker in queue["workers"]])


def start_script(source, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)], **pipes, **options
    )


def run_script(source, *arguments, **options):
    """Runs Python source, which must succeed, and returns its standard output and error."""
    with start_script(source, *arguments, **options) as process:
        try:
            out, err = process.communicate(timeout=200)
        finally:
            process.kill()
    assert process.returncode == 0, err
    return out, err


def in_ring(address):
    """Returns whether the address lies in a mapping of a ring."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
        if start <= address < end:
            return "stoker-ring" in line
    return False


def public_file(name):
    """Returns a file of the outside test data, or skips the test if it is missing."""
    path = Path(os.environ.get("STOKER_TEST_DATA", "/nonexistent"), "formats", name)
    if not path.exists():
        pytest.skip(f"it needs formats/{name} under STOKER_TEST_DATA")
    return path


def refusal(source, **options):
    """Returns the text of the SpecError that opening the source must raise."""
    with pytest.raises(stoker.SpecError) as caught:
        stoker.Loader(source, **{"batch_size": 64, "workers": 1, **options})
    return str(caught.value)


def numbers(folder, count):
    """Returns an IDX source of (4, 4, 1) images, whose label is their id."""
    ids = np.arange(count)
    (folder / "images").write_bytes(
        np.array([0x803, count, 4, 4], ">i4").tobytes() + ids.astype("u1").repeat(16).tobytes()
    )
    (folder / "labels").write_bytes(np.array([0xC01, count, *ids], ">i4").tobytes())
    return stoker.sources.idx(folder / "images", folder / "labels")


class Computed:
    """A dataset whose sample i is function(i)."""

    def __init__(self, count, function):
        self.count = count
        self.function = function

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.function(index)


def computed(count, function):
    return stoker.sources.python(Computed(count, function))


def column(batches, field):
    """Returns one field's values from all the batches, as one list."""
    return [value for batch in batches for value in np.asarray(batch[field]).tolist()]


def spin():
    while True:
        pass


LOCK = threading.Lock()


def read_under_lock(index):
    with LOCK:
        return index
