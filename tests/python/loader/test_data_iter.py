import gzip

import numpy as np
import pytest

import stoker
from stoker import sources

ENDINGS = [(50, "discard", 200, 0), (31, "discard", 322, 0), (31, "rollover", 322, 0), (31, "keep", 323, 13)]


@pytest.fixture
def load(fashion):
    source = sources.idx(fashion / "t10k-images-idx3-ubyte.gz", fashion / "t10k-labels-idx1-ubyte.gz")
    return lambda batch_size, **options: stoker.Loader(source, batch_size=batch_size, **options)


def pairs(*sizes):
    starts = np.cumsum([0, *sizes])
    return [
        (np.ones((size, 2), np.uint8), start + np.arange(size))
        for start, size in zip(starts, sizes, strict=False)
    ]


def labels(batches):
    return [batch.label[0].tolist() for batch in batches]


@pytest.mark.parametrize(("batch_size", "last_batch", "steps", "pad"), [*ENDINGS, (31, "pad", 323, 13)])
def test_a_reset_after_one_batch_gives_a_whole_pass(load, batch_size, last_batch, steps, pad):
    with load(batch_size, last_batch=last_batch) as loader:
        batches = stoker.DataIter(loader)
        first = batches.next()
        assert [data.shape for data in first.data] == [(batch_size, 28, 28, 1)]
        assert [label.shape for label in first.label] == [(batch_size,)]
        batches.reset()
        assert [(len(batch.data[0]), batch.pad) for batch in batches] == [
            *[(batch_size, 0)] * (steps - 1),
            (batch_size, pad),
        ]


def test_five_hundred_rounds_in_a_row_all_end(load):
    iterators = [stoker.DataIter(load(size, last_batch=ending)) for size, ending, _, _ in ENDINGS]
    for turn in range(500):
        batches, (batch_size, _, steps, pad) = iterators[turn % 4], ENDINGS[turn % 4]
        assert batches.next().data[0].shape == (batch_size, 28, 28, 1)
        batches.reset()
        pads = [batch.pad for batch in batches]
        assert (len(pads), pads[-1]) == (steps, pad)
        batches.reset()


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax"])
def test_the_rows_before_the_padding_are_the_files_as_float32(load, fashion, framework):
    pytest.importorskip(framework)
    expected = np.frombuffer(gzip.decompress((fashion / "t10k-labels-idx1-ubyte.gz").read_bytes()), np.uint8)[
        8:
    ]
    with load(3000, framework=framework) as loader:
        found = [np.asarray(batch.label[0])[: 3000 - batch.pad] for batch in stoker.DataIter(loader)]
    np.testing.assert_array_equal(np.concatenate(found), expected.astype(np.float32), strict=True)


def test_descriptions_unpack_as_name_and_shape(load):
    with load(50) as loader:
        batches = stoker.DataIter(loader)
    assert batches.batch_size == 50
    assert dict(batches.provide_data) == {"data": (50, 28, 28, 1)}
    [label] = batches.provide_label
    assert (label.name, label.shape, label.dtype, label.layout) == ("softmax_label", (50,), "float32", "NCHW")


def test_looking_at_shapes_leaves_the_epoch_to_the_user(load):
    with load(50, shuffle=True) as loader, load(50, shuffle=True) as twin:
        batches = stoker.DataIter(loader)
        assert loader.epoch == 0
        loader.set_epoch(5)
        twin.set_epoch(5)
        assert batches.next().label[0].tolist() == next(iter(twin))["label"].tolist()


def test_a_loader_of_an_iterable_loses_no_batch():
    source = sources.python(lambda: ((np.zeros(2), index) for index in range(5)))
    with stoker.Loader(source, batch_size=2) as loader:
        assert labels(stoker.DataIter(loader)) == [[0, 1], [2, 3], [4, 4]]


def test_a_batch_samplers_first_batch_sets_the_size(load):
    with load(None, batch_sampler=[[0, 1, 2], [3]]) as loader:
        assert [batch.pad for batch in stoker.DataIter(loader)] == [0, 2]


@pytest.mark.parametrize("reset", [False, True])
def test_a_one_shot_iterator_loses_no_batch(reset):
    batches = stoker.DataIter(iter(pairs(3, 2)))
    if reset:
        batches.reset()
    assert labels(batches) == [[0, 1, 2], [3, 4, 3]]


def test_an_ended_pass_stays_ended_until_reset():
    batches = stoker.DataIter(pairs(2))
    assert labels(batches) == [[0, 1]]
    with pytest.raises(StopIteration):
        batches.next()
    batches.reset()
    assert labels(batches) == [[0, 1]]


def test_the_getters_follow_iter_next():
    batches = stoker.DataIter(pairs(2, 1))
    assert batches.iter_next() and batches.iter_next()
    assert (batches.getdata()[0].shape, batches.getlabel()[0].tolist(), batches.getpad()) == (
        (2, 2),
        [2, 2],
        1,
    )
    assert batches.getindex() is None
    assert not batches.iter_next()
    with pytest.raises(stoker.Error, match="no batch in hand"):
        batches.getdata()


@pytest.mark.parametrize(
    ("dtype", "expected"), [("float16", ("float16", "float16")), (None, ("uint8", "int64"))]
)
def test_names_and_dtype_can_be_chosen(dtype, expected):
    batches = stoker.DataIter(pairs(2), "x", "y", dtype)
    [data], [label], batch = batches.provide_data, batches.provide_label, batches.next()
    assert (data.name, label.name) == ("x", "y")
    assert (data.dtype, label.dtype) == (batch.data[0].dtype, batch.label[0].dtype) == expected


def test_the_field_named_label_is_the_label_in_any_order():
    assert labels(stoker.DataIter([{"label": [1, 2], "image": [3, 4]}])) == [[1, 2]]


@pytest.mark.parametrize(
    ("loader", "message"),
    [
        ([], "has none"),
        ([{"image": [1]}], r"the fields \['image'\]"),
        ([([1], [2], [3])], "3 values"),
        ([([b"jpeg"], [1])], "decode it"),
    ],
)
def test_a_loader_without_pairs_of_numbers_is_refused(loader, message):
    with pytest.raises(stoker.SpecError, match=message):
        stoker.DataIter(loader)


def test_a_batch_larger_than_the_first_is_an_error():
    with pytest.raises(stoker.Error, match="3 rows"):
        list(stoker.DataIter(pairs(2, 3)))
