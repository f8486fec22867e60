"""Counts how many numbers some code draws from the global random generators."""

import random
from typing import Any

import numpy as np

from ..libraries import imported

TWISTER_WORDS = 624
"""Each generator is a Mersenne Twister, whose index goes round this many words."""
_TORCH_INDEX = slice(16, 24)
"""The bytes of torch's state that hold that index."""


def generator_indices() -> tuple[int, int, int]:
    """Returns the index of Python's, NumPy's and torch's generator."""
    numpy: Any = np.random.get_state(legacy=False)
    torch = imported("torch")
    of_torch = int.from_bytes(torch.get_rng_state().numpy()[_TORCH_INDEX].tobytes(), "little") if torch else 0
    return random.getstate()[1][-1], numpy["state"].get("pos", 0), of_torch


def words_drawn_since(indices: tuple[int, int, int]) -> list[int]:
    """Returns how many 32-bit words each generator has given, modulo the size of its state.

    The count is 0 only if the generator's index has not changed.
    """
    return [
        0 if now == then else ((now - then) % TWISTER_WORDS or TWISTER_WORDS)
        for now, then in zip(generator_indices(), indices, strict=True)
    ]
