"""`stoker index`."""

import gzip
import json
import os
import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from index_support import downloaded, make_index, write_shards
from remote_support import KEY_ID, SECRET, Handler, noise, tar
from shard_support import read
from support import PROGRAM, command, eventually, gone

from stoker import sources


def error_of(*arguments, **options):
    result = command("index", *arguments, **options)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_data_is_files_a_pattern_or_a_spec_file_and_no_daemon_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = write_shards("tfrecord", tmp_path / "data", noise(6, size=10), 2)
    source = {"kind": "tfrecord", "paths": "data/*", "index": "index"}
    spec = {"source": {"kind": "subset", "source": source, "ids": [1, 2]}, "batch_size": 2}
    Path("spec.json").write_text(json.dumps(spec))
    made = set()
    for data in paths, ["data/{0,1}.tfrecord"], ["spec.json"], ["data/*", "--format", "tfrecord"]:
        Path("index").unlink(missing_ok=True)
        assert command("index", *data, "-o", "index").stdout == "wrote index: 6 samples in 2 shards\n"
        made.add(Path("index").read_bytes())
    assert len(made) == 1
    assert sorted(os.listdir()) == ["data", "index", "spec.json"]
    assert not os.path.exists(os.environ["STOKER_SOCKET"])
    assert "2 samples: none is bad" in command("check", "spec.json").stdout


def test_shards_are_read_in_parallel_and_not_kept(server, tmp_path):
    # One worker's requests never reach from one of these shards into the next, since it takes one at a time.
    address = server.put(noise(3), shards=3)
    together = threading.Barrier(3, timeout=60)

    def serve_when_all_have_asked(request):
        if request.headers["Range"] != "bytes=0-511":
            together.wait()
        request.serve()

    server.behave = serve_when_all_have_asked
    make_index(tmp_path / "index", address, "--workers", "3")
    assert not together.broken
    assert not list(Path(os.environ["STOKER_CACHE_DIR"]).glob("*"))


def test_a_killed_run_shows_progress_leaves_no_index_and_goes_on_where_it_was(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    samples = noise(12)
    address = server.put(samples, shards=6)
    server.behave = lambda request: (
        request.stall()
        if request.name == "4.tar" and request.headers["Range"] != "bytes=0-511"
        else request.serve()
    )
    index = tmp_path / "index"
    arguments = [PROGRAM, "index", address, "-o", index, "--workers", "1"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("4 of 6 shards are done" in line for line in process.stderr)
            indexer = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0]
        finally:
            process.kill()
    eventually(lambda: gone(indexer))
    assert os.listdir(tmp_path) == ["index.stoker-journal"]
    # A kill may also cut the last record short.
    os.truncate(journal := tmp_path / "index.stoker-journal", journal.stat().st_size - 1)
    server.behave = None
    server.requests.clear()
    assert "12 samples in 6 shards, of which 3 had to be read" in command(*arguments[1:]).stdout
    assert downloaded(server) == {"3.tar", "4.tar", "5.tar"}
    assert os.listdir(tmp_path) == ["index"]
    assert index.read_bytes() == make_index(tmp_path / "at once", address).read_bytes()
    assert read(sources.webdataset(address, index=index)) == samples


def test_another_run_reads_only_the_shards_that_are_new_or_changed(server, tmp_path):
    address = server.put(noise(8), shards=4)
    index = make_index(tmp_path / "index", f"{server.url}/{{1..3}}.tar")
    server.files["2.tar"] = gzip.compress(tar(noise(3, seed=1)))
    server.requests.clear()
    make_index(index, address)
    assert downloaded(server) == {"0.tar", "2.tar"}
    assert index.read_bytes() == make_index(tmp_path / "at once", address).read_bytes()


def test_runs_at_the_same_time_take_turns_on_s3(server, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    server.behave = Handler.serve_s3
    samples = noise(8)
    server.put(samples, shards=4)
    server.files = {f"bucket/a b/{name}": data for name, data in server.files.items()}
    arguments = ["s3://bucket/a b/{0..3}.tar", "-o", tmp_path / "index"]
    with ThreadPoolExecutor(3) as pool:
        said = list(pool.map(lambda _: command("index", *arguments, check=True).stdout, range(3)))
    assert sum("of which 0 had to be read" in each for each in said) == 2
    assert os.listdir(tmp_path) == ["index"]
    server.files["bucket/index"] = (tmp_path / "index").read_bytes()
    assert read(sources.webdataset(arguments[0], index="s3://bucket/index")) == samples


def test_a_failure_keeps_the_earlier_index_and_the_shards_that_were_done(tmp_path):
    paths = write_shards("webdataset", tmp_path, noise(3), 3)
    index = make_index(tmp_path / "index", paths[0])
    earlier, sound = index.read_bytes(), paths[2].read_bytes()
    paths[2].write_bytes(sound[:2000])
    assert "2.tar at byte 0: the file is cut short" in error_of(*paths, "-o", index, "--workers", "1")
    paths[2].write_bytes(sound)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    assert "File too large" in error_of(*paths, "-o", index, preexec_fn=limit_file_size)
    assert index.read_bytes() == earlier
    assert "of which 0 had to be read" in command("index", *paths, "-o", index).stdout
    assert sorted(path.name for path in tmp_path.glob("index*")) == ["index"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("1.tar -o 0.tar", "0.tar exists, and is not an index"),
        ("1.tar -o folder", "folder exists, and is not an index"),
        ("1.tar -o none/index", "cannot write none/index"),
        ("1.tar -o s3://bucket/index", "give -o a local file, and then upload that"),
        ("0.tar 2.tar -o index", "cannot open 2.tar"),
        ("0.tar 0.rec -o index", "0.rec is for recordio, but the files before it are for webdataset"),
        ("folder -o index", "folder is not named like a .tar, .tfrecord, .rec or .jsonl file"),
        ("folder/* -o index", "give --format if their names do not show it"),
        ("0.parquet -o index", "0.parquet needs no index file"),
        ("spec.json -o index", "DATA is for the source csv"),
        ("spec[1].json -o index", "DATA is for the source csv"),
        ("0.tar --format tfrecord -o index", "0.tar is not a TFRecord file but a tar archive"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shards("webdataset", tmp_path, noise(2, size=10), 2)
    Path("folder").mkdir()
    for name in "spec.json", "spec[1].json":
        Path(name).write_text('{"source": {"kind": "csv", "paths": "a.csv"}, "batch_size": 1}')
    before = {path: path.stat().st_size for path in tmp_path.rglob("*")}
    assert words in error_of(*arguments.split())
    assert {path: path.stat().st_size for path in tmp_path.rglob("*")} == before
