"""Measures the sources of tokens, tables and arrays beside the usual tools, in turns, with two workers."""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import stoker
from stoker import sources

RNG = np.random.default_rng(0)
WINDOW = 1024
BLOCK = 10_000
"""Rows that are made at once. A larger text repeats them."""


def open_loader(source: sources.Source, batch_size: int = 256) -> stoker.Loader:
    return stoker.Loader(source, batch_size=batch_size, shuffle=True, last_batch="discard", workers=2)


def endless(loader: stoker.Loader) -> Iterator[Any]:
    while True:
        yield from loader


def drawn(take: Callable[[Any], Any], count: int, batch_size: int) -> Iterator[Any]:
    while True:
        yield take(RNG.integers(0, count, batch_size))


def rate(batches: Iterable[Any], batch_size: int, seconds: float) -> float:
    start = now = time.perf_counter()
    taken = 0
    for _ in batches:
        taken += batch_size
        now = time.perf_counter()
        if now - start >= seconds:
            break
    return taken / (now - start)


def timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def forget() -> None:
    shutil.rmtree(os.environ["STOKER_CACHE_DIR"], ignore_errors=True)


def private_megabytes(pid: int) -> float:
    """Returns the process's memory, without mapped files and the ring."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]) / 1000


class Bench:
    def __init__(self, folder: Path, rounds: int, scale: float) -> None:
        self.folder, self.rounds, self.scale = folder, rounds, scale
        self.token_file, self.csv_file = folder / "tokens.bin", folder / "table.csv"
        self.libsvm_file = folder / "table.svm"

    def compare(self, title: str, turns: dict[str, Callable[[], float]]) -> None:
        """Compares loaders with the first, which is the baseline. Each gets one turn to warm up."""
        rates = [[turn() for turn in turns.values()] for _ in range(self.rounds + 1)][1:]
        baseline = statistics.median(row[0] for row in rates)
        print(title)
        for name, values in zip(turns, zip(*rates, strict=True), strict=True):
            median, spread = statistics.median(values), f"({min(values):,.0f} to {max(values):,.0f})"
            print(f"  {name:28}{median:>12,.0f}  {spread:30}{median / baseline:6.2f}x", flush=True)

    def compare_reading(
        self,
        title: str,
        source: sources.Source,
        count: int,
        size: int,
        peers: dict[str, Callable[[Any], Any]],
    ) -> None:
        with open_loader(source, size) as loader:
            streams = {name: drawn(take, count, size) for name, take in peers.items()}
            streams["stoker"] = endless(loader)
            turns: dict[str, Callable[[], float]] = {
                name: partial(rate, stream, size, min(self.scale, 1)) for name, stream in streams.items()
            }
            self.compare(f"{title}, shuffled, batch {size}, samples/s", turns)

    def compare_indexing(
        self, title: str, source: sources.Source, path: Path, peer: str, load: Callable[[Path], Any]
    ) -> None:
        """Compares the times to open. Stoker's runs from an empty cache directory until the first batch."""
        megabytes = path.stat().st_size / 1e6
        # Without this, the cache would wait for the disk behind the file that was just written.
        os.sync()

        def first_batch() -> float:
            forget()
            start = time.perf_counter()
            with open_loader(source) as loader:
                next(iter(loader))
                return float(megabytes / (time.perf_counter() - start))

        turns = {peer: lambda: megabytes / timed(partial(load, path)), "stoker": first_batch}
        self.compare(f"{title}, {megabytes:.0f} MB, MB/s", turns)

    def write_tokens(self, count: float) -> sources.Source:
        RNG.integers(0, 50257, int(count * self.scale), np.uint16).tofile(self.token_file)
        return sources.tokens(self.token_file, WINDOW, file_dtype="uint16")

    def write_csv(self, blocks: float, matrix: Any = None, **form: str) -> sources.Source:
        frame = pandas.DataFrame(RNG.normal(size=(BLOCK, 20)).round(6) if matrix is None else matrix)
        frame = frame.add_prefix("x").assign(y=RNG.choice(["ant", "bee", "cat"], len(frame)))
        header, rows = frame.to_csv(index=False, **form).split("\n", 1)
        self.csv_file.write_text(header + "\n" + rows * max(1, round(blocks * self.scale)))
        return sources.csv(self.csv_file, label="y")

    def write_libsvm(self, blocks: float) -> sources.Source:
        path = self.libsvm_file
        matrix = scipy.sparse.random(BLOCK, 5000, density=0.006, format="csr", random_state=RNG)
        matrix.data = matrix.data.round(4)
        dump_svmlight_file(matrix, RNG.integers(0, 2, BLOCK), str(path))
        path.write_bytes(path.read_bytes() * max(1, round(blocks * self.scale)))
        return sources.libsvm(path)

    def write_npz(self, rows: float) -> sources.Source:
        np.savez(self.folder / "arrays.npz", x=RNG.random((int(rows * self.scale), 256), np.float32))
        return sources.npy(self.folder / "arrays.npz")

    def tokens(self) -> None:
        source = self.write_tokens(200e6)
        data = np.memmap(self.token_file, np.uint16, "r")
        windows = sliding_window_view(np.asarray(data), WINDOW)[::WINDOW]

        def loop(ids: Any) -> Any:
            return np.stack([data[at : at + WINDOW].astype(np.int64) for at in (ids * WINDOW).tolist()])

        peers = {
            "NumPy memory-map loop": loop,
            "NumPy fancy indexing": lambda ids: windows[ids].astype(np.int64),
        }
        self.compare_reading(f"windows of {WINDOW} tokens", source, len(windows), 32, peers)

    def csv(self) -> None:
        path, peer, read = self.csv_file, "pandas.read_csv", pandas.read_csv
        self.compare_indexing("CSV of 20 floats", self.write_csv(50), path, peer, read)
        german = {"sep": ";", "decimal": ","}
        self.compare_indexing(
            "CSV with decimal commas", self.write_csv(50, None, **german), path, peer, partial(read, **german)
        )
        pixels = RNG.integers(0, 256, (1000, 784)) * (RNG.random((1000, 784)) < 0.2)
        self.compare_indexing("CSV of 784 small integers", self.write_csv(50, pixels), path, peer, read)

    def sparse(self) -> None:
        source = self.write_libsvm(20)
        self.compare_indexing("LIBSVM", source, self.libsvm_file, "load_svmlight_file", load_svmlight_file)
        matrix, labels = load_svmlight_file(self.libsvm_file, dtype=np.float32)
        peers = {"SciPy indexing, in memory": lambda ids: (matrix[ids], labels[ids])}
        self.compare_reading("sparse rows of 30 values", source, len(labels), 256, peers)

    def npy(self) -> None:
        np.save(path := self.folder / "rows.npy", RNG.random((int(200_000 * self.scale), 256), np.float32))
        array = np.load(path, mmap_mode="r")
        peers = {"NumPy fancy indexing": lambda ids: array[ids]}
        self.compare_reading("rows of 256 floats", sources.npy(path), len(array), 256, peers)

    def growth(self) -> None:
        print(f"{'at 1 and 10 times the data':28}{'first open, s':>24}{'epoch, s':>24}{'worker, MB':>24}")
        writers: dict[str, tuple[Callable[[float], sources.Source], float]] = {
            "tokens": (self.write_tokens, 40e6),
            "csv": (self.write_csv, 20),
            "libsvm": (self.write_libsvm, 10),
            "npz": (self.write_npz, 40_000),
        }
        for name, (write, size) in writers.items():
            small, large = (self.costs(write(size * times)) for times in (1, 10))
            cells = (f"{a:.3f} {b:.3f} {b / a:4.1f}x" for a, b in zip(small, large, strict=True))
            print(f"  {name:26}" + "".join(f"{cell:>24}" for cell in cells), flush=True)

    def costs(self, source: sources.Source) -> list[float]:
        turns = []
        for _ in range(self.rounds):
            forget()
            start = time.perf_counter()
            with open_loader(source) as loader:
                opened = time.perf_counter()
                for _ in loader:
                    pass
                ended = time.perf_counter()
                memory = max(private_megabytes(worker["pid"]) for worker in loader.stats()["workers"])
            turns.append((opened - start, ended - opened, memory))
        return [statistics.median(values) for values in zip(*turns, strict=True)]


def main() -> None:
    cases = ["tokens", "csv", "sparse", "npy", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="room for 2 GB of data")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default: 3)")
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the sizes of the data (default: 1)"
    )
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.scale < 0.05:
        parser.error("--rounds must be at least 1, and --scale at least 0.05")

    os.environ["STOKER_CACHE_DIR"] = str(arguments.folder / "cache")
    print(f"Median (range) of {arguments.rounds} rounds, and its ratio to each case's first row.")
    bench = Bench(arguments.folder, arguments.rounds, arguments.scale)
    for case in arguments.only:
        getattr(bench, case)()


if __name__ == "__main__":
    main()
