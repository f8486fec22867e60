import os
import random
import signal
import subprocess
import sys
import threading
import time
from itertools import count

import numpy as np
import pytest

import stoker

DEADLINE = 60


@pytest.fixture(params=[False, True], ids=["thread", "worker"])
def make(request):
    def make(capacity=4, **options):
        options = {"framework": "numpy", **options}
        return stoker.from_generator(capacity=capacity, use_multiprocess=request.param, **options)

    return make


def in_thread(capacity=4, **options):
    return stoker.from_generator(capacity=capacity, framework="numpy", **options)


def samples(length):
    return lambda: ((np.full((2, 3), index, np.float32), index) for index in range(length))


def labels(loader):
    return [label.tolist() for _, label in loader]


def killed_after(good_batches, loader):
    batches = iter(loader)
    assert [next(batches)[0].item() for _ in range(good_batches)] == list(range(good_batches))
    with pytest.raises(stoker.QueueKilled, match="Blocking queue is killed") as first:
        next(batches)
    with pytest.raises(stoker.QueueKilled) as again:
        next(batches)
    assert (str(again.value), again.value.reason) == (str(first.value), first.value.reason)
    return first.value


def test_capacity_is_required():
    with pytest.raises(ValueError, match=r"Please give value to capacity\."):
        stoker.from_generator()


@pytest.mark.parametrize(
    "options", [{"capacity": 0}, {"capacity": 1.5}, {"timeout": 0}, {"timeout": "1"}, {"framework": "mxnet"}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(stoker.SpecError, match=next(iter(options))):
        stoker.from_generator(**{"capacity": 1, **options})


def test_a_bad_setter_argument_is_named():
    with pytest.raises(stoker.SpecError, match="without calling it"):
        in_thread().set_batch_generator(samples(1)())
    with pytest.raises(stoker.SpecError, match="batch_size"):
        in_thread().set_sample_generator(samples(1), 0)
    with pytest.raises(stoker.SpecError, match="one place"):
        in_thread().set_batch_generator(samples(1), places=["cpu", "cpu"])


def test_reading_needs_a_generator():
    with pytest.raises(stoker.Error, match="set_batch_generator"):
        iter(in_thread())


def test_paddles_arguments_are_accepted_in_paddles_order():
    loader = stoker.from_generator(None, 2, True, True, True, False, True, framework="numpy")
    assert loader.set_sample_generator(samples(3), 2, False, ["cpu"]) is loader
    assert labels(loader) == [[0, 1], [2]]


def test_samples_are_stacked_by_field_and_the_tail_is_dropped(make):
    batches = list(make().set_sample_generator(samples(7), batch_size=3))
    assert labels(batches) == [[0, 1, 2], [3, 4, 5]]
    assert type(batches[1]) is list
    expected = np.stack([np.full((2, 3), index, np.float32) for index in (3, 4, 5)])
    np.testing.assert_array_equal(batches[1][0], expected, strict=True)


@pytest.mark.parametrize(("length", "expected"), [(0, []), (3, [[0, 1], [2]]), (4, [[0, 1], [2, 3]])])
def test_the_tail_can_be_kept(make, length, expected):
    assert labels(make().set_sample_generator(samples(length), 2, drop_last=False)) == expected


def test_each_list_of_samples_is_a_batch(make):
    loader = make().set_sample_list_generator(lambda: [[([1, 2], 3), ([4, 5], 6)], [([7, 8], 9)]])
    assert [[field.tolist() for field in batch] for batch in loader] == [
        [[[1, 2], [4, 5]], [3, 6]],
        [[[7, 8]], [9]],
    ]


def test_the_loader_is_iterable_and_callable_and_each_pass_starts_afresh(make):
    loader = make(capacity=1).set_batch_generator(samples(3))
    next(iter(loader))
    assert labels(loader) == labels(loader()) == [0, 1, 2]


def test_an_ended_pass_stays_ended(make):
    batches = iter(make().set_batch_generator(samples(1)))
    assert labels(batches) == [0]
    assert labels(batches) == []


def test_a_pass_sees_the_generator_as_it_is_then(make):
    values = [1]
    loader = make().set_batch_generator(lambda: [[values]])
    assert next(iter(loader))[0].tolist() == [1]
    values.append(2)
    assert next(iter(loader))[0].tolist() == [1, 2]


def test_held_batches_survive_a_generator_that_reuses_its_buffer(make):
    def reader():
        buffer = np.zeros(4, ">i4")
        for index in range(20):
            buffer[:] = index
            yield buffer[::2], index

    batches = list(make(capacity=2).set_batch_generator(reader))
    assert [data.tolist() for data, _ in batches] == [[index, index] for index in range(20)]
    assert batches[0][0].dtype.isnative


def test_tensors_are_the_frameworks_and_text_stays_in_numpy(make):
    torch = pytest.importorskip("torch")
    [(numbers, text)] = make(framework="torch").set_batch_generator(lambda: [([1, 2], ["a", "b"])])
    assert torch.equal(numbers, torch.tensor([1, 2]))
    assert text.tolist() == ["a", "b"]


def test_a_ragged_batch_kills_the_queue(make):
    error = killed_after(2, make().set_batch_generator(lambda: [[0], [1], [[[1, 2], [1]]], [3]]))
    assert (error.reason, error.sample) == ("sample_error", 2)
    assert "field 0 of the batch is not a regular array" in str(error)
    assert "inhomogeneous" in str(error)


def test_samples_with_different_fields_kill_the_queue(make):
    error = killed_after(0, make().set_sample_generator(lambda: [(1, 2), (3,)], 2))
    assert "has 2 fields and another has 1" in str(error)


def test_an_exception_kills_the_queue_with_its_traceback(make):
    def forgetful():
        yield from ([index] for index in range(5))
        raise KeyError("no such key")

    error = killed_after(5, make().set_batch_generator(forgetful))
    assert (error.reason, error.sample) == ("sample_error", 5)
    assert "KeyError: 'no such key'" in str(error)
    assert "in forgetful" in error.traceback
    assert "in forgetful" in str(error)


def test_a_generator_that_exits_kills_the_queue(make):
    assert "3" in str(killed_after(0, make().set_batch_generator(lambda: sys.exit(3))))


def test_a_sleep_past_the_timeout_kills_the_queue_with_the_stack(make):
    def sleepy():
        yield [0]
        time.sleep(3600)

    error = killed_after(1, make(timeout=2).set_batch_generator(sleepy))
    assert (error.reason, error.sample) == ("timeout", 1)
    assert "in sleepy" in error.traceback
    assert "in sleepy" in str(error)


def test_a_workers_death_kills_the_queue():
    def doomed():
        yield [0]
        os.kill(os.getpid(), signal.SIGKILL)

    loader = stoker.from_generator(capacity=2, use_multiprocess=True, framework="numpy")
    error = killed_after(1, loader.set_batch_generator(doomed))
    assert (error.reason, error.signal) == ("worker_died", signal.SIGKILL)


def test_a_workers_draws_follow_the_seed_and_the_pass():
    def loader(seed):
        loader = stoker.from_generator(capacity=2, use_multiprocess=True, framework="numpy", seed=seed)
        return loader.set_batch_generator(lambda: [(0, [random.random(), np.random.rand()])])

    twice = loader(0)
    first, second = labels(twice), labels(twice)
    assert first == labels(loader(0))
    assert second != first != labels(loader(1))


def test_the_thread_stays_within_capacity_and_leaves_with_its_pass():
    threads, made = [], []
    full = threading.Event()

    def endless():
        threads.append(threading.current_thread())
        for index in count():
            made.append(index)
            if index == 3:
                full.set()
            yield [index]

    for _ in in_thread(capacity=3).set_batch_generator(endless):
        assert full.wait(DEADLINE)
        break
    threads[0].join(DEADLINE)
    assert not threads[0].is_alive()
    assert made == [0, 1, 2, 3]


def test_ctrl_c_interrupts_a_wait_and_the_pass_goes_on():
    interrupt, resume = threading.Event(), threading.Event()

    def reader():
        interrupt.wait(DEADLINE)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        resume.wait(DEADLINE)
        yield 0, 7

    batches = iter(in_thread().set_batch_generator(reader))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interrupt.set()
            next(batches)
    finally:
        signal.signal(signal.SIGINT, before)
    resume.set()
    assert labels(batches) == [7]


def test_time_that_the_process_did_not_see_is_not_counted(monkeypatch):
    looks = count()
    looked_often = threading.Event()

    class LeapingClock:
        @staticmethod
        def monotonic():
            if (look := next(looks)) == 6:
                looked_often.set()
            return look * 3600.0

    def reader():
        looked_often.wait(DEADLINE)
        yield 0, 7

    monkeypatch.setattr("stoker._compat.generator_thread.time", LeapingClock)
    assert labels(in_thread().set_batch_generator(reader)) == [7]


def test_a_stuck_thread_does_not_keep_the_process_alive():
    script = """
import sys, time, stoker
def reader():
    yield [1]
    time.sleep(3600)
batches = iter(stoker.from_generator(capacity=2).set_batch_generator(reader))
print(type(next(batches)[0]).__name__, "paddle" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=DEADLINE)
    assert (result.returncode, result.stdout) == (0, "ndarray False\n"), result.stderr
