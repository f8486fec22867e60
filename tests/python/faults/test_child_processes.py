"""The processes that a dataset starts: what they inherit, and that they end with their queue."""

import concurrent.futures
import multiprocessing
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import Computed, column, computed, eventually, gone, run_script, start_script, status

import stoker
from stoker import sources


def in_pool(index):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return sum(pool.map(abs, [-index, 1]))


def in_executor(index):
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        return sum(pool.map(abs, [-index, 1]))


@pytest.mark.parametrize("sample", [in_pool, in_executor])
def test_a_sample_may_use_a_pool_of_processes(sample):
    loader = stoker.Loader(computed(6, sample), batch_size=2, workers=2, timeout=60)
    assert column(loader, "data") == [1, 2, 3, 4, 5, 6]


def test_a_pool_may_run_a_function_of_the_main_script():
    out, _ = run_script("""
        import multiprocessing, stoker

        def square(x):
            return x * x

        class Squares:
            def __len__(self):
                return 3
            def __getitem__(self, i):
                with multiprocessing.get_context("fork").Pool(2) as pool:
                    return sum(pool.map(square, range(i + 2)))

        (batch,) = stoker.Loader(stoker.sources.python(Squares()), batch_size=3, workers=1)
        print(batch["data"].tolist())
    """)
    assert out == "[1, 5, 14]\n"


ENDING_SIGNALS = [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2]


def describe_children():
    """Reports how forked children end when they are signalled at once, and what children inherit."""
    codes = []
    for number in ENDING_SIGNALS:
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(1000,))
        child.start()
        os.kill(child.pid, number)
        child.join()
        codes.append(child.exitcode)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        forked = pool.apply(Path("/proc/self/status").read_text)
    executed, descriptors = (
        subprocess.check_output(words, close_fds=False, text=True)
        for words in (["cat", "/proc/self/status"], ["ls", "/proc/self/fd"])
    )
    # The signals from 32 up are the C library's, and Stoker's own for dumping a stack.
    masks = re.findall(r"(SigBlk|SigIgn|SigCgt):\t(\w+)", forked + executed)
    return repr([codes, [(name, int(mask, 16) % 2**31) for name, mask in masks], descriptors.split()])


class Describer(Computed):
    def __setstate__(self, state):
        vars(self).update(state, in_template=describe_children())

    def __getitem__(self, index):
        return [self.in_template, describe_children()][index]


def test_children_inherit_what_they_would_from_a_plain_interpreter():
    def from_scratch():
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)

    program = "import faults.test_child_processes as this; print(this.describe_children(), end='')"
    plain, _ = run_script(program, cwd=Path(__file__).parents[1], preexec_fn=from_scratch)
    assert plain.startswith(f"[{[-number for number in ENDING_SIGNALS]}")
    loader = stoker.Loader(sources.python(Describer(2, None)), batch_size=2, workers=1, timeout=60)
    assert column(loader, "data") == [plain, plain]


# Each process that this script starts makes the file that LLVM's OpenMP would, and records its name in the
# folder argv[1].
PARENT = """
    import os, pathlib, subprocess, sys, stoker
    folder = pathlib.Path(sys.argv[1])

    def start_children():
        children = [subprocess.Popen(["sleep", "1000"], preexec_fn=each) for each in (None, os.setpgrp)]
        for pid in (os.getpid(), *(child.pid for child in children)):
            pathlib.Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}").write_text("a mark")
            (folder / str(pid)).touch()

    class Parent:
        def __reduce__(self):
            return Parent, (), 1
        def __setstate__(self, state):
            start_children()
        def __len__(self):
            return 1
        def __getitem__(self, i):
            if not any(each.name == str(os.getpid()) for each in folder.iterdir()):
                start_children()
            return i

    loader = stoker.Loader(stoker.sources.python(Parent()), batch_size=1, workers=1)
    print(len(list(loader)), flush=True)
    input()
"""


@pytest.mark.parametrize("victims", ["daemon", "trainer", "daemon trainer", "trainer daemon"])
def test_no_child_and_no_openmp_mark_outlives_a_kill(tmp_path, victims):
    with start_script(PARENT, tmp_path, stdin=subprocess.PIPE) as trainer:
        assert trainer.stdout.readline() == "1\n"
        pids = [int(each.name) for each in tmp_path.iterdir()]
        marks = [Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}") for pid in pids]
        assert len(pids) == 6
        assert all(mark.exists() for mark in marks)
        targets = {"daemon": status()["pid"], "trainer": trainer.pid}
        for victim in victims.split():
            os.kill(targets[victim], signal.SIGKILL)
        eventually(lambda: all(map(gone, pids)) and not any(mark.exists() for mark in marks))
        trainer.kill()
