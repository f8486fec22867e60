"""The processes of forked workers: what they let go of, how they end, and when fresh ones take over."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import support
from support import eventually, gone, kill, kill_daemon, read_under_lock, run_script, start_script, status
from torch_support import Mapped, assert_same, draws, torch

import stoker
from stoker.torch import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def exists(pid):
    """Unlike `gone`, this counts a zombie."""
    return Path(f"/proc/{pid}").exists()


def seeded(loader):
    torch.manual_seed(5)
    return list(loader)


@contextlib.contextmanager
def held_by_another_thread(lock):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(lock.acquire).result()
        try:
            yield
        finally:
            lock.release()


@pytest.mark.parametrize("persistent", [False, True])
def test_fresh_workers_take_over_from_a_lock_that_another_thread_held(persistent, caplog):
    dataset = Mapped(12, lambda i: (read_under_lock(i) if i > 5 else i, draws(i)))
    expected, loader = (
        DataLoader(dataset, 2, num_workers=2, persistent_workers=persistent) for _ in range(2)
    )
    passes = [seeded(expected), seeded(expected)]
    with held_by_another_thread(support.LOCK):
        assert_same([seeded(loader), seeded(loader)], passes)
    (warning,) = caplog.messages
    assert "goes on with fresh workers" in warning and "read_under_lock" in warning
    assert "waits for a lock" in loader.explain()


@pytest.mark.parametrize("library", ["CDLL", "PyDLL"], ids=["without the GIL", "with the GIL"])
def test_a_deadlock_is_found_in_a_worker_that_samples_its_functions(library, caplog):
    def get(index):
        import ctypes
        import multiprocessing

        # The sampler starts with the first batch after a tenth of a second.
        time.sleep(0.2)
        # Only a forked worker has a parent process in multiprocessing's eyes.
        if index == 1 and multiprocessing.parent_process():
            mutex = ctypes.create_string_buffer(64)
            for _ in range(2):
                getattr(ctypes, library)(None).pthread_mutex_lock(mutex)
        return index

    assert list(DataLoader(Mapped(2, get), None, num_workers=1)) == [0, 1]
    assert "goes on with fresh workers" in caplog.text


def test_a_loader_with_forked_workers_falls_back_too(caplog):
    source = support.computed(6, read_under_lock)
    with (
        held_by_another_thread(support.LOCK),
        stoker.Loader(source, batch_size=2, start_method="fork") as loader,
    ):
        assert support.column(loader, "data") == list(range(6))
    assert caplog.text.count("fresh workers") == 1


@pytest.mark.parametrize("restarts", [0, 1])
def test_fresh_workers_take_over_from_a_template_that_is_deadlocked(restarts, caplog):
    class LockedLength(list):
        def __len__(self):
            return 3 if os.getpid() == trainer else read_under_lock(3)

    trainer, options = os.getpid(), {"batch_size": 3, "start_method": "fork", "restarts": restarts}
    with (
        held_by_another_thread(support.LOCK),
        stoker.Loader(stoker.sources.python(LockedLength([4, 5, 6])), **options) as loader,
    ):
        assert support.column(loader, "data") == [4, 5, 6]
    (warning,) = caplog.messages
    assert "template process waits for a lock" in warning


def test_a_thread_that_is_printing_at_the_fork_does_not_stop_the_workers(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    script = """
        import io, os, sys, threading, stoker.torch
        writing, trainer = threading.Event(), os.getpid()

        class Slow(io.FileIO):
            def write(self, data):
                if os.getpid() == trainer:
                    writing.set()
                    threading.Event().wait()
                return super().write(data)

        def print_from_a_thread():
            threading.Thread(target=print, kwargs={"flush": True}, daemon=True).start()
            writing.wait()

        sys.stdout = io.TextIOWrapper(io.BufferedWriter(Slow(1, "w")))
        os.register_at_fork(before=lambda: os.getpid() == trainer and print_from_a_thread())
        list(stoker.torch.DataLoader(["row"], None, num_workers=1, collate_fn=print))
        os._exit(0)
    """
    assert run_script(script) == ("row\n", "")


def test_an_interrupt_during_the_fork_is_raised():
    script = """
        import os, signal, stoker
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
        try:
            stoker.Loader(stoker.sources.python([1]), batch_size=1, start_method="fork")
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(script) == ("interrupted\n", "")


def test_an_error_names_both_causes_if_fresh_workers_cannot_take_over():
    lock = threading.Lock()
    with (
        held_by_another_thread(lock),
        pytest.raises(stoker.SpecError, match=r"waits for a lock.*uses lock cannot be sent"),
    ):
        list(DataLoader(Mapped(1, lambda _: lock.acquire()), num_workers=1))


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_fresh_workers_take_over_when_cuda_refuses_a_fork(on_error, monkeypatch, caplog):
    # torch checks this before it looks for a GPU, and only a forked worker inherits the patch.
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)

    def get(index):
        with contextlib.suppress(AssertionError):
            if torch.cuda._is_in_bad_fork():
                torch.cuda.init()
        return index

    assert list(DataLoader(Mapped(4, get), None, num_workers=1, on_error=on_error)) == [0, 1, 2, 3]
    (warning,) = caplog.messages
    assert "Cannot re-initialize CUDA" in warning


def test_waits_that_can_end_are_no_deadlock(caplog):
    def get(index):
        done = threading.Event()
        waits = [
            lambda: time.sleep(0.3),
            lambda: done.wait(0.3),
            lambda: threading.Timer(0.3, done.set).start() or done.wait(),
        ]
        waits[index]()
        return index

    assert list(DataLoader(Mapped(3, get), None, num_workers=3)) == [0, 1, 2]
    assert caplog.messages == []


def test_thread_pools_that_the_trainer_has_used_give_the_same_bytes_as_in_fresh_workers():
    script = """
        import numpy as np, torch, stoker.torch
        torch.set_num_threads(2)
        big = torch.rand(700, 700)

        def compute(_):
            return (big @ big).sum().item(), float(np.dot(big.numpy().ravel(), big.numpy().ravel()))

        compute(0)
        print(*(
            list(stoker.torch.DataLoader([0], num_workers=1, collate_fn=compute, multiprocessing_context=how))
            for how in ("fork", "spawn")
        ), sep="\\n")
    """
    out, err = run_script(script)
    forked, fresh = out.splitlines()
    assert (forked, "stoker" in err) == (fresh, False)


@pytest.mark.parametrize("victim", ["worker", "template", "daemon"])
def test_healing_starts_from_the_state_at_the_fork(victim, caplog):
    dataset = Mapped(30, lambda i: (dataset.version, os.getpid()))
    dataset.version = 1
    batches = iter(DataLoader(dataset, None, num_workers=1, restarts=1))
    _, worker = next(batches)
    dataset.version = 2
    kill_daemon() if victim == "daemon" else kill(
        worker if victim == "worker" else parent_of(worker), [worker]
    )
    versions, pids = zip(*batches, strict=True)
    assert (versions, pids[-1] != worker) == ((1,) * 29, True)
    assert ("daemon" if victim == "daemon" else "died of SIGKILL") in caplog.text


def test_a_dead_snapshot_is_reported_at_once_however_many_restarts_are_left():
    batches = iter(DataLoader(Mapped(30, lambda _: os.getpid()), None, num_workers=1, restarts=10**9))
    worker = next(batches)
    template = parent_of(worker)
    kill(snapshot := parent_of(template))
    kill(template, [worker])
    with pytest.raises(stoker.QueueKilled, match=rf"forked from \(pid {snapshot}\) has died"):
        list(batches)


def test_the_death_of_the_template_is_reported_with_its_signal():
    batches = iter(DataLoader(Mapped(30, lambda _: os.getpid()), None, num_workers=1))
    worker = next(batches)
    template = parent_of(worker)
    kill(template, [worker])
    with pytest.raises(stoker.QueueKilled, match=rf"template process \(pid {template}\) died of SIGKILL"):
        list(batches)


TRAINER = """
    import os, subprocess, sys, stoker.torch

    def start_child(_):
        return os.getpid(), os.getppid(), subprocess.Popen(["sleep", "600"], preexec_fn=os.setpgrp).pid

    restarts = int(sys.argv[1])
    loader = stoker.torch.DataLoader(range(4), num_workers=2, collate_fn=start_child, restarts=restarts)
    batches = iter(loader)
    print(*next(batches), *next(batches), flush=True)
    input()
"""


@pytest.mark.parametrize(
    ("victim", "restarts"), [("trainer", 0), ("trainer", 1), ("template", 0), ("daemon", 0)]
)
def test_nothing_is_left_after_sigkill(victim, restarts):
    with start_script(TRAINER, restarts, stdin=subprocess.PIPE) as trainer:
        try:
            pids = list(map(int, trainer.stdout.readline().split()))
            template = pids[1]
            pids += [parent_of(template)] * restarts
            assert len(set(pids) - {trainer.pid}) == 5 + restarts
            kill({"trainer": trainer.pid, "template": template, "daemon": status()["pid"]}[victim], pids)
        finally:
            trainer.kill()
    eventually(lambda: not any(any(Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_{pid}_*")) for pid in pids))


@pytest.mark.parametrize("restarts", [0, 1])
def test_the_end_of_a_pass_leaves_no_process_and_no_descriptor(restarts):
    loader = DataLoader(
        Mapped(4, lambda _: (os.getpid(), os.getppid())), None, num_workers=2, restarts=restarts
    )
    list(loader)
    descriptors = len(os.listdir("/proc/self/fd"))
    pids = {pid for _ in range(3) for pair in loader for pid in pair}
    assert (len(pids), list(filter(exists, pids))) == (9, [])
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_a_stopped_template_and_a_stuck_worker_do_not_keep_a_pass_from_ending():
    batches = iter(
        DataLoader(Mapped(4, lambda i: time.sleep(600) if i else os.getpid()), None, num_workers=1)
    )
    worker = next(batches)
    template = parent_of(worker)
    os.kill(template, signal.SIGSTOP)
    del batches
    eventually(lambda: gone(worker) and not exists(template))


def test_an_abandoned_pass_lets_its_workers_release_a_shared_lock():
    lock, entered = multiprocessing.Lock(), multiprocessing.Event()

    def get(index):
        with lock:
            entered.set()
            time.sleep(0.2)
        return index

    batches = iter(DataLoader(Mapped(100, get), num_workers=1))
    assert entered.wait(60)
    del batches
    assert lock.acquire(timeout=10)


def test_workers_outlive_the_thread_that_began_their_pass():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        batches = pool.submit(iter, DataLoader(range(50), None, num_workers=1, restarts=1)).result()
    assert list(batches) == list(range(50))


def test_workers_let_go_of_the_queues_of_other_loaders():
    def mapped_rings():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if "stoker-ring" in line}

    def inherited(_):
        files = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
        counts = [
            sum(word in file for file in files) for word in ("stoker-ring", "stoker-life", "stoker-job")
        ]
        return ring in mapped_rings(), *counts

    earlier = mapped_rings()
    with stoker.Loader(support.computed(4, int), batch_size=2, workers=1):
        (ring,) = mapped_rings() - earlier
        assert list(DataLoader(Mapped(1, inherited), None, num_workers=1)) == [[False, 1, 0, 0]]


def test_a_batch_that_workers_have_inherited_never_changes():
    options = {"batch_size": 1, "workers": 1, "capacity": 4, "start_method": "fork"}
    with stoker.Loader(support.computed(40, lambda i: np.full(5000, i + 1)), **options) as other:
        batches = iter(other)
        held = [next(batches)["data"]]
        loader = DataLoader(
            Mapped(1, lambda _: int(held[0].sum())), None, num_workers=1, persistent_workers=True
        )
        assert list(loader) == [5000]
        held.clear()
        assert [int(batch["data"][0, 0]) for batch in batches] == list(range(2, 41))
        assert list(loader) == [5000]
    assert list(loader) == [5000]


def test_a_dataset_may_use_a_loader_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("convert = int")
    monkeypatch.syspath_prepend(tmp_path)

    def get(index):
        inner = Mapped(index + 2, lambda row: __import__("imported_late").convert(row))
        return sum(DataLoader(inner, None, num_workers=1))

    assert list(DataLoader(Mapped(3, get), None, num_workers=1)) == [1, 3, 6]


def test_fresh_workers_serve_a_trainer_in_another_pid_namespace():
    apart = ["unshare", "-pf" if os.geteuid() == 0 else "-rpf", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0 or subprocess.run([*apart, "true"], capture_output=True).returncode != 0:
        pytest.skip("it needs root and namespaces")
    assert support.command("start").returncode == 0
    script = "import stoker.torch; print(*stoker.torch.DataLoader(range(3), None, num_workers=1))"
    done = subprocess.run([*apart, sys.executable, "-c", script], capture_output=True, text=True, timeout=200)
    assert (done.stdout, "another pid namespace" in done.stderr) == ("0 1 2\n", True), done.stderr
