"""Writes the states of generators, samplers and iterables as plain JSON.

Saved states hold this form, so it must never change.
Every object is a tag and its contents, such as {"tuple": [1, 2]}. Reading one runs none of the user's code.
"""

import base64
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._shared.libraries import imported


def to_plain(value: Any, exact: bool = False) -> Any:
    """Returns a plain copy that shares nothing with the value. Raises TypeError if it has no plain form.

    With `exact`, it also raises for a custom container, since that would come back as a built-in one.
    """
    if (
        exact
        and isinstance(value, list | tuple | Mapping)
        and type(value) not in (list, tuple, dict, OrderedDict)
    ):
        raise TypeError(f"a {type(value).__name__} would be read back as a plain container")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, list):
        return [to_plain(member, exact) for member in value]
    if isinstance(value, tuple):
        return {"tuple": to_plain(list(value), exact)}
    if isinstance(value, Mapping):
        return {"dict": [to_plain(list(item), exact) for item in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(zlib.compress(value, 1)).decode()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcSU":
        return {"array": [value.dtype.str, list(value.shape), to_plain(value.tobytes())]}
    if (torch := imported("torch")) and isinstance(value, torch.Tensor):
        return {"tensor": to_plain(value.numpy(force=True))}
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def from_plain(plain: Any) -> Any:
    """Reverses to_plain. Raises ValueError for an unknown tag."""
    match plain:
        case list():
            return [from_plain(member) for member in plain]
        case {"tuple": members}:
            return tuple(from_plain(members))
        case {"dict": items}:
            return dict(from_plain(items))
        case {"bytes": text}:
            return zlib.decompress(base64.b64decode(text, validate=True))
        case {"array": [dtype, shape, contents]}:
            return np.frombuffer(from_plain(contents), dtype).reshape(shape).copy()
        case {"tensor": array}:
            import torch

            return torch.from_numpy(from_plain(array))
        case Mapping():
            raise ValueError(f"unknown tags {list(plain)}")
    return plain
