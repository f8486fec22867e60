"""`stoker run` puts this file's folder first on PYTHONPATH, so every Python of its command runs it.

It imports neither Stoker nor NumPy, since the program may still want to set their environment. Once the
program has imported torch, this imports stoker.torch, which finds the options and installs itself.
"""

import importlib
import importlib.util
import os
import runpy
import sys


def _run_hidden_sitecustomize() -> None:
    """Runs the module of the same name that Python would have run, if there is one."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__) is not None:
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


def _install_with_torch() -> None:
    package = importlib.util.find_spec("stoker")
    if package is not None and package.origin is not None:
        hooks = runpy.run_path(os.path.join(os.path.dirname(package.origin), "_workers", "import_hooks.py"))
        hooks["after_import"]("torch", lambda torch: importlib.import_module("stoker.torch"))
    elif importlib.util.find_spec("torch") is not None:
        print(
            f"stoker: {sys.executable} has no stoker package, so its loaders are left to torch",
            file=sys.stderr,
        )


try:
    _run_hidden_sitecustomize()
finally:
    _install_with_torch()
