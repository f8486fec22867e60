"""Decides which fields of a Python queue are lists in every batch, even where their shapes agree."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._shared.batch import Sparse
from .fields import Deferred, SampleOps, fields_of, name_in

if TYPE_CHECKING:
    from .._worker import Ticket

_PROBED_SAMPLES = 32


class RaggedFields:
    """A field is ragged if its native source says so, or if it ends with as_list.

    A decoder or a Python op may give every value one shape, or may not. Only its results can tell, so
    each worker runs the ops on the same few samples, under the same seeds, and so gets the same answer.
    `count` is 0 without random access, and `read` gives a sample by its id.
    """

    def __init__(self, ops: SampleOps, count: int, read: Callable[[int], Any]) -> None:
        self._ops = ops
        self._count = count
        self._read = read
        self._ragged: set[Any] | None = None

    def names(self, sample: Any, ticket: Ticket) -> set[Any]:
        """`sample` is any dict or tuple that the ops have made. This may leave the generators reseeded."""
        if self._ragged is None:
            fields = _by_name(sample)
            ragged: dict[Any, bool | None] = {name: name in self._ops.ragged_inputs for name in fields}
            for chain in self._ops.chains:
                ragged[name_in(fields, chain.field)] = chain.ragged
            unknown = [name for name, value in fields.items() if ragged[name] is None and _shape(value)]
            self._ragged = {name for name in ragged if ragged[name]} | self._probe(unknown, ticket)
        return self._ragged

    def _probe(self, names: list[Any], ticket: Ticket) -> set[Any]:
        """Those of the fields whose shapes differ among the probed samples."""
        if not names:
            return set()
        from .seeding import GlobalGenerators

        generators = GlobalGenerators()
        shapes: dict[Any, set[Any]] = {name: set() for name in names}
        for id in random.Random(0).sample(range(self._count), min(self._count, _PROBED_SAMPLES)):
            try:
                # This marks the sample, so that the timeout is for each one and a crash is blamed on it.
                ticket.replay((ticket.ids[0] - id) % 2**64)
                generators.seeder.seed(id)
                fields = _by_name(self._ops.apply(self._read(id), id))
                for name in names:
                    shapes[name].add(_shape(fields[name]))
            except Exception:
                # A bad sample is reported at its own place in the stream.
                continue
            if all(len(each) > 1 for each in shapes.values()):
                break
        ticket.unmark()
        return {name for name in names if len(shapes[name]) > 1}


def _by_name(sample: Any) -> dict[Any, Any]:
    fields = fields_of(sample)
    return dict(enumerate(fields)) if isinstance(fields, tuple) else fields


def _shape(value: Any) -> tuple[int, ...]:
    """Empty for a scalar, and for what is no array."""
    if isinstance(value, list):
        return (len(value),)
    return () if isinstance(value, Deferred | Sparse) else tuple(getattr(value, "shape", ()))
