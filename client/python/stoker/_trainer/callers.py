"""Finds out from the call stack what Lightning or Accelerate is doing, since no argument says so."""

import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")


def _callers_in(module: str, packages: tuple[str, ...] = _LIGHTNING) -> Iterator[FrameType]:
    """Yields the calling frames that belong to this module of one of the packages, or to one below it."""
    names = tuple(f"{package}.{module}" for package in packages if package in sys.modules)
    frames = traceback.walk_stack(sys._getframe()) if names else ()
    return (frame for frame, _ in frames if str(frame.f_globals.get("__name__")).startswith(names))


def is_resuming() -> bool:
    """Whether Lightning is the caller of load_state_dict."""
    return any(_callers_in("utilities.combined_loader"))


def is_saving_for_all_ranks() -> bool:
    """Whether the caller of state_dict runs on every rank, but keeps only the first rank's result."""
    return any(_callers_in("utilities.combined_loader")) or any(_callers_in("checkpointing", ("accelerate",)))


def _lightning_trainers() -> Iterator[Any]:
    return (getattr(frame.f_locals.get("self"), "trainer", None) for frame in _callers_in("loops"))


def unrestored_state(loader: Any) -> Any:
    """Returns the loader's state in the checkpoint that Lightning resumes, if Lightning has not loaded it.

    Lightning does not load a state that was saved at the end of an epoch.
    """
    for trainer in _lightning_trainers():
        loop: Any = getattr(trainer, "fit_loop", None)
        if states := getattr(loop, "_combined_loader_states_to_load", None):
            loaders = [each for each in loop._combined_loader.flattened if hasattr(each, "load_state_dict")]
            return next((state for each, state in zip(loaders, states, strict=False) if each is loader), None)
    return None


def is_overfitting() -> bool:
    """Whether the caller is a Trainer with `overfit_batches`, which wants the same batches in every epoch.

    Lightning gets those from one of torch's loaders by replacing its sampler.
    """
    return any(getattr(trainer, "overfit_batches", 0) > 0 for trainer in _lightning_trainers())


def is_replacing_sampler() -> bool:
    """Whether Lightning is looking for loaders to rebuild for `overfit_batches`: those with a dataset."""
    return any(
        frame.f_code.co_name == "_resolve_overfit_batches" for frame in _callers_in("trainer.connectors")
    )
