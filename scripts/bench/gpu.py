"""Measures training that Stoker feeds against training on a batch that is on the device already."""

from __future__ import annotations

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import torch
import torchvision

import stoker
from stoker import ops, sources

Step = Callable[[Any], None]


def open_loader(settings: argparse.Namespace, workers: int) -> stoker.Loader:
    image_ops = [
        ops.decode_image(),
        ops.random_resized_crop(settings.size),
        ops.random_flip(),
        ops.normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
        ops.cast("bfloat16"),
    ]
    loader = stoker.Loader(
        sources.image_folder(settings.image_folder),
        {"image": image_ops},
        batch_size=settings.batch_size,
        shuffle=True,
        last_batch="discard",
        workers=workers,
        framework="torch",
        device=settings.device,
    )
    if len(loader) == 0:
        raise stoker.SpecError(f"{settings.image_folder} has fewer images than one batch: lower --batch-size")
    return loader


def endless(loader: stoker.Loader) -> Iterator[Any]:
    return chain.from_iterable(repeat(loader))


def training_step(name: str, classes: int, device: torch.device) -> Step:
    model = torchvision.models.get_model(name, num_classes=max(classes, 1000))
    model = model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step(batch: Any) -> None:
        # Images in HWC are channels-last as they are.
        images = batch["image"].permute(0, 3, 1, 2)
        with torch.autocast(device.type, torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def images_per_second(batches: Iterator[Any], step: Step, settings: argparse.Namespace) -> float:
    """Returns the training rate.

    Untimed steps come first, to use up the ready batches and to pin the ring.
    """

    def run(steps: int) -> float:
        for _ in range(steps):
            step(next(batches))
        if settings.device.type == "cuda":
            torch.cuda.synchronize(settings.device)
        return time.perf_counter()

    start = run(settings.warm_up)
    return float(settings.steps * settings.batch_size / (run(settings.steps) - start))


def report(name: str, rates: list[float], baseline: list[float]) -> None:
    median = statistics.median(rates)
    spread = f"({min(rates):,.0f} to {max(rates):,.0f})"
    print(f"  {name:28}{median:>10,.0f}  {spread:24}{median / statistics.median(baseline):6.2f}x", flush=True)


def measure_model(name: str, settings: argparse.Namespace) -> None:
    workers = max(settings.workers)
    with open_loader(settings, workers) as loader:
        step = training_step(name, len(loader.classes or ()), settings.device)
        resident, fed = repeat(loader.fetch(range(settings.batch_size))), endless(loader)
        ceiling, rates = [], []
        for _ in range(settings.rounds):
            ceiling.append(images_per_second(resident, step, settings))
            rates.append(images_per_second(fed, step, settings))
    print(name)
    report("data on the device", ceiling, ceiling)
    report(f"Stoker, workers={workers}", rates, ceiling)


def measure_loader(settings: argparse.Namespace) -> None:
    print("the loader alone, copies included")
    baseline: list[float] = []
    for workers in settings.workers:
        with open_loader(settings, workers) as loader:
            batches = endless(loader)
            rates = [images_per_second(batches, lambda _: None, settings) for _ in range(settings.rounds)]
        baseline = baseline or rates
        report(f"workers={workers}", rates, baseline)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("image_folder", type=Path, help="a folder of JPEGs for each class")
    add("--device", type=torch.device, default="cuda", help="cpu tries the script out")
    add("--models", nargs="*", default=["resnet50", "resnet18"], help="torchvision's names")
    add("--workers", nargs="+", type=positive, default=[1, 14], help="the models are fed by the most")
    add("--batch-size", type=positive, default=256, help="images in a step")
    add("--size", type=positive, default=224, help="the side of the crop")
    add("--warm-up", type=positive, default=20, help="steps before each turn is timed")
    add("--steps", type=positive, default=100, help="timed steps in each turn")
    add("--rounds", type=positive, default=3, help="turns for each row")
    settings = parser.parse_args()

    torch.backends.cudnn.benchmark = True
    on_gpu = settings.device.type == "cuda" and torch.cuda.is_available()
    hardware = torch.cuda.get_device_name(settings.device) if on_gpu else "no GPU"
    print(f"{hardware}, {len(os.sched_getaffinity(0))} CPUs, torch {torch.__version__}, bfloat16.")
    print(f"Images/s in batches of {settings.batch_size}: median (range) of {settings.rounds} rounds.")
    try:
        for name in settings.models:
            measure_model(name, settings)
        measure_loader(settings)
    except stoker.SpecError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
