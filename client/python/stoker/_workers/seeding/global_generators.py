"""Finds the states of the global random generators, for the native Seeder to write."""

import ctypes
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._shared.iterables.draw_counts import TWISTER_WORDS
from ..._worker import Seeder
from .albumentations import next_seed


def _words_at(address: int) -> list[int]:
    """Reads what should be the state of a Mersenne Twister: its words, and its index among them."""
    return list((ctypes.c_uint32 * (TWISTER_WORDS + 1)).from_address(address))


class GlobalGenerators:
    """Makes `seeder`, and keeps alive the generators that it points into."""

    def __init__(self) -> None:
        self._has_torch = "torch" in sys.modules
        self._python: Any = random.random.__self__  # type: ignore[attr-defined]
        self._numpy: Any = vars(np.random)["get_bit_generator"]()
        others: list[Callable[[int], Any]] = [next_seed.append]

        # A generator that is not laid out as expected is seeded the slow way.
        python = id(self._python) + object.__basicsize__
        *words, index = self._python.getstate()[1]
        if _words_at(python) != [index, *words]:
            python = 0
            others.append(random.seed)

        numpy = self._numpy.ctypes.state_address
        state = self._numpy.state["state"]
        is_twister = isinstance(self._numpy, np.random.MT19937)
        if not is_twister or _words_at(numpy) != [*state["key"], state["pos"]]:
            numpy = 0
            others.append(np.random.seed)

        if self._has_torch:
            others.append(sys.modules["torch"].default_generator.manual_seed)
        self.seeder = Seeder(python, numpy, self._forget_variates, others)

    def updated(self) -> "GlobalGenerators":
        """Returns this object, or a new one if torch has been imported since this one was made."""
        return self if self._has_torch == ("torch" in sys.modules) else GlobalGenerators()

    def _forget_variates(self) -> None:
        """Drops the normal variate that each generator keeps for its next call after drawing a pair."""
        self._python.gauss_next = None
        np.random.seed(0)
