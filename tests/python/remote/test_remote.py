"""Shards on an HTTP server that behaves."""

import gzip
import json
import lzma
import os
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
from index_support import WRITERS, publish_index
from remote_support import Server, noise, read_tar
from shard_support import load, read, rows
from support import command, refusal, status

from stoker import ops, sources


@pytest.mark.parametrize("kind", WRITERS)
def test_the_stream_is_that_of_local_files_and_a_state_moves_between_them(kind, server, tmp_path, seed):
    samples = noise(60, size=3000, seed=seed)
    for shard, pack in enumerate([bytes, gzip.compress, lzma.compress, bytes]):
        path = tmp_path / f"{shard:02}"
        WRITERS[kind](path, samples[shard::4])
        server.files[path.name] = pack(path.read_bytes())
    source = getattr(sources, kind)
    options = {"batch_size": 7, "shuffle": True, "seed": seed, "workers": 2}
    with load(source(f"{tmp_path}/{{00..03}}"), **options) as local:
        expected = rows(local)
        next(iter(local))
        state = local.state_dict()
        local.load_state_dict(state)
        rest = rows(local)
    assert (len(expected), len(rest)) == (60, 53)
    with load(source([f"{server.url}/{{00..02}}", tmp_path / "03"]), **options) as remote:
        assert rows(remote) == expected
        remote.load_state_dict(state)
        assert rows(remote) == rest


def test_a_scan_takes_a_few_requests_and_what_it_fetched_is_kept(server):
    samples = noise(600)
    address = server.put(samples, shards=2)
    assert read_tar(address) == samples
    # Each shard has 6 MB: one request for its version, and two for its bytes.
    assert len(server.requests) == 6
    server.requests.clear()
    assert read_tar(address) == samples
    assert [headers["Range"] for _, headers in server.requests] == ["bytes=0-511"] * 2


@pytest.mark.parametrize("budget", [0, 2_000_000])
def test_a_dataset_larger_than_the_budget_is_read_in_joined_ranges(budget, server, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", str(budget))
    samples = noise(512, size=10_000)
    with load(sources.webdataset(server.put(samples, shards=8)), shuffle=True, shuffle_block=32) as loader:
        assert sorted(rows(loader), key=lambda sample: sample["cls"]) == samples
        # Opening takes 16 requests. Then come this epoch's 16 blocks, and the next epoch's as far as the ring
        # reaches.
        assert 16 < len(server.requests) < 100
    kept = sum(
        file.stat().st_size for file in Path(os.environ["STOKER_CACHE_DIR"]).glob("[sw]*-????????????????")
    )
    assert budget / 3 <= kept <= budget


@pytest.mark.parametrize("indexed", [False, True], ids=["scanned", "indexed"])
@pytest.mark.parametrize("chains", [None, {"bin": [ops.python(bytes)]}], ids=["native", "python"])
def test_requests_run_ahead_of_the_worker(chains, indexed, server, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    samples = noise(8)
    address = server.put(samples, shards=8)
    source = sources.webdataset(address, index=publish_index(server, address, tmp_path) if indexed else None)
    with load(source, chains, sampler=range(8)) as loader:
        together = threading.Barrier(8, timeout=60)
        arrivals = iter(range(8))

        def serve_when_all_have_asked(request):
            if request.name.endswith(".tar") and next(arrivals, None) is not None:
                together.wait()
            request.serve()

        server.behave = serve_when_all_have_asked
        assert rows(loader) == samples
    assert not together.broken


def test_a_damaged_copy_in_the_cache_is_fetched_again(server):
    samples = noise(20)
    address = server.put(samples)
    read_tar(address)
    (kept,) = Path(os.environ["STOKER_CACHE_DIR"]).glob("shards-*")
    data = bytearray(kept.read_bytes())
    data[50_000:200_000] = b"x" * 150_000
    kept.write_bytes(data)
    assert read_tar(address) == samples


def test_a_mix_and_python_ops_read_addresses(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    server.put(noise(40), shards=2)
    for name, data in server.files.items():
        (tmp_path / name).write_bytes(data)

    def mixed(location):
        return sources.mix([sources.webdataset(f"{location}/{shard}.tar") for shard in (0, 1)], [1, 2], 30)

    expected = read(mixed(tmp_path))
    assert read(mixed(server.url), workers=2) == expected
    assert read(mixed(server.url), {"bin": [ops.python(bytes)]}, workers=2) == expected


def test_the_commands_take_an_address(server):
    server.put(noise(70, size=100))
    address = f"{server.url}/0.tar?name=a.csv"
    assert "70 samples: none is bad" in command("check", address).stdout
    assert "cls" in command("peek", address, check=True).stdout
    assert (
        json.loads(command("bench", address, "--seconds", "0.1", "--json").stdout)["samples_per_second"] > 0
    )
    assert "is an address, but not of a .tar" in command("peek", f"{server.url}/a.csv").stderr


def test_what_cannot_be_read_from_an_address_is_refused_without_a_request(server):
    address = f"{server.url}/a"
    for source in (
        sources.csv(address),
        sources.idx(address),
        sources.image_folder(address),
        sources.libsvm(address),
        sources.npy({"x": address}),
        sources.tokens([address], 8),
    ):
        readers = "webdataset, tfrecord, recordio, jsonl, parquet and arrow"
        assert f"{address} is an address, which only {readers} read" in refusal(source)
    assert "needs S3: use braces" in refusal(sources.webdataset(f"{address}*.tar"))
    assert "as text, not as a Path" in refusal(sources.webdataset(Path(address)))
    assert "give an http://, https://, s3:// or hf://" in refusal(
        sources.webdataset(f"ftp://{server.host}/a")
    )
    assert not server.requests


def test_a_missing_empty_or_mistaken_file_is_named(server):
    server.files = {"empty": b"", "page": b"<html>Please log in</html>"}
    assert f"{server.url}/none: the server answers 404" in refusal(sources.tfrecord(f"{server.url}/none"))
    assert "empty: it is empty" in refusal(sources.tfrecord(f"{server.url}/empty"))
    assert "but an HTML page" in refusal(sources.tfrecord(f"{server.url}/page"))


def test_only_workers_that_read_an_address_load_libcurl_and_no_template_keeps_a_thread(server, tmp_path):
    server.put(noise(3))
    (tmp_path / "0.tar").write_bytes(server.files["0.tar"])
    for location in tmp_path, f"http://localhost:{server.server_address[1]}":
        with load(sources.webdataset(f"{location}/0.tar")) as loader:
            rows(loader)
            worker, daemon = loader.stats()["workers"][0]["pid"], status()["pid"]
            assert ("libcurl" in Path(f"/proc/{worker}/maps").read_text()) == (location != tmp_path)
            children = Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split()
            template = children[children.index(str(worker)) - 1]
            assert len(os.listdir(f"/proc/{template}/task")) == 1


def test_a_certificate_is_checked_and_a_redirect_may_not_drop_it(server, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    samples = noise(10)
    with Server(tls) as secure:
        source = sources.webdataset(secure.put(samples))
        assert "certificate in CURL_CA_BUNDLE" in refusal(source)
        monkeypatch.setenv("AWS_ENDPOINT_URL", secure.url)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
        secure.files["bucket/a"] = secure.files["0.tar"]
        assert read_tar("s3://bucket/a") == samples
        monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
        assert read(source) == samples
        secure.behave = lambda request: request.reply(302, headers={"Location": f"{server.url}/0.tar"})
        assert "redirected to an address that is not https://" in refusal(source)
    assert not server.requests
