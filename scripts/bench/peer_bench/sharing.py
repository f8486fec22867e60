"""Measures the CPU time of four jobs against one's, and what watching with `stoker top` costs."""

from __future__ import annotations

import argparse
import ctypes
import dataclasses
import importlib
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import dataset, process_tree
from .job import BATCH, Job

IMAGES = 6400
WARMING = 4


def read(batches: Any, count: int) -> None:
    deque(itertools.islice(batches, count), maxlen=0)


def train(loader: str, job: Job, stretches: list[int], barrier: Any) -> None:
    batches = importlib.import_module(f"peer_bench.loaders.{loader}").batches(job)
    for count in stretches:
        read(batches, count)
        barrier.wait()
        barrier.wait()


def cpu_per_image(loader: str, job: Job, jobs: int, stretches: list[int]) -> list[float]:
    """Returns the CPU milliseconds per image in each timed interval but the first.

    They cover all the jobs, their workers and the daemon.
    """
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(jobs + 1, timeout=600)
    trainers = [context.Process(target=train, args=(loader, job, stretches, barrier)) for _ in range(jobs)]
    for trainer in trainers:
        trainer.start()
    marks = []
    for _ in stretches:
        barrier.wait()
        # Prefetching has finished at both ends of an interval, so it covers exactly its own batches' work.
        process_tree.wait_until_idle(10)
        marks.append(process_tree.cpu_seconds())
        barrier.wait()
    for trainer in trainers:
        trainer.join()
    return [
        (end - start) * 1e3 / (count * BATCH)
        for start, end, count in zip(marks, marks[1:], stretches[1:], strict=False)
    ]


def exact_cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


def cost_of_top(job: Job, daemon: int) -> tuple[float, float]:
    """Returns the supervisor's fraction of a stream's CPU time, and the supervisor's plus top's while top
    runs.
    """
    batches = importlib.import_module("peer_bench.loaders.stoker_loader").batches(job)
    read(batches, WARMING)

    def part_of(*pids: int) -> float:
        before = sum(map(exact_cpu_seconds, pids)), process_tree.cpu_seconds()
        read(batches, 300)
        return (sum(map(exact_cpu_seconds, pids)) - before[0]) / (process_tree.cpu_seconds() - before[1])

    def drain() -> None:
        with suppress(OSError):
            while os.read(master, 65536):
                pass

    alone = part_of(daemon)
    master, slave = os.openpty()
    with subprocess.Popen(
        ["stoker", "top"], stdin=slave, stdout=slave, env={**os.environ, "TERM": "xterm"}
    ) as top:
        os.close(slave)
        threading.Thread(target=drain, daemon=True).start()
        read(batches, 20)
        watched = part_of(daemon, top.pid)
        top.terminate()
    batches.close()
    return alone, watched


def one_round(folder: str, daemon: int, torch: bool) -> dict[str, float]:
    figures: dict[str, float] = {}
    epoch = IMAGES // BATCH
    alone = Job("", "train", folder, "", epoch, workers=2, later_epochs=0, cache="")
    for jobs in (1, 4):
        subprocess.run(["stoker", "cache", "clear"], check=True, capture_output=True)
        job = dataclasses.replace(alone, sharers=jobs)
        first, _, later = cpu_per_image(
            "stoker_loader", job, jobs, [WARMING, epoch - 3 * WARMING, 2 * WARMING, epoch]
        )
        figures |= {f"Stoker, first epoch, {jobs}": first, f"Stoker, later epochs, {jobs}": later}
        if torch:
            figures[f"torch, {jobs}"] = cpu_per_image("torch_pillow", job, jobs, [WARMING, 16])[0]
    cases = [name.removesuffix(", 1") for name in figures if name.endswith(", 1")]
    unwatched, watched = cost_of_top(alone, daemon)
    return {
        **{f"{name} job(s): CPU ms an image": value for name, value in sorted(figures.items())},
        **{f"{case}: four against one": figures[f"{case}, 4"] / figures[f"{case}, 1"] for case in cases},
        "the supervisor: % of the stream's CPU time": 100 * unwatched,
        "top, and its work for the supervisor: %": 100 * (watched - unwatched),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/sharing", description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs in a folder for each class")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-torch", action="store_true")
    options = parser.parse_args()
    process_tree.adopt_orphans()
    subprocess.run(["stoker", "start"], check=True, capture_output=True)
    daemon = json.loads(subprocess.check_output(["stoker", "status", "--json"]))["pid"]
    with tempfile.TemporaryDirectory() as scratch:
        dataset.make_distinct(options.folder, IMAGES, Path(scratch, "images"))
        rounds = [one_round(f"{scratch}/images", daemon, not options.no_torch) for _ in range(options.rounds)]
    for name in rounds[0]:
        values = [each[name] for each in rounds]
        print(f"{name:<52}{statistics.median(values):7.2f}  ({min(values):.2f} to {max(values):.2f})")


if __name__ == "__main__":
    main()
