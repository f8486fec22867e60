"""Decides which fields of a Python queue are ragged, and so are lists even where their shapes agree."""

import random
from typing import Any

from ..._shared.batch import Sparse
from ..._worker import SampleOps, Source, Ticket
from ..fields import fields_by_key
from ..seeding.global_generators import GlobalGenerators

_PROBED_SAMPLES = 32


def find_ragged_fields(sample: Any, ops: SampleOps, source: Source, ticket: Ticket) -> set[Any]:
    """Returns the keys of the ragged fields. `sample` is any result of the ops.

    A decoder or a Python op may give every value one shape, or may not. Only its results can tell, so each
    worker runs the ops on the same few samples, under the same seeds, and so gets the same answer.
    """
    known = ops.ragged_fields()
    fields = fields_by_key(sample)
    shapes: dict[Any, set[Any]] = {key: set() for key in known if known[key] is None and _shape(fields[key])}
    generators = GlobalGenerators()
    count = source.readable_count
    for id in random.Random(0).sample(range(count), min(count, _PROBED_SAMPLES)):
        if all(len(seen) > 1 for seen in shapes.values()):
            break
        try:
            # With the sample marked, the timeout applies to it alone and a crash is blamed on it.
            ticket.mark_sample(id)
            generators.seeder.seed(id)
            fields = fields_by_key(ops.apply(source.read(id), id))
            for key, seen in shapes.items():
                seen.add(_shape(fields[key]))
        except Exception:
            # A bad sample is reported at its own position in the stream.
            continue
    ticket.unmark()
    return {key for key in known if known[key] or len(shapes.get(key, ())) > 1}


def _shape(value: Any) -> tuple[int, ...]:
    """Returns an empty shape for a scalar, and for a value that is not an array."""
    if isinstance(value, list):
        return (len(value),)
    return () if isinstance(value, Sparse) else tuple(getattr(value, "shape", ()))
