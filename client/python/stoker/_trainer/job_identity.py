"""Hashes a job so that all processes that build it get the same hash, although their pickles differ."""

import hashlib
import os
import sys
import types
from typing import Any, TypeVar

from .._shared.introspection import class_attributes, closure_variables, global_variables
from .._shared.pickling.pickler import Pickler, importable, storage_bytes


class _StablePickler(Pickler):
    """Replaces sets, whose order varies, and whatever pickles under a random name, with stable descriptions.

    `seen` numbers the classes and functions that have been described. The global variables that those use
    are added to `variables`.
    """

    def __init__(self, file: Any, seen: dict[int, tuple[int, Any]], variables: dict[str, Any]) -> None:
        super().__init__(file, None)
        self._seen = seen
        self._variables = variables

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            # A pickle shows whether two equal strings are one object, and that is an accident.
            return value.encode(errors="surrogatepass")
        if kind is set or kind is frozenset:
            return ["set", *sorted(_hash(item, dict(self._seen), self._variables) for item in value)]
        if kind is types.CodeType:
            return ["code", value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if kind is TypeVar:
            return [value.__name__]
        if kind.__module__ == "torch.storage" and kind.__name__ in ("TypedStorage", "UntypedStorage"):
            return ["storage", storage_bytes(value)]
        return self._describe(value) if isinstance(value, type | types.FunctionType) else None

    def _describe(self, value: type | types.FunctionType) -> list[Any]:
        name = f"{value.__module__}.{value.__qualname__}"
        if importable(value):
            return [name]
        if id(value) in self._seen:
            return [name, self._seen[id(value)][0]]
        self._seen[id(value)] = (len(self._seen), value)
        if isinstance(value, type):
            return [name, value.__bases__, sorted(class_attributes(value).items())]
        used = global_variables(value)
        self._variables.update((key, item) for key, item in used.items() if not callable(item))
        defaults = (value.__defaults__, value.__kwdefaults__)
        return [name, value.__code__, defaults, vars(value), used, closure_variables(value)]


def _hash(value: Any, seen: dict[int, tuple[int, Any]], variables: dict[str, Any]) -> str:
    hasher = hashlib.blake2b(digest_size=16)
    _StablePickler(types.SimpleNamespace(write=hasher.update), seen, variables).dump(value)
    return hasher.hexdigest()


def identity(job: Any) -> dict[str, str]:
    """Returns what the processes that share a queue must agree on, by the name that an error gives each part.

    The error names the first part that differs in alphabetical order, so the most specific names sort first.
    """
    variables: dict[str, Any] = {}
    parts = {name: _hash(value, {}, variables) for name, value in vars(job).items()}
    for name, value in variables.items():
        parts[f"Python code's global variable `{name}`"] = _hash(value, {}, {})
    parts["sys.path, from which the workers import"] = ascii([os.path.realpath(entry) for entry in sys.path])
    parts["working directory, to which a Python dataset's paths may be relative"] = ascii(os.getcwd())
    return parts
