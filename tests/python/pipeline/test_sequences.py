import io
import tarfile

import numpy as np
import pytest
from support import computed

import stoker
from stoker import ops, sources

DTYPES = [
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "uint64",
    "int64",
    "float16",
    "float32",
    "float64",
    "bool",
]


@pytest.fixture(params=["native", "python"])
def source_of(request, tmp_path):
    """Makes a source whose fields are given as arrays, or as lists of arrays of any length."""

    def native(**fields):
        if all(isinstance(values, np.ndarray) for values in fields.values()):
            np.savez(tmp_path / "fields.npz", **fields)
            return sources.npy(tmp_path / "fields.npz"), []
        with tarfile.open(tmp_path / "fields.tar", "w") as tar:
            for index, row in enumerate(zip(*fields.values(), strict=True)):
                for name, value in zip(fields, row, strict=True):
                    np.save(file := io.BytesIO(), value)
                    member = tarfile.TarInfo(f"{index}.{name}")
                    member.size = file.tell()
                    tar.addfile(member, io.BytesIO(file.getvalue()))
        return sources.webdataset(tmp_path / "fields.tar"), [ops.decode_npy()]

    def python(**fields):
        count = len(next(iter(fields.values())))
        return computed(count, lambda index: {name: values[index] for name, values in fields.items()}), []

    return native if request.param == "native" else python


def batches(source, chains, **options):
    with stoker.Loader(source, chains, workers=2, **options) as loader:
        return list(loader)


def quantized(values, scale, zero_point, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.round(values / scale) + zero_point, limits.min, limits.max).astype(dtype)


def test_a_quantised_time_major_batch_equals_numpys(source_of, seed):
    values = np.random.default_rng(seed).uniform(-1, 1, (4, 5, 16)).astype("float32")
    source, _ = source_of(x=values, y=np.arange(4))
    scale, zero_point = 1 / 120, 3
    got = batches(source, {"x": [ops.quantize(scale, zero_point)]}, batch_size=2, time_major=True)
    assert len(got) == 2
    for batch in got:
        expected = values[batch.ids].swapaxes(0, 1)
        assert batch["x"].shape == (5, 2, 16)
        assert batch["x"].flags.c_contiguous
        np.testing.assert_array_equal(batch["x"], quantized(expected, scale, zero_point, "int8"), strict=True)
        assert np.abs((batch["x"].astype(float) - zero_point) * scale - expected).max() <= scale / 2 + 1e-7
        np.testing.assert_array_equal(batch["y"], batch.ids)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_quantize_rounds_ties_to_even_and_saturates_from_every_dtype(tmp_path, dtype):
    fields = {name: np.array([[0, 1, 3, 5, 7, 127]]).astype(name) for name in DTYPES}
    fields["wild"] = np.array([[-1, -3, 1e30, -1e30, np.inf, -np.inf]], "float32")
    np.savez(tmp_path / "all.npz", nan=np.full((1, 2), np.nan), **fields)
    chains = {name: [ops.quantize(2, 100, dtype)] for name in [*fields, "nan"]}
    [batch] = batches(sources.npy(tmp_path / "all.npz"), chains, batch_size=1)
    for name, values in fields.items():
        np.testing.assert_array_equal(
            batch[name], quantized(values.astype(float), 2, 100, dtype), strict=True
        )
    assert batch["nan"].tolist() == [[100, 100]]


@pytest.mark.parametrize("time_major", [False, True])
def test_every_dtype_works_in_every_layout(tmp_path, time_major):
    values = np.arange(2 * 3 * 4 * 2).reshape(2, 3, 4, 2)
    np.savez(tmp_path / "all.npz", **{name: values.astype(name) for name in DTYPES})
    chains, expected = {}, {}
    for start in DTYPES:
        for end in DTYPES:
            cast = values.astype(start).astype(end)
            layouts = {
                "HWC": ([ops.layout("HWC")], cast),
                "CHW": ([ops.layout("CHW")], cast.transpose(0, 3, 1, 2)),
                "steps": ([], cast.swapaxes(0, 1) if time_major else cast),
            }
            for layout, (last, result) in layouts.items():
                chains[f"{start} {end} {layout}"] = [ops.field(start), ops.cast(end), *last]
                expected[f"{start} {end} {layout}"] = result
    [batch] = batches(sources.npy(tmp_path / "all.npz"), chains, batch_size=2, time_major=time_major)
    assert batch.keys() == expected.keys()
    for name, result in expected.items():
        np.testing.assert_array_equal(batch[name], result, strict=True, err_msg=name)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, [3, 9]),
        ({"multiple": 4}, [4, 12]),
        ({"length": 9}, [9, 9]),
        ({"length": 5, "truncate": True, "multiple": 2}, [6, 6]),
    ],
)
def test_sequences_are_padded_and_their_lengths_given(source_of, options, steps, time_major):
    rows = [np.arange(2 * length, dtype="int16").reshape(length, 2) for length in (3, 0, 1, 9, 4)]
    source, decode = source_of(x=rows)
    chain = [*decode, ops.pad_sequence(value=-7, **options)]
    got = batches(source, {"x": chain}, batch_size=3, time_major=time_major)
    for batch, count in zip(got, steps, strict=True):
        kept = [rows[id][: options.get("length")] for id in batch.ids]
        expected = np.stack(
            [np.pad(row, ((0, count - len(row)), (0, 0)), constant_values=-7) for row in kept]
        )
        np.testing.assert_array_equal(
            batch["x"], expected.swapaxes(0, 1) if time_major else expected, strict=True
        )
        assert batch["x_length"].tolist() == [len(row) for row in kept]


def test_a_sequence_beyond_its_length_is_a_bad_sample(source_of):
    source, decode = source_of(x=[np.zeros(length) for length in (2, 6, 3)])
    with pytest.raises(stoker.QueueKilled, match=r"sample 1\b.*6 steps, and length is 5.*truncate"):
        batches(source, {"x": [*decode, ops.pad_sequence(5)]}, batch_size=3)


def test_ragged_fields_are_lists_of_the_frameworks_tensors(source_of):
    torch = pytest.importorskip("torch")
    source, decode = source_of(x=[np.arange(length) for length in (2, 0, 3)])
    [batch] = batches(
        source, {"x": [*decode, ops.cast("float32")]} if decode else {}, batch_size=3, framework="torch"
    )
    assert all(isinstance(row, torch.Tensor) for row in batch["x"])
    assert [row.tolist() for row in batch["x"]] == [[0, 1], [], [0, 1, 2]]


def test_text_and_lists_of_tokens_are_padded_in_tuples():
    samples = [("é", [5]), ("abc", []), ("", [1, 2])]
    chains = {0: [ops.pad_sequence()], 1: [ops.pad_sequence(value=-100)]}
    [batch] = batches(computed(3, samples.__getitem__), chains, batch_size=3)
    assert [field.tolist() for field in batch] == [
        [[195, 169, 0], [97, 98, 99], [0, 0, 0]],
        [[5, -100], [-100, -100], [1, 2]],
        [2, 3, 0],
        [1, 0, 2],
    ]


@pytest.mark.parametrize(
    ("chains", "options", "message"),
    [
        ({"x": [ops.pad_sequence(), ops.cast("int8")]}, {}, "put that last, or give it one"),
        ({"x": [ops.pad_sequence(value=-1)]}, {}, "uint8 cannot hold"),
        ({"x": [ops.pad_sequence(2)]}, {}, "length must be at least 3"),
        ({"x": [ops.pad_sequence(truncate=True)]}, {}, "length .* where truncate is true"),
        ({"y": [ops.pad_sequence()]}, {}, "takes a sequence"),
        (
            {"x": [ops.pad_sequence()], "x_length": [ops.field("y")]},
            {},
            'two fields would be named "x_length"',
        ),
        ({"x": [ops.quantize(1, 0, "int16")]}, {}, "int8.* or .*uint8"),
        ({"x": [ops.quantize(1, 200)]}, {}, "zero_point must be .*-128 to 127"),
        ({"x": [ops.quantize(0, 0)]}, {}, "scale must be"),
        ({"x": [ops.layout("CHW")]}, {}, "takes an image"),
        ({}, {"time_major": True}, "finds no sequence"),
    ],
)
def test_what_cannot_work_is_refused_at_open(tmp_path, chains, options, message):
    np.savez(tmp_path / "fields.npz", x=np.zeros((4, 3), "uint8"), y=np.arange(4))
    with pytest.raises(stoker.SpecError, match=message):
        stoker.Loader(sources.npy(tmp_path / "fields.npz"), chains, batch_size=2, **options)
