"""Helpers for the tests of arrays, tables and tokens."""

import numpy as np
import pytest

import stoker


def open_loader(source, **options):
    return stoker.Loader(source, **{"batch_size": 1000, "workers": 1, **options})


def whole(source, **options):
    """Returns all the samples as one batch, and the classes."""
    with open_loader(source, **options) as loader:
        (batch,) = loader
        return batch, loader.classes


def read_error(source, **options):
    with pytest.raises(stoker.QueueKilled) as caught:
        whole(source, **options)
    assert caught.value.reason == "sample_error"
    return str(caught.value)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def dense(field):
    """Returns a tensor or a sparse field as a dense array."""
    if not hasattr(field, "indptr"):
        return np.asarray(field)
    sparse = pytest.importorskip("scipy.sparse")
    matrix = sparse.csr_array((field.data, field.indices, field.indptr), shape=field.shape)
    assert matrix.has_canonical_format
    return matrix.toarray()


def check_fetch_and_shards(source, field, matrix):
    count = len(matrix)
    with open_loader(source, batch_size=8) as loader:
        for ids in ([3, 3, 0, count - 1, 3], range(count), [5]):
            assert_same(dense(loader.fetch(ids)[field]), matrix[list(ids)])
    for shards in (1, 2, 4):
        total = np.zeros_like(matrix)
        for rank in range(shards):
            with open_loader(source, batch_size=8, shuffle=True, shard=(rank, shards), workers=2) as loader:
                for batch in loader:
                    np.add.at(total, batch.ids[batch.valid], dense(batch[field])[batch.valid])
        assert_same(total, matrix)


def resumes(saved_on, restored_on):
    """Returns whether a state that was saved on one source is accepted on the other."""
    with open_loader(saved_on) as first, open_loader(restored_on) as second:
        try:
            second.load_state_dict(first.state_dict())
        except stoker.SpecError:
            return False
    return True
