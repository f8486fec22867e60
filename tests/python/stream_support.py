"""Helpers for the tests of streams."""

import itertools
import json

from support import column
from test_webdataset import write_tar

import stoker
from stoker import sources

SMALL = {"lanes": 8, "buffer": "128KiB"}
"""With these options, each of a lane's windows has a few samples."""


def write_shards(folder, sizes, first=0):
    """Writes a tar for each size, and returns their paths. The samples are numbered across the shards."""
    folder.mkdir(exist_ok=True)
    numbers = itertools.count(first)
    return [
        write_tar(
            folder / f"{shard:03}.tar",
            [member for number in itertools.islice(numbers, size) for member in members(number, shard)],
        )
        for shard, size in enumerate(sizes)
    ]


def members(number, shard=0):
    return [
        (f"{number}.id", b"%d" % number),
        (f"{number}.json", json.dumps({"shard": shard, "third": number % 3}).encode()),
        (f"{number}.txt", b"text of %d" % number),
    ]


def numbered(paths, fields=("id",), **options):
    return sources.stream(sources.webdataset(paths, fields), **options)


def open_stream(source, ops=None, **options):
    return stoker.Loader(source, ops, **{"batch_size": 8, "workers": 1, "shuffle": True, **options})


def take(loader, count=None):
    """Returns the field "id" of a pass's first batches, or of all."""
    return column(itertools.islice(loader, count), "id")


def first_ids(source, count=None, **options):
    with open_stream(source, **options) as loader:
        return take(loader, count)
