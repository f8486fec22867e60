"""Native ops take an array for an (H, W, C) image, and warn of one that looks like (C, H, W)."""

import io

import numpy as np
import pytest
from support import computed

import stoker
from stoker import ops, sources


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def first_image(origin, image, chain, folder):
    if origin == "native":
        np.save(folder / "a.npy", np.stack([image] * 4))
        source = sources.npy(folder / "a.npy")
    elif origin == "decoded":
        file = as_npy(image)
        source, chain = computed(4, lambda _: file), [ops.decode_npy(), *chain]
    else:
        source = computed(4, lambda _: image)
    with stoker.Loader(source, {"data": chain}, batch_size=1, workers=1) as loader:
        batches = list(loader)
    return batches[0]["data"][0]


ORIGINS = pytest.mark.parametrize("origin", ["native", "python", "decoded"])


@ORIGINS
def test_channels_that_come_first_get_one_warning(origin, tmp_path, caplog):
    image = np.arange(3 * 8 * 8, dtype="u1").reshape(3, 8, 8)
    result = first_image(origin, image, [ops.random_flip(1), ops.center_crop([3, 8])], tmp_path)
    np.testing.assert_array_equal(result, image[:, ::-1])
    (message,) = caplog.messages
    assert 'random_flip takes the field "data" for (height, width, channels)' in message


@ORIGINS
@pytest.mark.parametrize(
    ("shape", "chain"),
    [
        ((8, 8, 3), [ops.layout("CHW"), ops.random_flip(1)]),
        ((8, 8, 13), [ops.random_flip(1)]),
        ((3, 8, 8), [ops.cast("float32")]),
    ],
)
def test_other_arrays_and_other_ops_get_none(origin, shape, chain, tmp_path, caplog):
    assert first_image(origin, np.ones(shape, "u1"), chain, tmp_path).all()
    assert caplog.messages == []
