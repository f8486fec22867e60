"""Rebuilding a batch, however it nests, with its tensors on a device."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, MutableMapping, MutableSequence
from typing import Any

import numpy as np
import torch

from .batch import TupleBatch

_INERT = (str, bytes, bytearray, int, float, complex, type(None), np.generic)


class Rebuilder:
    """`tensor` moves a tensor, and `other` an object that has a `to` method. Anything else stays."""

    def __init__(self, tensor: Callable[[Any], Any], other: Callable[[Any], Any]) -> None:
        self._tensor = tensor
        self._other = other
        self.opaque = False
        """Whether it met an object that it could not look into, which may have views of the slot."""

    def __call__(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, _INERT) or (isinstance(value, np.ndarray) and not value.dtype.hasobject):
            return value
        if isinstance(value, MutableMapping | MutableSequence):
            # The copy keeps the type and its attributes.
            clone: Any = copy.copy(value)
            for key, item in value.items() if isinstance(value, MutableMapping) else enumerate(value):
                clone[key] = self(item)
            return clone
        if callable(getattr(value, "to", None)) and not isinstance(value, TupleBatch):
            self.opaque = True
            return self._other(value)
        if isinstance(value, tuple):
            clone = getattr(value, "_make", type(value))([self(item) for item in value])
            if hasattr(value, "__dict__"):
                clone.__dict__.update(value.__dict__)
            return clone
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            clone = copy.copy(value)
            for field in dataclasses.fields(value):
                object.__setattr__(clone, field.name, self(getattr(value, field.name)))
            return clone
        self.opaque = True
        return value
