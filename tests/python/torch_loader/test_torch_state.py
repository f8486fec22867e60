"""Saving and resuming stoker.torch.DataLoader, against a run that was never broken."""

from __future__ import annotations

import json
import random
import threading
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from torch_support import (
    Make,
    Mapped,
    assert_same,
    data,
    draws,
    loader_maker,
    torch,
)

import stoker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
make = pytest.fixture(lambda: loader_maker(), name="make")


class Drawing:
    """A sampler that draws from the global generators as it goes."""

    def __iter__(self) -> Iterator[int]:
        return (int(torch.randint(5, ())) + random.randrange(5) + np.random.randint(5) for _ in range(14))


class Counting:
    """A batch sampler whose order depends on how often it has been started."""

    def __init__(self) -> None:
        self.starts = 0

    def __iter__(self) -> Iterator[list[int]]:
        self.starts += 1
        return iter(np.random.default_rng(self.starts).permutation(14).reshape(7, 2).tolist())

    def state_dict(self) -> Any:
        return {"starts": torch.tensor(self.starts)}

    def load_state_dict(self, state: Any) -> None:
        self.starts = int(state["starts"])


class Shuffled(data.IterableDataset):
    def __iter__(self) -> Iterator[Any]:
        return ((int(index), draws(0)) for index in torch.randperm(14))


def indexed(index: int) -> Any:
    return index, draws(index)


def seeded() -> Any:
    return torch.Generator().manual_seed(random.getrandbits(32))


CASES: dict[str, Callable[[], dict[str, Any]]] = {
    "shuffled": lambda: {"shuffle": True},
    "unbatched": lambda: {"shuffle": True, "batch_size": None},
    "generator": lambda: {"shuffle": True, "generator": seeded()},
    "replacement": lambda: {
        "sampler": data.RandomSampler(range(14), True, 70, generator=seeded()),
        "batch_size": 9,
    },
    "distributed": lambda: {"sampler": data.DistributedSampler(range(14), 2, 1), "batch_size": 1},
    "drawing": lambda: {"sampler": Drawing()},
    "own state": lambda: {"batch_sampler": Counting(), "batch_size": 1},
    "iterable": lambda: {"dataset": Shuffled()},
    "datapipe": lambda: {
        "dataset": data.datapipes.iter.IterableWrapper(range(14)).shuffle().sharding_filter()
    },
}


def seed_all(seed: int) -> None:
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def generator_states() -> Any:
    return torch.get_rng_state(), random.getstate(), np.random.get_state()


def train(new: Callable[[], Any], breaks: Container[int]) -> list[Any]:
    """Trains for three epochs.

    At each of the breaks, a new loader resumes from the saved state. The end of an epoch counts as a moment
    too.
    """
    seed_all(1)
    loader, batches, epoch = new(), None, 0
    seen: list[Any] = []
    while epoch < 3:
        if len(seen) in breaks:
            state, (of_torch, of_random, of_numpy) = loader.state_dict(), generator_states()
            batches = None
            assert json.loads(json.dumps(state)) == loader.state_dict()
            seed_all(len(seen) + 2)
            loader = new()
            torch.set_rng_state(of_torch)
            random.setstate(of_random)
            np.random.set_state(of_numpy)
            loader.load_state_dict(state)
            assert loader.state_dict() == state
        batches = iter(loader) if batches is None else batches
        try:
            seen.append((next(batches), draws(0)))
        except StopIteration:
            seen.append(None)
            batches, epoch = None, epoch + 1
            if hasattr(loader.sampler, "set_epoch"):
                loader.sampler.set_epoch(epoch)
    return seen


@pytest.mark.parametrize(
    "mode",
    [{"num_workers": 0}, {}, {"persistent_workers": True}],
    ids=["in process", "workers", "persistent"],
)
def test_a_run_resumed_anywhere_equals_the_unbroken_one(make: Make, mode: dict[str, Any]) -> None:
    for name, case in CASES.items():
        print(name)

        def new(case: Any = case) -> Any:
            return make(**{"dataset": Mapped(14, indexed), "batch_size": 2, **mode, **case()})

        unbroken = train(new, ())
        assert_same(train(new, range(len(unbroken))), unbroken)
        assert_same(train(new, range(3, len(unbroken), 5)), unbroken)


def test_resuming_reads_no_earlier_sample_and_needs_no_global_generator(make: Make, tmp_path: Path) -> None:
    def get(index: int) -> Any:
        assert not (tmp_path / str(index)).exists()
        return indexed(index)

    loader = make(Mapped(30, get), batch_size=3, shuffle=True)
    batches = iter(loader)
    for index in torch.cat([next(batches)[0] for _ in range(2)]).tolist():
        (tmp_path / str(index)).touch()
    state, rest = loader.state_dict(), list(batches)
    for workers in (1, 0):
        resumed = make(Mapped(30, get), workers, batch_size=3, shuffle=True)
        before = generator_states()
        resumed.load_state_dict(state)
        iter(resumed)
        batches = iter(resumed)
        assert_same(generator_states(), before)
        seen = list(batches)
        assert_same([batch[0] for batch in seen], [batch[0] for batch in rest])
        if workers:
            assert_same(seen, rest)


@pytest.mark.parametrize("unreadable", [False, True], ids=["native", "fallen back"])
def test_a_native_folder_resumes(photos: Path, unreadable: bool) -> None:
    vision = pytest.importorskip("torchvision")
    if unreadable:
        pytest.importorskip("PIL.Image").new("RGB", (20, 20)).save(photos / "ant/00.jpg", "PCX")
    steps = vision.transforms.Compose([vision.transforms.RandomCrop(8), vision.transforms.ToTensor()])
    dataset = vision.datasets.ImageFolder(photos, steps)
    first, second = (stoker.torch.DataLoader(dataset, 4, num_workers=1) for _ in range(2))
    batches = iter(first)
    next(batches)
    second.load_state_dict(first.state_dict())
    assert_same(list(second), list(batches))


def test_set_epoch_keeps_a_restored_position_only_in_its_epoch() -> None:
    def new() -> Any:
        return stoker.torch.DataLoader(range(8), sampler=data.DistributedSampler(range(8), 1, 0))

    loader = new()
    loader.sampler.set_epoch(4)
    next(iter(loader))
    for epoch, steps in ((4, 7), (5, 8)):
        resumed = new()
        resumed.load_state_dict(loader.state_dict())
        resumed.sampler.set_epoch(epoch)
        assert torch.cat(list(resumed)).tolist() == list(resumed.sampler)[-steps:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"samples": 9}, "samples 9"),
        ({"batch_size": 3}, "batch_size 3"),
        ({"version": 1000}, "upgrade"),
        ({"samplers": "[]"}, "other samplers"),
        ({"draws": '{"0": {"torch": {"bytes": "?"}}}'}, "does not fit"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(change: dict[str, Any], message: str) -> None:
    loader = stoker.torch.DataLoader(range(8), batch_size=2)
    with pytest.raises(stoker.SpecError, match=message):
        loader.load_state_dict(loader.state_dict() | change)
    assert len(list(loader)) == 4


def test_a_sampler_state_that_is_not_json_fails_only_the_saving() -> None:
    sampler: Any = Counting()
    sampler.state_dict = threading.Lock
    loader = stoker.torch.DataLoader(range(14), batch_sampler=sampler)
    next(iter(loader))
    with pytest.raises(stoker.Error, match="a lock cannot be written as JSON"):
        loader.state_dict()


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("case", ["shuffled", "generator", "own state"])
def test_a_state_survives_a_distributed_checkpoint(make: Make, tmp_path: Path, case: str) -> None:
    pytest.importorskip("torch", "2.3")
    checkpoint = pytest.importorskip("torch.distributed.checkpoint")
    loader, resumed = (make(Mapped(14, indexed), **{"batch_size": 2, **CASES[case]()}) for _ in range(2))
    batches = iter(loader)
    next(batches)
    checkpoint.save({"loader": loader}, checkpoint_id=tmp_path)
    rest = list(batches)
    checkpoint.load({"loader": resumed}, checkpoint_id=tmp_path)
    assert_same(list(resumed), rest)
