"""The C++ client. Any thread may call it, and its waits release the GIL and yield to Ctrl-C.

A call that waits for a batch, or for room, raises StillWaiting after 25 ms.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from numpy.typing import NDArray

__version__: str
_Result = TypeVar("_Result")

class LoaderLock:
    """Lets one thread at a time work on a loader. A copy of it is a new lock."""

    def call(self, function: Callable[..., _Result], /, *arguments: Any) -> _Result:
        """Calls the function under the lock, and defers signal handlers until it returns. Calls may nest."""

def next_batch(iterator: Any, /) -> Any:
    """BatchIterator.__next__."""

def run_signal_handlers() -> None:
    """Runs those that are due, even under a LoaderLock. The caller must be able to try again afterwards."""

def call_interruptibly(function: Callable[..., _Result], /, *arguments: Any) -> _Result:
    """Calls the function with no signal handler deferred. The caller must be able to try again afterwards."""

def interrupted_safely() -> bool:
    """Whether one of those two, or a long wait, has raised on this thread since this was last called."""

def launched_shard() -> tuple[int, int]:
    """Rank and world size by the variables of torchrun, MPI or srun; (0, 1) where there are none."""

class Extent:
    """A slot's memory, which stays mapped at this address while the handle lives. It holds no lease."""

    address: int
    size: int
    retired: bool
    """Whether only this handle is left: no ring, batch or other handle has the extent."""

class BatchData:
    """A delivered batch. It holds the lease, as does each array that it makes."""

    epoch: int
    step: int
    def extent(self) -> Extent | None:
        """None for a batch that was copied out."""
    def share(self) -> BatchData:
        """Another holder of the lease, which does not keep this object alive."""
    def same_as(self, other: BatchData) -> bool: ...
    def ids(self) -> NDArray[Any]: ...
    def valid(self) -> NDArray[Any]: ...
    def values(self) -> list[Any]:
        """For each field an array, or a list: of rows, or of a sparse one's parts. bfloat16 comes as uint16.

        A queue of Python workers has one field, a list of uint8 arrays: the parts that its job added.
        """

class Session:
    """An open queue whose tickets the caller posts. Batches come back in the order of their tickets."""

    def __init__(self, spec: dict[str, Any], interpreter: dict[str, Any] | None = None) -> None: ...
    count: int
    fingerprint: int
    workers: int
    capacity: int
    classes: list[str]
    fields: list[tuple[str, str | None, tuple[int, ...], str]]
    """The name, dtype and shape of each, and its kind: tensor, bytes, text, ragged, sparse or bytes_list."""

    def has_room(self) -> bool:
        """Whether post can be called. With nothing pending, await_room makes it so."""
    def await_room(self) -> None: ...
    def post(
        self,
        ids: Sequence[int],
        *,
        epoch: int,
        step: int,
        position: int,
        real_rows: int | None = None,
        lane: int | None = None,
        seed: int | None = None,
        payload: bytes = b"",
    ) -> None:
        """Orders a batch. A row draws from (the spec's seed, epoch, position + row), or where `seed` is
        given from (seed, position + row). Only worker `lane`, if given, takes it, and in the order posted.
        """
    def take(self) -> BatchData:
        """The oldest pending ticket's batch. Raises Error if no ticket is pending."""
    def peek(self) -> BatchData | None:
        """The oldest pending ticket's batch, if it is ready and can be leased. It stays pending."""
    def cancel(self) -> None:
        """Forgets the pending tickets. A worker may already have begun one."""
    def fetch(self, ids: Sequence[int], epoch: int) -> BatchData: ...
    def stats(self) -> str: ...
    def close(self) -> None: ...

class Pass(Iterator[BatchData]):
    """An EpochPass over a Stream."""

    def __next__(self) -> BatchData: ...
    def check(self) -> None: ...
    def commit(self) -> None: ...

class Stream(Session):
    """A session that posts its own tickets, from the spec's plan."""

    def read(self) -> Pass:
        """One pass. It begins at the first `next`."""
    def state(self) -> str: ...
    def restore(self, state: Any) -> None: ...
    def opened_shard(self) -> tuple[int, int]:
        """The rank and world size that the `shard` option resolved to when the stream was opened."""
    def reshard(self, rank: int, world_size: int, packed: bool, /) -> None:
        """Ends the pass under way. With `packed`, a tail fills the first ranks' batches, then is padded."""
    def steps(self) -> int: ...
    def epoch(self) -> int: ...
    def set_epoch(self, epoch: int) -> None: ...
