"""Lists what the user's objects, classes and functions hold, without running any of the user's code."""

import contextlib
import dis
import functools
import itertools
import types
from collections.abc import Callable, Iterator
from typing import Any

_MAX_REACHABLE = 4096
_SCALARS = frozenset((str, bytes, int, float, bool, type(None)))
_ADDED_BY_PYTHON = {"__dict__", "__doc__", "__firstlineno__", "__slotnames__", "__weakref__", "_abc_impl"}


def stored_attributes(value: Any) -> dict[str, Any]:
    """Returns a copy of the value's `__dict__`. Unlike `vars`, this never falls back on `__getattr__`."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def class_attributes(kind: type) -> dict[str, Any]:
    """Returns what the class itself defines."""
    return {name: member for name, member in vars(kind).items() if name not in _ADDED_BY_PYTHON}


def closure_variables(function: types.FunctionType) -> dict[str, Any]:
    """Returns the variables of enclosing functions that the function uses, unless they are unbound."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            variables[name] = cell.cell_contents
    return variables


def global_variables(function: types.FunctionType) -> dict[str, Any]:
    """Returns the globals that the function, or any function inside it, reads."""
    scope, codes, names = function.__globals__, [function.__code__], list[str]()
    for code in codes:
        names += (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
        codes += (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return {name: scope[name] for name in names if name in scope}


def members(value: Any, max_items: int | None = None) -> Iterator[tuple[str, Any]]:
    """Yields what the value holds, each after the text that a path adds to reach it, such as "[0]" or ".x".

    That includes an object's class, and the first `max_items` items of a container.
    """
    kind = type(value)
    if kind is types.FunctionType:
        variables = global_variables(value) | closure_variables(value)
        yield from ((f" uses {name}", member) for name, member in variables.items())
    elif kind in (types.MethodType, types.BuiltinMethodType):
        yield from ((".__self__", value.__self__), ("", getattr(value, "__func__", None)))
    elif kind is functools.partial:
        yield from (("", value.func), (".args", value.args), (".keywords", value.keywords))
    elif kind in (staticmethod, classmethod, property):
        yield "", value.fget if kind is property else value.__func__
    elif issubclass(kind, type):
        yield from ((f".{name}", member) for name, member in class_attributes(value).items())
    else:
        yield from ((f"[{key!r}]", item) for key, item in itertools.islice(items(value), max_items))
        yield from ((f".{name}", member) for name, member in stored_attributes(value).items())
        yield from _slots(value)
        yield "", kind


def items(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yields the keys and items of a dict, a list or a tuple, bypassing the methods of any subclass."""
    if issubclass(type(value), dict):
        yield from dict.items(value)
    for kind in (list, tuple):
        if issubclass(type(value), kind):
            yield from enumerate(kind.__iter__(value))


def _slots(value: Any) -> Iterator[tuple[str, Any]]:
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    yield f".{name}", slot.__get__(value)


def reachable(root: Any, follow: Callable[[Any], bool], max_items: int = 16) -> dict[int, tuple[Any, Any]]:
    """Maps the id of the root, and of what it holds at any depth, to that object and its first holder.

    It passes only through the members that `follow` accepts, and stops after a few thousand objects.
    """
    found: dict[int, tuple[Any, Any]] = {id(root): (root, None)}
    pending = [root]
    for holder in pending:
        for _, member in members(holder, max_items):
            is_new = type(member) not in _SCALARS and id(member) not in found and len(found) < _MAX_REACHABLE
            if is_new and follow(member):
                found[id(member)] = (member, holder)
                pending.append(member)
    return found
