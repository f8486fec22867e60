"""The ops that a Loader applies to a field of each sample. It checks their arguments when it opens.

The geometry ops have the arguments, defaults and rounding of their namesakes in torchvision.
"""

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
    """One step that a Loader applies to a field of each sample. The functions of `stoker.ops` make one."""

    _options: dict[str, Any]


def _op(name: str, /, **options: Any) -> Op:
    return Op({"op": name, **options})


def _runs_in_python(options: dict[str, Any]) -> bool:
    """Returns the op's trait of that name, which is true of exactly the ops that carry a Python function."""
    return "fn" in options


def decode_image(mode: str = "RGB", exif: bool = False, draft: bool = False) -> Op:
    """Decodes the bytes of a JPEG, PNG, WebP, TIFF, BMP, GIF or PNM file to an image of shape (H, W, C).

    Args:
        mode: "RGB", "L" or "RGBA" give uint8 with 3, 1 or 4 channels, converted as in Pillow. "unchanged"
            keeps the file's channels, palette indices and 16-bit values, which suits masks.
        exif: Whether to turn the image upright by its EXIF orientation.
        draft: Whether a JPEG may be decoded smaller for its first resize. That is faster but changes pixels.
    """
    return _op("decode_image", mode=mode, exif=exif, draft=draft)


def decode_audio() -> Op:
    """Decodes the bytes of a WAV, AIFF, FLAC, Ogg or MP3 file to float32 of shape (frames, channels).

    It adds the field NAME_rate, the sample rate in hertz, and does not resample. A batch has a list of
    clips, unless `pad_sequence` follows.
    """
    return _op("decode_audio")


def decode_npy() -> Op:
    """Decodes the bytes of an .npy file to its array of numbers.

    A batch has a list of arrays, unless `reshape`, `pad_sequence` or a crop gives them one shape.
    """
    return _op("decode_npy")


def resize(
    size: _Size | None, interpolation: str = "bilinear", max_size: int | None = None, antialias: bool = True
) -> Op:
    """Resizes an image, as torchvision's `Resize` does.

    Args:
        size: (height, width), or one number for the shorter side, which keeps the aspect ratio.
        interpolation: "nearest", "bilinear" or "bicubic".
        max_size: A limit on the longer side, if `size` is one number. With `size=None`, that side's length.
        antialias: It must be true, because shrinking always antialiases, as in Pillow.
    """
    return _op("resize", size=size, interpolation=interpolation, max_size=max_size, antialias=antialias)


def center_crop(size: _Size) -> Op:
    """Crops the middle of an image, as torchvision's `CenterCrop` does.

    `size` is (height, width), or one number for a square. A smaller image is padded with zeros.
    """
    return _op("center_crop", size=size)


def random_crop(
    size: _Size,
    padding: _Size | None = None,
    pad_if_needed: bool = False,
    fill: float | Sequence[float] = 0,
    padding_mode: str = "constant",
) -> Op:
    """Pads an image if asked to, and crops it at a random position, as torchvision's `RandomCrop` does.

    Args:
        size: (height, width), or one number for a square.
        padding: Pixels to add first: one number, (left and right, top and bottom), or (left, top, right,
            bottom).
        pad_if_needed: Whether to pad an image that is smaller than `size`. Otherwise it is a bad sample.
        fill: The value of constant padding: one number, or one for each channel.
        padding_mode: "constant", "edge", "reflect" or "symmetric", as in `numpy.pad`.
    """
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
    """Crops a random part of an image and resizes it, as torchvision's `RandomResizedCrop` does.

    Args:
        size: The result's (height, width), or one number for a square.
        scale: The range of the crop's area, as a fraction of the image's.
        ratio: The range of the crop's width divided by its height.
        interpolation: "nearest", "bilinear" or "bicubic".
        antialias: It must be true, because shrinking always antialiases, as in Pillow.
    """
    return _op(
        "random_resized_crop",
        size=size,
        scale=scale,
        ratio=ratio,
        interpolation=interpolation,
        antialias=antialias,
    )


def random_flip(p: float = 0.5) -> Op:
    """Mirrors an image from left to right with probability `p`, as `RandomHorizontalFlip` does."""
    return _op("random_flip", p=p)


def normalize(mean: float | Sequence[float], std: float | Sequence[float]) -> Op:
    """Converts to float32 as `(x - mean) / std`, as torchvision's `ToTensor` and `Normalize` do together.

    Integers are first divided by their dtype's largest value, so give `mean` and `std` for the range 0..1.
    Each is one number, or one for each channel. The layout does not change: use `layout("CHW")` for that.
    """
    return _op("normalize", mean=mean, std=std)


def cast(dtype: Any) -> Op:
    """Converts values to another dtype without scaling them, as NumPy's `astype` does.

    `dtype` is a name such as "float16" or "bfloat16", or any framework's dtype. A float that is too large
    for an integer dtype saturates, and an integer wraps. Either gives a warning.
    """
    return _op("cast", dtype=_frameworks.dtype_name(dtype))


def quantize(scale: float, zero_point: int, dtype: Any = "int8") -> Op:
    """Converts to 8 bits as `round(x / scale) + zero_point`, with ties rounded to even.

    `dtype` is "int8" or "uint8", and results are clamped to its range.
    """
    return _op("quantize", scale=scale, zero_point=zero_point, dtype=_frameworks.dtype_name(dtype))


def layout(order: str) -> Op:
    """Puts an image's channels first, with the `order` "CHW", or last, with "HWC".

    Images start as HWC, and one of shape (H, W) gains a channel. Later ops keep the layout.
    """
    return _op("layout", order=order)


def reshape(shape: Sequence[int]) -> Op:
    """Gives each sample another shape with as many values. One dimension may be -1, as in NumPy.

    `shape` has no batch dimension. Later image ops take the result for (H, W, C).
    """
    return _op("reshape", shape=shape)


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
    return _op("pad_sequence", length=length, value=value, truncate=truncate, multiple=multiple)


def field(field: str | int) -> Op:
    """Names the source's field that a chain takes as its input. It must be the first op of the chain.

    Use it to rename a field, or to make several views of one: `{"view": [field("image"), decode_image()]}`.
    A field that is only the input of others is left out of the batch, unless it is given an empty chain.
    """
    return _op("field", field=str(field))


def follow(field: str | int, fill: float = 0) -> Op:
    """Repeats on a mask the crops, flips, padding and resizes that native ops gave another field.

    The mask must start with the size that `field` started with. It is resized to the nearest pixel, so its
    values are never blended, and constant padding gets the value `fill`.
    """
    return _op("follow", field=str(field), fill=fill)


def python(fn: Callable[[Any], Any]) -> Op:
    """Calls `fn` on the field's value in each sample, and uses what it returns.

    It runs in the workers, so `fn` must be picklable with cloudpickle. The global random generators are
    seeded for each call. A torchvision transform gets the Pillow image or tensor that it expects.
    """
    if not callable(fn):
        raise _errors.SpecError(f"python: fn must be callable, not {fn!r}")
    return _op("python", fn=fn)


def as_list() -> Op:
    """Makes the field a list in every batch, even where its samples have one shape. It must come last.

    It is a Python op, so the loader's workers run Python.
    """
    return _op("python", fn=_fields.as_list)
