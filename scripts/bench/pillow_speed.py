"""Times whole epochs of unedited Pillow pipelines under torch's loader and Stoker's, in turns."""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from pillow_pipelines import PIPELINES
from python_loaders import WORKERS, private_daemon
from torch.utils.data import DataLoader, Subset

import stoker.torch

BATCH_SIZE = 32
SHARES = {"dino": 0.25}
"""The part of the images that makes an epoch, for a pipeline that would otherwise take very long."""


def copy_photos(photos: list[Path], count: int, folder: Path) -> None:
    """Fills ten classes. Each copy ends in other bytes, so that no two share a seek index."""
    for index, photo in zip(range(count), itertools.cycle(photos)):
        path = folder / str(index % 10) / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(photo.read_bytes() + str(index).encode())


def epoch_rate(loader: Any) -> float:
    """The time includes starting and ending the workers."""
    start = time.perf_counter()
    for _ in loader:
        pass
    return len(loader.dataset) / (time.perf_counter() - start)


def measure(dataset: Any, scratch: Path) -> tuple[float, float, float]:
    """Returns the rate of torch, and those of Stoker's first and second epoch."""
    os.environ["STOKER_CACHE_DIR"] = tempfile.mkdtemp(dir=scratch)
    options: dict[str, Any] = {"batch_size": BATCH_SIZE, "shuffle": True, "num_workers": WORKERS}
    theirs = DataLoader(dataset, **options)
    ours: Any = stoker.torch.DataLoader(dataset, **options)
    return epoch_rate(theirs), epoch_rate(ours), epoch_rate(ours)


class Records:
    """Has no images, and so little work for each sample that any cost of the patches shows."""

    def __len__(self) -> int:
        return 20_000

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"values": np.full(16, index, np.float32), "label": index}


def rate_without_images(turns: int) -> float:
    """Returns the median rate of Stoker with native calls, as a share of its rate without them."""
    on: Any = stoker.torch.DataLoader(Records(), BATCH_SIZE, num_workers=WORKERS)
    off: Any = stoker.torch.DataLoader(Records(), BATCH_SIZE, num_workers=WORKERS, native=False)
    return statistics.median(epoch_rate(on) / epoch_rate(off) for _ in range(turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with JPEGs in it, at any depth")
    parser.add_argument("--images", type=int, default=6400, help="images in an epoch (default: 6400)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each loader (default: 3)")
    parser.add_argument("--only", nargs="+", choices=list(PIPELINES), default=list(PIPELINES))
    arguments = parser.parse_args()
    photos = sorted(path for path in arguments.photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        parser.error(f"{arguments.photos} has no JPEG")
    if min(arguments.rounds, arguments.images // BATCH_SIZE) < 1:
        parser.error(f"--rounds must be at least 1, and --images at least {BATCH_SIZE}")

    print(
        f"Samples/s, as medians of {arguments.rounds} rounds, and the median (range) of the ratios to torch."
    )
    print(f"{'':12}{'torch':>8}{'first epoch':>16}{'':14}{'later epochs':>16}")
    with private_daemon(), tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        copy_photos(photos, arguments.images, scratch / "photos")
        # The daemon starts here, and not within a timed epoch.
        list(stoker.torch.DataLoader([0], num_workers=1))
        for pipeline in arguments.only:
            dataset = PIPELINES[pipeline](scratch / "photos")
            if pipeline in SHARES:
                dataset = Subset(dataset, range(int(len(dataset) * SHARES[pipeline])))
            torch_rates, *our_rates = zip(
                *(measure(dataset, scratch) for _ in range(arguments.rounds)), strict=True
            )
            line = f"{pipeline:12}{statistics.median(torch_rates):8,.0f}"
            for rates in our_rates:
                ratios = [ours / theirs for ours, theirs in zip(rates, torch_rates, strict=True)]
                spread = f"({min(ratios):.1f} to {max(ratios):.1f})"
                line += f"{statistics.median(rates):10,.0f}{statistics.median(ratios):5.1f}x {spread:13}"
            print(line, flush=True)
        share = rate_without_images(50 * arguments.rounds)
        print(f"A dataset without images runs at {share:.1%} of its rate with native=False.")


if __name__ == "__main__":
    main()
