"""torch's default_collate, with its tensors stacked straight into the slot."""

import contextlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate as torch_collate

from ..._shared.wire import Slot
from ..._workers.pillow.deferred_tensor import DeferredTensor, materialized

_ARRAYS = (np.ndarray, np.memmap)
_DTYPES_IN_TORCH = frozenset(map(np.dtype, "?bBhHiIlLefdFD"))
_LEAVES = (torch.Tensor, DeferredTensor, np.ndarray, np.generic, int, float, str, bytes)

STOCK_COLLATE_FN_MAP = {
    torch.Tensor: torch_collate.collate_tensor_fn,
    np.ndarray: torch_collate.collate_numpy_array_fn,
    (np.bool_, np.number, np.object_): torch_collate.collate_numpy_scalar_fn,
    float: torch_collate.collate_float_fn,
    int: torch_collate.collate_int_fn,
    str: torch_collate.collate_str_fn,
    bytes: torch_collate.collate_str_fn,
}


def collate_into(slot: Slot, samples: Any, deferred: bool) -> Any:
    """Collates the samples. The result has placeholders for tensors, so only `slot.pack` can use it.

    `deferred` says whether the samples may hold DeferredTensors.
    """
    functions = dict(torch_collate.default_collate_fn_map)
    if plain := _has_plain_containers(samples[0]):
        functions[torch.Tensor] = partial(_stack_tensors, slot)
        functions[np.ndarray] = partial(_stack_arrays, slot)
        functions[int] = partial(_stack_integers, slot)
    if deferred:
        functions = {kind: partial(_collate_materialized, function) for kind, function in functions.items()}
        if plain:
            functions[torch.Tensor] = partial(_write_rows, slot)
        functions[DeferredTensor] = functions[torch.Tensor]
    return torch_collate.collate(samples, collate_fn_map=functions)


def stack_privately(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    """Replaces torch's function in workers, where that would make a shared segment for every tensor."""
    first = batch[0]
    if not _is_dense(first):
        return torch_collate.collate_tensor_fn(batch, collate_fn_map=collate_fn_map)
    return torch.stack(batch, out=torch.empty((len(batch), *first.shape), dtype=first.dtype))


def _has_plain_containers(sample: Any) -> bool:
    """Whether the sample has no container with code of its own, which could look at a placeholder."""
    kind = type(sample)
    if kind in (dict, OrderedDict):
        return all(map(_has_plain_containers, sample.values()))
    if kind in (tuple, list) or (kind.__base__ is tuple and hasattr(kind, "_fields")):
        return all(map(_has_plain_containers, sample))
    return isinstance(sample, _LEAVES)


def _is_dense(tensor: Any) -> bool:
    # Stacking torchvision's subclasses gives a plain tensor. Others may keep their type.
    if type(tensor) is not torch.Tensor and not type(tensor).__module__.startswith("torchvision.tv_tensors."):
        return False
    return tensor.is_cpu and tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)


def _collate_materialized(collate: Any, batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    """Makes any DeferredTensors first. torch chooses `collate` by the first sample, so any may meet them."""
    if DeferredTensor in map(type, batch):
        batch = list(map(materialized, batch))
    return collate(batch, collate_fn_map=collate_fn_map)


def _write_rows(slot: Slot, batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    """Stacks tensors, some of which may be deferred."""
    writable = DeferredTensor in map(type, batch) and all(
        type(each) is DeferredTensor or (_is_dense(each) and not each.requires_grad) for each in batch
    )
    if not writable or len({(each.dtype, tuple(each.shape)) for each in batch}) > 1:
        return _collate_materialized(partial(_stack_tensors, slot), batch, collate_fn_map=collate_fn_map)
    placeholder, out = slot.tensor(batch[0].dtype, (len(batch), *batch[0].shape))
    start, row_bytes = out.data_ptr(), out.nbytes // len(batch)
    for row, each in enumerate(batch):
        if type(each) is DeferredTensor:
            each.write_row(start + row * row_bytes, row_bytes)
        else:
            out[row] = each
    return placeholder


def _stack_tensors(slot: Slot, batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    if not _is_dense(batch[0]):
        return torch_collate.collate_tensor_fn(batch, collate_fn_map=collate_fn_map)
    placeholder, out = slot.tensor(batch[0].dtype, (len(batch), *batch[0].shape))
    torch.stack(batch, out=out)
    return placeholder


def _stack_arrays(slot: Slot, batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    dtype, shape = batch[0].dtype, batch[0].shape
    alike = all(type(array) in _ARRAYS and array.shape == shape and array.dtype == dtype for array in batch)
    if not alike or dtype not in _DTYPES_IN_TORCH:
        return torch_collate.collate_numpy_array_fn(batch, collate_fn_map=collate_fn_map)
    placeholder, out = slot.array(dtype, (len(batch), *shape), as_torch=True)
    for row, array in enumerate(batch):
        out[row] = array
    return placeholder


def _stack_integers(slot: Slot, batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    """Stacks plain integers with NumPy, which is several times as fast. Anything else is left to torch."""
    if set(map(type, batch)) == {int}:
        with contextlib.suppress(OverflowError):
            values = np.fromiter(batch, np.int64, len(batch))
            placeholder, out = slot.array(values.dtype, values.shape, as_torch=True)
            out[...] = values
            return placeholder
    return torch_collate.collate_int_fn(batch, collate_fn_map=collate_fn_map)
