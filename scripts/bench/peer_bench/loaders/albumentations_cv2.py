"""Albumentations with OpenCV under torch's DataLoader, set up as its performance guide says."""

from typing import Any

import albumentations as A
import cv2

from ..dataset import samples
from ..job import CROP_AREA, CROP_RATIO, MEAN, SIZE, STD, VALIDATION_RESIZE, Job
from . import Batches
from .torch_epochs import Mapped, epochs

VERSION = f"{A.__version__}, OpenCV {cv2.__version__}"

cv2.setNumThreads(0)


def read_rgb(path: str) -> Any:
    return cv2.imread(path, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)


def batches(job: Job) -> Batches:
    if job.training:
        geometry = [A.RandomResizedCrop((SIZE, SIZE), CROP_AREA, CROP_RATIO), A.HorizontalFlip()]
    else:
        geometry = [A.SmallestMaxSize(VALIDATION_RESIZE), A.CenterCrop(SIZE, SIZE)]
    steps = A.Compose([*geometry, A.Normalize(MEAN, STD), A.ToTensorV2()])
    yield from epochs(
        Mapped(samples(job.folder), lambda row: (steps(image=read_rgb(row[0]))["image"], row[1])), job
    )
