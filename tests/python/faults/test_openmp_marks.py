"""LLVM's OpenMP leaves a file for each process. These tests have their own /dev/shm and pids."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("torch")

TRAINER = """
import contextlib, os, pathlib, time, torch, stoker

def marks():
    found = set()
    for mark in pathlib.Path("/dev/shm").glob("__KMP*"):
        with contextlib.suppress(FileNotFoundError):
            if mark.stat().st_size > 0:
                found.add(int(mark.name.split("_")[-2]))
    return found

torch.get_num_threads()
if marks() != {os.getpid()}:
    raise SystemExit(77)
for pid in range(os.getpid() + 1, 1000):
    pathlib.Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}").touch()

with stoker.Loader(stoker.sources.python(torch.arange(8)), batch_size=8, workers=2) as loader:
    print([batch.ids.tolist() for batch in loader], len(marks()) > 1)
deadline = time.monotonic() + 60
while marks() != {os.getpid()} and time.monotonic() < deadline:
    time.sleep(0.01)
print(marks() - {os.getpid()})
"""


def test_workers_survive_empty_marks_and_leave_none_of_their_own():
    apart = ["unshare", "-mpf" if os.geteuid() == 0 else "-rmpf", "--mount-proc", "--kill-child"]
    apart += ["sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && "$@"', "sh"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode != 0:
        pytest.skip("it needs namespaces")
    done = subprocess.run(
        [*apart, sys.executable, "-c", TRAINER], capture_output=True, text=True, timeout=200
    )
    if done.returncode == 77:
        pytest.skip("this torch has another OpenMP")
    assert done.stdout.splitlines() == [f"{[list(range(8))]} True", "set()"], done.stderr
