"""The ops that move an image's pixels."""

from collections.abc import Sequence

from .._shared.non_default_options import non_default_options
from ._op import Numbers, Op, Size, make_op


def resize(
    size: Size | None,
    interpolation: str = "bilinear",
    max_size: int | None = None,
    antialias: bool = True,
    exact: bool = False,
) -> Op:
    """Resizes an image, as torchvision's `Resize` does.

    Args:
        size: (height, width), or one number for the shorter side, which keeps the aspect ratio.
        interpolation: "nearest", "bilinear", "bicubic", "box", "hamming" or "lanczos".
        max_size: A limit on the longer side, if `size` is one number. With `size=None`, that side's length.
        antialias: Whether shrinking averages all pixels, as Pillow does. Otherwise it works as in torch.
        exact: Whether to give exactly Pillow's pixels, which is slower. Otherwise they may be 2 levels off.
    """
    added = non_default_options(resize, exact=exact)
    return make_op(
        "resize", size=size, interpolation=interpolation, max_size=max_size, antialias=antialias, **added
    )


def scale_jitter(
    target_size: Size,
    scale_range: Sequence[float] = (0.1, 2.0),
    interpolation: str = "bilinear",
    antialias: bool = True,
    exact: bool = False,
) -> Op:
    """Resizes an image to fit `target_size`, times a random factor, as torchvision's `ScaleJitter` does.

    A batch has a list of images, unless a crop follows.

    Args:
        target_size: One number for a square, or as in torchvision the width and then the height.
        scale_range: The range of the factor.
        interpolation, antialias, exact: They are those of `resize`.
    """
    return make_op(
        "scale_jitter",
        target_size=target_size,
        scale_range=scale_range,
        interpolation=interpolation,
        antialias=antialias,
        exact=exact,
    )


def center_crop(size: Size) -> Op:
    """Crops the middle of an image, as torchvision's `CenterCrop` does.

    `size` is (height, width), or one number for a square. A smaller image is padded with zeros.
    """
    return make_op("center_crop", size=size)


def random_crop(
    size: Size,
    padding: Size | None = None,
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
    return make_op(
        "random_crop",
        size=size,
        padding=padding,
        pad_if_needed=pad_if_needed,
        fill=fill,
        padding_mode=padding_mode,
    )


def random_resized_crop(
    size: Size,
    scale: Sequence[float] = (0.08, 1.0),
    ratio: Sequence[float] = (3 / 4, 4 / 3),
    interpolation: str = "bilinear",
    antialias: bool = True,
    exact: bool = False,
) -> Op:
    """Crops a random part of an image and resizes it, as torchvision's `RandomResizedCrop` does.

    Args:
        size: The result's (height, width), or one number for a square.
        scale: The range of the crop's area, as a fraction of the image's.
        ratio: The range of the crop's width divided by its height.
        interpolation, antialias, exact: They are those of `resize`.
    """
    return make_op(
        "random_resized_crop",
        size=size,
        scale=scale,
        ratio=ratio,
        interpolation=interpolation,
        antialias=antialias,
        **non_default_options(random_resized_crop, exact=exact),
    )


def random_flip(p: float = 0.5) -> Op:
    """Mirrors an image from left to right with probability `p`, as `RandomHorizontalFlip` does."""
    return make_op("random_flip", p=p)


def random_vertical_flip(p: float = 0.5) -> Op:
    """Mirrors an image from top to bottom with probability `p`, as `RandomVerticalFlip` does."""
    return make_op("random_vertical_flip", p=p)


def pad(padding: Size, fill: Numbers = 0, padding_mode: str = "constant") -> Op:
    """Adds pixels at an image's sides, as torchvision's `Pad` does. Negative padding cuts them off.

    The arguments are those of `random_crop`.
    """
    return make_op("pad", padding=padding, fill=fill, padding_mode=padding_mode)


def random_rotation(
    degrees: Numbers,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Numbers = 0,
) -> Op:
    """Turns an image anticlockwise by a random angle, as torchvision's `RandomRotation` does.

    Args:
        degrees: The angle's range, or one number for the range from its negative to itself.
        interpolation: "nearest", or for uint8 images also "bilinear" or "bicubic".
        expand: Whether the result grows to hold the whole image. A batch is then a list, unless a crop
            follows.
        center: The (x, y) that stays in place. By default it is the middle.
        fill: The value where the image does not reach: one number, or one for each channel.
    """
    return make_op(
        "random_rotation",
        degrees=degrees,
        interpolation=interpolation,
        expand=expand,
        center=center,
        fill=fill,
    )


def random_affine(
    degrees: Numbers,
    translate: Sequence[float] | None = None,
    scale: Sequence[float] | None = None,
    shear: Numbers | None = None,
    interpolation: str = "nearest",
    fill: Numbers = 0,
    center: Sequence[float] | None = None,
) -> Op:
    """Rotates, shifts, scales and shears an image, as torchvision's `RandomAffine` does.

    Args:
        degrees: The range of a clockwise angle, or one number for the range from its negative to itself.
        translate: The largest shifts along x and y, as fractions of the width and the height.
        scale: The range of the scale.
        shear: The range of the shear's angle along x, in the form of `degrees`. Two more numbers give
            its range along y.
        interpolation, fill, center: They are those of `random_rotation`.
    """
    return make_op(
        "random_affine",
        degrees=degrees,
        translate=translate,
        scale=scale,
        shear=shear,
        interpolation=interpolation,
        fill=fill,
        center=center,
    )
