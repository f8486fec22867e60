import gzip
import json
import random
import shutil

import numpy as np
import pytest
from shard_support import check_one_stream, fault, load, names, read
from support import refusal
from table_support import assert_same, resumes

import stoker
from stoker import ops, sources


def document(seed=0, keypoints=0):
    rng = random.Random(seed)
    ids = [*rng.sample(range(1000), 7), 2**62 + 1]
    annotations = [
        {
            "segmentation": [[1.5, 2, 3, 4]] if number % 2 else {"counts": [1, 2], "size": [48, 64], "id": 0},
            "iscrowd": int(number % 4 == 0),
            "image_id": rng.choice(ids[1:]),
            "bbox": [round(rng.uniform(0, 45), 2) for _ in range(4)],
            "category_id": rng.choice([1, 2, 5]),
            "id": 500 - number,
            **({"keypoints": [rng.randrange(40) for _ in range(3 * keypoints)]} if keypoints else {}),
        }
        for number in range(30)
    ]
    return {
        "info": {"images": [{"id": "not one"}]},
        "annotations": annotations,
        "images": [{"id": id, "file_name": f"é/{id}.jpg", "width": 64, "height": 48} for id in ids],
        "categories": [{"id": id, "name": name} for id, name in [(5, "café"), (1, "person"), (2, "bike")]],
    }


def save(folder, content, **options):
    """Writes the annotations, and for each image a file that holds its name."""
    (folder / "é").mkdir(parents=True, exist_ok=True)
    for image in content["images"]:
        (folder / image["file_name"]).write_text(image["file_name"])
    (folder / "a.json").write_text(json.dumps(content))
    return sources.coco(folder, folder / "a.json", **options)


@pytest.mark.parametrize(("crowd", "keypoints"), [(True, 0), (False, 17)])
def test_the_samples_are_those_of_pycocotools(crowd, keypoints, tmp_path, seed):
    source = save(tmp_path, document(seed, keypoints), crowd=crowd)
    reference = pytest.importorskip("pycocotools.coco").COCO(tmp_path / "a.json")
    with load(source) as loader:
        (batch,) = loader
        assert loader.classes == ["", "person", "bike", "", "", "café"]
    assert_same(batch["image_id"], np.array(sorted(reference.imgs)))
    assert ("keypoints" in batch) == bool(keypoints)
    for row, id in enumerate(sorted(reference.imgs)):
        found = reference.loadAnns(reference.getAnnIds(id, iscrowd=None if crowd else False))
        boxes = np.array([each["bbox"] for each in found]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        assert batch["image"][row] == reference.imgs[id]["file_name"].encode()
        assert_same(batch["boxes"][row], boxes.astype("float32"))
        assert_same(batch["labels"][row], np.array([each["category_id"] for each in found], "int64"))
        if keypoints:
            points = np.array([each["keypoints"] for each in found], "float32").reshape(-1, keypoints, 3)
            assert_same(batch["keypoints"][row], points)


def test_the_stream_is_one_with_or_without_python_and_a_state_follows_a_move(tmp_path, seed):
    source = save(tmp_path / "old", document(seed, 2))
    check_one_stream(source, seed)
    assert read(source, {"image": [ops.python(bytes)]}) == read(source)
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    assert resumes(source, sources.coco(tmp_path / "new", tmp_path / "new/a.json"))
    assert not resumes(source, save(tmp_path / "other", document(seed + 1)))


def test_a_test_set_has_no_annotations(tmp_path):
    source = save(tmp_path, {"images": [{"id": 4, "file_name": "x.jpg"}]})
    assert read(source) == [{"image": b"x.jpg", "boxes": [], "labels": [], "image_id": 4}]
    assert names(source) == [str(tmp_path / "x.jpg")]


def test_fewer_keypoints_are_padded_as_not_labelled(tmp_path):
    content = document()
    content["annotations"] = [
        {**content["annotations"][0], **more} for more in ({}, {"keypoints": [1, 2, 2]})
    ]
    assert [each["keypoints"] for each in read(save(tmp_path, content)) if each["labels"]] == [
        [[[0, 0, 0]], [[1, 2, 2]]]
    ]


def test_a_box_outside_its_image_is_a_bad_sample_and_one_that_overshoots_is_not(tmp_path, caplog):
    boxes = [[-2, 40, 70, 9], [0, 0, 0, 0], [64, 0, 5, 5], [0, -9, 5, 9], [9, 9, -1, 1], [1, 1, np.nan, 1]]
    content = {
        "images": [{"id": id, "file_name": f"{id}.jpg", "width": 64, "height": 48} for id in range(6)],
        "annotations": [
            {"id": 70 + id, "image_id": id, "category_id": 0, "bbox": box} for id, box in enumerate(boxes)
        ],
        "categories": [{"id": 0, "name": "thing"}],
    }
    source = save(tmp_path, content)
    for id, problem in enumerate(["lies outside", "lies outside", "has a negative", "is not finite"], 2):
        error = fault(source, id)
        assert f"{id}.jpg" in error
        assert f"of annotation {70 + id} {problem}" in error
    assert "4 of the 6 images" in caplog.text
    kept = read(source, on_error="skip", max_errors=4)
    assert [each["boxes"] for each in kept] == [[[-2, 40, 68, 49]], [[0, 0, 0, 0]]]


def test_a_wrong_entry_is_refused_with_its_file_and_id(tmp_path):
    source = save(tmp_path, document())
    for group, change, expected in [
        ("annotations", {"image_id": 1234}, 'annotation 499 has the image_id 1234, which "images" does not'),
        ("annotations", {"category_id": 3}, 'annotation 499 has the category_id 3, which "categories" does'),
        ("annotations", {"bbox": None}, 'entry 2 of "annotations" (id 499) has no "bbox"'),
        ("annotations", {"bbox": [[1, 2, 3, 4]]}, '(id 499) has an invalid "bbox"'),
        ("annotations", {"keypoints": [1, 2]}, '(id 499) has an invalid "keypoints"'),
        ("images", {"id": 2**62 + 1}, f'two of its "images" have the id {2**62 + 1}'),
        ("images", {"id": "abc"}, 'entry 2 of "images" (id abc) has an invalid "id"'),
        ("images", {"file_name": None}, 'has no "file_name"'),
    ]:
        content = document()
        content[group][1].update(change)
        (tmp_path / "a.json").write_text(json.dumps(content))
        error = refusal(source)
        assert expected in error
        assert "a.json" in error


def test_another_kind_of_file_is_refused(tmp_path):
    source = save(tmp_path, document())
    for text, expected in [
        (json.dumps(document())[:-9], "is not JSON: It is cut short"),
        ('{\n "images": [}', "a.json, line 2, column 13 is not JSON"),
        ('[{"image_id": 1}]', "is it a file of results?"),
        ('{"images": {"1": {}}}', '"images" must be a list of objects'),
        ('{"source": {}}', 'a.json lists no "images"'),
        ('{"a":' + "[" * 100_000, "nests deeper"),
    ]:
        (tmp_path / "a.json").write_text(text)
        assert expected in refusal(source)
    assert "a.json is not a folder" in refusal(sources.coco(tmp_path / "a.json", tmp_path))


def test_a_file_reads_alike_however_it_was_saved(tmp_path):
    expected = read(save(tmp_path, document()))
    text = json.dumps(document(), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    for name, data in enumerate(
        [text.encode("utf-8-sig"), text.encode("utf-16"), gzip.compress(text.encode())]
    ):
        (tmp_path / str(name)).write_bytes(data)
        assert read(sources.coco(tmp_path, tmp_path / str(name))) == expected


def test_a_filter_on_the_image_id_reads_no_image(tmp_path):
    source = save(tmp_path, document())
    shutil.rmtree(tmp_path / "é")
    assert names(sources.filter(source, [("image_id", ">", 2**62)])) == [f"{tmp_path}/é/{2**62 + 1}.jpg"]


@pytest.mark.parametrize("in_python", [False, True])
def test_an_image_must_have_the_size_that_its_annotations_give(tmp_path, in_python):
    image = pytest.importorskip("PIL.Image")
    sizes = [{"width": 48, "height": 64}, {"width": 64, "height": 48}, {"width": 128, "height": 96}, {}]
    whole = save(
        tmp_path, {"images": [{"id": id, "file_name": f"{id}.jpg", **size} for id, size in enumerate(sizes)]}
    )
    (turned := image.Exif())[0x0112] = 6
    for id in range(4):
        image.new("RGB", (64, 48)).save(tmp_path / f"{id}.jpg", exif=turned)

    def chains(**options):
        in_workers = {"image_id": [ops.python(int)]} if in_python else {}
        return {"image": [ops.decode_image(**options), ops.resize([2, 2])], **in_workers}

    def good_ids(source, **options):
        return {each["image_id"] for each in read(source, chains(**options), on_error="skip", max_errors=99)}

    assert good_ids(whole) == {1, 3}
    assert good_ids(sources.stream(sources.blend({"all": whole}, [1]), repeat=False)) == {1, 3}
    assert good_ids(
        sources.mix([sources.subset(whole, [3, 2]), sources.subset(whole, [1, 0])], [1, 1], 4), exif=True
    ) == {0, 3}
    with pytest.raises(stoker.QueueKilled, match=r"0.jpg.* 64 wide and 48 high.* width 48 .* exif=True"):
        read(sources.subset(whole, [0]), chains())
    with pytest.raises(stoker.QueueKilled, match=r"2.jpg.* width 128 and the height 96: if it was resized"):
        read(sources.subset(whole, [2]), chains())


def test_boxes_in_fractions_of_the_image_give_a_warning(tmp_path, caplog):
    content = document()
    read(save(tmp_path, content))
    assert not caplog.text
    for annotation in content["annotations"]:
        annotation["bbox"] = [value / 48 for value in annotation["bbox"]]
    read(save(tmp_path, content))
    assert "a.json is smaller than a pixel" in caplog.text
