"""Keeps all of a loader's workers on the code that the first of them imported.

Workers that start later, as after a fault, import their modules again, and the files may have been edited by
then. So every import is noted in a memory file that the trainer holds. The record of a user's module has its
compiled code, which later workers run. The record of an installed library or a compiled extension has only
its file's size and time, and a change to those is an error.
"""

from __future__ import annotations

import binascii
import contextlib
import json
import marshal
import os
import sys
import types
import zipimport
from collections.abc import Callable
from importlib import machinery
from typing import Any, NamedTuple

from .._shared.errors import SpecError

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class _Entry(NamedTuple):
    path: str
    stamp: str
    """The file's size and time of change. It is empty where the entry has the code."""
    code: str
    """Marshalled, in Base64."""


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}"


def _is_installed(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY) or "/site-packages/" in path or "/dist-packages/" in path


class ModuleRecord:
    """A template's or a worker's view of the file.

    The file has a line of JSON for each entry. Processes only append to it, and the first entry for a path
    counts, so they need no lock, and a line that a kill has cut short does no harm.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._bytes_read = 0
        self._by_path: dict[str, _Entry] = {}
        self._loaded: set[str] = set()
        self._change: str | None = None

    def install(self) -> None:
        """Checks the modules that have been imported so far, and takes part in every import from now on."""
        for module in list(sys.modules.values()):
            if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
                self._check_file(path)
        # Patching the loaders, and not the finders, also covers modules that are imported by their path.
        self._wrap(machinery.SourceFileLoader, "get_code", self._get_code)
        self._wrap(machinery.SourcelessFileLoader, "get_code", self._get_code)
        self._wrap(machinery.ExtensionFileLoader, "create_module", self._create_extension)
        self._wrap(zipimport.zipimporter, "get_code", self._get_zipped_code)

    def raise_if_changed(self) -> None:
        """The dataset may have caught the error that the import raised, and gone on without the module."""
        if self._change is not None:
            raise SpecError(self._change)

    @staticmethod
    def _wrap(kind: type, method: str, wrapper: Callable[..., Any]) -> None:
        original = getattr(kind, method)
        setattr(kind, method, lambda *arguments, **named: wrapper(original, *arguments, **named))

    def _get_code(self, original: Callable[..., Any], loader: Any, fullname: str) -> Any:
        path = os.fspath(loader.path)
        if _is_installed(path):
            self._check_file(path)
        elif self._is_first_load(path):
            entry = self._find(path)
            if entry is None:
                code = binascii.b2a_base64(marshal.dumps(original(loader, fullname))).decode()
                entry = self._add(_Entry(path, "", code))
            if entry.code:
                return marshal.loads(binascii.a2b_base64(entry.code))
        return original(loader, fullname)

    def _create_extension(self, original: Callable[..., Any], loader: Any, spec: Any) -> types.ModuleType:
        self._check_file(os.fspath(loader.path))
        module: types.ModuleType = original(loader, spec)
        return module

    def _get_zipped_code(self, original: Callable[..., Any], loader: Any, fullname: str) -> Any:
        self._check_file(loader.archive)
        return original(loader, fullname)

    def _is_first_load(self, path: str) -> bool:
        """A dataset that reloads a module asks for the file as it is now."""
        first = path not in self._loaded
        self._loaded.add(path)
        return first

    def _check_file(self, path: str) -> None:
        if not self._is_first_load(path):
            return
        stamp = _stamp(path)
        entry = self._find(path) or self._add(_Entry(path, stamp, ""))
        if entry.stamp != stamp:
            self._refuse(path)

    def _find(self, path: str) -> _Entry | None:
        self._read_new_entries()
        if path in self._by_path:
            return self._by_path[path]
        # A module that was a file may have become a package, or the reverse.
        stem = path.removesuffix(".py")
        twin = f"{stem.removesuffix('/__init__')}.py" if stem.endswith("/__init__") else f"{stem}/__init__.py"
        if twin in self._by_path and twin not in self._loaded:
            self._refuse(twin)
        return None

    def _add(self, entry: _Entry) -> _Entry:
        """Returns the entry that counts, which another process may have added just before."""
        os.write(self._descriptor, f"\n{json.dumps(entry)}\n".encode())
        self._read_new_entries()
        return self._by_path.get(entry.path, entry)

    def _read_new_entries(self) -> None:
        start = self._bytes_read
        text = os.pread(self._descriptor, os.fstat(self._descriptor).st_size - start, start)
        whole = text[: text.rfind(b"\n") + 1]
        for line in filter(None, whole.split(b"\n")):
            with contextlib.suppress(ValueError):
                entry = _Entry(*json.loads(line))
                self._by_path.setdefault(entry.path, entry)
        self._bytes_read = start + len(whole)

    def _refuse(self, path: str) -> None:
        self._change = (
            f"{path} has changed since this loader's workers first imported it, so new workers could give "
            "other batches. Put the old version back, or make a new loader."
        )
        self.raise_if_changed()
