"""Reads a Loader's dataset through its `__getitems__`, which gives all of a batch's samples in one call."""

from __future__ import annotations

import contextlib
import random
from typing import TYPE_CHECKING, Any

import numpy as np

from .._shared.errors import SpecError
from .._shared.iterables.restarting import is_iterable
from .._shared.libraries import imported
from .fork_refusal import exit_if_fork_refused
from .seeding.albumentations import next_seed

if TYPE_CHECKING:
    from .._worker import Ticket

IN_GETITEMS = b"or another of its batch, in __getitems__"
"""What follows the first sample's number in a report of a crash or a stall."""


def unwrap_subsets(dataset: Any) -> Any:
    """Returns the dataset inside torch's Subsets, whose `__getitems__` only loops if that one has none."""
    subset = getattr(imported("torch.utils.data"), "Subset", None)
    while type(dataset) is subset:
        dataset = dataset.dataset
    return dataset


def name_by_size(dataset: Any) -> str:
    """Returns a name that stays the same from one run to the next, and for all subsets of a dataset."""
    dataset = unwrap_subsets(dataset)
    with contextlib.suppress(Exception):
        if not is_iterable(dataset):
            return f"{type(dataset).__name__} of {len(dataset)} samples"
    return type(dataset).__name__


def _next_draws() -> tuple[Any, ...]:
    """Draws from every generator that is seeded for a sample. Equal results show equal states."""
    torch = imported("torch")
    return random.random(), np.random.random(), torch and torch.rand(()).item(), bool(next_seed)


def _is_column(value: Any, rows: int) -> bool:
    return (isinstance(value, list) and len(value) == rows) or getattr(value, "shape", ())[:1] == (rows,)


class BatchReader:
    """Gives samples by their ids, from the last `read_ahead` where that has them.

    A sample's random draws come from its own seed, which one call for many samples cannot give. So a dataset
    whose `__getitems__` draws is read one sample at a time.
    """

    def __init__(self, dataset: Any, has_getitem: bool) -> None:
        self._dataset = dataset
        self._has_getitem = has_getitem
        self._reads_many = True
        self._samples: dict[int, list[Any]] = {}

    @classmethod
    def of(cls, dataset: Any) -> BatchReader | None:
        """Returns None if the dataset has no `__getitems__`, or inherits it and overrides `__getitem__`."""
        kinds = type(unwrap_subsets(dataset)).__mro__
        # The __getitem__ of torch's Dataset only raises.
        placeholder = getattr(imported("torch.utils.data"), "Dataset", None)
        owner = next((kind for kind in kinds if "__getitem__" in vars(kind)), placeholder)
        for kind in kinds:
            if callable(vars(kind).get("__getitems__")):
                return cls(dataset, has_getitem=owner is not placeholder)
            if "__getitem__" in vars(kind):
                break
        return None

    def read_ahead(self, ticket: Ticket) -> None:
        """Reads the ticket's samples together, unless that draws or gives no list of samples."""
        self._samples.clear()
        if not self._reads_many:
            return
        ids = ticket.ids
        ticket.begin(0, IN_GETITEMS)
        untouched = _next_draws()
        ticket.seed(0)
        try:
            samples = self._dataset.__getitems__(list(ids))
        except Exception as error:
            exit_if_fork_refused(error)
            # Reading them one by one raises the error again, and finds the sample that causes it.
            return
        self._reads_many = (
            isinstance(samples, list) and len(samples) == len(ids) and _next_draws() == untouched
        )
        # A collated batch with as many columns as rows would also pass for a list of samples.
        if self._reads_many and self._has_getitem and all(_is_column(each, len(ids)) for each in samples):
            return
        for id, sample in zip(ids, samples if self._reads_many else (), strict=False):
            self._samples.setdefault(id, []).append(sample)

    def __call__(self, id: int) -> Any:
        if read := self._samples.get(id):
            return read.pop(0)
        return self._dataset[id] if self._has_getitem else read_alone(self._dataset, id)


def read_alone(dataset: Any, key: Any) -> Any:
    """Reads one sample through `__getitems__`."""
    samples = dataset.__getitems__([key])
    if not isinstance(samples, list) or len(samples) != 1:
        raise SpecError(
            "to read samples one by one, __getitems__ must give a list, with one sample for each key"
        )
    return samples[0]
