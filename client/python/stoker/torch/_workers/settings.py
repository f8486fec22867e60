"""Process-wide settings that training scripts change, and that torch's forked workers inherit."""

from __future__ import annotations

import importlib
import sys

import torch
from torch.utils.data._utils.collate import collate_tensor_fn, default_collate_fn_map

from .collate import is_stock, stack_privately

_PILLOW = (("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES"), ("PIL.Image", "MAX_IMAGE_PIXELS"))


class Settings:
    """Taken in the trainer, and applied in a worker."""

    def __init__(self) -> None:
        self.default_dtype = torch.get_default_dtype()
        self.collate_fn_map = dict(default_collate_fn_map)
        self.pillow = {
            (module, name): getattr(sys.modules[module], name)
            for module, name in _PILLOW
            if module in sys.modules
        }

    def has_stock_collate(self) -> bool:
        return is_stock(self.collate_fn_map)

    def apply(self) -> None:
        torch.set_default_dtype(self.default_dtype)
        default_collate_fn_map.clear()
        for kind, function in self.collate_fn_map.items():
            default_collate_fn_map[kind] = stack_privately if function is collate_tensor_fn else function
        for (module, name), value in self.pillow.items():
            setattr(importlib.import_module(module), name, value)
