"""stoker.torch.DataLoader on Python workers, against torch's own."""

from __future__ import annotations

import copy
import gc
import os
import random
import threading
import weakref
from collections import OrderedDict, UserDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from torch_support import (
    Batched,
    Make,
    Mapped,
    Streamed,
    assert_same,
    data,
    draws,
    either_workers,  # noqa: F401
    loader_maker,
    torch,
)

import stoker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'pin_memory' argument")


class Pair(NamedTuple):
    left: Any
    right: Any


class Checked(UserDict[str, Any]):
    def __setitem__(self, key: str, value: Any) -> None:
        assert isinstance(value, torch.Tensor)
        super().__setitem__(key, value)


LEAVES: list[Callable[[int], Any]] = [
    lambda i: i,
    lambda i: i / 3,
    lambda i: i % 2 == 0,
    lambda i: f"text {i}",
    lambda i: bytes(i % 5),
    lambda i: np.float32(i),
    lambda i: np.array(i, np.int16),
    lambda i: np.full((2, 3), i, np.uint8),
    lambda i: np.arange(i, i + 6.0).reshape(2, 3).T,
    lambda i: np.full(2, i, np.float32 if i % 2 else np.float64),
    lambda i: np.zeros((0, 2), np.complex64),
    lambda i: torch.tensor(i),
    lambda i: torch.arange(i, i + 24).view(2, 3, 4).permute(2, 0, 1),
    lambda i: torch.full((3,), i, dtype=torch.bfloat16),
    lambda i: torch.tensor([i % 3 == 0]),
    lambda i: torch.empty(0),
    lambda i: Checked(x=torch.tensor([i])),
]


def random_shape(rng: random.Random, depth: int = 0) -> Callable[[int], Any]:
    if depth == 2 or rng.random() < 0.25:
        return rng.choice(LEAVES)
    a, b = random_shape(rng, depth + 1), random_shape(rng, depth + 1)
    shapes: list[Callable[[int], Any]] = [
        lambda i: (a(i), b(i)),
        lambda i: [a(i), b(i), a(i)],
        lambda i: {"a": a(i), 7: b(i)},
        lambda i: OrderedDict(z=a(i), y=b(i)),
        lambda i: Pair(a(i), b(i)),
    ]
    return rng.choice(shapes)


def random_case(seed: int) -> tuple[Any, dict[str, Any]]:
    rng = random.Random(seed)
    count, shape = rng.randint(1, 20), random_shape(rng)
    kind = rng.choice([Mapped, Mapped, Batched, Streamed])
    options: dict[str, Any] = {"num_workers": 2, "batch_size": rng.choice([None, 1, 3, 4, 32])}
    options["drop_last"] = options["batch_size"] is not None and rng.random() < 0.4
    options["persistent_workers"] = rng.random() < 0.3
    options["pin_memory"] = rng.random() < 0.2
    options["generator"] = rng.choice([None, torch.Generator().manual_seed(seed)])
    options["collate_fn"] = rng.choice([None, None, None, lambda samples: {"as they are": samples}])
    if kind is Streamed:
        return Streamed(count, shape), options
    order = rng.randrange(6)
    if order == 0:
        options["shuffle"] = True
    elif order == 1:
        options["sampler"] = data.WeightedRandomSampler([1.0] * count, 11)
    elif order == 2:
        options["sampler"] = data.SubsetRandomSampler(rng.choice([np.arange, torch.arange])(count))
    elif order == 3:
        options["sampler"] = [str(rng.randrange(count)) for _ in range(9)]
    elif order == 4:
        batches = [
            rng.choice([list, tuple])(rng.choices(range(count), k=rng.randint(1, 40))) for _ in range(5)
        ]
        options |= {"batch_sampler": batches, "batch_size": 1, "drop_last": False}
    return kind(count, lambda key: (shape(int(key)), type(key).__name__)), options


def train(loader: Any, seed: int) -> list[Any]:
    """Returns what a trainer sees of two passes, with its own draws between the batches."""
    torch.manual_seed(seed)
    seen = [(batch, torch.rand(())) for _ in range(2) for batch in loader]
    return [len(loader), seen, torch.rand(1, generator=loader.generator)]


@pytest.mark.filterwarnings("ignore:Length of IterableDataset")
def test_batches_types_order_and_length_are_torchs(make: Make, seed: int) -> None:
    for case in range(seed, seed + 60):
        dataset, options = random_case(case)
        theirs = train(data.DataLoader(dataset, **options), case)
        dataset, options = random_case(case)
        print(case, type(dataset).__name__, options)
        assert_same(train(make(dataset, **options), case), theirs)


class Drawing:
    """A sampler that draws from the global generator as it goes."""

    def __len__(self) -> int:
        return 12

    def __iter__(self) -> Iterator[int]:
        return (int(torch.randint(100, ())) for _ in range(12))


def test_the_sampler_is_read_as_far_ahead_as_torch_reads_it(make: Make) -> None:
    options = {"sampler": Drawing(), "num_workers": 2, "prefetch_factor": 3}
    assert_same(train(make(range(100), **options), 1), train(data.DataLoader(range(100), **options), 1))


def test_no_workers_means_this_process() -> None:
    lock = threading.Lock()
    loader = stoker.torch.DataLoader(Mapped(2, lambda i: (os.getpid(), lock.locked())), batch_size=None)
    assert isinstance(loader, data.DataLoader)
    assert list(loader) == [[os.getpid(), False]] * 2


def test_draws_differ_by_sample_and_pass_but_not_by_workers(make: Make) -> None:
    def run(workers: int, **options: Any) -> list[float]:
        torch.manual_seed(5)
        loader = make(data.Subset(Mapped(10, draws), range(10)), workers, **options)
        return [x for _ in range(2) for batch in loader for x in torch.stack(batch).T.flatten().tolist()]

    alone = run(1, batch_size=3)
    assert len(set(alone)) == 60
    assert run(4, batch_size=3) == alone
    assert run(4, batch_size=4, in_order=False) == alone
    assert len(set(run(4, batch_size=3, persistent_workers=True))) == 60

    def collated(dataset: Any, workers: int) -> list[Any]:
        torch.manual_seed(5)
        return list(make(dataset, workers, batch_size=2, collate_fn=draws))

    assert collated(range(9), 4) == collated(Mapped(9, int), 4)


def test_ranks_with_one_seed_draw_differently(make: Make) -> None:
    def run(rank: int) -> set[float]:
        torch.manual_seed(5)
        sampler = data.DistributedSampler(range(8), 2, rank)
        return {batch[0].item() for batch in make(Mapped(8, draws), sampler=sampler)}

    assert run(1) == run(1)
    assert len(run(0) | run(1)) == 8


@pytest.mark.parametrize("values", [[-(2**63), 2**63 - 1], [1, 2.5], [True, False], [1, True]])
def test_integers_are_collated_as_torch_does_it(make: Make, values: list[Any]) -> None:
    assert_same(list(make(values, batch_size=2)), [data.default_collate(values)])


def test_a_sampler_may_have_the_rank_of_a_script_that_runs_alone(make: Make) -> None:
    sampler = data.SequentialSampler(range(4))
    sampler.num_replicas, sampler.rank = 1, -1
    assert [batch.item() for batch in make(range(4), sampler=sampler)] == [0, 1, 2, 3]


class Introspective:
    stamp: Any = None
    version = 0

    def __len__(self) -> int:
        return 4

    def __getitem__(self, index: int) -> Any:
        info = data.get_worker_info()
        return info.id, info.num_workers, info.seed, info.dataset is self, self.stamp, self.version


def stamp(worker: int) -> None:
    dataset = data.get_worker_info().dataset
    dataset.stamp = (dataset.stamp, worker, torch.initial_seed(), random.random())


def test_workers_start_afresh_each_pass_unless_persistent(make: Make) -> None:
    def run(kind: Make, persistent: bool) -> list[Any]:
        torch.manual_seed(3)
        dataset = Introspective()
        loader = kind(
            dataset, batch_size=None, num_workers=2, worker_init_fn=stamp, persistent_workers=persistent
        )
        seen = []
        for dataset.version in range(3):
            seen += list(loader)
        return seen

    for persistent in (False, True):
        assert run(make, persistent) == run(data.DataLoader, persistent)


def test_iterators_are_independent_and_may_be_abandoned(make: Make) -> None:
    loader = make(range(40), batch_size=None)
    assert list(zip(loader, loader, strict=True)) == [(i, i) for i in range(40)]
    assert [next(iter(loader)) for _ in range(20)] == [0] * 20
    assert list(loader) == list(range(40))
    stream = make(Streamed(30, int), batch_size=None, persistent_workers=True)
    assert [next(iter(stream)) for _ in range(20)] == [0] * 20
    assert len(list(stream)) == 40


def test_a_pass_whose_last_batch_is_taken_leaves_its_fresh_workers_to_the_next() -> None:
    loader = loader_maker("spawn")(Mapped(2, lambda _: os.getpid()), batch_size=None)
    held = iter(loader)
    pids = [next(held), next(held)]
    assert list(loader) == pids
    assert list(held) == []


@pytest.mark.slow
def test_a_loader_outlives_an_iterator_that_was_collected_in_a_cycle() -> None:
    loader = stoker.torch.DataLoader(range(3), batch_size=None, num_workers=1)
    list(loader)
    cycle: list[Any] = [iter(loader)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert list(loader) == [0, 1, 2]


def test_a_collected_loader_frees_its_queue_and_leaves_its_batches() -> None:
    gc.disable()
    try:
        loader = stoker.torch.DataLoader(Mapped(9, np.atleast_1d), num_workers=1, persistent_workers=True)
        iterator: Any = iter(loader)
        batch = next(iterator), next(iterator)
        queue = weakref.ref(iterator._queue)
        del loader, iterator
        assert queue() is None
        assert torch.cat(batch).tolist() == [[0], [1]]
    finally:
        gc.enable()


def test_a_used_loader_can_be_copied(make: Make) -> None:
    loader = make(range(3))
    assert len(list(loader)) == len(copy.deepcopy(loader)) == 3


def test_the_trainers_settings_reach_the_workers(make: Make, monkeypatch: pytest.MonkeyPatch) -> None:
    loader = make(Mapped(2, lambda i: (torch.ones(1), Path(str(i)))), batch_size=2)
    with pytest.raises(TypeError, match="default_collate"):
        list(loader)
    functions = data._utils.collate.default_collate_fn_map
    monkeypatch.setitem(functions, Path, lambda batch, collate_fn_map: [path.name for path in batch])
    monkeypatch.setitem(functions, torch.Tensor, lambda batch, collate_fn_map: torch.cat(batch))
    torch.set_default_dtype(torch.float64)
    try:
        assert_same(list(loader), [[torch.ones(2), ["0", "1"]]])
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_datapipe_is_shuffled_and_sharded_as_by_torch(make: Make) -> None:
    def run(kind: Make) -> list[Any]:
        pipe = data.datapipes.iter.IterableWrapper(range(20)).shuffle().sharding_filter()
        return train(kind(pipe, batch_size=3, num_workers=2, persistent_workers=True), 2)

    assert_same(run(make), run(data.DataLoader))


def test_persistent_workers_shuffle_a_datapipe_alike_for_equal_seeds(make: Make) -> None:
    pipe = data.datapipes.iter.IterableWrapper(range(20)).shuffle(buffer_size=5).sharding_filter()
    loader = make(pipe, batch_size=None, persistent_workers=True)
    list(loader)
    orders = [torch.manual_seed(seed) and list(loader) for seed in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]
