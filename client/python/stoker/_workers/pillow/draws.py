"""Draws from torch's generator exactly as torchvision does, with one call into torch and no new tensor."""

import functools
import math
import sys
from typing import Any

import numpy as np


class Draws:
    """Draws numbers into tensors that it reuses, so only one thread may use an instance."""

    def __init__(self) -> None:
        torch = sys.modules["torch"]
        real, whole = np.zeros(1, np.float32), np.zeros(1, np.int64)
        self._real, self._whole = real.data, whole.data
        # A tensor that is made in inference mode cannot be changed outside it.
        with torch.inference_mode(False):
            self._real_tensor, self._whole_tensor = torch.from_numpy(real), torch.from_numpy(whole)
        self._torch: Any = torch

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        self._real_tensor.uniform_(low, high)
        return self._real[0]

    def below(self, end: int) -> int:
        self._whole_tensor.random_(0, end)
        return self._whole[0]

    def permutation(self, count: int) -> list[int]:
        return self._torch.randperm(count).tolist()  # type: ignore[no-any-return]

    def sides(self, area: float, low: float, high: float) -> tuple[int, int]:
        """Draws the logarithm of an aspect ratio, and returns the width and height that have this area."""
        ratio = math.exp(self.uniform(low, high))
        width, height = math.sqrt(area * ratio), math.sqrt(area / ratio)
        if abs(width % 1 - 0.5) < width * 1e-6 or abs(height % 1 - 0.5) < height * 1e-6:
            # So near to a tie, the last bits of torch's own exponential decide.
            ratio = self._real_tensor.exp().item()
            width, height = math.sqrt(area * ratio), math.sqrt(area / ratio)
        return round(width), round(height)


@functools.lru_cache(64)
def as_float32(probability: float) -> float:
    """Returns the value with which torch compares a draw."""
    return float(np.float32(probability))
