"""Samplers and datasets that have a set_epoch."""

import pytest
from support import column, numbers

import stoker
from stoker import sources


class Rotating:
    """Yields 0 to 5, rotated by its epoch."""

    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return 6

    def __iter__(self):
        return iter(rotated(self.epoch))


class Pairs:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        ids = iter(self.sampler)
        return zip(ids, ids, strict=True)


class RotatingDataset(Rotating):
    def __getitem__(self, index):
        return rotated(self.epoch)[index]


def rotated(epoch):
    return [(epoch + step) % 6 for step in range(6)]


@pytest.mark.parametrize("nested", [False, True])
def test_a_sampler_is_told_each_epoch_and_a_restored_one(tmp_path, nested):
    def make():
        options = {"batch_sampler": Pairs(Rotating())} if nested else {"sampler": Rotating(), "batch_size": 2}
        return stoker.Loader(numbers(tmp_path, 6), workers=1, **options)

    loader = make()
    assert [column(loader, "label") for _ in range(2)] == [rotated(0), rotated(1)]
    loader.set_epoch(4)
    next(iter(loader))
    resumed = make()
    resumed.load_state_dict(loader.state_dict())
    assert [column(resumed, "label") for _ in range(2)] == [rotated(4)[2:], rotated(5)]


def test_a_sampler_keeps_the_epoch_that_its_user_tells_it(tmp_path):
    sampler = Rotating()
    loader = stoker.Loader(numbers(tmp_path, 6), sampler=sampler, batch_size=2, workers=1)
    for epoch in 3, 4, 4:
        sampler.set_epoch(epoch)
        assert column(loader, "label") == rotated(epoch)


@pytest.mark.parametrize("kind", [Rotating, RotatingDataset])
def test_the_workers_dataset_is_told_each_epoch(kind):
    loader = stoker.Loader(sources.python(kind()), batch_size=2, workers=2)
    assert [column(loader, "data") for _ in range(2)] == [rotated(0), rotated(1)]
    loader.set_epoch(4)
    assert column(loader, "data") == rotated(4)


def test_persistent_workers_follow_the_epoch_of_a_hugging_face_iterable():
    torch = pytest.importorskip("torch")
    datasets = pytest.importorskip("datasets")

    def epochs(kind):
        dataset = datasets.Dataset.from_dict({"x": range(20)}).to_iterable_dataset().shuffle(seed=0)
        loader = kind(dataset, batch_size=20, num_workers=1, persistent_workers=True)
        return [dataset.set_epoch(epoch) or column(loader, "x") for epoch in range(3)]

    theirs = epochs(torch.utils.data.DataLoader)
    assert theirs[0] != theirs[1]
    assert epochs(stoker.torch.DataLoader) == theirs


class Advancing(Rotating):
    """Goes on to its next epoch by itself, even after a pass that was left early."""

    def __iter__(self):
        try:
            yield from rotated(self.epoch)
        finally:
            self.epoch += 1


def test_an_abandoned_pass_of_a_sampler_ends_before_it_is_told_an_epoch(tmp_path):
    options = {"batch_size": 1, "workers": 1, "capacity": 2}
    with stoker.Loader(numbers(tmp_path, 6), sampler=Advancing(), **options) as loader:
        next(iter(loader))
        loader.set_epoch(3)
        assert column(loader, "label") == list(rotated(3))


def test_entries_that_the_user_adds_to_a_samplers_state_are_ignored(tmp_path):
    with stoker.Loader(numbers(tmp_path, 6), sampler=Rotating(), batch_size=2, workers=1) as loader:
        next(iter(loader))
        loader.load_state_dict({**loader.state_dict(), "rng": 2**100, "saved": object()})
        assert column(loader, "label") == [2, 3, 4, 5]
