"""One run: a trainer that receives one loader's batches and does nothing with them.

Its arguments are a job as JSON, and the file to write each case's figures to.
"""

from __future__ import annotations

import json
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from . import check, process_tree
from .catalog import LOADERS
from .job import RECIPES, Job, batch_size
from .loaders import Batches

MEMORY_SAMPLES = 5
MIB = 1 << 20

Figures = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Mark:
    images: int
    seconds: float
    cpu_seconds: float


class Stream:
    """Counts the batches received, and holds the last as a training loop does."""

    def __init__(self, batches: Batches, rows: int) -> None:
        self._rows = rows
        self._batches = batches
        self._received = 0

    def run_to(self, count: int) -> Mark:
        while self._received < count:
            self.batch = next(self._batches)
            self._received += 1
        return Mark(count * self._rows, time.perf_counter(), process_tree.cpu_seconds())


def between(start: Mark, end: Mark) -> dict[str, float]:
    images = end.images - start.images
    return {
        "images_per_second": images / (end.seconds - start.seconds),
        "cpu_ms_per_image": (end.cpu_seconds - start.cpu_seconds) * 1000 / images,
    }


def measure_speed(job: Job, stream: Stream) -> Figures:
    """Measures the rate.

    Nothing may pause between the marks, since a loader would prefetch untimed meanwhile.
    """
    opened = stream.run_to(0)
    # Loaders that give each worker a batch of its own finish them in waves, so whole waves are timed.
    started = stream.run_to(job.workers)
    last_wave = stream.run_to(job.batches - job.batches % job.workers)
    epoch_end = stream.run_to(job.batches)
    end = stream.run_to(job.batches * (1 + job.later_epochs))
    if job.task in RECIPES:
        check.recipe_batch(job.task, stream.batch)
        return {job.task: between(epoch_end, end)}
    check.levels(stream.batch)

    startup = {"startup_seconds": started.seconds - opened.seconds}
    first = between(started, last_wave) | startup
    if job.task == "cold":
        return {"cold": between(opened, last_wave) | startup}
    if job.task == "validation":
        return {"validation": first | {"levels_from_pillow": check.difference_from_pillow(job, stream.batch)}}
    if end.images == epoch_end.images:
        return {"first": first}
    later = between(epoch_end, end)
    return {"first": first, "later": later, "cached": later}


def measure_memory(job: Job, stream: Stream) -> Figures:
    dataset = (job.folder + "/", job.converted)
    alone = process_tree.memory(dataset)
    readings = []
    for step in range(1, MEMORY_SAMPLES + 1):
        stream.run_to(job.batches + step)
        process_tree.wait_until_idle()
        readings.append(process_tree.memory(dataset))
    check.levels(stream.batch)
    pss = max(reading.pss for reading in readings) - alone.pss
    total = max(reading.pss + reading.unmapped for reading in readings) - alone.pss - alone.unmapped
    return {"memory": {"pss_mib": pss / MIB, "total_mib": total / MIB, "trainer_mib": alone.pss / MIB}}


def main() -> None:
    job = Job(**json.loads(sys.argv[1]))
    loader = LOADERS[job.loader]
    module = import_module(
        f".recipes.{loader.recipes}" if job.task in RECIPES else f".loaders.{loader.module}", __package__
    )
    figures: Figures = {}
    if job.task == "convert":
        module.convert(job)
    else:
        process_tree.adopt_orphans()
        measure = measure_memory if job.task == "memory" else measure_speed
        with closing(module.batches(job)) as batches:
            figures = measure(job, Stream(batches, batch_size(job.task)))
    Path(sys.argv[2]).write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
