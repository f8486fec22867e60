"""restarts and on_error in stoker.torch.DataLoader."""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import eventually, kill, kill_daemon, status
from torch_support import (
    Batched,
    Make,
    Mapped,
    Streamed,
    assert_same,
    data,
    draws,
    either_workers,  # noqa: F401
    torch,
)

import stoker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def first_time(flag: Path, act: Callable[[], Any]) -> None:
    """Calls `act` if the flag file exists, and removes the file, so that only one caller acts."""
    try:
        flag.unlink()
    except FileNotFoundError:
        return
    act()


def die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def stamp(worker: int) -> None:
    data.get_worker_info().dataset.stamp = worker + 1


def two_passes(loader: Any, before: Callable[[], Any] = int, midway: Callable[[], Any] = int) -> list[Any]:
    torch.manual_seed(7)
    seen = []
    for loader.dataset.version in range(2):
        before()
        for step, batch in enumerate(loader):
            seen.append(batch)
            if step == 1 and loader.dataset.version == 1:
                midway()
    return seen


@pytest.mark.parametrize("kind", [Mapped, Streamed])
def test_healed_passes_equal_undisturbed_ones(
    kind: Any, make: Make, tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    dying, stalling = tmp_path / "dying", tmp_path / "stalling"

    def get(index: int) -> Any:
        if index == 9:
            first_time(dying, die)
            first_time(stalling, lambda: time.sleep(600))
        dataset = data.get_worker_info().dataset
        return index, draws(index), dataset.version, dataset.stamp

    options = {"batch_size": 2, "shuffle": kind is Mapped, "worker_init_fn": stamp, "timeout": 2}
    loader = make(kind(30, get), restarts=1, **options)
    expected = two_passes(loader)
    assert_same(two_passes(loader, before=dying.touch), expected)
    assert caplog.text.count("died of SIGKILL") == 2
    stalling.touch()
    assert_same(two_passes(loader), expected)
    assert "made no progress" in caplog.text
    assert_same(two_passes(loader, midway=kill_daemon), expected)
    assert "opened again" in caplog.text


@pytest.mark.parametrize("kind", [Mapped, Streamed])
def test_a_death_before_a_pass_gives_its_first_batch_counts_in_that_pass(
    kind: Any, make: Make, tmp_path: Path
) -> None:
    dying = tmp_path / "dying"

    def get(index: int) -> int:
        first_time(dying, die)
        return index

    def healed_or_fatal_deaths() -> int:
        queue = status()["queues"][0]
        return queue["restarts"] + bool(queue["error"])

    loader = make(kind(6, get), 1, batch_size=None, restarts=1, persistent_workers=True)
    for epoch in range(3):
        dying.touch()
        batches = iter(loader)
        eventually(lambda epoch=epoch: healed_or_fatal_deaths() > epoch)
        assert list(batches) == list(range(6))


def augmented(root: Path) -> Any:
    vision = pytest.importorskip("torchvision")
    steps = [vision.transforms.RandomResizedCrop(16), vision.transforms.ToTensor()]
    return vision.datasets.ImageFolder(root, vision.transforms.Compose(steps))


def test_a_native_folder_is_healed(photos: Path, make: Make, caplog: pytest.LogCaptureFixture) -> None:
    loader = make(augmented(photos), 1, batch_size=2, shuffle=True, restarts=1)
    expected = two_passes(loader)
    for fault in (lambda: kill(status()["queues"][0]["workers"][0]["pid"]), kill_daemon):
        assert_same(two_passes(loader, midway=fault), expected)
    for text in ("native ops", "is replaced", "opened again"):
        assert text in caplog.text


def test_bad_samples_get_the_same_replacements_at_any_number_of_workers(
    make: Make, caplog: pytest.LogCaptureFixture
) -> None:
    def get(index: int) -> Any:
        if index == 11:
            die()
        return index, draws(index), 1 / (index - 5)

    def run(kind: Any, workers: int) -> list[Any]:
        loader = make(kind(20, get), workers, batch_size=4, collate_fn=list, **options)
        samples = [sample for batch in two_passes(loader) for sample in batch]
        return [sample[0] for sample in samples] if kind is Batched else samples

    options = {"on_error": "skip", "max_errors": 0.1, "restarts": 1}
    samples = run(Mapped, 1)
    assert "skipped sample 5: ZeroDivisionError" in caplog.text
    assert "skipped sample 11" in caplog.text
    assert [row % 20 for row, sample in enumerate(samples) if sample[0] != row % 20] == [5, 11] * 2
    assert run(Mapped, 3) == run(Batched, 3) == samples

    with pytest.raises(stoker.QueueKilled, match="max_errors allows 2"):
        list(make(Mapped(20, lambda i: 1 / (i % 3)), 3, **options))


def test_a_skip_is_logged_even_if_no_replacement_can_be_read(
    make: Make, caplog: pytest.LogCaptureFixture
) -> None:
    with pytest.raises(ZeroDivisionError):
        list(make(Mapped(8, lambda _: 1 / 0), 1, batch_size=4, on_error="skip", max_errors=5))
    assert "skipped sample 0: ZeroDivisionError" in caplog.text


def test_a_key_keeps_its_type_under_skipping_and_a_replacement_is_an_int(make: Make) -> None:
    dataset = Mapped(2, lambda key: type(key).__name__ * (1 // int(key)))
    keys = list(torch.arange(2))
    loader = make(dataset, 1, batch_size=2, sampler=keys, collate_fn=list, on_error="skip", max_errors=1)
    assert list(loader) == [["int", "Tensor"]]


def test_skipping_refuses_keys_that_are_not_indices(make: Make) -> None:
    with pytest.raises(stoker.SpecError, match=r"keys from 0 to 0.*'a'"):
        list(make({"a": 1}, 1, sampler=["a"], on_error="skip"))


def test_a_native_folder_skips_corrupt_files_up_to_the_cap(
    photos: Path, make: Make, caplog: pytest.LogCaptureFixture
) -> None:
    (photos / "ant/03.jpg").write_bytes(b"no image")
    runs = [two_passes(make(augmented(photos), n, batch_size=5, on_error="skip")) for n in (1, 3)]
    assert_same(*runs)
    assert sum(len(labels) for _, labels in runs[0]) == 48
    assert "03.jpg" in caplog.text
    assert "going on" not in caplog.text
    with pytest.raises(stoker.QueueKilled, match="max_errors"):
        list(make(augmented(photos), on_error="skip", max_errors=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"restarts": -1}, "restarts"),
        ({"restarts": 1.5}, "restarts"),
        ({"on_error": "ignore"}, "on_error"),
        ({"max_errors": 2.5}, "max_errors"),
        ({"max_errors": "1%"}, "max_errors"),
        ({"on_error": "skip", "num_workers": 0}, "num_workers"),
        ({"on_error": "skip", "dataset": Streamed(3, int)}, "map-style"),
    ],
)
def test_bad_options_are_refused_at_construction(options: dict[str, Any], message: str) -> None:
    with pytest.raises(stoker.SpecError, match=message):
        stoker.torch.DataLoader(**{"dataset": range(3), "num_workers": 1, **options})


@pytest.mark.parametrize("most", [Fraction(1, 2), np.float32(0.5), np.int64(2), 2.0, math.inf, 10**30])
def test_max_errors_may_be_any_real_number(make: Make, most: Any) -> None:
    loader = make(Mapped(4, lambda i: 1 / i), 1, on_error="skip", max_errors=most, restarts=np.int64(1))
    assert len(list(loader)) == 4
