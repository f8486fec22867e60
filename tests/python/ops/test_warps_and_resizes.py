"""With their parameters fixed, the geometry ops give what torchvision gives for a Pillow image."""

import io
import itertools

import numpy as np
import pytest
from ops_support import (
    as_array,
    as_pillow,
    largest_difference,
    load,
    picture,
    results,
    results_of_each,
    seed_libraries,
    source_of,
    torch,
    v2,
    values_agree,
)
from support import refusal

import stoker
from stoker import ops

F = v2.functional
MODES = {mode.value: mode for mode in v2.InterpolationMode}
WARP_FILTERS = ["nearest", "bilinear", "bicubic"]
each_channel_count = pytest.mark.parametrize("channels", [1, 3])


def assert_all_equal(folder, image, cases, tolerance=0):
    """Each case is a chain and a transform."""
    ours = results_of_each(folder, image, [chain for chain, _ in cases])
    for result, (chain, transform) in zip(ours, cases, strict=True):
        assert largest_difference(result, as_array(transform(as_pillow(image)))) <= tolerance, chain


@each_channel_count
def test_flips_and_padding(tmp_path, channels):
    cases = [([ops.random_vertical_flip(p)], v2.RandomVerticalFlip(p)) for p in (0, 1)]
    for padding, mode in itertools.product(
        [3, [1, 4], [1, 2, 3, 4], [-2, 3, 4, -5], -3], ["constant", "edge", "reflect", "symmetric"]
    ):
        cases.append(([ops.pad(padding, 9, mode)], v2.Pad(padding, 9, mode)))
    assert_all_equal(tmp_path, picture(channels=channels), cases)


@each_channel_count
@pytest.mark.parametrize("size", [(37, 46), (32, 32)])
def test_rotations(tmp_path, channels, size):
    fill = [10, 200, 30][:channels]
    cases = [
        (
            [ops.random_rotation([angle, angle], filter, expand, centre, fill)],
            v2.RandomRotation([angle, angle], MODES[filter], expand, centre, fill),
        )
        for angle, filter, expand, centre in itertools.product(
            [0, 17.25, 30, 90, -90, 180, -133.5, 400], WARP_FILTERS, [False, True], [None, [5, 20]]
        )
    ]
    assert_all_equal(tmp_path, picture(*size, channels), cases)


@each_channel_count
def test_affine_warps(tmp_path, channels):
    cases = []
    for angle, scale, shear, filter, centre in itertools.product(
        [0, -21.5], [0.75, 1, 1.5], [None, [8, 8], [-5, -5, 12, 12]], WARP_FILTERS, [None, [3, 30]]
    ):
        arguments = ([angle, angle], None, [scale, scale], shear, MODES[filter], 77, centre)
        cases.append(([ops.random_affine(*arguments)], v2.RandomAffine(*arguments)))
    assert_all_equal(tmp_path, picture(channels=channels), cases)


@each_channel_count
@pytest.mark.parametrize("exact", [False, True])
def test_resizes_with_every_filter(tmp_path, channels, exact):
    cases = []
    for filter in ["nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"]:
        for size in [20, [9, 70], [90, 11], [37, 23], [74, 92], [1, 1]]:
            cases.append(([ops.resize(size, filter, exact=exact)], v2.Resize(size, MODES[filter])))
        for target, scale in [((64, 64), 0.5), ((30, 80), 1.25), ((80, 30), 1)]:
            jitter = v2.ScaleJitter(target, (scale, scale), MODES[filter])
            cases.append(([ops.scale_jitter(target, (scale, scale), filter, exact=exact)], jitter))
        crop = ops.random_resized_crop(17, (1, 1), (1, 1), filter, exact=exact)
        steps = [v2.CenterCrop(30), v2.RandomHorizontalFlip(1), v2.Resize(17, MODES[filter])]
        cases.append(([ops.center_crop(30), ops.random_flip(1), crop], v2.Compose(steps)))
    assert_all_equal(tmp_path, picture(channels=channels), cases, tolerance=0 if exact else 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_resize_without_antialiasing_is_that_of_a_tensor(tmp_path, dtype):
    image = picture().astype(dtype)
    cases = list(itertools.product([[9, 70], [90, 11], [37, 23], [2, 3]], ["bilinear", "bicubic"]))
    ours = results_of_each(
        tmp_path, image, [[ops.resize(size, filter, antialias=False)] for size, filter in cases]
    )
    for result, (size, filter) in zip(ours, cases, strict=True):
        theirs = F.resize(
            torch.from_numpy(image).permute(2, 0, 1).float(), size, MODES[filter], antialias=False
        )
        theirs = (theirs.round().clamp(0, 255) if dtype is np.uint8 else theirs).permute(1, 2, 0).numpy()
        assert largest_difference(result, theirs) <= (1 if dtype is np.uint8 else 1e-3)


def test_opacity_weighs_the_colours_as_in_pillow():
    image = as_pillow(picture(channels=4))
    image.save(file := io.BytesIO(), "PNG")
    decode = [ops.field("data"), ops.decode_image("RGBA")]
    chains = {
        "resized": [*decode, ops.resize(20, exact=True)],
        "turned": [*decode, ops.random_rotation([20, 20], "bicubic", fill=[9, 8, 7, 99])],
    }
    source = stoker.sources.python([file.getvalue()])
    (batch,) = stoker.Loader(source, chains, batch_size=1, workers=1)
    np.testing.assert_array_equal(batch["resized"][0], F.resize(image, 20))
    np.testing.assert_array_equal(
        batch["turned"][0], F.rotate(image, 20, MODES["bicubic"], fill=[9, 8, 7, 99])
    )


def test_any_dtype_and_layout_can_be_warped_to_the_nearest_pixel(tmp_path):
    image, turn = picture(), ops.random_rotation([33, 33], fill=5)
    chains = [[turn], [ops.cast("int64"), turn], [ops.layout("CHW"), ops.cast("float16"), turn]]
    levels, wide, planar = results_of_each(tmp_path, image, chains)
    np.testing.assert_array_equal(wide, levels.astype(np.int64), strict=True)
    np.testing.assert_array_equal(planar, levels.transpose(2, 0, 1).astype(np.float16), strict=True)


def test_images_of_random_sizes_come_as_a_list_until_a_crop(tmp_path):
    jitter = ops.scale_jitter(40)
    assert len({each.shape for each in results(tmp_path, picture(), [jitter], 8)}) > 1
    assert isinstance(results(tmp_path, picture(), [jitter]), list)
    cropped = results(tmp_path, picture(), [jitter, ops.random_crop(32, pad_if_needed=True)], 8)
    assert cropped.shape == (8, 32, 32, 3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomVerticalFlip", [0.3]),
        ("RandomRotation", [40]),
        ("RandomRotation", [[10, 80]]),
        ("RandomAffine", [20, [0.1, 0.3], [0.6, 1.5], [-10, 5, 0, 20]]),
        ("RandomAffine", [0, [0.1, 0], None, 15]),
        ("ScaleJitter", [[60, 40], [0.3, 2]]),
    ],
)
def test_the_draws_are_distributed_as_torchvisions(tmp_path, name, arguments):
    """Three keypoints show all six numbers of an affine map."""
    from torchvision import tv_tensors

    op = getattr(ops, "".join(f"_{c.lower()}" if c.isupper() else c for c in name)[1:])(*arguments)
    points = np.array([[23, 18.5], [40, 18.5], [23, 3]], np.float32)
    chains = {"image": [op], "points": [ops.follow("image", kind="keypoints")]}
    ours = load(tmp_path, chains, 1500, image=picture(channels=1), points=points)["points"]
    seed_libraries()
    transform, given = getattr(v2, name)(*arguments), tv_tensors.KeyPoints(points, canvas_size=(37, 46))
    theirs = np.stack([transform(given).numpy() for _ in range(1500)])
    assert values_agree(ours, theirs)
    assert not values_agree(ours * 1.1, theirs)


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        ([ops.resize(9, antialias=False, exact=True)], "resize: antialias must be true where exact"),
        (
            [ops.resize(9, "lanczos", antialias=False)],
            "resize: antialias must be true for this interpolation",
        ),
        ([ops.pad(-30)], "pad: padding must be such that some of the image is left"),
        ([ops.random_rotation(-5)], "random_rotation: degrees must be"),
        ([ops.random_affine(5, translate=[2, 0])], "random_affine: translate must be"),
        ([ops.random_affine(5, shear=90)], "random_affine: shear must be less than 90"),
        ([ops.normalize(0, 1), ops.random_rotation(5, "bilinear")], "comes before normalize"),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(tmp_path, chain, words):
    assert words in refusal(source_of(tmp_path, image=picture()[None]), ops={"image": chain})
