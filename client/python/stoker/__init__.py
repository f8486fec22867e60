"""Stoker keeps a training job fed, and says why when it cannot."""

import importlib as _importlib
import pathlib as _pathlib
import typing as _typing

from . import ops, sources
from ._client import __version__
from ._compat import released_pickles as _released_pickles  # noqa: F401
from ._compat.data_iter import DataIter
from ._compat.from_generator import from_generator
from ._shared.batch import Batch, Sparse, TupleBatch
from ._shared.errors import DaemonUnavailable, Error, QueueKilled, SpecError
from ._shared.public_names import set_public_module as _set_public_module
from ._trainer.fields import Field
from ._trainer.loader import Loader
from ._workers.lane import Lane, current_lane

__all__ = [
    "Batch",
    "DaemonUnavailable",
    "DataIter",
    "Error",
    "Field",
    "Lane",
    "Loader",
    "QueueKilled",
    "Sparse",
    "SpecError",
    "TupleBatch",
    "__version__",
    "current_lane",
    "from_generator",
    "get_include",
    "ops",
    "sources",
]


def get_include() -> str:
    """Returns the include folder that has <stoker/plugin.h> and <stoker/plugin.hpp>, for plug-ins."""
    return str(_pathlib.Path(__file__).with_name("include"))


def __getattr__(name: str) -> _typing.Any:
    # stoker.torch imports torch, so it waits until it is asked for.
    if name == "torch":
        return _importlib.import_module(".torch", __name__)
    raise AttributeError(f"module 'stoker' has no attribute {name!r}")


_set_public_module(globals())
