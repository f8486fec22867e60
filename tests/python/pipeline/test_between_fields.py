import enum

import numpy as np
import pytest
from support import computed

import stoker
from stoker import ops, sources

LABELS = np.array([0, 7, 200], "uint8")


def scenes(seed, count=8):
    """Images of large squares, and masks that have their red channel."""
    coarse = LABELS[np.random.default_rng(seed).integers(0, 3, (count, 5, 6))]
    masks = coarse.repeat(16, 1).repeat(16, 2)
    return np.stack([masks, 255 - masks, masks], -1), masks


@pytest.fixture(params=["native", "python"])
def source(request, tmp_path, seed):
    images, masks = scenes(seed)
    if request.param == "python":
        return computed(len(images), lambda index: {"image": images[index], "a_mask": masks[index]})
    np.savez(tmp_path / "scenes.npz", image=images, a_mask=masks)
    return sources.npy(tmp_path / "scenes.npz")


def first_batch(source, chains, **options):
    with stoker.Loader(source, chains, batch_size=8, workers=2, **options) as loader:
        return next(iter(loader))


def geometry(interpolation):
    return [
        ops.random_flip(),
        ops.random_crop(70, padding=9, padding_mode="reflect"),
        ops.random_resized_crop([50, 60], scale=(0.4, 1), interpolation=interpolation),
        ops.center_crop([44, 64]),
    ]


def test_a_mask_that_follows_an_image_stays_aligned_and_gains_no_values(source):
    follow = [ops.follow("image")]
    exact = first_batch(source, {"a_mask": follow, "image": geometry("nearest")})
    np.testing.assert_array_equal(exact["a_mask"], exact["image"][..., 0], strict=True)

    smooth = first_batch(source, {"a_mask": follow, "image": [*geometry("bicubic"), ops.layout("CHW")]})
    np.testing.assert_array_equal(smooth["a_mask"], exact["a_mask"])
    assert set(np.unique(smooth["a_mask"])) <= set(LABELS) < set(np.unique(smooth["image"][:, 0]))
    assert (smooth["a_mask"] == smooth["image"][:, 0]).mean() > 0.6


def test_a_mask_is_padded_with_its_own_fill(source):
    batch = first_batch(source, {"image": [ops.center_crop(100)], "a_mask": [ops.follow("image", fill=255)]})
    assert (batch["a_mask"][:, :10] == 255).all()
    assert (batch["image"][:, :10] == 0).all()
    assert (batch["a_mask"][:, 10:90, 2:98] != 255).all()


def test_a_mask_of_another_size_is_a_bad_sample(source):
    chains = {"image": [ops.resize(20)], "a_mask": [ops.center_crop(40), ops.follow("image")]}
    with pytest.raises(stoker.QueueKilled, match=r'the mask is \(40, 40\) where "image" is \(80, 96\)'):
        first_batch(source, chains)


def test_two_views_of_a_field_draw_apart_and_replace_it(photos):
    view = [ops.field("image"), ops.decode_image(), ops.random_resized_crop(16)]
    source = sources.image_folder(photos)
    native = first_batch(source, {"a": view, "b": view})
    assert list(native) == ["label", "a", "b"]
    assert all((a != b).any() for a, b in zip(native["a"], native["b"], strict=True))

    in_python = first_batch(source, {"a": view, "b": view, "label": [ops.python(int)]})
    assert list(in_python) == list(native)
    for name in native:
        np.testing.assert_array_equal(in_python[name], native[name])
    assert first_batch(source, {"a": view, "image": []})["image"][0][:2] == b"\xff\xd8"


@pytest.mark.parametrize(
    ("chains", "message"),
    [
        ({"a_mask": [ops.follow("picture")]}, "follow"),
        ({"a_mask": [ops.follow("a_mask")]}, "follow"),
        ({"a_mask": [ops.follow("image")], "image": [ops.follow("a_mask")]}, "follow"),
        ({"copy": [ops.field("picture")]}, "no field .picture."),
        ({"image": [ops.random_flip(), ops.field("image")]}, "field must be the first op"),
    ],
)
def test_a_wrong_field_or_follow_is_named(source, chains, message):
    # Where the workers run Python, a sample's fields are known only once it is read.
    with pytest.raises((stoker.SpecError, stoker.QueueKilled), match=message):
        first_batch(source, chains)


class Key(str, enum.Enum):
    IMAGE = "image"
    MASK = "a_mask"


def test_a_member_of_a_string_enumeration_names_a_field(source):
    chains = {
        Key.IMAGE: [ops.random_crop(40)],
        Key.MASK: [ops.follow(Key.IMAGE), ops.python(np.copy)],
        "whole": [ops.field("image")],
    }
    batch = first_batch(source, chains)
    assert batch["whole"].shape == (8, 80, 96, 3)
    assert np.array_equal(batch["a_mask"].reshape(8, 40, 40), batch["image"][..., 0])
