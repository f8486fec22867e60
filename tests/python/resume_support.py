"""Helpers for the tests of saved states. Each kind of loader is given as a function of a dataset."""

import itertools
import json

import pytest
from loader_kinds import ids
from torch_support import data

import stoker
from stoker.torch import DataLoader, prepare


def as_loader(dataset, **options):
    return stoker.Loader(stoker.sources.python(dataset), batch_size=4, workers=1, shard=(0, 1), **options)


def as_torch(dataset, **options):
    return DataLoader(dataset, batch_size=4, **options)


def as_prepared(dataset, **options):
    return prepare(as_torch(dataset, **options))


every_front_end = pytest.mark.parametrize("make", [as_loader, as_torch, as_prepared])


def state_after(loader, batches=2):
    assert len(list(itertools.islice(loader, batches))) == batches
    return json.loads(json.dumps(loader.state_dict()))


def rest(loader, state, **options):
    loader.load_state_dict(state, **options)
    return [number for batch in loader for number in ids(batch)]


def launch(monkeypatch, rank, ranks):
    monkeypatch.setenv("RANK", str(rank))
    monkeypatch.setenv("WORLD_SIZE", str(ranks))


def iterable_of(**settings):
    """Returns an iterable with these attributes. Its class is pickled by value, so workers need no torch."""

    class Lines:
        def __iter__(self):
            with open(self.path) as file:
                yield from itertools.islice(
                    map(int, file), getattr(self, "rank", 0), None, getattr(self, "of", 1)
                )

    def for_front_end(make):
        dataset = (Lines if make is as_loader else type("Lines", (Lines, data.IterableDataset), {}))()
        vars(dataset).update(settings)
        return dataset

    return for_front_end


def lines(path, numbers):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{number}\n" for number in numbers))
    return path
