"""Reads a loader as a trainer would, and compares each batch with that of an undisturbed run."""

import contextlib
import hashlib
import itertools
import mmap
import os
import pickle
import random
import signal
import time
from collections.abc import Mapping

import numpy as np
from processes import run_in_named_child

import stoker

EPOCHS = 3
TIMEOUT = 1

EXPECTED_ERRORS = {
    "is it stopped?": "the daemon was silent past the timeout",
    "as did the one before": "a sample lost its worker twice",
    "the copy of the trainer": "a snapshot was killed",
    "Gave up after": "the server failed for longer than the timeout",
    "has died twice in a row": "a helper was killed twice in a row",
}
"""The words of the errors that faults cause by design, and the reason for each. Any other is a failure."""


class Signals:
    may_interrupt = False
    terminated = False


def handle_signals():
    def interrupt(*_):
        # Only Stoker's code is under test, so the trainer's own is never interrupted.
        if Signals.may_interrupt:
            Signals.may_interrupt = False
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, lambda *_: setattr(Signals, "terminated", True))


def digest(value):
    """Returns a digest of a batch's position, ids, names, types, shapes and values."""
    if isinstance(value, Mapping):
        place = (value.epoch, value.step, value.ids) if isinstance(value, stoker.Batch) else ()
        return digest([*place, *value.items()])
    if isinstance(value, list | tuple):
        return hashlib.sha1(b"".join(map(digest, value))).digest()
    array = np.asarray(value)
    assert array.dtype != object
    return hashlib.sha1(f"{array.dtype}{array.shape}".encode() + array.tobytes()).digest()


def closing(loader):
    """torch's loader has no close method, and ends its workers when its iterator is dropped."""
    return loader if isinstance(loader, stoker.Loader) else contextlib.nullcontext(loader)


def record(make):
    with closing(make(timeout=60, restarts=0, alone=True)) as loader:
        digests = [digest(batch) for _ in range(EPOCHS) for batch in loader]
    assert len(set(digests)) == len(digests) > 8 * EPOCHS, "the batches would not show a wrong position"
    return digests


class Trainer:
    """`make` opens the loader. `digests` are those of its first epochs, which are read repeatedly."""

    def __init__(self, make, digests, journal, seed):
        self.make, self.digests, self.journal = make, digests, journal
        self.checkpoint = journal.with_suffix(".checkpoint")
        self.is_shared = getattr(make, "is_shared", False)
        self.rng = random.Random(seed)
        self.held = [None] * 4

    def run(self):
        with self.journal.open("r+b") as file:
            self.compared = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
        while not Signals.terminated:
            position, state = (
                pickle.loads(self.checkpoint.read_bytes()) if self.checkpoint.exists() else (0, None)
            )
            with self.second_member(position, state):
                self.resume(position, state)

    @contextlib.contextmanager
    def second_member(self, position, state):
        """If the loader is shared, another process reads the same batches meanwhile."""
        if not self.is_shared:
            yield
            return

        def read_along():
            self.compared, self.save = [0], lambda *_: None
            self.resume(position, state)
            signal.pause()

        pid = run_in_named_child("soak-member", read_along)
        yield
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL, "the second member failed"

    def resume(self, position, state):
        """Reads until the recorded batches end, SIGTERM comes, or a fault causes an error."""
        self.restarts = 0 if self.one_in(8) else 1_000_000
        try:
            (loader,) = self.interruptibly(
                lambda _: self.make(timeout=TIMEOUT, restarts=self.restarts, alone=False), None
            )
            with closing(loader):
                if state is not None:
                    loader.load_state_dict(state)
                self.read(loader, position)
        except stoker.Error as error:
            reasons = [reason for words, reason in EXPECTED_ERRORS.items() if words in str(error)]
            if self.restarts == 0 and getattr(error, "reason", "") in (
                "worker_died",
                "daemon_lost",
                "timeout",
            ):
                reasons.append("a loader without restarts was killed")
            if not reasons:
                raise
            self.note(f"resumes because {reasons[0]}")

    def read(self, loader, position):
        for batch in itertools.islice(self.passes(loader), len(self.digests) - position):
            assert digest(batch) == self.digests[position], f"{self.journal.stem}: batch {position} is wrong"
            if self.one_in(6):
                self.hold(batch, self.digests[position])
            position += 1
            self.compared[0] += 1
            if Signals.terminated:
                return self.save(position, loader)
            if self.is_shared and self.restarts and self.one_in(50) and len(loader.stats()["consumers"]) == 2:
                self.note("spot checks that found both members on one queue")
            if self.one_in(4):
                self.save(position, loader)
            # This imitates a training step, in which the ring fills and the workers fall asleep.
            if self.one_in(3):
                time.sleep(self.rng.uniform(0, 0.004))
        self.save(0, None)

    def passes(self, loader):
        while True:
            batches = iter(loader)
            while got := self.interruptibly(next, batches):
                yield got.pop()

    def interruptibly(self, function, argument):
        """Calls the function again after each interrupt. Returns its result in a list, if it has one.

        No Python code runs between the function's return and `extend`, so no interrupt can lose the result.
        """
        result = []
        while not result:
            try:
                try:
                    Signals.may_interrupt = True
                    result.extend(map(function, [argument]))
                finally:
                    Signals.may_interrupt = False
                break
            except KeyboardInterrupt:
                self.note("interrupts that reached Stoker")
        return result

    def hold(self, batch, its_digest):
        """Enough batches are held to use up the leases, and they outlive their queues and loaders."""
        index = self.rng.randrange(len(self.held))
        if earlier := self.held[index]:
            assert digest(earlier[0]) == earlier[1], f"{self.journal.stem}: a held batch changed"
        self.held[index] = (batch, its_digest) if self.one_in(2) else None

    def save(self, position, loader):
        saved = (position, loader.state_dict()) if 0 < position < len(self.digests) else (0, None)
        draft = self.checkpoint.with_suffix(".new")
        draft.write_bytes(pickle.dumps(saved))
        draft.replace(self.checkpoint)

    def note(self, event):
        with self.journal.with_name("events").open("a") as file:
            file.write(event + "\n")

    def one_in(self, count):
        return self.rng.randrange(count) == 0
