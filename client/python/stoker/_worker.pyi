"""What a Python worker needs of the daemon's code. The trainer's process never imports it."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

MODULES_FILE: int
"""The descriptor of the loader's record of the modules that its workers have imported."""
STACK_FILE: int
"""The descriptor into which this process dumps its stack, when it crashes or gets STACK_SIGNAL."""
STACK_SIGNAL: int

def serve(open: Callable[[Opening, str], Any]) -> int:
    """Lives the life of a template process, and returns its exit code.

    `open` gets the path of the pickled job, and returns a Runner, or the text of a refusal.
    """

class Opening:
    """The template's line to the user while it opens the dataset."""

    def progress(self, text: str) -> None: ...
    def open_source(self, options: dict[str, Any]) -> Source: ...
    def image_stores(self, origin: str, decodes: bool) -> ImageStores:
        """For the dataset of this name. `decodes` says whether any op is decode_image."""

class ImageStores:
    """A dataset's seek indexes, and its decoded images if the spec has a cache."""

class Source:
    origin: str
    count: int
    fingerprint: int
    classes: list[str]
    fields: list[str]
    ragged_fields: list[str]
    def name(self, id: int) -> bytes: ...
    def read_ahead(self, ids: list[int]) -> None: ...
    def read(self, id: int) -> dict[str, Any]: ...

class OpActivity:
    """Status charges a worker's time to the op that it entered last, until its next sample."""

    def __init__(self, name: str) -> None: ...
    def enter(self) -> None: ...

class Trails:
    """The geometry that the named fields of the sample in hand went through, for others to follow."""

    def __init__(self, leaders: list[str]) -> None: ...
    def clear(self) -> None: ...

class Chain:
    """Native ops, compiled for one type of input: bytes, where dtype is None. shape[0] may be -1."""

    def __init__(
        self,
        ops: list[dict[str, Any]],
        dtype: str | None,
        shape: tuple[int, ...],
        stores: ImageStores,
        trails: Trails,
        field: str,
    ) -> None: ...
    def prepare(self, value: Any, key: int, field: str) -> tuple[str, tuple[int, ...]]:
        """Gives the result's dtype and shape. `value` is contiguous, and must last until write."""
    def extras(self) -> dict[str, int]:
        """The fields that the ops add, by what follows the field's name."""
    def write(self, out: NDArray[Any]) -> None: ...

class Seeder:
    """Seeds the generators of `random`, NumPy and torch."""

    def __init__(
        self, python: int, numpy: int, reset: Callable[[], None], others: list[Callable[[int], Any]]
    ) -> None: ...
    def seed(self, key: int) -> None: ...

class Ticket:
    """An order for one batch, and the slot to make it in. It is good for one call of Job.fill."""

    epoch: int
    step: int
    real_rows: int
    ids: list[int]
    payload: bytes
    def key(self, row: int) -> int:
        """What the row's draws come from."""
    def mark(self, row: int, name: bytes = b"") -> None:
        """Posts the row as the sample in hand, for status, crash reports and the timeout."""
    def unmark(self) -> None:
        """Says that what follows is the collating, and no one sample's doing."""
    def seed_with(self, seeder: Seeder) -> None: ...
    def begin(self, row: int, name: bytes = b"") -> None:
        """Marks the row, and seeds `random`, NumPy and torch for it."""
    def replay(self, back: int) -> None:
        """The same, for a lane's item that came `back` places before the ticket's first."""
    def replacement(self, row: int, attempt: int, count: int, what: str) -> int | None:
        """Gives the row another of `count` samples, chosen by its key and the attempt, which counts from 1.

        The first attempt logs "skipped <what>" and counts against max_errors. None means: give up.
        For a sample that is known to kill workers, mark and begin raise stoker.Error.
        """
    def add(self, size: int) -> tuple[int, NDArray[Any]]:
        """A new part of the batch: its index, and its bytes, which may be used until the next add."""
