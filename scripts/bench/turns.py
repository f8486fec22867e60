"""Measures loaders of clips that take turns on the same two cores, in one process."""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

import stoker

WORKERS = 2


class Contender:
    """A loader whose workers have started, and its measurements so far."""

    def __init__(self, name: str, loader: Iterable[Any], worker_pids: Callable[[], Iterable[int]]) -> None:
        self.name = name
        self._batches = self._endless(loader)
        self.first_batch = next(self._batches).clone()
        self._pids = [os.getpid(), *worker_pids()]
        self.rates: list[float] = []
        self.costs: list[float] = []
        self._wait_until_idle()

    @staticmethod
    def _endless(loader: Iterable[Any]) -> Iterator[Any]:
        while True:
            for batch in loader:
                yield batch[0] if isinstance(batch, tuple) else batch

    def _cpu_seconds(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self._pids)
        return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")

    def _wait_until_idle(self) -> None:
        """Lets the workers finish their batches, so that they slow no other loader."""
        before = -1.0
        while (now := self._cpu_seconds()) - before > 0.02:
            before = now
            time.sleep(0.2)

    def _read_for(self, seconds: float) -> int:
        clips, end = 0, time.perf_counter() + seconds
        while time.perf_counter() < end:
            clips += len(next(self._batches))
        return clips

    def measure(self, seconds: float) -> None:
        # This uses up the batches that were made in advance.
        self._read_for(0.5)
        start, cpu = time.perf_counter(), self._cpu_seconds()
        clips = self._read_for(seconds)
        self.rates.append(clips / (time.perf_counter() - start))
        self.costs.append((self._cpu_seconds() - cpu) / clips * 1000)
        self._wait_until_idle()


def under_torch(name: str, dataset: Any, batch_size: int, **options: Any) -> Contender:
    others = set(multiprocessing.active_children())
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_size,
        num_workers=WORKERS,
        persistent_workers=True,
        multiprocessing_context="fork",
        **options,
    )
    return Contender(
        name, loader, lambda: [p.pid or 0 for p in {*multiprocessing.active_children()} - others]
    )


@contextlib.contextmanager
def under_stoker(name: str, source: Any, chains: dict[str, Any], **options: Any) -> Iterator[Contender]:
    with stoker.Loader(
        source, chains, workers=WORKERS, framework="torch", output=list(chains), **options
    ) as loader:
        yield Contender(name, loader, lambda: [worker["pid"] for worker in loader.stats()["workers"]])


def spread(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def take_turns(title: str, contenders: list[Contender], rounds: int, seconds: float) -> None:
    """Measures the contenders, and prints a table that compares each with the first."""
    for _ in range(rounds):
        for contender in contenders:
            contender.measure(seconds)
    ours = contenders[0]
    print(f"{title:44}{'clips a second':>24}{'CPU ms a clip':>26}{'Stoker is faster by':>22}")
    for each in contenders:
        ratios = [own / other for own, other in zip(ours.rates, each.rates, strict=True)]
        cells = f"{spread(each.rates, 1):>24}{spread(each.costs, 2):>26}"
        print(f"  {each.name:42}{cells}{'' if each is ours else spread(ratios, 2):>22}", flush=True)


def parse_arguments(
    parser: argparse.ArgumentParser, cases: Iterable[str], seconds: float
) -> argparse.Namespace:
    """Adds the options that all such benchmarks have, and confines the process to two cores."""
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default: 3)")
    parser.add_argument(
        "--seconds", type=float, default=seconds, help=f"the length of a turn (default: {seconds})"
    )
    parser.add_argument("--only", nargs="+", choices=list(cases), default=list(cases))
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.seconds < 0.5:
        parser.error("--rounds must be at least 1, and --seconds at least 0.5")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:WORKERS])
    torch.set_num_threads(1)
    return arguments
