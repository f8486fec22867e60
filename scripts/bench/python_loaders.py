"""Measures Stoker's Python loaders beside torch's DataLoader, in turns, with two workers each."""

from __future__ import annotations

import argparse
import gzip
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info

import stoker
import stoker.torch
from stoker import sources

WORKERS = 2
FASHION = Path("/usr/share/datasets/fashion-mnist")
ENDLESS = 50_000_000
"""More samples than a turn can read."""


@dataclass
class Case:
    """Loaders to compare, of which the first is the baseline.

    All batches are full, so counting them counts samples.
    """

    loaders: dict[str, Iterable[Any]]
    batch_size: int
    seconds: float = 1.0
    unit: str = "samples/s"
    units_per_sample: float = 1.0


class Made:
    """A map-style dataset whose samples come from a function of the index."""

    def __init__(self, make: Callable[[int], Any]) -> None:
        self.make = make

    def __len__(self) -> int:
        return ENDLESS

    def __getitem__(self, index: int) -> Any:
        return self.make(index)


class Counting(IterableDataset):
    def __iter__(self) -> Iterator[tuple[NDArray[Any], int]]:
        worker = get_worker_info()
        return ((np.full(16, index, np.float32), index) for index in count(worker.id, worker.num_workers))


@dataclass
class Epochs:
    """Repeats a loader's passes, for data that one turn reads many times."""

    loader: Iterable[Any]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(repeat(self.loader))


@dataclass
class Gather:
    """Indexes the arrays directly, as a trainer with no loader does."""

    images: NDArray[Any]
    labels: NDArray[Any]
    batch_size: int

    def __iter__(self) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        x, y = self.images, self.labels
        for ids in np.random.default_rng().permutation(len(x)).reshape(-1, self.batch_size):
            yield x[ids], y[ids]


def drop_in(dataset: Any, batch_size: int, seconds: float = 1.0, **options: Any) -> Case:
    # Workers that persist only shorten the wait for the first batch, which is not timed.
    options = {"num_workers": WORKERS, "persistent_workers": True, "drop_last": True, **options}
    loaders = {
        "torch": DataLoader(dataset, batch_size, **options),
        "stoker.torch": stoker.torch.DataLoader(dataset, batch_size, **options),
    }
    return Case(loaders, batch_size, seconds)


def fashion() -> Case:
    files = FASHION / "train-images-idx3-ubyte.gz", FASHION / "train-labels-idx1-ubyte.gz"
    x = (
        np.frombuffer(gzip.decompress(files[0].read_bytes()), np.uint8, offset=16)
        .reshape(-1, 28, 28, 1)
        .copy()
    )
    y = np.frombuffer(gzip.decompress(files[1].read_bytes()), np.uint8, offset=8).astype(np.int64)
    tensors = TensorDataset(torch.from_numpy(x), torch.from_numpy(y))
    loaders = {
        "NumPy x[ids], y[ids]": Gather(x, y, 50),
        "torch": DataLoader(tensors, 50, shuffle=True, num_workers=WORKERS, persistent_workers=True),
        "stoker.Loader": stoker.Loader(sources.idx(*files), batch_size=50, shuffle=True, workers=WORKERS),
    }
    return Case({name: Epochs(loader) for name, loader in loaders.items()}, 50)


def large_arrays() -> Case:
    # The data takes 154 MB, so that the samples come from memory and not from a CPU cache.
    pool = np.random.default_rng(0).random((256, 3, 224, 224), np.float32)
    dataset = Made(lambda index: pool[index % len(pool)])
    loaders = drop_in(dataset, 64).loaders
    loaders["stoker.Loader"] = stoker.Loader(sources.python(dataset), batch_size=64, workers=WORKERS)
    return Case(loaders, 64, 2.0, "GB/s", pool[0].nbytes / 1e9)


def small_tensors() -> Case:
    return drop_in(TensorDataset(torch.rand(1_000_000, 16), torch.arange(1_000_000)), 32)


def table_rows() -> Case:
    features, labels = torch.rand(1_000_000, 16), torch.arange(1_000_000)
    return drop_in(Made(lambda index: (features[index % len(labels)], labels[index % len(labels)])), 4096)


def record(index: int) -> dict[str, Any]:
    return {"name": f"sample {index}", "tokens": np.arange(index, index + 32), "score": index / 7}


def busy(index: int) -> int:
    return sum(step * index % 7 for step in range(10_000))


def image_folder(path: Path) -> Case:
    from torchvision import datasets, transforms

    training = [
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
    return drop_in(datasets.ImageFolder(path, transforms.Compose(training)), 32, 4.0, shuffle=True)


def cases(folder: Path) -> dict[str, Callable[[], Case]]:
    return {
        "fashion": fashion,
        "large-arrays": large_arrays,
        "ints-32": partial(drop_in, range(ENDLESS), 32),
        "ints-1024": partial(drop_in, range(ENDLESS), 1024),
        "class-of-ints-32": partial(drop_in, Made(int), 32),
        "class-of-ints-4096": partial(drop_in, Made(int), 4096),
        "class-of-rows-4096": table_rows,
        "small-tensors": small_tensors,
        "dicts": partial(drop_in, Made(record), 32),
        "cpu-heavy": partial(drop_in, Made(busy), 16, 2.0),
        "iterable": partial(drop_in, Counting(), 32),
        "image-folder": partial(image_folder, folder),
    }


def batches_per_second(loader: Iterable[Any], seconds: float) -> float:
    """Returns the rate from the first batch until the time is up or the pass ends."""
    batches = iter(loader)
    next(batches, None)
    start = now = time.perf_counter()
    taken = 0
    for _ in batches:
        taken += 1
        now = time.perf_counter()
        if now - start >= seconds:
            break
    if taken == 0:
        sys.exit("the dataset is too small to time: it needs at least two full batches")
    return taken / (now - start)


def report(title: str, case: Case, rounds: int) -> None:
    rates: dict[str, list[float]] = {name: [] for name in case.loaders}
    for _ in range(rounds):
        for name, loader in case.loaders.items():
            rate = batches_per_second(loader, case.seconds)
            rates[name].append(rate * case.batch_size * case.units_per_sample)

    print(f"{title}, batch {case.batch_size}, {case.unit}")
    baseline = statistics.median(next(iter(rates.values())))
    style = ",.2f" if case.unit == "GB/s" else ",.0f"
    for name, values in rates.items():
        median = statistics.median(values)
        spread = f"({min(values):{style}} to {max(values):{style}})"
        print(f"  {name:22}{median:>12{style}}  {spread:30}{median / baseline:6.2f}x", flush=True)


@contextmanager
def private_daemon() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(STOKER_SOCKET=f"{scratch}/socket", STOKER_CACHE_DIR=f"{scratch}/cache")
        try:
            yield
        finally:
            command = Path(sysconfig.get_path("scripts"), "stoker")
            subprocess.run([command, "stop", "--force"], stdout=subprocess.DEVNULL)


def main() -> None:
    names = list(cases(Path()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_folder", type=Path, help="a folder of JPEGs for each class")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each loader (default: 3)")
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="CASE", help=", ".join(names)
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    print(f"Median (range) of {arguments.rounds} rounds, and its ratio to each case's first row.")
    with private_daemon():
        for name in arguments.only:
            report(name, cases(arguments.image_folder)[name](), arguments.rounds)


if __name__ == "__main__":
    main()
