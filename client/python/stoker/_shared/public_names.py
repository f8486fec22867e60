"""Keeps the names of private modules out of users' pickles, tracebacks and help texts."""

import inspect
from collections.abc import Mapping
from typing import Any


def set_public_module(namespace: Mapping[str, Any]) -> None:
    """Makes each class and function in a package's `__all__` name that package as its module.

    A pickle refers to them by that module, so the files that define them are free to move.
    """
    for name in namespace["__all__"]:
        if inspect.isclass(value := namespace[name]) or inspect.isfunction(value):
            value.__module__ = namespace["__name__"]
