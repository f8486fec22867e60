"""A list of shards that changes reuses what the cache directory knows of each shard."""

import gzip
import os
from pathlib import Path

import pytest
from index_support import WRITERS, downloaded, write_shards
from remote_support import noise, read_tar, tar
from shard_support import load, overwrite, read, rows
from support import command

from stoker import sources


def stream_and_state(source):
    with load(source, shuffle=True, seed=1, batch_size=7) as loader:
        return rows(loader), loader.state_dict()


@pytest.mark.parametrize("kind", WRITERS)
def test_only_an_added_or_changed_shard_is_scanned(kind, server, tmp_path):
    paths = write_shards(kind, tmp_path, noise(280, size=300), 4)
    server.files = {path.name: path.read_bytes() for path in paths}
    server.files[paths[1].name] = gzip.compress(paths[1].read_bytes())
    addresses = [f"{server.url}/{path.name}" for path in paths]
    source = getattr(sources, kind)

    def scanned(addresses):
        server.requests.clear()
        load(source(addresses), sampler=[]).close()
        return downloaded(server)

    assert len(scanned(addresses[1:3])) == 2
    assert scanned(addresses[1:]) == {paths[3].name}
    assert scanned(addresses) == {paths[0].name}
    assert scanned(addresses[::-2]) == set()
    server.files[paths[2].name] = paths[0].read_bytes()
    assert scanned(addresses) == {paths[2].name}
    # The pages that each scan has fetched are all still there.
    server.requests.clear()
    reused = stream_and_state(source(addresses))
    assert downloaded(server) == set()
    command("cache", "clear")
    assert stream_and_state(source(addresses)) == reused


def test_a_local_shard_is_not_scanned_again_for_a_longer_list(tmp_path):
    samples = noise(4, size=10)
    paths = write_shards("webdataset", tmp_path, samples, 2)
    assert read_tar(paths[0]) == samples[:2]
    # A scan would refuse this header, but a read does not look at it.
    before = paths[0].stat()
    overwrite(paths[0], 0, b"?")
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_tar(paths) == samples


def test_a_shard_whose_part_of_an_earlier_index_is_damaged_is_scanned_again(server):
    samples = noise(6, size=10)
    address = server.put(samples, shards=3)
    read_tar(f"{server.url}/{{0,1}}.tar")
    (earlier,) = Path(os.environ["STOKER_CACHE_DIR"]).glob(f"webdataset-{'?' * 16}")
    overwrite(earlier, 512 + 30, b"?")
    server.requests.clear()
    assert read_tar(address) == samples
    assert downloaded(server) == {"0.tar", "2.tar"}


def test_the_pages_of_other_shards_make_way_in_a_full_cache(server, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "2MB")
    for seed in range(3):
        samples = noise(40, seed=seed)
        server.files["a.tar"] = tar(samples)
        for _ in range(2):
            server.requests.clear()
            assert read(sources.webdataset(f"{server.url}/a.tar")) == samples
            command("stop", check=True)
        assert downloaded(server) == set()
