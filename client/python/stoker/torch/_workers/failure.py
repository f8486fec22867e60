"""An exception's way from a worker to the trainer. Only its type and text travel, so it need not pickle."""

from __future__ import annotations

import dataclasses
import reprlib
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cloudpickle
import numpy as np
import torch

_KEYS_SHOWN = 16
_DEEPEST = 16


class _Verbatim(str):
    """KeyError shows the repr of its argument, which would put a traceback on one line."""

    def __repr__(self) -> str:
        return str(self)


@dataclasses.dataclass
class Failure:
    """Takes the place of one batch. The queue lives on."""

    kind: type[Exception]
    message: str

    @classmethod
    def of(cls, error: Exception, worker: int, doing: str, keys: Sequence[Any], samples: Any) -> Failure:
        """`doing` is empty where the batch was made, but could not be sent. `keys` are those of `samples`."""
        kind = type(error)
        trace = "".join(traceback.format_exception(error))
        if type(samples) is list:
            for key, sample in zip(keys, samples, strict=False):
                if fault := _fault_in(sample, pickling=not doing):
                    where = f"DataLoader worker {worker} cannot send {name_samples([key])}"
                    return cls(TypeError, f"{where}: {fault}.\nOriginal {trace}")
        doing = doing or "while sending the batch"
        if len(keys):
            doing += f", for {name_samples(list(keys))}"
        return cls(
            kind, f"Caught {kind.__name__} in DataLoader worker process {worker} {doing}.\nOriginal {trace}"
        )

    def to_exception(self) -> Exception:
        """Of the original type where that can be made from a message; else, as in torch, a RuntimeError."""
        # A StopIteration would pass for the end of the epoch.
        if issubclass(self.kind, StopIteration):
            return RuntimeError(self.message)
        try:
            return self.kind(_Verbatim(self.message) if issubclass(self.kind, KeyError) else self.message)
        except Exception:
            return RuntimeError(self.message)


def name_samples(keys: list[Any]) -> str:
    names = [_name(key) for key in keys[:_KEYS_SHOWN]]
    rest = f" and {len(keys) - _KEYS_SHOWN} more" if len(keys) > _KEYS_SHOWN else ""
    return f"sample{'' if len(keys) == 1 else 's'} {', '.join(names)}{rest}"


def _name(key: Any) -> str:
    if isinstance(key, (np.generic, torch.Tensor)) and key.ndim == 0:
        key = key.item()
    return repr(key) if isinstance(key, str) else reprlib.repr(key)


def _fault_in(sample: Any, pickling: bool) -> str | None:
    for path, value in _leaves(sample, "sample", 0):
        if isinstance(value, torch.Tensor):
            if not value.is_cpu:
                return f"{path} is a tensor on {value.device}, and workers can give only CPU tensors"
        elif pickling:
            try:
                cloudpickle.dumps(value)
            except Exception as error:
                return f"{path} cannot be pickled ({error})"
    return None


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    members: list[tuple[str, Any]]
    if depth < _DEEPEST and isinstance(value, Mapping):
        members = [(f"[{key!r}]", member) for key, member in value.items()]
    elif depth < _DEEPEST and isinstance(value, (tuple, list)):
        names = getattr(value, "_fields", None)
        members = [(f".{names[i]}" if names else f"[{i}]", member) for i, member in enumerate(value)]
    elif depth < _DEEPEST and dataclasses.is_dataclass(value):
        members = [
            (f".{field.name}", getattr(value, field.name, None)) for field in dataclasses.fields(value)
        ]
    else:
        yield path, value
        return
    for step, member in members:
        yield from _leaves(member, path + step, depth + 1)
