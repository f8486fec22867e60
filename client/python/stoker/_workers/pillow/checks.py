"""Compares each piece of native code with the installed library, before its first use in a worker."""

import sys
from collections.abc import Callable

from ..._shared.image_notes import NATIVE, SWITCHED_OFF, image_notes

NO_KERNEL = "there is no kernel for that"

verdicts: dict[str, bool] = {}


def check(name: str, agrees: Callable[[], bool], library: str = "PIL", again: bool = False) -> bool:
    """Returns whether the code of this name may run. `agrees` fails if it raises.

    It is called only the first time, or with `again` until it has failed.
    """
    if verdicts.get(name, True) and (again or name not in verdicts):
        try:
            verdicts[name] = agrees()
        except Exception:
            verdicts[name] = False
        version = f"{'Pillow' if library == 'PIL' else library} {sys.modules[library].__version__}"
        image_notes[name] = NATIVE if verdicts[name] else SWITCHED_OFF + version
    return verdicts[name]


def leave_to_library(name: str, reason: str) -> None:
    """Notes a call that runs as it always has, for `explain`."""
    image_notes.setdefault(name, reason)
