"""The option `index`, with shards and indexes on disks and on servers."""

import gzip
import os
import shutil
import threading
from functools import partial
from pathlib import Path

import pytest
from index_support import WRITERS, downloaded, make_index, publish_index, write_shards
from remote_support import Handler, noise, tar
from shard_support import fault, load, names, overwrite, read, rows
from support import command, refusal

import stoker
from stoker import ops, sources

SKIPPING = {"on_error": "skip", "max_errors": 1000}


def cache_files(pattern="*"):
    return list(Path(os.environ["STOKER_CACHE_DIR"]).glob(f"{pattern}-{'?' * 16}"))


def failure(source, chains=None):
    """Reads a source whose bad samples are skipped, and returns the error that ends the pass all the same."""
    with load(source, chains, **SKIPPING) as loader, pytest.raises(stoker.QueueKilled) as caught:
        rows(loader)
    assert caught.value.reason == "sample_error"
    return str(caught.value)


@pytest.mark.parametrize("kind", WRITERS)
def test_an_index_gives_the_stream_and_the_state_of_a_scan_wherever_it_is_copied(
    kind, server, tmp_path, seed
):
    paths = write_shards(kind, tmp_path / "made", noise(210, size=500, seed=seed), 3)
    paths[1] = paths[1].rename(paths[1].with_stem("a b"))
    paths[2].write_bytes(gzip.compress(paths[2].read_bytes()))
    make_index(tmp_path / "made/index", *paths)
    source = getattr(sources, kind)
    options = {"batch_size": 7, "shuffle": True, "seed": seed, "workers": 2}
    with load(source(paths), **options) as loader:
        expected = rows(loader)
        next(iter(loader))
        state = loader.state_dict()
        loader.load_state_dict(state)
        rest = rows(loader)
    assert (len(expected), len(rest)) == (210, 203)

    copy = shutil.copytree(tmp_path / "made", tmp_path / "copy", copy_function=shutil.copy)
    server.files = {path.name: path.read_bytes() for path in copy.iterdir()}
    command("cache", "clear")
    for shards, index in (copy, copy), (server.url, server.url), (copy, server.url), (server.url, copy):
        with load(
            source([f"{shards}/{path.name}" for path in paths], index=f"{index}/index"), **options
        ) as loader:
            assert rows(loader) == expected
            next(iter(loader))
            assert loader.state_dict() == state
            loader.load_state_dict(state)
            assert rows(loader) == rest
    assert not cache_files(kind)


def test_names_warnings_bad_samples_and_filters_are_those_of_a_scan(server, tmp_path, caplog):
    samples = noise(300, size=10)
    server.put(samples, shards=2)
    server.files["1.tar"] = server.files["1.tar"].replace(b"200" + bytes(509), b"2?0" + bytes(509))
    address = f"{server.url}/{{0,1}}.tar"
    index = publish_index(server, address, tmp_path)

    def observe(**option):
        command("cache", "clear")
        source = sources.webdataset(address, missing="drop", **option)
        chosen = sources.filter(source, [("cls", ">", 290)])
        return (
            names(sources.webdataset(address, **option)),
            fault(source, 200),
            read(chosen, workers=2, **SKIPPING),
        )

    keys, error, chosen = observe(index=index)
    assert (keys, chosen) == ([str(id) for id in range(300)], samples[291:])
    assert error.partition("sample 200")[2] == observe()[1].partition("sample 200")[2] != ""

    (path,) = write_shards("tfrecord", tmp_path, samples, 1)
    os.truncate(path, path.stat().st_size - 1)
    assert "1 of 300 samples cannot be read" in command("index", path, "-o", tmp_path / "records").stderr
    said = []
    for option in {"index": tmp_path / "records"}, {}:
        caplog.clear()
        said.append((names(sources.tfrecord(path, **option)), caplog.messages))
    assert said[0] == said[1] and "the file is cut short" in said[0][1][0]


def test_an_open_takes_five_requests_and_a_sample_only_its_own_part_of_the_index(server, tmp_path):
    samples = noise(400, size=10)
    address = server.put(samples, shards=200)
    source = sources.webdataset(address, index=publish_index(server, address, tmp_path))
    with load(source, sampler=[]) as loader:
        # They are for the index's version, header, footer and directory, and the first shard's size.
        assert len(server.requests) <= 5
        assert downloaded(server) == {"index"}
        assert loader.fetch([301])["cls"].tolist() == [301]
    assert downloaded(server) == {"index", "150.tar"}
    ranges = [headers["Range"].removeprefix("bytes=").split("-") for _, headers in server.requests]
    assert sum(int(last) - int(first) for first, last in ranges) < len(server.files["index"]) / 20


def test_the_entries_of_a_batch_are_fetched_together_and_then_its_samples(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    samples = noise(40, size=10)
    address = server.put(samples, shards=40)
    wanted = [10, 18, 26, 34]
    source = sources.webdataset(address, index=publish_index(server, address, tmp_path))
    with load(source, sampler=[]) as loader:
        together = {name: threading.Barrier(4, timeout=60) for name in ("index", "shard")}

        def serve_when_all_have_asked(request):
            if len(server.requests) <= 8:
                together["index" if request.name == "index" else "shard"].wait()
            request.serve()

        server.requests.clear()
        server.behave = serve_when_all_have_asked
        assert loader.fetch(wanted)["cls"].tolist() == wanted
    assert len(server.requests) == 8
    assert not any(barrier.broken for barrier in together.values())


def test_another_list_is_refused_when_the_loader_opens(server, tmp_path):
    paths = write_shards("webdataset", tmp_path, noise(6, size=10), 3)
    index = make_index(tmp_path / "index", *paths[:2])
    server.files = {path.name: path.read_bytes() for path in paths}
    for place in tmp_path, server.url:
        for shards, words in (
            ("{0..2}", "was made for 2 shards, but the list has 3"),
            ("{1,0}", f"was made for a list that has 0.tar where this one has {place}/1.tar"),
            ("{0,2}", f"was made for a list that has 1.tar where this one has {place}/2.tar"),
        ):
            assert f"the index {index} {words}" in refusal(
                sources.webdataset(f"{place}/{shards}.tar", index=index)
            )
    assert "made for the source webdataset, and not for tfrecord" in refusal(
        sources.tfrecord(paths, index=index)
    )


def test_another_size_is_refused(server, tmp_path):
    paths = write_shards("webdataset", tmp_path, noise(4, size=10), 2)
    index = make_index(tmp_path / "index", *paths)
    sound = {path.name: path.read_bytes() for path in paths}
    words = "does not fit the index, since it has 10752 bytes and not 10240"
    remote = sources.webdataset(f"{server.url}/{{0,1}}.tar", index=index)
    server.files = sound | {"0.tar": sound["0.tar"] + bytes(512)}
    assert f"0.tar {words}" in refusal(remote)
    server.files = sound | {"1.tar": sound["1.tar"] + bytes(512)}
    assert f"1.tar {words}" in failure(remote)
    del server.files["1.tar"]
    assert "1.tar: the server answers 404" in failure(remote)
    overwrite(paths[1], 10240, bytes(512))
    assert f"1.tar {words}" in refusal(sources.webdataset(paths, index=index))


@pytest.mark.parametrize("kind", WRITERS)
def test_other_contents_of_the_same_size_are_refused_and_never_skipped(kind, server, tmp_path):
    samples = [{"bin": bytes([id]) * 3000, "cls": id} for id in range(10, 70)]
    (path,) = write_shards(kind, tmp_path, samples, 1)
    index = make_index(tmp_path / "index", path)
    sound = path.read_bytes()
    # The fingerprint covers none of these samples.
    samples[8], samples[9] = samples[9], samples[8]
    WRITERS[kind](path, samples)
    assert path.stat().st_size == len(sound)
    server.files[path.name] = path.read_bytes()
    local, remote = (
        getattr(sources, kind)(f"{place}/{path.name}", index=index) for place in (tmp_path, server.url)
    )
    for source in local, remote:
        assert f"{path.name} does not fit the index {index}, since it has other contents" in failure(source)
    assert cache_files("shards")
    server.files[path.name] = sound
    path.write_bytes(sound)
    assert read(remote) == read(local)


def test_a_changed_byte_or_key_is_refused_also_under_a_python_op_and_in_a_compressed_shard(tmp_path):
    samples = [{"bin": b"value %d" % id, "cls": id} for id in range(10, 40)]
    changed_byte = tar(samples).replace(b"value 15", b"value 51")
    renamed = tar([*samples[:5], samples[5] | {"cls": 51}, *samples[6:]])
    for pack, other in (
        (bytes, changed_byte),
        (bytes, renamed),
        (partial(gzip.compress, compresslevel=0), changed_byte),
    ):
        (path := tmp_path / "a.tar").write_bytes(pack(tar(samples)))
        source = sources.webdataset(path, ["bin"], index=make_index(tmp_path / "index", path))
        path.write_bytes(pack(other))
        assert "has other contents" in failure(source, {"bin": [ops.python(bytes)]})


def test_a_damaged_cut_or_later_index_is_refused(server, tmp_path):
    paths = write_shards("webdataset", tmp_path, noise(4, size=10), 2)
    sound = make_index(tmp_path / "index", *paths).read_bytes()

    def flipped(at):
        return sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]

    for data, words, get_error in (
        (sound[:-1], "is cut short", refusal),
        (sound[:5], "is cut short", refusal),
        (flipped(len(sound) - 30), "is damaged at or after byte", refusal),
        (flipped(len(sound) - 10), "is damaged at or after byte", refusal),
        (
            sound[:8] + b"\2" + sound[9:],
            "has version 2 of the format, and this Stoker reads only version 1",
            refusal,
        ),
        (paths[0].read_bytes(), "is not a file that stoker index has made", refusal),
        (flipped(30), "is damaged at or after byte 16", failure),
    ):
        server.files["index"] = data
        (tmp_path / "index").write_bytes(data)
        for index in tmp_path / "index", f"{server.url}/index":
            assert f"the index {index} {words}" in get_error(sources.webdataset(paths, index=index))
    assert f"index: cannot open {tmp_path}/none" in refusal(
        sources.webdataset(paths, index=tmp_path / "none")
    )
    assert "index must be a path or an address" in refusal(sources.webdataset(paths, index=["a", "b"]))


def test_names_from_a_damaged_index_are_an_error(tmp_path):
    paths = write_shards("webdataset", tmp_path, noise(4, size=10), 2)
    overwrite(make_index(tmp_path / "index", *paths), 30, b"?")
    with pytest.raises(stoker.Error, match="index is damaged at or after byte 16"):
        names(sources.webdataset(paths, index=tmp_path / "index"), sampler=range(4))


def test_compressed_shards_that_the_cache_cannot_hold_are_refused_before_a_download(
    server, tmp_path, monkeypatch
):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "700KiB")
    address = server.put(noise(40), shards=8)
    server.files = {name: gzip.compress(data, 1) for name, data in server.files.items()}
    source = sources.webdataset(address, index=publish_index(server, address, tmp_path))
    assert "read them with sources.stream, store them uncompressed, or raise" in refusal(source)
    assert downloaded(server) == {"index"}


@pytest.mark.parametrize(
    "behave", [partial(Handler.serve, cut=9001), partial(Handler.serve, ranges=False)], ids=["cut", "whole"]
)
def test_an_index_works_on_a_server_that_cuts_replies_or_ignores_ranges(behave, server, tmp_path):
    samples = noise(20)
    address = server.put(samples, shards=2)
    source = sources.webdataset(address, index=publish_index(server, address, tmp_path))
    server.behave = behave
    assert read(source, workers=2, batch_size=5) == samples
