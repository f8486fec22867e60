"""The recipes with torchvision's v2 transforms, on Pillow images or on uint8 tensors."""

import random
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter
from torchvision import tv_tensors
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from .. import job as work
from .. import made_up_annotations
from ..loaders import Batches
from .torch_epochs import recipe_epochs


class Samples:
    """Has a method for each recipe, which makes one sample."""

    def __init__(self, pillow: bool) -> None:
        self._pillow = pillow
        flip = v2.RandomHorizontalFlip()
        finish = [
            *([v2.PILToTensor()] if pillow else []),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(work.MEAN, work.STD, inplace=True),
        ]
        self._finish = v2.Compose(finish)
        erase = v2.RandomErasing(work.ERASING_CHANCE, inplace=True)
        self._classify = v2.Compose([v2.RandomResizedCrop(work.SIZE), flip, v2.RandAugment(), *finish, erase])
        # DINO's own code blurs with Pillow, which is quicker for a Pillow image than torchvision is.
        blur = (
            (lambda image: image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2))))
            if pillow
            else v2.GaussianBlur(work.BLUR_TAPS)
        )
        self._views = [
            v2.Compose(
                [
                    v2.RandomResizedCrop(view.size, view.area, interpolation=v2.InterpolationMode.BICUBIC),
                    flip,
                    v2.RandomApply([v2.ColorJitter(*work.JITTER)], 0.8),
                    v2.RandomGrayscale(0.2),
                    v2.RandomApply([blur], view.blur),
                    v2.RandomSolarize(128, view.solarize),
                    *finish,
                ]
            )
            for view in work.VIEWS
        ]
        self._segment = v2.Compose(
            [v2.RandomResizedCrop(work.SEGMENTATION_SIZE, work.SEGMENTATION_AREA), flip]
        )
        jitter = v2.ScaleJitter((work.DETECTION_SIZE,) * 2, work.DETECTION_SCALE)
        crop = v2.RandomCrop(work.DETECTION_SIZE, pad_if_needed=True)
        self._detect = v2.Compose([jitter, crop, flip, v2.SanitizeBoundingBoxes(labels_getter=None)])

    def _read(self, path: str) -> Any:
        return Image.open(path).convert("RGB") if self._pillow else decode_image(path, ImageReadMode.RGB)

    def randaugment(self, row: tuple[str, int]) -> Any:
        return self._classify(self._read(row[0])), row[1]

    def dino(self, row: tuple[str, int]) -> Any:
        image = self._read(row[0])
        return [view(image) for view in self._views], row[1]

    def segmentation(self, row: made_up_annotations.Annotated) -> Any:
        image, mask = self._segment(self._read(row.image), tv_tensors.Mask(np.array(Image.open(row.mask))))
        return self._finish(image), mask.as_subclass(torch.Tensor).long()

    def detection(self, row: made_up_annotations.Annotated) -> Any:
        image = self._read(row.image)
        size = v2.functional.get_size(image)
        image, boxes = self._detect(
            image, tv_tensors.BoundingBoxes(row.boxes, format="XYXY", canvas_size=size)
        )
        return self._finish(image), boxes.numpy()


def batches(job: work.Job) -> Batches:
    yield from recipe_epochs(Samples(job.loader == "torch-pillow"), job)
