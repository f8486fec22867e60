import gc

import numpy as np
import pytest

import stoker
from stoker import ops, sources

paddle = pytest.importorskip("paddle")


def load(fashion, dtype, framework, **options):
    source = sources.idx(fashion / "t10k-images-idx3-ubyte.gz")
    return stoker.Loader(
        source, ops={"image": [ops.cast(dtype)]}, batch_size=100, framework=framework, **options
    )


def is_shared_memory(address):
    with open("/proc/self/maps") as maps:
        for span, permissions, *_ in map(str.split, maps):
            start, end = (int(edge, 16) for edge in span.split("-"))
            if start <= address < end:
                return permissions.endswith("s")
    return False


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "bfloat16", "float32"])
def test_a_tensor_is_a_view_of_the_ring_that_holds_its_lease(fashion, dtype):
    with load(fashion, "float32", "numpy") as loader:
        expected = next(iter(loader))["image"].copy()
    with load(fashion, dtype, "paddle", capacity=8) as loader:
        batches = iter(loader)
        held = next(batches)["image"]
        gc.collect()
        assert held.dtype == getattr(paddle, dtype)
        assert is_shared_memory(held.data_ptr())
        # If leases were not released, later batches would be copies.
        assert all(is_shared_memory(batch["image"].data_ptr()) for batch in batches)
    np.testing.assert_array_equal(held.astype("float32").numpy(), expected)


def sample(index):
    return np.full((2, 3), index, np.float32), [index], index / 2


SETTERS = {
    "samples": lambda loader: loader.set_sample_generator(lambda: map(sample, range(7)), 3),
    "samples with tail": lambda loader: loader.set_sample_generator(lambda: map(sample, range(7)), 3, False),
    "sample lists": lambda loader: loader.set_sample_list_generator(
        lambda: [[sample(0), sample(1)], [sample(2)]], places=paddle.CPUPlace()
    ),
    "batches": lambda loader: loader.set_batch_generator(lambda: map(sample, range(3)), [paddle.CPUPlace()]),
}


@pytest.mark.filterwarnings("ignore::Warning")
@pytest.mark.parametrize("use_multiprocess", [False, True])
@pytest.mark.parametrize("setter", SETTERS)
def test_the_setters_batch_as_paddles_do(setter, use_multiprocess):
    original = getattr(paddle.base.reader, "DataLoader", None)
    if not hasattr(original, "from_generator"):
        pytest.skip("this Paddle has no from_generator")

    def contents(loader):
        batches = list(SETTERS[setter](loader)())
        return [(type(batch), [(type(t), t.dtype, t.shape, t.tolist()) for t in batch]) for batch in batches]

    expected = contents(original.from_generator(capacity=2, return_list=True))
    assert expected
    assert contents(stoker.from_generator(capacity=2, use_multiprocess=use_multiprocess)) == expected


def test_data_iter_pads_and_casts_paddles_tensors():
    loader = stoker.from_generator(capacity=2)
    loader.set_sample_generator(lambda: (([index, index], index) for index in range(5)), 3, drop_last=False)
    _, last = stoker.DataIter(loader)
    assert (last.label[0].tolist(), last.label[0].dtype, last.pad) == ([3, 4, 3], paddle.float32, 1)


@pytest.mark.parametrize("use_multiprocess", [False, True])
def test_a_generator_may_yield_paddles_tensors(use_multiprocess):
    loader = stoker.from_generator(capacity=2, use_multiprocess=use_multiprocess)
    [[ones]] = loader.set_batch_generator(lambda: [[paddle.ones([2], "int32")]])
    assert (ones.dtype, ones.tolist()) == (paddle.int32, [1, 1])
