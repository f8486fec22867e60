"""Finds the random generators that a dataset keeps, which cannot be seeded for each sample."""

from __future__ import annotations

import contextlib
import dis
import functools
import itertools
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._shared.errors import worker_warnings
from .._shared.libraries import imported

_ITEMS_PER_CONTAINER = 64
"""A long container's items are alike, as millions of paths are, so only its first are searched."""
_MOST_OBJECTS = 20_000
_MOST_NAMED = 5
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_LEAVES = (str, bytes, int, float, type(None), np.ndarray, np.generic, types.ModuleType)


def find_generators(roots: Mapping[str, Any]) -> dict[str, Any]:
    """The generators that the roots lead to, nearest first, by their paths from the roots' names."""
    kinds: tuple[type, ...] = _GENERATORS
    seeded = [vars(random)["_inst"], vars(np.random.mtrand)["_rand"]]
    if torch := imported("torch"):
        kinds += (torch.Generator,)
        seeded.append(torch.default_generator)
    found = {}
    seen = {id(value): value for value in seeded}
    pending = deque(roots.items())
    while pending and len(seen) < _MOST_OBJECTS:
        path, value = pending.popleft()
        if issubclass(type(value), _LEAVES) or id(value) in seen:
            continue
        seen[id(value)] = value
        if not issubclass(type(value), kinds):
            pending.extend(_members(path, value))
        elif not isinstance(value, random.SystemRandom):
            found[path] = value
    return found


def generator_warnings(generators: Mapping[str, Any]) -> dict[Any, str]:
    """One message by its subject, or none if there are no generators."""
    names = [f"{path} (a {_type_name(value)})" for path, value in generators.items()]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    message = (
        f"{', '.join(names[:_MOST_NAMED])}{more} cannot be seeded for each sample: each worker has a copy, "
        "so workers repeat each other's draws, and a resume does not give the same ones. Draw from the "
        "functions of random, numpy.random or torch, which are seeded for each sample, or make a generator "
        "in each sample from them, as in numpy.random.default_rng(random.getrandbits(64))"
    )
    return {"generators": message} if generators else {}


class GeneratorWatch:
    """Warns of the generators that workers open with, or make in their first batch and keep for the next."""

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self._roots = roots
        worker_warnings.update(generator_warnings(find_generators(roots)))
        self._looks_left = 0 if "generators" in worker_warnings else 2
        self._found: dict[str, Any] = {}

    def after_batch(self) -> None:
        """Call it after each batch."""
        if not self._looks_left:
            return
        found = find_generators(self._roots)
        kept = {path: value for path, value in found.items() if self._found.get(path) is value}
        worker_warnings.update(generator_warnings(kept))
        self._found = found
        self._looks_left = self._looks_left - 1 if found else 0


def _type_name(generator: Any) -> str:
    kind = type(generator)
    package = kind.__module__.partition(".")[0]
    return f"{'numpy.random' if package == 'numpy' else package}.{kind.__name__}"


def _members(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """It reads what is stored, and runs none of the user's code."""
    kind = type(value)
    if kind is types.FunctionType:
        yield from _variables(value)
    elif kind in (types.MethodType, types.BuiltinMethodType):
        yield from ((f"{path}.__self__", value.__self__), (path, getattr(value, "__func__", None)))
    elif kind is functools.partial:
        yield from ((path, value.func), (f"{path}.args", value.args), (f"{path}.keywords", value.keywords))
    elif kind in (staticmethod, classmethod, property):
        yield path, value.fget if kind is property else value.__func__
    elif issubclass(kind, type):
        for base in value.__mro__:
            if _is_library(getattr(sys.modules.get(base.__module__), "__dict__", {}), str(base.__module__)):
                members = {name: item for name, item in vars(base).items() if type(item) in _GENERATORS}
            else:
                # A generator that only __init__ uses has made its draws in the trainer.
                members = {name: item for name, item in vars(base).items() if name != "__init__"}
            yield from ((f"{base.__name__}.{name}", item) for name, item in members.items())
    else:
        yield from _contents(path, value)
        yield path, kind


def _contents(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    items: Iterable[tuple[Any, Any]] = ()
    if issubclass(kind, dict):
        items = dict.items(value)
    elif issubclass(kind, list | tuple):
        items = enumerate(list.__iter__(value) if issubclass(kind, list) else tuple.__iter__(value))
    yield from ((f"{path}[{key!r}]", item) for key, item in itertools.islice(items, _ITEMS_PER_CONTAINER))

    attributes: dict[str, Any] = {}
    with contextlib.suppress(AttributeError):
        attributes.update(object.__getattribute__(value, "__dict__"))
    for base in kind.__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    attributes[name] = slot.__get__(value)
    if any(str(base.__module__).startswith("albumentations.") for base in kind.__mro__):
        attributes.pop("random_generator", None)
        attributes.pop("py_random", None)
    yield from ((f"{path}.{name}", item) for name, item in attributes.items())


def _variables(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    code, owner = function.__code__, function.__qualname__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            yield f"{owner}'s variable {name}", cell.cell_contents
    if _is_library(function.__globals__, function.__module__ or ""):
        return
    yield f"{owner}.__defaults__", function.__defaults__
    yield f"{owner}.__kwdefaults__", function.__kwdefaults__
    for name in _global_names(code):
        yield f"the global {name}", function.__globals__.get(name)


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


def _is_library(scope: Mapping[str, Any], module: str) -> bool:
    """Libraries keep global generators for other ends than augmentation, such as naming temporary files."""
    file = str(scope.get("__file__", ""))
    installed = "/site-packages/" in file or "/dist-packages/" in file
    return module != "__main__" and (installed or module.partition(".")[0] in sys.stdlib_module_names)
