"""Streams from a server that makes up 100,000 shards of 1 GB on demand."""

import collections
import itertools
import re
import tarfile
import threading

import pytest
from remote_support import Handler, noise
from shard_support import read
from stream_support import open_stream
from support import column, memory_kib

import stoker
from stoker import sources

SAMPLE_BYTES = 20 << 10
SAMPLES = 50_000
SHARD_BYTES = SAMPLES * SAMPLE_BYTES + 1024


def made_up_sample(shard, number):
    header = tarfile.TarInfo(f"{shard}-{number}.bin")
    header.size = SAMPLE_BYTES - 512
    return header.tobuf(tarfile.USTAR_FORMAT).ljust(SAMPLE_BYTES, b"x") if number < SAMPLES else bytes(1024)


@pytest.fixture
def sent(server):
    """Makes the server make up shards, and gives the ranges that it has sent of each."""
    ranges = collections.defaultdict(list)
    lock = threading.Lock()

    def behave(request):
        shard = int(request.name.removesuffix(".tar"))
        first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
        numbers = range(first // SAMPLE_BYTES, last // SAMPLE_BYTES + 1)
        body = b"".join(made_up_sample(shard, number) for number in numbers)[first % SAMPLE_BYTES :]
        with lock:
            ranges[shard].append((first, last + 1))
        request.reply(206, body[: last + 1 - first], {"Content-Range": f"bytes {first}-{last}/{SHARD_BYTES}"})

    server.behave = behave
    return ranges


def huge(server, **options):
    shards = sources.webdataset(f"{server.url}/{{000000..099999}}.tar", {"key": "__key__", "bin": "bin"})
    return sources.stream(shards, **options)


def total(ranges):
    return sum(end - first for each in list(ranges.values()) for first, end in each)


def resident_bytes(pid):
    return 1024 * memory_kib(pid, "RssAnon")


def test_the_first_batch_needs_few_bytes_and_memory_stays_flat(server, sent):
    with open_stream(huge(server, buffer="64MiB"), batch_size=64) as loader:
        batches = iter(loader)
        next(batches)
        assert len(sent) <= 65 and total(sent) < 64 << 20
        reader = loader.stats()["readers"][0]["pid"]
        memory = []
        for _ in range(2):
            collections.deque(itertools.islice(batches, 200), 0)
            memory.append((resident_bytes(reader), loader.stats()["ring_bytes"]))
    # Each of those stretches has read 250 MiB.
    assert memory[0][0] < 220 << 20
    assert all(later - earlier < 16 << 20 for earlier, later in zip(*memory, strict=True))


def test_eight_ranks_together_fetch_each_byte_once(server, sent, seed):
    keys = []
    for rank in range(8):
        with open_stream(
            huge(server, buffer="16MiB"), seed=seed, shard=(rank, 8), batch_size=64, steps=20
        ) as loader:
            keys += column(loader, "key")
    assert len(set(keys)) == 8 * 20 * 64
    # Every rank reads the first samples of the first shard, to learn the fields.
    assert max(end for _, end in sent.pop(0)) < 16 << 20
    for ranges in sent.values():
        assert all(earlier[1] == later[0] for earlier, later in itertools.pairwise(sorted(ranges)))
    # Beyond what was used, a lane has its windows and one range, and a ring has a few batches.
    assert total(sent) < len(keys) * SAMPLE_BYTES + (16 << 20) + 64 * (384 << 10) + 8 * 6 * 64 * SAMPLE_BYTES


def test_a_resume_deep_in_the_shards_reads_only_the_windows_again(server, sent, seed):
    source = huge(server, lanes=4, buffer="8MiB")
    with open_stream(source, seed=seed, batch_size=64) as loader:
        batches = iter(loader)
        collections.deque(itertools.islice(batches, 150), 0)
        state = loader.state_dict()
        expected = next(batches)["key"]
    with open_stream(source, seed=seed, batch_size=64) as loader:
        sent.clear()
        loader.load_state_dict(state)
        assert next(iter(loader))["key"] == expected
    assert total(sent) < 32 << 20


@pytest.mark.parametrize("fault", ["cut", "503", "no ranges"])
def test_a_server_s_faults_do_not_change_the_stream(server, fault):
    samples = noise(120)
    address = server.put(samples, shards=2)
    turns = itertools.count()

    def behave(request):
        if fault == "no ranges":
            request.serve(ranges=False)
        elif next(turns) % 3 != 1:
            request.serve()
        else:
            request.serve(cut=30_000) if fault == "cut" else request.reply(503)

    server.behave = behave
    assert read(sources.stream(sources.webdataset(address), lanes=1, buffer="1MiB", repeat=False)) == samples


def test_a_shard_that_the_server_lacks_is_an_error_that_skipping_does_not_hide(server):
    server.put(noise(40), shards=2)
    server.behave = Handler.serve
    source = sources.stream(sources.webdataset(f"{server.url}/{{0..2}}.tar?token=hush"), repeat=False)
    with pytest.raises(stoker.QueueKilled, match=r"/2\.tar: the server answers 404") as caught:
        read(source, on_error="skip")
    assert "hush" not in str(caught.value)


def test_a_server_that_stops_answering_ends_in_an_error_that_names_the_shard(server):
    address = server.put(noise(40), shards=2)
    server.behave = lambda request: request.stall() if request.name == "1.tar" else request.serve()
    with pytest.raises(stoker.QueueKilled, match=r"/1\.tar: the server has stalled"):
        read(sources.stream(sources.webdataset(address), repeat=False), timeout=2)
