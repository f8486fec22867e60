"""Finds out from the call stack what Lightning is doing, since no argument tells a loader that."""

import sys
import traceback
from collections.abc import Iterator
from types import FrameType

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")


def _callers_in(module: str) -> Iterator[FrameType]:
    """Yields the calling frames that belong to this module of Lightning, or to one below it."""
    names = tuple(f"{package}.{module}" for package in _PACKAGES if package in sys.modules)
    frames = traceback.walk_stack(sys._getframe()) if names else ()
    return (frame for frame, _ in frames if str(frame.f_globals.get("__name__")).startswith(names))


def is_resuming() -> bool:
    """Whether Lightning is the caller of load_state_dict."""
    return any(_callers_in("utilities.combined_loader"))


def is_overfitting() -> bool:
    """Whether the caller is a Trainer with `overfit_batches`, which wants the same batches in every epoch.

    Lightning gets those from one of torch's loaders by replacing its sampler.
    """
    trainers = (getattr(frame.f_locals.get("self"), "trainer", None) for frame in _callers_in("loops"))
    return any(getattr(trainer, "overfit_batches", 0) > 0 for trainer in trainers)


def is_replacing_sampler() -> bool:
    """Whether Lightning is looking for loaders to rebuild for `overfit_batches`: those with a dataset."""
    return any(
        frame.f_code.co_name == "_resolve_overfit_batches" for frame in _callers_in("trainer.connectors")
    )
