"""A process that is stuck is named, with its stack. One that is only slow to start is left alone."""

import importlib
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Computed, column, computed, eventually, kill_daemon, status

import stoker
from stoker import sources

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def stick(*_):
    threading.Event().wait()


def poll():
    while True:
        time.sleep(0.05)


class Unpickled(Computed):
    """A dataset that calls `act` whenever it is unpickled."""

    def __init__(self, act):
        super().__init__(4, int)
        self.act = act

    def __setstate__(self, state):
        vars(self).update(state)
        self.act()


class Uncountable(Computed):
    def __len__(self):
        return stick()


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module and imports it. In its source, `in_trainer` says which process runs it."""

    def write(source):
        header = f"import os, threading, time\nin_trainer = os.getpid() == {os.getpid()}\n"
        (tmp_path / "slow_module.py").write_text(f"{header}{source}\ndef sample(i):\n    return i\n")
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module("slow_module")

    yield write
    sys.modules.pop("slow_module", None)


def assert_warns_and_fails(read, caplog, doing, frame):
    with pytest.raises(stoker.QueueKilled, match="made no progress for 2 s") as caught:
        read()
    assert caught.value.reason == "timeout"
    assert frame in caught.value.traceback
    assert any(doing in message and frame in message for message in caplog.messages), caplog.text


@pytest.mark.parametrize(
    ("make", "frame"),
    [
        (lambda _: Unpickled(stick), "in __setstate__"),
        (lambda _: Unpickled(poll), "in poll"),
        (lambda _: Uncountable(4, int), "in __len__"),
        (
            lambda module: Computed(4, module("in_trainer or time.sleep(1000)").sample),
            'slow_module.py", line 3',
        ),
    ],
    ids=["unpickling", "polling", "length", "import"],
)
def test_a_dataset_that_blocks_while_it_is_opened_gives_its_stack_and_then_an_error(
    make, frame, module, caplog
):
    source = sources.python(make(module))
    assert_warns_and_fails(
        lambda: stoker.Loader(source, batch_size=2, timeout=2), caplog, "opening the dataset", frame
    )


def test_so_does_one_that_blocks_only_in_a_worker_that_is_executed(module, tmp_path, caplog):
    threaded = module(f"""
if not in_trainer:
    threading.Thread(target=time.sleep, args=(1000,)).start()
    os.path.exists({str(tmp_path / "opened")!r}) and time.sleep(1000)
    os.mkdir({str(tmp_path / "opened")!r})
""")
    loader = stoker.Loader(computed(4, threaded.sample), batch_size=2, workers=1, timeout=2)
    assert_warns_and_fails(lambda: list(loader), caplog, "before its first sample", "slow_module.py")


def test_so_does_one_that_blocks_when_the_queue_is_opened_again(tmp_path, caplog):
    dataset = Unpickled(lambda: (tmp_path / "block").exists() and stick())
    loader = stoker.Loader(sources.python(dataset), batch_size=1, capacity=2, timeout=2, restarts=3)
    (tmp_path / "block").touch()
    kill_daemon()
    assert_warns_and_fails(lambda: list(loader), caplog, "opening the dataset", "in stick")


def test_so_does_a_collate_function(caplog):
    loader = stoker.Loader(computed(4, int), batch_size=2, workers=1, timeout=2, collate=stick)
    assert_warns_and_fails(lambda: list(loader), caplog, "between samples", "in stick")


def test_so_does_a_sample(caplog):
    loader = stoker.Loader(computed(4, stick), batch_size=2, workers=1, timeout=2)
    assert_warns_and_fails(lambda: list(loader), caplog, "on sample 0", "in stick")


def test_so_does_a_worker_init_fn(caplog):
    pytest.importorskip("torch")
    loader = stoker.torch.DataLoader(range(4), num_workers=1, timeout=2, worker_init_fn=stick)
    assert_warns_and_fails(lambda: list(loader), caplog, "worker 0", "in stick")


def read_slowly():
    for _ in range(20):
        with open(__file__) as file:
            file.read()
        time.sleep(0.2)


def compute():
    while time.process_time() < 3.5:
        pass


@pytest.mark.parametrize("work", [read_slowly, compute])
def test_a_start_that_makes_progress_may_outlast_the_timeout(work):
    loader = stoker.Loader(sources.python(Unpickled(work)), batch_size=4, workers=1, timeout=2)
    assert column(loader, "data") == [0, 1, 2, 3]


def test_the_stack_of_a_slow_sample_does_not_pass_for_that_of_a_later_death(tmp_path, caplog):
    def sample(index):
        eventually((tmp_path / "gate").exists) if index == 0 else os._exit(1)

    loader = stoker.Loader(computed(2, sample), batch_size=2, workers=1, timeout=20)
    eventually(lambda: loader.stats() and "in eventually" in caplog.text)
    (tmp_path / "gate").touch()
    with pytest.raises(stoker.QueueKilled, match="exited with code 1") as caught:
        list(loader)
    assert caught.value.traceback is None


@pytest.mark.slow
@pytest.mark.parametrize("where", ["on sample 0", "opening the dataset"])
def test_without_a_timeout_a_stall_gives_a_warning_and_no_error(where, tmp_path, caplog):
    pytest.importorskip("torch")

    def wait(index=None):
        eventually((tmp_path / "gate").exists, 300)
        return index

    def open_gate():
        try:
            eventually(lambda: any(where in each and "in wait" in each for each in caplog.messages), 200)
            assert status()["queues"][0]["error"] is None
        finally:
            (tmp_path / "gate").touch()

    dataset = Computed(4, wait) if "sample" in where else Unpickled(wait)
    with ThreadPoolExecutor(1) as pool:
        opened = pool.submit(open_gate)
        # Only a fresh template unpickles the dataset.
        context = "fork" if "sample" in where else "spawn"
        loader = stoker.torch.DataLoader(dataset, num_workers=1, multiprocessing_context=context)
        assert [batch.item() for batch in loader] == [0, 1, 2, 3]
        opened.result()


def test_a_dataset_that_polls_a_file_while_it_is_opened_gives_its_stack(tmp_path, caplog):
    marker = tmp_path / "marker"
    marker.write_text("wait")

    def poll_marker():
        while marker.read_text() != "go":
            time.sleep(0.05)

    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(stoker.Loader, sources.python(Unpickled(poll_marker)), batch_size=2, timeout=20)
        try:
            eventually(lambda: "opening the dataset" in caplog.text)
        finally:
            marker.write_text("go")
        opening.result().close()
    assert "in poll_marker" in caplog.text
