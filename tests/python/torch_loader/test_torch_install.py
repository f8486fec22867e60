"""stoker.torch.install, and what other people's code expects of a loader's iterator."""

import gc
import os
import pickle
import random
import signal
import time

import numpy as np
import pytest
from support import eventually, gone, kill, status
from torch_support import Mapped, Streamed, assert_same, data, draws, either_workers, torch  # noqa: F401

import stoker
from stoker.torch import DataLoader, install

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def is_stokers(batches):
    return type(batches).__module__.startswith("stoker")


def two_passes(loader):
    torch.manual_seed(1)
    return [list(loader), list(loader), torch.rand(1)]


class Endless(data.DataLoader):
    """Keeps one iterator for all its epochs, and looks after that iterator's workers itself."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        vars(self)["batch_sampler"] = Repeating(self.batch_sampler)
        self.batches = super().__iter__()

    def __iter__(self):
        return (next(self.batches) for _ in self.batch_sampler.sampler)


class Repeating:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        while True:
            yield from self.sampler


@pytest.mark.parametrize("persistent", [False, True])
def test_torchs_own_loader_gives_its_order_through_stoker_until_that_is_undone(persistent):
    def make():
        return data.DataLoader(range(20), 3, shuffle=True, num_workers=2, persistent_workers=persistent)

    expected, methods = two_passes(make()), dict(vars(data.DataLoader))
    with install():
        loader = make()
        attributes = set(vars(loader))
        assert_same(two_passes(loader), expected)
        begun = iter(loader)
        assert is_stokers(begun) and set(vars(loader)) == attributes
        assert not is_stokers(iter(data.DataLoader(range(2))))
    assert not is_stokers(iter(make()))
    assert (dict(vars(data.DataLoader)), len(list(begun))) == (methods, 7)


class ShufflesThenShares(data.IterableDataset):
    """All workers must shuffle alike. If the file `fatal` exists, the worker that comes to row 30 dies."""

    def __init__(self, fatal):
        self.fatal = fatal

    def __iter__(self):
        worker = data.get_worker_info()
        for start in range(0, 48, 6):
            rows = random.Random(torch.initial_seed() - worker.id).sample(range(start, start + 6), 6)
            random.shuffle(rows)
            for row in rows[worker.id :: worker.num_workers]:
                if row == 30 and self.fatal.exists():
                    self.fatal.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
                yield row, np.random.rand()


@pytest.mark.parametrize("persistent", [False, True])
def test_an_iterable_draws_what_it_draws_under_torch_and_heals_exactly(persistent, tmp_path, caplog):
    def run(fatal_pass=None):
        torch.manual_seed(1)
        options = {"worker_init_fn": lambda _: random.seed(5), "collate_fn": lambda rows: (rows, draws(0))}
        loader = data.DataLoader(
            ShufflesThenShares(tmp_path / "fatal"), 3, num_workers=2, persistent_workers=persistent, **options
        )
        passes = []
        for number in range(3):
            if number == fatal_pass:
                (tmp_path / "fatal").touch()
            passes.append(list(loader))
            assert sorted(row for rows, _ in passes[-1] for row, _ in rows) == list(range(48))
        return passes

    expected = run()
    with install():
        assert run() == expected
    with install(restarts=1):
        unbroken = run()
        assert run(fatal_pass=0) == run(fatal_pass=2) == unbroken
    assert unbroken[0] == expected[0] and unbroken[0] != unbroken[1] != unbroken[2]
    assert caplog.text.count("it is replaced") == 2


def test_an_iterables_batches_follow_a_changed_batch_sampler():
    loader = data.DataLoader(Streamed(9, int), 2, num_workers=1)
    loader.batch_sampler.batch_size = 4
    expected = list(loader)
    with install():
        assert_same(list(loader), expected)


def test_installations_nest_and_their_options_apply_to_every_loader():
    dataset = Mapped(20, lambda i: 1 // (i - 5) and i)
    outer = install(on_error="skip")
    try:
        with install(max_errors=0), pytest.raises(stoker.QueueKilled, match="max_errors"):
            list(data.DataLoader(dataset, num_workers=1))
        for kind in (data.DataLoader, DataLoader):
            assert len(list(kind(dataset, num_workers=1))) == 20
    finally:
        outer.uninstall()
    outer.uninstall()
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(dataset, num_workers=1))


@pytest.mark.parametrize(
    "options", [{"restart": 1}, {"restarts": -1}, {"timeout": "9"}, {"on_error": "ignore"}]
)
def test_a_bad_option_is_refused_and_nothing_is_installed(options):
    with pytest.raises(stoker.SpecError, match=next(iter(options))):
        install(**options)
    assert not is_stokers(iter(data.DataLoader(range(2), num_workers=1)))


def test_a_dropped_loader_ends_its_workers_and_a_used_one_still_pickles():
    with install():
        loader = data.DataLoader(range(4), num_workers=1)
        assert len(list(loader)) == len(list(pickle.loads(pickle.dumps(loader)))) == 4
        loader = data.DataLoader(
            Mapped(1, lambda _: os.getpid()), None, num_workers=1, persistent_workers=True
        )
        (pid,) = loader
        del loader
        gc.collect()
        eventually(lambda: gone(pid))


def test_accelerates_own_loader_is_served(caplog):
    accelerator = pytest.importorskip("accelerate").Accelerator(cpu=True)
    dataset = Mapped(9, lambda i: (i, os.getpid()))
    expected = two_passes(accelerator.prepare(data.DataLoader(dataset, 2, shuffle=True, num_workers=1)))
    with install():
        loader = accelerator.prepare(DataLoader(dataset, 2, shuffle=True, num_workers=1))
        batches = iter(loader)
        assert next(batches)[1][0] == status()["queues"][0]["workers"][0]["pid"]
        for ours, theirs in zip(two_passes(loader)[:2], expected, strict=False):
            assert_same([ids for ids, _ in ours], [ids for ids, _ in theirs])
    assert caplog.messages == []


def test_a_loader_that_cannot_be_served_is_left_to_torch_with_one_line(caplog, monkeypatch):
    class OwnIterator(data.DataLoader):
        def _get_iterator(self):
            return data.dataloader._MultiProcessingDataLoaderIter(self)

    def make(kind):
        return kind(range(8), 2, shuffle=True, num_workers=1)

    expected = two_passes(make(data.DataLoader))
    monkeypatch.setenv("STOKER_DAEMON", "/nonexistent/stokerd")
    with install():
        for kind, reason in ((OwnIterator, "an iterator of its own"), (data.DataLoader, "no daemon runs")):
            caplog.clear()
            assert_same(two_passes(make(kind)), expected)
            (line,) = caplog.messages
            assert f"the {kind.__name__} of range is left to torch" in line and reason in line


@pytest.mark.parametrize("terminates", [False, True])
def test_a_subclass_may_keep_an_endless_iterator_and_shut_its_workers_down(terminates, caplog):
    with install(restarts=1):
        loader = Endless(range(4), 2, num_workers=2)
    assert [batch.tolist() for _ in range(2) for batch in loader] == [[0, 1], [2, 3]] * 2
    workers = loader.batches._workers
    assert [worker.pid for worker in workers] == [
        worker["pid"] for worker in status()["queues"][0]["workers"]
    ]
    for worker in workers:
        if terminates and worker.is_alive():
            worker.terminate()
    loader.batches._shutdown_workers()
    assert [(worker.is_alive(), worker.exitcode) for worker in workers] == [(False, 0)] * 2
    with pytest.raises(RuntimeError, match="shut down"):
        next(loader.batches)
    assert (caplog.messages, status()["errors"]) == ([], [])


def test_the_list_of_workers_follows_healing_and_shutting_down_ends_persistent_ones(make):
    loader = make(Mapped(40, lambda _: os.getpid()), 1, batch_size=None, restarts=1, persistent_workers=True)
    batches = iter(loader)
    (first,) = batches._workers
    assert first.is_alive() and next(batches) == first.pid
    kill(first.pid)
    replacement = next(pid for pid in batches if pid != first.pid)
    (second,) = batches._workers
    assert (first.is_alive(), second.is_alive(), second.pid) == (False, True, replacement)
    assert (first.exitcode, second.exitcode) == (1, None)
    batches._shutdown_workers()
    second.join(60)
    assert not second.is_alive()
    assert len(list(loader)) == 40


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda _: time.sleep(600), "DataLoader timed out after 0.5 seconds"),
        (lambda _: os._exit(3), r"DataLoader worker \(pid\(s\) \d+\) exited unexpectedly"),
        (
            lambda _: os.kill(os.getpid(), signal.SIGKILL),
            r"DataLoader worker \(pid \d+\) is killed by signal: Killed",
        ),
    ],
)
def test_faults_have_the_words_that_programs_match(act, words):
    with pytest.raises(RuntimeError, match=f"(?s)^queue killed: .*{words}"):
        list(DataLoader(Mapped(1, act), num_workers=1, timeout=0.5))
