"""Pickles a dataset for the workers."""

from __future__ import annotations

import functools
import importlib
import io
import marshal
import mmap
import os
import pickle
import random
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from .libraries import imported

_LARGE = 1 << 16
_CACHED = type(functools.cache(len))


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _cached_property(function: Any, name: str) -> Any:
    made = functools.cached_property(function)
    made.attrname = name
    return made


def importable(kind: type | types.FunctionType) -> bool:
    found: Any = sys.modules.get(kind.__module__) if kind.__module__ != "__main__" else None
    for name in kind.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is kind


def _is_in_main(value: type | types.FunctionType) -> bool:
    return value.__module__ == "__main__" and getattr(sys.modules["__main__"], value.__name__, None) is value


def _open_map(path: str, mode: Any, offset: int, dtype: Any, shape: Any, strides: Any, kind: Any) -> Any:
    return np.ndarray(shape, dtype, np.memmap(path, mode=mode), offset, strides).view(kind)


def _by_path(array: NDArray[Any]) -> tuple[Any, ...] | None:
    """Reduces any view of a memory-mapped file to the file's name, where that gives the same values."""
    root: Any = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not isinstance(root, np.memmap) or not isinstance(root.base, mmap.mmap) or root.mode == "c":
        return None
    if root.filename is None or not os.path.exists(root.filename) or array.size == 0:
        return None
    offset = root.offset + array.ctypes.data - root.ctypes.data
    mode = "r" if root.mode == "r" else "r+"
    return _open_map, (
        os.fspath(root.filename),
        mode,
        offset,
        array.dtype,
        array.shape,
        array.strides,
        type(array),
    )


def _rebuild_tensor(storage: NDArray[Any], dtype: Any, offset: int, shape: Any, strides: Any) -> Any:
    import torch

    return torch.empty(0, dtype=dtype).set_(
        torch.from_numpy(storage).untyped_storage(), offset, shape, strides
    )


def storage_bytes(storage: Any) -> NDArray[Any]:
    """A view of one of torch's storages."""
    torch = sys.modules["torch"]
    view: NDArray[Any] = torch.empty(0, dtype=torch.uint8).set_(storage.untyped()).numpy()
    return view


class Pickler(cloudpickle.Pickler):
    """Large buffers go to the list, if there is one, and not to the file."""

    def __init__(self, file: BinaryIO, buffers: list[pickle.PickleBuffer] | None) -> None:
        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if buffers is None or buffer.raw().nbytes < _LARGE:
                return True
            buffers.append(buffer)
            return False

        super().__init__(file, protocol=5, buffer_callback=in_band)
        self.classes: list[type] = []
        self.main_names: dict[str, Any] = {}
        """The functions and classes at the top level of __main__ that it has pickled."""
        self._storages: dict[tuple[int, int], NDArray[Any]] = {}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is types.CodeType:
            # cloudpickle would drop the file's name, which tracebacks need. Workers run this same Python.
            return marshal.loads, (marshal.dumps(value),)
        if _is_odd_module(value):
            return importlib.import_module, (value.__name__,)
        if reduced := _global_generator(value):
            return reduced
        if kind is functools.cached_property:
            return _cached_property, (value.func, value.attrname)
        if kind is _CACHED and not importable(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if kind in (np.ndarray, np.memmap) and (reduced := _by_path(value)):
            return reduced
        if isinstance(value, type) and not importable(value) and value.__module__ != "builtins":
            self.classes.append(value)
        if isinstance(value, type | types.FunctionType) and _is_in_main(value):
            self.main_names[value.__name__] = value
        torch = imported("torch")
        if torch is not None and kind is torch.Tensor and _is_plain(value):
            # torch's own pickling would write a storage again for each tensor that views it.
            storage = value.untyped_storage()
            key = (storage.data_ptr(), storage.nbytes())
            if key not in self._storages:
                self._storages[key] = storage_bytes(storage)
            return _rebuild_tensor, (
                self._storages[key],
                value.dtype,
                value.storage_offset(),
                tuple(value.shape),
                value.stride(),
            )
        return super().reducer_override(value)


def _global_generator(value: Any) -> tuple[Any, ...] | None:
    """Reduces it to its name. `random.random` is a method of one, and a copy would never be seeded."""
    if value is vars(random)["_inst"]:
        return getattr, (random, "_inst")
    if value is vars(np.random.mtrand)["_rand"]:
        return getattr, (np.random.mtrand, "_rand")
    torch = imported("torch")
    if torch is not None and value is torch.default_generator:
        return getattr, (torch, "default_generator")
    return None


def _is_odd_module(value: Any) -> bool:
    """cloudpickle cannot pickle one of a class of its own, such as torch.classes. Yet it sends that along
    with any function that uses both `torch` and an attribute named `classes`."""
    odd = issubclass(type(value), types.ModuleType) and type(value) is not types.ModuleType
    return odd and sys.modules.get(value.__name__) is value


def _is_plain(tensor: Any) -> bool:
    special = tensor.requires_grad or tensor.is_quantized or tensor.is_nested or tensor.__dict__
    dense = tensor.is_cpu and tensor.layout is sys.modules["torch"].strided
    return bool(dense and not special and not tensor.is_conj() and not tensor.is_neg() and tensor.numel())


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    """What a value holds, each with the text that leads to it."""
    if isinstance(value, Mapping):
        yield from ((f"[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
    elif isinstance(value, types.FunctionType):
        code = value.__code__
        yield from (
            (f" uses {name}", value.__globals__[name]) for name in code.co_names if name in value.__globals__
        )
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            yield f" uses {name}", cell.cell_contents
    elif isinstance(value, types.MethodType):
        yield ".__self__", value.__self__
    else:
        yield from (
            (f".{name}", item)
            for name, item in getattr(value, "__dict__", {}).items()
            if not name.startswith("__") or callable(item)
        )
        if not isinstance(value, type) and not importable(type(value)):
            yield "", type(value)


def find_unpicklable(value: Any, seen: frozenset[int] = frozenset()) -> str | None:
    """The way from a value to the innermost thing in it that cannot be pickled, or None if all can."""
    if id(value) in seen or len(seen) > 32:
        return None
    try:
        Pickler(io.BytesIO(), []).dump(value)
    except Exception:
        for step, member in _members(value):
            if (rest := find_unpicklable(member, seen | {id(value)})) is not None:
                return step + rest
        return ""
    return None
