"""Pickles a dataset for the workers, including much that cloudpickle refuses or copies needlessly."""

import functools
import importlib
import io
import marshal
import mmap
import operator
import os
import pickle
import sys
import types
from typing import Any, BinaryIO

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from ..introspection import members
from ..libraries import global_generators, imported, is_plain_tensor
from .shared_objects import Location, SharedObjects

_MIN_OUT_OF_BAND_BYTES = 1 << 16
_MAX_SEARCH_DEPTH = 32
_CachedFunction = type(functools.cache(len))


class Pickler(cloudpickle.Pickler):
    """Pickles a job. If `buffers` is a list, large buffers are appended to it and stay out of the file.

    With `references`, what is in shared memory stays shared. Otherwise it is copied, or refused.
    """

    def __init__(
        self,
        file: BinaryIO,
        buffers: list[pickle.PickleBuffer] | None,
        references: SharedObjects | None = None,
    ) -> None:
        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if buffers is None or buffer.raw().nbytes < _MIN_OUT_OF_BAND_BYTES:
                return True
            buffers.append(buffer)
            return False

        super().__init__(file, protocol=5, buffer_callback=in_band)
        self.classes: list[type] = []
        """The classes that were pickled by value, because workers cannot import them."""
        self.main_names: dict[str, Any] = {}
        """The functions and classes from the top level of __main__ that were pickled."""
        self._references = references
        self._storages: dict[tuple[int, int], NDArray[Any] | Location] = {}
        self._generators = global_generators()
        self._torch = imported("torch")

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is types.CodeType:
            # cloudpickle would drop the file's name, which tracebacks need. Workers run this same Python.
            return marshal.loads, (marshal.dumps(value),)
        if issubclass(kind, types.ModuleType) and kind is not types.ModuleType:
            # cloudpickle fails on a module with a class of its own, such as torch.classes. Yet it includes
            # that one with any function that uses both `torch` and an attribute named `classes`.
            if sys.modules.get(value.__name__) is value:
                return importlib.import_module, (value.__name__,)
        elif id(value) in self._generators:
            # `random.random` is a method of such a generator, and nothing would seed a copy.
            return getattr, self._generators[id(value)]
        elif kind is functools.cached_property:
            return kind, (value.func,), {"attrname": value.attrname}
        elif kind is _CachedFunction and not importable(value):
            return _cache, (value.__wrapped__, value.cache_parameters())
        elif kind in (np.ndarray, np.memmap) and (location := _location_in_file(value)):
            return _map_file, (*location, value.dtype, value.shape, value.strides, kind)
        elif self._torch and is_plain_tensor(value, self._torch):
            if value.numel() and not (value.is_conj() or value.is_neg()):
                return self._reduce_tensor(value)
        elif isinstance(value, type | types.FunctionType):
            if isinstance(value, type) and not importable(value):
                self.classes.append(value)
            if value.__module__ == "__main__" and vars(sys.modules["__main__"]).get(value.__name__) is value:
                self.main_names[value.__name__] = value
            # pickle would import the module's package here, which one that was loaded by path may lack.
            if importable(value) and value.__module__.partition(".")[0] not in sys.modules:
                return operator.attrgetter(value.__qualname__), (sys.modules[value.__module__],)
        elif self._references and (reduced := self._references.reduce(value)):
            return reduced
        return super().reducer_override(value)

    def _reduce_tensor(self, tensor: Any) -> tuple[Any, ...]:
        """Writes each storage once. torch would write it again for every tensor that views it."""
        storage = tensor.untyped_storage()
        key = (storage.data_ptr(), storage.nbytes())
        if key not in self._storages:
            shared = self._references and self._references.locate(tensor, *key)
            self._storages[key] = shared or storage_bytes(storage)
        view = (tensor.storage_offset(), tuple(tensor.shape), tensor.stride())
        return _rebuild_tensor, (self._storages[key], tensor.dtype, view)


def importable(value: type | types.FunctionType) -> bool:
    """Returns whether a worker can find the class or function by its name."""
    found: Any = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value or value.__module__ == "builtins"


def storage_bytes(storage: Any) -> Any:
    """Returns a uint8 array that views one of torch's storages."""
    torch = sys.modules["torch"]
    return torch.empty(0, dtype=torch.uint8).set_(storage.untyped()).numpy()


def find_unpicklable(
    value: Any, references: SharedObjects | None = None, parents: frozenset[int] = frozenset()
) -> str | None:
    """Returns the path from the value to its innermost part that cannot be pickled, or None if it pickles."""
    if id(value) in parents or len(parents) > _MAX_SEARCH_DEPTH:
        return None
    try:
        Pickler(io.BytesIO(), [], references).dump(value)
    except Exception:
        for step, member in members(value):
            if (rest := find_unpicklable(member, references, parents | {id(value)})) is not None:
                return step + rest
        return ""
    return None


def _cache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _location_in_file(array: NDArray[Any]) -> tuple[str, str, int] | None:
    """Returns the path, mode and offset of a view of a mapped file, if mapping it again gives its values."""
    root: Any = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not isinstance(root, np.memmap) or not isinstance(root.base, mmap.mmap) or root.mode == "c":
        return None
    if root.filename is None or not os.path.exists(root.filename) or array.size == 0:
        return None
    offset = root.offset + array.ctypes.data - root.ctypes.data
    return os.fspath(root.filename), "r" if root.mode == "r" else "r+", offset


def _map_file(path: str, mode: Any, offset: int, dtype: Any, shape: Any, strides: Any, kind: Any) -> Any:
    return np.ndarray(shape, dtype, np.memmap(path, mode=mode), offset, strides).view(kind)


def _rebuild_tensor(storage: NDArray[Any] | Location, dtype: Any, view: tuple[Any, ...]) -> Any:
    import torch

    if isinstance(storage, Location):
        # A tensor that knows itself to be shared is not moved by a later share_memory_().
        whole = torch.UntypedStorage.from_file(storage.path, True, storage.offset + storage.size)
        return torch.empty(0, dtype=dtype).set_(whole[storage.offset :] if storage.offset else whole, *view)
    return torch.empty(0, dtype=dtype).set_(torch.from_numpy(storage).untyped_storage(), *view)
