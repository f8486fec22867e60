"""Lets fresh workers import the modules that the trainer has loaded by their paths."""

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

from ..introspection import stored_attributes
from ..libraries import is_installed

Locations = dict[str, tuple[str | None, list[str] | None]]
"""Maps a module's name to its file and, for a package, the folders of its submodules."""


def modules_loaded_by_path() -> Locations:
    """Returns the modules that an import of their name would not find, or would take from elsewhere."""
    folders = {os.path.abspath(entry) for entry in sys.path}
    found: Locations = {}
    for name, module in sys.modules.copy().items():
        attributes = stored_attributes(module)
        file = attributes.get("__file__")
        if not (isinstance(file, str) and file.endswith(".py") and attributes.get("__name__") == name):
            continue
        parent, _, last = name.rpartition(".")
        # A library that arranges its own submodules does so in the workers too.
        in_library = is_installed(file) and parent.partition(".")[0] in sys.modules
        if in_library or name in ("__main__", "__mp_main__"):
            continue
        folder, stem = os.path.split(file.removesuffix(".py").removesuffix("/__init__"))
        if stem == last and os.path.abspath(folder) in (_folders_of(parent) if parent else folders):
            continue
        found[name] = (file, _folders_of(name) if "__path__" in attributes else None)
        # An import loads each parent first, although the trainer need not have any of them.
        while parent:
            if not getattr(sys.modules.get(parent), "__file__", None):
                found.setdefault(parent, (None, _folders_of(parent)))
            parent = parent.rpartition(".")[0]
    return found


def _folders_of(package: str) -> list[str]:
    return list(map(os.path.abspath, getattr(sys.modules.get(package), "__path__", None) or ()))


class _Finder:
    def __init__(self) -> None:
        self.locations: Locations = {}

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self.locations:
            return None
        file, folders = self.locations[name]
        if file is not None:
            return importlib.util.spec_from_file_location(name, file, submodule_search_locations=folders)
        spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = folders
        return spec


_finder = _Finder()


def find_modules_at(locations: Locations) -> None:
    """Makes this process import those modules from those places."""
    _finder.locations.update(locations)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
