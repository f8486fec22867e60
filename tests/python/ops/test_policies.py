"""The policies give only results that their namesakes can give, and give them as often."""

import itertools

import numpy as np
import pytest
from ops_support import (
    Image,
    as_pillow,
    load,
    outcomes_agree,
    picture,
    results,
    seed_libraries,
    source_of,
    v2,
    values_agree,
)
from support import refusal

import stoker
from stoker import ops

timm_policies = pytest.importorskip("timm.data.auto_augment")

IMAGE = picture(23, 28)
MODES = {mode.value: mode for mode in v2.InterpolationMode}


def distinct(images):
    return {np.asarray(image).tobytes() for image in images}


def after_step(policy, image, step, bin, bins):
    """Returns the one or two images that a step of torchvision's policy can make."""
    amounts_of, signed = policy._AUGMENTATION_SPACE[step]
    amounts = amounts_of(bins, image.height, image.width)
    amount = 0.0 if amounts is None else float(amounts[bin])
    return [
        policy._apply_image_or_video_transform(image, step, each, policy.interpolation, policy._fill)
        for each in ((amount, -amount) if signed else (amount,))
    ]


@pytest.mark.parametrize(("filter", "channels"), [("nearest", 3), ("bilinear", 3), ("bicubic", 1)])
def test_rand_augment_gives_torchvisions_bytes_at_every_magnitude(tmp_path, filter, channels):
    image = IMAGE[..., :channels]
    policy = v2.RandAugment(interpolation=MODES[filter], fill=50)
    chains = {
        f"m{m}": [ops.field("image"), ops.rand_augment(1, m, interpolation=filter, fill=50)]
        for m in range(31)
    }
    batch = load(tmp_path, chains, 400, image=image)
    for m in range(31):
        theirs = [
            each
            for step in policy._AUGMENTATION_SPACE
            for each in after_step(policy, as_pillow(image), step, m, 31)
        ]
        assert distinct(batch[f"m{m}"]) == distinct(theirs), m


@pytest.mark.parametrize("filter", ["nearest", "bilinear"])
def test_trivial_augment_gives_torchvisions_bytes(tmp_path, filter):
    policy = v2.TrivialAugmentWide(interpolation=MODES[filter])
    steps = itertools.product(policy._AUGMENTATION_SPACE, range(31))
    theirs = [each for step, bin in steps for each in after_step(policy, as_pillow(IMAGE), step, bin, 31)]
    assert distinct(results(tmp_path, IMAGE, [ops.trivial_augment_wide(31, filter)], 15_000)) == distinct(
        theirs
    )


@pytest.mark.parametrize("name", v2.AutoAugmentPolicy)
def test_auto_augment_gives_torchvisions_bytes(tmp_path, name):
    policy, theirs = v2.AutoAugment(name), []
    for steps in policy._policies:
        images = [as_pillow(IMAGE)]
        for step, chance, bin in steps:
            changed = [each for image in images for each in after_step(policy, image, step, bin, 10)]
            images = (changed if chance > 0 else []) + (images if chance < 1 else [])
        theirs += images
    assert distinct(results(tmp_path, IMAGE, [ops.auto_augment(name)], 30_000)) == distinct(theirs)


@pytest.mark.parametrize(
    "config",
    ["m9-inc1", "m5", "m0-inc1", "m10", "m17-mmax30-inc1", "m17-mmax30", "m7-t3a", "m4-t3aw", "m8-tweights"],
)
def test_a_timm_config_gives_timms_bytes(tmp_path, config):
    config = f"rand-n1-p1-{config}"
    seed_libraries()
    policy = timm_policies.rand_augment_transform(config, {})
    theirs = [step(as_pillow(IMAGE)) for step in policy.ops for _ in range(50)]
    assert distinct(results(tmp_path, IMAGE, [ops.rand_augment(config=config)], 5000)) == distinct(theirs)


def by_timm(config, **options):
    return timm_policies.rand_augment_transform(config, options)


@pytest.mark.parametrize(
    ("op", "transform"),
    [
        (ops.rand_augment(), v2.RandAugment()),
        (ops.trivial_augment_wide(5), v2.TrivialAugmentWide(5)),
        *[(ops.auto_augment(name), v2.AutoAugment(name)) for name in v2.AutoAugmentPolicy],
        (ops.rand_augment(config="rand-m9-inc1"), by_timm("rand-m9-inc1")),
        (
            ops.rand_augment(config="rand-m6-p0.9-t3aw", interpolation="bicubic", fill=[1, 2, 3]),
            by_timm("rand-m6-p0.9-t3aw", interpolation=Image.BICUBIC, img_mean=(1, 2, 3)),
        ),
        (ops.rand_augment(config="rand-n1-tweights"), by_timm("rand-n1-tweights")),
        (
            ops.random_apply([ops.random_flip(), ops.random_grayscale(1)], 0.7),
            v2.RandomApply([v2.RandomHorizontalFlip(), v2.RandomGrayscale(1)], 0.7),
        ),
        (
            ops.random_choice([ops.random_flip(1), [ops.random_grayscale(1), ops.random_flip()]], [1, 3]),
            v2.RandomChoice(
                [v2.RandomHorizontalFlip(1), v2.Compose([v2.RandomGrayscale(1), v2.RandomHorizontalFlip()])],
                [1, 3],
            ),
        ),
    ],
)
def test_each_result_comes_as_often_as_the_originals(tmp_path, op, transform):
    seed_libraries()
    theirs = [transform(as_pillow(IMAGE)) for _ in range(3000)]
    assert outcomes_agree(results(tmp_path, IMAGE, [op], 3000), theirs)


@pytest.mark.parametrize(
    ("config", "other"), [("m9-mstd0.5-inc1", "m8-mstd0.5-inc1"), ("m8-mstd101", "m8-mstd3")]
)
def test_timms_noisy_magnitudes_are_distributed_as_its_own(tmp_path, config, other):
    def features(images):
        images = np.array([np.asarray(image) for image in images], float)
        return np.stack([images.mean((1, 2, 3)), np.abs(images - IMAGE).mean((1, 2, 3))], 1)

    def ours(config):
        return features(results(tmp_path, IMAGE, [ops.rand_augment(config=f"rand-n1-p1-{config}")], 4000))

    seed_libraries()
    policy = by_timm(f"rand-n1-p1-{config}")
    theirs = features([policy(as_pillow(IMAGE)) for _ in range(4000)])
    assert values_agree(ours(config), theirs)
    assert not values_agree(ours(other), theirs)


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (ops.rand_augment(magnitude=31), "magnitude must be a whole number from 0 to 30"),
        (ops.rand_augment(config="rand-m9-x3"), "config must be"),
        (ops.rand_augment(config="augmix-m5"), "config must be"),
        (ops.rand_augment(3, config="rand-m9"), "config must be left out where num_ops"),
        (ops.random_apply([ops.normalize(0, 1)]), "random_apply would give some samples as float32"),
        (ops.random_apply([ops.decode_image()]), "random_apply cannot hold decode_image"),
        (ops.random_choice([ops.random_flip()], [1, 2]), "random_choice: p must be one number for each op"),
        (ops.random_choice([ops.mixup()]), "mixup works on whole batches: list it in batch_ops"),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(tmp_path, op, words):
    assert words in refusal(source_of(tmp_path, image=IMAGE[None]), ops={"image": [op]})


def test_a_python_op_cannot_be_nested():
    with pytest.raises(stoker.SpecError, match="random_apply holds only native ops"):
        ops.random_apply([ops.python(abs)])
