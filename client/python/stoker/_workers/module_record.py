"""Keeps all of a loader's workers on the code that the first of them imported.

Workers that start later, as after a fault, import their modules again, and the files may have been edited by
then. So every import is recorded in a memory file that the trainer holds. The entry for a user's module is
its compiled code, which later workers run. The entry for an installed library or a compiled extension is
only its file's size and time, and a change to those is an error.
"""

import base64
import contextlib
import json
import marshal
import os
import sys
import zipimport
from collections.abc import Callable
from importlib import machinery
from typing import Any

from .._shared.errors import SpecError
from .._shared.libraries import is_library

_CODE = "code "
"""An entry that has code begins with this, and goes on with the marshalled code in Base64."""

_original_methods: dict[type, Any] = {}
"""If a worker has a loader of its own, the record of that loader's workers replaces the inherited one."""


class ModuleRecord:
    """A template's or a worker's view of the file, in which each line is a path and its entry, as JSON.

    Processes only append, and the first entry for a path counts. So they need no lock, and a line that a kill
    has cut short does no harm.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._bytes_read = 0
        self._entries: dict[str, str] = {}
        self._loaded: set[str] = set()
        self._changed_path: str | None = None

    def check_imported(self) -> None:
        """Checks the modules that were imported before `install`."""
        for module in list(sys.modules.values()):
            if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
                self._check_unchanged(path)

    def install(self) -> None:
        """Takes part in every later import."""
        # Patching the loaders, and not the finders, also covers modules that are imported by their path.
        self._patch(machinery.SourceFileLoader, "get_code", "path", keeps_code=True)
        self._patch(machinery.SourcelessFileLoader, "get_code", "path", keeps_code=True)
        self._patch(machinery.ExtensionFileLoader, "create_module", "path", keeps_code=False)
        self._patch(zipimport.zipimporter, "get_code", "archive", keeps_code=False)

    def raise_if_changed(self) -> None:
        """Raises the error of an import again, since the dataset may have caught it and gone on."""
        if self._changed_path is not None:
            raise SpecError(
                f"{self._changed_path} has changed since this loader's workers first imported it, so new "
                "workers could give other batches. Put the old version back, or make a new loader."
            )

    def _patch(self, loader_class: type, method: str, path_attribute: str, keeps_code: bool) -> None:
        original = _original_methods.setdefault(loader_class, getattr(loader_class, method))

        def load(loader: Any, *arguments: Any, **keywords: Any) -> Any:
            def compile_entry() -> str:
                code = original(loader, *arguments, **keywords)
                return _CODE + base64.b64encode(marshal.dumps(code)).decode()

            path = os.fspath(getattr(loader, path_attribute))
            if not keeps_code or is_library(path):
                self._check_unchanged(path)
            # A dataset that reloads a module asks for the file's present contents.
            elif path not in self._loaded and (entry := self._entry(path, compile_entry)).startswith(_CODE):
                return marshal.loads(base64.b64decode(entry.removeprefix(_CODE)))
            return original(loader, *arguments, **keywords)

        setattr(loader_class, method, load)

    def _check_unchanged(self, path: str) -> None:
        if path not in self._loaded:
            stamp = "missing"
            with contextlib.suppress(OSError):
                status = os.stat(path)
                stamp = f"{status.st_size} {status.st_mtime_ns}"
            if self._entry(path, lambda: stamp) != stamp:
                self._refuse(path)

    def _entry(self, path: str, make_entry: Callable[[], str]) -> str:
        """Returns the first entry that any process has made for the path. It adds one if there is none."""
        self._loaded.add(path)
        self._read_new_entries()
        if path in self._entries:
            return self._entries[path]
        # A module that was a file may have become a package, or the reverse.
        stem = path.removesuffix(".py").removesuffix("/__init__")
        for twin in (f"{stem}.py", f"{stem}/__init__.py"):
            if twin in self._entries and twin not in self._loaded:
                self._refuse(twin)
        entry = make_entry()
        os.write(self._descriptor, f"\n{json.dumps([path, entry])}\n".encode())
        self._read_new_entries()
        return self._entries.get(path, entry)

    def _read_new_entries(self) -> None:
        start = self._bytes_read
        text = os.pread(self._descriptor, os.fstat(self._descriptor).st_size - start, start)
        whole_lines = text[: text.rfind(b"\n") + 1]
        for line in filter(None, whole_lines.split(b"\n")):
            with contextlib.suppress(ValueError):
                self._entries.setdefault(*json.loads(line))
        self._bytes_read = start + len(whole_lines)

    def _refuse(self, path: str) -> None:
        self._changed_path = path
        self.raise_if_changed()
