"""Prepares the dataset, runs the rounds and writes the results."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from dataclasses import asdict, fields
from pathlib import Path
from tempfile import TemporaryDirectory

from . import chart, dataset, report
from .environments import PEERS
from .job import BATCH
from .options import parse
from .rounds import Contest, Settings


def prepare_dataset(options: Namespace, scratch: Path) -> tuple[Path, list[Path]]:
    folder: Path = options.folder.resolve()
    if options.distinct:
        dataset.make_distinct(folder, options.distinct, scratch / "images")
        folder = scratch / "images"
    files = [Path(path) for path, _ in dataset.samples(folder)]
    if not files:
        kind = "JPEGs" if options.distinct else "images"
        sys.exit(f"{options.folder} has no {kind} in subfolders: it needs one folder for each class")
    least = 2 * options.workers * BATCH
    if len(files) < least:
        sys.exit(
            f"{len(files)} images are too few to time: use --distinct with {least} or, better, thousands"
        )
    return folder, files


def main() -> None:
    options = parse()
    settings = Settings(**{field.name: getattr(options, field.name) for field in fields(Settings)})
    cores = sorted(os.sched_getaffinity(0))[: settings.workers]
    os.sched_setaffinity(0, cores)

    # This goes under build/, since the usual temporary folder may be in memory and so cannot be evicted.
    PEERS.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=PEERS.resolve()) as scratch:
        folder, files = prepare_dataset(options, Path(scratch))
        size = sum(file.stat().st_size for file in files)
        print(f"{len(files):,} images of {size / len(files) / 1000:,.0f} KB on average, on cores {cores}.")
        if duplicates := dataset.count_duplicates(files):
            print(f"Warning: {duplicates:,} files are duplicates, which flatters Stoker: use --distinct.")
        print(f"Median (range) of {settings.rounds} rounds.", flush=True)
        contest = Contest(settings, folder, files, Path(scratch))
        contest.run()

    results = contest.results
    report.print_results(results, settings.cases)
    if options.json:
        facts = {"images": len(files), "bytes": size, "duplicates": duplicates, "cores": cores}
        record = facts | {"settings": asdict(settings)} | asdict(results)
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    if options.chart:
        options.chart.write_text(chart.draw(results.measurements, settings.cases, settings.workers), "utf-8")
    sys.exit(1 if results.failures or not results.measurements else 0)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
