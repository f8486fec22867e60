"""A stream reads each format as its index does, and names damage."""

import bz2
import gzip
import lzma
import random
import re
import zlib

import pytest
import test_recordio
import test_tfrecord
from shard_support import overwrite, read, rows
from stream_support import first_ids, members, numbered, open_stream, take, write_shards
from support import public_file, refusal
from test_tfrecord import example
from test_webdataset import write_tar

import stoker
from stoker import ops, sources


def in_order(source, **options):
    return sources.stream(source, **{"lanes": 1, "buffer": "64KiB", "repeat": False, **options})


def write_format(kind, path, count=120):
    """Writes a shard of samples that do not compress, and returns the function that makes a source of it."""
    data = [random.Random(id).randbytes(3000 + id) for id in range(count)]
    if kind == "webdataset":
        write_tar(path, [m for id in range(count) for m in ((f"{id}.bin", data[id]), *members(id))])
    elif kind == "tfrecord":
        test_tfrecord.write(path, [example(id=id, data=data[id]) for id in range(count)])
    else:
        test_recordio.write(path, [(id, data[id] + test_recordio.MAGIC * 2) for id in range(count)])
    return getattr(sources, kind)


COMPRESSIONS = {
    "raw": bytes,
    "gzip": gzip.compress,
    "gzip members": lambda data: gzip.compress(data[:70_000]) + gzip.compress(data[70_000:]) + bytes(70_000),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zlib": zlib.compress,
}


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("webdataset", name) for name in ("raw", "gzip", "gzip members", "bzip2", "xz")]
    + [
        ("tfrecord", "raw"),
        ("tfrecord", "gzip"),
        ("tfrecord", "zlib"),
        ("recordio", "raw"),
        ("recordio", "gzip"),
    ],
)
def test_a_stream_has_the_samples_of_the_index_and_resumes_within_a_shard(
    server, tmp_path, kind, compression
):
    path = tmp_path / "shard"
    make = write_format(kind, path)
    expected = read(make(path))
    server.files["shard"] = COMPRESSIONS[compression](path.read_bytes())
    path.write_bytes(server.files["shard"])
    for place in path, f"{server.url}/shard":
        with open_stream(in_order(make(place)), shuffle=False, batch_size=25) as loader:
            batches = iter(loader)
            assert rows(next(batches) for _ in range(3)) == expected[:75]
            loader.load_state_dict(loader.state_dict() | {"epoch": 1})
            assert rows(loader) == expected[75:]


@pytest.mark.parametrize(
    "name",
    [
        "webdataset/compressed.tar",
        "webdataset/mpdata.tar",
        "webdataset/sample.tgz",
        "tfrecord/mnist.tfrecord",
        "tfrecord/penguin-train.tfrecord.gz",
        "tfrecord/sequence-eval.tfrecord.gz",
    ],
)
def test_public_files_stream_as_they_are_indexed(name):
    source = getattr(sources, name.partition("/")[0])(public_file(name))
    assert repr(read(in_order(source))) == repr(read(source))


def test_a_stream_writes_nothing_to_the_cache_directory(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    server.files["a.tgz"] = gzip.compress(write_shards(tmp_path, [50])[0].read_bytes())
    assert len(first_ids(numbered(f"{server.url}/a.tgz", repeat=False))) == 50
    assert [path.name for path in (tmp_path / "cache").glob("*") if "log" not in path.name] == []


def cut(size):
    return lambda data: data[:size]


DAMAGE = {
    "tar cut in a member": ("webdataset", cut(203_000), r"at byte \d+: the file is cut short"),
    "tar header": (
        "webdataset",
        lambda data: data[:199_680] + b"x" * 9000 + data[208_680:],
        r"at byte \d+: a member's",
    ),
    "gzip cut": (
        "webdataset",
        lambda data: gzip.compress(data)[:200_000],
        r"inflated, at byte \d+: .* cut short",
    ),
    "xz cut": (
        "webdataset",
        lambda data: lzma.compress(data)[:200_000],
        r"inflated, at byte \d+: .* cut short",
    ),
    "empty": ("webdataset", cut(0), "is empty"),
    "web page": ("webdataset", lambda data: b"<!DOCTYPE html>" + b" " * 2000, "is not a tar archive but"),
    "tfrecord cut": ("tfrecord", cut(200_000), r"at byte \d+\): the file is cut short"),
    "recordio cut": ("recordio", cut(200_000), r"at byte \d+\): the file is cut short"),
}


@pytest.mark.parametrize(("kind", "spoil", "text"), DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("remote", [False, True])
def test_a_damaged_shard_is_named_with_its_offset_and_skipping_goes_on(
    server, tmp_path, caplog, kind, spoil, text, remote
):
    make = write_format(kind, tmp_path / "0")
    whole = read(make(tmp_path / "0"))
    data = (tmp_path / "0").read_bytes()
    for name, contents in ("0", data), ("1", spoil(data)), ("2", data):
        (tmp_path / name).write_bytes(contents)
        server.files[name] = contents
    place = server.url if remote else tmp_path
    source = in_order(make(f"{place}/{{0..2}}"))
    pattern = rf"{re.escape(str(place))}/1\b.*{text}"
    with pytest.raises(stoker.QueueKilled, match=pattern) as caught:
        read(source)
    assert caught.value.reason == "sample_error"
    samples = read(source, on_error="skip")
    rescued = len(samples) - 240
    assert samples == whole + whole[:rescued] + whole
    assert rescued > 20 or text in ("is empty", "is not a tar archive but")
    assert len(re.findall(pattern, caplog.text)) == 1


def test_a_run_that_stopped_at_a_bad_sample_resumes_with_skipping(tmp_path, seed):
    path = tmp_path / "a"
    offsets = test_tfrecord.write(path, [example(id=id) for id in range(100)])
    overwrite(path, offsets[60] + 14, b"\xff")
    source = sources.stream(sources.tfrecord(path), repeat=False)
    seen = []
    with open_stream(source, seed=seed) as loader:
        with pytest.raises(stoker.QueueKilled, match=rf"a at byte {offsets[60]}\): the record's data"):
            for batch in loader:
                seen += batch["id"].tolist()
        state = loader.state_dict()
    with open_stream(source, seed=seed, on_error="skip") as loader:
        loader.load_state_dict(state)
        assert sorted(seen + take(loader)) == [id for id in range(100) if id != 60]


def test_max_errors_counts_the_samples_that_are_dropped(tmp_path):
    path = write_tar(tmp_path / "a", [(f"{id}.id", b"x" if id % 2 else b"1") for id in range(600)])
    assert len(first_ids(numbered(path, repeat=False), on_error="skip", max_errors=300)) == 300
    for limit, allowed in (299, 299), (0.01, 100):
        with pytest.raises(stoker.QueueKilled, match=f"max_errors allows {allowed}"):
            first_ids(numbered(path, repeat=False), on_error="skip", max_errors=limit)


@pytest.mark.parametrize("batch_size", [1, 6])
def test_a_sample_that_does_not_decode_is_replaced_and_marked_invalid(photos, tmp_path, batch_size):
    files = [file.read_bytes() for file in sorted(photos.rglob("*.jpg"))]
    files[9] = b"no image"
    path = write_tar(
        tmp_path / "a", [m for id in range(24) for m in ((f"{id}.jpg", files[id]), members(id)[0])]
    )
    source, chains = in_order(sources.webdataset(path)), {"jpg": [ops.decode_image(), ops.resize((8, 8))]}
    with pytest.raises(stoker.QueueKilled, match=r"a at byte \d+, 9\): "):
        read(source, chains)
    with open_stream(
        source, chains, shuffle=False, batch_size=batch_size, on_error="skip", workers=2
    ) as loader:
        found = [(id, valid) for batch in loader for id, valid in zip(batch["id"], batch.valid, strict=True)]
    replacement, valid = found.pop(9)
    assert replacement != 9 and not valid
    assert found == [(id, True) for id in range(24) if id != 9]


def test_a_missing_or_changed_shard_is_never_skipped(tmp_path):
    paths = write_shards(tmp_path, [400, 20])
    with pytest.raises(stoker.QueueKilled, match=r"cannot open .*gone\.tar: No such file"):
        first_ids(numbered([*paths, tmp_path / "gone.tar"], repeat=False), on_error="skip")
    assert "cannot open" in refusal(numbered(tmp_path / "gone.tar"))
    with open_stream(
        in_order(sources.webdataset(paths, ["id"])), shuffle=False, on_error="skip", capacity=1
    ) as loader:
        batches = iter(loader)
        next(batches)
        with paths[0].open("ab") as file:
            file.write(bytes(512))
        with pytest.raises(stoker.QueueKilled, match=r"000\.tar has changed"):
            list(batches)


def test_missing_drops_a_sample_or_gives_a_default_also_for_a_field_that_the_first_shard_lacks(tmp_path):
    paths = [
        write_tar(tmp_path / "0", [members(id)[0] for id in range(20)]),
        write_tar(tmp_path / "1", [*members(20), members(21)[0]]),
    ]

    def stream(fields, **options):
        return in_order(sources.webdataset(paths, fields, **options))

    assert read(stream(["id", "txt"], missing="drop")) == [{"id": 20, "txt": "text of 20"}]
    assert [row["txt"] for row in read(stream(["txt"], missing={"txt": "-"}))] == [
        *"-" * 20,
        "text of 20",
        "-",
    ]
    assert [row["a"] for row in read(stream({"a": "cls;id"}))] == list(range(22))
    assert "no sample of the start of" in refusal(stream(["txt"]))


def test_a_member_that_only_later_samples_have_is_warned_of(tmp_path, caplog):
    paths = [
        write_tar(tmp_path / "0", [members(id)[0] for id in range(20)]),
        write_tar(tmp_path / "1", members(20)),
    ]
    assert read(in_order(sources.webdataset(paths))) == [{"id": id} for id in range(21)]
    assert f'{paths[1]} has "json", which the start of' in caplog.text


def test_members_of_a_sample_that_are_not_neighbours_are_refused_even_with_a_default(tmp_path):
    path = write_tar(tmp_path / "a", [members(id)[part] for part in (0, 2) for id in range(5)])
    source = in_order(sources.webdataset(path, ["id", "txt"], missing={"id": 0, "txt": ""}))
    assert 'the members of "0" are not neighbours' in refusal(source, on_error="skip")


@pytest.mark.parametrize(
    ("first", "later", "text"),
    [
        (b"a", ([b"a", b"b"], "byte"), "has 2 values, and not 1 as in the start of"),
        (1, ([1, 2], "int"), "has 2 values, and not 1"),
        (1, 0.5, "has values of another type than in the start of"),
    ],
)
def test_a_feature_that_does_not_fit_the_type_of_the_first_records_is_a_bad_sample(
    tmp_path, first, later, text
):
    test_tfrecord.write(tmp_path / "0", [example(x=first)] * 20)
    test_tfrecord.write(tmp_path / "1", [example(x=later)])
    with pytest.raises(stoker.QueueKilled, match=text):
        read(in_order(sources.tfrecord(f"{tmp_path}/{{0,1}}")))
