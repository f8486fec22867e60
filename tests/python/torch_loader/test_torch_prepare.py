"""stoker.torch.prepare, with all ranks in one process. test_trainers.py runs whole jobs."""

import functools
import json
import pickle
import random

import numpy as np
import pytest
from loader_kinds import accelerator
from support import numbers
from torch_support import Mapped, data, draws, loader_maker, torch

import stoker
from stoker.torch import DataLoader, prepare


def gathered(make, ranks, **settings):
    """Returns each step's rows of all ranks, trimmed as by gather_for_metrics, and each batch's size."""
    accelerators = [accelerator(rank, ranks, **settings) for rank in range(ranks)]
    loaders = [prepare(make(), each) for each in accelerators]
    steps, sizes = [], []
    for batches in zip(*loaders, strict=True):
        rows = [(batch["label"] if isinstance(batch, dict) else batch).tolist() for batch in batches]
        now = accelerators[-1].gradient_state
        assert now.end_of_dataloader == (len(steps) + 1 == len(loaders[0]))
        steps.append([row for batch in rows for row in batch][: now.remainder if now.remainder > 0 else None])
        sizes += map(len, rows)
    assert not accelerators[0].gradient_state.in_dataloader
    return steps, sizes


@pytest.fixture(params=["Loader", "DataLoader"])
def make(request, tmp_path):
    source = functools.cache(lambda count: numbers(tmp_path, count))

    def make(count, discard=False, **options):
        if request.param == "DataLoader":
            return DataLoader(range(count), batch_size=4, drop_last=discard, **options)
        options |= {"last_batch": "discard" if discard else "keep", "framework": "torch", "workers": 1}
        return stoker.Loader(source(count), batch_size=4, shard="auto", **options)

    return make


def rows(batches):
    return [(batch["label"] if isinstance(batch, dict) else batch).tolist() for batch in batches]


@pytest.mark.parametrize(("count", "ranks"), [(2, 3), (22, 3), (16, 2), (9, 1)])
def test_gathered_batches_have_every_sample_once_and_in_order(make, count, ranks):
    steps, sizes = gathered(lambda: make(count), ranks)
    assert steps == [list(range(count))[start : start + 4 * ranks] for start in range(0, count, 4 * ranks)]
    assert ranks == 1 or set(sizes) == {4}


def test_without_even_batches_the_tail_is_split_and_not_padded(make):
    steps, sizes = gathered(lambda: make(17), 3, even_batches=False)
    assert (steps[1], sizes[3:]) == ([12, 13, 14, 15, 16], [2, 2, 1])


def test_a_discarded_tail_is_one_of_all_ranks(make):
    assert gathered(lambda: make(23, discard=True), 3)[0] == [list(range(12))]


def test_ranks_that_split_a_model_get_the_same_batches(make):
    pytest.importorskip("torch", "2.3")
    config = pytest.importorskip("accelerate").ParallelismConfig(tp_size=2)
    shares = [rows(prepare(make(8), accelerator(rank, 4, parallelism=config))) for rank in range(4)]
    assert shares == [[[0, 1, 2, 3]]] * 2 + [[[4, 5, 6, 7]]] * 2


def test_a_state_resumes_on_another_rank_and_a_skip_equals_it(make):
    first, unbroken, resumed, skipping = (
        prepare(make(30, shuffle=True), accelerator(rank, 2)) for rank in (0, 1, 1, 1)
    )
    for loader in (first, unbroken, skipping):
        loader.set_epoch(1)
    next(iter(first))
    resumed.load_state_dict(json.loads(json.dumps(first.state_dict())))
    skipping._skip(1)
    expected = [rows(unbroken)[1:], rows(unbroken)]
    assert expected[0] != expected[1][1:]
    assert [rows(resumed), rows(resumed)] == [rows(skipping), rows(skipping)] == expected
    assert resumed.epoch == 3


def test_skip_first_batches_cannot_rebuild_it(make):
    with pytest.raises(AttributeError, match="register_for_checkpointing"):
        _ = prepare(make(8), accelerator()).sampler


def test_an_iterables_last_batch_is_announced_and_its_state_is_not_ahead():
    class Counting(data.IterableDataset):
        def __iter__(self):
            return iter(range(5))

    one = accelerator()
    loader, resumed = (prepare(DataLoader(Counting(), batch_size=2), one) for _ in range(2))
    seen = [(one.gradient_state.end_of_dataloader, loader.state_dict()) for _ in loader]
    assert [last for last, _ in seen] == [False, False, True]
    resumed.load_state_dict(seen[0][1])
    assert rows(resumed) == [[2, 3], [4]]


def test_batches_of_varied_size_are_assigned_to_ranks_whole():
    batches = [[0], [1, 2, 3], [4, 5], [6, 7, 8, 9]]
    steps, sizes = gathered(lambda: DataLoader(range(10), batch_sampler=batches), 3)
    assert (steps, sizes) == ([[0, 1, 2, 3, 4, 5], [6, 7, 8, 9]], [1, 3, 2, 4, 1, 3])


def test_a_distributed_sampler_is_told_the_epoch_and_not_sharded_again():
    ours, theirs = (data.DistributedSampler(range(8), num_replicas=2, rank=1) for _ in range(2))
    loader = prepare(DataLoader(range(8), batch_size=4, sampler=ours), accelerator(1, 2))
    loader.set_epoch(3)
    theirs.set_epoch(3)
    assert rows(loader) == [list(theirs)]


class Drawing:
    """A sampler that draws from every global generator as it goes, for longer than one run of reads."""

    def __iter__(self):
        return (int(sum(draws(0)) * 100) for _ in range(600))


def test_an_epochs_order_neither_depends_on_the_global_generators_nor_moves_them():
    def order(seed, epoch):
        for reseed in (random.seed, np.random.seed, torch.manual_seed):
            reseed(seed)
        loader = prepare(DataLoader(range(300), batch_size=None, sampler=Drawing()), accelerator())
        loader.set_epoch(epoch)
        return [(key, draws(0)) for key in loader]

    (keys, own), (same, _), (others, own_again) = (
        zip(*order(*arguments), strict=True) for arguments in ((1, 0), (2, 0), (1, 1))
    )
    assert keys == same != others
    assert keys[:256] != keys[256:512]
    assert own == own_again


def test_draws_differ_by_rank_and_epoch_and_survive_a_resume(monkeypatch):
    make = loader_maker()

    def loader(rank, **options):
        torch.manual_seed(3)
        monkeypatch.setenv("RANK", str(rank))
        return prepare(make(Mapped(8, lambda _: random.getrandbits(32)), 1, batch_size=2, **options))

    monkeypatch.setenv("WORLD_SIZE", "2")
    other = rows(loader(0))
    unbroken = loader(1)
    values, states = zip(
        *((batch.tolist(), unbroken.state_dict()) for _ in range(2) for batch in unbroken), strict=True
    )
    assert len({value for batch in (*other, *values) for value in batch}) == 12
    for persistent in (False, True):
        resumed = loader(1, persistent_workers=persistent)
        resumed.load_state_dict(states[0])
        assert (*rows(resumed), *rows(resumed)) == values[1:]


def test_a_stored_state_gives_the_same_order_in_every_release():
    class Shuffled:
        def __iter__(self):
            return iter(np.random.permutation(8).tolist())

    state = {"order": "prepared", "samples": 8, "global_batch": 2, "seed": "42"}
    loader = prepare(DataLoader(range(8), batch_size=2, sampler=Shuffled()))
    loader.load_state_dict(state := {"version": 1, **state, "epoch": 3, "place": 1})
    assert loader.state_dict() == state
    assert rows(loader) == [[6, 1], [5, 2], [0, 7]]


def test_a_prepared_loader_can_be_sent_to_spawned_ranks():
    loader = prepare(DataLoader(range(8), batch_size=4, shuffle=True))
    assert rows(pickle.loads(pickle.dumps(loader))) == rows(loader)


def test_what_cannot_be_prepared_is_refused(tmp_path):
    loader = DataLoader(range(8), batch_size=4)
    in_numpy = stoker.Loader(numbers(tmp_path, 8), batch_size=4, workers=1)
    wider = prepare(loader, accelerator(0, 2)).state_dict()
    for refused, message in [
        (lambda: prepare(data.DataLoader([])), r"not a torch\.utils\.data\.dataloader\.DataLoader"),
        (lambda: prepare(loader, accelerator(split_batches=True)), "split_batches"),
        (lambda: prepare(in_numpy, accelerator()), 'framework="torch"'),
        (lambda: prepare(loader).load_state_dict(loader.state_dict()), "a prepared loader's state_dict"),
        (lambda: prepare(loader).load_state_dict(wider), "global_batch 8"),
    ]:
        with pytest.raises(stoker.SpecError, match=message):
            refused()
