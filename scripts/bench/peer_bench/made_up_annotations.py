"""Makes masks and boxes for an image folder that has none, and reads them back for the peers."""

from __future__ import annotations

import json
import os
import random
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from .dataset import samples

MASK_CLASSES = 21
BOXES_PER_IMAGE = 7
"""That is about the mean in COCO."""


class Annotated(NamedTuple):
    image: str
    mask: str
    boxes: NDArray[np.float32]
    """Each row is x0, y0, x1, y1."""


def _mask_path(target: str | Path, image: str) -> Path:
    return Path(target, "masks", image).with_suffix(".png")


def _write_mask(photo: Image.Image, path: Path) -> None:
    """Writes a few smooth regions, which take about as many bytes as one of Pascal VOC's masks."""
    size = photo.size
    photo.draft("L", (16, 16))
    coarse = (
        photo.convert("L").resize((12, 12)).filter(ImageFilter.SMOOTH).resize(size, Image.Resampling.BICUBIC)
    )
    mask = coarse.point(lambda level: level // 52 * 5)
    mask.putpalette(bytes(level for level in range(256) for _ in "RGB"))
    path.parent.mkdir(parents=True, exist_ok=True)
    mask.save(path)


def write(folder: Path, target: Path) -> None:
    rng = random.Random(0)
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    for number, (path, _) in enumerate(samples(folder)):
        name = os.path.relpath(path, folder)
        with Image.open(path) as photo:
            width, height = photo.size
            _write_mask(photo, _mask_path(target, name))
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for _ in range(BOXES_PER_IMAGE):
            w, h = rng.uniform(0.05, 0.6) * width, rng.uniform(0.05, 0.6) * height
            box = [rng.uniform(0, width - w - 1), rng.uniform(0, height - h - 1), w, h]
            boxes.append({"id": len(boxes), "image_id": number, "category_id": 1, "bbox": box, "iscrowd": 0})
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "thing"}]}
    (target / "boxes.json").write_text(json.dumps(coco))


def read(folder: str, target: str) -> list[Annotated]:
    coco = json.loads(Path(target, "boxes.json").read_text())
    boxes = np.array([each["bbox"] for each in coco["annotations"]], np.float32).reshape(
        -1, BOXES_PER_IMAGE, 4
    )
    boxes[..., 2:] += boxes[..., :2]
    names = [image["file_name"] for image in coco["images"]]
    return [
        Annotated(os.path.join(folder, name), str(_mask_path(target, name)), own)
        for name, own in zip(names, boxes, strict=True)
    ]
