"""Describes the fields of a sample, for `Loader.fields`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .._client import Session
from .._shared.batch import Sparse
from .._shared.field_forms import TIME_MAJOR, Form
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


def fields_of_batch(batch: Any, forms: Mapping[str, Form]) -> list[Field]:
    """`forms` says how the workers have stacked each field. It is empty for the result of a `collate`."""
    is_sequence = isinstance(batch, Iterable) and not (isinstance(batch, Mapping) or hasattr(batch, "shape"))
    columns = dict(enumerate(batch)) if is_sequence else fields_by_key(batch)
    time_major = {path for path, (form, _) in forms.items() if form == TIME_MAJOR}
    return [_describe_column(name, column, f"[{name!r}]" in time_major) for name, column in columns.items()]


def _describe_value(name: Any, value: Any) -> Field:
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return Field(name, dtype_name(value.dtype), tuple(value.shape))
    return _describe_column(name, [value], False)


def _describe_column(name: Any, column: Any, time_major: bool) -> Field:
    if isinstance(column, Sparse):
        return Field(name, "float32", column.shape[1:])
    if hasattr(column, "shape"):
        shape = (column.shape[0], *column.shape[2:]) if time_major else column.shape[1:]
        return Field(name, dtype_name(column.dtype), tuple(shape))
    kind = type(column[0]) if isinstance(column, list) and column else None
    return Field(name, kind.__name__, (None,)) if kind in (bytes, str) else Field(name, None, ())
