"""Serves the requests of daemon/sources/columnar/table_reader.cpp, of which each conversation has one.

A request comes with an empty memory file, and then with the table's file unless that is on a server.
"""

import functools
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .block_cache import BlockCache, DecodedBlock
from .conversation import Conversation, Refusal, run
from .table_columns import Column, Export, find_columns
from .table_files import ArrowFile, Block, ParquetFile, RemoteFile

_blocks = BlockCache()


@functools.cache
def _decoders(count: int) -> ThreadPoolExecutor:
    """Returns the threads that decode blocks. They are few, because pyarrow keeps freed memory for each."""
    return ThreadPoolExecutor(count)


@functools.lru_cache(128)
def _metadata_cache(file: int) -> dict[str, Any]:
    """Returns where to keep the metadata of a file, so that its other blocks need not read that again."""
    return {}


class Mismatch(Exception):
    """A file is intact, but cannot be part of the dataset. Unlike damage, that is never skipped."""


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
        except (Mismatch, pa.ArrowNotImplementedError) as error:
            self._conversation.send({"mismatch": str(error).strip()})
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
        known = _metadata_cache(self._options["file"])
        file = (ParquetFile if self._options["format"] == "parquet" else ArrowFile)(
            source, known.get("value")
        )
        known["value"] = file.metadata
        return file

    @functools.cached_property
    def _columns(self) -> list[Column | None]:
        """The columns that the request names, with None for each that the file lacks."""
        # A file with no rows often has other types, which do not matter.
        found = {} if self._file.is_empty else find_columns(self._file.schema)
        chosen: list[Column | None] = []
        for name, signature in self._options["columns"]:
            if len(found.get(name, ())) > 1:
                raise Mismatch(f'it has several columns named "{name}"')
            # Lists that are all empty do not show that they would hold structs.
            empty = (
                each
                for each, *_ in found.values()
                if name.startswith(each.name + ".") and each.signature.endswith(" null")
            )
            column = found[name][0] if name in found else next(empty, None)
            # Writers that infer types give the type null to a column in which they have seen no value.
            if column is not None and column.signature == "null":
                column = None
            if column is not None and column.signature != signature:
                lists = column.signature.removesuffix("null")
                if lists == column.signature or signature.count("lists") != lists.count("lists"):
                    raise Mismatch(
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
        if any(column is None or column.signature.endswith("null") for column in self._columns):
            blocks = [block._replace(may_have_nulls=True) for block in blocks]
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
        self._conversation.send({"columns": columns, "is_empty": self._file.is_empty})

    def _export(self, batch: Any, export: Export) -> dict[str, Any]:
        return {"rows": batch.num_rows, "columns": [export.add_column(each, batch) for each in self._columns]}

    def _read(self) -> None:
        """Answers with a decoded block. A request that reads `ahead` leaves one that is being decoded."""
        options = self._options
        if not options["keep"]:
            return self._answer_with(DecodedBlock())
        block = _blocks.acquire(
            json.dumps([options["file"], options["columns"], options["block"]]), options["keep"]
        )
        try:
            self._answer_with(block)
        finally:
            _blocks.release(block)

    def _answer_with(self, block: DecodedBlock) -> None:
        if not block.lock.acquire(blocking=not self._options["ahead"]):
            return self._conversation.send({})
        try:
            if block.descriptor is None:
                block.descriptor = os.dup(self._conversation.descriptors[0])
            if block.pieces is None:
                pieces = self._decode(Block(*self._options["block"]), block.descriptor)
                block.pieces = _decoders(self._options["workers"]).submit(list, pieces).result()
        finally:
            block.lock.release()
        self._conversation.descriptors.append(block.share())
        self._conversation.send({"pieces": block.pieces}, descriptor=self._conversation.descriptors[-1])

    def _decode(self, block: Block, descriptor: int) -> Iterator[dict[str, Any]]:
        rows = end = 0
        with open(descriptor, "wb", closefd=False) as file:
            file.seek(0)
            for batch in self._file.read(self._stored_columns, block):
                export = Export(end)
                yield self._export(batch, export)
                file.writelines(export.buffers)
                rows, end = rows + batch.num_rows, export.end
            # An empty file cannot be mapped.
            file.write(bytes(8))
            file.truncate()
        if rows != block.rows:
            raise Refusal(f"it has {rows} rows where its metadata counts {block.rows}")

    def _scan(self) -> None:
        """Sends the rows from "row" on, in pieces. Sending blocks while the reader is behind."""
        first = self._options["row"]
        batches = self._file.read_from(
            self._stored_columns, first, self._report_progress, _decoders(self._options["workers"])
        )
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
    # By default, freed memory soon goes back to the kernel, and getting it again costs more than decoding.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "mimalloc")
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "30000")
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

    # A request may last as long as a stream's lane does, so none waits for a thread.
    threads = ThreadPoolExecutor(sys.maxsize)
    for socket in sockets:
        threads.submit(run, serve, socket)
