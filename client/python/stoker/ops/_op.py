"""What an op is, and how the functions of this package make one."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._shared.errors import SpecError

Size = int | Sequence[int]
Numbers = float | Sequence[float]
Name = str | int
"""A field's name, or its position in a sample that is a tuple."""


@dataclass(frozen=True)
class Op:
    """One step that a Loader applies to a field of each sample. The functions of `stoker.ops` make one."""

    _options: dict[str, Any]


def make_op(name: str, /, **options: Any) -> Op:
    # torchvision's InterpolationMode and AutoAugmentPolicy have the names of the choices as their values.
    plain = {key: value.value if isinstance(value, enum.Enum) else value for key, value in options.items()}
    return Op({"op": name, **plain})


def options_of(ops: Any, owner: str) -> list[dict[str, Any]]:
    """Returns the options of a list of ops, or of one op. `owner` is what an error calls the list."""
    chain = list(ops) if isinstance(ops, list | tuple) else [ops]
    for op in chain:
        if not isinstance(op, Op):
            raise SpecError(f"{owner}: {op!r} is not an op; wrap a function in ops.python")
    return [op._options for op in chain]


def runs_in_python(options: dict[str, Any]) -> bool:
    """Returns the op's trait of that name, which is true of exactly the ops that carry a Python function."""
    return "fn" in options
