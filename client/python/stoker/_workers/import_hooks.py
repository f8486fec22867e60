"""Adapts a library, whether the program has imported it already or does so later.

`stoker run` loads this file by its path at start-up, so it may import only the standard library.
"""

import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


def after_import(name: str, adapt: Callable[[ModuleType], None]) -> None:
    """Calls `adapt` with the module, at once or as soon as something imports it."""
    if name in sys.modules:
        adapt(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, adapt))


class _Finder:
    """Lets the other finders find the module, and replaces its loader until the module is run."""

    def __init__(self, name: str, adapt: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._adapt = adapt
        self._searching = False
        self._loader: Any = None

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        self._loader, spec.loader = spec.loader, self
        return spec

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        sys.meta_path.remove(self)
        self._adapt(module)
