"""Well-known training recipes on Pillow images, written as their authors write them for torch's loader.

Each function takes a folder with a subfolder of images for each class, and returns a dataset.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter, ImageOps
from torch.utils.data import Dataset, random_split
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BICUBIC = transforms.InterpolationMode.BICUBIC


def normalized(*steps: Any) -> transforms.Compose:
    return transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(MEAN, DEVIATION)])


def plain_recipe() -> transforms.Compose:
    return normalized(transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip())


def split(folder: Path) -> Any:
    photos = ImageFolder(folder, plain_recipe())
    return random_split(photos, [len(photos) - 1, 1], torch.Generator().manual_seed(0))[0]


class Photos(Dataset):
    def __init__(self, folder: Path, transform: Any = None) -> None:
        self.samples = ImageFolder(folder).samples
        self.transform = transform or plain_recipe()

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.samples[index]
        return self.transform(Image.open(path).convert("RGB")), label


def table(folder: Path) -> Any:
    import datasets

    paths, labels = zip(*ImageFolder(folder).samples, strict=True)
    files = [{"bytes": Path(path).read_bytes(), "path": None} for path in paths]
    features = datasets.Features(image=datasets.Image(), label=datasets.Value("int64"))
    transform = plain_recipe()

    def transform_rows(rows: dict[str, Any]) -> dict[str, Any]:
        return {
            "pixels": [transform(image.convert("RGB")) for image in rows["image"]],
            "label": rows["label"],
        }

    rows = datasets.Dataset.from_dict({"image": files, "label": labels}, features)
    return rows.with_transform(transform_rows)


def clip(folder: Path) -> Any:
    crop = transforms.RandomResizedCrop(224, scale=(0.9, 1.0), interpolation=BICUBIC)
    return ImageFolder(folder, normalized(crop, lambda image: image.convert("RGB")), loader=Image.open)


def trivial_augment(folder: Path) -> Any:
    steps = [
        v2.RandomResizedCrop(176, antialias=True),
        v2.RandomHorizontalFlip(),
        v2.TrivialAugmentWide(interpolation=transforms.InterpolationMode.BILINEAR),
        v2.PILToTensor(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, DEVIATION),
        v2.RandomErasing(0.1),
        v2.ToPureTensor(),
    ]
    return ImageFolder(folder, v2.Compose(steps))


def timm_recipe(folder: Path) -> Any:
    from timm.data import ImageDataset, create_transform

    transform = create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
    return ImageDataset(str(folder), transform=transform)


def sometimes(chance: float, change: Callable[[Image.Image], Image.Image]) -> Any:
    return lambda image: change(image) if random.random() < chance else image


def blur(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2.0)))


def dino(folder: Path) -> Any:
    def view(size: int, scale: tuple[float, float], *last: Any) -> transforms.Compose:
        return normalized(
            transforms.RandomResizedCrop(size, scale=scale, interpolation=BICUBIC),
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], p=0.8),
            transforms.RandomGrayscale(0.2),
            *last,
        )

    views = [
        view(224, (0.4, 1.0), blur),
        view(224, (0.4, 1.0), sometimes(0.1, blur), sometimes(0.2, ImageOps.solarize)),
        *8 * [view(96, (0.05, 0.4), sometimes(0.5, blur))],
    ]
    return ImageFolder(folder, lambda image: [make(image) for make in views])


class Thumbnails(Dataset):
    """Holds small images in one array, as torchvision's CIFAR10 does."""

    def __init__(self, folder: Path, count: int = 50_000) -> None:
        photos = Photos(folder, lambda image: np.asarray(image.resize((32, 32))))
        self.data = np.resize(
            [photos[index][0] for index in range(min(200, len(photos)))], (count, 32, 32, 3)
        )
        self.transform = normalized(transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip())

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.transform(Image.fromarray(self.data[index])), index % 10


PIPELINES: dict[str, Callable[[Path], Any]] = {
    "split": split,
    "own-class": Photos,
    "datasets": table,
    "clip": clip,
    "v2": trivial_augment,
    "timm": timm_recipe,
    "dino": dino,
    "cifar": Thumbnails,
}
