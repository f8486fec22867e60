"""The commands that read data take a flat folder of images, and every source through a spec file."""

import json

import pytest
from cli_support import spec_file
from support import command


def run_all(data, samples):
    """Runs check, peek and bench, and returns what peek printed."""
    check = command("check", "--json", data)
    assert (check.returncode, json.loads(check.stdout)["samples"]) == (0, samples), check.stderr
    bench = command("bench", "--seconds", "0.1", "--workers", "1", data)
    assert bench.returncode == 0, bench.stderr
    peek = command("peek", data)
    assert peek.returncode == 0, peek.stderr
    return peek.stdout


def test_a_flat_folder_gives_its_images_and_no_other_file(photos):
    flat = photos / "ant"
    (flat / "notes").mkdir()
    for name in ("labels.csv", "notes/readme.txt"):
        (flat / name).write_text("no image")
    (flat / "07.jpg").rename(flat / "07.jfif")
    assert "224" in run_all(flat, 8)
    (flat / "03.jpg").write_text("no image")
    (bad,) = json.loads(command("check", "--json", flat).stdout)["bad"]
    assert (bad["id"], bad["name"]) == (3, str(flat / "03.jpg"))


@pytest.mark.parametrize("kind", ["files", "coco", "csv"])
def test_a_spec_file_names_any_source(kind, photos, tmp_path):
    annotations = {
        "images": [{"id": id, "file_name": f"ant/{id:02}.jpg"} for id in range(8)],
        "annotations": [{"image_id": 3, "category_id": 1, "bbox": [1, 2, 3, 4]}],
        "categories": [{"id": 1, "name": "ant"}],
    }
    (tmp_path / "a.json").write_text(json.dumps(annotations))
    (tmp_path / "a.csv").write_text("image,image_id\n" + "".join(f"{id}.jpg,{id}\n" for id in range(8)))
    source = {
        "kind": kind,
        **{
            "files": {"paths": {"image": photos / "ant", "mask": photos / "ant/*.jpg"}},
            "coco": {"images": photos, "annotations": tmp_path / "a.json"},
            "csv": {"paths": [tmp_path / "a.csv"], "fields": ["image", "image_id"]},
        }[kind],
    }
    if kind != "files":
        source = {"kind": "filter", "source": source, "where": [["image_id", "<", 7]]}
    source = {"kind": "subset", "source": source, "ids": {"start": 1, "stop": 7}}
    assert "image" in run_all(spec_file(tmp_path, source), 6)
