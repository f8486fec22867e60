"""Which members of a tar make a sample, and members that are compressed."""

import gzip
import io

import numpy as np
import pytest
from shard_support import fault, read
from support import public_file
from test_webdataset import write_tar

import stoker
from stoker import ops, sources


def in_order(path, names):
    """Writes a tar in which each member holds its position in the archive."""
    return write_tar(path, [(name, b"%d" % position) for position, name in enumerate(names.split())])


@pytest.mark.parametrize(
    ("names", "samples"),
    [
        ("0.id 1.id 0.cls 1.cls", [(0, 2), (1, 3)]),
        ("1.cls 0.id 0.cls 1.id", [(3, 0), (1, 2)]),
        ("0.id 0.cls 1.id 1.cls 0.id 0.cls", [(0, 1), (2, 3), (4, 5)]),
        ("0.id 0.cls 0.cls 0.id", [(0, 1), (3, 2)]),
        ("0.id 1.id 0.cls 1.cls 0.id 1.id 0.cls 1.cls", [(0, 2), (1, 3), (4, 6), (5, 7)]),
        ("a/0.id b/0.id b/0.cls a/0.cls", [(0, 3), (1, 2)]),
    ],
)
def test_members_with_one_key_are_a_sample_until_an_extension_recurs(names, samples, tmp_path, caplog):
    found = read(sources.webdataset(in_order(tmp_path / "a.tar", names)))
    assert [(sample["id"], sample["cls"]) for sample in found] == samples
    assert caplog.text == ""


def test_neighbours_stay_together_where_an_earlier_sample_lacks_one_of_them(tmp_path):
    path = in_order(tmp_path / "a.tar", "0.id 1.id 1.cls 0.cls 0.id")
    assert read(sources.webdataset(path), on_error="skip") == [{"id": 1, "cls": 2}, {"id": 4, "cls": 3}]


def test_scattered_members_are_gathered_in_compressed_and_remote_shards(server, tmp_path, seed):
    rng = np.random.default_rng(seed)
    samples = {str(id): {"bin": rng.bytes(9000), "cls": id} for id in range(30)}
    members = [(f"{key}.bin", sample["bin"]) for key, sample in samples.items()]
    members += [(f"{key}.cls", key.encode()) for key in rng.permutation(list(samples))]
    raw = write_tar(tmp_path / "raw", members).read_bytes()
    (tmp_path / "packed").write_bytes(gzip.compress(raw))
    for name in "raw", "packed":
        server.files[name] = (tmp_path / name).read_bytes()
        for location in tmp_path, server.url:
            assert read(sources.webdataset(f"{location}/{name}")) == list(samples.values())


def test_a_key_does_not_join_members_of_different_shards(tmp_path):
    paths = [in_order(tmp_path / f"{shard}.tar", name) for shard, name in enumerate(["0.id", "0.cls"])]
    assert "lie in different shards" in fault(sources.webdataset(paths), 0)


def test_distant_files_that_compete_for_one_field_get_a_warning(tmp_path, caplog):
    path = in_order(tmp_path / "a.tar", "a.jpg b.jpg a.png")
    assert read(sources.webdataset(path, {"image": "jpg;png"})) == [{"image": b"0"}, {"image": b"1"}]
    assert 'has 3 members for "jpg;png" but 2 samples' in caplog.text


def test_a_gzip_member_is_inflated_when_it_is_asked_for_without_its_ending(tmp_path, caplog):
    def members(id, ending, pack):
        np.save(array := io.BytesIO(), np.arange(id * 2000))
        values = {"txt": b"x" * 4096 * id, "cls": b"%d" % id, "npy": array.getvalue()}
        return [(f"{id}.{name}{ending}", pack(value)) for name, value in values.items()]

    packed = [member for id in (2, 0, 1) for member in members(id, ".gz", gzip.compress)]
    path = write_tar(tmp_path / "a.tar", [*packed, *members(3, "", bytes)])
    for last in [], [ops.python(np.copy)]:
        found = read(sources.webdataset(path, ["txt", "cls", "npy"]), {"npy": [ops.decode_npy(), *last]})
        assert found == [
            {"txt": "x" * 4096 * id, "cls": id, "npy": [*range(id * 2000)]} for id in (2, 0, 1, 3)
        ]
    assert caplog.text == ""
    assert read(sources.webdataset(path, ["txt.gz"]), sampler=[0]) == [{"txt.gz": packed[0][1]}]


def test_a_decoder_that_is_given_gzip_bytes_says_how_to_inflate_them(tmp_path):
    np.save(array := io.BytesIO(), np.arange(3))
    source = sources.webdataset(
        write_tar(tmp_path / "a.tar", [("a.npy.gz", gzip.compress(array.getvalue()))])
    )
    for decode in ops.decode_npy, ops.decode_image, ops.decode_audio:
        with pytest.raises(
            stoker.QueueKilled, match=f"compressed with gzip, which {decode.__name__} does not"
        ):
            read(source, {"npy.gz": [decode()]})
    assert read(source, {"npy.gz": [ops.python(gzip.decompress), ops.decode_npy()]}) == [
        {"npy.gz": [0, 1, 2]}
    ]


def test_a_public_shard_of_gzip_members_is_inflated():
    path = public_file("webdataset/compressed.tar")
    expected = [gzip.decompress(sample["txt.gz"]).decode() for sample in read(sources.webdataset(path))]
    assert [sample["txt"] for sample in read(sources.webdataset(path, ["txt"]))] == expected


@pytest.mark.parametrize(
    ("data", "text"), [(gzip.compress(b"text")[:-3], "cut short"), (b"text", "damaged"), (b"", "cut short")]
)
def test_a_gzip_member_that_cannot_be_inflated_is_a_bad_sample(data, text, tmp_path):
    message = fault(sources.webdataset(write_tar(tmp_path / "a.tar", [("a.txt.gz", data)]), ["txt"]), 0)
    assert 'its "txt.gz" is a' in message and text in message
