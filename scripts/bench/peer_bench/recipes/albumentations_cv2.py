"""The recipes with Albumentations and OpenCV."""

import random
from typing import Any

import albumentations as A
import cv2
import numpy as np
from PIL import Image

from .. import job as work
from .. import made_up_annotations
from ..loaders import Batches
from ..loaders.albumentations_cv2 import read_rgb
from .torch_epochs import recipe_epochs


def _rand_augment() -> Any:
    """Chooses two of torchvision's fourteen steps, at its magnitude 9."""
    warps: list[dict[str, Any]] = [
        {"shear": {"x": (-5, 5), "y": 0}},
        {"shear": {"x": 0, "y": (-5, 5)}},
        {"translate_percent": {"x": (-0.14, 0.14), "y": 0}},
        {"translate_percent": {"x": 0, "y": (-0.14, 0.14)}},
        {"rotate": (-9, 9)},
    ]
    steps = [
        A.NoOp(p=1),
        *(A.Affine(**warp, interpolation=cv2.INTER_NEAREST, p=1) for warp in warps),
        A.RandomBrightnessContrast(0.27, 0, p=1),
        A.HueSaturationValue(0, 30, 0, p=1),
        A.RandomBrightnessContrast(0, 0.27, p=1),
        A.Sharpen(p=1),
        A.Posterize(7, p=1),
        A.Solarize((0.7, 0.7), p=1),
        A.AutoContrast(p=1),
        A.Equalize(p=1),
    ]
    return A.SomeOf(steps, 2, replace=True)


class Samples:
    """Has a method for each recipe, which makes one sample."""

    def __init__(self) -> None:
        flip, normalize, to_tensor = A.HorizontalFlip(), A.Normalize(work.MEAN, work.STD), A.ToTensorV2()
        erase = A.Erasing(p=work.ERASING_CHANCE)
        self._classify = A.Compose(
            [A.RandomResizedCrop((work.SIZE,) * 2), flip, _rand_augment(), normalize, erase, to_tensor]
        )
        self._views = [
            A.Compose(
                [
                    A.RandomResizedCrop((view.size,) * 2, view.area, interpolation=cv2.INTER_CUBIC),
                    flip,
                    A.ColorJitter(*work.JITTER, p=0.8),
                    A.ToGray(p=0.2),
                    A.GaussianBlur((work.BLUR_TAPS,) * 2, (0.1, 2), p=view.blur),
                    A.Solarize(p=view.solarize),
                    normalize,
                    to_tensor,
                ]
            )
            for view in work.VIEWS
        ]
        self._segment = A.Compose(
            [
                A.RandomResizedCrop((work.SEGMENTATION_SIZE,) * 2, work.SEGMENTATION_AREA),
                flip,
                normalize,
                to_tensor,
            ]
        )
        crop = A.RandomCrop(work.DETECTION_SIZE, work.DETECTION_SIZE, pad_if_needed=True)
        self._detect = A.Compose(
            [crop, flip, normalize, to_tensor], A.BboxParams("pascal_voc", ["labels"], clip=True)
        )

    def randaugment(self, row: tuple[str, int]) -> Any:
        return self._classify(image=read_rgb(row[0]))["image"], row[1]

    def dino(self, row: tuple[str, int]) -> Any:
        image = read_rgb(row[0])
        return [view(image=image)["image"] for view in self._views], row[1]

    def segmentation(self, row: made_up_annotations.Annotated) -> Any:
        # OpenCV cannot read a palette's indices.
        result = self._segment(image=read_rgb(row.image), mask=np.array(Image.open(row.mask)))
        return result["image"], result["mask"].long()

    def detection(self, row: made_up_annotations.Annotated) -> Any:
        # Albumentations would need two resizes for this step, so OpenCV makes it in one.
        image = read_rgb(row.image)
        scale = work.DETECTION_SIZE / max(image.shape) * random.uniform(*work.DETECTION_SCALE)
        result = self._detect(
            image=cv2.resize(image, None, fx=scale, fy=scale),
            bboxes=row.boxes * scale,
            labels=np.ones(len(row.boxes)),
        )
        return result["image"], np.reshape(result["bboxes"], (-1, 4))


def batches(job: work.Job) -> Batches:
    yield from recipe_epochs(Samples(), job)
