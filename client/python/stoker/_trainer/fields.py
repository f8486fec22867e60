"""Describes the fields of a sample, for `Loader.fields`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._client import Session
from .._shared.batch import Sparse
from .._shared.frameworks import dtype_name
from .._workers.fields import fields_by_key

_DTYPE_OF_KIND = {"bytes": "bytes", "bytes_list": "bytes", "text": "str"}


class Field(NamedTuple):
    """The name, dtype and shape of one field of a sample, without the batch's axis.

    None stands for a dtype or a size that varies. Bytes have the dtype "bytes", and text has "str".
    """

    name: Any
    dtype: str | None
    shape: tuple[int | None, ...]


def fields_of_native_queue(session: Session) -> list[Field]:
    return [
        Field(name, _DTYPE_OF_KIND.get(kind, dtype), tuple(None if size < 0 else size for size in shape))
        for name, dtype, shape, kind in session.fields
    ]


def fields_of_sample(sample: Any) -> list[Field]:
    return [_describe_value(name, value) for name, value in fields_by_key(sample).items()]


def fields_of_batch(batch: Any, time_major: bool) -> list[Field]:
    columns = batch.items() if isinstance(batch, Mapping) else enumerate(batch)
    return [_describe_column(name, column, time_major) for name, column in columns]


def _describe_value(name: Any, value: Any) -> Field:
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return Field(name, dtype_name(value.dtype), tuple(value.shape))
    return _describe_column(name, [value], False)


def _describe_column(name: Any, column: Any, time_major: bool) -> Field:
    if isinstance(column, Sparse):
        return Field(name, "float32", column.shape[1:])
    if hasattr(column, "shape"):
        # The batch has one row, so the axis of size 1 shows whether the field is time-major.
        is_time_major = time_major and column.shape[0] != 1 and column.shape[1:2] == (1,)
        shape = (column.shape[0], *column.shape[2:]) if is_time_major else column.shape[1:]
        return Field(name, dtype_name(column.dtype), tuple(shape))
    kind = type(column[0]) if isinstance(column, list) and column else None
    return Field(name, kind.__name__, (None,)) if kind in (bytes, str) else Field(name, None, ())
