"""Makes batches from the items of a Paddle-style generator, for `stoker.from_generator`."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._shared.changed_values import conversion_warning
from .._shared.errors import worker_warnings
from .._shared.wire import Slot
from .job import Job
from .lane import LaneRunner

Reader = Callable[[], Iterable[Any]]
Arrays = list[NDArray[Any]]
Warn = Callable[[int, str], Any]
"""Takes a field's index, and a warning that a value of that field has changed."""


@dataclass
class GeneratorJob(Job):
    """Makes one batch from every `rows` items of `reader()`. `item_kind` says what one item is."""

    reader: Reader
    item_kind: Literal["sample", "sample list", "batch"]
    rows: int = 1
    drop_last: bool = True

    def start(self, worker: int, workers: int) -> None:
        # The chain hides any state_dict, since such a loader neither resumes nor heals.
        self._lane = LaneRunner(lambda: itertools.chain(self.reader()), worker, workers)

    def fill(self, slot: Slot) -> tuple[Arrays, dict[Any, str]] | None:
        arrays = self.make_batch(self._lane.read(slot.ticket), worker_warnings.setdefault, copy=False)
        return None if arrays is None else (arrays, worker_warnings)

    def make_batch(self, items: list[Any], warn: Warn, *, copy: bool) -> Arrays | None:
        """Returns an array for each field, or None if there are too few items, which ends the pass.

        Without `copy` the arrays may be the reader's own, which it is free to overwrite for its next item.
        """
        if not items or (self.drop_last and len(items) < self.rows):
            return None
        batch = items if self.item_kind == "sample" else items[0]
        columns = batch if self.item_kind == "batch" else _transpose(batch)
        return [_to_array(column, field, warn, copy) for field, column in enumerate(columns)]


def _transpose(samples: Iterable[Any]) -> Iterable[Any]:
    rows = [tuple(sample) for sample in samples]
    for row in rows:
        if len(row) != len(rows[0]):
            raise ValueError(f"one sample of the batch has {len(rows[0])} fields and another has {len(row)}")
    return zip(*rows, strict=True)


def _to_array(column: Any, field: int, warn: Warn, copy: bool) -> NDArray[Any]:
    problem = f"field {field} of the batch is not a regular array"
    hint = "Does it hold lists of different lengths, or values that are not numbers?"
    try:
        array = np.asarray(column)
    except ValueError as error:
        raise ValueError(f"{problem}: {error} {hint}") from None
    if array.dtype.hasobject:
        raise TypeError(f"{problem}: it has Python objects in it. {hint}")
    if array is not column and (warning := conversion_warning(column, array)):
        warn(field, f"field {field} of the generator's batch {warning}")
    # Stacking a list has made a new array already.
    copy = copy and not isinstance(column, list | tuple)
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=copy)
