"""A queue that is opened again, or a worker that is replaced, goes on with the same stream and code."""

import contextlib
import ctypes
import importlib
import logging
import mmap
import os
import signal
import sys
import threading
import time

import pytest
from support import Computed, column, command, computed, kill, kill_daemon, status

import stoker
from stoker import ops, sources

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


class Deadly(Computed):
    """A dataset that kills the daemon as it is opened, once for each file in the folder."""

    def __init__(self, folder):
        super().__init__(40, int)
        self.folder = folder

    def __setstate__(self, state):
        vars(self).update(state)
        for token in self.folder.iterdir():
            token.unlink()
            os.kill(os.getppid(), signal.SIGKILL)
            signal.pause()


def arm(folder, count):
    for index in range(count):
        (folder / str(index)).touch()


def test_a_daemon_that_is_lost_during_the_first_opening_costs_a_restart(tmp_path, caplog):
    arm(tmp_path, 2)
    loader = stoker.Loader(sources.python(Deadly(tmp_path)), batch_size=4, workers=1, restarts=2)
    assert column(loader, "data") == list(range(40))
    assert loader.stats()["restarts"] == caplog.text.count("died; the queue was opened again") == 2

    arm(tmp_path, 2)
    with pytest.raises(stoker.QueueKilled, match="used up restarts=1") as caught:
        stoker.Loader(sources.python(Deadly(tmp_path)), batch_size=4, workers=1, restarts=1)
    assert caught.value.reason == "daemon_lost"


def members_of_one_queue(source, **options):
    """Returns two loaders that share a queue. The second is dropped when the first reads a pass."""
    options |= {"batch_size": 4, "workers": 1, "capacity": 2, "share": "s", "share_count": 2}
    return [stoker.Loader(source, share_timeout=0.1, **options) for _ in range(2)]


def test_a_daemon_that_is_lost_while_a_member_opens_its_own_queue_is_healed(tmp_path, caplog):
    first, second = members_of_one_queue(sources.python(Deadly(tmp_path)), restarts=5)
    assert column(first, "data") == list(range(40))
    arm(tmp_path, 1)
    assert column(second, "data") == list(range(40))
    assert second.stats()["restarts"] == 1
    assert "goes on with a queue of its own" in caplog.text


@pytest.fixture
def interrupted_warnings():
    """Interrupts the first attempt to log each warning, and gives the list of those that get through."""
    tried, logged = set(), []

    def interrupt(record):
        if record.getMessage() not in tried:
            tried.add(record.getMessage())
            raise KeyboardInterrupt
        logged.append(record.getMessage())

    logging.getLogger("stoker").addFilter(interrupt)
    yield logged
    logging.getLogger("stoker").removeFilter(interrupt)


def test_an_interrupted_warning_comes_again_and_costs_no_batch_restart_or_skip(interrupted_warnings):
    def sample(index):
        return index * (index % 20 != 5) // (index % 20 != 5)

    options = {"on_error": "skip", "max_errors": 2, "restarts": 1}
    loader = stoker.Loader(computed(40, sample), batch_size=4, workers=1, capacity=2, **options)
    kill_daemon()
    batches, got = iter(loader), []
    while len(got) < 10:
        with contextlib.suppress(KeyboardInterrupt):
            got.append(next(batches))
    assert [index for batch in got for index in batch.ids[batch.valid]] == sorted(set(range(40)) - {5, 25})
    assert loader.stats()["restarts"] == 1
    for text in ("opened again", "skipped sample 5", "skipped sample 25"):
        assert sum(text in warning for warning in interrupted_warnings) == 1


EDITED = """
import threading, time
import edited_eagerly
if {threaded}:
    threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()

def sample(i):
    import edited_lazily
    return i + {change} + edited_eagerly.CHANGE + edited_lazily.CHANGE

def op(value):
    return value + {change}

def collate(samples):
    return {{"data": [sample["data"] + {change} for sample in samples]}}
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes three modules that add `change` to every sample, and returns the trainer's copy of the first."""

    def write(change, threaded=False, folder=tmp_path):
        folder.mkdir(exist_ok=True)
        threaded = threaded and f"__import__('os').getpid() != {os.getpid()}"
        (folder / "edited.py").write_text(EDITED.format(change=change, threaded=threaded))
        for name in ("edited_eagerly", "edited_lazily"):
            (folder / f"{name}.py").write_text(f"CHANGE = {change}")
        if str(folder) not in sys.path:
            monkeypatch.syspath_prepend(folder)
        return importlib.import_module("edited")

    yield write
    for name in ("edited", "edited_eagerly"):
        sys.modules.pop(name, None)


def kill_worker():
    kill(status()["queues"][0]["workers"][0]["pid"])


def kill_template():
    worker = status()["queues"][0]["workers"][0]["pid"]
    kill(os.getsid(worker), [worker])


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("fault", [kill_daemon, kill_template, kill_worker])
def test_a_healed_stream_runs_the_code_that_it_began_with(edit, fault, threaded):
    module = edit(0, threaded)
    source = computed(40, lambda i, sample=module.sample: {"data": sample(i)})
    options = {"batch_size": 4, "workers": 1, "capacity": 2, "restarts": 1, "collate": module.collate}
    loader = stoker.Loader(source, {"data": [ops.python(module.op)]}, **options)
    assert column(loader, "data") == list(range(40))
    edit(100, threaded)
    fault()
    assert column(loader, "data") == list(range(40))
    assert loader.stats()["restarts"] == 1


def test_a_new_loader_runs_the_edited_code(edit):
    source = computed(2, edit(0).sample)
    assert column(stoker.Loader(source, batch_size=2, workers=1), "data") == [0, 1]
    edit(100)
    assert column(stoker.Loader(source, batch_size=2, workers=1), "data") == [300, 301]


def test_a_member_that_leaves_a_shared_queue_takes_its_code_along(edit):
    first, second = members_of_one_queue(computed(40, edit(0).sample))
    assert column(first, "data") == list(range(40))
    edit(100)
    assert column(second, "data") == list(range(40))
    assert second.stats()["id"] != first.stats()["id"]


def test_a_torch_loader_keeps_its_code_when_it_is_healed_and_when_it_needs_a_new_queue(edit):
    pytest.importorskip("torch")
    loader = stoker.torch.DataLoader(Computed(8, edit(0).sample), batch_size=8, num_workers=1, restarts=1)
    assert [batch.tolist() for batch in loader] == [list(range(8))]
    edit(100)
    kill_daemon()
    assert [batch.tolist() for batch in loader] == [list(range(8))]
    assert command("stop", "--force").returncode == 0
    loader.timeout = 100
    assert [batch.tolist() for batch in loader] == [list(range(8))]


def test_a_change_to_an_installed_library_is_an_error_even_if_the_dataset_catches_it(edit, tmp_path):
    def sample(index):
        try:
            import edited_lazily
        except Exception:
            return -1
        return index + edited_lazily.CHANGE

    edit(0, folder=tmp_path / "site-packages")
    loader = stoker.Loader(computed(40, sample), batch_size=4, workers=1, capacity=2, restarts=1)
    assert column(loader, "data") == list(range(40))
    edit(100, folder=tmp_path / "site-packages")
    kill_daemon()
    got = []
    with pytest.raises(stoker.QueueKilled, match=r"edited_lazily\.py has changed since"):
        got.extend(loader)
    assert column(got, "data") == list(range(4 * len(got)))


def test_a_worker_that_is_executed_names_the_library_that_has_changed(edit, tmp_path):
    module = edit(0, threaded=True, folder=tmp_path / "site-packages")
    loader = stoker.Loader(computed(40, module.sample), batch_size=4, workers=1, capacity=2, restarts=1)
    assert column(loader, "data") == list(range(40))
    edit(100, threaded=True, folder=tmp_path / "site-packages")
    kill_worker()
    with pytest.raises(stoker.QueueKilled, match=r"edited\.py has changed since"):
        list(loader)


class SlowToDie(Computed):
    """A dataset that gives the template many threads, and much memory for the last of them to free."""

    def __setstate__(self, state):
        vars(self).update(state)
        if os.getsid(0) == os.getpid():
            self.ballast = mmap.mmap(-1, 200 << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
            for _ in range(16):
                threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()


def test_a_template_with_threads_is_blamed_for_its_own_death_and_not_its_workers(caplog):
    source = sources.python(SlowToDie(40, int))
    loader = stoker.Loader(source, batch_size=4, workers=1, capacity=2, restarts=3)
    for _ in range(3):
        kill_template()
        assert column(loader, "data") == list(range(40))
    assert caplog.text.count("template process") == 3 and "it is replaced" not in caplog.text


def test_stats_opens_the_queue_again_after_the_daemons_death_if_the_loader_has_restarts():
    with stoker.Loader(computed(40, int), batch_size=4, workers=1, restarts=1) as loader:
        batches = iter(loader)
        first = next(batches)
        kill_daemon()
        assert loader.stats()["state"] == "running"
        assert [id for batch in [first, *batches] for id in batch.ids] == list(range(40))
    with stoker.Loader(computed(40, int), batch_size=4, workers=1) as loader:
        kill_daemon()
        with pytest.raises(stoker.DaemonUnavailable, match="has gone"):
            loader.stats()


def test_the_death_of_the_process_between_a_template_and_its_worker_is_healed(tmp_path, caplog):
    flag = tmp_path / "flag"
    flag.touch()

    class KillsTheFirstFork(Computed):
        def __setstate__(self, state):
            def die_once():
                if flag.exists():
                    flag.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)

            vars(self).update(state)
            self.handler = ctypes.CFUNCTYPE(None)(die_once)
            ctypes.CDLL(None)["__register_atfork"](None, None, self.handler, None)

    with stoker.Loader(
        sources.python(KillsTheFirstFork(8, int)), batch_size=4, workers=1, restarts=1
    ) as loader:
        assert [batch.ids.tolist() for batch in loader] == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert "template process" in caplog.text and "died of SIGKILL" in caplog.text
