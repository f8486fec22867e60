"""What a Loader sends to its workers if its source, an op or its collate function is Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._shared.iterables.restarting import is_iterable


@dataclass
class LoaderOptions:
    """The options that a LoaderJob runs with. Loaders that differ in any of them cannot share a queue."""

    dataset: Any
    """A Python dataset, or else None."""
    source: dict[str, Any] | None
    """A native source's options, or else None."""
    lanes: int | None
    ops: dict[Any, list[dict[str, Any]]]
    batch_ops: list[dict[str, Any]]
    collate: Callable[[list[Any]], Any] | None
    last_batch: str
    skip: bool
    time_major: bool
    batched: bool = True
    """Without batching, each sample is handed over as it is."""

    def user_code(self) -> dict[str, Any]:
        """Returns, by name, the code that any worker may run for any sample. That leaves out an iterable."""
        code = {
            f"ops[{field!r}][{index}]": op["fn"]
            for field, chain in self.ops.items()
            for index, op in enumerate(chain)
            if "fn" in op
        }
        code |= {f"batch_ops[{index}]": op["fn"] for index, op in enumerate(self.batch_ops) if "fn" in op}
        if self.source is None and not is_iterable(self.dataset):
            code = {"dataset": self.dataset, **code}
        return {**code, "collate": self.collate}
