"""Users keep index files for good. Those in `indexes/` are of version 1, and must never be made again."""

import io
import struct
import tarfile
from functools import partial
from pathlib import Path

import pytest
from index_support import make_index, write_shards
from shard_support import load, read

from stoker import sources

PINNED = Path(__file__).parent / "indexes"
SAMPLES = [{"bin": b"%d," % id * (1 + id % 7), "cls": id} for id in range(1, 141)]
FINGERPRINTS = {
    "webdataset": "1cf48dc03ae68628",
    "tfrecord": "6cdbbaf9a1c91188",
    "recordio": "c68d00d4a7e88bde",
}
"""What saved states have held for these shards since before there were index files."""


def write_pinned_shards(kind, folder):
    """Writes two shards that name their parts in different orders, or of which one is cut short."""
    paths = write_shards(kind, folder, SAMPLES, 2)
    if kind == "webdataset":
        with tarfile.open(paths[0], "w", format=tarfile.USTAR_FORMAT) as archive:
            for name in "a.txt", "README", "b.cls", "a.cls", "b.bin":
                member = tarfile.TarInfo(name)
                member.size = 1
                archive.addfile(member, io.BytesIO(b"7"))
        return paths
    if kind == "tfrecord":
        from test_tfrecord import example, write

        # Joined messages are merged. Within one message, protobuf would write the features in any order.
        write(paths[0], [example(bin=each["bin"]) + example(cls=each["cls"]) for each in SAMPLES[:70]])
        write(paths[1], [example(cls=each["cls"]) + example(bin=each["bin"]) for each in SAMPLES[70:]])
    paths[1].write_bytes(paths[1].read_bytes()[:-1])
    return paths


def parse(data):
    """Reads and checks an index as the manual describes it. It leaves out what identifies a copy."""
    xxh3 = pytest.importorskip("xxhash").xxh3_64_intdigest

    def piece(start, end):
        assert struct.unpack_from("<Q", data, start) == (xxh3(data[start + 8 : end]) ^ start,)
        return io.BytesIO(data[start + 8 : end])

    def numbers(count):
        return struct.unpack(f"<{count}Q", directory.read(8 * count))

    def text():
        return directory.read(*numbers(1))

    assert (data[:16], data[-8:]) == (b"STOKERIX\1\0\0\0\0\0\0\0", b"STOKERIX")
    directory = piece(*struct.unpack("<Q", data[-16:-8]), len(data) - 16)
    found = {"kind": text(), "totals": numbers(6), "left out": (numbers(2), text())}
    found["parts"] = [(text(), numbers(4)) for _ in range(*numbers(1))]
    found["shards"] = []
    for _ in range(*numbers(1)):
        name, contents = text(), numbers(3)
        _copy, samples, start, block_size, summary, end = numbers(6)
        blocks = [piece(at, min(at + block_size, summary)).read() for at in range(start, summary, block_size)]
        assert len(blocks) == (samples + 63) // 64
        found["shards"].append((name, contents, samples, blocks, piece(summary, end).read()))
    assert not directory.read()
    return found


@pytest.mark.parametrize("kind", FINGERPRINTS)
def test_an_index_of_version_1_is_read_and_the_fingerprint_is_the_released_one(kind, tmp_path):
    paths = write_pinned_shards(kind, tmp_path)
    fields = {"fields": ["bin", "cls"]} if kind == "webdataset" else {}
    source = partial(getattr(sources, kind), paths, **fields)
    scanned, indexed = source(), source(index=PINNED / f"{kind}.index")
    options = {"sampler": range(1, 72)}
    assert read(indexed, **options) == read(scanned, **options) != []
    for source in scanned, indexed:
        with load(source) as loader:
            assert loader.state_dict()["fingerprint"] == FINGERPRINTS[kind]


@pytest.mark.parametrize("kind", FINGERPRINTS)
def test_the_same_shards_still_give_that_index(kind, tmp_path):
    made = make_index(tmp_path / "index", *write_pinned_shards(kind, tmp_path))
    assert parse(made.read_bytes()) == parse((PINNED / f"{kind}.index").read_bytes())


def test_a_block_holds_what_the_manual_says(tmp_path):
    xxh3 = pytest.importorskip("xxhash").xxh3_64_intdigest
    shard = write_pinned_shards("webdataset", tmp_path)[0].read_bytes()
    found = parse((PINNED / "webdataset.index").read_bytes())
    assert [name for name, _ in found["parts"]] == [b"txt", b"cls", b"bin"]
    assert found["left out"] == ((1, 1024), b"README has no extension")

    def sample(key, *members):
        checksums = [struct.pack("<Q", xxh3(shard[offset - 512 : offset + 1])) for offset, _ in members]
        return b"".join(
            [*checksums, *(struct.pack("<QII", offset, 1, part) for offset, part in members), key]
        )

    first, second = sample(b"a", (512, 0), (3584, 1)), sample(b"b", (2560, 1), (4608, 2))
    entries = struct.pack("<QIIQII", 0, 2, len(first), 2048, 2, len(first + second))
    assert found["shards"][0][3] == [entries + first + second]
