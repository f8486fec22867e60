"""The ops that choose other steps at random."""

from collections.abc import Sequence
from typing import Any

from .._shared.errors import SpecError
from ._op import Numbers, Op, make_op, options_of, runs_in_python


def _nested(ops: Any, holder: str) -> list[dict[str, Any]]:
    options = options_of(ops, holder)
    if any(map(runs_in_python, options)):
        raise SpecError(f"{holder} holds only native ops: let the Python function make its own random choice")
    return options


def rand_augment(
    num_ops: int = 2,
    magnitude: int = 9,
    num_magnitude_bins: int = 31,
    interpolation: str | None = None,
    fill: Numbers | None = None,
    config: str | None = None,
) -> Op:
    """Runs `num_ops` random augmentations on a uint8 image, as `RandAugment` of torchvision or timm does.

    Args:
        magnitude, num_magnitude_bins: The strength, and the number of steps into which its range is divided.
        interpolation: "nearest", "bilinear" or "bicubic". The default is "nearest", or with `config` either
            of the other two at random.
        fill: The value where a warped image does not reach. The default is 0, or 128 with `config`.
        config: timm's description of a policy, such as "rand-m9-mstd0.5-inc1". It replaces the first three.
    """
    return make_op(
        "rand_augment",
        num_ops=num_ops,
        magnitude=magnitude,
        num_magnitude_bins=num_magnitude_bins,
        interpolation=interpolation,
        fill=fill,
        config=config,
    )


def trivial_augment_wide(
    num_magnitude_bins: int = 31, interpolation: str = "nearest", fill: Numbers | None = None
) -> Op:
    """Runs one random augmentation at a random strength, as torchvision's `TrivialAugmentWide` does."""
    return make_op(
        "trivial_augment_wide", num_magnitude_bins=num_magnitude_bins, interpolation=interpolation, fill=fill
    )


def auto_augment(policy: str = "imagenet", interpolation: str = "nearest", fill: Numbers | None = None) -> Op:
    """Runs the learned `policy` "imagenet", "cifar10" or "svhn", as torchvision's `AutoAugment` does."""
    return make_op("auto_augment", policy=policy, interpolation=interpolation, fill=fill)


def random_apply(ops: Sequence[Op], p: float = 0.5) -> Op:
    """Runs all of these native ops with probability `p`, and otherwise none. It also works in `batch_ops`."""
    return make_op("random_apply", ops=_nested(ops, "random_apply"), p=p)


def random_choice(ops: Sequence[Op | Sequence[Op]], p: Sequence[float] | None = None) -> Op:
    """Runs one of these native ops, or lists of ops, with chances in proportion to `p`.

    By default the chances are equal. It also works in `batch_ops`.
    """
    choices = [ops] if isinstance(ops, Op) else ops
    return make_op("random_choice", ops=[_nested(choice, "random_choice") for choice in choices], p=p)
