"""mixup, cutmix and Python functions on whole batches, in native queues and in Python queues."""

import random

import numpy as np
import pytest
from ops_support import (
    largest_difference,
    picture,
    seed_libraries,
    source_of,
    torch,
    v2,
    values_agree,
)
from support import computed, refusal

import stoker
from stoker import ops

ROWS = 6
IMAGES = np.random.default_rng(0).normal(size=(ROWS, 3, 10, 13)).astype(np.float32)


@pytest.fixture(params=["native", "python"])
def source(request, tmp_path):
    if request.param == "python":
        return computed(ROWS, lambda i, images=IMAGES: {"image": images[i], "label": i})
    return source_of(tmp_path, image=IMAGES, label=np.arange(ROWS))


def batches(source, batch_ops, count=8, chains=None, rows=ROWS):
    """Each batch has the first `rows` samples, in order."""
    options = {"batch_size": rows, "sampler": list(range(rows)) * count, "workers": 2}
    with stoker.Loader(source, chains, batch_ops=batch_ops, **options) as loader:
        return [{name: np.array(value) for name, value in batch.items()} for batch in loader]


def by_torchvision(transform, **draws):
    transform.make_params = lambda _: draws
    return [each.numpy() for each in transform(torch.from_numpy(IMAGES), torch.arange(ROWS))]


def pasted_box(images):
    changed = (images[0] != IMAGES[0]).any(0)
    rows, columns = changed.any(1), changed.any(0)
    return columns.argmax(), rows.argmax(), columns.argmax() + columns.sum(), rows.argmax() + rows.sum()


def test_mixup_is_torchvisions(source):
    for batch in batches(source, [ops.mixup(0.8, 9)]):
        images, labels = by_torchvision(v2.MixUp(num_classes=9), lam=float(batch["label"][0, 0]))
        np.testing.assert_allclose(batch["image"], images, atol=1e-6, strict=True)
        np.testing.assert_allclose(batch["label"], labels, atol=1e-6, strict=True)


def test_cutmix_is_torchvisions(source):
    for batch in batches(source, [ops.cutmix(1, 9)]):
        x0, y0, x1, y1 = box = pasted_box(batch["image"])
        share = 1 - (x1 - x0) * (y1 - y0) / 130
        images, labels = by_torchvision(v2.CutMix(num_classes=9), box=box, lam_adjusted=share)
        np.testing.assert_array_equal(batch["image"], images, strict=True)
        np.testing.assert_allclose(batch["label"], labels, atol=1e-6, strict=True)


def test_cutmix_finds_the_channels_in_either_layout(tmp_path):
    last = source_of(tmp_path, image=IMAGES.transpose(0, 2, 3, 1), label=np.arange(ROWS))
    mix = [ops.cutmix(num_classes=ROWS)]
    first = batches(last, mix, chains={"image": [ops.layout("CHW")]})
    for ours, theirs in zip(batches(last, mix), first, strict=True):
        np.testing.assert_array_equal(ours["image"].transpose(0, 3, 1, 2), theirs["image"])
        np.testing.assert_array_equal(ours["label"], theirs["label"])


def test_smoothing_is_timms_and_integers_are_rounded(tmp_path):
    mixup_target = pytest.importorskip("timm.data.mixup").mixup_target
    levels = picture(2, 20)[:, None]
    source = source_of(tmp_path, x=levels, y=np.array([3, 1]))
    # With two rows, timm's reversed batch is the same as a rolled one.
    for batch in batches(source, [ops.mixup(1, 5, 0.1, image="x", label="y")], rows=2):
        share = (batch["y"][0, 3] - 0.02) / 0.9
        np.testing.assert_allclose(
            batch["y"], mixup_target(torch.tensor([3, 1]), 5, float(share), 0.1), atol=1e-6
        )
        assert batch["x"].dtype == np.uint8
        assert largest_difference(batch["x"], levels * float(share) + levels[::-1] * float(1 - share)) < 0.501


def test_labels_that_are_scores_need_no_class_count(tmp_path):
    scores = np.random.default_rng(0).integers(0, 2, (ROWS, 4))
    scores[:, 0] = np.arange(ROWS) == 0
    (batch,) = batches(source_of(tmp_path, image=IMAGES, label=scores), [ops.mixup()], 1)
    share = batch["label"][0, 0]
    np.testing.assert_allclose(
        batch["label"], scores * share + np.roll(scores, 1, 0) * (1 - share), atol=1e-6
    )


@pytest.mark.parametrize("alpha", [0.2, 1.0, 4.0])
def test_the_share_is_drawn_from_the_beta_distribution(tmp_path, alpha):
    source = source_of(tmp_path, image=IMAGES, label=np.arange(ROWS))
    shares = [batch["label"][0, 0] for batch in batches(source, [ops.mixup(alpha, ROWS)], 3000, rows=2)]
    seed_libraries()
    mixup = v2.MixUp(alpha=alpha, num_classes=ROWS)
    assert values_agree(shares, [mixup.make_params([])["lam"] for _ in shares])


def test_a_choice_of_cutmix_and_mixup_is_distributed_as_torchvisions(tmp_path):
    def features(images, labels):
        return [*pasted_box(np.asarray(images)), labels[0, 0]]

    source = source_of(tmp_path, image=IMAGES, label=np.arange(ROWS))
    choice = ops.random_choice([ops.cutmix(1, ROWS), ops.mixup(2, ROWS)], [3, 1])
    ours = [features(*batch.values()) for batch in batches(source, [choice], 3000, rows=2)]
    seed_libraries()
    mix = v2.RandomChoice([v2.CutMix(num_classes=ROWS), v2.MixUp(alpha=2.0, num_classes=ROWS)], [3, 1])
    assert values_agree(ours, [features(*mix(torch.from_numpy(IMAGES[:2]), torch.arange(2))) for _ in ours])


def test_a_python_op_on_a_field_changes_no_byte_of_a_mixed_batch(tmp_path):
    source = source_of(tmp_path, image=IMAGES, label=np.arange(ROWS))
    mix = [ops.random_apply([ops.cutmix(1, ROWS), ops.mixup(1, ROWS)], 0.8)]
    cast = ops.cast("float16")
    native = batches(source, mix, chains={"image": [cast]})
    np.testing.assert_equal(batches(source, mix, chains={"image": [ops.python(np.copy), cast]}), native)


def test_a_python_function_gets_the_batch_between_native_ops(source):
    def doubled(batch):
        return {**batch, "image": batch["image"] * 2, "draw": np.float64([random.random()])}

    mixup = ops.mixup(1, ROWS)
    plain = batches(source, [mixup, ops.random_apply([], 0), mixup], 3)
    changed = batches(source, [mixup, ops.python(doubled), mixup], 3)
    for ours, theirs in zip(changed, plain, strict=True):
        np.testing.assert_array_equal(ours["image"], theirs["image"] * 2)
    np.testing.assert_equal(batches(source, [mixup, ops.python(doubled), mixup], 3), changed)
    assert len({batch["draw"][0] for batch in changed}) == 3


def test_the_fields_of_a_tuple_are_named_by_position():
    source = computed(ROWS, lambda i, images=IMAGES: (images[i], i))
    mix = ops.mixup(1, ROWS, image=0, label=1)
    ((images, labels),) = stoker.Loader(source, batch_size=ROWS, batch_ops=[mix], workers=1)
    np.testing.assert_allclose(images, np.tensordot(labels, IMAGES, 1), atol=1e-6)
    with pytest.raises(
        stoker.Error, match=r'no field "image": set the options image and label to "?0"? or "?1'
    ):
        list(stoker.Loader(source, batch_size=ROWS, batch_ops=[ops.mixup(1, ROWS)], workers=1))


def test_a_label_out_of_range_names_its_sample(source):
    with pytest.raises(stoker.QueueKilled, match=r"sample 5\b.*its label is 5, but num_classes is 5"):
        batches(source, [ops.mixup(1, 5)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch_ops": [ops.mixup()]}, "num_classes must be given"),
        ({"batch_ops": [ops.mixup(1, 9, label="class")]}, 'the batch has no field "class"'),
        ({"batch_ops": [ops.mixup(1, 9), ops.cutmix(1, 8)]}, "must all have the same num_classes"),
        ({"batch_ops": [ops.random_flip()]}, "an entry of batch_ops: op must be"),
        (
            {"batch_ops": [ops.mixup(1, 9)], "ops": {"image": [ops.scale_jitter(9)]}},
            "give its samples one size",
        ),
        ({"batch_ops": [ops.mixup(1, 9)], "collate": list}, "collate cannot be used with batch_ops"),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(tmp_path, options, words):
    assert words in refusal(source_of(tmp_path, image=IMAGES, label=np.arange(ROWS)), **options)
