import os
import re
import resource

import numpy as np
import pytest
from cli_support import encoded, spec_file, write_tar
from support import command

import stoker

Image = pytest.importorskip("PIL.Image")

DECODE = {"op": "decode_image"}
NORMALIZE = {"op": "normalize", "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
CHW = {"op": "layout", "order": "CHW"}
GAP, FIELD_GAP = 8, 2


def peek(*arguments):
    result = command("peek", *arguments, env={**os.environ, "COLUMNS": "1000"})
    assert result.returncode == 0, result.stderr
    return result.stdout


def grid(data):
    peek(data, "-o", data.parent / "grid.png")
    return np.asarray(Image.open(data.parent / "grid.png")).astype(int)


def tiles(picture, height, width):
    return [
        picture[top : top + height, left : left + width]
        for top in range(GAP, picture.shape[0], height + GAP)
        for left in range(GAP, picture.shape[1], width + GAP)
    ]


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype="u1")


def shard(folder, **fields):
    members = {f"{id}.{name}": rows[id] for id in range(4) for name, rows in fields.items()}
    return {"kind": "webdataset", "paths": write_tar(folder / "shard.tar", members)}


def test_it_describes_the_batch_that_a_loader_gets_first(photos, tmp_path):
    ops = [stoker.ops.decode_image(), stoker.ops.random_resized_crop(32), stoker.ops.normalize([0.5], [0.25])]
    options = {"batch_size": 5, "shuffle": True, "seed": 7}
    with stoker.Loader(stoker.sources.image_folder(photos), {"image": ops}, **options) as loader:
        batch = next(iter(loader))
    ops = [DECODE, {"op": "random_resized_crop", "size": 32}, {"op": "normalize", "mean": 0.5, "std": 0.25}]
    text = peek(spec_file(tmp_path, {"kind": "image_folder", "path": photos}, ops={"image": ops}, **options))
    for words in [
        "24, in 5 batches of 5",
        "3: ant, bee, cat",
        "float32 (32, 32, 3)",
        "float32 (5, 32, 32, 3)",
    ]:
        assert words in text
    assert ", ".join(map(str, batch.ids)) in text
    assert ", ".join(f"{label} ({['ant', 'bee', 'cat'][label]})" for label in batch["label"]) in text
    image = batch["image"]
    figures = re.search(r"(\S+) to (\S+), mean (\S+), std (\S+)", text).groups()
    expected = [image.min(), image.max(), image.mean(), image.std()]
    assert [float(figure) for figure in figures] == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_a_plain_folder_gets_the_training_ops(photos):
    assert "float32 (24, 3, 224, 224)" in peek(photos)
    assert len(tiles(grid(photos), 224, 224)) == 24


@pytest.mark.parametrize(
    ("ops", "tolerance"),
    [
        ([], 0),
        ([CHW], 0),
        ([NORMALIZE, CHW], 0),
        ([{"op": "cast", "dtype": "float32"}, {"op": "normalize", "mean": 127.5, "std": 127.5}], 0),
        ([CHW, NORMALIZE, {"op": "cast", "dtype": "float16"}], 0),
        ([NORMALIZE, {"op": "cast", "dtype": "bfloat16"}], 1),
        ([NORMALIZE, {"op": "quantize", "scale": 0.02, "zero_point": -10}, CHW], 1),
    ],
)
def test_the_picture_has_the_pixels_that_went_in(tmp_path, ops, tolerance):
    images = noise(4, 64, 70, 3)
    source = shard(tmp_path, png=[encoded(image) for image in images])
    picture = grid(spec_file(tmp_path, source, ops={"png": [DECODE, *ops]}))
    assert np.abs(tiles(picture, 64, 70) - images).max() <= tolerance


def test_small_arrays_are_enlarged_and_their_layout_and_range_are_found(tmp_path):
    images = noise(4, 16, 16, 3)
    grey = images[..., :1].repeat(3, axis=3)
    for array, expected in [
        (images[..., 0], grey),
        (images.transpose(0, 3, 1, 2) / 255, images),
        (images[..., :1].astype("i2") * 100 - 9000, grey),
    ]:
        np.save(tmp_path / "rows.npy", array)
        picture = grid(spec_file(tmp_path, {"kind": "npy", "path": tmp_path / "rows.npy"}))
        assert np.array_equal(tiles(picture, 64, 64), expected.repeat(4, axis=1).repeat(4, axis=2))


def test_a_large_image_is_reduced_as_pillow_does(tmp_path):
    image = noise(20, 700, 3)
    source = shard(tmp_path, png=[encoded(image)] * 4)
    picture = grid(spec_file(tmp_path, source, ops={"png": [DECODE]}))
    assert np.abs(tiles(picture, 10, 350)[0] - np.asarray(Image.fromarray(image).reduce(2))).max() <= 1


def test_a_mask_lies_beside_its_image_with_a_colour_for_each_class(tmp_path):
    mask = noise(90, 90) % 5
    source = shard(tmp_path, png=[encoded(mask * 50)] * 4, pgm=[encoded(mask, "PPM")] * 4)
    ops = {
        "png": [DECODE, {"op": "random_crop", "size": 64}, {"op": "random_flip"}],
        "pgm": [{**DECODE, "mode": "unchanged"}, {"op": "follow", "field": "png"}],
    }
    for tile in tiles(grid(spec_file(tmp_path, source, ops=ops)), 64, 128 + FIELD_GAP):
        pairs = np.concatenate([tile[:, :64], tile[:, -64:]], axis=2).reshape(-1, 6)
        assert len(np.unique(pairs, axis=0)) == 5
        assert len(np.unique(pairs.reshape(-1, 3), axis=0)) == 9


def test_a_field_that_an_empty_chain_keeps_is_shown(tmp_path):
    source = shard(tmp_path, png=[encoded(noise(8, 8))] * 4)
    text = peek(
        spec_file(tmp_path, source, ops={"png": [], "view": [{"op": "field", "field": "png"}, DECODE]})
    )
    assert re.search(r"png +bytes", text)
    assert re.search(r"view +uint8", text)


def test_transparency_shows_as_a_chequerboard(tmp_path):
    image = noise(64, 64, 4)
    image[:32, :, 3], image[32:, :, 3] = 255, 0
    source = shard(tmp_path, png=[encoded(image)] * 4)
    tile = tiles(grid(spec_file(tmp_path, source, ops={"png": [{**DECODE, "mode": "RGBA"}]})), 64, 64)[0]
    assert np.array_equal(tile[:32], image[:32, :, :3])
    assert np.unique(tile[32:]).tolist() == [204, 255]


def test_ragged_images_keep_their_sizes(tmp_path):
    images = [noise(70 - 10 * id, 40 + 10 * id, 3) for id in range(4)]
    source = shard(tmp_path, npy=[encoded(image, "NPY") for image in images])
    picture = grid(spec_file(tmp_path, source, ops={"npy": [{"op": "decode_npy"}]}))
    for tile, image in zip(tiles(picture, 70, 70), images, strict=True):
        assert np.array_equal(tile[: image.shape[0], : image.shape[1]], image)


def test_text_bytes_ragged_and_sparse_fields_are_spelt_out(tmp_path):
    arrays = [encoded(np.array([1.5, np.nan][: id + 1]), "NPY") for id in range(4)]
    source = shard(tmp_path, txt=["né\n\x1b[2J".encode()] * 4, bin=[b"\xff\0a"] * 4, npy=arrays)
    text = peek(spec_file(tmp_path, source, ops={"npy": [{"op": "decode_npy"}]}))
    for words in ['"né\\x0a\\x1b[2J"', '"\\xff\\x00a"', "(1,) to float64 (2,)", "3 NaNs", "[1.5, nan]"]:
        assert words in text
    (tmp_path / "rows.svm").write_text("1 1:0.5 9:2\n0\n")
    text = peek(tmp_path / "rows.svm")
    for words in ["sparse float32 (2, 9), with 2 values", "[0: 0.5, 8: 2]", "[]"]:
        assert words in text


def test_a_time_major_field_is_shown_by_row(tmp_path):
    np.arange(12, dtype="u2").tofile(tmp_path / "flat.bin")
    source = {"kind": "tokens", "paths": tmp_path / "flat.bin", "length": 3, "file_dtype": "uint16"}
    text = peek(spec_file(tmp_path, source, time_major=True))
    assert "int64 (3, 4), time first" in text
    assert "[3, 4, 5]" in text


def test_an_output_that_cannot_be_written_is_named(photos, tmp_path):
    for output, code in [("absent/grid.png", 1), ("photos", 1), ("grid.jpg", 2)]:
        result = command("peek", photos, "-o", tmp_path / output)
        assert (result.returncode, result.stdout) == (code, "")
        assert (output if code == 1 else "--output") in result.stderr


def test_a_failure_leaves_the_old_picture_and_nothing_else(photos, tmp_path):
    (output := tmp_path / "out/grid.png").parent.mkdir()
    output.write_text("old")
    np.save(tmp_path / "rows.npy", np.zeros((4, 100)))
    no_image = command("peek", tmp_path / "rows.npy", "-o", output)
    no_room = command(
        "peek", photos, "-o", output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    (photos / "ant/00.jpg").write_bytes(b"")
    bad_sample = command("peek", photos, "-o", output)
    for result, words in [(no_image, "no field is an image"), (no_room, "too large"), (bad_sample, "00.jpg")]:
        assert result.returncode == 1
        assert words in result.stderr
    assert [(path.name, path.read_text()) for path in output.parent.iterdir()] == [("grid.png", "old")]


def test_a_running_daemon_describes_the_ops_where_no_stokerd_can_be_found(tmp_path, monkeypatch):
    source = shard(tmp_path, png=[encoded(image) for image in noise(4, 8, 8, 3)])
    spec = spec_file(tmp_path, source=source, ops={"png": [DECODE, NORMALIZE]}, batch_size=4)
    assert command("start").returncode == 0
    monkeypatch.setenv("STOKER_DAEMON", str(tmp_path / "no-stokerd"))
    assert "png, with normalize undone" in peek(spec, "-o", tmp_path / "grid.png")
    assert command("stop", "--force").returncode == 0
    refused = command("check", spec)
    assert refused.returncode == 1
    assert "no-stokerd cannot be started" in refused.stderr


def test_boxes_and_keypoints_are_drawn_on_the_image_that_they_follow(tmp_path):
    fields = {"boxes": [[[10, 20, 40, 50]]], "labels": [[1]], "joints": [[[50, 10, 2], [30, 35, 0]]]}
    np.savez(tmp_path / "people.npz", image=np.zeros((1, 64, 64, 3), "u1"), **fields)
    chains = {
        "image": [{"op": "random_flip", "p": 1}],
        "boxes": [{"op": "follow", "field": "image", "kind": "boxes"}],
        "joints": [{"op": "follow", "field": "image", "kind": "keypoints"}],
    }
    spec = spec_file(
        tmp_path, source={"kind": "npy", "path": str(tmp_path / "people.npz")}, ops=chains, batch_size=1
    )
    (tile,) = tiles(grid(spec), 64, 64)
    expected = np.zeros((64, 64), bool)
    expected[20:50, 24:54] = True
    expected[22:48, 26:52] = False
    expected[8:12, 11:15] = True
    np.testing.assert_array_equal(tile.any(2), expected)
    assert "boxes, drawn on image\n  joints, drawn on image" in peek(spec, "-o", tmp_path / "grid.png")
