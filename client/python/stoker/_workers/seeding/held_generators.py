"""Warns of the random generators that a dataset holds, since those cannot be seeded for each sample."""

import random
import sys
import types
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..._shared.errors import worker_warnings
from ..._shared.introspection import closure_variables, global_variables, members
from ..._shared.libraries import global_generators, imported, is_from, is_installed
from .albumentations import GENERATOR_ATTRIBUTES

_MAX_ITEMS = 64
"""A long container's items are alike, as millions of paths are, so only the first ones are searched."""
_MAX_OBJECTS = 20_000
_MAX_NAMED = 5
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_LEAVES = (str, bytes, int, float, type(None), np.ndarray, np.generic, types.ModuleType)


def find_generators(roots: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the generators that can be reached from the named roots, by their paths, nearest first."""
    kinds = (*_GENERATORS, torch.Generator) if (torch := imported("torch")) else _GENERATORS
    found = {}
    seen: dict[int, Any] = global_generators()
    pending = deque(roots.items())
    while pending and len(seen) < _MAX_OBJECTS:
        path, value = pending.popleft()
        if issubclass(type(value), _LEAVES) or id(value) in seen:
            continue
        seen[id(value)] = value
        if not issubclass(type(value), kinds):
            pending.extend(_members_to_search(path, value))
        elif not isinstance(value, random.SystemRandom):
            found[path] = value
    return found


def generator_warnings(generators: Mapping[str, Any]) -> dict[Any, str]:
    """Returns one warning that names the generators, by its subject, or none if there are no generators."""
    names = [f"{path} (a {_type_name(type(value))})" for path, value in generators.items()]
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    message = (
        f"{', '.join(names[:_MAX_NAMED])}{more} cannot be seeded for each sample: each worker has a copy, "
        "so workers repeat each other's draws, and a resume does not give the same ones. Draw from the "
        "functions of random, numpy.random or torch, which are seeded for each sample, or make a generator "
        "in each sample from them, as in numpy.random.default_rng(random.getrandbits(64))"
    )
    return {"generators": message} if generators else {}


class GeneratorWatch:
    """Warns of the generators that a worker starts with, or makes in its first batch and then keeps."""

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self._roots = roots
        worker_warnings.update(generator_warnings(find_generators(roots)))
        self._searches_left = 0 if "generators" in worker_warnings else 2
        self._found: dict[str, Any] = {}

    def after_batch(self) -> None:
        if self._searches_left:
            before, self._found = self._found, find_generators(self._roots)
            kept = {path: value for path, value in self._found.items() if before.get(path) is value}
            worker_warnings.update(generator_warnings(kept))
            self._searches_left = self._searches_left - 1 if self._found else 0


def _type_name(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    return f"{'numpy.random' if package == 'numpy' else package}.{kind.__name__}"


def _members_to_search(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields members with their paths. The path into a function or a class starts from its own name."""
    if type(value) is types.FunctionType:
        owner = value.__qualname__
        yield from ((f"{owner}'s variable {name}", item) for name, item in closure_variables(value).items())
        if not _is_library(value.__module__ or "", value.__globals__):
            yield f"{owner}.__defaults__", value.__defaults__
            yield f"{owner}.__kwdefaults__", value.__kwdefaults__
            yield from ((f"the global {name}", item) for name, item in global_variables(value).items())
    elif issubclass(type(value), type):
        for base in value.__mro__:
            scope = getattr(sys.modules.get(base.__module__), "__dict__", {})
            is_library = _is_library(str(base.__module__), scope)
            for name, item in vars(base).items():
                # A generator that only __init__ uses has made its draws in the trainer.
                if type(item) in _GENERATORS or not (is_library or name == "__init__"):
                    yield f"{base.__name__}.{name}", item
    else:
        seeded = GENERATOR_ATTRIBUTES if is_from(value, "albumentations") else ()
        yield from (
            (path + step, item) for step, item in members(value, _MAX_ITEMS) if step[1:] not in seeded
        )


def _is_library(module: str, scope: Mapping[str, Any]) -> bool:
    """Returns whether the module is a library's, whose global generators do not augment samples."""
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return module != "__main__" and (is_standard or is_installed(str(scope.get("__file__", ""))))
