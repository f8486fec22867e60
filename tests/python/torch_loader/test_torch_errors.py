"""What stoker.torch.DataLoader raises for a fault that it is not asked to survive."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import eventually, spin
from torch_support import (
    Batched,
    Make,
    Mapped,
    Streamed,
    at_five,
    data,
    either_workers,  # noqa: F401
    loader_maker,
    raising,
    torch,
)

import stoker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


class NeedsTwo(Exception):
    def __init__(self, first: int, second: int) -> None:
        super().__init__(first, second)


def test_exceptions_keep_their_type_name_the_sample_and_cost_one_batch(make: Make) -> None:
    class Local(Exception):
        pass

    cases: list[tuple[Callable[[], Exception], type[Exception]]] = [
        (lambda: KeyError("gone"), KeyError),
        (lambda: Local("mine"), Local),
        (lambda: ValueError(threading.Lock()), ValueError),
        (lambda: NeedsTwo(1, 2), RuntimeError),
        (StopIteration, RuntimeError),
    ]
    for error, kind in cases:
        for dataset in Mapped(8, at_five(raising(error))), Streamed(8, at_five(raising(error))):
            if error is StopIteration and isinstance(dataset, Streamed):
                continue
            batches = iter(make(dataset, 1, batch_size=2))
            assert [next(batches).tolist() for _ in range(2)] == [[0, 1], [2, 3]]
            with pytest.raises(kind, match=r"(?s)on sample 5\b.*Traceback.*\n.*in act") as caught:
                next(batches)
            assert caught.type is kind
            assert [batch.tolist() for batch in batches] == [[6, 7]]


def test_an_error_outside_getitem_says_where_it_arose(make: Make) -> None:
    with pytest.raises(ZeroDivisionError, match="in worker_init_fn"):
        list(make(range(4), worker_init_fn=raising(ZeroDivisionError)))
    with pytest.raises(RuntimeError, match=r"(?s)while collating, for samples 0, 1.*equal size"):
        list(make(Mapped(4, np.zeros), batch_size=2))
    with pytest.raises(OSError, match="in __getitems__, for samples 4, 5"):
        list(make(Batched(8, at_five(raising(OSError))), batch_size=2))
    with pytest.raises(KeyError, match="on sample 'b'"):
        list(make({"a": 1}, sampler=["a", "b"]))

    batches = iter(make(range(9), sampler=map(at_five(raising(OSError)), range(9)), batch_size=None))
    assert [next(batches) for _ in range(5)] == [0, 1, 2, 3, 4]
    with pytest.raises(OSError):
        next(batches)


def test_what_cannot_travel_is_named(make: Make) -> None:
    with pytest.raises(TypeError, match=r"sample 5: sample\[1\] cannot be pickled"):
        list(make(Mapped(8, at_five(lambda: (0, threading.Lock()))), batch_size=4, collate_fn=list))
    on_device = Mapped(8, lambda i: {"mask": torch.ones(2, device="meta" if i == 5 else "cpu")})
    for batch_size in (None, 1, 4):
        with pytest.raises(TypeError, match=r"sample 5: sample\['mask'\] is a tensor on meta"):
            list(make(on_device, batch_size=batch_size))


def test_only_fresh_workers_need_a_dataset_that_can_be_pickled() -> None:
    locked: Any = Mapped(2, int)
    locked.guard = threading.Lock()
    with pytest.raises(stoker.SpecError, match="guard"):
        list(loader_maker("spawn")(locked))
    assert list(loader_maker("fork")(locked, batch_size=None)) == [0, 1]


@pytest.mark.parametrize(
    ("act", "timeout", "reason"),
    [
        (lambda: signal.raise_signal(signal.SIGSEGV), 0, "worker_died"),
        (lambda: os._exit(0), 0, "worker_died"),
        (spin, 2, "timeout"),
    ],
    ids=["segfault", "exit", "endless loop"],
)
def test_a_lost_worker_names_its_sample_and_the_next_pass_works(
    act: Callable[[], Any], timeout: float, reason: str
) -> None:
    dataset = Mapped(8, at_five(act))
    loader = stoker.torch.DataLoader(
        data.Subset(dataset, range(8)), batch_size=2, num_workers=1, timeout=timeout
    )
    batches = iter(loader)
    assert [next(batches).tolist() for _ in range(2)] == [[0, 1], [2, 3]]
    for _ in range(2):
        with pytest.raises(stoker.QueueKilled, match="sample 5") as caught:
            next(batches)
        assert (caught.value.reason, caught.value.sample) == (reason, 5)
    del batches, caught
    dataset.get = int
    assert len(list(loader)) == 4


def test_a_worker_stuck_in_an_abandoned_pass_does_not_hold_up_the_next(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    stuck = tmp_path / "stuck"

    def stick() -> None:
        stuck.touch()
        threading.Event().wait()

    dataset = Mapped(8, at_five(stick))
    loader = stoker.torch.DataLoader(dataset, batch_size=4, num_workers=2)
    batches = iter(loader)
    next(batches)
    eventually(stuck.exists)
    del batches
    monkeypatch.setattr("stoker.torch._trainer.queues._DRAIN_SECONDS", 0.2)
    dataset.get = int
    assert torch.cat(list(loader)).tolist() == list(range(8))
