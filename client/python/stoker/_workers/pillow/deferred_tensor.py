"""A tensor that an image and a table describe. Its values are written only when they are needed."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ..._worker import Pixels


class ValueTable(NamedTuple):
    """Describes the tensors that some transforms make of images of one mode."""

    entries: bytes
    dtype: Any
    tensor_class: type
    interleaved: bool
    """Whether a pixel's values are neighbours in memory. That decides the order of later random draws."""
    normalization: tuple[list[float], list[float]] | None = None
    """The means and deviations from which the entries can be computed, which is quicker than looking up."""


class DeferredTensor:
    """A tensor that is not made yet. The user's code never sees one."""

    __slots__ = ("dtype", "pixels", "shape", "table")

    def __init__(self, pixels: Pixels, table: ValueTable) -> None:
        self.pixels = pixels
        self.table = table
        self.dtype = table.dtype
        self.shape = (pixels.bands, *pixels.size[::-1])

    def _write(self, address: int, size: int, interleaved: bool, bypass_cache: bool) -> None:
        if self.table.normalization and not interleaved:
            self.pixels.write_normalized(*self.table.normalization, address, size, bypass_cache)
        else:
            self.pixels.write_tensor(self.table.entries, address, size, interleaved, bypass_cache)

    def write_row(self, address: int, size: int) -> None:
        """Writes the values in row-major order to memory of this size, which will not be read soon."""
        self._write(address, size, interleaved=False, bypass_cache=True)

    def make(self) -> Any:
        bands, height, width = self.shape
        torch, table = sys.modules["torch"], self.table
        strides = (1, width * bands, bands) if table.interleaved else (height * width, width, 1)
        tensor = torch.empty_strided(self.shape, strides, dtype=self.dtype, device="cpu")
        self._write(tensor.data_ptr(), tensor.nbytes, table.interleaved, bypass_cache=False)
        return tensor if table.tensor_class is torch.Tensor else tensor.as_subclass(table.tensor_class)


def materialized(value: Any) -> Any:
    """Returns the tensor of a DeferredTensor, and any other value as it is."""
    return value.make() if type(value) is DeferredTensor else value
