"""Describes a dataset without reading a sample, so that a saved state can tell it from another.

A description maps the path of each part, such as "dataset.indices", to a short text. Saved states hold these
texts, so a change to how one is made needs a new name for its path. Strings appear only as digests, since
they may be secrets.
"""

from __future__ import annotations

import contextlib
import functools
import os
import types
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Description = dict[str, str]

_MOST_PARTS = 128
_MOST_ROWS = 64
_MOST_MEMBERS = 16
_MOST_INTEGERS = 1 << 22
_DEEPEST = 4

_RANK_COUNTS = frozenset(["world", "world_size", "num_replicas", "num_processes", "num_ranks", "ranks"])
_VARYING = frozenset(["rank", "epoch", "state", "cache", "cached", "process", "worker", "shard", "node"])
"""An attribute with one of these words in its name may differ between two copies of one dataset."""


def counts_ranks(path: str) -> bool:
    return path.rpartition(".")[2].lstrip("_") in _RANK_COUNTS


def digest(value: Any) -> str:
    """Of evenly spaced parts of any value, so its cost does not grow with the value."""
    return _checksum(_outline(value, _MOST_ROWS, _DEEPEST))


def _checksum(value: Any) -> str:
    return f"#{zlib.crc32(value if isinstance(value, bytes) else ascii(value).encode()):08x}"


def _spaced(count: int, most: int) -> list[int]:
    return list(range(count)) if count <= most else [step * (count - 1) // (most - 1) for step in range(most)]


def _without_location(text: str) -> str:
    """A dataset is the same wherever its folder is moved, and however its addresses are signed."""
    return text.partition("?")[0] if "://" in text else text.rstrip("/").rpartition("/")[2]


def _outline(value: Any, most: int, depth: int) -> Any:
    def members(items: Iterable[Any]) -> list[Any]:
        return [_outline(item, _MOST_MEMBERS, depth - 1) for item in items] if depth else []

    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        # The last digits of a computed value may differ between machines.
        return f"{value:.3g}"
    if isinstance(value, bytes):
        return len(value), value[-64:]
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        return text[-256:] if " " in text and not text.startswith("/") else _without_location(text)
    if isinstance(value, list | tuple | range):
        return len(value), members(value[index] for index in _spaced(len(value), most))
    if isinstance(value, Mapping):
        return members(item for item, _ in zip(value.items(), range(most), strict=False))
    if hasattr(value, "iloc"):
        return members(value.iloc[_spaced(len(value), most)].to_numpy().tolist())
    if (array := _as_array(value)) is not None:
        return array.shape, members(array.flat[_spaced(array.size, 4 * most)].tolist())
    return type(value).__name__


def _as_array(value: Any) -> Any:
    """None unless the value is an array or a tensor that is in this process's memory."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asanyarray(value)
    if type(value).__module__.partition(".")[0] in ("torch", "jax", "jaxlib", "paddle"):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            return np.asarray(value) if hasattr(value, "__array__") else None
    return None


def _table_digest(table: Any) -> str | None:
    """Of a list or an array with a row for each sample. None for a cache, whose rows are filled later."""
    array = _as_array(table)
    listed = isinstance(table, list | tuple | range)
    if array is None and not listed and not hasattr(table, "iloc"):
        return None
    if listed and any(table[index] is None for index in _spaced(len(table), _MOST_ROWS)):
        return None
    if listed and isinstance(table[0], int | np.integer) and len(table) <= _MOST_INTEGERS:
        array = np.asarray(table)
    if array is None:
        return digest(table)
    if type(array) is np.ndarray and array.dtype.kind in "iub" and array.size <= _MOST_INTEGERS:
        return _checksum(array.astype("<i8").tobytes()) if array.any() else None
    return digest(array) if any(array.flat[_spaced(array.size, 4 * _MOST_ROWS)].tolist()) else None


def _is_dataset(value: Any) -> bool:
    return any(kind.__name__.endswith(("Dataset", "DataPipe")) for kind in type(value).__mro__)


def _attributes(owner: Any) -> list[tuple[str, Any]]:
    return [
        (name, value)
        for name, value in getattr(owner, "__dict__", {}).items()
        if name.lstrip("_") in _RANK_COUNTS or _VARYING.isdisjoint(name.lower().split("_"))
    ]


class Describer:
    """Collects the description of one dataset. A part that cannot be looked at is left out."""

    def __init__(self) -> None:
        self.parts: Description = {}
        self.locations: list[str] = []
        """The strings among an iterable's settings, in whole."""
        self._seen: dict[int, Any] = {}

    def add_map_style(self, dataset: Any, path: str = "dataset") -> None:
        """Its class, the datasets that it wraps, and each attribute that has a row for every sample."""
        with contextlib.suppress(Exception):
            if not self._enter(dataset):
                return
            if hasattr(dataset, "_indices") and hasattr(dataset, "column_names"):
                self._add_arrow_table(dataset, path)
            elif len(dataset) and (table := _table_digest(dataset)):
                self.parts[path] = table
            elif not isinstance(dataset, list | tuple | range):
                self.parts[f"{path}.__class__"] = type(dataset).__name__
                for name, value in _attributes(dataset):
                    self._add_member(value, f"{path}.{name}", len(dataset), name in ("dataset", "datasets"))

    def _add_member(self, value: Any, path: str, samples: int, wrapped: bool) -> None:
        with contextlib.suppress(Exception):
            several = isinstance(value, list | tuple | dict) and len(value) <= _MOST_ROWS
            if _is_dataset(value) or (wrapped and not (several and path.endswith("s"))):
                self.add_map_style(value, path)
            elif several and (wrapped or len(value) != samples):
                for key, member in value.items() if isinstance(value, dict) else enumerate(value):
                    self._add_member(member, f"{path}[{key}]", samples, wrapped)
            elif len(value) == samples and len(self.parts) < _MOST_PARTS and (table := _table_digest(value)):
                self.parts[path] = table

    def _add_arrow_table(self, dataset: Any, path: str) -> None:
        """A Dataset of Hugging Face. Its own fingerprint can be random, so this looks at a few rows."""
        rows = _spaced(len(dataset), 8)
        if dataset._indices is not None:
            indices = dataset._indices.column(0)
            rows = [indices[row].as_py() for row in rows]
            self.parts[f"{path}.indices"] = _table_digest(indices.to_numpy()) or ""
        for name in dataset.column_names[:_MOST_MEMBERS]:
            column = dataset.data.column(name)
            self.parts[f"{path}[{name}]"] = digest([column[row].as_py() for row in rows])

    def add_iterable(self, value: Any, path: str = "dataset") -> None:
        """Its class or function, its plain settings, and the iterables and datasets that it wraps."""
        with contextlib.suppress(Exception):
            self._add_setting(value, path)

    def _add_setting(self, value: Any, path: str) -> None:
        if len(self.parts) >= _MOST_PARTS:
            return
        members: Iterable[tuple[str, Any]] = ()
        if value is None or isinstance(value, bool | int | float):
            self.parts[path] = repr(value)
        elif isinstance(value, str | os.PathLike):
            self.parts[path] = digest(value)
            self.locations.append(os.fsdecode(value))
        elif not self._enter(value):
            return
        elif isinstance(value, types.FunctionType):
            self.parts[f"{path}.__name__"] = value.__name__
            cells = (cell.cell_contents for cell in value.__closure__ or ())
            named = types.SimpleNamespace(**dict(zip(value.__code__.co_freevars, cells, strict=False)))
            members = [*_attributes(named), ("__defaults__", value.__defaults__)]
        elif isinstance(value, functools.partial):
            members = [("func", value.func), ("args", value.args), ("keywords", value.keywords)]
        elif isinstance(value, dict) and len(value) <= _MOST_MEMBERS:
            members = _attributes(types.SimpleNamespace(**{str(key): each for key, each in value.items()}))
        elif isinstance(value, list | tuple) and len(value) <= 4:
            members = [(str(index), each) for index, each in enumerate(value)]
        elif isinstance(value, list | tuple | range) or _as_array(value) is not None:
            self.parts[path] = digest(value)
            self.locations.extend(
                os.fsdecode(each) for each in value[:1] if isinstance(each, str | os.PathLike)
            )
        elif _is_dataset(value) and (hasattr(value, "_indices") or not hasattr(value, "__iter__")):
            del self._seen[id(value)]
            self.add_map_style(value, path)
        elif hasattr(value, "__iter__") or path.endswith("._distributed"):
            self.parts[f"{path}.__class__"] = type(value).__name__
            members = _attributes(value)
        for name, member in members:
            self.add_iterable(member, f"{path}.{name}")

    def _enter(self, value: Any) -> bool:
        new = id(value) not in self._seen and len(self.parts) < _MOST_PARTS
        self._seen[id(value)] = value
        return new


def describe_samplers(samplers: Iterable[Any]) -> Description:
    """The classes and settings that decide the order, from the outermost sampler in."""
    parts, path = {}, "sampler"
    for sampler in samplers:
        if sampler is not None and not isinstance(sampler, list | tuple | range | np.ndarray):
            parts[f"{path}.__class__"] = type(sampler).__name__
        for name in ("num_replicas", "world_size", "seed", "shuffle", "replacement"):
            if isinstance(value := getattr(sampler, name, None), int):
                parts[f"{path}.{name}"] = repr(value)
        path += ".sampler"
    return parts
