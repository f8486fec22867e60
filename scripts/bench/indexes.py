"""Measures the open of many WebDataset shards over HTTP, with an index file and a delay on every request.

The shards are hard links to one file, so they take little room. Their index is as large as that of so many
different shards. It writes to the temporary directory.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from python_loaders import WORKERS, private_daemon
from remote import serving, spread
from shards import write_tar

import stoker
from stoker import sources

BATCH = 256
STEPS = 20


def write_dataset(folder: Path, shards: int, samples: int) -> str:
    """Writes the shards and their index, and returns the pattern of the shards' names."""
    write_tar(folder / "00000.tar", ((bytes(100), id) for id in range(samples)))
    for shard in range(1, shards):
        os.link(folder / "00000.tar", folder / f"{shard:05}.tar")
    pattern = f"{{00000..{shards - 1:05}}}.tar"
    program = Path(stoker.__file__).parent / "bin/stoker"
    start = time.perf_counter()
    subprocess.run([program, "index", folder / pattern, "-o", folder / "index"], check=True)
    seconds, size = time.perf_counter() - start, (folder / "index").stat().st_size
    print(f"stoker index took {seconds:.0f} s on the disk, and the index has {size / 1e6:,.0f} MB.")
    return pattern


def turn(source: sources.Source) -> tuple[float, float, float]:
    """Returns the seconds until the loader is open and until its first batch, and the samples a second."""
    with private_daemon():
        start = time.perf_counter()
        with stoker.Loader(source, batch_size=BATCH, shuffle=True, workers=WORKERS) as loader:
            opened = time.perf_counter()
            batches = iter(loader)
            next(batches)
            first = time.perf_counter()
            for _ in range(STEPS - 1):
                next(batches)
            return opened - start, first - start, STEPS * BATCH / (time.perf_counter() - opened)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=10_000, help="in the dataset (default: 10000)")
    parser.add_argument("--samples", type=int, default=1000, help="in each shard (default: 1000)")
    parser.add_argument("--delay", type=float, default=0.05, help="seconds a request (default: 0.05)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each figure (default: 5)")
    arguments = parser.parse_args()
    if min(arguments.shards, arguments.rounds) < 1 or arguments.shards * arguments.samples < STEPS * BATCH:
        parser.error(f"it needs a shard, a round, and {STEPS * BATCH} samples at least")

    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as scratch:
        pattern = write_dataset(Path(scratch), arguments.shards, arguments.samples)
        with serving(Path(scratch), arguments.delay) as url:
            print(f"Median (range) of {arguments.rounds} rounds, each with a new daemon and an empty cache.")
            for place, index in ("on the server", f"{url}/index"), ("on the disk", f"{scratch}/index"):
                source = sources.webdataset(f"{url}/{pattern}", index=index)
                opening, first, rate = map(
                    list, zip(*(turn(source) for _ in range(arguments.rounds)), strict=True)
                )
                print(f"With the index {place}, the open takes {spread(opening, '.2f')} s,")
                print(f"  the first batch comes after {spread(first, '.2f')} s,")
                print(f"  and the first {STEPS} batches give {spread(rate, ',.0f')} samples/s.")


if __name__ == "__main__":
    main()
