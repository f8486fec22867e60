"""Credentials go to their own server, and nowhere else. Each of them has "hush" in it."""

import base64
import gzip
import json
import os
from pathlib import Path

import pytest
from remote_support import KEY_ID, SECRET, TOKEN, Handler, Server, noise, read_tar, tar
from shard_support import load, rows
from support import command, refusal

import stoker
from stoker import sources


@pytest.fixture(autouse=True)
def keys(server, monkeypatch):
    for name, value in ("ACCESS_KEY_ID", KEY_ID), ("SECRET_ACCESS_KEY", SECRET), ("SESSION_TOKEN", TOKEN):
        monkeypatch.setenv(f"AWS_{name}", value)


def test_credentials_show_nowhere(server, tmp_path, monkeypatch, capfd, caplog):
    samples = noise(4)
    server.files = {"b/0.tar": tar(samples), "b/1.tar": gzip.compress(tar(samples))}
    web = f"http://hushuser:hush%2Fword@{server.host}/b/{{0..1}}.tar?X-Amz-Signature=hush/sign"
    said = []
    for address, behave in (web, Handler.serve), ("s3://b/*.tar", Handler.serve_s3):
        server.behave = behave
        source = sources.webdataset(address)
        with load(source) as loader:
            assert rows(loader) == samples * 2
            said += [json.dumps([loader.state_dict(), loader.stats()])]
            said += [command(*words).stdout for words in (["status"], ["metrics"], ["cache"])]
        with monkeypatch.context() as patch:
            patch.setenv("STOKER_CACHE_SIZE", "0")
            with load(
                sources.webdataset(address.replace("{0..1}", "0").replace("*", "0")), sampler=[0]
            ) as loader:
                server.behave = lambda each: each.reply(403, f"{each.path} {each.headers}".encode())
                with pytest.raises(stoker.QueueKilled, match="answers 403") as caught:
                    rows(loader)
                said += [str(caught.value), command("status", "--json").stdout]
        said += [refusal(source), command("check", address).stderr]
    assert server.requests[0][0].endswith("?X-Amz-Signature=hush/sign")
    assert (
        server.requests[0][1]["Authorization"] == "Basic " + base64.b64encode(b"hushuser:hush/word").decode()
    )

    (tmp_path / "cut.json").write_text('{"source": {"paths": "' + web)
    said += [command("peek", path).stderr for path in (tmp_path / "cut.json", web.replace(".tar", ".csv"))]
    for source in (
        sources.csv(web),
        sources.webdataset([web, 5]),
        sources.webdataset(Path(web)),
        sources.webdataset(web.replace("%2F", "/")),
        sources.webdataset(web.replace("0..1", "1..0")),
        sources.webdataset(f"s3://{KEY_ID}:{SECRET}@b/0.tar"),
    ):
        said.append(refusal(source))
    command("stop")
    files = [file for file in Path(os.environ["STOKER_SOCKET"]).parent.rglob("*") if file.is_file()]
    kinds = {file.name.split("-")[0] for file in files} | {file.suffix for file in files}
    assert kinds >= {"shards", "inflated", "webdataset", ".log"}
    said += [*capfd.readouterr(), caplog.text, *(file.read_text("latin-1") for file in files)]
    assert [text[:300] for text in said if "hush" in text.lower()] == []
    assert f"http://{server.host}/b/" in said[1]


def test_a_redirect_takes_credentials_only_to_the_same_site(server):
    samples = noise(4)
    with Server() as other:
        other.put(samples)
        locations = {"b/first": "/b/second", "b/second": f"{other.url}/0.tar"}
        server.behave = lambda request: request.reply(302, headers={"Location": locations[request.name]})
        for address in f"http://hush:hush@{server.host}/b/first?token=hush", "s3://b/first":
            assert read_tar(address) == samples
    assert all("Authorization" in headers for _, headers in server.requests)
    for path, headers in other.requests:
        assert "Authorization" not in headers and "hush" not in f"{path} {headers}".lower()


def test_the_cache_outlives_a_signature_but_tells_other_queries_apart(server):
    old = noise(4)
    new = [*old[:-1], {"bin": old[-1]["bin"][::-1], "cls": 3}]
    server.behave = lambda request: request.serve(validator=None)
    server.put(old)
    assert read_tar(f"{server.url}/0.tar?id=1&X-Amz-Signature=a") == old
    server.requests.clear()
    assert read_tar(f"{server.url}/0.tar?id=1&X-Amz-Signature=b") == old
    assert len(server.requests) == 1
    server.put(new)
    assert read_tar(f"{server.url}/0.tar?id=2&X-Amz-Signature=b") == new
