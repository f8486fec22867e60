"""What a DataLoader's workers are told of the loader and of the trainer's process."""

import functools
import importlib
import itertools
import sys
from typing import Any

import torch
from torch.utils.data import IterDataPipe, MapDataPipe, default_collate
from torch.utils.data._utils.collate import collate_tensor_fn, default_collate_fn_map
from torch.utils.data.dataloader import _sharding_worker_init_fn

from .collate import STOCK_COLLATE_FN_MAP, stack_privately

_PILLOW_SETTINGS = (("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES"), ("PIL.Image", "MAX_IMAGE_PIXELS"))
_serials = itertools.count()


class WorkerConfig:
    """A snapshot that an iterator takes. Workers start afresh when they meet one with another `serial`."""

    seeds_each_sample = True
    """It is false for an iterable of one of torch's own loaders, which an UnseededLane runs."""
    heals = False
    """For such an iterable, whether a lost worker is replaced."""
    first_epoch = 0
    """For such an iterable, the epoch of the workers' first pass."""

    def __init__(self, loader: Any, world_size: int = 1, rank: int = 0) -> None:
        self.serial = next(_serials)
        self.dataset = loader.dataset
        self.collate_fn = loader.collate_fn
        self.worker_init_fn = init = loader.worker_init_fn
        if isinstance(self.dataset, IterDataPipe | MapDataPipe):
            self.worker_init_fn = functools.partial(_sharding_worker_init_fn, init, world_size, rank)
        self.batched = loader.batch_sampler is not None
        self.drop_last = loader.drop_last
        # Forked workers inherit these settings of the process, but fresh ones have to be told.
        self.default_dtype = torch.get_default_dtype()
        self.collate_fn_map = dict(default_collate_fn_map)
        self.pillow = [
            (module, name, getattr(sys.modules[module], name))
            for module, name in _PILLOW_SETTINGS
            if module in sys.modules
        ]

    def has_stock_collate(self) -> bool:
        """Whether batches are made by default_collate, with the functions that torch registered for it."""
        return (
            self.batched
            and self.collate_fn is default_collate
            and self.collate_fn_map == STOCK_COLLATE_FN_MAP
        )

    def apply_settings(self) -> None:
        """Gives this worker's process the trainer's settings."""
        torch.set_default_dtype(self.default_dtype)
        default_collate_fn_map.clear()
        for kind, function in self.collate_fn_map.items():
            default_collate_fn_map[kind] = stack_privately if function is collate_tensor_fn else function
        for module, name, value in self.pillow:
            setattr(importlib.import_module(module), name, value)
