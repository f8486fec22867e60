"""Loader(device=...), against a fake of CUDA."""

import collections
import dataclasses
import os
import time

import numpy as np
import pytest
from fake_cuda import settle
from support import computed, eventually, kill_daemon, numbers, run_script

import stoker
from stoker import ops, sources

torch = pytest.importorskip("torch")


def on_gpu(source, chains=None, **options):
    return stoker.Loader(source, chains, **{"framework": "torch", "device": "cuda", "workers": 1, **options})


def paced(loader, ready=2):
    """Yields one pass so slowly that the next batch is always ready to be copied ahead."""
    batches = iter(loader)
    for _ in range(len(loader)):
        yield next(batches)
        eventually(lambda: loader.stats()["ready"] >= ready)
    assert next(batches, None) is None


def begun(loader, ready=2):
    """Returns an iterator and its first batch, which was read when the second was ready too."""
    eventually(lambda: loader.stats()["ready"] >= ready)
    batches = iter(loader)
    return batches, next(batches)


def labels(gpu, batches, field="label"):
    return [value for batch in batches for value in gpu.read(batch[field])]


@pytest.mark.parametrize("capacity", [1, 2, 4, 8])
def test_the_device_has_the_right_bytes_though_copies_are_slow(gpu, tmp_path, capacity):
    gpu.quick = False
    loader = on_gpu(numbers(tmp_path, 103), batch_size=5, capacity=capacity)
    batches = list(loader)
    assert labels(gpu, batches) == list(range(103))
    assert labels(gpu, batches, "image") == np.arange(103).repeat(16).reshape(-1, 4, 4, 1).tolist()
    assert [(batch.step, batch.ids[0], batch.valid.all()) for batch in batches[:2]] == [(0, 0, 1), (1, 5, 1)]
    assert all(copy.pinned == (capacity > 1) for copy in gpu.copies)


@pytest.mark.parametrize("output", [None, ["label"]])
def test_kept_batches_hold_no_slot_and_each_extent_is_pinned_once(gpu, tmp_path, output):
    loader = on_gpu(numbers(tmp_path, 100), batch_size=5, capacity=4, output=output)
    kept = [*loader, *loader]
    assert [batch.epoch for batch in kept] == [0] * 20 + [1] * 20
    assert all(copy.pinned for copy in gpu.copies)
    assert len(gpu.registered) == len(set(gpu.registered)) <= 4
    assert {len(copy.expected) for copy in gpu.copies} == ({40} if output else {40, 80})
    loader.close()
    settle()
    assert not gpu.pinned
    assert labels(gpu, kept, 0 if output else "label") == [*range(100)] * 2


def test_the_next_batch_is_copied_ahead_once_and_across_epochs(gpu, tmp_path):
    loader = on_gpu(numbers(tmp_path, 12), batch_size=4, capacity=6, output="label")
    eventually(lambda: loader.stats()["ready"] >= 2)
    for count, (label,) in enumerate([batch for _ in range(2) for batch in paced(loader)]):
        assert gpu.copy_of(label) is gpu.copies[count]
    assert len(gpu.copies) == 7
    assert not gpu.copies[-1].awaited


def test_a_ready_batch_is_not_held_up_by_the_next(gpu):
    loader = on_gpu(computed(2, lambda i: time.sleep(1000) if i else 7), batch_size=1, timeout=20)
    assert gpu.read(next(iter(loader))["data"]) == [7]
    assert loader.stats()["error"] is None


@pytest.mark.parametrize("order", [{"shuffle": True}, {"sampler": range(22, -1, -1)}])
def test_copying_ahead_changes_no_state_epoch_or_abandoned_pass(gpu, tmp_path, order):
    def story(device, read):
        options = {"batch_size": 4, "last_batch": "rollover", "capacity": 8, "device": device, **order}
        loader = on_gpu(numbers(tmp_path, 23), **options)
        log = []

        def take(count):
            batches = iter(loader)
            for step in range(count):
                batch = next(batches, None)
                log.append((batch and read(batch["label"]), loader.epoch, len(loader), loader.state_dict()))
                if step == 0:
                    eventually(lambda: loader.stats()["ready"] >= 2)
                    log.append(read(loader.fetch([3, 3])["label"]))

        take(7)
        take(2)
        state = loader.state_dict()
        take(2)
        loader.set_epoch(9)
        take(2)
        loader.load_state_dict(state)
        take(7)
        for _ in range(10):
            take(2)
        return log

    gpu.quick = False
    assert story("cuda", gpu.read) == story("cpu", torch.Tensor.tolist)
    assert sum(not copy.recorded for copy in gpu.copies) >= 10, "copies made ahead were left unused"


def test_complete_batches_come_before_a_fault(gpu):
    loader = on_gpu(computed(9, lambda i: 6 // (2 - i)), batch_size=1, capacity=6)
    batches, first = begun(loader, 3)
    assert labels(gpu, [first, next(batches)], "data") == [3, 6]
    assert loader.stats()["error"] is None
    for _ in range(2):
        with pytest.raises(stoker.QueueKilled, match="ZeroDivisionError"):
            next(batches)


def test_a_skip_is_logged_and_counted_in_its_turn(gpu, caplog):
    source = computed(40, lambda i: 1 // (i not in (1, 3)))
    batches, _ = begun(on_gpu(source, batch_size=1, capacity=8, on_error="skip", max_errors=1), 4)
    assert not caplog.text
    assert [next(batches).valid[0] for _ in range(2)] == [False, True]
    with pytest.raises(stoker.QueueKilled, match="max_errors"):
        next(batches)


def test_a_copy_that_fails_ahead_of_its_turn_is_made_in_it(gpu, tmp_path):
    batches, first = begun(on_gpu(numbers(tmp_path, 6), batch_size=2, capacity=6), 3)
    gpu.out_of_memory = True
    second = next(batches)
    gpu.out_of_memory = False
    assert labels(gpu, [first, second, *batches]) == list(range(6))


def test_outgrown_extents_are_unpinned(gpu):
    gpu.quick = False
    loader = on_gpu(computed(24, lambda i: np.full(20_000 * (i + 1), i, np.uint8)), batch_size=1, capacity=4)
    for index, batch in enumerate(loader):
        assert gpu.read(batch["data"]) == [[index] * 20_000 * (index + 1)]
        settle()
        assert len(gpu.pinned) <= 5
    assert len(gpu.registered) > 8
    assert all(copy.pinned for copy in gpu.copies)


def test_a_ring_that_is_opened_again_is_pinned_instead_of_the_old_one(gpu, tmp_path):
    gpu.quick = False
    loader = on_gpu(numbers(tmp_path, 100), batch_size=2, capacity=4, restarts=1)
    batches, first = begun(loader)
    kill_daemon()
    assert labels(gpu, [first, *batches]) == list(range(100))
    assert loader.stats()["restarts"] == 1
    settle()
    assert len(gpu.pinned) <= 4 < len(gpu.registered)


@pytest.mark.parametrize("closed", [True, False])
def test_copies_under_way_end_before_a_closed_loaders_ring_is_unpinned(gpu, tmp_path, closed):
    gpu.quick = False
    loader = on_gpu(numbers(tmp_path, 100), batch_size=2)
    batches, first = begun(loader)
    assert len(gpu.pinned) == 2
    if closed:
        loader.close()
    else:
        del loader, batches
    settle()
    assert not gpu.pinned
    assert gpu.read(first["label"]) == [0, 1]


@pytest.mark.parametrize("limit", [0, 1])
def test_a_failed_registration_warns_once_and_copies_plainly(gpu, tmp_path, caplog, limit):
    gpu.pin_limit = limit
    loader = on_gpu(numbers(tmp_path, 20), batch_size=2, capacity=4)
    eventually(lambda: loader.stats()["ready"] >= 2)
    assert labels(gpu, paced(loader)) == list(range(20))
    assert caplog.text.count("CUDA cannot pin") == caplog.text.count("out of memory (2)") == 1
    assert len(gpu.registered) == limit + 1
    assert all(copy.recorded for copy in gpu.copies if not copy.pinned)


def test_a_forked_child_makes_no_cuda_call(tmp_path):
    script = """
        import os, pathlib, sys, pytest, stoker, fake_cuda, support, torch_support
        with fake_cuda.installed(pytest.MonkeyPatch()) as gpu:
            gpu.quick = False
            source = support.numbers(pathlib.Path(sys.argv[1]), 6)
            loader = stoker.Loader(source, batch_size=2, framework="torch", device="cuda")
            batches = iter(loader)
            next(batches)
            pinned = next(iter(stoker.torch.DataLoader(range(4), num_workers=1, pin_memory=True)))
            if os.fork() == 0:
                with pytest.raises(stoker.Error, match="forked child"):
                    next(batches)
                loader.close()
                del loader, batches, pinned
                os._exit(0)
            print(os.wait()[1], [gpu.read(batch["label"]) for batch in batches])
            del loader, batches, pinned
    """
    assert (
        run_script(script, tmp_path, cwd=os.path.dirname(os.path.dirname(__file__)))[0]
        == "0 [[2, 3], [4, 5]]\n"
    )


def test_every_tensor_of_a_nested_batch_is_moved(gpu):
    pair = collections.namedtuple("Pair", "left right")
    box = dataclasses.make_dataclass("Box", ["corner"], frozen=True)

    def samples():
        for i in range(5):
            inner = pair(torch.tensor(i, dtype=torch.bfloat16), box(i > 0))
            yield {"name": f"n{i}", "ragged": np.arange(i), "inner": inner}

    batches = list(on_gpu(sources.python(samples), batch_size=3))
    first = batches[0]
    assert [(type(batch), batch.ids.tolist()) for batch in batches] == [
        (stoker.Batch, [0, 1, 2]),
        (stoker.Batch, [3, 4]),
    ]
    assert first["name"] == ["n0", "n1", "n2"]
    assert [gpu.read(row) for row in first["ragged"][1:]] == [[0], [0, 1]]
    assert (first["ragged"][0].shape, gpu.moved) == ((0,), [torch.Tensor])
    assert (first["inner"].left.dtype, gpu.read(first["inner"].left)) == (torch.bfloat16, [0, 1, 2])
    assert gpu.read(first["inner"].right.corner) == [False, True, True]


def test_a_native_field_keeps_its_dtype_and_bytes_stay_bytes(gpu, tmp_path, photos):
    image = on_gpu(numbers(tmp_path, 9), {"image": [ops.cast("bfloat16")]}, batch_size=2).fetch([8])["image"]
    assert (image.dtype, gpu.read(image)) == (torch.bfloat16, [[[[8]] * 4] * 4])
    batch = next(iter(on_gpu(sources.image_folder(photos), batch_size=1)))
    assert (batch["image"], gpu.read(batch["label"])) == ([(photos / "ant/00.jpg").read_bytes()], [0])


def test_a_collates_own_types_move_themselves_or_keep_their_slot(gpu):
    class Opaque:
        def __init__(self, values):
            self.values = torch.tensor(values)

    def collate(values):
        packed = torch.nn.utils.rnn.pack_sequence([torch.tensor(values)])
        return [Opaque(values), packed, torch.eye(2).to_sparse(), torch.Size([2])]

    loader = on_gpu(sources.python(range(40)), batch_size=2, collate=collate, capacity=4)
    gpu.quick = False
    copies = [gpu.start(batch[0].values) for batch in loader]
    loader.close()
    assert copies[0].pinned
    gpu.finish(copies)
    assert [value for copy in copies for value in copy.target.tolist()] == list(range(40))
    assert gpu.moved == [torch.nn.utils.rnn.PackedSequence, torch.Tensor] * 20


def test_a_collates_type_keeps_its_attributes_and_its_tensors_their_strides(gpu):
    pair = collections.namedtuple("Pair", "images rest")
    box = dataclasses.make_dataclass("Box", ["images"])

    def collate(ids):
        images = torch.arange(48.0).reshape(2, 3, 2, 4).contiguous(memory_format=torch.channels_last)
        return [pair(images, None), box(images), collections.UserDict(images=images)][ids[0] // 2]

    batches = list(on_gpu(sources.python(range(6)), batch_size=2, collate=collate))
    assert [(batch.step, batch.ids.tolist()) for batch in batches] == [(0, [0, 1]), (1, [2, 3]), (2, [4, 5])]
    for images in (batches[0].images, batches[1].images, batches[2]["images"]):
        assert images.stride() == (24, 1, 12, 3)
        assert gpu.read(images) == np.arange(48).reshape(2, 3, 2, 4).tolist()


def test_a_device_may_be_named_as_torch_names_it(gpu, tmp_path):
    for device in ("cuda", "cuda:1", torch.device("cuda", 0), 1, "cpu", torch.device("cpu"), None):
        on_gpu(numbers(tmp_path, 4), batch_size=2, device=device)
    assert gpu.devices == [None, 1, 0, 1]


@pytest.mark.parametrize(
    ("framework", "device", "text"),
    [
        ("torch", "cuda:2", "the last CUDA device is cuda:1"),
        ("torch", "gpu", 'must be "cpu", "cuda" or "cuda:N", not \'gpu\''),
        ("torch", "meta", "not 'meta'"),
        ("torch", 1.5, "not 1.5"),
        ("numpy", "cuda", 'choose "torch" or "jax"'),
        ("jax", "abacus", "which JAX does not have"),
        ("jax", "cpu:99", "JAX's last is cpu:"),
        ("jax", "cpu:x", "a JAX device, a sharding or a name"),
    ],
)
def test_a_wrong_device_is_refused(gpu, tmp_path, framework, device, text):
    pytest.importorskip(framework)
    with pytest.raises(stoker.SpecError, match=text):
        on_gpu(numbers(tmp_path, 4), batch_size=2, framework=framework, device=device)


def test_cuda_is_refused_where_torch_finds_none(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(stoker.SpecError, match="finds no CUDA device"):
        on_gpu(numbers(tmp_path, 4), batch_size=2)


def test_jax_puts_batches_on_the_device_or_the_sharding():
    pytest.importorskip("jax")
    script = """
        import jax, stoker
        from jax.sharding import Mesh, NamedSharding, PartitionSpec
        source = stoker.sources.python(range(4))
        devices = jax.devices("cpu")
        rows = NamedSharding(Mesh(devices, ["rows"]), PartitionSpec("rows"))
        for device in ("cpu", "cpu:1", devices[1], rows):
            loader = stoker.Loader(source, batch_size=4, framework="jax", device=device, workers=1)
            data = next(iter(loader))["data"]
            print(sorted(each.id for each in data.devices()), data.sum())
    """
    environment = {**os.environ, "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    assert run_script(script, env=environment)[0] == "[0] 6\n[1] 6\n[1] 6\n[0, 1] 6\n"
