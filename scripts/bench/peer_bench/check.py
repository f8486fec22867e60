"""Checks that a loader's batch has the shape, type and values that the job asks for."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .dataset import samples
from .job import BATCH, MEAN, SIZE, STD, VALIDATION_RESIZE, Job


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
