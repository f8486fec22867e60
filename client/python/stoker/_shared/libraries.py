"""Finding a library that the program has imported, without importing it."""

from __future__ import annotations

import sys
from typing import Any


def imported(name: str) -> Any:
    """The module, or None. A module that another thread is still importing counts as not imported."""
    module = sys.modules.get(name)
    return None if getattr(getattr(module, "__spec__", None), "_initializing", False) else module
