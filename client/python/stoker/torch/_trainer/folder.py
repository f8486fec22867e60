"""Recognising a torchvision ImageFolder that native workers can stand in for."""

from __future__ import annotations

import logging
import os
import sys
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch.utils.data import default_collate

from ..._client import Session
from .._workers.job import Recipe
from .transforms import native_ops

log = logging.getLogger("stoker")

# A folder with files named as TIFF or PGM stays in Python, since saved states rely on the draws made there.
_DECODABLE = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm")


@dataclass(frozen=True)
class Folder:
    """An ImageFolder as it was when an iterator was made."""

    root: str
    ops: list[dict[str, Any]]
    samples: list[Any]

    @classmethod
    def of(cls, recipe: Recipe) -> Folder | None:
        """None unless native ops do all that the recipe asks. The files are not looked at."""
        vision = sys.modules.get("torchvision")
        dataset, settings = recipe.dataset, recipe.settings
        if vision is None or type(dataset) is not vision.datasets.ImageFolder:
            return None
        folder = vision.datasets.folder
        usual = (
            recipe.batched
            and recipe.collate_fn is default_collate
            and settings.has_stock_collate()
            and settings.default_dtype is torch.float32
            # It could change the worker's dataset in any way.
            and recipe.worker_init_fn is None
            and dataset.loader in (folder.default_loader, folder.pil_loader)
            and vision.get_image_backend() == "PIL"
            and dataset.target_transform is None
            and not hasattr(dataset, "__getitems__")
            and type(dataset.samples) is list
        )
        ops = native_ops(dataset.transform) if usual else None
        return cls(os.fspath(dataset.root), ops, dataset.samples.copy()) if ops else None

    def spec(self) -> dict[str, Any]:
        return {"source": {"kind": "image_folder", "path": self.root}, "ops": {"image": self.ops}}

    def is_as_on_disk(self) -> bool:
        """Whether the samples are what torchvision would find now, and all in formats with a native codec."""
        folder = sys.modules["torchvision"].datasets.folder
        # An older torchvision allows no empty class.
        empty = {"allow_empty": True} if "allow_empty" in signature(folder.make_dataset).parameters else {}
        try:
            found = folder.make_dataset(self.root, extensions=folder.IMG_EXTENSIONS, **empty)
            same = found == self.samples
        except (OSError, ValueError, RuntimeError):
            return False
        # A label such as 1.0 equals the one found, and collates to another dtype.
        return same and all(
            type(label) is int and path.lower().endswith(_DECODABLE) for path, label in self.samples
        )

    def is_served_by(self, session: Session) -> bool:
        """Whether the session's samples are these, given is_as_on_disk.

        Stoker finds torchvision's files in torchvision's order, less the hidden ones. So an equal count
        means the same files, and equal classes mean the same labels.
        """
        classes = sys.modules["torchvision"].datasets.folder.find_classes(self.root)[0]
        stacked = all(kind == "tensor" for *_, kind in session.fields)
        return stacked and session.count == len(self.samples) and session.classes == classes
