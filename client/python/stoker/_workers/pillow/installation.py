"""Patches Pillow and torchvision in a worker's process."""

import functools
from collections.abc import Callable

from ..import_hooks import after_import
from . import compose, jpeg, patches, tensors


def speed_up_images(name_dataset: Callable[[], str]) -> None:
    """Patches the libraries in this process, now or when they are imported.

    `name_dataset` gives the name under which the dataset's seek indexes are kept.
    """
    jpeg.name_dataset = name_dataset
    _patch_libraries()


@functools.cache
def _patch_libraries() -> None:
    after_import("PIL.Image", patches.patch_images)
    after_import("PIL.JpegImagePlugin", jpeg.patch_plugin)
    after_import("torchvision.transforms.functional", tensors.patch_to_tensor)
    after_import("torchvision.transforms", compose.patch_transforms)
    after_import("torchvision.transforms.v2", compose.patch_transforms)
