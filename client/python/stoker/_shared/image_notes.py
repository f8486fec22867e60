"""What workers tell the trainer about the image calls that they run natively, and those that they do not."""

from typing import Any, NamedTuple

NATIVE = ""
"""The note on a call that runs natively. Any other note gives the reason why a call does not."""

SWITCHED_OFF = "Stoker's code for it gives other results than "
"""Starts the reason for a call that has failed its check. The library's name and version follow."""

image_notes: dict[str, str] = {}
"""A worker's notes by the names of the calls."""


class NotedBatch(NamedTuple):
    """A batch with its worker's notes. They go with every batch, since any batch may be cancelled."""

    batch: Any
    notes: dict[str, str]
