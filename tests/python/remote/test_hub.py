"""Shards on a server that answers as the Hugging Face Hub does, and redirects to a second one."""

import hashlib
import json
import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from remote_support import Server, noise, read_tar, tar
from shard_support import load, read, rows
from support import command, refusal

import stoker
from stoker import sources

DATASET = "hf://datasets/lab/photos"
TOKEN = "hf_hush"


class Hub:
    """Holds the dataset lab/photos. `revisions` maps each revision to its files."""

    def __init__(self, server, downloads):
        self.server, self.downloads = server, downloads
        self.revisions = {"main": {}}
        self.files = self.revisions["main"]
        self.access = "public"
        self.link_site = server.url
        server.behave, downloads.behave = self.answer, self.download

    def answer(self, request):
        route = r"(?:/api)?/datasets/([^/]+/[^/]+)/(tree|resolve)/([^/]+)/?(.*)"
        dataset, action, revision, path = map(
            unquote, re.fullmatch(route, request.path.split("?")[0]).groups()
        )
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and not token.startswith("hf_"):
            return request.reply(
                401, headers={"X-Error-Message": "Invalid credentials in Authorization header"}
            )
        if dataset != "lab/photos" or (self.access == "private" and token != TOKEN):
            return (
                request.reply(404, headers={"X-Error-Code": "RepoNotFound"}) if token else request.reply(401)
            )
        if self.access == "gated" and token != TOKEN and action == "resolve":
            return request.reply(403 if token else 401, headers={"X-Error-Code": "GatedRepo"})
        if (files := self.revisions.get(revision)) is None:
            return request.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if not any(f"{name}/".startswith(f"{path}/") or not path for name in files):
            return request.reply(404, headers={"X-Error-Code": "EntryNotFound"})
        self.list(request, files, path) if action == "tree" else self.resolve(request, files[path])

    def list(self, request, files, folder):
        below = {str(path) for name in files for path in (Path(name), *Path(name).parents[:-1])}
        inside = re.escape(f"{folder}/" if folder else "") + (
            ".+" if request.query["recursive"].lower() == "true" else "[^/]+"
        )
        paths = sorted((path for path in below if re.fullmatch(inside, path)), reverse=True)
        start = int(request.query.get("cursor", 0))
        link = f'<{self.link_site}{request.path.split("&cursor")[0]}&cursor={start + 2}>; rel="next"'
        page = [
            {"type": "file" if path in files else "directory", "path": path, "oid": "0", "size": 1}
            for path in paths[start : start + 2]
        ]
        request.reply(200, json.dumps(page).encode(), {"Link": link} if paths[start + 2 :] else {})

    def resolve(self, request, data):
        digest = hashlib.sha256(data).hexdigest()
        self.downloads.files[digest] = data
        location = (
            f"{self.downloads.url}/{digest}?Signature=hush&range={quote(request.headers.get('Range', ''))}"
        )
        request.reply(302, headers={"Location": location, "X-Linked-Etag": f'"{digest}"'})

    def download(self, request):
        """A link that was got with a range serves only that range. The ETags vary."""
        if request.query["range"] not in ("", request.headers["Range"]):
            return request.reply(403)
        request.serve(tag=id(request.headers))

    def put(self, *paths):
        """Adds a shard of one sample at each path, and returns the samples."""
        samples = noise(len(paths), size=100)
        self.files |= {path: tar([sample]) for path, sample in zip(paths, samples, strict=True)}
        return samples


@pytest.fixture
def hub(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
    with Server() as downloads:
        yield Hub(server, downloads)


def test_globs_are_listed_over_pages(hub):
    paths = ["0.tar", "a b/1.tar", "a b/50%#@猫.tar", "a b/c/3.tar", "a b/x[1].tar", "a c/5.tar"]
    samples = hub.put(*paths, "a b/.hidden.tar", ".git/7.tar", "a b/notes.txt")
    for glob, expected in {
        "*.tar": [0],
        "a b/*.t?r": [1, 2, 4],
        "a*/[0-9].tar": [1, 5],
        "**/*.tar": range(6),
        "a b/c/**": [3],
        "a b/x[1].tar": [4],
        "a {b/1,c/5}.tar": [1, 5],
    }.items():
        assert read_tar(f"{DATASET}/{glob}") == [samples[index] for index in expected], glob
    assert f"no file matches {DATASET}/*.rec" in refusal(sources.recordio(f"{DATASET}/*.rec"))
    assert "1 sample" in command("check", f"{DATASET}/a c/*.tar").stdout


def test_a_revision_is_read_and_listed(hub):
    old, new = noise(2), noise(3)
    hub.files["a.tar"] = tar(new)
    hub.revisions |= {name: {"a.tar": tar(old)} for name in ("v1", "my/branch", "refs/pr/1")}
    for address in "@v1/a.tar", "@my%2Fbranch/*.tar", "@refs/pr/1/*.tar":
        assert read_tar(DATASET + address) == old
    assert read_tar(f"{DATASET}/a.tar") == new


def test_each_file_is_resolved_once_and_a_change_is_noticed(hub, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    samples = noise(60)
    hub.files |= {"0.tar": tar(samples[:30]), "1.tar": tar(samples[30:])}
    source = sources.webdataset(f"{DATASET}/{{0,1}}.tar")
    assert read(source, batch_size=2, workers=3) == samples
    assert len(hub.server.requests) == 2 and len(hub.downloads.requests) > 4
    with load(source, sampler=range(60)) as loader:
        hub.files["1.tar"] = tar(samples[:29:-1])
        hub.downloads.files.clear()
        with pytest.raises(stoker.QueueKilled, match=f"{DATASET}/1.tar: it has changed"):
            rows(loader)


def test_a_stream_resolves_each_file_once(hub):
    samples = hub.put(*(f"{shard}.tar" for shard in range(4)))
    with load(
        sources.stream(sources.webdataset(f"{DATASET}/{{0..3}}.tar"), lanes=4), steps=3, batch_size=4
    ) as loader:
        assert sorted(rows(loader), key=samples.index) == sorted(samples * 3, key=samples.index)
    assert len(hub.server.requests) == 4


def test_a_mirror_that_serves_files_itself_is_asked_for_ranges(hub):
    samples = noise(20)
    hub.server.files["datasets/lab/photos/resolve/main/a.tar"] = tar(samples)
    hub.server.behave = lambda request: request.serve(ranges="Range" in request.headers)
    assert read_tar(f"{DATASET}/a.tar") == samples
    assert ["Range" in headers for _, headers in hub.server.requests] == [False, True, True]


@pytest.mark.parametrize("place", ["HF_TOKEN", ".cache/huggingface/token", "HF_HOME", "HF_TOKEN_PATH"])
def test_the_token_goes_only_to_the_endpoint_and_shows_nowhere(place, hub, tmp_path, monkeypatch, capfd):
    samples = hub.put("0.tar", "1.tar", "2.tar")
    hub.access, hub.link_site = "private", hub.downloads.url
    file = tmp_path / (place if "/" in place else "elsewhere/token")
    file.parent.mkdir(parents=True)
    file.write_text(f"{TOKEN}\r\n")
    if value := {"HF_TOKEN": TOKEN, "HF_HOME": file.parent, "HF_TOKEN_PATH": file}.get(place):
        monkeypatch.setenv(place, str(value))
    with load(sources.webdataset(f"{DATASET}/*.tar")) as loader:
        assert rows(loader) == samples
        said = [command("status", "--json").stdout, *capfd.readouterr()]
    files = [file for file in Path(os.environ["STOKER_SOCKET"]).parent.rglob("*") if file.is_file()]
    assert not any("hush" in text for text in [*said, *(file.read_text("latin-1") for file in files)])
    assert not any(TOKEN in f"{path} {headers}" for path, headers in hub.downloads.requests)


def test_a_refusal_says_what_is_wrong(hub, monkeypatch):
    hub.put("a.tar")

    def error(address=f"{DATASET}/a.tar"):
        text = refusal(sources.webdataset(address))
        assert address in text and "hush" not in text
        return text

    assert "no such file or folder" in error(f"{DATASET}/b.tar")
    assert "no such file or folder" in error(f"{DATASET}/b/*.tar")
    assert "no such branch, tag or commit" in error(f"{DATASET}@v9/*.tar")
    assert "does not exist, or is private: check its name, and set HF_TOKEN" in error(
        "hf://datasets/lab/none/*.tar"
    )
    hub.access = "gated"
    assert "is gated, so ask for access on its page, and set HF_TOKEN" in error()
    monkeypatch.setenv("HF_TOKEN", "hf_hush_other")
    assert "check that the token in HF_TOKEN may read gated datasets" in error()
    hub.access = "private"
    assert "is private: check its name, and that the token in HF_TOKEN may read it" in error()
    monkeypatch.setenv("HF_TOKEN", "hush")
    assert "the token in HF_TOKEN is not valid" in error()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.downloads.behave = lambda request: request.reply(403)
    assert f"answers 403 after a redirect to {hub.downloads.url}" in error()
    hub.server.behave = lambda request: request.reply(200, b"<html>")
    assert "is not one of the Hub's: check HF_ENDPOINT" in error(f"{DATASET}/*.tar")
    hub.server.behave = lambda request: request.reply(200, b"[]", {"Link": f'<{request.path}>; rel="next"'})
    assert "does not lead to its next page" in error(f"{DATASET}/*.tar")
    monkeypatch.setenv("HF_TOKEN", "hf_hush hush")
    assert "the token in HF_TOKEN has a space" in refusal(sources.webdataset(f"{DATASET}/a.tar"))
