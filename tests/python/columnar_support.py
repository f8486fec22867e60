"""Helpers for the tests of Parquet and Arrow."""

from pathlib import Path

import numpy as np
import pytest
from support import gone

from stoker import sources

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

BLOCK_ROWS = 64
"""With this many rows of `bulky`, a row group is a block by itself."""


def write_parquet(path, table, rows=None):
    pq.write_table(table, path, row_group_size=rows)


def write_stream(path, table, rows=None):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, rows)


def write_feather(path, table, rows=None):
    with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table, rows)


FORMATS = {"parquet": write_parquet, "arrow": write_stream, "feather": write_feather}
each_format = pytest.mark.parametrize("format", FORMATS)
each_mode = pytest.mark.parametrize("streams", [False, True], ids=["indexed", "stream"])


def write(folder, format, table, rows=None, name="table"):
    """Writes a table or a dict of columns, with that many rows in a group, and returns the path."""
    path = folder / f"{name}.{format}"
    FORMATS[format](str(path), pa.table(table), rows)
    return path


def source_of(paths, streams=False, *arguments, **options):
    """Returns the source for the files' extension. As a stream it has the order of the files."""
    reader = sources.parquet if "parquet" in str(paths).rpartition(".")[2] else sources.arrow
    source = reader(paths, *arguments, **options)
    return sources.stream(source, lanes=1, repeat=False) if streams else source


def bulky(first, count):
    """Returns two columns: an id, and 64 KiB that start with that id."""
    ids = np.arange(first, first + count)
    return {"id": ids, "blob": [int(id).to_bytes(8, "little") + bytes(65528) for id in ids]}


def helpers_of(daemon_socket, module):
    """Returns the pids of the living helper processes of that kind that belong to the test's own daemon."""
    pids = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_bytes().split(b"\0")
            variables = (folder / "environ").read_bytes().split(b"\0")
        except OSError:
            continue
        is_helper = len(words) > 3 and b"stoker_helpers" in words[2] and words[3] == module.encode()
        if is_helper and f"STOKER_SOCKET={daemon_socket}".encode() in variables and not gone(folder.name):
            pids.append(int(folder.name))
    return pids
