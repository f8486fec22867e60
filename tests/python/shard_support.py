"""Helpers for the tests of sources that read shards."""

import numpy as np
import pytest

import stoker


def plain(value):
    if isinstance(value, bytes | memoryview):
        return bytes(value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value if isinstance(value, str) else np.asarray(value).tolist()


def rows(loader):
    """Returns the valid samples of one pass, as dictionaries of plain values."""
    return [
        {name: plain(values[row]) for name, values in batch.items()}
        for batch in loader
        for row in np.flatnonzero(batch.valid)
    ]


def load(source, ops=None, **options):
    return stoker.Loader(source, ops, **{"batch_size": 64, "workers": 1, **options})


def read(source, ops=None, **options):
    with load(source, ops, **options) as loader:
        return rows(loader)


def names(source, ops=None, **options):
    """Returns the names of all the samples."""
    with load(source, ops, batch_size=1, **options) as loader:
        return loader.names(range(len(loader)))


def check_one_stream(source, seed):
    """Checks that a shuffled pass has the same bytes at any worker count, and after a resume."""
    options = {"batch_size": 2, "shuffle": True, "seed": seed}
    expected = read(source, **options)
    assert len(expected) > 4
    with load(source, workers=3, **options) as loader:
        state = next(loader.state_dict() for _ in loader)
    assert read(source, workers=3, **options) == expected
    with load(source, workers=2, **options) as loader:
        loader.load_state_dict(state)
        assert rows(loader) == expected[2:]


def fault(source, sample):
    """Reads a bad sample, and returns the text of the error."""
    with load(source, sampler=[sample]) as loader, pytest.raises(stoker.QueueKilled) as caught:
        rows(loader)
    assert (caught.value.reason, caught.value.sample) == ("sample_error", sample)
    return str(caught.value)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)
