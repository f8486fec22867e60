"""How the items of a Paddle-style generator become batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._shared.changed_values import conversion_warning

Reader = Callable[[], Iterable[Any]]
Arrays = list[NDArray[Any]]
Warn = Callable[[int, str], Any]
"""Takes a field's number, and a message about a value of that field that has changed."""

KILLED = "Blocking queue is killed because the data reader failed."
"""Opens every QueueKilled. Code written for Paddle looks for its first four words."""


def columns_of_samples(samples: list[Any]) -> Iterable[Any]:
    rows = [tuple(sample) for sample in samples]
    for row in rows:
        if len(row) != len(rows[0]):
            raise ValueError(f"one sample of the batch has {len(rows[0])} fields and another has {len(row)}")
    return zip(*rows, strict=True)


def columns_of_sample_list(items: list[Any]) -> Iterable[Any]:
    return columns_of_samples(items[0])


def columns_of_batch(items: list[Any]) -> Any:
    return items[0]


@dataclass(frozen=True)
class Recipe:
    """A batch takes `rows` of the reader's items, and `columns` regroups them by field."""

    reader: Reader
    columns: Callable[[list[Any]], Iterable[Any]]
    rows: int = 1
    drop_last: bool = True

    def batch(self, items: list[Any], warn: Warn, *, copy: bool) -> Arrays | None:
        """An array for each field, or None where `items` are the end of the pass.

        Without `copy` the arrays may be the reader's own, which it is free to overwrite for its next item.
        """
        if not items or (self.drop_last and len(items) < self.rows):
            return None
        return [_regular(column, field, warn, copy) for field, column in enumerate(self.columns(items))]


def _regular(column: Any, field: int, warn: Warn, copy: bool) -> NDArray[Any]:
    problem = f"field {field} of the batch is not a regular array"
    hint = "Does it hold lists of different lengths, or values that are not numbers?"
    try:
        array = np.asarray(column)
    except ValueError as error:
        raise ValueError(f"{problem}: {error} {hint}") from None
    if array.dtype.hasobject:
        raise TypeError(f"{problem}: it has Python objects in it. {hint}")
    if array is not column and (loss := conversion_warning(column, array)):
        warn(field, f"field {field} of the generator's batch {loss}")
    # Stacking a list has made a new array already.
    copy = copy and not isinstance(column, list | tuple)
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=copy)
