"""Shards on an HTTP server that misbehaves."""

import itertools
import socket
from functools import partial

import pytest
from remote_support import Handler, Server, noise, read_tar
from shard_support import load, rows
from support import command, kill, refusal

import stoker
from stoker import ops, sources

# A loader that has a sampler reads nothing before its first pass.


@pytest.fixture(autouse=True)
def nothing_is_kept(monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")


FAULTS = {
    "503": lambda request: request.reply(503),
    "429": lambda request: request.reply(429, headers={"Retry-After": "0"}),
    "no reply": lambda request: setattr(request, "close_connection", True),
    "cut": partial(Handler.serve, cut=300),
    "short": partial(Handler.serve, most=300),
    "whole": partial(Handler.serve, ranges=False),
    "stall": Handler.stall,
    "stall in the body": partial(Handler.stall, after=300),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_retried_at_opening_and_at_reading(name, server):
    samples = noise(12)
    turns = itertools.cycle([FAULTS[name], Handler.serve])
    server.behave = lambda request: next(turns)(request)
    assert read_tar(server.put(samples), timeout=1.5 if "stall" in name else 60, capacity=1) == samples
    assert len(server.requests) >= 3


def test_a_reply_that_is_always_cut_goes_on_where_it_stopped(server):
    samples = noise(40)
    server.behave = partial(Handler.serve, cut=50_001)
    assert read_tar(server.put(samples, shards=2), workers=2, batch_size=5) == samples


def test_a_server_that_ignores_ranges_is_scanned_in_one_request_a_shard(server):
    samples = noise(500)
    server.behave = partial(Handler.serve, ranges=False)
    with load(sources.webdataset(server.put(samples, shards=2))) as loader:
        assert len(server.requests) == 4
        assert rows(loader) == samples


@pytest.mark.parametrize(
    ("fault", "words", "chains"),
    [
        ("503", "answers 503. Gave up after", None),
        ("stall", "has stalled. Gave up after", None),
        ("503", "answers 503. Gave up after", {"bin": [ops.python(bytes)]}),
    ],
)
def test_a_lasting_fault_is_an_error_and_never_a_skip(fault, words, chains, server):
    source = sources.webdataset(server.put(noise(12)))
    options = {"sampler": range(12), "on_error": "skip", "max_errors": 100, "restarts": 5, "timeout": 1}
    with load(source, chains, **options) as loader:
        server.behave = FAULTS[fault]
        with pytest.raises(stoker.QueueKilled, match=f"cannot read {server.url}/0.tar: the server {words}"):
            next(iter(loader))


def test_check_ends_at_a_network_fault_and_blames_no_sample(server):
    server.put(noise(12))
    replies = iter([Handler.serve] * 4)
    server.behave = lambda request: next(replies, lambda request: request.reply(403))(request)
    result = command("check", f"{server.url}/0.tar")
    assert "only 0 of 12 samples: none is bad" in result.stdout and "answers 403" in result.stderr


def test_a_port_where_nothing_listens_is_an_error(server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(stoker.SpecError, match=r"onnect.*check the address"):
            read_tar(f"http://127.0.0.1:{deaf.getsockname()[1]}/a.tar", timeout=0.3)


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_a_changed_object_is_noticed_in_a_run_and_at_the_next_open(validator, server, monkeypatch):
    server.behave = partial(Handler.serve, validator=validator)
    old = noise(12)
    # With a validator, the size and the start stay the same.
    new = [*old[:-1], {"bin": old[-1]["bin"][::-1], "cls": 11}] if validator else noise(13)
    address = server.put(old)
    with load(sources.webdataset(address), sampler=range(12), on_error="skip", max_errors=100) as loader:
        server.put(new)
        with pytest.raises(stoker.QueueKilled, match=r"0\.tar: it has changed since it was opened"):
            rows(loader)
    monkeypatch.delenv("STOKER_CACHE_SIZE")
    for samples in old, new:
        assert read_tar(server.put(samples)) == samples


def test_a_redirect_is_remembered_until_it_expires_and_a_circle_ends(server):
    samples = noise(40)
    with Server() as mirror:
        mirror.put(samples)
        tickets = itertools.count()
        valid = set()

        def redirect(request):
            valid.add(ticket := str(next(tickets)))
            request.reply(307, headers={"Location": f"{mirror.url}/0.tar?ticket={ticket}"})

        server.behave = redirect
        mirror.behave = lambda each: each.serve() if each.query["ticket"] in valid else each.reply(403)
        with load(sources.webdataset(f"{server.url}/latest"), batch_size=2, capacity=1) as loader:
            read = []
            for batch in loader:
                read += map(bytes, batch["bin"])
                if batch.step == 10:
                    valid.clear()
        assert read == [sample["bin"] for sample in samples]
        assert len(server.requests) < 0.7 * len(mirror.requests)
    server.behave = lambda request: request.reply(302, headers={"Location": "/again"})
    assert "redirected in a circle" in refusal(sources.webdataset(f"{server.url}/a"))


def test_pages_that_a_dead_worker_was_fetching_are_fetched_by_the_next(server):
    samples = noise(12)
    with load(sources.webdataset(server.put(samples)), sampler=range(12), restarts=1, timeout=4) as loader:
        worker = loader.stats()["workers"][0]["pid"]

        def kill_the_worker(request):
            server.behave = None
            kill(worker)

        server.behave = kill_the_worker
        assert rows(loader) == samples
        assert loader.stats()["restarts"] == 1
