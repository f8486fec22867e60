"""The colour ops against torchvision's, on Pillow images."""

import itertools

import numpy as np
import pytest
from ops_support import (
    SIGNIFICANCE,
    as_array,
    as_pillow,
    largest_difference,
    outcomes_agree,
    picture,
    results,
    results_of_each,
    seed_libraries,
    source_of,
    stats,
    torch,
    v2,
    values_agree,
)
from support import refusal

from stoker import ops

F = v2.functional
each_channel_count = pytest.mark.parametrize("channels", [1, 3])
NORMALIZE = ops.normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.4])


@each_channel_count
def test_fixed_changes_of_colour_give_pillows_bytes(tmp_path, channels):
    image = picture(channels=channels)
    cases = [(ops.random_grayscale(p), v2.RandomGrayscale(p)) for p in (0, 1)]
    cases += [(ops.random_solarize(level, 1), v2.RandomSolarize(level, 1)) for level in (0, 100.5, 128, 256)]
    amounts = [
        {name: [factor] * 2}
        for name in ("brightness", "contrast", "saturation")
        for factor in (0, 0.37, 1, 1.9)
    ]
    amounts += [{"hue": [turns] * 2} for turns in (-0.5, -0.13, 0.001, 0.25)]
    cases += [(ops.color_jitter(**amount), v2.ColorJitter(**amount)) for amount in amounts]
    for ours, (op, transform) in zip(
        results_of_each(tmp_path, image, [[op] for op, _ in cases]), cases, strict=True
    ):
        np.testing.assert_array_equal(ours, as_array(transform(as_pillow(image))), str(op))


def test_color_jitter_takes_its_four_steps_in_every_order_alike(tmp_path):
    image = picture(8, 8)
    amounts = ([1.5] * 2, [0.625] * 2, [1.75] * 2, [0.125] * 2)
    seed_libraries()
    jitter = v2.ColorJitter(*amounts)
    theirs = [as_array(jitter(as_pillow(image))) for _ in range(1000)]
    ours = results(tmp_path, image, [ops.color_jitter(*amounts)], 1000)
    assert {each.tobytes() for each in ours} == {each.tobytes() for each in theirs}
    assert outcomes_agree(ours, theirs)


@each_channel_count
@pytest.mark.parametrize("size", [(37, 46), (13, 130)])
def test_a_blur_is_within_one_level(tmp_path, channels, size):
    image = np.random.default_rng(0).choice(np.uint8([0, 255, 90]), (*size, channels))
    cases = list(itertools.product([1, 3, 9, 23, [5, 1], [3, 15]], [0.1, 0.7, 2, 30]))
    ours = results_of_each(tmp_path, image, [[ops.gaussian_blur(*case)] for case in cases])
    for result, case in zip(ours, cases, strict=True):
        theirs = as_array(v2.GaussianBlur(*case)(as_pillow(image)))
        assert largest_difference(result, theirs) <= 1, case
        assert (result != theirs).mean() < 0.05, case


def test_the_widest_blur_keeps_a_flat_image_flat(tmp_path):
    for level in (0, 1, 200, 255):
        assert (
            results(tmp_path, np.full((9, 9, 3), level, np.uint8), [ops.gaussian_blur(101, 90)]) == level
        ).all()


@pytest.mark.parametrize(
    ("op", "transform"),
    [
        (ops.color_jitter(brightness=0.4), v2.ColorJitter(brightness=0.4)),
        (ops.color_jitter(contrast=1.5), v2.ColorJitter(contrast=1.5)),
        (ops.color_jitter(saturation=[0.2, 0.9]), v2.ColorJitter(saturation=[0.2, 0.9])),
        (ops.color_jitter(hue=0.1), v2.ColorJitter(hue=0.1)),
        (ops.color_jitter(0.4, 0.4, 0.2, 0.1), v2.ColorJitter(0.4, 0.4, 0.2, 0.1)),
        (ops.random_grayscale(), v2.RandomGrayscale()),
        (ops.random_solarize(128), v2.RandomSolarize(128)),
        (ops.gaussian_blur(5), v2.GaussianBlur(5)),
    ],
)
def test_the_draws_are_distributed_as_torchvisions(tmp_path, op, transform):
    image = picture(4, 4)
    seed_libraries()
    theirs = [as_array(transform(as_pillow(image))) for _ in range(1000)]
    assert values_agree(results(tmp_path, image, [op], 1000), theirs)


def erased_windows(images):
    """Returns the top, left, height and width of the zeros in each (H, W) image."""
    rows, columns = (images == 0).any(2), (images == 0).any(1)
    return np.stack([rows.argmax(1), columns.argmax(1), rows.sum(1), columns.sum(1)], 1)


@pytest.mark.parametrize("options", [{}, {"p": 1, "scale": (0.5, 0.9), "ratio": (1, 6)}])
def test_erased_windows_are_distributed_as_torchvisions(tmp_path, options):
    image = np.ones((20, 31), np.uint8)
    seed_libraries()
    erase = v2.RandomErasing(**options)
    theirs = np.stack([erase(torch.from_numpy(image)[None])[0].numpy() for _ in range(3000)])
    ours = results(tmp_path, image, [ops.random_erasing(**options)], 3000)
    assert values_agree(erased_windows(ours), erased_windows(theirs))


@pytest.mark.parametrize(
    "after",
    [
        [],
        [ops.layout("CHW")],
        [ops.layout("CHW"), ops.cast("float16")],
        [ops.random_flip(1), ops.pad(2, 3)],
        [NORMALIZE],
    ],
)
def test_an_erased_window_goes_through_the_later_ops_like_any_pixels(tmp_path, after):
    erase = [NORMALIZE, ops.random_erasing(1, value=[7, 8, 9]), ops.random_erasing(1, value=-7)]
    (erased,) = results(tmp_path, picture(), erase)
    (plain,) = results(tmp_path, picture(), [NORMALIZE])
    changed = erased[(erased != plain).any(2)]
    assert {tuple(pixel) for pixel in changed} == {(7, 8, 9), (-7, -7, -7)}
    np.testing.assert_array_equal(
        results(tmp_path, picture(), [*erase, *after]), results(tmp_path, erased, after), strict=True
    )


def test_random_erasing_can_write_normal_noise(tmp_path):
    erased = results(
        tmp_path, np.full((64, 64, 3), 9, np.float32), [ops.random_erasing(1, value="random")], 20
    )
    noise = erased[erased != 9]
    assert stats.kstest(noise, "norm").pvalue > SIGNIFICANCE
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        (
            [NORMALIZE, ops.color_jitter(0.4)],
            "color_jitter takes uint8 images, not float32 ones: put it before normalize",
        ),
        (
            [ops.reshape([37, 23, 6]), ops.rand_augment()],
            "rand_augment takes images of 1 or 3 channels, not of 6",
        ),
        ([ops.color_jitter(hue=0.6)], "color_jitter: hue must be"),
        ([ops.color_jitter(-1)], "color_jitter: brightness must be"),
        ([ops.gaussian_blur(4)], "gaussian_blur: kernel_size must be an odd number"),
        ([ops.random_solarize(0.5)], "threshold must be a level from 0 to 256, and not a fraction"),
        ([ops.random_erasing(value="random")], "needs a float image: put it after normalize"),
        (
            [ops.random_erasing(value=[1, 2])],
            "random_erasing: value must be one number, or one for each channel",
        ),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(tmp_path, chain, words):
    assert words in refusal(source_of(tmp_path, image=picture()[None]), ops={"image": chain})
