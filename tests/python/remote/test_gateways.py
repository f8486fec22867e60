"""Shards behind proxies, load balancers, rate limits and redirects that are signed for one range."""

import itertools
import random
import socket
import time
from urllib.parse import quote

import pytest
from remote_support import Server, noise, read_tar, tar
from shard_support import load, rows
from support import kill_daemon, refusal

import stoker
from stoker import sources


@pytest.fixture
def nothing_is_kept(monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")


@pytest.mark.parametrize("links", ["tied to a range", "tied, on the same site", "need a range", "work once"])
def test_signed_redirects_are_reused_where_they_can_be(links, server, nothing_is_kept):
    samples = noise(60)
    tickets, spent, resolves = itertools.count(), set(), []
    with Server() as other:
        mirror = server if "same site" in links else other
        mirror.put(samples, shards=2)

        def answer(request):
            asked = request.headers.get("Range", "")
            if "ticket" not in request.query:
                resolves.append(request.name)
                query = f"ticket={next(tickets)}&range={quote(asked)}"
                return request.reply(302, headers={"Location": f"{mirror.url}/{request.name}?{query}"})
            valid = request.query["range"] in ((asked,) if links == "need a range" else (asked, ""))
            if not valid or (links == "work once" and request.query["ticket"] in spent):
                return request.reply(403)
            spent.add(request.query["ticket"])
            request.serve(ranges=bool(asked))

        server.behave = other.behave = answer
        assert read_tar(f"{server.url}/{{0,1}}.tar", batch_size=4, workers=3) == samples
    if links.startswith("tied"):
        # The first of a file's two comes before the server has shown that it ties its links.
        assert sorted(resolves) == ["0.tar", "0.tar", "1.tar", "1.tar"]


@pytest.mark.parametrize("announced", [True, False], ids=["before a 429", "with a 429"])
def test_no_request_is_sent_while_a_rate_limit_lasts(announced, server):
    samples = noise(4)
    early, opens_at = [], []
    limit = {"RateLimit": '"files";r=0;t=1'}

    def limit_once(request):
        if opens_at:
            early.append(time.monotonic() < opens_at[0])
            return request.serve()
        opens_at.append(time.monotonic() + 1)
        request.serve(headers=limit) if announced else request.reply(429, headers=limit)

    server.behave = limit_once
    assert read_tar(server.put(samples)) == samples
    assert early and not any(early)


def test_a_rate_limit_that_outlasts_the_timeout_is_an_error_at_once(server):
    server.behave = lambda request: request.reply(429, headers={"RateLimit": '"files";r=0;t=9000'})
    assert "rate limit lasts for 9000 s; raise timeout" in refusal(sources.webdataset(f"{server.url}/a"))
    assert len(server.requests) == 1


def balance(server, seed, by="request"):
    """Picks one of two replicas at random for each request or connection, or in turn. Their ETags differ."""
    rng, turns = random.Random(seed), itertools.cycle([0, 1])

    def serve(request):
        if by != "connection" or not hasattr(request, "replica"):
            request.replica = next(turns) if by == "turn" else rng.randrange(2)
        request.serve(tag=f"-{request.replica}")

    server.behave = serve


@pytest.mark.parametrize("by", ["request", "connection", "turn"])
def test_replicas_with_their_own_etags_are_read_and_a_real_change_is_noticed(
    by, server, seed, nothing_is_kept
):
    balance(server, seed, by)
    old = noise(40)
    address = server.put(old, shards=4)
    assert read_tar(address, batch_size=4, workers=2) == old
    with load(sources.webdataset(address), sampler=range(40)) as loader:
        server.put([*old[:-1], {"bin": old[-1]["bin"][::-1], "cls": 39}], shards=4)
        with pytest.raises(stoker.QueueKilled, match=r"3\.tar: it has changed since it was opened"):
            rows(loader)


def test_the_bytes_of_replicas_that_differ_are_never_mixed(server, seed, nothing_is_kept):
    old = noise(40)
    # The sizes and the first bytes are the same.
    new = [old[0], *({**sample, "bin": sample["bin"][::-1]} for sample in old[1:])]
    server.files = {"0": tar(old), "1": tar(new)}
    rng = random.Random(seed)

    def serve_either(request):
        request.name = rng.choice("01")
        request.serve(cut=50_000)

    server.behave = serve_either
    assert read_tar(f"{server.url}/a.tar", batch_size=4, workers=2) in (old, new)


def test_a_later_loader_finds_the_replicas_that_its_index_was_made_from(server, seed):
    balance(server, seed)
    samples = noise(64, size=1000)
    address = server.put(samples, shards=32)
    assert read_tar(address) == samples
    server.requests.clear()
    with load(sources.webdataset(address), batch_size=2, restarts=1) as loader:
        batches = iter(loader)
        read = [bytes(data) for data in next(batches)["bin"]]
        kill_daemon()
        read += [bytes(data) for batch in batches for data in batch["bin"]]
    assert read == [sample["bin"] for sample in samples]
    assert {headers["Range"] for _, headers in server.requests} == {"bytes=0-511"}
    changed = [{**sample, "bin": sample["bin"][::-1]} for sample in samples[:2]]
    server.files["0.tar"] = tar(changed)
    assert read_tar(address) == changed + samples[2:]


@pytest.mark.parametrize(
    ("scheme", "status", "advice"),
    [
        ("https", 403, "add the server to no_proxy"),
        ("https", 407, "the proxy's user"),
        ("http", 407, "the proxy's user"),
    ],
)
def test_a_proxy_that_refuses_is_named(scheme, status, advice, server, monkeypatch):
    monkeypatch.setenv(f"{scheme}_proxy", f"http://hush:hush@{server.host}")
    server.behave = lambda request: request.reply(status)
    error = refusal(sources.webdataset(f"{scheme}://data.invalid/a.tar"))
    assert f"the proxy {server.host} in {scheme}_proxy answers {status}" in error
    assert advice in error and "hush" not in error


def test_a_proxy_that_cannot_be_reached_is_named(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("http_proxy", proxy)
        assert f"the proxy {proxy}" in refusal(sources.webdataset(f"{server.url}/a.tar"), timeout=0.3)
