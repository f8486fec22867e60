"""The ops that change an image's colours."""

from collections.abc import Sequence

from ._op import Numbers, Op, Size, make_op


def color_jitter(
    brightness: Numbers | None = None,
    contrast: Numbers | None = None,
    saturation: Numbers | None = None,
    hue: Numbers | None = None,
) -> Op:
    """Changes a uint8 image's colours by random amounts in a random order, as `ColorJitter` does.

    Args:
        brightness, contrast, saturation: The range of a factor, or how far it reaches to each side of 1.
        hue: The range of a shift in turns, or how far it reaches to each side of 0. It stays within 0.5.
    """
    return make_op("color_jitter", brightness=brightness, contrast=contrast, saturation=saturation, hue=hue)


def random_grayscale(p: float = 0.1) -> Op:
    """Makes a uint8 image grey with probability `p` and keeps its channels, as `RandomGrayscale` does."""
    return make_op("random_grayscale", p=p)


def gaussian_blur(kernel_size: Size, sigma: Numbers = (0.1, 2.0)) -> Op:
    """Blurs a uint8 image, as torchvision's `GaussianBlur` does.

    Args:
        kernel_size: An odd number of taps, or one for the width and one for the height.
        sigma: The standard deviation, or the range that it is drawn from.
    """
    return make_op("gaussian_blur", kernel_size=kernel_size, sigma=sigma)


def random_solarize(threshold: float, p: float = 0.5) -> Op:
    """Inverts a uint8 image's levels from `threshold` up with probability `p`, as `RandomSolarize` does."""
    return make_op("random_solarize", threshold=threshold, p=p)


def random_erasing(
    p: float = 0.5,
    scale: Sequence[float] = (0.02, 0.33),
    ratio: Sequence[float] = (0.3, 3.3),
    value: Numbers | str = 0,
) -> Op:
    """Overwrites a random rectangle with probability `p`, as torchvision's `RandomErasing` does.

    Args:
        scale: The range of the rectangle's area, as a fraction of the image's.
        ratio: The range of its height divided by its width.
        value: One number, one for each channel, or "random" for normal noise, which needs a float image.
    """
    return make_op("random_erasing", p=p, scale=scale, ratio=ratio, value=value)
