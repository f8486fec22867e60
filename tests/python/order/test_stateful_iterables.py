"""An iterable with state_dict and load_state_dict resumes and heals through them, under every loader."""

import collections
import itertools
import json
import os
import pickle
import random
import signal

import pytest
from torch_support import data

import stoker
from stoker.torch import DataLoader, prepare

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

BATCH = 4


class Rows(data.IterableDataset):
    """Its rows are numbers, in a worker with a draw. It logs the rows that it makes, and dies at `fatal`."""

    fatal = None

    def __init__(self, folder, count=30):
        self._folder, self._count = folder, count
        self._next = 0

    def make(self, row):
        lane = info.id if (info := data.get_worker_info()) else 0
        with open(self._folder / "made", "a") as log:
            print(row, file=log)
        if (lane, row) == (0, self.fatal) and not (self._folder / "died").exists():
            (self._folder / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 1000 * lane + row, random.random() if info else 0.0

    def __iter__(self):
        while self._next < self._count:
            self._next += 1
            yield self.make(self._next - 1)
        self._next = 0

    def state_dict(self):
        return {"next": self._next}

    def load_state_dict(self, state):
        self._next = state["next"]


class StartsWhereItWasLoaded(Rows):
    """It never forgets a loaded position."""

    _start = 0

    def __iter__(self):
        for row in range(self._start, self._count):
            self._next = row + 1
            yield self.make(row)

    def load_state_dict(self, state):
        self._start = state["next"]


class CountsFromItsStart(StartsWhereItWasLoaded):
    _read = 0

    def __iter__(self):
        self._read = 0
        for row in range(self._start, self._count):
            self._read += 1
            yield self.make(row)

    def state_dict(self):
        return {"next": self._start + self._read}


class Wrapper(data.IterableDataset):
    def __init__(self, inner):
        self._parts = {"inner": inner}

    def __iter__(self):
        yield from self._parts["inner"]

    def state_dict(self):
        return self._parts["inner"].state_dict()

    def load_state_dict(self, state):
        self._parts["inner"].load_state_dict(state)


def wrapped(folder):
    return Wrapper(Wrapper(StartsWhereItWasLoaded(folder)))


class CountsItsEpochs(Rows):
    _epoch = 0

    def __iter__(self):
        yield from ((row, draw + self._epoch) for row, draw in super().__iter__())
        self._epoch += 1

    def state_dict(self):
        return {**super().state_dict(), "epoch": self._epoch}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self._epoch = state["epoch"]


class Cursor(Rows):
    def __iter__(self):
        return self

    def __next__(self):
        if self._next == self._count:
            raise StopIteration
        self._next += 1
        return self.make(self._next - 1)


class HasStatefulIterator(data.IterableDataset):
    def __init__(self, folder):
        self._folder = folder

    def __iter__(self):
        return Cursor(self._folder)


def native(dataset, **options):
    source = stoker.sources.python(dataset, lanes=2)
    return stoker.Loader(source, batch_size=BATCH, start_method="fork", **options)


def drop_in(dataset, num_workers=2, **options):
    generator = pytest.importorskip("torch").Generator().manual_seed(1)
    return DataLoader(dataset, BATCH, num_workers=num_workers, generator=generator, **options)


LOADERS = {
    "Loader": native,
    "DataLoader": drop_in,
    "persistent": lambda dataset, **options: drop_in(dataset, persistent_workers=True, **options),
    "prepared": lambda dataset, **options: prepare(drop_in(dataset, **options)),
    "no workers": lambda dataset: drop_in(dataset, 0),
}


def values(batch):
    return [column.tolist() for column in batch]


def run(loader):
    """Returns two passes' batches, and the state after each batch of the first as it is read from a file."""
    first, states = zip(
        *((values(batch), json.loads(json.dumps(loader.state_dict()))) for batch in loader), strict=True
    )
    return list(first), list(map(values, loader)), states


def made(folder):
    """Returns the rows that have been made since the last call."""
    log = folder / "made"
    log.touch()
    rows = list(map(int, log.read_text().split()))
    log.unlink()
    return rows


@pytest.mark.parametrize(
    "kind", [Rows, StartsWhereItWasLoaded, CountsFromItsStart, wrapped, CountsItsEpochs, HasStatefulIterator]
)
@pytest.mark.parametrize("name", LOADERS)
def test_a_resume_makes_no_earlier_row_and_gives_the_unbroken_stream(name, kind, tmp_path, caplog):
    first, second, states = run(LOADERS[name](kind(tmp_path)))
    lanes = 1 if name == "no workers" else 2
    for taken in (1, 4 * lanes, 4 * lanes + 1, len(first) - 1, len(first)):
        loader = LOADERS[name](kind(tmp_path))
        loader.load_state_dict(states[taken - 1])
        made(tmp_path)
        assert list(map(values, loader)) == first[taken:], taken
        # An iterable that draws has its first 16 rows watched, before its state is used.
        assert taken == 1 or sorted(made(tmp_path)) == sorted(
            row % 1000 for rows, _ in first[taken:] for row in rows
        )
        assert list(map(values, loader)) == second, taken
    assert (len(first), caplog.messages) == (8 * lanes, [])


@pytest.mark.parametrize("name", LOADERS)
def test_a_resumed_loader_saves_the_states_of_an_unbroken_one(name, tmp_path):
    *_, states = run(LOADERS[name](Rows(tmp_path)))
    loader = LOADERS[name](Rows(tmp_path))
    states = states[len(states) // 2 :]
    loader.load_state_dict(states[0])
    again = loader.state_dict()
    assert [again, *(loader.state_dict() for _ in loader)] == list(states)


@pytest.mark.parametrize("name", ["Loader", "DataLoader"])
def test_a_new_worker_goes_on_from_a_recent_state(name, tmp_path):
    expected = list(map(values, LOADERS[name](Rows(tmp_path, 400))))
    made(tmp_path)
    dataset = Rows(tmp_path, 400)
    dataset.fatal = 390
    assert list(map(values, LOADERS[name](dataset, restarts=1))) == expected
    assert 800 < len(made(tmp_path)) <= 800 + 8 * BATCH


class KnowsOnlyItsSeed(Rows):
    def state_dict(self):
        return {"seed": 1}


class CannotTell(Rows):
    def state_dict(self):
        raise NotImplementedError


class IsNotPlain(Rows):
    def state_dict(self):
        return {"next": self._next, "rest": range(self._next)}


class HasCounter(Rows):
    def state_dict(self):
        return collections.Counter(next=self._next)


class ShufflesAsItStarts(Rows):
    def __iter__(self):
        order = random.sample(range(self._count), self._count)
        return ((row - row % 1000 + order[row % 1000], draw) for row, draw in super().__iter__())


class SeedsItsOwnGenerator(Rows):
    def __iter__(self):
        offset = pytest.importorskip("torch").rand(()).item()
        for row, draw in super().__iter__():
            yield row, draw + offset


@pytest.mark.parametrize(
    "kind", [KnowsOnlyItsSeed, CannotTell, IsNotPlain, HasCounter, ShufflesAsItStarts, SeedsItsOwnGenerator]
)
@pytest.mark.parametrize("name", ["Loader", "DataLoader", "no workers"])
def test_a_state_that_cannot_be_used_gives_one_warning_and_an_exact_resume(name, kind, tmp_path, caplog):
    first, _, states = run(LOADERS[name](kind(tmp_path)))
    (warning,) = caplog.messages
    assert "reads it again from its start" in warning
    loader = LOADERS[name](kind(tmp_path))
    loader.load_state_dict(states[-3])
    assert list(map(values, loader)) == first[-2:]


def test_a_large_state_is_taken_less_often_and_still_resumes_exactly(tmp_path):
    class Large(Rows):
        def state_dict(self):
            return {"next": self._next, "buffer": bytes(600_000)}

    first, _, states = run(drop_in(Large(tmp_path), 1))
    loader = drop_in(Large(tmp_path), 1)
    loader.load_state_dict(states[5])
    made(tmp_path)
    assert list(map(values, loader)) == first[6:]
    assert made(tmp_path) == list(range(4 * BATCH, 30))


def test_another_ranks_state_is_used_only_for_its_position(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    first, _, states = run(drop_in(Rows(tmp_path), 1))
    monkeypatch.setenv("RANK", "1")
    loader = drop_in(Rows(tmp_path), 1)
    loader.load_state_dict(states[4])
    made(tmp_path)
    assert (list(map(values, loader)), made(tmp_path)) == (first[5:], list(range(30)))


def test_a_damaged_state_is_refused(tmp_path):
    state = run(native(Rows(tmp_path)))[2][9]
    state["fingerprint"] = state["fingerprint"].replace("states", "stains")
    with pytest.raises(stoker.SpecError, match="iterable's part of the saved state is damaged"):
        native(Rows(tmp_path)).load_state_dict(state)


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", ["Loader", "DataLoader", "no workers"])
def test_hugging_faces_streams_resume_exactly_even_with_a_shuffle_buffer(name, shuffled, is_wrapped):
    table = pytest.importorskip("datasets").Dataset.from_dict({"x": range(100)})
    stream = table.to_iterable_dataset(num_shards=4).map(lambda row: {"x": row["x"] + 1})
    stream = stream.shuffle(1, buffer_size=10) if shuffled else stream
    loader = LOADERS[name](Wrapper(Wrapper(stream)) if is_wrapped else stream)
    batches = iter(loader)
    seen = [row for batch in itertools.islice(batches, 9) for row in batch["x"].tolist()]
    state = pickle.loads(pickle.dumps(loader.state_dict()))
    rest = [batch["x"].tolist() for batch in batches]
    loader.load_state_dict(state)
    assert [batch["x"].tolist() for batch in loader] == rest
    assert sorted(itertools.chain(seen, *rest)) == list(range(1, 101))
    assert sum(len(batch["x"]) for batch in loader) == 100
    assert ("shard_idx" in str(state)) != shuffled
