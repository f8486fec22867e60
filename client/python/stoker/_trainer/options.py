"""Checks those of a Loader's options that only Python can check. C++ checks the rest."""

from collections.abc import Mapping
from typing import Any

from .._client import UNKNOWN_BATCH_SIZE
from .._shared.errors import SpecError
from .._shared.iterables.restarting import is_iterable
from ..ops._op import options_of
from ..sources import Source


def source_options(source: Any) -> dict[str, Any]:
    if not isinstance(source, Source):
        raise SpecError(f"source is a {type(source).__name__}: wrap a dataset in stoker.sources.python")
    return source._options


def op_options(ops: Any) -> dict[Any, list[dict[str, Any]]]:
    if not isinstance(ops, Mapping):
        raise SpecError(f"ops must be a mapping from field names to lists of ops, not a {type(ops).__name__}")
    return {field: options_of(chain, f'ops for "{field}"') for field, chain in ops.items()}


def refuse_with(reason: str, **given: Any) -> None:
    """Raises SpecError for the first option in `given` that is set, which means neither None nor False."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise SpecError(f"{name} cannot be used with {reason}")


def check_order_options(
    options: dict[str, Any], source: dict[str, Any], sampler: Any, batch_sampler: Any
) -> bool:
    """Refuses options that do not suit the order, and sets those it implies. Returns True for an iterable."""
    chosen = sampler if batch_sampler is None else batch_sampler
    if options["batch_by"] is not None:
        refuse_with("batch_by, which makes the batches", sampler=sampler, batch_sampler=batch_sampler)
    if source["kind"] == "python" and is_iterable(source["dataset"]):
        given = {
            "a sampler": chosen,
            "batch_by": options["batch_by"],
            'last_batch="rollover"': options["last_batch"] == "rollover",
            'on_error="skip"': options["on_error"] == "skip",
        }
        refuse_with("an iterable, which has no random access", shuffle=options["shuffle"], **given)
        options["workers"] = 1 if source["lanes"] is None else source["lanes"]
        return True
    if source["kind"] == "python":
        refuse_with(
            "a dataset that has random access, which any number of workers share", lanes=source["lanes"]
        )
    if chosen is not None:
        refuse_with("sampler" if batch_sampler is None else "batch_sampler", shuffle=options["shuffle"])
    elif source["kind"] == "python" and not hasattr(source["dataset"], "__len__"):
        raise SpecError("python: the dataset has no __len__; give it one, or give the loader a sampler")
    if batch_sampler is not None:
        sets_tail = options["last_batch"] != "keep"
        refuse_with("batch_sampler", batch_size=options["batch_size"], sampler=sampler, last_batch=sets_tail)
        # Only the ring's first size depends on it.
        options["batch_size"] = getattr(batch_sampler, "batch_size", None) or UNKNOWN_BATCH_SIZE
    return False
