"""Finds the columns of an Arrow schema, and lays their values out for native code.

A column is exported as a list of *levels*, from the rows inwards, and then its values' bytes. A level maps
each of its items to a range of the next level's items, or of the bytes: through offsets, or by a fixed size.
daemon/sources/columnar/table_piece.cpp reads that layout.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

_MOST_DIMENSIONS = 6


@dataclass(frozen=True)
class Column:
    """The values that lie at one path of names in a table, such as "image.bytes"."""

    name: str
    position: int
    """The position of the table's own column that the path starts at."""
    members: tuple[str, ...]
    """That column's name, and then the names of the members of structs."""
    leaves: range = range(0)
    """The positions of the columns in which Parquet stores the values."""
    shape: tuple[int, ...] = ()
    """The size of each list around a value, or -1 where that varies."""
    type: Any = None
    is_default: bool = True
    """Whether the column is read if the user names none."""

    @property
    def dtype(self) -> str | None:
        """NumPy's name for the values' type, or "text" or "bytes". It is None if they cannot be read."""
        import pyarrow as pa

        kind, is_a = self.type, pa.types
        if len(self.shape) > _MOST_DIMENSIONS:
            return None
        if is_a.is_integer(kind) or is_a.is_boolean(kind):
            return str(kind)
        if is_a.is_floating(kind):
            return f"float{kind.bit_width}"
        if is_a.is_temporal(kind) and not is_a.is_interval(kind):
            return f"int{kind.bit_width}"
        if len(self.shape) > 1:
            return None
        return "text" if "string" in _family(kind) else "bytes" if "binary" in _family(kind) else None

    @property
    def signature(self) -> str:
        """Says what the column holds. All the files of a dataset must agree on it."""
        import pyarrow as pa

        values = self.dtype if self.dtype and not pa.types.is_temporal(self.type) else str(self.type)
        return "".join(f"lists of {size} " if size >= 0 else "lists of " for size in self.shape) + values


def _family(kind: Any) -> list[str]:
    """Returns the words of a type's name without its parameters, such as ["large", "list"]."""
    return str(kind).partition("<")[0].partition("[")[0].split("_")


def _count_leaves(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_count_leaves(kind.field(index).type) for index in range(kind.num_fields)) or 1


def _tensor_shape(kind: Any) -> tuple[int, ...] | None:
    is_tensor = getattr(kind, "extension_name", "") == "arrow.fixed_shape_tensor"
    return tuple(kind.shape) if is_tensor else None


def _walk(column: Column, kind: Any, leaf: int) -> Iterator[Column]:
    import pyarrow as pa

    whole = replace(column, type=kind, leaves=range(leaf, leaf + _count_leaves(kind)))
    if (shape := _tensor_shape(kind)) is not None:
        if kind.permutation and kind.permutation != sorted(kind.permutation):
            yield whole
        else:
            yield from _walk(replace(column, shape=column.shape + shape), kind.value_type, leaf)
    elif hasattr(kind, "storage_type"):
        yield from _walk(column, kind.storage_type, leaf)
    elif pa.types.is_dictionary(kind):
        yield from _walk(column, kind.value_type, leaf)
    elif _family(kind)[-1] == "list":
        size = getattr(kind, "list_size", -1)
        yield from _walk(replace(column, shape=(*column.shape, size)), kind.value_type, leaf)
    elif pa.types.is_struct(kind):
        # This is how Hugging Face's datasets store an image or a clip. Its path is often null.
        is_file = sorted(member.name for member in kind) == ["bytes", "path"]
        if not is_file:
            yield replace(whole, is_default=False)
        for member in kind:
            inner = replace(column, members=(*column.members, member.name))
            if is_file and member.name == "bytes":
                yield from _walk(inner, member.type, leaf)
            inner = replace(
                inner, name=f"{column.name}.{member.name}", is_default=column.is_default and not is_file
            )
            yield from _walk(inner, member.type, leaf)
            leaf += _count_leaves(member.type)
    else:
        yield whole


def find_columns(schema: Any) -> dict[str, list[Column]]:
    """Returns all the columns of each name. A name that has several is ambiguous."""
    found: dict[str, list[Column]] = {}
    leaf = 0
    for position, field in enumerate(schema):
        for column in _walk(Column(field.name, position, (field.name,)), field.type, leaf):
            found.setdefault(column.name, []).append(column)
        leaf += _count_leaves(field.type)
    return found


class Export:
    """Collects buffers, each of which starts at a multiple of 8 bytes."""

    def __init__(self, start: int = 0) -> None:
        self.buffers: list[Any] = []
        self.end = start

    def add_column(self, column: Column | None, batch: Any) -> list[Any]:
        """Returns where the values start, and [nulls, offsets, size] for each level.

        The first two say where a byte for each item starts, and where the offsets do, or else they are -1. A
        column that the file lacks has no level.
        """
        import pyarrow as pa

        levels: list[list[int]] = []
        if column is None:
            return [0, levels]
        members = iter(column.members)
        array = batch.column(next(members))
        while True:
            kind = array.type
            if (shape := _tensor_shape(kind)) is not None:
                array = self._add_fixed_lists(array.storage, shape, levels)
            elif hasattr(kind, "storage_type"):
                array = array.storage
            elif pa.types.is_dictionary(kind):
                # pyarrow cannot pick values from a dictionary of string views, which Polars writes.
                is_view = _family(kind.value_type)[-1] == "view"
                array = (array.dictionary.cast(pa.large_binary()) if is_view else array.dictionary).take(
                    array.indices
                )
            elif pa.types.is_struct(kind):
                array = array.flatten()[kind.get_field_index(next(members))]
            elif pa.types.is_fixed_size_list(kind):
                array = self._add_fixed_lists(array, (kind.list_size,), levels)
            elif _family(kind)[-1] == "list":
                offsets = array.offsets.cast(pa.int64())
                levels.append([self._add_nulls(array), self._add_items(offsets, 8, len(offsets)), 0])
                array = array.values
            else:
                return [self._add_values(array, column, levels), levels]

    def _add_fixed_lists(self, array: Any, shape: tuple[int, ...], levels: list[list[int]]) -> Any:
        levels.append([self._add_nulls(array), -1, shape[0]])
        levels.extend([-1, -1, size] for size in shape[1:])
        return array.values.slice(array.offset * array.type.list_size)

    def _add_values(self, array: Any, column: Column, levels: list[list[int]]) -> int:
        import pyarrow as pa

        nulls = self._add_nulls(array)
        if len(array) == 0 or pa.types.is_null(array.type):
            levels.append([nulls, -1, 0])
            return 0
        if column.dtype in ("text", "bytes"):
            array = array.cast(pa.large_binary())
            levels.append([nulls, self._add_items(array, 8, len(array) + 1), 0])
            return self._add(array.buffers()[2] or b"")
        if column.dtype == "bool":
            array = array.cast(pa.uint8())
        size = array.type.bit_width // 8
        levels.append([nulls, -1, size])
        return self._add_items(array, size, len(array))

    def _add_nulls(self, array: Any) -> int:
        return self._add_items(array.is_null().cast("uint8"), 1, len(array)) if array.null_count else -1

    def _add_items(self, array: Any, size: int, count: int) -> int:
        return self._add(array.buffers()[1].slice(array.offset * size, count * size) if count else b"")

    def _add(self, buffer: Any) -> int:
        start = self.end
        self.buffers += [buffer, bytes(-len(buffer) % 8)]
        self.end += len(buffer) + -len(buffer) % 8
        return start
