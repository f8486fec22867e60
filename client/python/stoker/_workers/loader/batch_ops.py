"""Runs a Loader's batch_ops in a Python worker, on the batch that the Collator has put in the slot."""

from typing import Any

import numpy as np

from ..._shared.errors import SpecError
from ..._shared.wire import Placeholder, Slot
from ..._worker import BatchOps
from ..fields import fields_by_key, fields_of
from ..seeding.global_generators import GlobalGenerators


class BatchOpRunner:
    """Runs batch_ops. Native ops change the slot in place, and Python functions get copies to keep."""

    def __init__(self, ops: list[dict[str, Any]]) -> None:
        self._functions = [op.get("fn") for op in ops]
        self.native = BatchOps([{**op, "fn": None} if "fn" in op else op for op in ops])
        self.in_python = any(function is not None for function in self._functions)
        self._generators = GlobalGenerators() if self.in_python else None

    def apply(self, batch: Any, slot: Slot) -> Any:
        for index, function in enumerate(self._functions):
            slot.ticket.unmark()
            key = BatchOps.key_of(index, slot.ticket.key(0))
            if function is None or self._generators is None:
                batch = self._apply_native(index, batch, slot, key)
            else:
                self._generators.seeder.seed(key)
                batch = _checked(function(_copied_out(batch, slot)))
        return batch

    def _apply_native(self, index: int, batch: Any, slot: Slot, key: int) -> Any:
        # A Python function may have returned an array that it keeps, or one that has gaps.
        fields = {
            name: np.array(value, order="C") if isinstance(value, np.ndarray) else value
            for name, value in fields_by_key(batch).items()
        }
        named = {name if isinstance(name, str) else str(name): value for name, value in fields.items()}
        arrays = {name: _stacked_array(value, slot) for name, value in named.items()}
        bfloat16 = {
            name for name, value in named.items() if isinstance(value, Placeholder) and value.is_bfloat16
        }
        self.native.apply(index, arrays, bfloat16, key)
        return tuple(fields.values()) if isinstance(batch, tuple) else fields


def _stacked_array(value: Any, slot: Slot) -> Any:
    """Returns the array of a stacked field, and None for any other field."""
    if isinstance(value, Placeholder):
        return slot.view(value)
    return value if isinstance(value, np.ndarray) else None


def _checked(result: Any) -> Any:
    if result is None:
        raise SpecError("batch_ops: a Python function returned None, but it must return the batch")
    return fields_of(result)


def _copied_out(value: Any, slot: Slot) -> Any:
    if isinstance(value, Placeholder):
        if value.is_bfloat16:
            raise SpecError(
                "batch_ops: a Python function cannot take bfloat16, which NumPy lacks: use float32"
            )
        return slot.view(value).copy()
    if isinstance(value, dict):
        return {key: _copied_out(item, slot) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_copied_out(item, slot) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value
