"""Helpers for the tests of batch_by."""

import numpy as np

import stoker
from stoker import sources


def durations(seed, count):
    """Returns the lengths of clips of 1 to 30 s."""
    return np.random.default_rng(seed).uniform(1, 30, count)


def table(folder, lengths):
    """Returns a source whose only field, "duration", has those values."""
    np.save(folder / "durations.npy", lengths)
    return sources.npy({"duration": folder / "durations.npy"})


def open_by(source, chains=None, length="duration", max_total=200, max_rows=None, **options):
    batch_by = {"length": length, "max_total": max_total, "max_rows": max_rows}
    return stoker.Loader(source, chains, **{"shuffle": True, "workers": 1, "batch_by": batch_by, **options})


def real_ids(batches):
    """Returns the ids of each batch, without its padding."""
    return [batch.ids[batch.valid].tolist() for batch in batches]


def one_epoch(source, chains=None, **options):
    with open_by(source, chains, **options) as loader:
        steps = len(loader)
        batches = real_ids(loader)
    assert len(batches) == steps
    return batches


def assert_full_batches(batches, lengths, max_total):
    """Asserts that the batches are those of a plain greedy loop, which they are if there is only one pool."""
    expected = []
    for length in sorted(lengths, reverse=True):
        if not expected or (len(expected[-1]) + 1) * expected[-1][0] > max_total:
            expected.append([])
        expected[-1].append(length)
    assert sorted([lengths[id] for id in ids] for ids in batches) == sorted(expected)
