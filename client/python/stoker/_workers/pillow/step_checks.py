"""Compares each quicker step with the transform that it replaces, before its first use."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .checks import check, verdicts
from .draws import Draws
from .probes import noise
from .steps import Step, is_rgb_image

_PROBE_SIZES = ((37, 29), (37, 29), (40, 64), (150, 9))
"""The last is so narrow that RandomResizedCrop gives up on its draws."""


def _example_of(kind: Any) -> Any:
    """Returns a transform to probe with, since the user's may have options that suit no probe."""
    nearest = sys.modules["torchvision.transforms"].InterpolationMode.NEAREST
    options: dict[str, dict[str, Any]] = {
        "RandomResizedCrop": {"size": (11, 14), "interpolation": nearest, "antialias": True},
        "RandomCrop": {"size": (8, 20), "padding": 3},
        "ColorJitter": {"brightness": 0.6, "contrast": 0.6, "saturation": 0.6, "hue": 0.4},
        "RandomGrayscale": {"p": 0.5},
    }
    # A transform that is not listed is probed with its default options.
    return kind(**options.get(kind.__name__, {}))


def _outcome(seed: int, run: Callable[[Any], Any], draws: Draws) -> Any:
    image = sys.modules["PIL.Image"].Image()._new(noise("RGB", _PROBE_SIZES[seed]).copy())
    image.info["probe"] = seed
    sys.modules["torch"].default_generator.manual_seed(seed)
    result = run(image)
    return result.size, result.mode, result.info, result.tobytes(), result is image, draws.uniform()


def _agrees(step: Step, kind: type, draws: Draws) -> bool:
    """Compares the results and the draws, for a few seeds. It leaves torch's generator as it was."""
    transform, generator = _example_of(kind), sys.modules["torch"].default_generator
    saved = generator.get_state()
    try:
        return all(
            _outcome(seed, lambda image: step(transform, image, draws), draws)
            == _outcome(seed, transform, draws)
            for seed in range(len(_PROBE_SIZES))
        )
    finally:
        generator.set_state(saved)


def checked(step: Step, kind: type) -> Step:
    """Returns a step that runs this one on RGB images, if it agrees with the transforms of this class."""
    name = ("v2." if ".v2." in kind.__module__ else "") + kind.__name__

    def run(transform: Any, value: Any, draws: Draws) -> Any:
        if is_rgb_image(value) and (
            verdicts.get(name) or check(name, functools.partial(_agrees, step, kind, draws), "torchvision")
        ):
            return step(transform, value, draws)
        return NotImplemented

    return run
