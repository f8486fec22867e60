"""What a Python worker needs of the daemon's code. A trainer imports it only if it may fork its workers."""

from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from numpy.typing import NDArray

FORK_REFUSED_CODE: int
"""The exit code of a forked worker in which a library has refused to run."""
JOB_FILE: int
"""The descriptor of a fresh template's pickled job."""
MODULES_FILE: int
"""The descriptor of the loader's record of the modules that its workers have imported."""
STACK_FILE: int
"""The descriptor into which a fresh template dumps its stack, when it crashes or gets STACK_SIGNAL."""
STACK_SIGNAL: int

def serve(open: Callable[[Opening], Any]) -> int:
    """Runs a fresh template, and returns its exit code. `open` returns a Runner, or the text of a refusal."""

def serve_snapshot(open: Callable[[Opening], Any], socket: int, trainer: int) -> int:
    """Does the same in a copy of the trainer, which first waits for the supervisor's request."""

class Opening:
    """What a job is given while it opens its dataset in the template."""

    stack_file: int
    """The descriptor into which the template, and each of its workers, dumps its stack."""
    divides_tickets: bool
    """Set this if several workers may fill one batch. The job then gets partial tickets."""
    def open_source(self, options: dict[str, Any], ops: dict[Any, list[dict[str, Any]]]) -> Source:
        """Opens a native source, whose samples are dicts. It gives paths to the `ops` that open files."""

class Source:
    """A native source, or a Python dataset from which `read` gives a sample by its id."""

    count: int
    readable_count: int
    """How many ids, from 0 on, can be read at any time. Those of a stream are its first few samples."""
    origin: str
    fingerprint: int
    classes: list[str]
    def __init__(self, read: Callable[[int], Any], count: int, origin: str = "") -> None:
        """`count` is 0 if the dataset has no length. `origin` names it in the cache directory."""
    def read(self, id: int) -> Any: ...

class DeferredValue:
    """A value whose last ops are native and have not run yet. Ticket.render runs them."""

class BatchOps:
    """A Loader's batch_ops. An op that runs in Python keeps its place in the list, and the caller runs it."""

    def __init__(self, ops: list[dict[str, Any]]) -> None: ...
    def apply(self, index: int, arrays: dict[str, NDArray[Any] | None], bfloat16: set[str], key: int) -> None:
        """Runs an op on contiguous arrays, in place. A field that is not stacked has None.

        The fields that `bfloat16` names are given as uint16.
        """
    @staticmethod
    def key_of(index: int, first_row: int) -> int:
        """Returns the key of an op's draws, given that of the batch's first row."""

class SampleOps:
    """The ops of every field. Each of its methods but `apply` takes samples that `apply` has returned."""

    def __init__(
        self,
        opening: Opening,
        ops: dict[Any, list[dict[str, Any]]],
        batch_ops: BatchOps,
        source: Source,
        may_defer: bool,
    ) -> None:
        """`may_defer` lets `apply` return a DeferredValue for a field that is sure to be stacked."""
    def apply(self, sample: Any, key: int) -> Any:
        """Returns a new dict or tuple of the fields after their ops. With no ops, it returns the sample."""
    def chains_behind(self, field: str, /) -> list[int]:
        """Returns the positions in `ops` of the chains that must run to make the field."""
    def check_sequences(self, samples: list[Any], ticket: Ticket) -> None:
        """Raises Error unless each padded field's values agree in all dimensions but the first."""
    def pad(self, samples: list[Any]) -> None:
        """Pads to the longest of the samples those fields that end with a pad_sequence of no length."""
    def fingerprint(self, source: int) -> int:
        """Returns the source's fingerprint with those of any plug-ins among the ops mixed in."""
    def ragged_fields(self) -> dict[Any, bool | None]:
        """Returns whether a field is ragged, or None if only its values can tell. A missing one is not."""
    def time_major_fields(self, fields: dict[Any, Any]) -> set[Any]:
        """Returns the keys of the fields to which time_major applies. Raises SpecError if there are none."""
    def may_stack_all(self) -> bool:
        """Returns whether the source is native, and no field is known to be a list or padded to its batch."""

class Seeder:
    """Seeds the generators of `random`, NumPy and torch."""

    def __init__(
        self, python: int, numpy: int, reset: Callable[[], None], others: list[Callable[[int], Any]]
    ) -> None: ...
    def seed(self, key: int) -> None: ...

class Ticket:
    """The rows of a batch that this worker has claimed. It is valid for one call of Job.deliver.

    Rows are counted from the claim's first. Arrays and the batch's pickle go into the slot as parts.
    """

    epoch: int
    step: int
    real_rows: int
    """The number of the batch's rows that are not padding."""
    ids: list[int]
    """The sample id of each claimed row. After `load`, a skipped sample's id is that of its replacement."""
    payload: bytes
    is_partial: bool
    """Whether the claim is for only some of the batch's rows."""
    lays_out: bool
    """Whether this worker adds the batch's parts. If not, it writes its rows into those of another worker."""
    def key(self, row: int) -> int:
        """Returns the key from which the row's random draws come."""
    def mark(self, row: int, name: bytes = b"") -> None:
        """Records the row's sample as the current one, for status, crash reports and the timeout.

        Raises Error if the sample is known to kill workers.
        """
    def mark_sample(self, id: int) -> None: ...
    def count_more_samples(self, count: int) -> None:
        """Counts samples that are read together with the current one."""
    def unmark(self) -> None:
        """Records that the worker is collating, so that no sample is blamed for what follows."""
    def describe(self, row: int) -> str:
        """Returns what a message calls the row's sample, such as "sample 5 (cat.jpg)"."""
    def seed_with(self, seeder: Seeder) -> None: ...
    def begin(self, row: int, name: bytes = b"") -> None:
        """Marks the row, and seeds `random`, NumPy and torch for it."""
    def seed(self, row: int, /) -> None:
        """Seeds the global generators for the row again."""
    def replay(self, back: int) -> None:
        """Does the same for a lane's item that came `back` positions before the ticket's first."""
    def load(
        self,
        source: Source,
        samples: list[Any],
        skip: bool,
        ops: SampleOps | None = None,
        seeded_by_user: Callable[[], bool] | None = None,
    ) -> None:
        """Reads each claimed row under its seed, runs the ops, and appends the result to `samples`.

        With `skip`, a sample that raises is logged and replaced. `seeded_by_user` tells whether the user's
        code seeded a generator of its own while it made the last sample, which is then made again.
        """
    def add(self, size: int) -> tuple[int, NDArray[Any]]:
        """Adds a part, and returns its index and its bytes. Those are valid until the next part is added."""
    def part(self, index: int) -> NDArray[Any]:
        """Returns the bytes of a part again."""
    def stack(
        self, arrays: Any, dtype: Any, shape: tuple[int, ...], time_major: bool, label: str
    ) -> tuple[int, int]:
        """Writes an array for each row into one part, and returns the part's index and number of rows.

        `arrays` is a list, or one array of all the rows. `label` must differ for another field, dtype or
        shape. Raises Error if another worker laid the batch out, and gave this part another label.
        """
    def render(self, values: Sequence[DeferredValue], label: str) -> tuple[int, str, tuple[int, ...]]:
        """Stacks the results of deferred ops, and returns the part's index, dtype and shape."""
    def end_arrays(self) -> bool:
        """Ends a partial ticket's arrays, and returns whether they were all that the batch has."""
    def take_over(self) -> bool:
        """Widens a partial claim to the whole batch. Returns False if another worker has done so."""

class StackReader:
    """Lets another thread read the stack of the thread that has made it."""

    def read(self, root: CodeType) -> list[CodeType]:
        """Returns the functions within the call of `root`, from the innermost. Outside it there are none."""

def name_sampler_thread() -> None:
    """Gives the calling thread the name that the watch for deadlocks ignores."""

def show_function(name: str) -> None:
    """Has the supervisor charge this worker's time to a Python function, or with an empty name to none."""

class Pixels:
    """An 8-bit image that never changes, and is computed when it is first needed.

    Filters are Pillow's constants. A method returns None for arguments that its kernel does not take.
    """

    size: tuple[int, int]
    bands: int
    @staticmethod
    def blank(size: tuple[int, int], bands: int) -> Pixels | None:
        """Returns uninitialised pixels, which must be filled through `memory` before any other use."""
    @staticmethod
    def merge(bands: Sequence[Pixels | None], padding: int) -> Pixels | None: ...
    def compute(self) -> None: ...
    def memory(self) -> tuple[memoryview, int]:
        """Returns the rows in Pillow's layout, and their stride. They are valid while this object lives."""
    def to_bytes(self) -> bytes: ...
    def write_tensor(
        self, table: bytes, address: int, size: int, interleaved: bool, bypass_cache: bool
    ) -> None:
        """Looks up each level in `table`, which has 256 values for each band, and writes to `address`."""
    def write_normalized(
        self, mean: Sequence[float], deviation: Sequence[float], address: int, size: int, bypass_cache: bool
    ) -> None:
        """Writes (level / 255 - mean) / deviation for each of three bands in turn, as float32."""
    def crop(self, box: Sequence[int]) -> Pixels | None: ...
    def resize(
        self, size: Sequence[int], filter: int, box: Sequence[float], down_first: bool
    ) -> Pixels | None: ...
    def mirror(self) -> Pixels: ...
    def turn_upside_down(self) -> Pixels: ...
    def transpose(self) -> Pixels: ...
    def warp(self, matrix: Sequence[float], filter: int, background: Pixels) -> Pixels | None: ...
    def rgb_to_grey(self) -> Pixels: ...
    def grey_to_rgb(self) -> Pixels: ...
    def rgb_to_hsv(self) -> Pixels: ...
    def hsv_to_rgb(self) -> Pixels: ...
    def adjust_brightness(self, factor: float) -> Pixels: ...
    def adjust_contrast(self, factor: float) -> Pixels: ...
    def adjust_saturation(self, factor: float) -> Pixels: ...
    def shift_hue(self, levels: int) -> Pixels: ...
    def band(self, index: int) -> Pixels | None: ...
    def look_up(self, table: Sequence[int]) -> Pixels | None: ...
    def histogram(self) -> list[int]: ...
    def blend(self, other: Pixels, amount: float) -> Pixels | None: ...
    def blur(self, sizes: Sequence[float], passes: int, gaussian: bool) -> Pixels | None: ...
    def convolve(self, weights: Sequence[float], divisor: float, offset: float) -> Pixels | None: ...

class JpegReader:
    def __init__(self, source: str, decode_damaged: Callable[[bytes], Pixels]) -> None:
        """`source` names the dataset whose seek indexes it uses. With an empty name it uses none."""
    def open(self, file: bytes) -> Pixels | None:
        """Returns None unless Stoker's decoder handles the file, and no decoder would raise an error."""
