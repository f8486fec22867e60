"""Runs the `forward` of torchvision's policies, such as RandAugment, on a proxy with quicker helpers."""

import functools
from typing import Any

from .draws import Draws
from .steps import is_rgb_image
from .stock import package_of

_MAX_MAGNITUDES = 64
_v1_magnitudes: dict[Any, Any] = {}


class _PolicyProxy:
    """Takes the place of `self` in a policy's `forward`, when the input is a single image."""

    def __init__(self, policy: Any, draws: Draws) -> None:
        self._policy = policy
        self._draws = draws

    def __getattr__(self, name: str) -> Any:
        return getattr(self._policy, name)

    def _augmentation_space(self, *arguments: Any) -> Any:
        """Caches v1's method, which is called for each image and makes a dozen tensors."""
        key = type(self._policy), arguments
        if (magnitudes := _v1_magnitudes.get(key)) is None:
            magnitudes = self._policy._augmentation_space(*arguments)
            if len(_v1_magnitudes) < _MAX_MAGNITUDES:
                _v1_magnitudes[key] = magnitudes
        return magnitudes

    # Only v2 calls the remaining methods.

    def _flatten_and_extract_image_or_video(self, inputs: Any) -> Any:
        return None, inputs[0]

    def _unflatten_and_insert_image_or_video(self, structure: None, image: Any) -> Any:
        return image

    def _get_random_item(self, space: dict[str, Any]) -> Any:
        name = list(space)[self._draws.below(len(space))]
        make_magnitudes, signed = space[name]
        is_stock = package_of(make_magnitudes) == "torchvision"
        return name, (_with_cached_results(make_magnitudes) if is_stock else make_magnitudes, signed)


@functools.cache
def _with_cached_results(make_magnitudes: Any) -> Any:
    return functools.lru_cache(_MAX_MAGNITUDES, typed=True)(make_magnitudes)


def apply_policy(transform: Any, image: Any, draws: Draws) -> Any:
    if not is_rgb_image(image):
        return NotImplemented
    return type(transform).forward(_PolicyProxy(transform, draws), image)
