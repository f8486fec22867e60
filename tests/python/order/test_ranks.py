"""What trainers need of a Loader, without the trainers."""

import functools
import os
import random
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import column, computed, numbers

import stoker


@pytest.fixture
def join(monkeypatch):
    """Makes this process a rank of a torch.distributed, as Lightning does: with no launcher's variables."""

    def join(rank, ranks):
        group = SimpleNamespace(
            is_available=lambda: True,
            is_initialized=lambda: True,
            get_rank=lambda: rank,
            get_world_size=lambda: ranks,
        )
        monkeypatch.setitem(sys.modules, "torch.distributed", group)

    return join


@pytest.fixture
def shuffled(tmp_path):
    return functools.partial(stoker.Loader, numbers(tmp_path, 23), batch_size=4, shuffle=True, workers=1)


def ids(batches):
    return [batch.ids.tolist() for batch in batches]


@pytest.mark.parametrize("made_first", [True, False])
def test_auto_follows_ranks_that_only_torch_distributed_knows(shuffled, join, made_first):
    named = shuffled(shard=(1, 3))
    loader = shuffled(shard="auto") if made_first else None
    join(1, 3)
    loader = loader or shuffled(shard="auto")
    assert len(loader) == 2
    assert ids(loader) + ids(loader) == ids(named) + ids(named)


@pytest.mark.parametrize(
    ("rank", "size"),
    [
        ("HOROVOD_RANK", "HOROVOD_SIZE"),
        ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"),
        ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ],
)
def test_auto_follows_launchers_under_which_shard_may_be_left_out(shuffled, monkeypatch, rank, size):
    monkeypatch.setenv(rank, "1")
    monkeypatch.setenv(size, "3")
    assert sorted(column(shuffled(), "label")) == list(range(23))
    # srun may have started one such launcher on each node.
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    automatic = shuffled(shard="auto")
    assert len(automatic) == 2
    assert ids(automatic) == ids(shuffled(shard=(1, 3)))


def test_a_state_loaded_before_the_ranks_were_known_is_kept(shuffled, join):
    named, loader = shuffled(shard=(1, 2)), shuffled(shard="auto")
    batches = iter(named)
    next(batches)
    loader.load_state_dict(named.state_dict())
    join(1, 2)
    assert ids(loader) == ids(batches)


def test_ranks_that_would_get_the_same_batches_are_refused_however_late_they_come(shuffled, join):
    unset, shared = shuffled(), shuffled(shard="auto", share="late")
    named = shuffled(shard=(0, 1))
    iterable = stoker.Loader(stoker.sources.python(iter([1, 2])), batch_size=1)
    join(0, 2)
    for refused in (lambda: iter(unset), lambda: len(unset), lambda: shuffled()):
        with pytest.raises(stoker.SpecError, match=r"shard is not set.*torch\.distributed has 2"):
            refused()
    with pytest.raises(stoker.SpecError, match="share cannot be used"):
        iter(shared)
    with pytest.raises(stoker.SpecError, match="an iterable cannot be split"):
        iter(iterable)
    assert sorted(column(named, "label")) == list(range(23))


def test_a_sampler_that_a_trainer_expects_to_be_sharded_must_be(shuffled, join):
    join(1, 2)
    own, named = (shuffled(shuffle=False, sampler=[1, 3], shard=shard) for shard in (None, (0, 1)))
    assert ids(own) == [[1, 3]]
    own.sampler.set_epoch(1)
    named.sampler.set_epoch(1)
    assert ids(named) == [[1, 3]]
    with pytest.raises(stoker.SpecError, match="all 2 ranks the same batches"):
        next(iter(own))


def test_the_sampler_names_the_epoch_of_the_next_pass_to_begin(shuffled):
    loader = shuffled()
    made_earlier = iter(loader)
    loader.sampler.set_epoch(5)
    assert next(made_earlier).epoch == 5
    loader.sampler.set_epoch(5)
    assert [batch.step for batch in made_earlier] == [1, 2, 3, 4, 5]
    assert [next(iter(loader)).epoch for _ in range(2)] == [5, 6]
    loader.sampler.set_epoch(9)
    loader.set_epoch(2)
    assert next(iter(loader)).epoch == 2
    with pytest.raises(stoker.SpecError, match="epoch must be 0 or more"):
        loader.sampler.set_epoch(-1)


def test_the_sampler_keeps_a_restored_position_in_its_epoch_and_tells_the_users_sampler():
    class Counted(list):
        def set_epoch(self, epoch):
            self[:] = range(epoch, epoch + 6)

    loader = stoker.Loader(computed(20, int), batch_size=2, sampler=Counted(), workers=1)
    loader.sampler.set_epoch(3)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    loader.sampler.set_epoch(3)
    assert ids(loader) == [[5, 6], [7, 8]]


@pytest.mark.parametrize("output", [None, ["label", "image"]])
def test_a_moved_batch_keeps_its_attributes(shuffled, output):
    pytest.importorskip("torch")
    *_, batch = shuffled(framework="torch", last_batch="pad", output=output)
    moved = batch.to("meta")
    assert type(moved) is type(batch)
    assert {tensor.device.type for tensor in (moved if output else moved.values())} == {"meta"}
    assert (moved.epoch, moved.step, moved.valid.tolist()) == (0, 5, [True, True, True, False])
    assert moved.ids.tolist() == batch[0 if output else "label"].tolist()


@pytest.mark.parametrize(
    ("variables", "workers"),
    [
        ({"LOCAL_WORLD_SIZE": "2"}, 1),
        ({"LOCAL_SIZE": "2"}, 1),
        ({"HOROVOD_LOCAL_SIZE": "2"}, 1),
        ({"PADDLE_LOCAL_SIZE": "2"}, 1),
        ({"MV2_COMM_WORLD_LOCAL_SIZE": "2"}, 1),
        ({"PALS_LOCAL_SIZE": "2"}, 1),
        ({"SLURM_GTIDS": "4,5", "SLURM_CPUS_ON_NODE": "2"}, 1),
        ({"SLURM_GTIDS": "4,5", "SLURM_CPUS_ON_NODE": "4"}, 2),
        ({"SLURM_GTIDS": "4", "SLURM_CPUS_ON_NODE": "2", "LOCAL_WORLD_SIZE": "2"}, 1),
    ],
)
def test_a_rank_that_may_use_two_cpus_takes_its_share(tmp_path, monkeypatch, request, variables, workers):
    def default_workers():
        with stoker.Loader(numbers(tmp_path, 4), batch_size=1) as loader:
            return len(loader.stats()["workers"])

    cpus = os.sched_getaffinity(0)
    request.addfinalizer(lambda: os.sched_setaffinity(0, cpus))
    os.sched_setaffinity(0, sorted(cpus)[:2])
    if default_workers() < 2:
        pytest.skip("it needs two CPUs")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert default_workers() == workers


def test_the_ranks_of_a_distributed_sampler_draw_differently():
    data = pytest.importorskip("torch").utils.data

    def draws(rank):
        sampler = data.DistributedSampler(range(8), 2, rank)
        return set(
            column(
                stoker.Loader(computed(8, lambda _: random.random()), batch_size=2, sampler=sampler), "data"
            )
        )

    assert len(draws(0) | draws(1)) == 8


def test_a_shard_may_be_an_array(tmp_path):
    shares = []
    for shard in ((1, 2), np.array([1, 2])):
        with stoker.Loader(numbers(tmp_path, 6), shard=shard, batch_size=1, workers=1) as loader:
            shares.append(column(loader, "label"))
    assert shares[0] == shares[1]
    assert len(shares[0]) == 3
