"""Seeds Albumentations for each sample, in a Loader's workers.

Each of its transforms keeps two generators, and every worker would draw the same values from its copies. So
the attributes that hold them are replaced on the base classes, which reaches a transform wherever it is kept
and whenever it is made.
"""

import functools
import random
import zlib
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ..import_hooks import after_import

GENERATOR_ATTRIBUTES: dict[str, Callable[[int], Any]] = {
    "random_generator": np.random.default_rng,
    "py_random": random.Random,
}
"""Maps each attribute that holds a generator to the function that makes one from a seed."""

next_seed: deque[int] = deque(maxlen=1)
"""The Seeder appends each sample's seed. Nothing more is done for a sample that never draws."""


class _Sample:
    """The generators of the current sample. It keeps the transforms alive, so that their ids stay unique."""

    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self.generators: dict[tuple[str, int | None], tuple[Any, Any]] = {}
        self.seeded_by_user: dict[int, Any] = {}


_sample = _Sample(None)


def _current() -> _Sample:
    global _sample
    if next_seed:
        _sample = _Sample(next_seed.pop())
    return _sample


def was_seeded_by_user() -> bool:
    """Returns whether the user's code has given a transform a seed or a generator in the current sample."""
    return not next_seed and bool(_sample.seeded_by_user)


class _GeneratorAttribute:
    """An attribute of a transform, which gives a generator that is seeded for the current sample."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __set__(self, transform: Any, generator: Any) -> None:
        vars(transform)[self._name] = generator

    def __get__(self, transform: Any, owner: type) -> Any:
        if transform is None:
            return self
        sample = _current()
        if sample.seed is None or id(transform) in sample.seeded_by_user:
            try:
                return vars(transform)[self._name]
            except KeyError:
                raise AttributeError(self._name) from None
        # Transforms with no seed share a generator. The others each get one, so that two pipelines with the
        # same seed still draw alike, as users rely on for pairs of images.
        own_seed = vars(transform).get("seed")
        key = (self._name, None if own_seed is None else id(transform))
        if key not in sample.generators:
            salt = 0 if own_seed is None else zlib.crc32(f"{own_seed} {owner.__name__}".encode())
            sample.generators[key] = (GENERATOR_ATTRIBUTES[self._name](salt << 32 | sample.seed), transform)
        return sample.generators[key][0]


def _record_seeding(method: Callable[..., None]) -> Callable[..., None]:
    """Wraps a method that seeds a transform, so that the user's seed holds for the rest of the sample."""

    @functools.wraps(method)
    def seed(transform: Any, *arguments: Any, **keywords: Any) -> None:
        if any(value is not None for value in (*arguments, *keywords.values())):
            _current().seeded_by_user[id(transform)] = transform
        method(transform, *arguments, **keywords)

    return seed


def _adapt(albumentations: Any) -> None:
    for kind in (albumentations.BasicTransform, albumentations.BaseCompose):
        # Versions without this method draw from the global generators.
        if not hasattr(kind, "set_random_seed"):
            continue
        for name in GENERATOR_ATTRIBUTES:
            setattr(kind, name, _GeneratorAttribute(name))
        kind.set_random_seed = _record_seeding(kind.set_random_seed)
        kind.set_random_state = _record_seeding(kind.set_random_state)


def seed_for_each_sample() -> None:
    after_import("albumentations", _adapt)
