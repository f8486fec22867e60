import os
import struct

import numpy as np
import pytest
from shard_support import fault, load, overwrite, read, rows
from support import refusal

from stoker import ops, sources

MAGIC = struct.pack("<I", 0xCED7230A)


def record(label, image):
    """Returns a record as MXNet's recordio.pack and MXRecordIO.write store it."""
    listed, alone = (label, 0) if isinstance(label, list) else ([], label)
    data = struct.pack(f"<IfQQ{len(listed)}f", len(listed), alone, 0, 0, *listed) + image
    cuts = [at for at in range(0, len(data), 4) if data[at : at + 4] == MAGIC]
    pieces = [data[start + 4 : end] for start, end in zip([-4, *cuts], [*cuts, len(data)], strict=True)]
    roles = [1, *[2] * (len(cuts) - 1), 3] if cuts else [0]
    return b"".join(
        MAGIC + struct.pack("<I", role << 29 | len(piece)) + piece + bytes(-len(piece) % 4)
        for role, piece in zip(roles, pieces, strict=True)
    )


def write(path, samples):
    path.write_bytes(b"".join(record(*sample) for sample in samples))
    return path


def pairs(samples):
    return [(sample["label"], sample["image"]) for sample in samples]


def test_what_mxnet_wrote_is_read(tmp_path):
    samples = [([3], b"odd"), ([1, 2], MAGIC + b"four" + MAGIC + MAGIC + b"!" + MAGIC), (5, b"ends" + MAGIC)]
    by_mxnet_1_9 = bytes.fromhex(
        "0a23d7ce1f000000010000000000000000000000000000000000000000000000000040406f646400"
        "0a23d7ce200000200200000000000000000000000000000000000000000000000000803f00000040"
        "0a23d7ce04000040666f75720a23d7ce000000400a23d7ce05000060210a23d7ce0000000a23d7ce"
        "1c000020000000000000a04000000000000000000000000000000000656e64730a23d7ce00000060"
    )
    assert write(tmp_path / "a.rec", samples).read_bytes() == by_mxnet_1_9
    assert pairs(read(sources.recordio(tmp_path / "a.rec"))) == [*samples[:2], ([5], samples[2][1])]


def test_images_decode_as_from_a_folder(photos, tmp_path):
    files = sorted(photos.rglob("*.jpg"))
    path = write(tmp_path / "a.rec", [(id // 8, file.read_bytes()) for id, file in enumerate(files)])
    field_ops = {"image": [ops.decode_image(), ops.random_resized_crop(8)]}
    expected = read(sources.image_folder(photos), field_ops, shuffle=True)
    assert read(sources.recordio(path), field_ops, shuffle=True, workers=2) == expected


@pytest.mark.parametrize("labels", [[0, 0, 1], [[0, 1], [0, 1], [1, 1]]])
def test_only_the_images_of_a_face_dataset_are_samples(labels, tmp_path, caplog):
    images = [(label, b"face %d" % id) for id, label in enumerate(labels)]
    path = write(tmp_path / "a.rec", [([4, 6], b""), *images, ([1, 3], b""), ([3, 4], b"")])
    with load(sources.recordio(path)) as loader:
        assert loader.fields[1] == ("label", "int64", np.shape(labels[0]))
        assert pairs(rows(loader)) == images
    assert f"3 entries of {path} cannot be part of a sample" in caplog.text
    assert f"{path} at byte 0: the record has labels but no image" in caplog.text


@pytest.mark.parametrize(
    ("dtype", "fits", "beyond"),
    [
        ("int64", [-(2**63), 2**24], [0.5, 2.0**63, np.nan]),
        ("int16", [-(2**15), 2**15 - 1], [2**15, -(2**15) - 1]),
        (np.uint8, [0, 255], [-1, 256]),
        ("float32", [0.5, -np.inf], []),
        ("float64", [0.5, -np.inf], []),
    ],
)
def test_a_label_is_exact_in_its_dtype_or_else_a_bad_sample(dtype, fits, beyond, tmp_path):
    source = sources.recordio(write(tmp_path / "a.rec", [(label, b"x") for label in fits + beyond]), dtype)
    with load(source, sampler=[0, 1]) as loader:
        (batch,) = loader
    assert batch["label"].dtype == dtype and batch["label"].tolist() == fits
    for id in range(2, 2 + len(beyond)):
        assert "set label_dtype" in fault(source, id)


@pytest.mark.parametrize(
    ("bad", "damage", "text"),
    [
        (3, lambda path, at: overwrite(path, at, b"????????"), "magic number is wrong"),
        (0, lambda path, at: overwrite(path, at, b"?"), "magic number is wrong"),
        (3, lambda path, at: overwrite(path, at + 4, struct.pack("<I", 200)), "length is wrong"),
        (3, lambda path, at: overwrite(path, at + 4, struct.pack("<I", 1 << 28)), "length is wrong"),
        (3, lambda path, at: overwrite(path, at + 8, b"\xff" * 4), "too short for an image's header"),
        (9, lambda path, at: os.truncate(path, at + 50), "cut short"),
        (9, lambda path, at: os.truncate(path, at + 2), "cut short"),
    ],
)
def test_a_damaged_record_is_named_by_its_offset_and_can_be_skipped(bad, damage, text, tmp_path):
    samples = [(id, bytes([id]) * 96) for id in range(10)]
    path = write(tmp_path / "a.rec", samples)
    damage(path, 128 * bad)
    message = fault(sources.recordio(path), bad)
    assert f"({path} at byte {128 * bad})" in message and text in message
    assert pairs(read(sources.recordio(path), on_error="skip")) == samples[:bad] + samples[bad + 1 :]


def test_other_files_and_dtypes_are_refused(tmp_path):
    path = write(tmp_path / "a.rec", [([1, 2], b"")])
    assert "there is no sample" in refusal(sources.recordio(path))
    assert "label_dtype must be int64, int32" in refusal(sources.recordio(path, "bool"))
    path.write_bytes(b"0\t0\n1\t128\n")
    assert "is it the .rec file?" in refusal(sources.recordio(path))
    path.write_bytes(b"PK\x03\x04" + record(1, b"x"))
    assert "not a RecordIO file but a zip archive" in refusal(sources.recordio(path))
