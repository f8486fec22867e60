"""No signal, thread or exit in the trainer corrupts a loader of any kind."""

import contextlib
import gc
import itertools
import os
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from loader_kinds import BATCHES, KINDS, ROWS, SAMPLES, Counting, ids, native
from support import eventually, run_script

import stoker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
every_kind = pytest.mark.parametrize("kind", KINDS)


@contextlib.contextmanager
def handling(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
        assert signal.getsignal(number) is handler
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(number, before)


def read_with_interrupts(batches, got, interrupt_soon):
    """Returns the number of interrupts. `extend` runs no Python code of its own that could drop a batch.

    An interrupt abandons the opening of a queue, so they grow rarer for as long as no batch comes.
    """
    interrupts, slack = 0, 1
    while True:
        before = len(got)
        try:
            interrupt_soon(slack)
            got.extend(batches)
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.setprofile(None)
            return interrupts
        except KeyboardInterrupt:
            interrupts += 1
            slack = 1 if len(got) > before else 2 * slack


def rest_of(batches):
    """Reads on, even where the iterator's own `__iter__` would start again. It runs no Python code."""
    return map(next, itertools.repeat(batches))


def check_timed_interrupts(loader, rng):
    def interrupt_soon(slack):
        signal.setitimer(signal.ITIMER_REAL, slack * 10 ** rng.uniform(-5, -3))

    interrupts = 0
    while interrupts < 100:
        batches, got = iter(loader), []
        with handling(signal.SIGALRM, signal.default_int_handler):
            interrupts += read_with_interrupts(rest_of(batches), got, interrupt_soon)
        assert [ids(batch) for batch in got] == BATCHES


def check_interrupts_between_calls(loader, rng):
    """SIGINT comes as a function is called or returns, the sampler's and torch's included."""
    events_left, first_limit = 0, iter([4])

    # Python 3.11 may call a profiler once more after a finalizer has removed it, so this one stays alive.
    def count(frame, event, argument):
        nonlocal events_left
        if frame.f_code.co_filename != __file__:
            events_left -= 1
            if events_left == 0:
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)

    def interrupt_soon(slack):
        nonlocal events_left
        # The first comes early, since a native loader runs Python code only for a pass's first batch.
        events_left = rng.randint(1, next(first_limit, 150 * slack))
        sys.setprofile(count)

    batches, got = iter(loader), []
    assert read_with_interrupts(rest_of(batches), got, interrupt_soon) > 0
    assert [ids(batch) for batch in got] == BATCHES


def check_threads(loader, initializer=None):
    batches = iter(loader)
    with ThreadPoolExecutor(4, initializer=initializer) as pool:
        shares = list(pool.map(lambda _: [ids(batch) for batch in rest_of(batches)], range(4)))
    assert all(share == sorted(share) for share in shares)
    assert sorted(batch for share in shares for batch in share) == BATCHES


def check_states_saved_by_a_handler(loader, rng):
    batches, got, saved = iter(loader), [], []

    def save(*_):
        saved.append((len(got), loader.state_dict()))
        if len(got) < len(BATCHES):
            signal.setitimer(signal.ITIMER_REAL, 10 ** rng.uniform(-4, -3))

    with handling(signal.SIGALRM, save):
        got.append(next(batches))
        save()
        got.extend(rest_of(batches))
    during = [(count, state) for count, state in saved if count < len(BATCHES)]
    for count, state in rng.sample(during, min(len(during), 5)):
        loader.load_state_dict(state)
        assert ids(next(iter(loader))) == BATCHES[count]


@every_kind
def test_interrupts_and_threads_lose_no_batch(tmp_path, seed, kind):
    """These checks share one test, since starting a loader's workers takes longer than all of them."""
    loader, rng = KINDS[kind](tmp_path), random.Random(seed)
    check_timed_interrupts(loader, rng)
    check_interrupts_between_calls(loader, rng)
    check_threads(loader)
    if hasattr(loader, "state_dict"):
        check_states_saved_by_a_handler(loader, rng)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_native_loader_runs_no_python_code_after_its_first_batch(tmp_path, framework):
    """That is why it need not defer signal handlers."""
    pytest.importorskip(framework)
    batches, calls = iter(native(tmp_path, framework=framework)), []
    got, rest = [next(batches)], rest_of(batches)
    gc.collect()
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    got.extend(rest)
    sys.setprofile(None)
    assert calls == []
    assert [ids(batch) for batch in got] == BATCHES


def test_interrupts_and_threads_lose_no_batch_on_its_way_to_a_gpu(tmp_path, seed, gpu):
    loader = native(tmp_path, framework="torch", device="cuda")
    check_timed_interrupts(loader, random.Random(seed))
    check_threads(loader, lambda: setattr(gpu.thread, "adopted", True))


def test_a_program_ends_cleanly_while_daemon_threads_read_every_kind(tmp_path):
    pytest.importorskip("torch")
    script = """
        import pathlib, sys, threading, warnings
        from loader_kinds import KINDS

        def prefetch(loader, reading):
            while True:
                for batch in loader:
                    reading.set()

        warnings.simplefilter("ignore")
        events = []
        for name, make in KINDS.items():
            folder = pathlib.Path(sys.argv[1], name)
            folder.mkdir()
            events.append(threading.Event())
            threading.Thread(target=prefetch, args=(make(folder), events[-1]), daemon=True).start()
        print(all(event.wait(150) for event in events))
    """
    out, err = run_script(script, tmp_path, cwd=Path(__file__).parents[1])
    assert out == "True\n"
    assert "Traceback" not in err, err


def test_a_finalizer_can_use_a_loader_that_a_daemon_thread_was_waiting_on():
    script = """
        import os, sys, threading, time, stoker

        class Stuck:
            def __len__(self): return 1
            def __getitem__(self, index): time.sleep(1000)

        class Trainer:
            loader = stoker.Loader(stoker.sources.python(Stuck()), batch_size=1, sampler=[0], workers=1)

            def __del__(self, write=os.write):
                write(1, b"%d" % self.loader.state_dict()["place"])
                self.loader.close()

        sys.modules["trainer"] = Trainer()
        threading.Thread(target=list, args=(iter(Trainer.loader),), daemon=True).start()
        while Trainer.loader.stats()["workers"][0]["sample"] is None:
            time.sleep(0.01)
    """
    assert run_script(script) == ("0", "")


@pytest.mark.parametrize("repeated", [False, True], ids=["after a time", "when it is repeated"])
def test_ctrl_c_gets_through_a_blocked_sampler_and_the_pass_says_that_it_is_over(tmp_path, repeated):
    unblocked = threading.Event()

    class Blocking(Counting):
        def __iter__(self):
            for number in super().__iter__():
                while number == 100 and not unblocked.is_set():
                    signal.raise_signal(signal.SIGINT)
                    unblocked.wait(0.1 if repeated else 1000)
                yield number

    loader, got = native(tmp_path, sampler=Blocking(), capacity=4), []
    batches = iter(loader)
    with pytest.raises(KeyboardInterrupt):
        got.extend(batches)
    with pytest.raises(stoker.Error, match="an interrupt has ended its sampler"):
        next(batches)
    unblocked.set()
    loader.load_state_dict(loader.state_dict())
    assert [ids(batch) for batch in (*got, *loader)] == BATCHES


def test_a_dataset_in_the_trainers_process_gets_its_signals_at_once():
    pytest.importorskip("torch")

    def time_out(*_):
        raise TimeoutError

    class Guarded:
        def __len__(self):
            return 1

        def __getitem__(self, index):
            with contextlib.suppress(TimeoutError):
                signal.raise_signal(signal.SIGALRM)
                return "late"
            return "at once"

    with handling(signal.SIGALRM, time_out):
        assert list(stoker.torch.DataLoader(Guarded())) == [["at once"]]


def test_a_batch_that_an_interrupt_held_back_is_discarded_once_the_loader_has_moved(tmp_path):
    class Interrupting(Counting):
        def __iter__(self):
            if not signalled:
                signalled.append(signal.raise_signal(signal.SIGINT))
            return super().__iter__()

    signalled = []
    loader = native(tmp_path, sampler=Interrupting())
    batches = iter(loader)
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert loader.state_dict()["place"] == 0
    loader.set_epoch(3)
    with pytest.raises(stoker.Error, match="this pass is over"):
        next(batches)
    assert [(batch.epoch, ids(batch)) for batch in loader] == [(3, batch) for batch in BATCHES]


def test_other_threads_and_a_forked_child_are_not_locked_out_by_a_wait(tmp_path):
    def get(index):
        eventually((tmp_path / "gate").exists)
        return index

    dataset = type("Gated", (), {"__len__": lambda _: SAMPLES, "__getitem__": lambda _, index: get(index)})
    loader = stoker.Loader(stoker.sources.python(dataset()), batch_size=2, sampler=Counting(), workers=1)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(next, iter(loader))
        eventually(lambda: loader.stats()["workers"][0]["sample"] == 0)
        assert loader.state_dict()["place"] == 0
        if (child := os.fork()) == 0:
            os._exit(7 + loader.state_dict()["place"])
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        (tmp_path / "gate").touch()
        assert ids(first.result()) == BATCHES[0]


def test_a_subclass_may_have_a_lock_of_its_own(tmp_path):
    pytest.importorskip("torch")
    for loader in (native(tmp_path), stoker.torch.DataLoader(range(SAMPLES), ROWS)):
        loader._lock = threading.Lock()
        assert [ids(batch) for batch in loader] == BATCHES
