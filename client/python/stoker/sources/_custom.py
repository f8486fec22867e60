"""The sources that run code of your own."""

from typing import Any

from .._trainer.not_datasets import refuse_non_dataset
from ._source import PathLike, Source


def plugin(library: PathLike, **options: Any) -> Source:
    """Reads a dataset with the source of a shared library, which only the workers load.

    The library is built against `<stoker/plugin.h>`, which is in the folder `stoker.get_include()`. It
    defines its own options and fields.
    """
    return Source({"kind": "plugin", "library": library, "options": options or None})


def python(dataset: Any, lanes: int | None = None) -> Source:
    """Reads a Python dataset in the workers. A sample's keys or positions become the batch's fields.

    Args:
        dataset: A map-style dataset, an iterable, a generator that has not started, or a function that
            returns one. It must be picklable with cloudpickle.
        lanes: For an iterable that shards itself, how many copies run. Each learns its share from
            `stoker.current_lane()` or torch's `get_worker_info()`. By default one copy runs.
    """
    refuse_non_dataset(dataset)
    return Source({"kind": "python", "dataset": dataset, "lanes": lanes})
