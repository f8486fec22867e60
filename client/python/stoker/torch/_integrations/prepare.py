"""Prepares a loader for Accelerate or Lightning."""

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
    """Returns a loader that gives each rank its share, and whose epochs depend only on a seed and a number.

    With an Accelerator, call it instead of `accelerator.prepare(loader)`. Without one it is for Lightning,
    and returns a Loader unchanged. Every rank must call it, and then read only the result. That has `len()`,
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
    """Shards the loader over the Accelerator's ranks, and wraps it. `adapt` is applied to each batch."""
    if accelerator.split_batches:
        raise SpecError("split_batches is not supported: give the loader the batch size of one rank")
    shard = _data_shard(accelerator)
    _set_deepspeed_batch_size(accelerator, loader.batch_size)
    packed = bool(accelerator.even_batches)
    source: Loader | SeededLoader
    if isinstance(loader, Loader):
        if loader._framework != "torch":
            raise SpecError(f'Accelerate needs a loader with framework="torch", not "{loader._framework}"')
        session = loader._session
        loader._ranks.join(session, shard, packed)
        source, tail_rows = loader, lambda: session.tail_rows
        aligned = session.shard == shard
    else:
        seed = _seed(loader, accelerator.dataloader_config.data_seed)
        if isinstance(loader.dataset, IterableDataset) and shard[1] > 1:
            loader, rows = _share_of_iterable(loader, shard)
            source, tail_rows, aligned = SeededLoader(loader, seed, shard), lambda: rows, True
        else:
            source = SeededLoader(loader, seed, shard, packed)
            tail_rows, aligned = source._tail_rows, packed
    return AcceleratedLoader(source, accelerator, adapt, tail_rows if aligned else lambda: None)


def _seed(loader: DataLoader[Any], data_seed: int | None) -> int:
    seeds = (SamplerRngState(loader).given_seed, data_seed, torch.initial_seed())
    return int(next(seed for seed in seeds if seed is not None)) % 2**64


def _deepspeed_config(accelerator: Any) -> dict[str, Any]:
    plugin = getattr(getattr(accelerator, "state", None), "deepspeed_plugin", None)
    return plugin.deepspeed_config if plugin else {}


def _set_deepspeed_batch_size(accelerator: Any, batch_size: int | None) -> None:
    """Fills in an "auto" batch size, which Accelerate would take from a loader of torch's."""
    config = _deepspeed_config(accelerator)
    if config.get("train_micro_batch_size_per_gpu") == "auto" and batch_size is not None:
        config["train_micro_batch_size_per_gpu"] = batch_size


def _data_shard(accelerator: Any) -> Shard:
    """Returns the data-parallel (rank, world_size). Ranks that split tensors or sequences share a batch."""
    config = getattr(accelerator, "parallelism_config", None)
    together = config.tp_size * config.cp_size if config else 1
    together = _deepspeed_config(accelerator).get("tensor_parallel", {}).get("autotp_size") or together
    return accelerator.process_index // together, accelerator.num_processes // together


def _share_of_iterable(loader: DataLoader[Any], shard: Shard) -> tuple[DataLoader[Any], int | None]:
    """Returns a loader that keeps this rank's samples of the iterable, and the last step's real rows."""
    rank, ranks = shard
    size = loader.batch_size or 1
    share = import_module("accelerate.data_loader").IterableDatasetShard(
        loader.dataset, batch_size=size, drop_last=loader.drop_last, num_processes=ranks, process_index=rank
    )
    # Each worker's copy pads a tail of its own.
    known = isinstance(loader.dataset, Sized) and loader.num_workers <= 1 and not loader.drop_last
    rows = len(loader.dataset) % (size * ranks) if known else None
    loader = copy.copy(loader)
    vars(loader)["dataset"] = share
    return loader, rows
