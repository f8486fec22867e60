"""Describes a dataset without reading a sample, so that a saved state can tell it from another.

A description maps the path of each part, such as "dataset.indices", to a short text. Saved states hold these
texts, so a change to how one is made needs a new name for its path. Strings appear only as digests, since
they may be secrets. A part that cannot be looked at is left out.

Every loader describes its dataset when it is made, so that reads only what is stored, and runs none of the
user's code.
"""

import contextlib
import functools
import inspect
import itertools
import os
import types
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._shared.introspection import closure_variables, items, stored_attributes
from .value_digest import as_array, digest, spaced, table_digest, table_rows

Description = dict[str, str]

_MAX_PARTS = 128
_MAX_VISITS = 2048
"""How many values are looked at. A dataset may hold a large tree, or one with cycles."""
_MAX_SEARCHED = 64
"""A longer list or dict holds data, and is not searched for tables or datasets."""
_MAX_NESTED = 2
_MAX_SETTINGS = 16
_MAX_SETTINGS_IN: dict[type, int] = {dict: _MAX_SETTINGS, list: 4, tuple: 4}
"""In an iterable, the members of a container up to this length are described one by one."""

_RANK_COUNTS = frozenset(["world", "world_size", "num_replicas", "num_processes", "num_ranks", "ranks"])
_VARYING = frozenset(
    ["rank", "epoch", "state", "cache", "cached", "process", "worker", "shard", "node", "origin"]
)
"""An attribute with one of these words in its name may differ between two copies of one dataset.

Hugging Face keeps its files' times of change in `origin_metadata`.
"""


def counts_ranks(path: str) -> bool:
    """Returns whether the path ends in the name of an attribute that holds the world size."""
    return path.rpartition(".")[2].lstrip("_") in _RANK_COUNTS


def _is_dataset(value: Any) -> bool:
    return any(kind.__name__.endswith(("Dataset", "DataPipe")) for kind in type(value).__mro__)


def _stable(attributes: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """Returns the attributes whose names suggest that they are the same in every copy of a dataset."""
    named = ((str(name), value) for name, value in attributes.items() if isinstance(name, str | int))
    return [
        (name, value)
        for name, value in named
        if counts_ranks(name) or _VARYING.isdisjoint(name.lower().split("_"))
    ]


class _Table(NamedTuple):
    """A list or an array in a dataset. It counts only if it has a row for each of that dataset's samples."""

    dataset: Any
    rows: int
    path: str
    digest: str


class Describer:
    """Collects the description of one dataset."""

    def __init__(self) -> None:
        self._parts: Description = {}
        self._tables: list[_Table] = []
        self._seen: dict[int, Any] = {}
        self._visits = 0

    def finish(self) -> Description:
        """Returns the description. This calls the `__len__` of each dataset that has tables, once."""
        lengths: dict[int, int] = {}
        for dataset in {id(table.dataset): table.dataset for table in self._tables}.values():
            with contextlib.suppress(Exception):
                lengths[id(dataset)] = len(dataset)
        for table in self._tables:
            if table.rows == lengths.get(id(table.dataset)) and len(self._parts) < _MAX_PARTS:
                self._parts[table.path] = table.digest
        self._tables.clear()
        return self._parts

    def add(self, dataset: Any, iterable: bool) -> None:
        (self._add_setting if iterable else self._add_map_style)(dataset, "dataset")
        self._seen.clear()

    def _add_map_style(self, dataset: Any, path: str) -> None:
        """Adds its class, the datasets that it wraps, and its tables."""
        with contextlib.suppress(Exception):
            if not self._enter(dataset):
                return
            attributes = stored_attributes(dataset)
            if "_indices" in attributes and hasattr(type(dataset), "column_names"):
                self._add_arrow_table(dataset, path)
            elif table_rows(dataset) and (text := table_digest(dataset)):
                self._parts[path] = text
            elif type(dataset) not in (list, tuple, range):
                self._parts[f"{path}.__class__"] = type(dataset).__name__
                for name, value in _stable(attributes):
                    if name == "dataset":
                        self._add_map_style(value, f"{path}.{name}")
                    elif name == "datasets" and type(value) in (list, tuple):
                        for index, each in enumerate(value[:_MAX_SEARCHED]):
                            self._add_map_style(each, f"{path}.{name}[{index}]")
                    else:
                        self._add_member(dataset, value, f"{path}.{name}", _MAX_NESTED)

    def _add_member(self, dataset: Any, value: Any, path: str, depth: int) -> None:
        """Searches an attribute of the dataset for tables and other datasets, down to `depth` containers."""
        self._visits += 1
        if self._visits > _MAX_VISITS:
            return
        if _is_dataset(value):
            self._add_map_style(value, path)
            return
        with contextlib.suppress(Exception):
            if (rows := table_rows(value)) and (text := table_digest(value)):
                self._tables.append(_Table(dataset, rows, path, text))
        entries = list(itertools.islice(items(value), _MAX_SEARCHED + 1))
        for key, member in entries if depth and len(entries) <= _MAX_SEARCHED else ():
            if not isinstance(member, str | int | float):
                self._add_member(dataset, member, f"{path}[{key}]", depth - 1)

    def _add_arrow_table(self, dataset: Any, path: str) -> None:
        """Adds a few rows of a Dataset of Hugging Face, whose own fingerprint can be random."""
        rows = spaced(dataset.num_rows, 8)
        if dataset._indices is not None:
            indices = dataset._indices.column(0)
            rows = [indices[row].as_py() for row in rows]
            self._parts[f"{path}.indices"] = table_digest(indices.to_numpy()) or ""
        for name in dataset.column_names[:_MAX_SETTINGS]:
            column = dataset.data.column(name)
            self._parts[f"{path}[{name}]"] = digest([column[row].as_py() for row in rows])

    def _add_setting(self, value: Any, path: str) -> None:
        """Adds an iterable's class or function, its plain settings, and whatever iterables it wraps."""
        if len(self._parts) < _MAX_PARTS:
            with contextlib.suppress(Exception):
                for name, member in self._add_value(value, path):
                    self._add_setting(member, f"{path}.{name}")

    def _add_value(self, value: Any, path: str) -> Iterable[tuple[str, Any]]:
        """Adds the value itself, and returns its members."""
        kind = type(value)
        if value is None or isinstance(value, bool | int | float):
            self._parts[path] = repr(value)
        elif isinstance(value, str | os.PathLike):
            self._parts[path] = digest(value)
        elif kind is np.random.Generator and path.endswith(".generator"):
            # This is all that Hugging Face keeps of a shuffle's seed.
            self._parts[path] = digest(value.bit_generator.state)
        elif _is_dataset(value) and ("_indices" in stored_attributes(value) or not hasattr(kind, "__iter__")):
            self._add_map_style(value, path)
        elif not self._enter(value):
            pass
        elif kind is types.FunctionType:
            self._parts[f"{path}.__name__"] = value.__name__
            return _stable(_members(value))
        elif kind is functools.partial or (kind in _MAX_SETTINGS_IN and len(value) <= _MAX_SETTINGS_IN[kind]):
            return _stable(_members(value))
        elif kind in (list, tuple, range) or as_array(value) is not None:
            self._parts[path] = digest(value)
        elif hasattr(kind, "__iter__") or path.endswith("._distributed"):
            self._parts[f"{path}.__class__"] = kind.__name__
            return _stable(_members(value))
        return ()

    def _enter(self, value: Any) -> bool:
        """Counts a visit. Returns False if the value has been seen, or if a limit has been reached."""
        self._visits += 1
        new = id(value) not in self._seen and len(self._parts) < _MAX_PARTS and self._visits <= _MAX_VISITS
        self._seen[id(value)] = value
        return new


def _members(value: Any) -> dict[Any, Any]:
    """Returns what a value holds, by name. Saved states depend on exactly this choice and order."""
    kind = type(value)
    if kind is types.FunctionType:
        return {"__defaults__": value.__defaults__, **closure_variables(value)}
    if kind is functools.partial:
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if issubclass(kind, dict) or kind in (list, tuple):
        return {**dict(itertools.islice(items(value), _MAX_SETTINGS)), **stored_attributes(value)}
    return {} if issubclass(kind, type | types.ModuleType) else stored_attributes(value)


def hints_in(dataset: Any) -> list[Any]:
    """Returns the strings, integers and code that an iterable holds at any depth, such as in a configuration.

    Many of them say nothing about its data, so a difference is only a reason to compare the first batch.
    """
    hints: list[Any] = []
    seen: dict[int, Any] = {}
    pending = deque([dataset])
    while pending and len(seen) < _MAX_VISITS:
        value = pending.popleft()
        kind = type(value)
        if issubclass(kind, str | os.PathLike):
            with contextlib.suppress(Exception):
                hints.append(os.fsdecode(value))
        elif id(value) not in seen:
            seen[id(value)] = value
            members = _members(value)
            hints.extend(member for _, member in _stable(members) if type(member) is int)
            if kind is types.FunctionType:
                hints.append((value.__code__.co_code, digest(value.__code__.co_consts)))
            # A cache may differ in every process, as that of Hugging Face's file systems does.
            pending.extend(
                member
                for name, member in members.items()
                if not (isinstance(name, str) and name.endswith("cache"))
            )
    return hints


def describe_samplers(samplers: Iterable[Any]) -> Description:
    """Describes the classes and settings that decide the order, from the outermost sampler in."""
    parts, path = {}, "sampler"
    for sampler in samplers:
        if sampler is not None and not isinstance(sampler, list | tuple | range | np.ndarray):
            parts[f"{path}.__class__"] = type(sampler).__name__
        names = ["num_replicas", "world_size"]
        # A sampler that has a state of its own may get its seed from there.
        if not hasattr(type(sampler), "load_state_dict"):
            names += ["seed", "shuffle", "replacement"]
        for name in names:
            if isinstance(value := inspect.getattr_static(sampler, name, None), int):
                parts[f"{path}.{name}"] = repr(value)
        path += ".sampler"
    return parts
