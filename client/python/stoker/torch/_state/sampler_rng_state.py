"""Gets and sets what a DataLoader's order depends on: random generators, and its samplers' own state."""

import contextlib
import pickle
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch

from ..._state.plain import from_plain, to_plain

States = dict[str, Any]
"""The states of generators, by their names in SamplerRngState."""


class SamplerRngState:
    """The samplers and the generators of one loader. It holds no reference to the loader itself.

    The global generators belong to the trainer. Those in `given`, which the loader or a sampler was given,
    are part of the loader's state.
    """

    def __init__(self, loader: Any) -> None:
        self._dataset = loader.dataset
        self.samplers: list[Any] = []
        sampler = loader._index_sampler
        while sampler is not None and all(sampler is not outer for outer in self.samplers):
            self.samplers.append(sampler)
            sampler = getattr(sampler, "sampler", None)
        self._generators: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
            "torch": (torch.get_rng_state, torch.set_rng_state),
            "random": (random.getstate, random.setstate),
            "numpy": (lambda: np.random.get_state(legacy=False), np.random.set_state),
        }
        self.given: list[str] = []
        self.given_seed: int | None = None
        """The initial seed of the first given generator."""
        for generator in dict.fromkeys(_own_generators([loader, *self.samplers])):
            if not self.given:
                self.given_seed = generator.initial_seed()
            self.given.append(f"generator {len(self.given)}")
            self._generators[self.given[-1]] = (generator.get_state, generator.set_state)
        self.names = list(self._generators)

    @property
    def dataset_epoch(self) -> int | None:
        return _epoch(self._dataset) if hasattr(type(self._dataset), "set_epoch") else None

    def states(self, names: Iterable[str]) -> States:
        return {name: self._generators[name][0]() for name in names}

    def set_states(self, states: States) -> None:
        for name, state in states.items():
            self._generators[name][1](state)

    def seeded(self, seed: int) -> States:
        """Returns states for all the generators that depend on the seed alone."""
        states: States = {
            name: torch.Generator().manual_seed(seed + number).get_state()
            for number, name in enumerate(["torch", *self.given])
        }
        states["random"] = random.Random(seed).getstate()
        states["numpy"] = np.random.RandomState(divmod(seed, 2**32)).get_state(legacy=False)
        return states

    def advanced_since(self, states: States) -> States:
        """Returns those of the states whose generators have since been drawn from."""
        now = self.states(states)
        return {name: state for name, state in states.items() if not _equal(state, now[name])}

    @contextlib.contextmanager
    def preserved(self) -> Iterator[None]:
        """Puts all the generators back as they were when the block ends."""
        states = self.states(self.names)
        try:
            yield
        finally:
            self.set_states(states)

    def save_samplers(self) -> list[dict[str, Any]]:
        """Returns the samplers' states as plain JSON, outermost first. The first has the dataset's epoch."""
        saved: list[dict[str, Any]] = []
        for sampler in self.samplers:
            saved.append({})
            if (epoch := _epoch(sampler)) is not None:
                saved[-1]["epoch"] = epoch
            if hasattr(sampler, "state_dict") and hasattr(sampler, "load_state_dict"):
                saved[-1]["state"] = to_plain(sampler.state_dict())
        if self.dataset_epoch is not None:
            saved[0]["dataset_epoch"] = self.dataset_epoch
        return saved

    def restore_samplers(self, saved: list[dict[str, Any]]) -> None:
        for sampler, own in zip(self.samplers, saved, strict=True):
            if "epoch" in own:
                sampler.set_epoch(own["epoch"])
            if "state" in own:
                sampler.load_state_dict(from_plain(own["state"]))

    def epochs(self) -> list[int | None]:
        return [_epoch(sampler) for sampler in self.samplers]


def _own_generators(owners: list[Any]) -> Iterator[Any]:
    for owner in owners:
        generator = getattr(owner, "generator", None)
        if isinstance(generator, torch.Generator) and generator is not torch.default_generator:
            yield generator


def _epoch(owner: Any) -> int | None:
    """Returns the epoch that a sampler or a dataset has been told, if it has a `set_epoch`."""
    epoch = getattr(owner, "epoch", None) if hasattr(owner, "set_epoch") else None
    return int(epoch) if isinstance(epoch, (int, np.integer)) else None


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, torch.Tensor):
        return bool(one.numpy().tobytes() == other.numpy().tobytes())
    return bool(one == other if isinstance(one, tuple) else pickle.dumps(one) == pickle.dumps(other))
