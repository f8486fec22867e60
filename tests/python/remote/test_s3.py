"""Shards on S3: on a server that checks signatures as AWS documents them, and on SeaweedFS."""

import contextlib
import json
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from remote_support import KEY_ID, SECRET, TOKEN, Handler, isolate, noise, read_tar, tar
from shard_support import load, rows
from support import eventually, refusal

import stoker
from stoker import ops, sources

ODD_KEYS = [
    "a b+c=d/1&2.tar",
    "a b+c=d/50%.tar",
    "a b+c=d/x[1].tar",
    "a b+c=d/~(!)#@:,.tar",
    "a b+c=d/é猫.tar",
]


def set_keys(monkeypatch, secret=SECRET):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)


def check_bucket(put, monkeypatch):
    samples = noise(len(ODD_KEYS))
    for key, sample in zip(ODD_KEYS, samples, strict=True):
        put(key, tar([sample]))
    for key in "a b+c=d/.hidden.tar", "a b+c=d/deeper/1.tar", "a b+c=d/notes.txt":
        put(key, b"no tar")
    assert "no credentials were found" in refusal(sources.webdataset("s3://data/*.tar"))
    set_keys(monkeypatch, "wrong")
    assert "check the AWS credentials" in refusal(sources.webdataset(f"s3://data/{ODD_KEYS[0]}"))
    set_keys(monkeypatch)
    for paths in "s3://data/a b+c=d/*.tar", "s3://data/a*/*.t?r", [f"s3://data/{key}" for key in ODD_KEYS]:
        assert read_tar(paths) == samples
    # A Python worker may have loaded another libcurl, its interpreter's.
    assert read_tar("s3://data/a b+c=d/*.tar", ops={"bin": [ops.python(bytes)]}) == samples
    assert "no file matches s3://data/z*" in refusal(sources.webdataset("s3://data/z*"))
    assert "answers 404" in refusal(sources.webdataset("s3://data/z"))
    assert "is a folder" in refusal(sources.webdataset("s3://data/a/"))


def test_odd_keys_are_signed_and_listed_over_pages(server, monkeypatch):
    server.behave = Handler.serve_s3
    monkeypatch.setenv("AWS_SESSION_TOKEN", TOKEN)
    check_bucket(lambda key, data: server.files.update({f"data/{key}": data}), monkeypatch)
    assert server.requests[-1][1]["x-amz-security-token"] == TOKEN


def test_a_profile_gives_keys_and_region_whatever_other_profiles_hold(server, tmp_path, monkeypatch):
    samples = noise(2)
    server.files["data/a"] = tar(samples)
    assert read_tar("s3://data/a") == samples
    assert "Authorization" not in server.requests[-1][1]
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        f"[lab]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
    )
    (tmp_path / ".aws/config").write_text(
        "[profile lab]\nregion = eu-west-3\n[profile work]\nnote = one line\n  and another\n"
    )
    server.behave = Handler.serve_s3
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert read_tar("s3://data/a") == samples
    assert "/eu-west-3/s3/" in server.requests[-1][1]["Authorization"]
    server.behave = lambda request: request.reply(301, headers={"x-amz-bucket-region": "us-west-2"})
    assert "set AWS_REGION=us-west-2" in refusal(sources.webdataset("s3://data/a"))


def test_the_virtual_addressing_style_puts_the_bucket_in_the_host(server, tmp_path, monkeypatch):
    samples = noise(2)
    server.files["a.tar"] = tar(samples)
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text("[default]\ns3 =\n  addressing_style = virtual\n")
    set_keys(monkeypatch)
    # The server is its own proxy, so no name is looked up.
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://store.invalid:80")

    def serve_as_proxy(request):
        request.name = urlsplit(request.path).path[1:]
        request.serve_s3()

    server.behave = serve_as_proxy
    assert read_tar("s3://data/*.tar") == samples
    assert {headers["Host"] for _, headers in server.requests} == {"data.store.invalid"}
    (tmp_path / ".aws/config").write_text("[default]\ns3 =\n  addressing_style = host\n")
    assert "must be virtual, path or auto" in refusal(sources.webdataset("s3://data/a.tar"))


def test_a_requester_pays_only_after_agreeing_to(server, monkeypatch):
    samples = noise(2)
    server.files["data/a.tar"] = tar(samples)
    set_keys(monkeypatch)

    def serve_payers(request):
        if request.headers["x-amz-request-payer"] == "requester":
            return request.serve_s3()
        request.reply(403, b"<Error><Code>AccessDenied</Code></Error>")

    server.behave = serve_payers
    assert "set AWS_REQUEST_PAYER=requester" in refusal(sources.webdataset("s3://data/a.tar"))
    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    assert read_tar("s3://data/*.tar") == samples


def test_a_listing_that_never_ends_is_an_error(server):
    page = (
        "<ListBucketResult><IsTruncated>true</IsTruncated>"
        "<NextContinuationToken>a</NextContinuationToken></ListBucketResult>"
    )
    server.behave = lambda request: request.reply(200, page.encode())
    assert "does not lead to its next page" in refusal(sources.webdataset("s3://data/*"))


@pytest.fixture
def seaweed(tmp_path, monkeypatch):
    """Gives a function that puts an object in the bucket "data"."""
    weed = shutil.which("weed", path=Path(__file__).parents[3] / "build/seaweedfs/bin") or shutil.which(
        "weed"
    )
    if not weed:
        pytest.skip("it needs SeaweedFS, which scripts/test --all installs where there is micromamba")
    isolate(monkeypatch, tmp_path)
    with contextlib.ExitStack() as held:
        ports = {
            f"{part}.port{kind}": held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
    user = {"name": "a", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}], "actions": ["Admin"]}
    (tmp_path / "users.json").write_text(json.dumps({"identities": [user]}))
    options = "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64"
    options += (
        " -s3 -s3.config=users.json -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
    )
    arguments = [weed, "server", *options.split(), *(f"-{name}={port}" for name, port in ports.items())]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")

    def put(key, data):
        url = f"http://127.0.0.1:{ports['filer.port']}/buckets/data/{quote(key)}"
        urllib.request.build_opener().open(
            urllib.request.Request(url, data, method="PUT"), timeout=60
        ).close()

    def ready():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
            put("ready", bytes(10_000))
            return True

    with subprocess.Popen(arguments, cwd=tmp_path) as process:
        try:
            eventually(ready)
            yield put
        finally:
            process.kill()


@pytest.mark.slow
def test_a_real_server_accepts_the_signatures_and_its_listing_is_paged(seaweed, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    check_bucket(seaweed, monkeypatch)
    samples = noise(1100, size=100)
    for sample in samples:
        seaweed(f"many/{sample['cls']:04}.tar", tar([sample]))
    assert read_tar("s3://data/many/*.tar") == samples
    large = noise(600)
    seaweed("large.tar", tar(large))
    assert read_tar("s3://data/large.tar", workers=2) == large
    for paths, expected in ("s3://data/many/*.tar", samples), ("s3://data/large.tar", large):
        with load(sources.stream(sources.webdataset(paths), lanes=1, repeat=False)) as loader:
            assert rows(loader) == expected
    with load(sources.webdataset("s3://data/large.tar")) as loader:
        seaweed("large.tar", tar(large[::-1]))
        with pytest.raises(stoker.QueueKilled, match="has changed since it was opened"):
            rows(loader)
