"""What a Python trainer sees when something goes wrong."""

import ctypes
import logging
import os
import pickle
import signal
import threading
import time

import pytest
from support import (
    LOCK,
    Computed,
    column,
    computed,
    eventually,
    gone,
    read_under_lock,
    run_script,
    spin,
    start_script,
    status,
)

import stoker
from stoker import ops, sources


def read_until_killed(loader):
    batches = []
    with pytest.raises(stoker.QueueKilled) as caught:
        batches.extend(loader)
    return batches, caught.value


def segfault():
    ctypes.string_at(0)


def leave():
    os._exit(0)


def throw():
    raise KeyError("no such record")


@pytest.mark.parametrize(
    ("fault", "reason", "text"),
    [
        (segfault, "worker_died", "died of SIGSEGV on sample 5"),
        (leave, "worker_died", "exited with code 0 on sample 5"),
        (throw, "sample_error", "sample 5: KeyError: 'no such record'"),
        (spin, "timeout", "made no progress for 2 s on sample 5"),
    ],
)
def test_a_fault_in_getitem_names_the_sample(fault, reason, text, caplog):
    loader = stoker.Loader(
        computed(20, lambda i: fault() if i == 5 else i), batch_size=2, workers=1, timeout=2
    )
    batches, error = read_until_killed(loader)
    assert column(batches, "data") == [0, 1, 2, 3]
    assert (error.reason, error.sample) == (reason, 5)
    assert text in str(error)
    assert error.signal == (signal.SIGSEGV if fault is segfault else None)
    if fault is not leave:
        assert f"in {fault.__name__}" in error.traceback
        assert error.traceback in str(error)
    if fault is spin:
        assert ("stoker", logging.WARNING) in [record[:2] for record in caplog.record_tuples]
        assert "s on sample 5" in caplog.text
    assert pickle.loads(pickle.dumps(error)).sample == 5


def test_a_generators_exception_follows_its_batches_and_is_repeated():
    def generate():
        yield from range(5)
        raise KeyError("item five")

    loader = stoker.Loader(sources.python(generate), batch_size=2)
    batches, error = read_until_killed(loader)
    assert column(batches, "data") == [0, 1, 2, 3]
    assert "sample 5: KeyError: 'item five'" in str(error)
    assert f'File "{__file__}"' in error.traceback
    assert 'raise KeyError("item five")' in error.traceback
    assert str(read_until_killed(loader)[1]) == str(error)
    assert eventually(lambda: status()["queues"][0]["error"]) == str(error)


class Unpicklable(Exception):
    def __init__(self):
        super().__init__("it holds a lock " + "x" * 100000)
        self.lock = threading.Lock()


def raise_unpicklable():
    raise Unpicklable


@pytest.mark.parametrize(
    ("bad", "text"),
    [
        (lambda: {"x": [threading.Lock()]}, "sample['x'][0] cannot be pickled"),
        (raise_unpicklable, "Unpicklable: it holds a lock"),
        (lambda: {"y": 1}, "is a mapping of 'y', but the batch's first has a mapping of 'x'"),
    ],
)
def test_a_sample_that_cannot_be_delivered_is_named(bad, text):
    _, error = read_until_killed(
        stoker.Loader(computed(8, lambda i: bad() if i == 6 else {"x": None}), batch_size=4)
    )
    assert error.sample == 6
    assert text in str(error)


def test_a_tensor_outside_host_memory_names_its_field():
    torch = pytest.importorskip("torch")
    source = computed(2, lambda i: {"mask": torch.zeros(1, device="meta")})
    assert "sample['mask'] is a tensor on meta" in str(
        read_until_killed(stoker.Loader(source, batch_size=2))[1]
    )


def test_bad_bytes_in_a_native_op_name_the_sample(photos):
    good = (photos / "ant/00.jpg").read_bytes()
    source = computed(4, lambda i: (good[:900] if i == 2 else good, i))
    _, error = read_until_killed(stoker.Loader(source, {0: [ops.decode_image()]}, batch_size=4))
    assert (error.reason, error.sample) == ("sample_error", 2)


def test_a_dataset_that_cannot_be_opened_is_a_spec_error():
    class Broken(Computed):
        def __setstate__(self, state):
            raise OSError("the disk is away")

    with pytest.raises(stoker.SpecError, match=r"(?s)OSError: the disk is away.*__setstate__"):
        stoker.Loader(sources.python(Broken(1, int)), batch_size=1)


@pytest.mark.parametrize("rounds", [40, pytest.param(200, marks=pytest.mark.slow)])
def test_a_thread_that_keeps_taking_the_datasets_lock_freezes_nothing(rounds):
    done = threading.Event()

    def hog():
        while not done.is_set():
            with LOCK:
                time.sleep(0.001)

    thread = threading.Thread(target=hog)
    thread.start()
    try:
        for _ in range(rounds):
            with stoker.Loader(computed(2, read_under_lock), batch_size=2, workers=1, timeout=20) as loader:
                assert column(loader, "data") == [0, 1]
    finally:
        done.set()
        thread.join()


# Sample 2 waits until the file argv[1] exists.
GATED = """
    import os, signal, sys, time, stoker
    gate = sys.argv[1]
    class Gated:
        def __len__(self):
            return 40
        def __getitem__(self, i):
            while i == 2 and not os.path.exists(gate):
                time.sleep(0.01)
            return i
    loader = stoker.Loader(stoker.sources.python(Gated()), batch_size=1, workers=2, **eval(sys.argv[2]))
    batches = iter(loader)
    got = [next(batches), next(batches)]
"""


def signal_job(trainer, number):
    """Signals the trainer and its workers, once it is waiting for a batch."""
    assert trainer.stdout.readline() == "waiting\n"
    eventually(lambda: status()["queues"][0]["bottleneck"] != "trainer")
    workers = [worker["pid"] for worker in status()["queues"][0]["workers"]]
    for pid in (trainer.pid, *workers):
        os.kill(pid, number)


@pytest.mark.parametrize("options", ["{}", "{'sampler': range(40)}"])
def test_ctrl_c_raises_once_and_reading_on_loses_no_batch(tmp_path, options):
    script = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        print("waiting", flush=True)
        next(batches)
    except KeyboardInterrupt:
        open(gate, "w").close()
    print([batch["data"].item() for batch in [*got, *batches]])
    """
    with start_script(GATED + script, tmp_path / "gate", options) as trainer:
        signal_job(trainer, signal.SIGINT)
        assert trainer.communicate(timeout=60) == (f"{list(range(40))}\n", "")


def test_a_sigterm_handler_can_read_one_more_batch(tmp_path):
    script = """
    def save(*_):
        open(gate, "w").close()
        print(next(batches)["data"], loader.epoch)
        sys.exit()
    signal.signal(signal.SIGTERM, save)
    print("waiting", flush=True)
    next(batches)
    """
    with start_script(GATED + script, tmp_path / "gate", "{}") as trainer:
        signal_job(trainer, signal.SIGTERM)
        assert trainer.communicate(timeout=60) == ("[2] 0\n", "")


def test_a_trainers_death_takes_a_sleeping_and_an_idle_worker_with_it(tmp_path):
    with start_script(GATED + "    print(flush=True); next(batches)", tmp_path / "gate", "{}") as trainer:
        trainer.stdout.readline()
        eventually(lambda: {worker["sample"] for worker in status()["queues"][0]["workers"]} == {2, None})
        workers = [worker["pid"] for worker in status()["queues"][0]["workers"]]
        trainer.kill()
    eventually(lambda: all(map(gone, workers)))


def test_other_threads_run_during_a_wait_and_can_close_the_loader():
    loader = stoker.Loader(computed(2, lambda i: time.sleep(1000)), batch_size=1)

    def close():
        eventually(lambda: loader.stats()["bottleneck"] != "trainer")
        loader.close()

    thread = threading.Thread(target=close)
    thread.start()
    with pytest.raises(stoker.Error, match="closed"):
        next(iter(loader))
    thread.join()


def test_a_forked_child_cannot_read_and_its_exit_harms_nothing():
    out, _ = run_script("""
        import os, sys, stoker
        loader = stoker.Loader(stoker.sources.python(range(50)), batch_size=5)
        if os.fork() == 0:
            try:
                next(iter(loader))
            except stoker.Error as error:
                print(error)
            sys.exit()
        os.wait()
        print(sum(batch["data"].sum() for batch in loader))
    """)
    assert out.endswith("cannot be used in its forked child\n1225\n")
