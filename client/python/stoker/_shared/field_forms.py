"""Keeps the form of each field the same from batch to batch, or else says that it has changed."""

from collections.abc import Mapping
from typing import Any

from .errors import Warnings

Form = tuple[str, str | None]
"""How a field comes in a batch: one of the four names below, and its dtype if it is numeric."""

STACKED = "one tensor"
TIME_MAJOR = "one time-major tensor"
ARRAYS = "a list of tensors"
OBJECTS = "a list of Python objects"


class FieldForms:
    """Remembers each field's form, by its path in a sample, such as "['audio']".

    It runs in the trainer and sees the batches in order, so its results do not depend on workers or timing.
    """

    def __init__(self, warnings: Warnings) -> None:
        self._warnings = warnings
        self._known: dict[str, Form] = {}

    def learn(self, forms: Mapping[str, Form], contents: Any, step: int) -> None:
        """Records the forms of the stream's next batch, and warns of those that have changed."""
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
        """Returns the contents, with a list instead of each tensor whose field has been a list before."""
        if forms == self._known:
            return contents
        fields = dict(contents) if isinstance(contents, dict) else dict(enumerate(contents))
        for path, name in _paths(contents).items():
            if path in forms and self._known.get(path, forms[path])[0] == ARRAYS:
                column = fields[name]
                if forms[path][0] == STACKED:
                    fields[name] = [column[row, ...] for row in range(column.shape[0])]
                elif forms[path][0] == TIME_MAJOR:
                    fields[name] = [column[:, row] for row in range(column.shape[1])]
        return fields if isinstance(contents, dict) else tuple(fields.values())


def _paths(contents: Any) -> dict[str, Any]:
    """Returns the names of the top-level fields, by their paths."""
    names = contents if isinstance(contents, dict) else range(len(contents))
    return {f"[{name!r}]": name for name in names}


def _changed_form(path: str, before: str, now: str, step: int) -> str:
    change = f"sample{path} comes as {now} in the batch of step {step}, but came as {before} before"
    if OBJECTS in (before, now):
        return f"{change}: give it a value of one type in every sample, and NaN in the place of None"
    return (
        f"{change}, because its samples differ in shape in some batches only. End its field's ops with "
        "ops.as_list() to get a list in every batch, or with ops.pad_sequence() or a resize to get a tensor"
    )
