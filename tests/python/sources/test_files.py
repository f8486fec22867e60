import glob
import os
import shutil
from pathlib import Path

import pytest
from shard_support import check_one_stream, fault, names, read
from support import refusal
from table_support import resumes

from stoker import ops, sources


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(paths):
    """Writes files that hold their own paths."""
    for path in map(Path, paths.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))


def contents(source, chains=None):
    return [" ".join(value.decode() for value in sample.values()) for sample in read(source, chains)]


def test_a_folder_gives_the_files_at_any_depth_sorted_and_without_hidden_ones():
    write("d/b.jpg d/a/z.txt d/a/b/c d/a.png d/.x.jpg d/.git/head d/__MACOSX/b.jpg")
    expected = ["d/a.png", "d/a/b/c", "d/a/z.txt", "d/b.jpg"]
    assert read(sources.files("d")) == [{"data": path.encode()} for path in expected]
    assert names(sources.files(Path("d"))) == expected
    write("d/a/b/new.JPG")
    assert contents(sources.files("d/", extensions=["jpg", ".PNG"])) == [
        "d/a.png",
        "d/a/b/new.JPG",
        "d/b.jpg",
    ]


def test_a_glob_matches_what_pythons_does():
    write("d/1.jpg d/2.png d/.3.jpg d/a/4.jpg d/a/b/5.jpg d/c/b/6.jpg d/c/b/e/7.jpg")
    for pattern in ["d/*", "d/*/*.jpg", "d/**/*.jpg", "**/b/*.jpg", "d/**", "d/*/**/[5-7].jpg", "**/c/**/*"]:
        expected = sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
        assert names(sources.files(pattern)) == expected, pattern
    assert names(sources.files("d/*.{png,gif,jpg}")) == ["d/2.png", "d/1.jpg"]


def test_a_list_keeps_its_order():
    write("b[1] a d/2 d/1")
    assert contents(sources.files(iter(["b[1]", Path("d"), b"a", "a"]))) == ["b[1]", "d/1", "d/2", "a", "a"]


def test_what_names_no_file_is_refused():
    write("d/.hidden e/a.txt")
    assert "cannot open gone.jpg: No such file" in refusal(sources.files(["e", "gone.jpg"]))
    assert "no file matches e/**/*.jpg" in refusal(sources.files("e/**/*.jpg"))
    assert "d has no file that is not hidden" in refusal(sources.files("d"))
    assert "e has no file that ends in .jpg" in refusal(sources.files("e", extensions=["jpg"]))
    assert "mask must be a path" in refusal(sources.files({"image": "e", "mask": 3}))
    assert "missing must be error or drop" in refusal(sources.files("e", missing="skip"))


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ({"image": "i", "depth": "m/*.png"}, ["i/a.b.jpg m/a.b.png", "i/a.jpg m/a.png"]),
        ({"image": "i", "mask": "m"}, ["i/cats/2.jpg m/2.png", "i/dogs/1.jpg m/1.png"]),
        ({"image": "i", "mask": "m"}, ["i/a/1.jpg m/a/1.png", "i/b/1.jpg m/b/1.png"]),
        ({"image": "*/rgb/*", "mask": "*/seg/*"}, ["a/rgb/1.jpg a/seg/1.png", "b/rgb/1.jpg b/seg/1.png"]),
        ({"image": "i", "mask": "m/*_mask.gif"}, ["i/1.jpg m/1_mask.gif", "i/1_1.jpg m/1_1_mask.gif"]),
        (
            {"image": "d/**/*_rgb.png", "mask": "d/**/*_ids.png"},
            ["d/a/1_rgb.png d/a/1_ids.png", "d/b/1_rgb.png d/b/1_ids.png"],
        ),
        ({"image": "i/*_left.jpg", "mask": "m"}, ["i/1_left.jpg m/1_left.png"]),
    ],
    ids=[
        "flat",
        "unique names in subfolders",
        "mirrored subfolders",
        "a folder for each scene",
        "an ending",
        "two endings",
        "an ending that both have",
    ],
)
def test_files_are_paired_by_name(paths, expected, caplog):
    write(" ".join(expected))
    assert contents(sources.files(paths)) == expected
    assert not caplog.text


def test_a_pair_from_different_subfolders_gives_a_warning(caplog):
    write("i/a/1.jpg i/b/2.jpg m/b/1.png m/b/2.png")
    assert len(contents(sources.files({"image": "i", "mask": "m"}))) == 2
    assert "i/a/1.jpg is paired with m/b/1.png" in caplog.text


def test_a_file_without_a_partner_is_an_error_or_is_dropped():
    write("i/1.jpg i/2.jpg i/3.jpg m/2.png")
    paths = {"image": "i", "mask": "m"}
    assert 'i/1.jpg has no "mask", and 1 more' in refusal(sources.files(paths))
    write("m/1.png m/3.png m/4.png")
    assert 'm/4.png has no "image"' in refusal(sources.files(paths))
    os.remove("m/2.png")
    assert contents(sources.files(paths, missing="drop")) == ["i/1.jpg m/1.png", "i/3.jpg m/3.png"]
    write("other/9.png")
    assert "no sample is complete" in refusal(sources.files({"image": "i", "mask": "other"}, missing="drop"))


def test_a_mask_is_never_given_to_a_namesake_in_another_subfolder():
    write("i/a/1.jpg i/b/1.jpg m/b/1.png")
    paths = {"image": "i", "mask": "m"}
    assert 'i/a/1.jpg has no "mask"' in refusal(sources.files(paths))
    assert contents(sources.files(paths, missing="drop")) == ["i/b/1.jpg m/b/1.png"]


def test_two_files_with_one_stem_cannot_be_paired():
    write("i/1.jpg i/1.png m/1.png")
    source = sources.files({"image": "i", "mask": "m"}, missing="drop")
    assert "i/1.jpg and i/1.png have the same name" in refusal(source)
    assert names(sources.files({"image": "i"})) == ["i/1.jpg", "i/1.png"]


def test_a_file_that_cannot_be_read_is_a_bad_sample_that_names_it():
    write("i/1.jpg i/2.jpg m/1.png")
    os.symlink("nowhere", "m/2.png")
    assert "(i/2.jpg): m/2.png: cannot open" in fault(sources.files({"image": "i", "mask": "m"}), 1)


def test_an_op_that_changes_the_directory_loses_no_file():
    write("d/1 d/2")
    chains = {"data": [ops.python(lambda data: os.chdir("/") or data)]}
    assert contents(sources.files("d"), chains) == ["d/1", "d/2"]


def test_the_stream_is_one_and_a_state_follows_the_dataset_when_it_moves(seed):
    write(" ".join(f"old/i/{n % 2}/{n}.jpg old/m/{n}.png" for n in range(9)))
    shutil.copytree("old", "new/place")
    old, new = (sources.files({"image": f"{root}/i", "mask": f"{root}/m/*"}) for root in ("old", "new/place"))
    check_one_stream(old, seed)
    assert resumes(old, new)
    for folder, extension in ("i/0", "jpg"), ("m", "png"):
        os.rename(f"new/place/{folder}/8.{extension}", f"new/place/{folder}/80.{extension}")
    assert not resumes(old, new)


def test_image_folder_points_to_files_for_images_outside_class_folders(caplog):
    write("flat/1.jpg")
    assert "use the source files" in refusal(sources.image_folder("flat"))
    write("flat/old/2.jpg")
    assert names(sources.image_folder("flat")) == ["flat/old/2.jpg"]
    assert "flat has 1 image that is in no class folder" in caplog.text
