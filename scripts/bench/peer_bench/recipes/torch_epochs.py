"""Runs a recipe under torch's DataLoader, which collates and mixes in its workers."""

from collections.abc import Callable
from typing import Any

from torch.utils.data import default_collate
from torchvision.transforms import v2

from .. import job as work
from .. import made_up_annotations
from ..dataset import samples
from ..loaders import Batches
from ..loaders.torch_epochs import Mapped, epochs


def _collate_for(job: work.Job) -> Callable[[Any], Any] | None:
    if job.task == "randaugment":
        mixup = v2.MixUp(alpha=work.MIXUP_ALPHA, num_classes=work.CLASSES)
        return lambda rows: mixup(*default_collate(rows))
    if job.task == "detection":
        return lambda rows: (default_collate([image for image, _ in rows]), [boxes for _, boxes in rows])
    return None


def recipe_epochs(maker: Any, job: work.Job) -> Batches:
    """`maker` has a method named for each recipe, which makes one sample."""
    annotated = job.task in ("segmentation", "detection")
    rows = made_up_annotations.read(job.folder, job.annotations) if annotated else samples(job.folder)
    return epochs(Mapped(rows, getattr(maker, job.task)), job, _collate_for(job))
