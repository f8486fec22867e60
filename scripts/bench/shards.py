"""Measures webdataset, tfrecord and recordio: their rate on images, and how opening them scales.

It writes three copies of the folder's images to the temporary directory.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import shutil
import statistics
import struct
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tfrecord
import webdataset
from python_loaders import WORKERS, Case, Epochs, private_daemon, report
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import stoker
from stoker import ops, sources

BATCH = 64
SHARDS = 8
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
TRAINING_OPS = [
    ops.decode_image(),
    ops.random_resized_crop(224),
    ops.random_flip(),
    ops.normalize(MEAN, STD),
    ops.layout("CHW"),
]

Samples = Iterable[tuple[bytes, int]]


def distinct_samples(files: list[Path], ids: range) -> Samples:
    """Gives each copy of a photo other bytes after its end, so that no cache knows it from an earlier one."""
    return ((files[id % len(files)].read_bytes() + b"%d" % id, id) for id in ids)


def write_tar(path: Path, samples: Samples) -> None:
    with webdataset.TarWriter(str(path), mtime=0) as writer:
        for id, (image, label) in enumerate(samples):
            writer.write({"__key__": f"{path.stem}-{id:06}", "jpg": image, "cls": label})


def write_tfrecord(path: Path, samples: Samples) -> None:
    writer = tfrecord.TFRecordWriter(str(path))
    for image, label in samples:
        writer.write({"image": (image, "byte"), "label": (label, "int")})
    writer.close()


def write_recordio(path: Path, samples: Samples) -> None:
    with path.open("wb") as file:
        for id, (image, label) in enumerate(samples):
            data = struct.pack("<IfQQ", 0, label, id, 0) + image
            file.write(struct.pack("<II", 0xCED7230A, len(data)) + data + bytes(-len(data) % 4))


FORMATS: dict[str, tuple[Callable[[Path, Samples], None], Callable[[list[Path]], sources.Source]]] = {
    "webdataset": (write_tar, lambda paths: sources.webdataset(paths, {"image": "jpg", "label": "cls"})),
    "tfrecord": (write_tfrecord, sources.tfrecord),
    "recordio": (write_recordio, lambda paths: sources.recordio(paths[0].with_name("*"))),
}


def shard_paths(folder: Path, count: int) -> list[Path]:
    folder.mkdir()
    return [folder / f"{shard:04}" for shard in range(count)]


def library_loader(paths: list[Path]) -> Any:
    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    transform = transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])
    shards = webdataset.WebDataset([str(path) for path in paths], shardshuffle=SHARDS)
    samples = shards.shuffle(1000).decode("pil").to_tuple("jpg", "cls").map_tuple(transform, None)
    return DataLoader(samples, BATCH, num_workers=WORKERS, drop_last=True)


def images(folder: Path, scratch: Path, rounds: int, seconds: float) -> None:
    files = datasets.ImageFolder(folder).samples
    random.Random(0).shuffle(files)
    origins = {"image_folder": sources.image_folder(folder)}
    paths = {kind: shard_paths(scratch / kind, SHARDS) for kind in FORMATS}
    for kind, (write, source) in FORMATS.items():
        for shard, path in enumerate(paths[kind]):
            write(path, ((Path(file).read_bytes(), label) for file, label in files[shard::SHARDS]))
        origins[kind] = source(paths[kind])
    # Writing them back would otherwise compete with the first turns.
    subprocess.run(["sync", "--file-system", scratch], check=True)

    print("the first epoch, which also saves each JPEG's seek index, samples/s")
    loaders: dict[str, Iterable[Any]] = {}
    for kind, origin in origins.items():
        loader = stoker.Loader(
            origin,
            {"image": TRAINING_OPS},
            batch_size=BATCH,
            shuffle=True,
            last_batch="discard",
            workers=WORKERS,
        )
        start = time.perf_counter()
        samples = BATCH * sum(1 for _ in loader)
        print(f"  {kind:22}{samples / (time.perf_counter() - start):>12,.0f}", flush=True)
        loaders[kind] = Epochs(loader)
    loaders["the webdataset library"] = library_loader(paths["webdataset"])
    report("later epochs", Case(loaders, BATCH, seconds), rounds)


def mebibytes(pid: int | str, *lines: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(re.findall(rf"{line}:\s*(\d+)", status)[0]) for line in lines) / 1024


def command(*arguments: str) -> str:
    return subprocess.check_output([Path(sysconfig.get_path("scripts"), "stoker"), *arguments], text=True)


def opening(source: sources.Source) -> list[float]:
    """Measures the time to open with and without an index, and the indexer's and a worker's memory."""
    with private_daemon():
        command("start")
        daemon = json.loads(command("status", "--json"))["pid"]
        start = time.perf_counter()
        with stoker.Loader(source, batch_size=256, shuffle=True, workers=WORKERS) as loader:
            first = time.perf_counter() - start
            for _ in loader:
                pass
            workers = [worker["pid"] for worker in loader.stats()["workers"]]
            children = Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split()
            (template,) = set(map(int, children)) - set(workers)
            memory = [mebibytes(template, "VmHWM"), mebibytes(workers[0], "RssAnon", "VmPTE")]
        start = time.perf_counter()
        with stoker.Loader(source, batch_size=256, workers=WORKERS):
            return [first, time.perf_counter() - start, *memory]


def scaling(scratch: Path, rounds: int, shards: int) -> None:
    per_shard = 2000
    print("opening small samples")
    print(f"  {'':12}{'samples':>10}{'first s':>12}{'again s':>12}{'peak MiB':>12}{'worker MiB':>12}")
    for kind, (write, source) in FORMATS.items():
        write(scratch / "shard", ((bytes(400), id) for id in range(per_shard)))
        results = []
        for count in shards, 10 * shards:
            paths = shard_paths(scratch / "copies", count)
            for path in paths:
                shutil.copy(scratch / "shard", path)
            subprocess.run(["sync", "--file-system", scratch], check=True)
            trials = [opening(source(paths)) for _ in range(rounds)]
            results.append([statistics.median(values) for values in zip(*trials, strict=True)])
            print(f"  {kind:12}{count * per_shard:>10,}" + "".join(f"{value:12.3f}" for value in results[-1]))
            shutil.rmtree(scratch / "copies")
        ratios = "".join(f"{large / small:11.1f}x" for small, large in zip(*results, strict=True))
        print(f"  {'':12}{'10x':>10}{ratios}", flush=True)


def main() -> None:
    cases = ["images", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_folder", type=Path, help="a folder of JPEGs for each class")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each figure (default: 5)")
    parser.add_argument("--seconds", type=float, default=3, help="of a turn on images (default: 3)")
    parser.add_argument("--shards", type=int, default=25, help="in the smaller set for scaling (default: 25)")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.shards) < 1:
        parser.error("--rounds and --shards must be at least 1")

    print(f"Median (range) of {arguments.rounds} rounds, with {WORKERS} workers and the files in memory.")
    with tempfile.TemporaryDirectory() as scratch:
        if "images" in arguments.only:
            with private_daemon():
                images(arguments.image_folder, Path(scratch), arguments.rounds, arguments.seconds)
        if "scaling" in arguments.only:
            scaling(Path(scratch), arguments.rounds, arguments.shards)


if __name__ == "__main__":
    main()
