"""Measures what a batch costs its workers as their number grows.

The trainer takes a batch at a steady pace, so most workers have nothing to do, as on a large machine whose
loader keeps up. The cost is the CPU time of all the workers' threads.
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import stoker
from stoker import ops, sources

FASHION = "/usr/share/datasets/fashion-mnist/train"
BATCH_SIZE = 50


class Numbers:
    def __len__(self) -> int:
        return 60_000

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"values": np.full(16, index, np.float32), "label": index % 10}


def fashion() -> sources.Source:
    return sources.idx(f"{FASHION}-images-idx3-ubyte.gz", f"{FASHION}-labels-idx1-ubyte.gz")


def lines(folder: Path) -> sources.Source:
    path = folder / "lines.jsonl"
    if not path.exists():
        path.write_text("".join(json.dumps({"label": index}) + "\n" for index in range(200_000)))
    return sources.stream(sources.jsonl(path), lanes=1)


AUGMENTATION = [ops.random_crop(28, padding=4), ops.random_flip(), ops.normalize(0.286, 0.353)]
CASES: dict[str, Callable[[Path], dict[str, Any]]] = {
    "arrays": lambda _: {"source": fashion()},
    "augmented": lambda _: {"source": fashion(), "ops": {"image": AUGMENTATION}},
    "stream": lambda folder: {"source": lines(folder)},
    "python": lambda _: {"source": sources.python(Numbers()), "start_method": "fork"},
}


def cpu_seconds(pids: list[int]) -> float:
    threads = (thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def microseconds_per_batch(options: dict[str, Any], workers: int, pace: float, seconds: float) -> float:
    with stoker.Loader(**options, batch_size=BATCH_SIZE, shuffle=True, workers=workers) as loader:
        batches = itertools.chain.from_iterable(itertools.repeat(loader))

        def read(count: int, pause: float) -> None:
            for _ in itertools.islice(batches, count):
                time.sleep(pause)

        # The workers start at full speed, and then the ring fills and those that are not needed go idle.
        read(3000, 0)
        read(round(2.5 / pace), pace)
        pids = [worker["pid"] for worker in loader.stats()["workers"]]
        count, before = round(seconds / pace), cpu_seconds(pids)
        read(count, pace)
        return (cpu_seconds(pids) - before) / count * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--workers", nargs="+", type=int, default=[2, 64, 128, 256])
    parser.add_argument("--pace", type=float, default=5, help="milliseconds between batches (default: 5)")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a turn (default: 3)")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    print("CPU µs a batch, median (range), and the median ratio to the first column within a round")
    print(f"{'workers':10}" + "".join(f"{workers:>28}" for workers in arguments.workers))
    with tempfile.TemporaryDirectory() as folder:
        for case in arguments.only:
            options = CASES[case](Path(folder))
            rounds = [
                [
                    microseconds_per_batch(options, workers, arguments.pace / 1000, arguments.seconds)
                    for workers in arguments.workers
                ]
                for _ in range(arguments.rounds)
            ]
            cells = []
            for column, costs in enumerate(zip(*rounds, strict=True)):
                ratio = statistics.median(each[column] / each[0] for each in rounds)
                cells.append(
                    f"{statistics.median(costs):.0f} ({min(costs):.0f}-{max(costs):.0f}) {ratio:.1f}x"
                )
            print(f"{case:10}" + "".join(f"{cell:>28}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
