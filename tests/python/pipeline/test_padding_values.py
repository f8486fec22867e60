"""Padding has the value that was asked for, or else a warning says what it became."""

import io

import numpy as np
import pytest
from media_support import served

import stoker
from stoker import ops, sources


def padded(folder, arrays, **options):
    files = [io.BytesIO() for _ in arrays]
    for file, array in zip(files, arrays, strict=True):
        np.save(file, array)
    source = served(folder, [file.getvalue() for file in files])
    chains = {"image": [ops.decode_npy(), ops.pad_sequence(**options)]}
    with stoker.Loader(source, chains, batch_size=len(arrays), workers=1) as loader:
        [batch] = loader
    return batch["image"]


@pytest.mark.parametrize("length", [None, 2])
def test_an_integer_that_a_double_lacks_is_exact(length, tmp_path):
    value = 2**53 + 1
    batch = padded(tmp_path, [np.array([1, 2]), np.array([3])], length=length, value=value)
    assert batch.tolist() == [[1, 2], [3, value]]


@pytest.mark.parametrize(
    ("value", "words"),
    [(-1e9, "-1000000000 becomes -inf"), (2049, "2049 becomes 2048"), (1e-10, "becomes 0"), (0.1, None)],
)
def test_a_float_dtype_that_does_more_than_round_the_value_gets_a_warning(value, words, tmp_path, caplog):
    padded(tmp_path, [np.ones(size, np.float16) for size in (2, 1)], value=value)
    printed = caplog.text
    assert printed.count(f"{words} as float16") == 1 if words else printed == ""


@pytest.mark.parametrize("length", [None, 2])
def test_sequences_of_different_dtypes_are_an_error_that_names_both(length, tmp_path):
    words = r"00001\.jpg.* steps of float32 \(\), but .*00000\.jpg.* int16 \(\): cast them to one dtype"
    with pytest.raises(stoker.QueueKilled, match=words):
        padded(tmp_path, [np.ones(2, np.int16), np.ones(1, np.float32)], length=length)


@pytest.mark.parametrize(
    ("dtype", "fill", "stored", "words"),
    [
        ("uint8", -100, 0, "the fill -100 becomes 0 as uint8"),
        ("uint8", 300, 255, "the fill 300 becomes 255 as uint8"),
        ("float16", 1e9, np.inf, "the fill 1000000000 becomes inf as float16"),
        ("uint8", 255, 255, None),
        ("int64", -100, -100, None),
        ("float32", 0.1, np.float32(0.1), None),
    ],
)
def test_a_fill_that_an_image_or_a_mask_lacks_gets_a_warning(dtype, fill, stored, words, tmp_path, caplog):
    np.save(tmp_path / "a.npy", np.ones((1, 1, 1, 1), "uint8"))
    source = sources.npy({"image": tmp_path / "a.npy", "mask": tmp_path / "a.npy"})
    for chains in (
        {"mask": [ops.cast(dtype), ops.random_crop(3, padding=1, fill=fill)]},
        {"image": [ops.random_crop(3, padding=1)], "mask": [ops.cast(dtype), ops.follow("image", fill)]},
    ):
        caplog.clear()
        with stoker.Loader(source, chains, batch_size=1, workers=1) as loader:
            [batch] = loader
        assert batch["mask"][0, 0, 0, 0] == stored
        assert words in caplog.text if words else caplog.text == ""
