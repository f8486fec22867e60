"""A digest of a job that is the same in every process that builds the same one, as its pickle is not."""

from __future__ import annotations

import hashlib
import types
from typing import Any

from ._shipping import Pickler, importable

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
    """Describes sets, whose order varies, and what cloudpickle names at random, in a stable way."""

    def __init__(self, file: Any, seen: dict[int, Any]) -> None:
        super().__init__(file, None)
        self._seen = seen

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            # Whether equal strings are one object, which a pickle would show, is an accident.
            return value.encode(errors="surrogatepass")
        if kind is set or kind is frozenset:
            return ["set", *sorted(digest(item, dict(self._seen)) for item in value)]
        if kind is types.CodeType:
            return ["code", value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if not isinstance(value, type | types.FunctionType):
            return None
        name = f"{value.__module__}.{value.__qualname__}"
        if importable(value) or id(value) in self._seen or value.__module__ == "builtins":
            return [name]
        self._seen[id(value)] = value
        if isinstance(value, type):
            members = sorted(
                (item for item in vars(value).items() if item[0] not in _BOOKKEEPING),
                key=lambda item: item[0],
            )
            return [name, value.__bases__, members]
        code, scope = value.__code__, value.__globals__
        used = [(each, scope[each]) for each in sorted(_names_in(code)) if each in scope]
        cells = [_contents(cell) for cell in value.__closure__ or ()]
        return [name, code, value.__defaults__, value.__kwdefaults__, vars(value), used, cells]


def digest(value: Any, seen: dict[int, Any] | None = None) -> str:
    """`seen` has the classes and functions that have been described already."""
    file = _Hash()
    _Digester(file, seen or {}).dump(value)
    return file.hash.hexdigest()
