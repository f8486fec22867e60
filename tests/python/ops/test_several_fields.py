"""Ops that involve more than one field: views of one file, paths, and Python functions with named fields."""

import io

import numpy as np
import pytest
from ops_support import (
    Image,
    picture,
    source_of,
)
from support import computed, refusal

import stoker
from stoker import ops, sources


def only_batch(source, chains, rows=4):
    with stoker.Loader(source, chains, batch_size=rows, workers=1) as loader:
        return next(iter(loader))


@pytest.mark.parametrize("in_python", [False, True])
def test_views_that_share_a_decode_equal_views_that_are_loaded_alone(photos, in_python):
    def view(*chain, **options):
        return [ops.field("image"), ops.decode_image(**options), *chain]

    views = {
        "small": view(ops.random_resized_crop(16, scale=(0.05, 0.3)), ops.color_jitter(0.4)),
        "large": view(ops.random_resized_crop(48), ops.random_erasing(1)),
        "window": view(ops.random_crop(40), ops.gaussian_blur(5)),
        "grey": view(ops.resize([9, 9]), mode="L"),
        "draft": view(ops.resize([9, 9]), draft=True),
        "other draft": view(ops.resize([40, 40]), draft=True),
    }
    source = sources.image_folder(photos)
    together = only_batch(source, {**views, "label": [ops.python(int)] if in_python else []}, 24)
    for name, chain in views.items():
        np.testing.assert_array_equal(together[name], only_batch(source, {name: chain}, 24)[name])


def test_a_file_that_a_python_op_makes_is_not_taken_for_the_one_that_views_share(photos):
    def encode(pixels):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    small = [ops.field("image"), ops.decode_image(), ops.resize([9, 9])]
    views = {"plain": small, "encoded": [*small, ops.python(encode), ops.decode_image()]}
    batch = only_batch(sources.image_folder(photos), views)
    np.testing.assert_array_equal(batch["encoded"], batch["plain"])


def test_a_path_that_is_decoded_without_being_read_points_to_read_file(tmp_path):
    (tmp_path / "a.csv").write_text("file,id\na.jpg,1\n")
    with pytest.raises(stoker.QueueKilled, match="put read_file first"):
        only_batch(sources.csv(tmp_path / "a.csv", fields=["file"]), {"file": [ops.decode_image()]})


@pytest.mark.parametrize("name", ["ant/{:02}.jpg", "{root}/ant/{:02}.jpg"])
def test_read_file_gives_the_bytes_at_a_path(photos, name):
    source = computed(4, lambda i: name.format(i, root=photos))
    batch = only_batch(source, {"data": [ops.read_file(photos)]})
    assert [bytes(each) for each in batch["data"]] == [
        (photos / f"ant/{i:02}.jpg").read_bytes() for i in range(4)
    ]


def test_read_file_takes_numbers_and_a_suffix_and_names_a_missing_file(photos, tmp_path):
    chains = {"image": [ops.field("id"), ops.read_file(photos / "bee", ".jpg"), ops.decode_image()]}
    source = source_of(tmp_path, id=np.array([12, 99]))
    np.testing.assert_array_equal(
        only_batch(source, chains, 1)["image"][0], Image.open(photos / "bee/12.jpg")
    )
    with pytest.raises(
        stoker.QueueKilled, match=r"sample 1\b.*bee/99.jpg: cannot open the file: No such file"
    ):
        only_batch(source, chains, 2)
    assert "root must be a folder that exists" in refusal(source, ops={"id": [ops.read_file(photos / "dog")]})


@pytest.fixture
def pairs(tmp_path):
    return source_of(tmp_path, a=np.arange(4), b=np.arange(4) * 10, c=np.arange(4) * 100)


def as_lists(batch):
    return {name: np.asarray(value).tolist() for name, value in batch.items()}


def test_inputs_have_been_through_their_own_ops_and_outputs_replace_them(pairs):
    swap = ops.python(lambda a, b: (b, a), inputs=["a", "b"], outputs=["a", "b"])
    chains = {"a": [ops.python(lambda a: a + 1), swap, ops.cast("float32")], "b": [ops.cast("int8")]}
    batch = only_batch(pairs, chains)
    assert as_lists(batch) == {"a": [0, 10, 20, 30], "b": [1, 2, 3, 4], "c": [0, 100, 200, 300]}
    assert batch["a"].dtype == np.float32


def test_a_new_field_is_made_from_others_which_are_then_left_out(pairs):
    total = ops.python(lambda a, b: a + b, inputs=["a", "b"])
    assert as_lists(only_batch(pairs, {"sum": [total]})) == {"c": [0, 100, 200, 300], "sum": [0, 11, 22, 33]}
    assert list(only_batch(pairs, {"sum": [total], "b": []})) == ["b", "c", "sum"]


def test_an_output_then_goes_through_its_own_ops(pairs):
    def split(a):
        return {"ones": np.ones(a + 1, np.int64), "twos": np.full(a + 1, 2), "unused": None}

    chains = {
        "ones": [ops.pad_sequence()],
        "split": [ops.python(split, inputs="a", outputs=["ones", "twos"])],
    }
    batch = only_batch(pairs, chains, 2)
    assert list(batch) == ["b", "c", "ones", "twos", "ones_length"]
    assert batch["ones"].tolist() == [[1, 0], [1, 1]]
    assert [each.tolist() for each in batch["twos"]] == [[2], [2, 2]]
    assert isinstance(only_batch(pairs, chains, 1)["twos"], list)


def test_the_fields_of_a_tuple_are_named_by_position():
    product = ops.python(lambda x, y: (x * y, -y), inputs=[0, 1], outputs=[0, 1])
    batch = only_batch(computed(4, lambda i: (i, 3)), {0: [product]})
    assert [each.tolist() for each in batch] == [[0, 3, 6, 9], [-3] * 4]


def test_albumentations_moves_an_image_and_its_mask_together(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    A = pytest.importorskip("albumentations")
    crop = A.Compose([A.RandomCrop(9, 9), A.HorizontalFlip()])
    both = ["image", "mask"]
    images = np.stack([picture()] * 4)
    source = source_of(tmp_path, image=images, mask=images[..., 0])
    batch = only_batch(
        source, {"image": [ops.python(lambda image, mask: crop(image=image, mask=mask), both, both)]}
    )
    np.testing.assert_array_equal(batch["mask"], batch["image"][..., 0])
    assert len({each.tobytes() for each in batch["mask"]}) == 4


def test_wrong_fields_and_results_are_refused(pairs):
    assert 'the source has no field "d"' in refusal(pairs, ops={"a": [ops.python(max, inputs=["a", "d"])]})
    circle = {"a": [ops.python(max, inputs=["a", "b"])], "b": [ops.python(max, inputs=["a", "b"])]}
    waits = {"c": [ops.python(max, inputs=["c", "a"])]}
    assert 'ops for "a": they need "b", whose own ops need' in refusal(pairs, ops=waits | circle)
    with pytest.raises(stoker.Error, match="must return a value for each of the outputs a, b"):
        only_batch(pairs, {"a": [ops.python(abs, outputs=["a", "b"])]})
