"""Serves the requests of daemon/sources/columnar/table_reader.cpp, of which each conversation has one.

A request comes with an empty memory file, and then with the table's file unless that is on a server.
"""

import functools
import json
import os
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from .conversation import Conversation, Refusal, run
from .table_columns import Column, Export, find_columns
from .table_files import ArrowFile, Block, ParquetFile, RemoteFile

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the values that were asked for most recently. Any thread may use it."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make
        self._values: OrderedDict[Any, Value] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Any, capacity: int) -> Value:
        with self._lock:
            if key not in self._values:
                self._values[key] = self._make()
            self._values.move_to_end(key)
            while len(self._values) > capacity:
                self._values.popitem(last=False)
            return self._values[key]


class DecodedBlock:
    """A block's values in a memory file, which all the workers map. It lasts until they have let go too."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reply: dict[str, Any] | None = None
        self.descriptor = -1

    def __del__(self) -> None:
        if self.reply is not None:
            os.close(self.descriptor)


_blocks = Recent(DecodedBlock)
_metadata: Recent[dict[str, Any]] = Recent(dict)
_MOST_METADATA = 128


class Request:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._options = conversation.receive()[0]
        self._last_report = time.monotonic()

    def answer(self) -> None:
        import pyarrow as pa

        ask = self._options["ask"]
        try:
            {"list": self._list, "describe": self._describe, "read": self._read, "scan": self._scan}[ask]()
        except MemoryError:
            raise Refusal("pyarrow has run out of memory") from None
        except (pa.ArrowException, OSError, Refusal, UnicodeError) as error:
            # pyarrow's own errors have no number, and those of the system are no fault of the file's.
            if getattr(error, "errno", None):
                raise
            self._conversation.send({"damage": str(error).strip()})

    @functools.cached_property
    def _file(self) -> ParquetFile | ArrowFile:
        descriptors = self._conversation.descriptors[1:]
        source = (
            f"/proc/self/fd/{descriptors[0]}"
            if descriptors
            else RemoteFile(self._conversation, self._options["size"])
        )
        known = _metadata.get(self._options["file"], _MOST_METADATA)
        file = (ParquetFile if self._options["format"] == "parquet" else ArrowFile)(
            source, known.get("value")
        )
        known["value"] = file.metadata
        return file

    @functools.cached_property
    def _columns(self) -> list[Column | None]:
        """The columns that the request names, with None for each that the file lacks."""
        found = find_columns(self._file.schema)
        chosen: list[Column | None] = []
        for name, signature in self._options["columns"]:
            if len(found.get(name, ())) > 1:
                raise Refusal(f'it has several columns named "{name}"')
            column = found[name][0] if name in found else None
            # Writers that infer types give the type null to a column in which they have seen no value.
            if column is not None and column.signature == "null":
                column = None
            if column is not None and column.signature != signature:
                lists = column.signature.removesuffix("null")
                if lists == column.signature or signature.count("lists") != lists.count("lists"):
                    raise Refusal(
                        f'its column "{name}" has {column.signature}, '
                        f"but that of the first file has {signature}"
                    )
            chosen.append(column)
        return chosen

    @property
    def _stored_columns(self) -> list[Column]:
        return [column for column in self._columns if column is not None]

    def _report_progress(self) -> None:
        if time.monotonic() - self._last_report > 0.05:
            self._conversation.send({"progress": True})
            self._last_report = time.monotonic()

    def _describe(self) -> None:
        blocks = list(self._file.blocks(self._stored_columns, self._report_progress))
        absent = [index for index, column in enumerate(self._columns) if column is None]
        names = [name for name, found in find_columns(self._file.schema).items() if found[0].is_default]
        self._conversation.send({"blocks": blocks, "absent": absent, "names": names})

    def _list(self) -> None:
        columns = [
            {
                "name": name,
                "dtype": column.dtype if not others else None,
                "shape": column.shape,
                "signature": column.signature if not others else "a name that several columns have",
                "is_default": column.is_default,
                "classes": _class_names(self._file.schema, name),
            }
            for name, (column, *others) in find_columns(self._file.schema).items()
        ]
        self._conversation.send({"columns": columns})

    def _export(self, batch: Any, export: Export) -> dict[str, Any]:
        return {"rows": batch.num_rows, "columns": [export.add_column(each, batch) for each in self._columns]}

    def _read(self) -> None:
        """Answers with a decoded block. If the request is `ahead` of need, it does not wait for another's."""
        options = self._options
        key = json.dumps([options["file"], options["columns"], options["block"]])
        block = _blocks.get(key, options["keep"]) if options["keep"] else DecodedBlock()
        if not block.lock.acquire(blocking=not options["ahead"]):
            self._conversation.send({})
            return
        try:
            if block.reply is None:
                memory = self._conversation.descriptors[0]
                pieces = list(self._decode(Block(*options["block"]), memory))
                block.descriptor, block.reply = os.dup(memory), {"pieces": pieces}
        finally:
            block.lock.release()
        self._conversation.send(block.reply, descriptor=block.descriptor)

    def _decode(self, block: Block, descriptor: int) -> Iterator[dict[str, Any]]:
        rows = end = 0
        with open(descriptor, "wb", closefd=False) as file:
            for batch in self._file.read(self._stored_columns, block):
                export = Export(end)
                yield self._export(batch, export)
                file.writelines(export.buffers)
                rows, end = rows + batch.num_rows, export.end
            # An empty file cannot be mapped.
            file.write(bytes(8))
        if rows != block.rows:
            raise Refusal(f"it has {rows} rows where its metadata counts {block.rows}")

    def _scan(self) -> None:
        """Sends the rows from one on, in pieces. The socket holds it back until each piece is wanted."""
        first = self._options["row"]
        batches = self._file.read_from(self._stored_columns, first, self._report_progress)
        row = next(batches)
        for batch in batches:
            if row + batch.num_rows > first:
                export = Export()
                self._conversation.send({"piece": self._export(batch, export), "row": row}, export.buffers)
            row += batch.num_rows
            self._report_progress()
        self._conversation.send({})


def _class_names(schema: Any, column: str) -> list[str]:
    """Returns the names that Hugging Face's datasets has stored for a column of the type ClassLabel."""
    try:
        names = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]["names"]
        return [str(name) for name in names]
    except (KeyError, TypeError, ValueError):
        return []


def serve_all(sockets: Iterable[int]) -> None:
    problem = None
    try:
        # pyarrow's allocator crashes once the thread that has imported it has ended.
        import pyarrow.parquet  # noqa: F401
    except ImportError as error:
        problem = (
            f"Parquet and Arrow are read with pyarrow, which {sys.executable} cannot import ({error}): "
            "pip install 'stoker[arrow]', or set STOKER_PYTHON to a Python that has pyarrow"
        )

    def serve(conversation: Conversation) -> None:
        request = Request(conversation)
        if problem:
            raise Refusal(problem)
        request.answer()

    for socket in sockets:
        threading.Thread(target=run, args=(serve, socket), daemon=True).start()
