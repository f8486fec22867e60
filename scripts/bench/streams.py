"""Measures a stream of WebDataset shards over HTTP, with a delay on every request.

"rates" times whole passes of the training recipe, with their start, beside the same stream on disk and beside
other streaming loaders. "starting" times the first batch and a resume on 100,000 shards of 1 GB. The server
is on loopback, and so takes some of the workers' CPUs unless it is kept apart. It writes up to three copies
of the data to the temporary directory.
"""

from __future__ import annotations

import argparse
import collections
import functools
import itertools
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from python_loaders import WORKERS, private_daemon
from remote import serving, spread
from shards import BATCH, TRAINING_OPS, distinct_samples, mebibytes, shard_paths, write_tar
from stream_peers import OwnFormat, installed_peers, webdataset_loader

import stoker
from stoker import sources

FIELDS = {"image": "jpg", "label": "cls"}


def stream_loader(paths: Any, repeat: bool, recipe: bool = True) -> stoker.Loader:
    source = sources.stream(sources.webdataset(paths, FIELDS), repeat=repeat)
    chains = {"image": TRAINING_OPS} if recipe else None
    return stoker.Loader(source, chains, batch_size=BATCH, shuffle=True, workers=WORKERS)


def rate_of(make_loader: Callable[[], Iterable[Any]]) -> float:
    start = time.perf_counter()
    return sum(len(batch["label"]) for batch in make_loader()) / (time.perf_counter() - start)


def stream_rate(paths: list[str]) -> float:
    with private_daemon():
        return rate_of(lambda: stream_loader(paths, repeat=False))


def own_format_rate(peer: OwnFormat) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return rate_of(lambda: peer.load(f"s3://{peer.package}/data", cache))


def rates(folder: Path, url: str, files: list[Path], arguments: argparse.Namespace) -> None:
    paths = shard_paths(folder / "tar", arguments.shards)
    for shard, path in enumerate(paths):
        write_tar(path, distinct_samples(files, range(shard, arguments.samples, arguments.shards)))
    size = sum(path.stat().st_size for path in paths)
    addresses = [f"{url}/tar/{path.name}" for path in paths]
    turns: dict[str, Callable[[], float]] = {
        "Stoker over HTTP": lambda: stream_rate(addresses),
        "Stoker on disk": lambda: stream_rate([str(path) for path in paths]),
    }
    if arguments.peers:
        turns["the webdataset library"] = lambda: rate_of(lambda: webdataset_loader(addresses))
    for peer in installed_peers() if arguments.peers else []:
        samples = distinct_samples(files, range(arguments.samples))
        peer.write(folder / peer.package / "data", samples, size // len(paths))
        turns[peer.name] = functools.partial(own_format_rate, peer)
    subprocess.run(["sync", "--file-system", folder], check=True)

    found: dict[str, list[float]] = {name: [] for name in turns}
    for round in range(arguments.rounds):
        for name in list(turns)[:: -1 if round % 2 else 1]:
            found[name].append(turns[name]())
    print(
        f"{size / 1e6:,.0f} MB in {len(paths)} shards\n  {'':24}{'samples/s':28}Stoker over HTTP, against it"
    )
    for name, values in found.items():
        ratios = [ours / theirs for ours, theirs in zip(found["Stoker over HTTP"], values, strict=True)]
        print(f"  {name:24}{spread(values, ',.0f'):28}{spread(ratios, '.2f')}", flush=True)


def seconds_to_first_batch(paths: str, state: dict[str, Any] | None) -> float:
    with private_daemon():
        start = time.perf_counter()
        with stream_loader(paths, repeat=True) as loader:
            if state:
                loader.load_state_dict(state)
            next(iter(loader))
            return time.perf_counter() - start


def starting(folder: Path, url: str, files: list[Path], rounds: int) -> None:
    """Every shard is a link to one file."""
    count = len(files) * 10**9 // sum(file.stat().st_size for file in files)
    write_tar(folder / "large", distinct_samples(files, range(count)))
    for path in shard_paths(folder / "many", 100_000):
        path.symlink_to(folder / "large")
    subprocess.run(["sync", "--file-system", folder], check=True)
    paths = f"{url}/many/{{0000..99999}}"
    points: dict[int, tuple[dict[str, Any] | None, float]] = {0: (None, 0)}
    with private_daemon(), stream_loader(paths, repeat=True, recipe=False) as loader:
        batches = iter(loader)
        for earlier, step in itertools.pairwise([0, 100, 1_000, 10_000]):
            collections.deque(itertools.islice(batches, step - earlier), 0)
            points[step] = loader.state_dict(), mebibytes(loader.stats()["readers"][0]["pid"], "RssAnon")
    print("100,000 shards of 1 GB")
    print(f"  {'samples before':>14}{'reader MiB':>12}   seconds from the open to a batch")
    for step, (state, memory) in points.items():
        seconds = [seconds_to_first_batch(paths, state) for _ in range(rounds)]
        print(f"  {step * BATCH:14,}{memory:12,.0f}   {spread(seconds, '.2f')}", flush=True)


def main() -> None:
    cases = ["rates", "starting"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of JPEGs, which are repeated as needed")
    parser.add_argument("--samples", type=int, default=20_000, help="in the dataset (default: 20000)")
    parser.add_argument("--shards", type=int, default=64, help="in the dataset (default: 64)")
    parser.add_argument("--delay", type=float, default=0.05, help="seconds a request (default: 0.05)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each figure (default: 5)")
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="measure only Stoker")
    parser.add_argument(
        "--server-apart", action="store_true", help="give the server one CPU, and the loaders the others"
    )
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    arguments = parser.parse_args()
    files = sorted(file for file in arguments.folder.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))
    if not files or arguments.rounds < 1 or not WORKERS <= arguments.shards <= arguments.samples:
        parser.error(f"it needs a JPEG, a round, {WORKERS} shards, and a sample for each shard")

    cpus = sorted(os.sched_getaffinity(0))
    if arguments.server_apart:
        if len(cpus) < 2:
            parser.error("--server-apart needs two CPUs")
        os.sched_setaffinity(0, [cpus.pop()])  # The server inherits this.

    print(f"Median (range) of {arguments.rounds} rounds, with {WORKERS} workers on {len(cpus)} CPUs.")
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch), arguments.delay) as url:
        os.sched_setaffinity(0, cpus)
        # The peers' S3 clients must reach nothing but this server.
        os.environ.update(AWS_ENDPOINT_URL=url, S3_ENDPOINT_URL=url, no_proxy="127.0.0.1")
        os.environ.update(
            AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy", AWS_DEFAULT_REGION="us-east-1"
        )
        os.environ.update(AWS_EC2_METADATA_DISABLED="true", LITDATA_DISABLE_VERSION_CHECK="1")
        if "rates" in arguments.only:
            rates(Path(scratch), url, files, arguments)
        if "starting" in arguments.only:
            starting(Path(scratch), url, files, arguments.rounds)


if __name__ == "__main__":
    main()
