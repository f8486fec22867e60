"""Native sources, as Python sees them."""

import copy
import gc
import gzip
import itertools
import pickle
import weakref

import numpy as np
import pytest
from support import column, eventually, in_ring, numbers, run_script, status

import stoker
from stoker import ops, sources


def test_importing_stoker_imports_no_framework_and_no_worker_code():
    out, _ = run_script("import sys, stoker; print(*sys.modules)")
    assert not {"torch", "jax", "paddle", "PIL", "stoker._worker"} & set(out.split())


def test_fashion_batches_equal_the_files(fashion, seed):
    paths = [fashion / "t10k-images-idx3-ubyte.gz", fashion / "t10k-labels-idx1-ubyte.gz"]
    images = np.frombuffer(gzip.decompress(paths[0].read_bytes())[16:], "u1").reshape(-1, 28, 28, 1)
    labels = np.frombuffer(gzip.decompress(paths[1].read_bytes())[8:], "u1")
    with stoker.Loader(
        sources.idx(*paths), batch_size=31, shuffle=True, seed=seed, last_batch="pad"
    ) as loader:
        assert len(loader) == 323
        assert loader.fields == [("image", "uint8", (28, 28, 1)), ("label", "int64", ())]
        seen = []
        for step, batch in enumerate(loader):
            assert (batch.epoch, batch.step) == (0, step)
            assert np.array_equal(batch["image"], images[batch.ids])
            assert np.array_equal(batch["label"], labels[batch.ids])
            seen += batch.ids[batch.valid].tolist()
        assert sorted(seen) == list(range(10000))
        assert loader.epoch == 1
    with pytest.raises(stoker.Error, match="closed"):
        next(iter(loader))


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax"])
@pytest.mark.parametrize("keep", [lambda batch: batch["image"], lambda batch: batch["image"][:, 1]])
def test_tensors_are_views_of_the_ring_and_a_slice_holds_the_lease(tmp_path, framework, keep):
    pytest.importorskip(framework)
    loader = stoker.Loader(numbers(tmp_path, 100), batch_size=5, capacity=4, framework=framework)
    assert in_ring(np.asarray(next(iter(loader))["image"]).ctypes.data)
    held = [keep(batch) for batch in loader]
    assert column(loader, "label") == list(range(100))
    loader.close()
    assert [int(row.reshape(-1)[0]) for tensor in held for row in np.asarray(tensor)] == list(range(100))


def test_a_plain_loop_never_copies_out(tmp_path):
    loader = stoker.Loader(numbers(tmp_path, 100), batch_size=5, capacity=4)
    assert all(in_ring(batch["image"].ctypes.data) for batch in loader)


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_bfloat16_comes_as_the_frameworks_own(tmp_path, framework):
    pytest.importorskip(framework)
    loader = stoker.Loader(
        numbers(tmp_path, 9), {"image": [ops.cast("bfloat16")]}, batch_size=9, framework=framework
    )
    image = next(iter(loader))["image"]
    assert str(image.dtype).endswith("bfloat16")
    assert [float(value) for value in image[:, 0, 0, 0]] == list(range(9))


def test_a_batch_survives_what_device_movers_do_to_it(tmp_path):
    batch = stoker.Loader(numbers(tmp_path, 9), batch_size=3).fetch(np.array([4, 4, 1]))
    assert type(batch)({name: value + 1 for name, value in batch.items()})["label"].tolist() == [5, 5, 2]
    for clone in (copy.copy(batch), copy.deepcopy(batch), pickle.loads(pickle.dumps(batch))):
        assert clone.ids.tolist() == clone["label"].tolist() == [4, 4, 1]


def test_a_batch_is_a_jax_pytree(tmp_path):
    jax = pytest.importorskip("jax")
    batch = stoker.Loader(numbers(tmp_path, 9), batch_size=3, framework="jax").fetch([1, 2])
    assert jax.jit(lambda batch: batch["label"].sum())(batch) == 3


def test_output_gives_tuples(tmp_path):
    batch = next(iter(stoker.Loader(numbers(tmp_path, 9), batch_size=3, output=("label", "image"))))
    labels, images = batch
    assert (labels.tolist(), images.shape, batch.step) == ([0, 1, 2], (3, 4, 4, 1), 0)


def test_a_folder_gives_its_classes_and_its_files_bytes_whatever_their_names(photos):
    odd = photos / "caf\udce9"
    (photos / "cat").rename(odd)
    loader = stoker.Loader(sources.image_folder(photos), batch_size=2)
    assert loader.classes == ["ant", "bee", odd.name]
    assert loader.fields[0] == ("image", "bytes", (None,))
    assert loader.fetch([23])["image"] == [(odd / "23.jpg").read_bytes()]


@pytest.mark.parametrize(
    ("last_batch", "epochs"),
    [
        ("keep", [[[9, 7, 5], [3, 1]]] * 2),
        ("discard", [[[9, 7, 5]]] * 2),
        ("pad", [[[9, 7, 5], [3, 1, 3]]] * 2),
        ("rollover", [[[9, 7, 5]], [[3, 1, 9], [7, 5, 3]]]),
    ],
)
def test_a_samplers_ids_are_batched(tmp_path, last_batch, epochs):
    loader = stoker.Loader(
        numbers(tmp_path, 10), batch_size=3, sampler=range(9, 0, -2), last_batch=last_batch
    )
    for expected in epochs:
        assert len(loader) == len(expected)
        assert [batch["label"].tolist() for batch in loader] == expected


def test_a_batch_samplers_batches_may_outgrow_the_ring(tmp_path):
    batches = [[3], list(range(20000)), [5, 5]]
    loader = stoker.Loader(numbers(tmp_path, 20000), batch_sampler=batches)
    assert next(iter(loader)).epoch == 0
    assert [batch["label"].tolist() for batch in loader] == batches
    assert loader.epoch == 2


def test_a_samplers_bad_id_comes_after_the_batches_before_it(tmp_path):
    batches = iter(stoker.Loader(numbers(tmp_path, 10), batch_sampler=[[1], [10]]))
    assert next(batches).ids.tolist() == [1]
    with pytest.raises(stoker.SpecError, match="no sample 10"):
        next(batches)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": None}, "batch_size is missing"),
        ({"batch_size": 2.5}, "batch_size must be a whole number"),
        ({"seed": object()}, "seed cannot be"),
        ({"framework": "tf"}, "numpy, torch, jax or paddle"),
        ({"output": ["img"]}, "no field 'img'"),
        ({"ops": {"image": [ops.resize(-1)]}}, "resize: size must be"),
        ({"ops": {"image": [abs]}}, "ops.python"),
        ({"ops": {"img": [ops.python(abs)]}}, 'no field "img"'),
        ({"sampler": [1], "shuffle": True}, "shuffle cannot be used with sampler"),
        ({"batch_sampler": [[1]]}, "batch_size cannot be used with batch_sampler"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, options, message):
    with pytest.raises(stoker.SpecError, match=message) as caught:
        stoker.Loader(numbers(tmp_path, 4), **{"batch_size": 2, **options})
    assert isinstance(caught.value, ValueError)


def test_dropping_a_loader_closes_its_queue_without_a_collection(tmp_path):
    gc.disable()
    try:
        for options in ({}, {"sampler": range(4)}, {"collate": len}):
            loader = stoker.Loader(numbers(tmp_path, 4), batch_size=2, **options)
            next(iter(loader))
            assert loader.stats()["state"] == "running"
            dropped = weakref.ref(loader)
            del loader
            assert dropped() is None
            eventually(lambda: status()["queues"] == [])
    finally:
        gc.enable()


@pytest.mark.parametrize("sampler", [None, range(7)])
def test_rollover_keeps_its_carry_where_a_trainer_counts_the_batches(tmp_path, sampler):
    loader = stoker.Loader(numbers(tmp_path, 7), batch_size=3, sampler=sampler, last_batch="rollover")
    assert column(itertools.islice(loader, 2), "label") == [0, 1, 2, 3, 4, 5]
    assert column(itertools.islice(loader, 1), "label") == [6, 0, 1]
    assert column(loader, "label") == [0, 1, 2, 3, 4, 5]
