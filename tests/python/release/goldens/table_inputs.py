"""Writes the Parquet and Arrow files that the pinned loaders and spec files read with random access.

Their fingerprints cover their metadata, which differs between versions of pyarrow. So this module encodes
the files itself, in the plainest form that each format has. A *group* maps each column's name to its values,
which are either text, or int64 with None for a null.
"""

import itertools
import struct

import numpy as np
import pytest

from .inputs import SHARD_SAMPLES, text, write


def is_text(values):
    return isinstance(values[0], str)


def validity(values):
    return np.packbits([value is not None for value in values], bitorder="little").tobytes()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def thrift(value):
    """Returns a value's type and bytes in Thrift's compact protocol. A struct is a dict by field number."""
    match value:
        case np.int32():
            return 5, varint(2 * int(value))
        case int():
            return 6, varint(2 * value)
        case str():
            return 8, varint(len(value)) + value.encode()
        case list():
            types, items = zip(*map(thrift, value), strict=True)
            return 9, bytes([0xF0 | types[0]]) + varint(len(items)) + b"".join(items)
    fields = {number: thrift(member) for number, member in value.items()}
    return 12, b"".join(bytes([type, 2 * n]) + data for n, (type, data) in fields.items()) + b"\0"


def parquet_page(values):
    i32 = np.int32
    levels = varint(2 * len(validity(values)) + 1) + validity(values)
    if is_text(values):
        plain = [struct.pack("<I", len(value)) + value for value in map(str.encode, values)]
    else:
        plain = [struct.pack("<q", value) for value in values if value is not None]
    page = struct.pack("<I", len(levels)) + levels + b"".join(plain)
    encodings = {1: i32(len(values)), 2: i32(0), 3: i32(3), 4: i32(3)}
    return thrift({1: i32(0), 2: i32(len(page)), 3: i32(len(page)), 5: encodings})[1] + page


def parquet(groups):
    """Returns the file. The numbers are those of parquet.thrift."""
    i32 = np.int32
    types = {name: i32(6 if is_text(values) else 2) for name, values in groups[0].items()}
    file, row_groups = bytearray(b"PAR1"), []
    for group in groups:
        start, chunks = len(file), []
        for name, values in group.items():
            page = parquet_page(values)
            sizes = {5: len(values), 6: len(page), 7: len(page), 9: len(file)}
            chunks.append({2: len(file), 3: {1: types[name], 2: [i32(0)], 3: [name], 4: i32(0), **sizes}})
            file += page
        row_groups.append({1: chunks, 2: len(file) - start, 3: len(values)})
    columns = [
        {1: type, 3: i32(1), 4: name} | ({6: i32(0)} if type == 6 else {}) for name, type in types.items()
    ]
    schema = [{4: "schema", 5: i32(len(columns))}, *columns]
    footer = thrift({1: i32(1), 2: schema, 3: sum(group[3] for group in row_groups), 4: row_groups})[1]
    return bytes(file) + footer + struct.pack("<I", len(footer)) + b"PAR1"


def flatbuffer(root):
    """Encodes a table, which is a dict by field number. An array stands for a vector of structs."""
    out = bytearray(4)

    def append(contents, remainder=0):
        out.extend(bytes((remainder - len(out)) % 8) + contents)
        return len(out) - len(contents)

    def link(origin, value):
        children = {}
        if isinstance(value, dict):
            slots = [8 + 8 * number if number in value else 0 for number in range(max(value, default=0) + 1)]
            vtable = append(
                struct.pack(f"<{2 + len(slots)}H", 4 + 2 * len(slots), 8 + 8 * len(slots), *slots)
            )
            start = append(bytes(8 + 8 * len(slots)))
            struct.pack_into("<i", out, start, start - vtable)
            children = {start + slots[number]: member for number, member in value.items()}
        elif isinstance(value, list):
            start = append(struct.pack("<I", len(value)) + bytes(4 * len(value)))
            children = {start + 4 + 4 * number: member for number, member in enumerate(value)}
        else:
            contents = value.encode() + b"\0" if isinstance(value, str) else value.tobytes()
            start = append(struct.pack("<I", len(value)) + contents, remainder=4)
        struct.pack_into("<I", out, origin, start - origin)
        for position, child in children.items():
            if isinstance(child, int):
                struct.pack_into("<q", out, position, child)
            else:
                link(position, child)

    link(0, root)
    append(b"")
    return bytes(out)


def arrow_message(type, header, body=b""):
    metadata = flatbuffer({0: 4, 1: type, 2: header, 3: len(body)})
    return struct.pack("<iI", -1, len(metadata)) + metadata + body


def arrow_batch(group):
    buffers = []
    for values in group.values():
        if is_text(values):
            ends = itertools.accumulate((len(value.encode()) for value in values), initial=0)
            buffers += [validity(values), np.array([*ends], "<i4").tobytes(), "".join(values).encode()]
        else:
            buffers += [validity(values), np.array([value or 0 for value in values], "<i8").tobytes()]
    body, extents = b"", []
    for buffer in buffers:
        extents.append((len(body), len(buffer)))
        body += buffer + bytes(-len(buffer) % 8)
    nodes = np.array([(len(values), values.count(None)) for values in group.values()], "<i8")
    return arrow_message(3, {0: len(values), 1: nodes, 2: np.array(extents, "<i8")}, body)


def arrow(groups):
    """Returns a file in Arrow's stream format. The numbers are those of Schema.fbs and Message.fbs."""
    utf8, int64 = {2: 5, 3: {}}, {2: 2, 3: {0: 64, 1: 1}}
    fields = [
        {0: name, 1: 1, **(utf8 if is_text(each) else int64), 5: []} for name, each in groups[0].items()
    ]
    return arrow_message(1, {1: fields}) + b"".join(map(arrow_batch, groups)) + struct.pack("<iI", -1, 0)


def tables(folder, encode, width=0):
    """Writes three files, with two rows in a group. Every fifth count is null, and texts have `width`."""
    pytest.importorskip("pyarrow")

    def group(ids):
        counts = [id * id if id % 5 else None for id in ids]
        return {"id": [*ids], "count": counts, "text": [text(id).ljust(width) for id in ids]}

    for shard, ids in enumerate(SHARD_SAMPLES):
        groups = [group(ids[at : at + 2]) for at in range(0, len(ids), 2)]
        write(folder / f"{shard}.{encode.__name__}", encode(groups))
    return folder / f"*.{encode.__name__}"
