"""Measures random access to Parquet.

"images" times the training recipe on JPEGs in Parquet, beside the same files in an image folder. They take
more than the source's default buffer, so each epoch decodes its row groups again. "table" times shuffled rows
of ten columns beside Hugging Face's datasets under torch's loader, which gets them from its own Arrow files.
"""

from __future__ import annotations

import argparse
import itertools
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from python_loaders import WORKERS, private_daemon
from remote import spread
from shards import BATCH, TRAINING_OPS, distinct_samples

import stoker
from stoker import sources

TABLE_BATCH = 1024
Turns = dict[str, Callable[[], list[float]]]


def rate_of(batches: Iterable[Any], field: str) -> float:
    start = time.perf_counter()
    return sum(len(batch[field]) for batch in batches) / (time.perf_counter() - start)


def epoch_rates(source: sources.Source, field: str, **options: Any) -> list[float]:
    """Returns the rates of a first epoch, with the loader's start, and of the next."""
    with private_daemon():
        start = time.perf_counter()
        with stoker.Loader(source, shuffle=True, workers=WORKERS, framework="torch", **options) as loader:
            count = sum(len(batch[field]) for batch in loader)
            return [count / (time.perf_counter() - start), rate_of(loader, field)]


def compare(title: str, turns: Turns, rounds: int) -> None:
    found: dict[str, list[list[float]]] = {name: [] for name in turns}
    for round in range(rounds):
        for name in list(turns)[:: -1 if round % 2 else 1]:
            found[name].append(turns[name]())
    last = list(turns)[-1]
    for epoch, label in enumerate(["first epoch", "second epoch"]):
        print(f"{title}, {label}\n  {'':28}{'samples/s':40}against {last}")
        for name, results in found.items():
            values = [result[epoch] for result in results]
            ratios = [own / other[epoch] for own, other in zip(values, found[last], strict=True)]
            print(f"  {name:28}{spread(values, ',.0f'):40}{spread(ratios, '.2f')}", flush=True)


def images(folder: Path, files: list[Path], arguments: argparse.Namespace) -> None:
    """The Parquet files are laid out as the Hugging Face Hub has them, in row groups of 100."""
    (folder / "folder" / "class").mkdir(parents=True)
    (folder / "parquet").mkdir()
    samples = iter(distinct_samples(files, range(arguments.samples)))
    while part := list(itertools.islice(samples, 4000)):
        for data, id in part:
            (folder / "folder" / "class" / f"{id:06}.jpg").write_bytes(data)
        table = pa.table(
            {"image": [{"bytes": data, "path": ""} for data, _ in part], "label": [0] * len(part)}
        )
        pq.write_table(table, folder / "parquet" / f"{part[0][1]:06}.parquet", row_group_size=100)
    subprocess.run(["sync", "--file-system", folder], check=True)
    options = {"ops": {"image": TRAINING_OPS}, "batch_size": BATCH}
    turns: Turns = {
        "parquet": lambda: epoch_rates(sources.parquet(folder / "parquet"), "label", **options),
        "parquet, all in its buffer": lambda: epoch_rates(
            sources.parquet(folder / "parquet", buffer="8GiB"), "label", **options
        ),
        "image_folder": lambda: epoch_rates(sources.image_folder(folder / "folder"), "label", **options),
    }
    compare(f"{arguments.samples:,} JPEGs", turns, arguments.rounds)


def table(folder: Path, arguments: argparse.Namespace) -> None:
    import datasets
    import torch

    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {f"id{n}": rng.integers(0, 10**12, arguments.rows) for n in range(3)}
    columns |= {f"category{n}": rng.integers(0, 1000, arguments.rows, np.int32) for n in range(3)}
    columns |= {f"value{n}": rng.random(arguments.rows, np.float32) for n in range(4)}
    path = str(folder / "table.parquet")
    pq.write_table(pa.table(columns), path)
    datasets.disable_progress_bars()
    dataset = datasets.Dataset.from_parquet(path).with_format("torch")

    def datasets_rates(**options: Any) -> list[float]:
        """Each counts 200 batches, after the first."""
        batches = iter(torch.utils.data.DataLoader(dataset, num_workers=WORKERS, **options))
        next(batches)
        return [rate_of(itertools.islice(batches, 200), "id0") for _ in range(2)]

    whole_batches = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(dataset), TABLE_BATCH, False)
    turns: Turns = {
        "Stoker": lambda: epoch_rates(sources.parquet(path), "id0", batch_size=TABLE_BATCH),
        "datasets": lambda: datasets_rates(batch_size=TABLE_BATCH, shuffle=True),
        "datasets, indexed by batch": lambda: datasets_rates(batch_size=None, sampler=whole_batches),
    }
    compare(f"{arguments.rows:,} rows", turns, arguments.rounds)


def main() -> None:
    cases = ["images", "table"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of JPEGs, which are repeated as needed")
    parser.add_argument("--samples", type=int, default=30_000, help="images (default: 30000)")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the table (default: 10000000)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each figure (default: 3)")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    arguments = parser.parse_args()
    files = sorted(file for file in arguments.folder.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))
    if not files or arguments.rounds < 1 or arguments.rows <= 401 * TABLE_BATCH:
        parser.error(f"it needs a JPEG, a round, and more than {401 * TABLE_BATCH} rows")

    print(f"Median (range) of {arguments.rounds} rounds, with {WORKERS} workers.")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HF_HOME=scratch, HF_HUB_OFFLINE="1")
        if "images" in arguments.only:
            images(Path(scratch), files, arguments)
        if "table" in arguments.only:
            table(Path(scratch), arguments)


if __name__ == "__main__":
    main()
