"""Recognises a torchvision ImageFolder that native workers can read instead of Python ones."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch

from ..._client import Session
from ..._shared.errors import SpecError
from .._workers.config import WorkerConfig
from .transforms import NotNative, native_ops

# A folder with files named as TIFF or PGM stays in Python, since saved states rely on the draws made there.
_DECODABLE = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm")


@dataclass(frozen=True)
class NativeFolder:
    """An ImageFolder as it was when an iterator was made, with its transforms as native ops."""

    root: str
    ops: list[dict[str, Any]]
    samples: list[Any]

    @classmethod
    def of(cls, config: WorkerConfig) -> NativeFolder | None:
        """Returns None unless native ops do all that the config asks. This does not look at the files."""
        try:
            return cls.recognise(config)
        except NotNative:
            return None

    @classmethod
    def recognise(cls, config: WorkerConfig) -> NativeFolder:
        """Does what `of` does, but raises NotNative with the reason instead of returning None."""
        vision, dataset = sys.modules.get("torchvision"), config.dataset
        if vision is None or type(dataset) is not vision.datasets.ImageFolder:
            raise NotNative("only torchvision's own ImageFolder has a native source")
        stock_loaders = (vision.datasets.folder.default_loader, vision.datasets.folder.pil_loader)
        unusual = {
            "its batches are not made by torch's stock collate function": not config.has_stock_collate(),
            "the default dtype is not float32": config.default_dtype is not torch.float32,
            "the loader has a worker_init_fn": config.worker_init_fn is not None,
            "the dataset has a loader of its own": dataset.loader not in stock_loaders,
            "torchvision's image backend is not Pillow": vision.get_image_backend() != "PIL",
            "the dataset has a target_transform": dataset.target_transform is not None,
            "the dataset has a __getitems__": hasattr(dataset, "__getitems__"),
            "the dataset's samples are not a list": type(dataset.samples) is not list,
        }
        if reasons := [reason for reason, holds in unusual.items() if holds]:
            raise NotNative(reasons[0])
        return cls(os.fspath(dataset.root), native_ops(dataset.transform), dataset.samples.copy())

    def open(self, options: dict[str, Any]) -> Session | None:
        """Opens a native queue with these options, or returns None if its samples would not be these."""
        listing = sys.modules["torchvision"].datasets.folder
        # An older torchvision allows no empty class.
        empty = {"allow_empty": True} if "allow_empty" in signature(listing.make_dataset).parameters else {}
        try:
            if listing.make_dataset(self.root, extensions=listing.IMG_EXTENSIONS, **empty) != self.samples:
                return None
        except (OSError, ValueError, RuntimeError):
            return None
        # A label such as 1.0 equals the one found, but collates to another dtype.
        if not all(type(label) is int and path.lower().endswith(_DECODABLE) for path, label in self.samples):
            return None
        source = {"kind": "image_folder", "path": self.root}
        try:
            session = Session({"source": source, "ops": {"image": self.ops}, **options})
        except SpecError:
            return None
        # Stoker finds torchvision's files in torchvision's order, less the hidden ones. So an equal count
        # means the same files, and equal classes mean the same labels.
        same = session.count == len(self.samples) and session.classes == listing.find_classes(self.root)[0]
        return session if same and all(kind == "tensor" for *_, kind in session.fields) else None
