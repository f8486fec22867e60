"""The ops that change a tensor's values, dtype or shape."""

from collections.abc import Sequence
from typing import Any

from .._shared.frameworks import dtype_name
from ._op import Op, make_op


def one_hot(num_classes: int | None = None, label_smoothing: float = 0) -> Op:
    """Turns a class index into float32 scores of shape (num_classes,).

    A label that has such scores keeps them. `label_smoothing` is the fraction of the scores that is spread
    evenly over all classes.
    """
    return make_op("one_hot", num_classes=num_classes, label_smoothing=label_smoothing)


def normalize(mean: float | Sequence[float], std: float | Sequence[float]) -> Op:
    """Converts to float32 as `(x - mean) / std`, as torchvision's `ToTensor` and `Normalize` do together.

    Integers are first divided by their dtype's largest value, so give `mean` and `std` for the range 0..1.
    Each is one number, or one for each channel. The layout does not change: use `layout("CHW")` for that.
    """
    return make_op("normalize", mean=mean, std=std)


def cast(dtype: Any) -> Op:
    """Converts values to another dtype without scaling them, as NumPy's `astype` does.

    `dtype` is a name such as "float16" or "bfloat16", or any framework's dtype. A float that is too large
    for an integer dtype saturates, and an integer wraps. Either gives a warning.
    """
    return make_op("cast", dtype=dtype_name(dtype))


def quantize(scale: float, zero_point: int, dtype: Any = "int8") -> Op:
    """Converts to 8 bits as `round(x / scale) + zero_point`, with ties rounded to even.

    `dtype` is "int8" or "uint8", and results are clamped to its range.
    """
    return make_op("quantize", scale=scale, zero_point=zero_point, dtype=dtype_name(dtype))


def layout(order: str) -> Op:
    """Puts an image's channels first, with the `order` "CHW", or last, with "HWC".

    Images start as HWC, and one of shape (H, W) gains a channel. Later ops keep the layout.
    A clip starts as "THWC", and may become "TCHW" or "CTHW".
    """
    return make_op("layout", order=order)


def reshape(shape: Sequence[int]) -> Op:
    """Gives each sample another shape with as many values. One dimension may be -1, as in NumPy.

    `shape` has no batch dimension. Later image ops take the result for (H, W, C).
    """
    return make_op("reshape", shape=shape)


def pad_sequence(
    length: int | None = None, value: float = 0, truncate: bool = False, multiple: int = 1
) -> Op:
    """Pads the first dimension so that samples stack, and adds the field NAME_length with their true lengths.

    Args:
        length: The length to pad to. By default it is the batch's longest, and the op must then come last.
        value: The value of the padding. An integer dtype must hold it exactly.
        truncate: Whether to cut a sample that is longer than `length`. Otherwise it is a bad sample.
        multiple: The padded length is rounded up to a multiple of this.
    """
    return make_op("pad_sequence", length=length, value=value, truncate=truncate, multiple=multiple)
