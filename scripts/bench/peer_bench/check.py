"""Checks that a loader's batch has the shape, type and values that the job asks for."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .dataset import samples
from .job import (
    BATCH,
    CLASSES,
    DETECTION_SIZE,
    MEAN,
    SEGMENTATION_SIZE,
    SIZE,
    STD,
    VALIDATION_RESIZE,
    VIEWS,
    Job,
    Task,
    batch_size,
)
from .made_up_annotations import MASK_CLASSES


def levels(batch: tuple[Any, Any]) -> NDArray[np.float64]:
    """Returns the batch's pixels as HWC levels from 0 to 255. Raises if it is not a plausible batch."""
    images, labels = (np.asarray(part) for part in batch)
    if images.shape != (BATCH, 3, SIZE, SIZE) or images.dtype != np.float32:
        raise ValueError(
            f"the images are {images.dtype} {images.shape}, not float32 {(BATCH, 3, SIZE, SIZE)}"
        )
    if labels.size != BATCH or labels.dtype.kind not in "iu":
        raise ValueError(f"the labels are {labels.dtype} {labels.shape}, not {BATCH} integers")
    pixels: NDArray[np.float64] = (images.transpose(0, 2, 3, 1) * np.array(STD) + MEAN) * 255
    if not (pixels.min() > -1 and pixels.max() < 256 and images.min() < 0 < images.max()):
        raise ValueError(f"values from {images.min():.2f} to {images.max():.2f} are not normalised pixels")
    blank = int((pixels.std(axis=(1, 2)).max(axis=1) < 0.01).sum())
    if blank > BATCH // 4:
        raise ValueError(f"{blank} of the {BATCH} images are blank")
    return pixels


def recipe_batch(recipe: Task, batch: tuple[Any, Any]) -> None:
    """Raises unless the batch has normalised images of the recipe's sizes, and plausible targets."""
    rows = batch_size(recipe)
    sides = {
        "randaugment": [SIZE],
        "dino": [view.size for view in VIEWS],
        "segmentation": [SEGMENTATION_SIZE],
        "detection": [DETECTION_SIZE],
    }
    for view, side in zip(batch[0] if recipe == "dino" else [batch[0]], sides[recipe], strict=True):
        images = np.asarray(view)
        if images.shape != (rows, 3, side, side) or images.dtype != np.float32:
            raise ValueError(
                f"the images are {images.dtype} {images.shape}, not float32 {(rows, 3, side, side)}"
            )
        if not -2.2 < images.min() < 0 < images.max() < 2.7:
            raise ValueError(
                f"values from {images.min():.2f} to {images.max():.2f} are not normalised pixels"
            )
    targets = [np.asarray(row) for row in batch[1]]
    plausible = {
        "randaugment": lambda scores: scores.shape == (CLASSES,) and abs(scores.sum() - 1) < 1e-4,
        "dino": lambda label: label.size == 1,
        "segmentation": lambda mask: mask.size == SEGMENTATION_SIZE**2
        and mask.dtype == np.int64
        and mask.max() < MASK_CLASSES,
        "detection": lambda boxes: boxes.shape[1:] == (4,)
        and (np.abs(boxes / DETECTION_SIZE - 0.5) < 0.501).all(),
    }
    if len(targets) != rows or not all(map(plausible[recipe], targets)):
        raise ValueError(f"the targets do not suit the recipe {recipe}")


def _validation_image(path: str) -> NDArray[Any]:
    image = Image.open(path).convert("RGB")
    width, height = (edge * VALIDATION_RESIZE // min(image.size) for edge in image.size)
    left, top = round((width - SIZE) / 2), round((height - SIZE) / 2)
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized)[top : top + SIZE, left : left + SIZE]


def difference_from_pillow(job: Job, last_batch: tuple[Any, Any]) -> float:
    """Returns the mean distance in levels between a validation epoch's last batch and Pillow's."""
    rows = samples(job.folder)[(job.batches - 1) * BATCH :][:BATCH]
    expected = np.stack([_validation_image(path) for path, _ in rows])
    return float(np.abs(levels(last_batch) - expected).mean())
