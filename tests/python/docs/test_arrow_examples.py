import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support import run_script

Image = pytest.importorskip("PIL.Image")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
REPORT = "step 0: images (24, 3, 224, 224)\nlabels: {0: 8, 1: 8, 2: 8}\n"


def write_parquet(path, photos, struct):
    images = [
        {"bytes": photo.read_bytes(), "path": photo.name} if struct else photo.read_bytes()
        for photo in photos
    ]
    labels = [int(photo.stem) // 8 for photo in photos]
    pq.write_table(pa.table({"image": images, "label": labels}), path, row_group_size=5)
    return str(path)


def assert_are_the_photos(photos, ids, images, labels):
    assert sorted(ids) == list(range(len(photos))) != list(ids)
    for id, found, label in zip(ids, images, labels, strict=True):
        image = Image.open(photos[id])
        image = image.resize([int(256 * side / min(image.size)) for side in image.size], Image.BILINEAR)
        left, top = (round((side - 224) / 2) for side in image.size)
        expected = np.asarray(image)[top : top + 224, left : left + 224].transpose(2, 0, 1)
        assert np.abs(found.astype(int) - expected).max() <= 2
        assert label == id // 8


def test_the_parquet_example_gives_each_row_once_with_pillows_pixels(photos, tmp_path, capsys):
    photos = sorted(photos.glob("*/*"))
    paths = [
        write_parquet(tmp_path / "0.parquet", photos[:13], struct=True),
        write_parquet(tmp_path / "1.parquet", photos[13:], struct=False),
    ]
    example = runpy.run_path(str(EXAMPLES / "parquet_images.py"))
    with example["load"](paths) as loader:
        [batch] = loader
    assert_are_the_photos(photos, batch.ids, batch["image"], batch["label"])
    example["main"](paths)
    assert capsys.readouterr().out == REPORT


@pytest.mark.skipif(find_spec("datasets") is None, reason="datasets is not installed")
def test_the_hugging_face_example_gives_each_row_once_with_pillows_pixels(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    # datasets would import each framework that is installed.
    monkeypatch.setenv("USE_TORCH", "0")
    monkeypatch.setenv("USE_JAX", "0")
    photos = sorted(photos.glob("*/*"))
    (tmp_path / "dataset").mkdir()
    write_parquet(tmp_path / "dataset" / "train-0.parquet", photos, struct=True)
    out, _ = run_script(
        """
        import runpy, sys
        import datasets, numpy

        example, folder, result, *photos = sys.argv[1:]
        example = runpy.run_path(example)
        example["main"](folder)
        by_path = datasets.Dataset.from_dict({"image": photos, "label": numpy.arange(len(photos)) // 8})
        with example["load"](by_path) as loader:
            [batch] = loader
        numpy.savez(result, ids=batch.ids, images=batch["image"], labels=batch["label"])
        """,
        EXAMPLES / "huggingface_images.py",
        tmp_path / "dataset",
        tmp_path / "result.npz",
        *photos,
    )
    assert out == REPORT
    with np.load(tmp_path / "result.npz") as result:
        assert_are_the_photos(photos, **result)
