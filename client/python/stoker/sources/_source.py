"""What a source is, and how the functions of this package prepare its options."""

import os
from collections.abc import Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Any

from .._shared.errors import SpecError
from .._shared.frameworks import dtype_name

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths = PathLike | Sequence[PathLike]
"""A path, a glob, a brace range such as "train-{000..127}.tar", or a list of those."""
Fields = Sequence[str] | Mapping[str, str] | None
Missing = str | Mapping[str, Any] | None


@dataclass(frozen=True)
class Source:
    """A dataset that a Loader can read. The functions of `stoker.sources` make one."""

    _options: dict[str, Any]


def native_options(source: Any, refusal: str) -> dict[str, Any]:
    """Returns a native source's options. For anything else it raises SpecError with the text `refusal`."""
    if not isinstance(source, Source) or source._options["kind"] == "python":
        raise SpecError(refusal)
    return source._options


def dtype_names(dtypes: Any) -> Any:
    """Returns the option `dtypes` with each dtype's name. An invalid value is refused at the open."""
    if not isinstance(dtypes, Mapping):
        return dtypes
    return {name: "str" if dtype is str else dtype_name(dtype) for name, dtype in dtypes.items()}


def listed(values: Any) -> Any:
    """Turns an array, a set or an iterator into a list, which can be read again and needs no framework."""
    if hasattr(values, "tolist"):
        return values.tolist()
    if isinstance(values, AbstractSet):
        # A set's own order may differ between processes.
        return sorted(values, key=lambda value: (type(value).__name__, value))
    return list(values) if isinstance(values, Iterator) else values
