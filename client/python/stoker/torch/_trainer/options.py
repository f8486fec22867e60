"""The options of a DataLoader that torch's own loader lacks, or that `install` can set."""

import numbers
from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

from torch.utils.data import IterableDataset

from ..._client import check_recovery
from ..._shared.errors import SpecError


class Options(NamedTuple):
    native: bool = True
    restarts: int = 0
    on_error: str = "raise"
    max_errors: float = 0.01
    timeout: float = 0

    @classmethod
    def of(cls, loader: Any, overrides: Mapping[str, Any]) -> "Options":
        """Returns the options of one of Stoker's own loaders."""
        return cls(**{name: overrides.get(name, getattr(loader, name)) for name in cls._fields})

    def recovery(self) -> dict[str, Any]:
        """Returns the options that say how a queue goes on after a fault, in the form that a spec takes."""
        max_errors: Any = self.max_errors
        # A spec's numbers are floats and 64-bit integers, but this option takes any real number.
        if isinstance(max_errors, numbers.Real) and not isinstance(max_errors, bool):
            max_errors = float(max_errors)
        return {"restarts": self.restarts, "on_error": self.on_error, "max_errors": max_errors}

    def check(self, loader: Any) -> None:
        """Raises SpecError if an option is invalid, or does not suit the loader."""
        check_recovery(self.recovery())
        if self.on_error != "skip":
            return
        if isinstance(loader.dataset, IterableDataset) or not isinstance(loader.dataset, Sized):
            raise SpecError(
                'on_error="skip" needs a map-style dataset with a length, to choose replacements from: '
                "catch the errors in the dataset instead"
            )
        if loader.num_workers == 0:
            raise SpecError('on_error="skip" needs workers: set num_workers to 1 or more')
