"""The loader's options that concern its queue."""

from __future__ import annotations

import math
import numbers
import os
import sys
from collections.abc import Sized
from dataclasses import dataclass, field
from typing import Any

from torch.utils.data import IterableDataset

from ..._gpu import cuda
from ..._shared.errors import SpecError

_LEAST_TIMEOUT = 0.1


def check_options(loader: Any) -> None:
    """Raises SpecError for a fault in the options that torch's loader lacks."""
    restarts, most = loader.restarts, loader.max_errors
    if (
        isinstance(restarts, bool)
        or not isinstance(restarts, numbers.Integral)
        or not 0 <= int(restarts) < 2**31
    ):
        raise SpecError(f"restarts must be a whole number from 0 to {2**31 - 1}, not {restarts!r}")
    cap = float(most) if isinstance(most, numbers.Real) and not isinstance(most, bool) else math.nan
    if not (0 <= cap < 1 or cap == math.inf or (cap >= 1 and cap.is_integer())):
        raise SpecError(f"max_errors must be a count, or a fraction below 1, not {most!r}")
    if loader.on_error not in ("raise", "skip"):
        raise SpecError(f'on_error must be "raise" or "skip", not {loader.on_error!r}')
    if loader.on_error == "raise":
        return
    if isinstance(loader.dataset, IterableDataset) or not isinstance(loader.dataset, Sized):
        raise SpecError(
            'on_error="skip" needs a map-style dataset with a length, to choose replacements from: '
            "catch the errors in the dataset instead"
        )
    if loader.num_workers == 0:
        raise SpecError('on_error="skip" needs workers: set num_workers to 1 or more')


@dataclass(frozen=True)
class Options:
    """What a queue is opened with. It can serve any pass whose options are equal."""

    workers: int
    depth: int
    timeout: float
    restarts: int
    skip_among: int | None
    """The dataset's length, where bad samples are skipped."""
    max_errors: float
    pinned: bool
    """Whether the ring is to be CUDA's pinned memory."""
    process: tuple[object, ...]
    batch_size: int = field(compare=False)

    @classmethod
    def of(cls, loader: Any) -> Options:
        return cls(
            workers=loader.num_workers,
            depth=loader.num_workers * loader.prefetch_factor,
            timeout=max(loader.timeout, _LEAST_TIMEOUT) if loader.timeout else math.inf,
            restarts=int(loader.restarts),
            skip_among=len(loader.dataset) if loader.on_error == "skip" else None,
            max_errors=float(loader.max_errors),
            pinned=bool(loader.pin_memory) and cuda.Cuda.count() > 0,
            process=(os.getpid(), os.getcwd(), *sys.path),
            batch_size=loader.batch_size or 1,
        )

    def spec(self) -> dict[str, Any]:
        return {
            "batch_size": self.batch_size,
            "workers": self.workers,
            "timeout": self.timeout,
            "restarts": self.restarts,
            "on_error": "raise" if self.skip_among is None else "skip",
            "max_errors": self.max_errors,
        }
