"""Datasets, ops and collates that run as Python in the workers."""

import collections
import dataclasses
import os
import random
import sys
import threading

import numpy as np
import pytest
from support import Computed, column, computed, in_ring, numbers, run_script

import stoker
from stoker import ops, sources
from stoker._shared.pickling.classes import TrainerClasses
from stoker._shared.pickling.job_file import write_job

Pair = collections.namedtuple("Pair", ["left", "right"])


@dataclasses.dataclass(frozen=True)
class Box:
    corners: np.ndarray
    name: str


def test_nested_samples_are_stacked_and_what_cannot_be_is_listed():
    def sample(i):
        return {
            "image": np.full((2, 3), i, np.float16).T,
            "meta": {"pair": Pair(i, i / 2), "box": Box(np.arange(4) + i, f"box {i}")},
            "tuple": (i % 2 == 0, bytes([i])),
            "tokens": [i, i + 1],
            "ragged": np.arange(i),
            "anything": {i} if i else None,
        }

    (batch,) = stoker.Loader(computed(3, sample), batch_size=3)
    assert batch["image"].dtype == np.float16
    assert batch["image"].shape == (3, 3, 2)
    assert batch["image"][:, 0, 0].tolist() == [0, 1, 2]
    assert in_ring(batch["image"].ctypes.data)
    assert batch["meta"]["pair"].left.dtype == np.int64
    assert batch["meta"]["pair"].right.tolist() == [0, 0.5, 1]
    assert batch["meta"]["box"].corners[:, 3].tolist() == [3, 4, 5]
    assert batch["meta"]["box"].name == ["box 0", "box 1", "box 2"]
    assert batch["tuple"][0].tolist() == [True, False, True]
    assert batch["tuple"][1] == [b"\0", b"\1", b"\2"]
    assert batch["tokens"].tolist() == [[0, 1], [1, 2], [2, 3]]
    assert [row.tolist() for row in batch["ragged"]] == [[], [0], [0, 1]]
    assert batch["anything"] == [None, {1}, {2}]


def test_samples_may_grow_from_batch_to_batch_while_earlier_ones_are_held():
    loader = stoker.Loader(
        computed(24, lambda i: (np.full(4 ** (i // 2), i, np.uint8), i)), batch_size=2, workers=2
    )
    assert loader.fields == [(0, "uint8", (1,)), (1, "int64", ())]
    batches = list(loader)
    loader.close()
    assert len(batches) == 12
    for step, (values, labels) in enumerate(batches):
        assert values.shape == (2, 4**step)
        assert (values == labels[:, None]).all()


def test_torch_tensors_go_in_and_come_out():
    torch = pytest.importorskip("torch")
    base = torch.arange(12.0).reshape(6, 2)
    dataset = torch.utils.data.TensorDataset(base, base[:, 1], base.to(torch.bfloat16))
    (batch,) = stoker.Loader(sources.python(dataset), batch_size=6, framework="torch")
    for got, expected in zip(batch, dataset.tensors, strict=True):
        assert got.dtype == expected.dtype
        assert torch.equal(got, expected)


def test_bytes_through_native_ops_equal_the_native_sources_with_other_codecs_loaded(photos, seed):
    files = [path.read_bytes() for path in sorted(photos.glob("*/*"))]

    def sample(i):
        from PIL import Image

        Image.open(sorted(photos.glob("*/*"))[i]).load()
        return {"image": files[i]}

    image_ops = [ops.decode_image(), ops.random_resized_crop(32), ops.random_flip(), ops.normalize(0.5, 0.5)]
    options = {"batch_size": 5, "shuffle": True, "seed": seed}
    expected = column(stoker.Loader(sources.image_folder(photos), {"image": image_ops}, **options), "image")
    assert column(stoker.Loader(computed(24, sample), {"image": image_ops}, **options), "image") == expected
    mixed = {"image": [*image_ops, ops.python(lambda image: -image), ops.layout("CHW")]}
    negated = column(stoker.Loader(sources.image_folder(photos), mixed, **options), "image")
    assert np.array_equal(negated, -np.transpose(expected, (0, 3, 1, 2)))


def test_collate_runs_in_the_workers_on_the_samples_after_their_ops():
    def collate(samples):
        return {"joined": np.concatenate([sample["x"] for sample in samples]), "pid": os.getpid()}

    source = computed(4, lambda i: {"x": np.arange(i)})
    (batch,) = stoker.Loader(source, {"x": [ops.cast(np.float32)]}, batch_size=4, collate=collate)
    assert batch["joined"].dtype == np.float32
    assert batch["joined"].tolist() == [0, 0, 1, 0, 1, 2]
    assert batch["pid"] != os.getpid()


def test_draws_differ_between_samples_and_epochs_and_not_with_the_workers():
    torch = pytest.importorskip("torch")

    def draws(i):
        # An odd number of normal variates leaves one behind in the generator.
        return np.array(
            [random.random(), random.gauss(0, 1), np.random.rand(), np.random.randn(), torch.rand(1).item()]
        )

    runs = []
    for workers in (1, 4):
        loader = stoker.Loader(computed(40, draws), batch_size=3, workers=workers)
        runs.append(column(loader, "data") + column(loader, "data"))
    assert runs[0] == runs[1]
    assert len(np.unique(runs[0])) == 400
    assert 0.35 < np.mean(runs[0], axis=0)[[0, 2, 4]].mean() < 0.65


def count_to(limit, *, start=0):
    yield from range(start, limit)


@pytest.mark.parametrize(
    "make",
    [
        lambda: lambda: count_to(10),
        lambda: count_to(10, start=0),
        lambda: (value // 2 for value in count_to(20) if value % 2),
        lambda: iter(range(10)),
    ],
)
def test_a_plain_generator_gives_each_sample_once_in_every_epoch(make):
    loader = stoker.Loader(sources.python(make()), batch_size=4, workers=4)
    assert next(iter(loader))["data"].tolist() == [0, 1, 2, 3]
    assert column(loader, "data") == list(range(10))
    assert loader.fields == [("data", "int64", ())]
    assert [(batch.epoch, batch.ids.tolist()) for batch in loader] == [
        (2, [0, 1, 2, 3]),
        (2, [4, 5, 6, 7]),
        (2, [8, 9]),
    ]


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_discard_gives_the_same_ten_batches_at_any_number_of_workers(workers):
    for source in (computed(103, int), sources.python(count_to(103))):
        loader = stoker.Loader(source, batch_size=10, last_batch="discard", workers=workers)
        assert [batch["data"].tolist() for batch in loader] == np.arange(100).reshape(10, 10).tolist()


def test_lanes_take_turns_until_each_has_ended():
    def shard():
        lane = stoker.current_lane()
        yield from (100 * lane.id + i for i in range([1, 5, 3][lane.id]))

    batches = list(stoker.Loader(sources.python(shard, lanes=3), batch_size=2, last_batch="pad"))
    assert [batch["data"][batch.valid].tolist() for batch in batches] == [
        [0],
        [100, 101],
        [200, 201],
        [102, 103],
        [202],
        [104],
    ]
    assert {len(batch["data"]) for batch in batches} == {2}


def test_classes_and_closures_of_main_work_with_no_guard_and_prints_arrive():
    out, _ = run_script("""
        import dataclasses, stoker
        offset = 10

        @dataclasses.dataclass
        class Item:
            value: int
            def shifted(self):
                return self.value + offset

        class Dataset:
            def __len__(self):
                return 2
            def __getitem__(self, i):
                print("loading", i, end=";")
                return {"item": Item(i + offset)}

        (batch,) = stoker.Loader(stoker.sources.python(Dataset()), batch_sampler=[[0, 1]])
        offset = 100
        print(type(batch["item"]) is Item, batch["item"].shifted())
    """)
    assert out == "loading 0;loading 1;True [110 111]\n"


def test_a_memory_map_goes_by_its_path_and_a_torch_storage_once(tmp_path):
    torch = pytest.importorskip("torch")
    np.save(tmp_path / "rows.npy", np.arange(1_000_000).reshape(-1, 10))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")[5::2, ::-1]
    views = list(torch.arange(1_000_000.0).reshape(100, -1))
    dataset = Computed(3, lambda i: (rows[i], views[i][7]))
    with write_job(dataset, TrainerClasses(), None) as file:
        assert os.fstat(file.fileno()).st_size < 4_100_000
    ((from_map, from_views),) = stoker.Loader(sources.python(dataset), batch_size=3)
    assert np.array_equal(from_map, rows[:3])
    assert from_views.tolist() == [7, 10007, 20007]


def test_a_class_of_main_may_use_torch_beside_attributes_named_classes_and_ops():
    pytest.importorskip("torch")
    out, _ = run_script("""
        import stoker, torch

        class Dataset:
            classes, ops = ["ant", "bee"], [abs]
            def __len__(self):
                return 1
            def __getitem__(self, i):
                return torch.tensor([len(self.classes), len(self.ops)])

        (batch,) = stoker.Loader(stoker.sources.python(Dataset()), batch_size=1, workers=1)
        print(batch["data"].tolist())
    """)
    assert out == "[[2, 1]]\n"


def test_what_cannot_be_pickled_is_named():
    dataset = Computed(3, int)
    dataset.handles = {"db": threading.Lock()}
    with pytest.raises(stoker.SpecError, match=r"dataset\.handles\['db'\] cannot be sent"):
        stoker.Loader(sources.python(dataset), batch_size=1)


@pytest.mark.parametrize("threaded", [False, True])
def test_a_module_that_computes_or_starts_a_thread_on_import_works(tmp_path, monkeypatch, threaded):
    (tmp_path / "eager.py").write_text(f"""
import concurrent.futures, numpy
square = numpy.ones((300, 300)) @ numpy.ones((300, 300))
pool = concurrent.futures.ThreadPoolExecutor(1)
if {threaded}:
    pool.submit(int).result()
def sample(i):
    return pool.submit(lambda: (square @ square)[0, 0] * i).result()
""")
    monkeypatch.syspath_prepend(tmp_path)
    import eager

    loader = stoker.Loader(computed(6, eager.sample), batch_size=2, workers=2, timeout=20)
    assert column(loader, "data") == [27e6 * i for i in range(6)]
    eager.pool.shutdown()
    del sys.modules["eager"]


def test_fields_are_the_same_with_a_python_op_whatever_the_output(tmp_path):
    def fields(chain):
        return stoker.Loader(numbers(tmp_path, 3), {"image": chain}, batch_size=2, output=["label"]).fields

    assert fields([ops.python(np.copy)]) == fields([])


def test_a_list_of_numpy_integers_is_one_field():
    (batch,) = stoker.Loader(computed(2, lambda i: list(np.arange(3) + i)), batch_size=2)
    assert batch["data"].tolist() == [[0, 1, 2], [1, 2, 3]]


@pytest.mark.parametrize("iterable", [False, True])
def test_the_shape_of_a_time_major_field_has_no_batch_axis(iterable):
    samples = [{"x": np.zeros((5, 2), np.float32)}] * 6
    source = sources.python((lambda: iter(samples)) if iterable else samples)
    with stoker.Loader(source, {"x": [ops.pad_sequence(7)]}, batch_size=3, time_major=True) as loader:
        assert loader.fields[0] == ("x", "float32", (7, 2))
        assert next(iter(loader))["x"].shape == (7, 3, 2)


@pytest.mark.parametrize(
    ("collate", "fields"),
    [
        (np.stack, [("data", "uint8", (4,))]),
        (lambda samples: [np.stack(samples)], [(0, "uint8", (4,))]),
        (
            lambda samples: Box(np.stack(samples), ["a"]),
            [("corners", "uint8", (4,)), ("name", "str", (None,))],
        ),
        (len, [("data", None, ())]),
    ],
    ids=["array", "list", "dataclass", "number"],
)
def test_fields_describes_whatever_a_collate_returns(collate, fields):
    source = sources.python([np.zeros(4, np.uint8)] * 2)
    with stoker.Loader(source, batch_size=2, collate=collate, workers=1, start_method="fork") as loader:
        assert loader.fields == fields


def test_an_error_with_a_note_of_several_lines_is_reported_by_its_own_message():
    def sample(i):
        error = KeyError("no label")
        error.__notes__ = ["first line\nsecond line"]
        raise error

    with pytest.raises(stoker.QueueKilled) as caught:
        list(stoker.Loader(computed(1, sample), batch_size=1, workers=1))
    assert "KeyError: 'no label'" in str(caught.value).splitlines()[0]
