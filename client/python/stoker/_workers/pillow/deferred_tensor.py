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


class DeferredTensor:
    """A tensor that is not made yet. The user's code never sees one."""

    __slots__ = ("dtype", "pixels", "shape", "table")

    def __init__(self, pixels: Pixels, table: ValueTable) -> None:
        self.pixels = pixels
        self.table = table
        self.dtype = table.dtype
        self.shape = (pixels.bands, *pixels.size[::-1])

    def write_row(self, address: int, size: int) -> None:
        """Writes the values in row-major order to memory of this size, which will not be read soon."""
        self.pixels.write_tensor(self.table.entries, address, size, False, True)

    def make(self) -> Any:
        bands, height, width = shape = self.shape
        entries, dtype, tensor_class, interleaved = self.table
        strides = (1, width * bands, bands) if interleaved else (height * width, width, 1)
        torch = sys.modules["torch"]
        tensor = torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
        self.pixels.write_tensor(entries, tensor.data_ptr(), tensor.nbytes, interleaved, False)
        return tensor if tensor_class is torch.Tensor else tensor.as_subclass(tensor_class)


def made(value: Any) -> Any:
    """Returns the tensor of a DeferredTensor, and any other value as it is."""
    return value.make() if type(value) is DeferredTensor else value
