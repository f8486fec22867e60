"""Helpers for the tests of stoker.torch. Importing this module skips those tests if torch is missing."""

from __future__ import annotations

import random
from collections import UserDict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest

import stoker

torch = pytest.importorskip("torch")
data = torch.utils.data

Make = Callable[..., Any]


def loader_maker(start_method: str = "fork") -> Make:
    """Returns a function that makes loaders. Fresh workers start slowly, so their queue is reused."""
    fresh_workers = stoker.torch.DataLoader([])._stoker_workers

    def make(dataset: Any, num_workers: int = 2, **options: Any) -> Any:
        context = start_method if num_workers else None
        loader = stoker.torch.DataLoader(
            dataset, num_workers=num_workers, multiprocessing_context=context, **options
        )
        if start_method != "fork":
            loader._stoker_workers = fresh_workers
        return loader

    return make


def make_with_either_workers(request: pytest.FixtureRequest) -> Make:
    return loader_maker(request.param)


either_workers = pytest.fixture(make_with_either_workers, params=["fork", "spawn"], name="make")
"""A module that imports this has the fixture `make`, which runs a test with forked and fresh workers."""


class Mapped:
    def __init__(self, count: int, get: Callable[[Any], Any]) -> None:
        self.count = count
        self.get = get

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, key: Any) -> Any:
        return self.get(key)


class Batched(Mapped):
    def __getitems__(self, keys: Any) -> list[Any]:
        return [(self.get(key), len(keys), type(keys).__name__) for key in keys]


class Streamed(data.IterableDataset):
    """An iterable dataset whose length differs from worker to worker."""

    def __init__(self, count: int, get: Callable[[int], Any]) -> None:
        self.count = count
        self.get = get

    def __len__(self) -> int:
        return 2 * self.count

    def __iter__(self) -> Iterator[Any]:
        worker = data.get_worker_info().id
        return map(self.get, range(100 * worker, 100 * worker + self.count // (1 + 2 * worker)))


def assert_same(ours: Any, theirs: Any) -> None:
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        assert ours.dtype == theirs.dtype
        assert torch.equal(ours, theirs)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    elif isinstance(theirs, (dict, UserDict)):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, (list, tuple)):
        for our, their in zip(ours, theirs, strict=True):
            assert_same(our, their)
    else:
        assert ours == theirs


def draws(_: int) -> tuple[float, float, float]:
    return random.random(), float(np.random.rand()), torch.rand(()).item()


def at_five(act: Callable[[], Any]) -> Callable[[int], Any]:
    return lambda i: act() if i == 5 else i


def raising(error: Callable[[], Exception]) -> Callable[..., Any]:
    def act(*_: Any) -> None:
        raise error()

    return act
