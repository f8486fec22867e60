"""Lists the loaders and the cases, and says how each loader's work differs from the standard augmentation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from .job import RECIPES, Task

STOKER = "stoker"
BASELINE = "baseline"


@dataclass(frozen=True)
class Loader:
    title: str
    module: str
    """Its set-up, in `loaders`."""
    package: str
    """What must be importable."""
    setup: str
    less_work: str = ""
    suffix: str = ""
    """Of the file that the dataset is converted to, if the loader cannot read a folder."""
    predecoded: bool = False
    """Reads pixels that were decoded beforehand, so it competes only with Stoker's cache."""
    recipes: str = ""
    """Its set-up for the other recipes, in `recipes`, if it has their ops."""


_FFCV_SHORTCUTS = "resizes by OpenCV's area filter; gives a CHW view of HWC memory"

LOADERS = {
    STOKER: Loader(
        "Stoker",
        "stoker_loader",
        "stoker",
        "stoker.Loader on the folder, with default options",
        recipes="stoker_loader",
    ),
    BASELINE: Loader(
        "Stoker, baseline",
        "stoker_loader",
        "stoker",
        "the same at the commit that was given to --install-baseline",
    ),
    "torch-pillow": Loader(
        "torch, Pillow",
        "torch_pillow",
        "torchvision",
        "ImageFolder and transforms, persistent workers",
        recipes="torch_v2",
    ),
    "torch-v2": Loader(
        "torch, v2",
        "torch_v2",
        "torchvision",
        "decode_image, v2 transforms on uint8, persistent workers",
        recipes="torch_v2",
    ),
    "albumentations": Loader(
        "Albumentations",
        "albumentations_cv2",
        "albumentations",
        "OpenCV decodes, under torch's loader with persistent workers",
        "resizes without antialiasing",
        recipes="albumentations_cv2",
    ),
    "dali": Loader(
        "DALI, CPU",
        "dali",
        "nvidia.dali",
        "fused decode and crop, fused flip and normalise, no copy out",
        recipes="dali",
    ),
    "spdl": Loader(
        "SPDL",
        "spdl_pipeline",
        "spdl",
        "threads; FFmpeg decodes, crops, resizes and flips, and NumPy normalises",
        "crops and resizes in YUV, where chroma is often subsampled, and converts only the result to RGB",
    ),
    "turboloader": Loader(
        "TurboLoader",
        "turbo_tar",
        "turboloader",
        "the fused path with train_aug and antialias, on a tar",
        "shrinks large images while it decodes them, before it crops; in validation it squashes the image "
        "to a square and gives a view of the centre",
        ".tar",
    ),
    "ffcv": Loader(
        "FFCV",
        "ffcv_beton",
        "ffcv",
        "a .beton of JPEGs, fused decoder, os_cache",
        "reads JPEGs that were shrunk to at most 500 pixels and encoded anew at quality 90; decodes with the "
        f"fast, less exact DCT; {_FFCV_SHORTCUTS}",
        ".beton",
    ),
    "turboloader-raw": Loader(
        "TurboLoader, raw",
        "turbo_tbl",
        "turboloader",
        "train_aug on a .tbl of pixels",
        "crops from images that were squashed to 256 x 256 beforehand, and does not antialias",
        ".tbl",
        predecoded=True,
    ),
    "ffcv-raw": Loader(
        "FFCV, raw",
        "ffcv_beton",
        "ffcv",
        "a .beton of pixels, os_cache",
        f"crops from images that were shrunk to at most 500 pixels beforehand; {_FFCV_SHORTCUTS}",
        ".beton",
        predecoded=True,
    ),
}

CASES = {
    "first": "First epoch, nothing cached",
    "later": "Later epochs",
    "cached": "Later epochs, decoded images cached",
    "validation": "Validation recipe, first epoch",
    "memory": "Memory beyond the trainer's own",
    "cold": "First epoch from disk, with start-up",
    "randaugment": "RandAugment, erasing and mixup, later epochs",
    "dino": "DINO's ten views, later epochs",
    "segmentation": "Segmentation at 512 with PNG masks, later epochs",
    "detection": "Detection with scale jitter at 1024, later epochs",
}


def task_for(case: str, loader: str) -> Task | None:
    """Returns the run that measures a loader in a case, if it takes part. One run may serve several cases."""
    if case in RECIPES:
        return cast(Task, case) if LOADERS[loader].recipes else None
    if case == "cached" and (loader == STOKER or LOADERS[loader].predecoded):
        return "cached"
    if LOADERS[loader].predecoded:
        return None
    own: dict[str, Task] = {"validation": "validation", "memory": "memory", "cold": "cold"}
    return own.get(case, "train")
