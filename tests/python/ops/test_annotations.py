"""Boxes, keypoints and masks follow an image as they do in torchvision v2."""

import random

import numpy as np
import pytest
from ops_support import (
    Image,
    load,
    picture,
    source_of,
    torch,
    v2,
)
from support import computed, refusal

import stoker
from stoker import ops

tv_tensors = pytest.importorskip("torchvision.tv_tensors")
F = v2.functional

HEIGHT, WIDTH = 60, 80
BOXES = np.float32([[5, 5, 30, 25], [40, 10, 78, 58], [0, 50, 6, 60], [70, 0, 80, 4], [33.5, 28.25, 41, 35]])
POINTS = np.float32([[10, 10], [50.5, 20], [79, 59], [0, 0]])
MASK = np.random.default_rng(0).integers(1, 9, (6, 8), np.uint8).repeat(10, 0).repeat(10, 1)
FOLLOW = {
    "boxes": [ops.follow("image", kind="boxes")],
    "points": [ops.follow("image", kind="keypoints")],
    "mask": [ops.follow("image", fill=255)],
}


def fixed_step(rng):
    """Returns an op whose parameters are fixed, and its namesake."""
    angle, scale, shear = (
        float(np.float32(rng.uniform(*ends))) for ends in ((-60, 60), (0.7, 1.4), (-15, 15))
    )
    size = [rng.randint(40, 90), rng.randint(40, 90)]
    padding = [rng.randint(0, 9) for _ in range(4)]
    centre = rng.choice([None, [20, 30]])
    affine = ([angle] * 2, None, [scale] * 2, [shear, shear, -shear, -shear])
    nearest = v2.InterpolationMode.NEAREST
    return rng.choice(
        [
            (ops.random_flip(1), v2.RandomHorizontalFlip(1)),
            (ops.random_vertical_flip(1), v2.RandomVerticalFlip(1)),
            (ops.pad(padding), v2.Pad(padding, 255)),
            (ops.center_crop([30, 36]), v2.CenterCrop([30, 36])),
            (ops.resize(size), v2.Resize(size, nearest)),
            (ops.scale_jitter(size, [scale] * 2), v2.ScaleJitter(size, [scale] * 2, nearest)),
            (
                ops.random_rotation([angle] * 2, center=centre),
                v2.RandomRotation([angle] * 2, center=centre, fill=255),
            ),
            (ops.random_affine(*affine, center=centre), v2.RandomAffine(*affine, center=centre, fill=255)),
        ]
    )


def by_torchvision(transforms):
    size = (HEIGHT, WIDTH)
    boxes, labels = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=size), torch.arange(len(BOXES))
    points, mask = tv_tensors.KeyPoints(POINTS, canvas_size=size), Image.fromarray(MASK)
    for transform in transforms:
        if isinstance(transform, v2.CenterCrop) and (mask.height < 30 or mask.width < 36):
            return None  # Its padding cannot be given a fill.
        mask, boxes, points = transform(mask, boxes, points)
        # A box that has left the image must not come back with a later rotation.
        sides = boxes[:, 2:] - boxes[:, :2]
        kept = (sides > 0).all(1)
        boxes = tv_tensors.BoundingBoxes(boxes[kept], format="XYXY", canvas_size=(mask.height, mask.width))
        labels = labels[kept]
    boxes, kept = F.sanitize_bounding_boxes(boxes)
    return {"boxes": boxes, "labels": labels[kept], "points": points, "mask": mask}


def test_random_chains_of_fixed_ops_agree_with_torchvision(tmp_path):
    rng, compared, dropped = random.Random(0), 0, 0
    for _ in range(60):
        chain, transforms = zip(*(fixed_step(rng) for _ in range(rng.randint(1, 4))), strict=True)
        if (theirs := by_torchvision(transforms)) is None:
            continue
        fields = {
            "image": picture(HEIGHT, WIDTH),
            "boxes": BOXES,
            "labels": np.arange(5),
            "points": POINTS,
            "mask": MASK,
        }
        ours = load(tmp_path, {"image": chain, **FOLLOW}, **fields)
        np.testing.assert_array_equal(ours["labels"][0], theirs["labels"], str(chain))
        np.testing.assert_allclose(
            ours["boxes"][0], theirs["boxes"].reshape(-1, 4), atol=1e-3, err_msg=str(chain)
        )
        np.testing.assert_allclose(ours["points"][0], theirs["points"], atol=1e-3, err_msg=str(chain))
        np.testing.assert_array_equal(ours["mask"][0], theirs["mask"], str(chain))
        compared += 1
        dropped += len(theirs["labels"]) < len(BOXES)
    assert compared > 50 and dropped > 10


@pytest.mark.parametrize(
    "op",
    [
        ops.random_crop(50, padding=12),
        ops.random_resized_crop(64, scale=(0.5, 1), interpolation="nearest"),
        ops.random_affine(0, translate=(0.2, 0.2)),
        ops.random_rotation([90, 90], expand=True),
        ops.random_choice([ops.random_flip(), ops.pad(3), ops.scale_jitter(99, (1, 2), "nearest")]),
    ],
)
def test_a_box_stays_around_its_object_under_random_draws(tmp_path, op):
    image = np.zeros((HEIGHT, WIDTH), np.uint8)
    image[20:40, 25:55] = 1
    chains = {"image": [op, ops.center_crop(160)], "boxes": FOLLOW["boxes"], "mask": [ops.follow("image")]}
    batch = load(tmp_path, chains, 40, image=image, mask=image, boxes=[[25, 20, 55, 40]])
    np.testing.assert_array_equal(batch["mask"], batch["image"])
    for result, (box,) in zip(batch["image"], batch["boxes"], strict=True):
        np.testing.assert_allclose(box, Image.fromarray(result).getbbox(), atol=0.501)


def test_a_rotation_that_expands_moves_coordinates_within_a_pixel_of_torchvisions(tmp_path):
    """torchvision's boxes leave out the up to one pixel by which Pillow centres the image in its new size."""
    chains = {"image": [ops.random_rotation([25, 25], expand=True)], **FOLLOW}
    ours = load(tmp_path, chains, image=MASK, boxes=BOXES, points=POINTS, mask=MASK)
    theirs = by_torchvision([v2.RandomRotation([25, 25], expand=True, fill=255)])
    np.testing.assert_array_equal(ours["mask"][0], theirs["mask"])
    np.testing.assert_allclose(ours["boxes"][0], theirs["boxes"], atol=1)
    np.testing.assert_allclose(ours["points"][0], theirs["points"], atol=1)


def test_a_mask_follows_the_warps_of_a_policy(tmp_path):
    chains = {"image": [ops.rand_augment(1, 30)], "mask": [ops.follow("image")]}
    batch = load(tmp_path, chains, 200, image=np.full_like(MASK, 99), mask=MASK.astype(np.int32))
    warped = (batch["mask"] == 0).any((1, 2))
    assert 40 < warped.sum() < 110
    np.testing.assert_array_equal(batch["mask"][warped] == 0, batch["image"][warped] == 0)


PEOPLE = {
    "image": picture(HEIGHT, WIDTH),
    "boxes": np.float32([[0, 0, 9, 9], [30, 20, 50, 40]]),
    "labels": np.array([7, 8]),
    "areas": np.array([81.0, 400.0]),
    "keypoints": np.float32([[[1, 1, 2], [2, 2, 2], [3, 3, 2]], [[31, 21, 2], [0, 0, 0], [70, 30, 1]]]),
}


@pytest.mark.parametrize("in_python", [False, True])
def test_labels_and_keypoints_are_dropped_with_their_boxes(tmp_path, in_python):
    chains = {
        "image": [ops.center_crop([30, 40]), ops.random_flip(1)],
        "boxes": [ops.follow("image", kind="boxes", labels=["labels", "areas"])],
        "keypoints": [ops.follow("image", kind="keypoints", flip_pairs=[(0, 1)])],
        "classes": [ops.field("labels"), ops.pad_sequence(3, -1)],
    }
    if in_python:
        (batch,) = stoker.Loader(
            computed(1, lambda _, sample=PEOPLE: sample), chains, batch_size=1, workers=1
        )
    else:
        batch = load(tmp_path, chains, **PEOPLE)
    assert isinstance(batch["boxes"], list) and batch["boxes"][0].tolist() == [[10, 5, 30, 25]]
    assert (batch["classes"].tolist(), batch["classes_length"].tolist()) == ([[8, -1, -1]], [1])
    assert batch["areas"][0].tolist() == [400]
    # The first has changed places with the second, which has no label. The crop has cut the third off.
    assert batch["keypoints"][0].tolist() == [[[0, 0, 0], [28, 6, 2], [0, 0, 0]]]


def test_a_python_sample_may_have_no_boxes_and_no_labels():
    def sample(index):
        return {"image": np.zeros((9, 9), np.uint8), "boxes": [[1, 1, 5, 5]] * index}

    chains = {"image": [ops.random_flip(1)], "boxes": FOLLOW["boxes"]}
    (batch,) = stoker.Loader(computed(3, sample), chains, batch_size=3, workers=1)
    assert list(batch) == ["image", "boxes"]
    assert [each.tolist() for each in batch["boxes"]] == [[], [[4, 1, 8, 5]], [[4, 1, 8, 5]] * 2]
    assert batch["boxes"][0].shape == (0, 4)


@pytest.mark.parametrize(
    ("changes", "image_op", "words"),
    [
        (
            {"boxes": [[1, 1, 2, 2], [90, 0, 99, 9]]},
            ops.random_flip(0),
            r'box 1 is \(90, 0, 99, 9\), which lies outside "image"',
        ),
        ({"boxes": [[1, 1, 2, 2], [30, 20, 9, 9]]}, ops.random_flip(), "box 1 is .* must be x0, y0, x1, y1"),
        ({"boxes": [[1, 1, 2, 2, 0]]}, ops.random_flip(), r"must have the shape \(n, 4\), not \(1, 5\)"),
        ({"labels": [1, 2, 3]}, ops.random_flip(), r'"boxes" has 2 boxes, but .* has the shape \(3,?\)'),
        ({}, ops.pad(5, padding_mode="reflect"), "cannot follow padding that mirrors"),
    ],
)
def test_bad_annotations_name_their_sample(tmp_path, changes, image_op, words):
    with pytest.raises(stoker.QueueKilled, match=rf"sample 0\b.*{words}"):
        load(tmp_path, {"image": [image_op], "boxes": FOLLOW["boxes"]}, **{**PEOPLE, **changes})


def two_views(left=None, right=None):
    """Returns chains whose left view keeps the first of PEOPLE's boxes, and whose right one the second."""
    return {
        "left": [ops.field("image"), ops.pad([0, 0, -60, 0])],
        "right": [ops.field("image"), ops.pad([-20, 0, 0, 0])],
        "left boxes": [ops.field("boxes"), ops.follow("left", kind="boxes", labels=left)],
        "right boxes": [ops.field("boxes"), ops.follow("right", kind="boxes", labels=right)],
    }


def test_the_boxes_of_two_views_need_labels_of_their_own(tmp_path):
    source = source_of(tmp_path, **{name: value[None] for name, value in PEOPLE.items()})
    for labels in None, "labels":
        error = refusal(source, ops=two_views(labels, labels))
        assert '"labels" cannot be the labels of both "left boxes" and "right boxes"' in error
    copies = {name: [ops.field("labels")] for name in ("labels", "copy")}
    batch = load(tmp_path, two_views(None, "copy") | copies, **PEOPLE)
    assert (batch["labels"][0].tolist(), batch["copy"][0].tolist()) == ([7], [8])
    assert load(tmp_path, two_views([], None), **PEOPLE)["labels"][0].tolist() == [8]
    unlabelled = load(tmp_path, two_views(), image=PEOPLE["image"], boxes=PEOPLE["boxes"])
    assert unlabelled["right boxes"][0].tolist() == [[10, 20, 30, 40]]


def test_coordinates_that_do_not_follow_their_image_give_a_warning(tmp_path, caplog):
    load(tmp_path, {"image": [ops.color_jitter(0.4)]}, **PEOPLE)
    load(tmp_path, {"image": [ops.random_flip()], "boxes": FOLLOW["boxes"], "keypoints": []}, **PEOPLE)
    assert not caplog.text
    load(tmp_path, {"image": [ops.random_flip()], "boxes": FOLLOW["boxes"]}, **PEOPLE)
    assert 'move the image, but "keypoints" stays' in caplog.text and '"boxes"' not in caplog.text


@pytest.mark.parametrize(
    ("function", "warns"),
    [
        (v2.Compose([v2.ColorJitter(0.4), v2.RandomHorizontalFlip()]), True),
        (lambda image: image[::2, ::2], True),
        (v2.Compose([v2.ColorJitter(0.4), v2.PILToTensor()]), False),
        (lambda image: Image.fromarray(image[..., 0]), False),
    ],
)
def test_a_python_op_that_moves_a_followed_image_gives_a_warning(tmp_path, caplog, function, warns):
    load(tmp_path, {"image": [ops.python(function)], "boxes": FOLLOW["boxes"]}, **PEOPLE)
    assert ('moves an image that "boxes" follows' in caplog.text) == warns


def test_a_python_ops_output_can_follow_under_a_new_name(tmp_path):
    turn = ops.python(lambda image, mask: (image[::-1], mask[::-1]), ["image", "mask"], ["image", "target"])
    chains = {"image": [turn, ops.random_resized_crop(20, interpolation="nearest")], "target": FOLLOW["mask"]}
    batch = load(tmp_path, chains, 4, image=MASK, mask=MASK)
    np.testing.assert_array_equal(batch["target"], batch["image"])
