"""Turns the contents of a slot into the batch that the user gets."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._client import Assembler, BatchData, Session
from .._shared.batch import Batch, BatchInfo, Sparse, TupleBatch
from .._shared.batch_attributes import attach_info
from .._shared.errors import SpecError, Warnings
from .._shared.field_forms import FieldForms
from .._shared.frameworks import Convert, to_numpy, to_torch
from .python_queue import PythonQueue

Assemble = Callable[[BatchData], Any]


def _select(output: Sequence[Any], fields: Mapping[Any, Any]) -> list[Any]:
    for name in output:
        if name not in fields:
            raise SpecError(f"output: there is no field {name!r}; name {' or '.join(map(repr, fields))}")
    return [fields[name] for name in output]


def _conversion(
    convert: Convert, bfloat16: bool, shape: tuple[int, ...], kind: str, field: str
) -> Callable[[Any], Any] | None:
    """Returns the function that converts a field's value for the user, or None if it needs no conversion."""

    def sparse(parts: list[Any]) -> Sparse:
        indptr, indices, data = (convert(part, False) for part in parts)
        return Sparse(indptr, indices, data, (len(parts[0]) - 1, shape[0]))

    if kind == "sparse":
        return sparse
    if kind in ("bytes", "bytes_list", "text") or (convert is to_numpy and not bfloat16):
        return None
    if kind == "ragged":
        return lambda rows: [convert(row, bfloat16, field) for row in rows]
    if convert is to_torch and not bfloat16:
        # from_numpy is written in C++, so making the batch runs no Python code.
        return sys.modules["torch"].from_numpy  # type: ignore[no-any-return]
    return lambda array: convert(array, bfloat16, field)


def native_assembler(session: Session, convert: Convert, output: Sequence[str] | None) -> Assemble:
    """Returns the function that makes a Batch of a native queue's data, or a TupleBatch of `output`."""
    names = [name for name, _, _, _ in session.fields]
    chosen = None if output is None else _select(output, {name: index for index, name in enumerate(names)})
    # A loader may give tens of thousands of batches a second, so fields with no conversion are left out.
    conversions = [
        (index, conversion)
        for index, (name, dtype, shape, kind) in enumerate(session.fields)
        if (chosen is None or index in chosen)
        and (conversion := _conversion(convert, dtype == "bfloat16", shape, kind, f'the field "{name}"'))
    ]

    return Assembler(Batch if chosen is None else TupleBatch, names, chosen, conversions)


class PythonAssembler:
    """Assembles the batches of a LoaderJob. With `lanes`, a batch may have fewer rows than its ticket."""

    def __init__(
        self,
        queue: PythonQueue[Any],
        convert: Convert,
        output: Sequence[Any] | None,
        lanes: bool,
        padded: bool,
    ) -> None:
        self._queue = queue
        self._convert = convert
        self._output = output
        self._lanes = lanes
        self._padded = padded
        self.warnings = Warnings()
        self._forms = FieldForms(self.warnings)
        self._fetched: list[BatchData] = []

    def note_fetched(self, data: BatchData) -> None:
        """Marks a batch of `Loader.fetch`, which is outside the stream and must not decide later forms."""
        self._fetched.append(data)

    def __call__(self, data: BatchData) -> Any:
        return self.finish((data, self.unpack(data)))

    def unpack(self, data: BatchData) -> Any:
        """Returns LoaderJob's answer, whose arrays have been converted to the framework's tensors."""
        return self._queue.unpack(data, self._convert)

    def finish(self, unpacked: tuple[BatchData, Any]) -> Any:
        """Makes the user's batch from a BatchData and what `unpack` has returned for it."""
        data, (contents, rows, forms, warnings, _) = unpacked
        self.warnings.log_all(warnings)
        if data in self._fetched:
            self._fetched.remove(data)
        else:
            self._forms.learn(forms, contents, data.step)
        contents = self._forms.apply(forms, contents)
        if self._output is not None:
            fields = contents if isinstance(contents, Mapping) else dict(enumerate(contents))
            contents = tuple(_select(self._output, fields))
        if not self._lanes:
            return attach_info(contents, data)
        ids = data.ids()
        positions = np.arange(len(ids) if self._padded else rows)
        return attach_info(
            contents, BatchInfo(data.epoch, data.step, ids[positions % rows], positions < rows)
        )
