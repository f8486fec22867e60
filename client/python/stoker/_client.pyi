"""The C++ client. Any thread may call it, and its waits release the GIL and yield to Ctrl-C.

A call that waits for a batch, or for room, raises StillWaiting after 25 ms.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from numpy.typing import NDArray

__version__: str
MAX_CAPACITY: int
MAX_ROWS: int
MAX_WORKERS: int
UNKNOWN_BATCH_SIZE: int
_Result = TypeVar("_Result")
_Checksum = tuple[int, int] | None

class LoaderLock:
    """Lets one thread at a time work on a loader. A copy of it is a new lock."""

    def call(self, function: Callable[..., _Result], /, *arguments: Any) -> _Result:
        """Calls the function under the lock, and defers signal handlers until it returns. Calls may nest."""

def next_batch(iterator: Any, /) -> Any:
    """Implements BatchIterator.__next__."""

def run_signal_handlers() -> None:
    """Runs the handlers that are due, even under a LoaderLock. The caller must be able to retry."""

def call_interruptibly(function: Callable[..., _Result], /, *arguments: Any) -> _Result:
    """Calls the function with no signal handler deferred. The caller must be able to try again afterwards."""

def start_daemon() -> None:
    """Starts a daemon unless one runs. Raises DaemonUnavailable."""

def is_alive(pid: int, /) -> bool:
    """Returns whether the process exists and is not a zombie."""

def source_for_name(file: Any, /) -> str:
    """Returns the kind of source that reads a file of this name, or "" if the name does not show that."""

def check_recovery(options: dict[str, Any], /) -> None:
    """Raises SpecError if a DataLoader's `restarts`, `on_error` or `max_errors` is invalid."""

def launched_shard() -> tuple[int, int]:
    """Returns the rank and world size in the variables of torchrun, MPI or srun, or (0, 1) without them."""

def split_step(rows: int, batch_size: int, rank: int, ranks: int, packed: bool, /) -> tuple[int, int]:
    """Returns the first of a step's rows that go to this rank, and their number. See order/tails.hpp."""

def torch_pass_key(base_seed: int, earlier_passes: int, rank: int, /) -> int:
    """Returns the key of the draws in one pass over a DataLoader. See order/draw_keys.hpp."""

def write_state(identity: dict[str, Any], epoch: int, position: int, /) -> str:
    """Returns a saved state as JSON text."""

def read_state(state: Any, identity: dict[str, Any]) -> Cursor:
    """Raises SpecError if the state is damaged, is of a later version, or has another identity."""

def write_provenance(facts: dict[str, Any], first_batch: Any, last_ids: _Checksum, /) -> str: ...
def check_provenance(facts: dict[str, Any], text: str, begun: bool, digest: Any, /) -> tuple[Any, ...]:
    """Returns the problem, the warnings, the first batch and the last ids. See order/provenance.hpp."""

def checksum_keys(batches: int, keys: Iterable[Any], /) -> _Checksum:
    """Returns the count and a checksum of the last batch's keys, or None unless the keys are ids."""

def check_keys_repeat(saved: _Checksum, batches: int, keys: Iterable[Any]) -> None:
    """Raises SpecError if a sampler that was read again for that many batches has ended with other keys."""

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
        """Returns None for a batch that was copied out of the ring."""
    def share(self) -> BatchData:
        """Returns another holder of the lease, which does not keep this object alive."""
    def same_as(self, other: BatchData) -> bool: ...
    def ids(self) -> NDArray[Any]: ...
    def valid(self) -> NDArray[Any]: ...
    def values(self) -> list[Any]:
        """Returns for each field an array, or a list of its rows or sparse parts. bfloat16 comes as uint16.

        A queue of Python workers has one field, a list of uint8 arrays: the parts that its job added.
        """

class Assembler:
    """Makes a native queue's batch: a dict of all fields, or a tuple of the chosen ones."""

    def __init__(
        self, kind: type, names: list[str], chosen: list[int] | None, conversions: Any, /
    ) -> None: ...
    def __call__(self, data: BatchData, /) -> Any: ...

class Prefetcher(Iterator[Any]):
    """Keeps at most `depth` requests pending on a session that had none, and gives their batches in order."""

    turn: int
    """For lanes, the position just after the last batch given."""
    def __next__(self) -> Any: ...
    def set_lane_state(self, lane: int, state: bytes, /) -> None:
        """Makes the lane's later requests carry these bytes after their payload."""
    def top_up(self) -> None:
        """Posts as many requests as there is room for. It never waits."""

class Session:
    """An open queue."""

    def __init__(self, spec: dict[str, Any], starter: Any = None) -> None:
        """`starter` is the WorkerStarter of a Python queue."""
    count: int
    workers: int
    capacity: int
    classes: list[str]
    fields: list[tuple[str, str | None, tuple[int, ...], str]]
    """The name, dtype and shape of each, and its kind: tensor, bytes, text, ragged, sparse or bytes_list."""

    def prefetch(
        self, requests: Iterable[Any], *, epoch: int, key: int | None = None, depth: int | None = None
    ) -> Prefetcher:
        """Gives a BatchData for each (ids, step, position, lane, payload), and then any error of `requests`.

        A row draws from (key, position + row). The default key follows from the seed and the epoch.
        """
    def prefetch_lanes(
        self, unpack: Callable[[BatchData], Any], *, rows: int, epoch: int, **more: Any
    ) -> Prefetcher:
        """Gives (BatchData, contents) from each lane in turn. `unpack` returns None at the end of a lane.

        It also takes `key`, `depth`, the `turn` to start from, and a `payload` for each request.
        """
    def await_room(self) -> None: ...
    def peek(self) -> BatchData | None:
        """Returns the oldest pending batch, if it is ready and can be leased. It stays pending."""
    def cancel(self) -> None:
        """Forgets the pending requests. A worker may already have begun one."""
    def fetch(self, ids: Iterable[int], epoch: int) -> BatchData: ...
    def names(self, ids: Iterable[int]) -> list[str]: ...
    def worker_pids(self) -> list[int]: ...
    def stats(self) -> str: ...
    def close(self) -> None: ...
    def take_last_messages(self) -> tuple[str | None, list[str]]:
        """Returns the queue's status at `close`, as `stats` gives it, and the warnings not yet shown."""

class Cursor:
    """A point between two batches. See proto/state.hpp."""

    epoch: int
    position: int
    checksum: _Checksum

class Pass(Iterator[Any]):
    """The items of one epoch. It begins at the first `next`, and each `next` only offers its item."""

    def __next__(self) -> Any: ...
    def commit(self) -> None:
        """Moves the position past the latest item."""
    def check(self) -> None:
        """Raises Error if the loader has been moved since the pass began."""
    def native_offers(self, assemble: Any, /) -> Callable[[], Any] | None:
        """Returns a BatchIterator's `_prepare` that runs no Python code, or None if the pass needs some."""

class Epochs:
    """A loader's position, as order/epochs.hpp describes it. Hold the loader's lock to use it."""

    cursor: Cursor
    in_pass: bool
    step: int
    """The number of batches that come before the cursor in its epoch."""
    def seek_step(self, step: int, /) -> None: ...
    def set_epoch(self, epoch: int, /) -> None: ...
    def seek(self, cursor: Cursor, /) -> None: ...
    def read(self, source: Any, /) -> Pass:
        """`source()` returns an iterator of (item, the position after it, its keys), from the cursor on."""

class Stream(Session, Epochs):
    """A session that follows the plan, a UserSampler, or the lanes of an iterable. See order/stream.hpp."""

    def __init__(self, spec: Any, starter: Any = None, sampler: Any = None, lanes: bool = False) -> None: ...
    def read(self, unpack: Any, /) -> Pass:
        """The items are BatchData. For lanes they are pairs, and `unpack` is needed, as in prefetch_lanes."""
    def set_lane_state(self, lane: int, state: bytes, /) -> None: ...
    def state(self) -> str: ...
    def load(self, state: Any) -> Cursor: ...
    def steps(self) -> int: ...
    is_stream: bool
    """Whether the source is `sources.stream`, or is made of one."""
    is_endless: bool
    has_length: bool
    shard: tuple[int, int]
    tail_rows: int | None
    """The real rows of all ranks in a short last step, if they come before all padding."""

class RankPolicy:
    """Applies a Loader's `shard` option. See order/rank_policy.hpp."""

    def __init__(self, option: Any, sampler: Any, iterable: bool, /) -> None: ...
    forbids_split: bool
    def check_opening(self, ranks: int, /) -> None: ...
    def require_distributed_sampler(self, ranks: int, /) -> None: ...
    def follow_group(self, stream: Stream, group: tuple[int, int], /) -> None: ...
    def join(self, stream: Stream, shard: tuple[int, int], packed: bool, /) -> None: ...
