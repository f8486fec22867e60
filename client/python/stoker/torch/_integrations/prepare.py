"""stoker.torch.prepare."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sized
from importlib import import_module
from typing import Any

import torch
from torch.utils.data import IterableDataset

from ..._shared.errors import SpecError
from ..._trainer.loader import Loader
from ..._trainer.ranks import Shard
from .._state.sampler_rng_state import SamplerRngState
from .._trainer.loader import DataLoader
from .accelerated import AcceleratedLoader
from .seeded import SeededLoader


def prepare(loader: Loader | DataLoader[Any], accelerator: Any = None) -> Any:
    """The loader for a trainer: each rank gets its share, and each epoch depends on a seed and its number.

    With an Accelerator, it stands for `accelerator.prepare(loader)`. Without, it is for Lightning, and a
    Loader is returned as it is. Every rank must call it. Read only the result from then on: it has `len()`,
    `epoch`, `set_epoch`, `state_dict` and `load_state_dict`, which work as a Loader's do.
    """
    if not isinstance(loader, Loader | DataLoader):
        kind = f"{type(loader).__module__}.{type(loader).__name__}"
        raise SpecError(f"prepare takes a stoker.Loader or a stoker.torch.DataLoader, not a {kind}")
    if accelerator is not None:
        return accelerate(loader, accelerator)
    return loader if isinstance(loader, Loader) else SeededLoader(loader, _seed(loader, None))


def accelerate(
    loader: Loader | DataLoader[Any], accelerator: Any, adapt: Callable[[Any], Any] = lambda batch: batch
) -> AcceleratedLoader:
    if accelerator.split_batches:
        raise SpecError("split_batches is not supported: give the loader the batch size of one rank")
    shard = _data_shard(accelerator)
    packed = bool(accelerator.even_batches)
    source: Loader | SeededLoader
    if isinstance(loader, Loader):
        if loader._framework != "torch":
            raise SpecError(f'Accelerate needs a loader with framework="torch", not "{loader._framework}"')
        loader._ranks.join(shard, packed)
        source, tail_rows = loader, loader._tail_rows
        aligned = loader._ranks.shard == shard
    else:
        seed = _seed(loader, accelerator.dataloader_config.data_seed)
        if isinstance(loader.dataset, IterableDataset) and shard[1] > 1:
            loader, rows = _share_of_iterable(loader, shard)
            source, tail_rows, aligned = SeededLoader(loader, seed, shard), lambda: rows, True
        else:
            source = SeededLoader(loader, seed, shard, packed)
            tail_rows, aligned = source._tail_rows, packed

    def on_device(batch: Any) -> Any:
        if not accelerator.device_placement:
            return adapt(batch)
        send = import_module("accelerate.utils").send_to_device
        return send(adapt(batch), accelerator.device, non_blocking=accelerator.non_blocking)

    return AcceleratedLoader(source, accelerator, on_device, tail_rows if aligned else lambda: -1)


def _seed(loader: DataLoader[Any], data_seed: int | None) -> int:
    seeds = (SamplerRngState(loader).given_seed, data_seed, torch.initial_seed())
    return int(next(seed for seed in seeds if seed is not None)) % 2**64


def _data_shard(accelerator: Any) -> Shard:
    """Neighbouring ranks that split tensors or sequences among them work on the same batch."""
    config = getattr(accelerator, "parallelism_config", None)
    together = config.tp_size * config.cp_size if config else 1
    if deepspeed := getattr(getattr(accelerator, "state", None), "deepspeed_plugin", None):
        together = deepspeed.deepspeed_config.get("tensor_parallel", {}).get("autotp_size") or together
    return accelerator.process_index // together, accelerator.num_processes // together


def _share_of_iterable(loader: DataLoader[Any], shard: Shard) -> tuple[DataLoader[Any], int]:
    """A loader that reads all of the iterable and keeps this rank's samples; and its tail's real rows."""
    rank, ranks = shard
    size = loader.batch_size or 1
    share = import_module("accelerate.data_loader").IterableDatasetShard(
        loader.dataset, batch_size=size, drop_last=loader.drop_last, num_processes=ranks, process_index=rank
    )
    # Each worker's copy pads a tail of its own.
    known = isinstance(loader.dataset, Sized) and loader.num_workers <= 1 and not loader.drop_last
    rows = len(loader.dataset) % (size * ranks) if known else -1
    loader = copy.copy(loader)
    vars(loader)["dataset"] = share
    return loader, rows
