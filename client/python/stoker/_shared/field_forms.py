"""Keeps the form of each field the same from batch to batch, or else says that it has changed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .errors import Warnings

Form = tuple[str, str | None]
"""How a batch has a field: as STACKED, TIME_MAJOR, ARRAYS or OBJECTS; and with which dtype, if numeric."""

STACKED = "one tensor"
TIME_MAJOR = "one time-major tensor"
ARRAYS = "a list of tensors"
OBJECTS = "a list of Python objects"


class FieldForms:
    """It sees the batches in the stream's order, so nothing here depends on the workers or on timing.

    Fields go by their paths in a sample, such as "['audio']".
    """

    def __init__(self, warnings: Warnings) -> None:
        self._warnings = warnings
        self._known: dict[str, Form] = {}

    def learn(self, forms: Mapping[str, Form], contents: Any, step: int) -> None:
        """Notes the forms of the stream's next batch."""
        if forms == self._known:
            return
        for path, (form, dtype) in forms.items():
            known, known_dtype = self._known.get(path, (form, dtype))
            if known == ARRAYS and form in (STACKED, TIME_MAJOR) and path in _paths(contents):
                form = ARRAYS
            self._known[path] = (form, dtype or known_dtype)
            if form != known:
                self._warnings.log((path, "form"), _changed_form(path, known, form, step))
            elif dtype and known_dtype and dtype != known_dtype:
                self._warnings.log(
                    (path, "dtype"),
                    f"sample{path} is {dtype} in the batch of step {step}, but was {known_dtype} before: "
                    "give it one dtype in every sample, as ops.cast does",
                )

    def apply(self, forms: Mapping[str, Form], contents: Any) -> Any:
        """The contents, with a list for each field that has been a list before."""
        if forms == self._known:
            return contents
        fields = dict(contents) if isinstance(contents, dict) else dict(enumerate(contents))
        for path, name in _paths(contents).items():
            if path not in forms or self._known.get(path, forms[path])[0] != ARRAYS:
                continue
            column = fields[name]
            if forms[path][0] == STACKED:
                fields[name] = [column[row, ...] for row in range(column.shape[0])]
            elif forms[path][0] == TIME_MAJOR:
                fields[name] = [column[:, row] for row in range(column.shape[1])]
        return fields if isinstance(contents, dict) else tuple(fields.values())


def _paths(contents: Any) -> dict[str, Any]:
    """The names of the top-level fields, by their paths."""
    return {
        f"[{name!r}]": name for name in (contents if isinstance(contents, dict) else range(len(contents)))
    }


def _changed_form(path: str, before: str, now: str, step: int) -> str:
    change = f"sample{path} comes as {now} in the batch of step {step}, but came as {before} before"
    if OBJECTS in (before, now):
        return f"{change}: give it a value of one type in every sample, and NaN in the place of None"
    return (
        f"{change}, because its samples differ in shape in some batches only. End its field's ops with "
        "ops.as_list() to get a list in every batch, or with ops.pad_sequence() or a resize to get a tensor"
    )
