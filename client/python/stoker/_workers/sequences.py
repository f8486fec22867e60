"""Padding a Python batch's sequences to their longest, and turning them time-major."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._shared.errors import Error, SpecError
from .fields import FieldOps, name_in


class Sequences:
    """`known` are the fields that are sequences whatever their ops."""

    def __init__(self, chains: list[FieldOps], time_major: bool, known: Sequence[str]) -> None:
        self._chains = chains
        self._time_major = time_major
        self._known = known

    def check(self, samples: list[Any], mark: Callable[[int], str]) -> None:
        """Raises Error unless the padded fields agree in their other dimensions, as mono and stereo do not.

        `mark` blames a row, and gives its name.
        """
        for chain in self._chains:
            if not chain.ends_padded:
                continue
            first = samples[0]
            name = name_in(range(len(first)) if isinstance(first, tuple) else first, chain.field)
            for row, sample in enumerate(samples):
                if sample[name].shape[1:] != first[name].shape[1:]:
                    other = mark(0)
                    mark(row)
                    raise Error(
                        f'its "{chain.field}" has the shape {sample[name].shape}, but that of {other} in the '
                        f"same batch has {first[name].shape}, and pad_sequence pads only the first "
                        "dimension. Make the others agree before it: for mono and stereo clips, with "
                        "ops.python(lambda clip: clip.mean(1, keepdims=True))"
                    )

    def pad(self, samples: list[Any]) -> list[Any]:
        """The samples are dicts or tuples that the ops have made."""
        for chain in self._chains:
            if chain.padding is None or chain.padding["length"] is not None:
                continue
            rows = [dict(enumerate(sample)) if isinstance(sample, tuple) else sample for sample in samples]
            name = name_in(rows[0], chain.field)
            multiple = chain.padding["multiple"]
            length = -(-max(len(row[name]) for row in rows) // multiple) * multiple
            for row in rows:
                array = row[name]
                row[name] = np.full((length, *array.shape[1:]), chain.padding["value"], array.dtype)
                row[name][: len(array)] = array
            samples = [tuple(row.values()) for row in rows] if isinstance(samples[0], tuple) else rows
        return samples

    def time_major(self, sample: Any) -> set[Any]:
        """The fields of such a sample whose time is to come before the rows."""
        if not self._time_major:
            return set()
        fields = dict(enumerate(sample)) if isinstance(sample, tuple) else sample
        images = {"image", *(name_in(fields, chain.field) for chain in self._chains if chain.is_image)}
        names = {
            name
            for name, value in fields.items()
            if name in self._known or (getattr(value, "ndim", 0) >= 2 and name not in images)
        }
        names.update(name_in(fields, chain.field) for chain in self._chains if chain.padding)
        if not names:
            raise SpecError("time_major finds no sequence among the fields: give one pad_sequence")
        return names
