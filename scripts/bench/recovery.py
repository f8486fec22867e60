"""Measures what healing costs, and how opening and resuming scale with the number of files."""

from __future__ import annotations

import io
import itertools
import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import stoker
from stoker import ops, sources

ROUNDS = 9


def report(what: str, values: list[float], unit: str) -> None:
    print(
        f"{what:<66}{statistics.median(values):9.1f} {unit:<4}({min(values):.1f} to {max(values):.1f})",
        flush=True,
    )


def seconds_for(batches: Iterator[Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        next(batches)
    return time.perf_counter() - start


def healing_delay(what: str, source: sources.Source, chain: dict[str, list[ops.Op]]) -> None:
    """Measures how much longer a part of the stream takes when its only worker is killed at the start."""
    delays = []
    with stoker.Loader(source, chain, batch_size=8, workers=1, restarts=ROUNDS) as loader:
        batches = itertools.chain.from_iterable(itertools.repeat(loader))
        seconds_for(batches, 10)
        for _ in range(ROUNDS):
            undisturbed = seconds_for(batches, 10)
            os.kill(loader.stats()["workers"][0]["pid"], signal.SIGKILL)
            delays.append((seconds_for(batches, 10) - undisturbed) * 1e3)
    report(f"a killed {what} worker delays the stream by", delays, "ms")


class Tensors:
    """A dataset that needs torch, so that its workers are as heavy as real ones."""

    def __init__(self) -> None:
        import torch

        self.image = torch.zeros(3, 224, 224)

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> Any:
        return self.image + index


def fill(folder: Path, count: int) -> None:
    """Fills the folder with classes of 1,000 files, which are links to one tiny image."""
    image = io.BytesIO()
    Image.fromarray(np.zeros((8, 8, 3), np.uint8)).save(image, "JPEG")
    for label in range(count // 1000):
        (folder / f"n{label:08}").mkdir(parents=True)
        first, *others = (f"{folder}/n{label:08}/n{label:08}_{index}.JPEG" for index in range(1000))
        Path(first).write_bytes(image.getvalue())
        for other in others:
            os.link(first, other)


def resuming(folder: Path, count: int) -> None:
    def open_loader() -> stoker.Loader:
        chain = [ops.decode_image(), ops.resize([8, 8])]
        return stoker.Loader(
            sources.image_folder(folder), {"image": chain}, batch_size=64, shuffle=True, workers=2
        )

    fill(folder, count)
    start = time.perf_counter()
    with open_loader() as loader:
        report(
            f"{count:,} files: the first open, which scans them", [(time.perf_counter() - start) * 1e3], "ms"
        )
        middle = {**loader.state_dict(), "epoch": 3, "position": count // 2}
    times, memory = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        with open_loader() as loader:
            loader.load_state_dict(middle)
            next(iter(loader))
            times.append((time.perf_counter() - start) * 1e3)
            memory.append(loader.stats()["workers"][0]["memory_bytes"] / 2**20)
    report("  opening again, resuming in the middle, and the first batch", times, "ms")
    report("  a worker's own memory then", memory, "MiB")
    with open_loader() as loader:
        for _ in loader:
            pass
        report("  and after a whole epoch", [loader.stats()["workers"][0]["memory_bytes"] / 2**20], "MiB")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: scripts/bench/recovery IMAGE_FOLDER")
    image_ops = [
        ops.decode_image(),
        ops.random_resized_crop(224),
        ops.random_flip(),
        ops.normalize(0.5, 0.5),
        ops.layout("CHW"),
    ]
    healing_delay("native", sources.image_folder(sys.argv[1]), {"image": image_ops})
    healing_delay("Python", sources.python(Tensors()), {})
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            resuming(Path(folder), count)


if __name__ == "__main__":
    main()
