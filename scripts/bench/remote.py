"""Measures WebDataset shards over HTTP, with a delay on every request, beside the same files on disk.

A turn is one whole epoch of the training recipe, with the wait for its first batch. The server is on
loopback, and so takes some of the workers' CPUs. It writes to the temporary directory.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import multiprocessing
import os
import re
import socket
import socketserver
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_loaders import WORKERS, private_daemon
from shards import BATCH, SHARDS, TRAINING_OPS, distinct_samples, shard_paths, write_tar

import stoker
from stoker import sources


@contextlib.contextmanager
def serving(folder: Path, delay: float) -> Iterator[str]:
    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with contextlib.suppress(OSError):
                while lines := list(itertools.takewhile(bytes.strip, self.rfile)):
                    time.sleep(delay)
                    self.answer(b"".join(lines).decode())

        def answer(self, request: str) -> None:
            method, target = request.split()[:2]
            path = folder / target.partition("?")[0].lstrip("/")
            if not path.is_file():
                self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                return
            size = path.stat().st_size
            wanted = re.search(r"bytes=(\d+)-(\d*)", request)
            first, end = (int(wanted[1]), min(int(wanted[2] or size) + 1, size)) if wanted else (0, size)
            head = (
                f"206 Partial Content\r\nContent-Range: bytes {first}-{end - 1}/{size}"
                if wanted
                else "200 OK"
            )
            self.wfile.write(
                f'HTTP/1.1 {head}\r\nContent-Length: {end - first}\r\nETag: "1"\r\n\r\n'.encode()
            )
            if method == "GET":
                with path.open("rb") as file:
                    self.connection.sendfile(file, first, end - first)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        # Some kernels default to BBR, whose timers for pacing packets would take CPU time from the workers.
        server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        server.socket.listen(1024)
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            process.kill()


@dataclass
class Setting:
    name: str
    options: dict[str, Any]
    budget: float = 4
    """In sizes of the dataset."""
    forget: bool = False
    """Whether what the first open fetched is taken out of the cache."""


BLOCKS = {"shuffle": True, "shuffle_block": 32}
SETTINGS = [
    Setting("no shard cached, shuffle_block=32", BLOCKS, forget=True),
    Setting("no shard cached, no shuffle", {}, forget=True),
    Setting("budget of 1/8, shuffle_block=32", BLOCKS, budget=1 / 8),
    Setting("budget of 1/8, full shuffle", {"shuffle": True}, budget=1 / 8),
    Setting("cached by the first open", BLOCKS),
]


def turn(location: str, size: int, setting: Setting) -> tuple[float, float]:
    """Returns the seconds that the first open takes, and an epoch's samples per second."""
    source = sources.webdataset(f"{location}/{{0000..{SHARDS - 1:04}}}", {"image": "jpg", "label": "cls"})
    os.environ["STOKER_CACHE_SIZE"] = str(int(size * setting.budget))

    def load() -> stoker.Loader:
        return stoker.Loader(
            source, {"image": TRAINING_OPS}, batch_size=BATCH, workers=WORKERS, **setting.options
        )

    with private_daemon():
        start = time.perf_counter()
        with load():
            opening = time.perf_counter() - start
        if setting.forget:
            for file in Path(os.environ["STOKER_CACHE_DIR"]).glob("shards-*"):
                file.unlink()
        with load() as loader:
            start = time.perf_counter()
            samples = sum(len(batch.ids) for batch in loader)
            return opening, samples / (time.perf_counter() - start)


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def compare(folder: Path, url: str, rounds: int) -> None:
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"{size / 1e6:,.0f} MB in {SHARDS} shards, {WORKERS} workers. Median (range) of {rounds} rounds.")
    print(f"{'samples/s':36}{'on disk':>8}{'HTTP':>8}   ratio")
    locations = [str(folder), url]
    openings = defaultdict(list)
    for setting in SETTINGS:
        rates = defaultdict(list)
        for round in range(rounds):
            for location in locations[:: -1 if round % 2 else 1]:
                opening, rate = turn(location, size, setting)
                openings[location].append(opening)
                rates[location].append(rate)
        ratios = [far / near for near, far in zip(*(rates[location] for location in locations), strict=True)]
        medians = "".join(f"{statistics.median(rates[location]):8,.0f}" for location in locations)
        print(f"{setting.name:36}{medians}   {spread(ratios, '.0%')}", flush=True)
    near, far = (spread(openings[location], ".2f") for location in locations)
    print(f"The first open takes {near} s on disk, and {far} s over HTTP.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of JPEGs, which are repeated as needed")
    parser.add_argument("--samples", type=int, default=10_000, help="in the dataset (default: 10000)")
    parser.add_argument("--delay", type=float, default=0.05, help="seconds a request (default: 0.05)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each figure (default: 5)")
    arguments = parser.parse_args()
    files = sorted(file for file in arguments.folder.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))
    if not files or arguments.rounds < 1 or arguments.samples < SHARDS:
        parser.error(f"it needs a JPEG, a round, and {SHARDS} samples at least")

    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "shards")
        for shard, path in enumerate(shard_paths(folder, SHARDS)):
            ids = range(shard * arguments.samples // SHARDS, (shard + 1) * arguments.samples // SHARDS)
            write_tar(path, distinct_samples(files, ids))
        subprocess.run(["sync", "--file-system", scratch], check=True)
        with serving(folder, arguments.delay) as url:
            compare(folder, url, arguments.rounds)


if __name__ == "__main__":
    main()
