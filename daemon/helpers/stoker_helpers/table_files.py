"""Reads the record batches of Parquet and Arrow files, with pyarrow."""

import functools
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple

from .conversation import Conversation, Refusal
from .table_columns import Column

# A shuffle's order depends on the blocks, so this size and the estimates of sizes below must not change.
_LEAST_BLOCK_BYTES = 4 << 20
_PIECE_BYTES = 1 << 20
_MOST_PIECE_ROWS = 16384


class Block(NamedTuple):
    """Neighbouring row groups or record batches, which are read together."""

    rows: int
    size: int
    """An estimate of the bytes that the wanted columns take once they are decoded."""
    first: int
    """Where the first one is, in a form that only the file's class knows."""
    groups: int
    may_have_nulls: bool


def _join(groups: Iterable[Block], least: int = _LEAST_BLOCK_BYTES) -> Iterator[Block]:
    """Joins small groups, since each block has a cost of its own."""
    block = None
    for group in groups:
        if block is not None:
            group = Block(
                block.rows + group.rows,
                block.size + group.size,
                block.first,
                block.groups + 1,
                block.may_have_nulls or group.may_have_nulls,
            )
        block = group
        if block.rows and block.size >= least:
            yield block
            block = None
    if block is not None and block.rows:
        yield block


def _piece_rows(rows: int, size: int) -> int:
    return max(min(rows * _PIECE_BYTES // max(size, 1), _MOST_PIECE_ROWS), 1)


def _guess_value_size(chunk: Any) -> int:
    """Returns about what a value of a Parquet column takes. A dictionary can store it in far less."""
    statistics = chunk.statistics
    if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page or statistics is None:
        return 8
    if statistics.has_min_max:
        return 8 + (len(statistics.min_raw) + len(statistics.max_raw)) // 2
    # pyarrow leaves the extremes out if one is longer than this.
    return 4096 if statistics.num_values else 8


class RemoteFile(io.RawIOBase):
    """A file on a server, whose bytes the native end of the conversation fetches."""

    def __init__(self, conversation: Conversation, size: int) -> None:
        self._conversation = conversation
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._position, 0)
        size = left if size < 0 else min(size, left)
        if size == 0:
            return b""
        self._conversation.send({"fetch": [self._position, size]})
        self._position += size
        return bytes(self._conversation.receive()[1])

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class ParquetFile:
    def __init__(self, source: str | RemoteFile, metadata: Any) -> None:
        import pyarrow as pa

        self._is_remote = isinstance(source, RemoteFile)
        self._source = pa.PythonFile(source, "r") if self._is_remote else pa.memory_map(source)
        self.metadata = metadata
        """What may be given to the next object for the same file, so that it need not read that again."""
        file = self._open()
        self.metadata, self.schema = file.metadata, file.schema_arrow
        self.is_empty = self.metadata.num_rows == 0

    def blocks(self, columns: list[Column], on_progress: Callable[[], None]) -> Iterator[Block]:
        return _join(self._groups(columns, 0))

    def read(self, columns: list[Column], block: Block) -> Iterator[Any]:
        # Few large requests suit a server, but they hold all of the block's bytes at once.
        file = self._open(at_once=self._is_remote and block.size <= 8 * _LEAST_BLOCK_BYTES)
        paths = [self.metadata.schema.column(leaf).path for column in columns for leaf in column.leaves]
        groups = list(range(block.first, block.first + block.groups))
        rows = _piece_rows(block.rows, block.size)
        # pyarrow cannot make a batch that spans row groups if it has a dictionary inside a list or a struct.
        for some in [[group] for group in groups] if "dictionary<" in str(self.schema.types) else [groups]:
            yield from file.iter_batches(rows, some, list(dict.fromkeys(paths)), use_threads=False)

    def read_from(
        self, columns: list[Column], row: int, on_progress: Callable[[], None], decoders: Executor
    ) -> Iterator[Any]:
        """Yields the batches from this row on, after the number of rows that it has passed over."""
        first = passed = 0
        while (
            first < self.metadata.num_row_groups and passed + self.metadata.row_group(first).num_rows <= row
        ):
            passed += self.metadata.row_group(first).num_rows
            first += 1
        yield passed
        # Requests to a server should be large, and pieces of work on a disk small.
        least = _LEAST_BLOCK_BYTES if self._is_remote else _PIECE_BYTES
        for block in _join(self._groups(columns, first), least):
            if self._is_remote or block.size > 4 * _LEAST_BLOCK_BYTES:
                yield from self.read(columns, block)
                continue
            # Decoding a small block at once frees the decoder's memory for the next lane.
            batches = decoders.submit(list, self.read(columns, block)).result()
            while batches:
                yield batches.pop(0)

    def _groups(self, columns: list[Column], first: int) -> Iterator[Block]:
        leaves = sorted({leaf for column in columns for leaf in column.leaves})
        return (self._describe(group, leaves) for group in range(first, self.metadata.num_row_groups))

    def _open(self, at_once: bool = False) -> Any:
        import pyarrow.parquet as pq

        return pq.ParquetFile(
            self._source,
            metadata=self.metadata,
            pre_buffer=at_once,
            buffer_size=4 << 20 if self._is_remote and not at_once else 0,
            page_checksum_verification=True,
        )

    def _describe(self, number: int, leaves: list[int]) -> Block:
        group = self.metadata.row_group(number)
        size, may_have_nulls = 0, False
        for chunk in map(group.column, leaves):
            size += max(chunk.total_uncompressed_size, _guess_value_size(chunk) * chunk.num_values)
            may_have_nulls = may_have_nulls or getattr(chunk.statistics, "null_count", None) != 0
        return Block(group.num_rows, size, number, 1, may_have_nulls)


class ArrowFile:
    """Reads both of Arrow's IPC formats. Only the *file* format has a list of its batches."""

    metadata = None

    def __init__(self, source: str | RemoteFile, metadata: Any) -> None:
        import pyarrow as pa

        if isinstance(source, RemoteFile):
            self._source = pa.PythonFile(io.BufferedReader(source, 1 << 16), "r")
        else:
            self._source = pa.memory_map(source)
        start = self._source.read(6)
        self._has_list = start == b"ARROW1"
        self.schema = self._open([]).schema
        # A batch of the *stream* format needs the dictionaries that came before it.
        self._seeks = not self._has_list and "dictionary<" not in str(self.schema.types)
        end_mark = (start[:4] if start[:4] == b"\xff" * 4 else b"") + bytes(4)
        self._source.seek(self._source.size() - len(end_mark))
        if not self._has_list and self._source.read(len(end_mark)) != end_mark:
            raise Refusal("it lacks the mark with which a complete file ends. Is it cut short?")

    @functools.cached_property
    def is_empty(self) -> bool:
        return not any(batch.num_rows for _, batch in self._batches([], None))

    def blocks(self, columns: list[Column], on_progress: Callable[[], None]) -> Iterator[Block]:
        def describe() -> Iterator[Block]:
            for first, batch in self._batches(columns, None):
                on_progress()
                yield Block(batch.num_rows, batch.get_total_buffer_size(), first, 1, True)

        return _join(describe())

    def read(self, columns: list[Column], block: Block) -> Iterator[Any]:
        for _, batch in itertools.islice(self._batches(columns, block.first), block.groups):
            # Unlike Parquet's, these values have been through no decoder.
            batch.validate(full=True)
            yield batch

    def read_from(
        self, columns: list[Column], row: int, on_progress: Callable[[], None], decoders: Executor
    ) -> Iterator[Any]:
        import pyarrow as pa

        yield row
        for _, batch in self._batches(columns, None):
            on_progress()
            if row < batch.num_rows:
                batch.validate(full=True)
            step = _piece_rows(batch.num_rows, batch.get_total_buffer_size())
            for start in range(row, batch.num_rows, step):
                # A slice would be exported with all of its batch's text.
                piece = batch.slice(start, step)
                arrays = [pa.concat_arrays([array]) for array in piece.columns]
                yield (
                    batch
                    if piece.num_rows == batch.num_rows
                    else pa.record_batch(arrays, schema=batch.schema)
                )
            row = max(row - batch.num_rows, 0)

    def _open(self, columns: list[Column]) -> Any:
        import pyarrow as pa

        positions = sorted({column.position for column in columns})
        options = pa.ipc.IpcReadOptions(included_fields=positions, use_threads=False)
        self._source.seek(0)
        return (pa.ipc.open_file if self._has_list else pa.ipc.open_stream)(self._source, options=options)

    def _batches(self, columns: list[Column], first: int | None) -> Iterator[tuple[int, Any]]:
        """Yields each batch from `first` on with its position, which is its offset or else its number."""
        reader = self._open(columns)
        if self._has_list:
            for number in range(first or 0, reader.num_record_batches):
                yield number, reader.get_batch(number)
        elif self._seeks:
            if first is not None:
                self._source.seek(first)
            offset = self._source.tell()
            for batch in reader:
                yield offset, batch
                offset = self._source.tell()
        else:
            yield from itertools.islice(enumerate(reader), first, None)
