"""Defines the work to measure, and what passes between the benchmark and one run's process."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

BATCH = 64
SIZE = 224
VALIDATION_RESIZE = 256
CROP_AREA = (0.08, 1.0)
CROP_RATIO = (3 / 4, 4 / 3)
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

Task = Literal["convert", "train", "cached", "validation", "cold", "memory"]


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
