"""Carries an exception from a worker to the trainer. Only its type and text travel, so it need not pickle."""

from __future__ import annotations

import dataclasses
import reprlib
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch._utils import KeyErrorMessage

_KEYS_SHOWN = 16


@dataclasses.dataclass
class Failure:
    """What a worker sends instead of a batch that it could not make. The queue lives on."""

    kind: type[Exception]
    message: str

    @classmethod
    def of(cls, error: Exception, worker: int, doing: str, keys: Sequence[Any], samples: Any) -> Failure:
        """Describes the error. `doing` is empty if the batch was made, but could not be sent."""
        original = "Original " + "".join(traceback.format_exception(error))
        for key, sample in zip(keys, samples if type(samples) is list else (), strict=False):
            if fault := _find_fault(sample, "sample", pickling=not doing):
                where = f"DataLoader worker {worker} cannot send {name_samples([key])}"
                return cls(TypeError, f"{where}: {fault}.\n{original}")
        where = f"DataLoader worker process {worker} {doing or 'while sending the batch'}"
        if len(keys):
            where += f", for {name_samples(list(keys))}"
        return cls(type(error), f"Caught {type(error).__name__} in {where}.\n{original}")

    def to_exception(self) -> Exception:
        """Returns an error of the original type or, if a message cannot make one, a RuntimeError."""
        # A StopIteration would pass for the end of the epoch.
        if issubclass(self.kind, StopIteration):
            return RuntimeError(self.message)
        try:
            return self.kind(
                KeyErrorMessage(self.message) if issubclass(self.kind, KeyError) else self.message
            )
        except Exception:
            return RuntimeError(self.message)


def name_samples(keys: list[Any]) -> str:
    """Returns a text such as "samples 4, 5"."""
    rest = f" and {len(keys) - _KEYS_SHOWN} more" if len(keys) > _KEYS_SHOWN else ""
    return f"sample{'' if len(keys) == 1 else 's'} {', '.join(map(_name, keys[:_KEYS_SHOWN]))}{rest}"


def _name(key: Any) -> str:
    if isinstance(key, np.generic | torch.Tensor) and key.ndim == 0:
        key = key.item()
    return repr(key) if isinstance(key, str) else reprlib.repr(key)


def _find_fault(value: Any, path: str, pickling: bool, depth: int = 16) -> str | None:
    """Describes the first part that is a tensor on a device or, with `pickling`, that cannot be pickled."""
    if depth and (members := _members(value)) is not None:
        faults = (_find_fault(member, path + step, pickling, depth - 1) for step, member in members)
        return next(filter(None, faults), None)
    if isinstance(value, torch.Tensor):
        if not value.is_cpu:
            return f"{path} is a tensor on {value.device}, and workers can give only CPU tensors"
    elif pickling:
        try:
            cloudpickle.dumps(value)
        except Exception as error:
            return f"{path} cannot be pickled ({error})"
    return None


def _members(value: Any) -> list[tuple[str, Any]] | None:
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", member) for key, member in value.items()]
    if isinstance(value, tuple | list):
        names = getattr(value, "_fields", None)
        return [(f".{names[i]}" if names else f"[{i}]", member) for i, member in enumerate(value)]
    if dataclasses.is_dataclass(value):
        return [(f".{field.name}", getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    return None
