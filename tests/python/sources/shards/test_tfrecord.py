import gzip
import os
import struct
import zlib

import numpy as np
import pytest
from shard_support import fault, load, overwrite, plain, read
from support import public_file, refusal

from stoker import sources

tfrecord = pytest.importorskip("tfrecord")
Writer = tfrecord.TFRecordWriter


def example(**features):
    kinds = {bytes: "byte", float: "float", int: "int"}
    return Writer.serialize_tf_example(
        {
            name: value if isinstance(value, tuple) else (value, kinds[type(value)])
            for name, value in features.items()
        }
    )


def write(path, records):
    """Writes a TFRecord file, and returns the records' offsets."""
    offsets = []
    with path.open("wb") as file:
        for data in records:
            offsets.append(file.tell())
            length = struct.pack("<Q", len(data))
            file.write(length + Writer.masked_crc(length) + data + Writer.masked_crc(data))
    return offsets


def by_the_library(path, **options):
    def value(values):
        return plain(values if isinstance(values, bytes) or len(values) != 1 else values[0])

    return [
        {name: value(values) for name, values in record.items()}
        for record in tfrecord.tfrecord_loader(str(path), None, **options)
    ]


@pytest.mark.parametrize(
    ("name", "compression"), [("mnist.tfrecord", None), ("penguin-train.tfrecord.gz", "gzip")]
)
def test_public_files_read_as_in_the_library(name, compression):
    path = public_file(f"tfrecord/{name}")
    assert read(sources.tfrecord(path)) == by_the_library(path, compression_type=compression)


def test_a_feature_is_a_scalar_a_vector_or_ragged_by_all_records(tmp_path, seed):
    rng = np.random.default_rng(seed)
    paths = [tmp_path / f"{shard}.tfrecord" for shard in range(2)]
    for shard, path in enumerate(paths):
        writer = Writer(str(path))
        for id in range(20):
            features = {
                "image/encoded": (rng.bytes(331 * id), "byte"),
                "label": (int(rng.integers(-(2**63), 2**63)), "int"),
                "score": (rng.random(), "float"),
                "box": (rng.random(4).tolist(), "float"),
                "words": (list(range(3 if (shard, id) != (1, 19) else 0)), "int"),
            }
            writer.write(features)
        writer.close()
    with load(sources.tfrecord(tmp_path / "*.tfrecord")) as loader:
        assert loader.fields == [
            ("box", "float32", (4,)),
            ("image/encoded", "bytes", (None,)),
            ("label", "int64", ()),
            ("score", "float32", ()),
            ("words", "int64", (None,)),
        ]
    expected = by_the_library(paths[0]) + by_the_library(paths[1])
    assert read(sources.tfrecord(paths), workers=2, batch_size=7) == expected
    assert read(sources.tfrecord(paths, {"x": "image/encoded", "y": "box", "z": "box"})) == [
        {"x": record["image/encoded"], "y": record["box"], "z": record["box"]} for record in expected
    ]
    assert 'has "image"; name box, image/encoded,' in refusal(sources.tfrecord(paths, ["image"]))


def test_every_encoding_that_protobuf_allows_is_read(tmp_path):
    def field(number, data):
        return bytes([number * 8 + 2, len(data)]) + data

    def feature(name, kind, values):
        return field(1, field(1, field(2, field(kind, values)) + field(1, name)))

    singly = feature(b"a", 3, b"\x08\x01" + field(1, b"\x02") + b"\x08\x03")
    singly += feature(b"b", 2, b"\x0d" + struct.pack("<f", 0.5))
    merged = example(a=b"replaced", b=2.0) + example(a=([4, 5, 6], "int")) + field(9, b"unknown")
    write(tmp_path / "a", [singly, merged])
    expected = [{"a": [1, 2, 3], "b": 0.5}, {"a": [4, 5, 6], "b": 2.0}]
    assert read(sources.tfrecord(tmp_path / "a")) == expected == by_the_library(tmp_path / "a")


def test_a_feature_of_several_types_is_refused_and_can_be_left_out(tmp_path):
    write(tmp_path / "a", [example(id=0, x=b"a"), example(id=1, x=0.5)])
    for fields in None, ["x"]:
        message = refusal(sources.tfrecord(tmp_path / "a", fields))
        assert message.startswith('"x" in') and "different types" in message and message.endswith("among id")
    assert read(sources.tfrecord(tmp_path / "a", ["id"])) == [{"id": 0}, {"id": 1}]


@pytest.mark.parametrize(
    ("bad", "damage", "text"),
    [
        (3, lambda path, at: overwrite(path, at + 2000, b"?"), "data do not match their checksum"),
        (3, lambda path, at: overwrite(path, at, b"\x01"), "length does not match its checksum"),
        (0, lambda path, at: overwrite(path, at, b"\xff" * 8), "length does not match its checksum"),
        (9, lambda path, at: overwrite(path, at + 8, bytes(4)), "length does not match its checksum"),
        (9, lambda path, at: os.truncate(path, at + 100), "cut short"),
        (9, lambda path, at: os.truncate(path, at + 5), "cut short"),
    ],
)
def test_a_damaged_record_is_named_by_its_offset_and_can_be_skipped(bad, damage, text, tmp_path, caplog):
    path = tmp_path / "a.tfrecord"
    offsets = write(path, [example(id=id, data=bytes(3000)) for id in range(10)])
    damage(path, offsets[bad])
    message = fault(sources.tfrecord(path), bad)
    assert f"({path} at byte {offsets[bad]})" in message and text in message
    assert "1 of 10 samples cannot be read" in caplog.text
    kept = read(sources.tfrecord(path, ["id"]), on_error="skip", batch_size=4)
    assert kept == [{"id": id} for id in range(10) if id != bad]


def test_checksums_are_verified_at_every_read(tmp_path):
    path = tmp_path / "a"
    write(path, [example(data=bytes(5000))])
    assert read(sources.tfrecord(path)) == [{"data": bytes(5000)}]
    before = path.stat()
    overwrite(path, 2500, b"?")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "data do not match their checksum" in fault(sources.tfrecord(path), 0)


def test_a_length_that_looks_like_gzip_is_read_raw(tmp_path):
    size = 0x088B1F - (len(example(data=bytes(500_000))) - 500_000)
    write(tmp_path / "a", [example(data=bytes(size))])
    assert (tmp_path / "a").read_bytes()[:3] == gzip.compress(b"")[:3]
    assert read(sources.tfrecord(tmp_path / "a")) == [{"data": bytes(size)}]


def test_a_length_that_looks_like_zlib_is_read_raw(tmp_path):
    size = 0x9C78 - (len(example(data=bytes(40_000))) - 40_000)
    write(tmp_path / "a", [example(data=bytes(size))])
    assert (tmp_path / "a").read_bytes()[:2] == zlib.compress(b"")[:2]
    assert read(sources.tfrecord(tmp_path / "a")) == [{"data": bytes(size)}]


@pytest.mark.parametrize("level", [0, 1, 6, 9])
def test_zlib_files_are_read_from_a_disk_and_from_a_server(level, server, tmp_path):
    write(tmp_path / "raw", [example(id=id) for id in range(3)])
    server.files["a"] = zlib.compress((tmp_path / "raw").read_bytes(), level) * 2
    (tmp_path / "a").write_bytes(server.files["a"])
    for location in tmp_path, tmp_path, server.url:
        assert read(sources.tfrecord(f"{location}/a")) == [{"id": id % 3} for id in range(6)]


def test_other_files_are_refused_as_what_they_are(tmp_path):
    path = tmp_path / "a"
    write(path, [b"\x09not an example"])
    assert f"{path} at byte 0: the record is not a tf.train.Example" in refusal(sources.tfrecord(path))
    write(path, [b""])
    assert "has a feature" in refusal(sources.tfrecord(path))
    write(path, [example(id=1)])
    for data, text in [
        (zlib.compress(path.read_bytes())[:-3], "a zlib file that is cut short"),
        (b"<html>Not found</html>", "not a TFRecord file but an HTML page"),
        (b"0 100\n100 250\n350 80\n", "is it a TFRecord file?"),
    ]:
        path.write_bytes(data)
        assert text in refusal(sources.tfrecord(path))
