"""The sources that choose samples from other sources."""

from collections.abc import Iterable, Sequence
from typing import Any

from ._source import Source, listed, native_options


def mix(sources: Sequence[Source], weights: Sequence[float], samples: int) -> Source:
    """Combines native sources into one dataset, which has the fields that all of them have.

    Args:
        sources: The sources, none of which may be a Python dataset.
        weights: One number for each source, in proportion to which it contributes samples.
        samples: The size of the result. A source repeats samples if its share is larger than itself.
    """
    refusal = "mix takes native sources; mix Python datasets in a dataset of your own"
    parts = [native_options(source, refusal) for source in sources]
    return Source({"kind": "mix", "sources": parts, "weights": weights, "samples": samples})


def subset(source: Source, ids: Iterable[int]) -> Source:
    """Takes some of a native source's samples. Its sample i is the source's sample ids[i].

    Args:
        source: The whole dataset, which may not be a Python dataset.
        ids: A list, range, array or tensor of ids. They may repeat, and come in any order.
    """
    whole = native_options(
        source,
        "subset takes a native source; for a Python dataset, use torch.utils.data.Subset, "
        "or give the loader sampler=ids",
    )
    chosen = (
        {"start": ids.start, "stop": ids.stop, "step": ids.step} if isinstance(ids, range) else listed(ids)
    )
    return Source({"kind": "subset", "source": whole, "ids": chosen})


def filter(source: Source, where: Sequence[tuple[str, str, Any]]) -> Source:
    """Takes the samples of a native source that meet all the conditions.

    They are found when a loader opens. A stream's samples are tested as they are read.

    Args:
        source: The whole dataset, which may not be a Python dataset.
        where: A list of (field, operator, value), such as [("label", "in", ["cat", "dog"])]. The operators
            are "==", "!=", "<", "<=", ">", ">=", "in" and "not in". A field must be one number or one text.
            A class's name stands for its label.
    """
    whole = native_options(
        source,
        "filter takes a native source; for a Python dataset, find the ids yourself, and use "
        "torch.utils.data.Subset or give the loader sampler=ids",
    )
    conditions: Any = where
    if isinstance(where, list | tuple):
        conditions = [[*map(listed, each)] if isinstance(each, list | tuple) else each for each in where]
    return Source({"kind": "filter", "source": whole, "where": conditions})
