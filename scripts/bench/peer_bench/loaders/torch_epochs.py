"""torch's DataLoader, for all the set-ups that use it."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.utils.data import DataLoader

from ..job import Job, batch_size
from . import Batches


class Mapped:
    """A dataset that makes each sample from one of the items."""

    def __init__(self, items: Sequence[Any], make: Callable[[Any], Any]) -> None:
        self._items = items
        self._make = make

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Any:
        return self._make(self._items[index])


def epochs(dataset: Any, job: Job, collate: Callable[[Any], Any] | None = None) -> Batches:
    loader = DataLoader(
        dataset,
        batch_size(job.task),
        job.training,
        num_workers=job.workers,
        collate_fn=collate,
        persistent_workers=True,
        drop_last=True,
    )
    while True:
        yield from loader
