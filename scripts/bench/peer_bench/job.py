"""Defines the work to measure, and what passes between the benchmark and one run's process."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

BATCH = 64
SIZE = 224
VALIDATION_RESIZE = 256
CROP_AREA = (0.08, 1.0)
CROP_RATIO = (3 / 4, 4 / 3)
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

CLASSES = 1000
MIXUP_ALPHA = 0.2
ERASING_CHANCE = 0.25
SEGMENTATION_SIZE = 512
SEGMENTATION_AREA = (0.25, 1.0)
DETECTION_SIZE = 1024
DETECTION_SCALE = (0.1, 2.0)
JITTER = (0.4, 0.4, 0.2, 0.1)
BLUR_TAPS = 9


class View(NamedTuple):
    """One of DINO's views: its size, the range of its area, and its chances of a blur and of solarizing."""

    size: int
    area: tuple[float, float]
    blur: float
    solarize: float


VIEWS = [
    View(224, (0.4, 1.0), 1.0, 0.0),
    View(224, (0.4, 1.0), 0.1, 0.2),
    *[View(96, (0.05, 0.4), 0.5, 0.0)] * 8,
]

Recipe = Literal["randaugment", "dino", "segmentation", "detection"]
RECIPES: tuple[Recipe, ...] = ("randaugment", "dino", "segmentation", "detection")
Task = Literal["convert", "train", "cached", "validation", "cold", "memory"] | Recipe
TASKS: tuple[Task, ...] = ("train", "cached", "validation", "cold", "memory", *RECIPES)
"""The tasks that measure something, in the order in which a round runs them."""


def batch_size(task: Task) -> int:
    return {"segmentation": 16, "detection": 8}.get(task, BATCH)


@dataclass(frozen=True)
class Job:
    loader: str
    task: Task
    folder: str
    converted: str
    """Where the dataset lies in the loader's own format, if it has one."""
    batches: int
    """The full batches in an epoch."""
    workers: int
    later_epochs: int
    cache: str
    sharers: int = 1
    """The jobs that read one queue together."""
    annotations: str = ""
    """The folder that has the masks and the boxes."""

    @property
    def training(self) -> bool:
        return self.task != "validation"


@dataclass(frozen=True)
class Measurement:
    """One loader's figures for one case in one round."""

    case: str
    loader: str
    round: int
    figures: dict[str, float]
