"""The steps that make a field. A Loader checks their arguments when it opens.

The geometry ops have the arguments, defaults and rounding of their namesakes in torchvision.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ._shared import errors as _errors
from ._shared import frameworks as _frameworks
from ._workers import fields as _fields

__all__ = [
    "Op",
    "as_list",
    "cast",
    "center_crop",
    "decode_audio",
    "decode_image",
    "decode_npy",
    "field",
    "follow",
    "layout",
    "normalize",
    "pad_sequence",
    "python",
    "quantize",
    "random_crop",
    "random_flip",
    "random_resized_crop",
    "reshape",
    "resize",
]

_Size = int | Sequence[int]


@dataclass(frozen=True)
class Op:
    """One step in the making of a field. Only this module's functions make one."""

    _options: dict[str, Any]


def _op(name: str, /, **options: Any) -> Op:
    return Op({"op": name, **options})


def decode_image(mode: str = "RGB", exif: bool = False, draft: bool = False) -> Op:
    """An image file's bytes to (H, W, C). `mode` may also be "L", "RGBA" or "unchanged".

    With `draft`, a JPEG may be decoded smaller for its first resize, which is quicker and changes pixels.
    """
    return _op("decode_image", mode=mode, exif=exif, draft=draft)


def decode_audio() -> Op:
    """WAV, AIFF, FLAC, Ogg or MP3 to float32 (frames, channels). It adds the field NAME_rate, in hertz."""
    return _op("decode_audio")


def decode_npy() -> Op:
    """An .npy file's bytes to its array."""
    return _op("decode_npy")


def resize(
    size: _Size | None, interpolation: str = "bilinear", max_size: int | None = None, antialias: bool = True
) -> Op:
    """To (height, width); or, with one number, so that the shorter edge has that length."""
    return _op("resize", size=size, interpolation=interpolation, max_size=max_size, antialias=antialias)


def center_crop(size: _Size) -> Op:
    return _op("center_crop", size=size)


def random_crop(
    size: _Size,
    padding: _Size | None = None,
    pad_if_needed: bool = False,
    fill: float | Sequence[float] = 0,
    padding_mode: str = "constant",
) -> Op:
    return _op(
        "random_crop",
        size=size,
        padding=padding,
        pad_if_needed=pad_if_needed,
        fill=fill,
        padding_mode=padding_mode,
    )


def random_resized_crop(
    size: _Size,
    scale: Sequence[float] = (0.08, 1.0),
    ratio: Sequence[float] = (3 / 4, 4 / 3),
    interpolation: str = "bilinear",
    antialias: bool = True,
) -> Op:
    return _op(
        "random_resized_crop",
        size=size,
        scale=scale,
        ratio=ratio,
        interpolation=interpolation,
        antialias=antialias,
    )


def random_flip(p: float = 0.5) -> Op:
    """Left to right."""
    return _op("random_flip", p=p)


def normalize(mean: float | Sequence[float], std: float | Sequence[float]) -> Op:
    """To float32. Integer images are first scaled to 0..1."""
    return _op("normalize", mean=mean, std=std)


def cast(dtype: Any) -> Op:
    """`dtype` is a name such as "float16" or "bfloat16", or any framework's dtype."""
    return _op("cast", dtype=_frameworks.dtype_name(dtype))


def quantize(scale: float, zero_point: int, dtype: Any = "int8") -> Op:
    """To round(x / scale) + zero_point, with ties to even, held within "int8" or "uint8"."""
    return _op("quantize", scale=scale, zero_point=zero_point, dtype=_frameworks.dtype_name(dtype))


def layout(order: str) -> Op:
    """To "CHW" or "HWC". Images start as HWC."""
    return _op("layout", order=order)


def reshape(shape: Sequence[int]) -> Op:
    """One dimension may be -1."""
    return _op("reshape", shape=shape)


def pad_sequence(
    length: int | None = None, value: float = 0, truncate: bool = False, multiple: int = 1
) -> Op:
    """Pads the first dimension to `length`, or else to the batch's longest, rounded up to a `multiple`.

    It adds the field NAME_length. A longer sample is cut with `truncate`, and is otherwise a bad one.
    """
    return _op("pad_sequence", length=length, value=value, truncate=truncate, multiple=multiple)


def field(field: str | int) -> Op:
    """First in a chain, names the field that the chain takes as its input."""
    return _op("field", field=str(field))


def follow(field: str | int, fill: float = 0) -> Op:
    """Crops, flips and resizes a mask as that field was, to the nearest pixel. Padding gets `fill`."""
    return _op("follow", field=str(field), fill=fill)


def python(fn: Callable[[Any], Any]) -> Op:
    """Calls `fn` on one sample's field, in the workers, with the global generators seeded for it.

    A torchvision transform gets the Pillow image or tensor that it takes, in the place of an array.
    """
    if not callable(fn):
        raise _errors.SpecError(f"python: fn must be callable, not {fn!r}")
    return _op("python", fn=fn)


def as_list() -> Op:
    """Last in a chain, makes the field a list in every batch, even where its samples have one shape.

    It is a Python op.
    """
    return _op("python", fn=_fields.as_list)
