"""A digest of a job that is the same in every process that builds the same one, as its pickle is not."""

from __future__ import annotations

import hashlib
import os
import sys
import types
from typing import Any, TypeVar

from .._shared.pickling import Pickler, importable, storage_bytes

_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__slotnames__", "__weakref__", "_abc_impl"}


class _Hash:
    def __init__(self) -> None:
        self.hash = hashlib.blake2b(digest_size=16)
        self.write = self.hash.update


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _contents(cell: types.CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


class _Digester(Pickler):
    """Describes sets, whose order varies, and what pickles with a random name, in a stable way.

    `seen` has the classes and functions that it has described, with their turns. The global variables that
    those use go into `variables`.
    """

    def __init__(self, file: Any, seen: dict[int, tuple[int, Any]], variables: dict[str, Any]) -> None:
        super().__init__(file, None)
        self._seen = seen
        self._variables = variables

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            # Whether equal strings are one object, which a pickle would show, is an accident.
            return value.encode(errors="surrogatepass")
        if kind is set or kind is frozenset:
            return ["set", *sorted(_digest(item, dict(self._seen), self._variables) for item in value)]
        if kind is types.CodeType:
            return ["code", value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if kind is TypeVar:
            return [value.__name__]
        if kind.__module__ == "torch.storage" and kind.__name__ in ("TypedStorage", "UntypedStorage"):
            return ["storage", storage_bytes(value)]
        return self._describe(value) if isinstance(value, type | types.FunctionType) else None

    def _describe(self, value: type | types.FunctionType) -> list[Any]:
        name = f"{value.__module__}.{value.__qualname__}"
        if importable(value) or value.__module__ == "builtins":
            return [name]
        if id(value) in self._seen:
            return [name, self._seen[id(value)][0]]
        self._seen[id(value)] = (len(self._seen), value)
        if isinstance(value, type):
            members = [(each, vars(value)[each]) for each in sorted(vars(value).keys() - _BOOKKEEPING)]
            return [name, value.__bases__, members]
        code, scope = value.__code__, value.__globals__
        used = [(each, scope[each]) for each in sorted(_names_in(code)) if each in scope]
        self._variables.update(each for each in used if not callable(each[1]))
        cells = [_contents(cell) for cell in value.__closure__ or ()]
        return [name, code, value.__defaults__, value.__kwdefaults__, vars(value), used, cells]


def _digest(value: Any, seen: dict[int, tuple[int, Any]], variables: dict[str, Any]) -> str:
    file = _Hash()
    _Digester(file, seen, variables).dump(value)
    return file.hash.hexdigest()


def identity(job: Any) -> dict[str, str]:
    """What must agree between processes whose jobs give the same batches, by what an error calls each.

    The error names the first that differs, in the order of the alphabet, so the most telling come first.
    """
    variables: dict[str, Any] = {}
    parts = {name.lstrip("_"): _digest(value, {}, variables) for name, value in vars(job).items()}
    for name, value in variables.items():
        parts[f"Python code's global variable `{name}`"] = _digest(value, {}, {})
    parts["sys.path, from which the workers import"] = ascii([os.path.realpath(entry) for entry in sys.path])
    parts["working directory, to which a Python dataset's paths may be relative"] = ascii(os.getcwd())
    return parts
