"""Trains one small network with one recipe, through torchvision and through native ops, and compares them.

The data is Fashion-MNIST, enlarged to 48 pixels, tinted at random and saved as JPEGs. For each seed, both
runs start from the same weights. Their orders and random augmentations differ, and each is tested through its
own loader. The exit code is 1 if the mean accuracies differ by more than the wider range over the seeds.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn
from torchvision import datasets
from torchvision.transforms import v2

import stoker
from stoker import ops, sources

FASHION = Path("/usr/share/datasets/fashion-mnist")
BATCH_SIZE = 128
SIZE = 28
AREA = (0.6, 1.0)
MEAN, STD = [0.22] * 3, [0.28] * 3

Loaders = tuple[Any, Iterable[Any]]


def write_jpegs(split: str, count: int, folder: Path) -> None:
    source = sources.idx(FASHION / f"{split}-images-idx3-ubyte.gz", FASHION / f"{split}-labels-idx1-ubyte.gz")
    with stoker.Loader(source, batch_size=count, workers=1, capacity=1) as loader:
        batch = next(iter(loader))
    tints = np.random.default_rng(0).uniform(0.5, 1, (count, 3))
    for index, (grey, label, tint) in enumerate(zip(batch["image"], batch["label"], tints, strict=False)):
        path = folder / str(label) / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((grey * tint).astype(np.uint8)).resize((48, 48)).save(path, quality=90)


def through_torch(folder: Path, seed: int) -> Loaders:
    to_tensor = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    augment = [v2.RandomResizedCrop(SIZE, AREA), v2.RandomHorizontalFlip(), v2.TrivialAugmentWide()]

    def load(split: str, steps: list[Any]) -> Any:
        dataset = datasets.ImageFolder(folder / split, v2.Compose(steps))
        generator = torch.Generator().manual_seed(seed)
        return torch.utils.data.DataLoader(
            dataset, BATCH_SIZE, split == "train", num_workers=2, generator=generator
        )

    return (
        load("train", [*augment, *to_tensor, v2.RandomErasing(0.25)]),
        load("test", [v2.Resize(SIZE + 2), v2.CenterCrop(SIZE), *to_tensor]),
    )


def through_stoker(folder: Path, seed: int) -> Loaders:
    to_tensor = [ops.normalize(MEAN, STD), ops.layout("CHW")]
    augment = [ops.random_resized_crop(SIZE, scale=AREA), ops.random_flip(), ops.trivial_augment_wide()]

    def load(split: str, steps: list[ops.Op]) -> stoker.Loader:
        return stoker.Loader(
            sources.image_folder(folder / split),
            {"image": [ops.decode_image(), *steps]},
            batch_size=BATCH_SIZE,
            shuffle=split == "train",
            seed=seed,
            workers=2,
            framework="torch",
            output=["image", "label"],
        )

    return (
        load("train", [*augment, *to_tensor, ops.random_erasing(p=0.25)]),
        load("test", [ops.resize(SIZE + 2), ops.center_crop(SIZE), *to_tensor]),
    )


def network() -> Any:
    def block(inputs: int, outputs: int) -> list[Any]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    return nn.Sequential(*block(3, 16), *block(16, 32), *block(32, 64), nn.Flatten(), nn.Linear(64 * 9, 10))


def train_and_test(loaders: Loaders, seed: int, epochs: int) -> tuple[float, float]:
    """Returns the test accuracy in percent, and the last epoch's mean loss, which shows how strong the
    augmentation is."""
    train, test = loaders
    torch.manual_seed(seed)
    model = network()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=epochs * len(train))
    for _ in range(epochs):
        losses = []
        for images, labels in train:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
    model.eval()
    with torch.no_grad():
        hits = torch.cat([model(images).argmax(1) == labels for images, labels in test])
    return 100 * hits.float().mean().item(), statistics.mean(losses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--images", type=int, default=30_000, help="training images, of at most 60000")
    arguments = parser.parse_args()
    if arguments.seeds < 2 or arguments.epochs < 1:
        parser.error("--seeds must be at least 2, and --epochs at least 1")

    torch.set_num_threads(1)
    ways: dict[str, Callable[[Path, int], Loaders]] = {"torchvision": through_torch, "native": through_stoker}
    accuracies: dict[str, list[float]] = {name: [] for name in ways}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_jpegs("train", arguments.images, folder / "train")
        write_jpegs("t10k", 10_000, folder / "test")
        for seed in range(arguments.seeds):
            for name, make in ways.items():
                accuracy, loss = train_and_test(make(folder, seed), seed, arguments.epochs)
                print(
                    f"seed {seed}, {name:12} accuracy {accuracy:.2f}%, training loss {loss:.3f}", flush=True
                )
                accuracies[name].append(accuracy)
    theirs, ours = map(statistics.mean, accuracies.values())
    spread = max(max(values) - min(values) for values in accuracies.values())
    print(f"Means: torchvision {theirs:.2f}%, native {ours:.2f}%. The wider range is {spread:.2f} points.")
    sys.exit(int(abs(theirs - ours) > spread))


if __name__ == "__main__":
    main()
