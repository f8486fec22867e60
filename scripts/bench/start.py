"""Measures the wait for a pass's first batch, and the workers' memory, beside torch's DataLoader."""

import argparse
import os
import statistics
import time
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from python_loaders import private_daemon

import stoker.torch

LOADERS = {"torch": torch.utils.data.DataLoader, "stoker.torch": stoker.torch.DataLoader}
BATCH_SIZE = 64
BATCHES = 200
"""A pass reads this many batches at most, and its memory is measured before the last of them."""


class Paths:
    """Holds its paths as most datasets do, in a list of Python objects."""

    def __init__(self, count: int) -> None:
        self.samples = [
            (f"/data/train/n{index % 1000:08}/{index:09}.JPEG", index % 1000) for index in range(count)
        ]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.samples[index]
        return torch.full((3, 32, 32), len(path)), label


def megabytes(pid: int) -> float:
    """Returns a process's proportional set size, in which a shared page is divided among its processes."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0]) * 1024 / 1e6


def parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("PPid:")[2].split()[0])


def measure(kind: Any, dataset: Paths, workers: int) -> dict[str, float]:
    """Makes a new loader and reads two passes of it."""
    figures = {}
    start = time.perf_counter()
    loader = kind(dataset, BATCH_SIZE, shuffle=True, num_workers=workers)
    for name in ("first batch of a new loader, ms", "first batch of a later pass, ms"):
        batches = iter(loader)
        next(batches)
        figures[name] = 1000 * (time.perf_counter() - start)
        for _ in range(min(len(loader) // 2, BATCHES)):
            next(batches)
        pids = {worker.pid for worker in batches._workers}
        figures["PSS of the workers, MB"] = sum(map(megabytes, pids))
        # Stoker's workers are children of a template.
        figures["PSS with trainer and template, MB"] = sum(
            map(megabytes, {os.getpid(), *pids, *map(parent_of, pids)})
        )
        start = time.perf_counter()
        del batches
        figures["end of an abandoned pass, ms"] = 1000 * (time.perf_counter() - start)
        start = time.perf_counter()
    return figures


def report(count: int, workers: int, rounds: int) -> None:
    dataset = Paths(count)
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for loader, kind in LOADERS.items():
            for name, value in measure(kind, dataset, workers).items():
                figures[name][loader].append(value)
    print(f"{count:,} paths, {workers} workers")
    for name, by_loader in figures.items():
        theirs, ours = (statistics.median(by_loader[loader]) for loader in LOADERS)
        print(f"  {name:36}{theirs:10.1f}{ours:10.1f}{ours / theirs:8.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="turns for each loader (default: 9)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    warnings.filterwarnings("ignore", "This DataLoader will create")
    print(f"Medians of {rounds} rounds: {', '.join(LOADERS)}, and their ratio.")
    with private_daemon():
        for count in (10_000, 2_000_000):
            for workers in (2, 4):
                report(count, workers, rounds)


if __name__ == "__main__":
    main()
