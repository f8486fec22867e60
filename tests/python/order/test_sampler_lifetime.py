"""A Python sampler may move its own loader, and its exception is not kept beyond its pass."""

import gc
import weakref

import pytest
from support import numbers

import stoker


class Interrupted:
    """Gives 12 ids, or 6 batches. In its first epoch it calls `act` after half of them."""

    def __init__(self, act, batched=False):
        self.acts = [act]
        self.items = [[id, id + 1] for id in range(0, 12, 2)] if batched else list(range(12))

    def __iter__(self):
        for index, item in enumerate(self.items):
            if index == len(self.items) // 2 and self.acts:
                self.acts.pop()()
            yield item


def epochs_and_ids(loader):
    return [(batch.epoch, id) for batch in loader for id in batch.ids]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("then_raises", [False, True])
@pytest.mark.parametrize("by_state", [False, True])
def test_a_move_from_inside_the_sampler_ends_the_pass_and_holds(tmp_path, by_state, then_raises, batched):
    def move():
        if by_state:
            loader.load_state_dict({**state, "epoch": 3})
        else:
            loader.set_epoch(3)
        if then_raises:
            raise ValueError("after the move")

    sampler = Interrupted(move, batched)
    options = {"batch_sampler": sampler} if batched else {"sampler": sampler, "batch_size": 2}
    with stoker.Loader(numbers(tmp_path, 12), workers=1, **options) as loader:
        state = loader.state_dict()
        with pytest.raises(stoker.Error, match="this pass is over"):
            list(loader)
        assert epochs_and_ids(loader) == [(3, id) for id in range(12)]


def test_the_frames_that_met_a_samplers_exception_are_freed_by_the_next_pass(tmp_path):
    class Model:
        pass

    def train():
        model = Model()
        with pytest.raises(ZeroDivisionError):
            list(loader)
        return weakref.ref(model)

    sampler = Interrupted(lambda: 1 / 0)
    with stoker.Loader(numbers(tmp_path, 12), batch_size=2, sampler=sampler, workers=1) as loader:
        model = train()
        assert epochs_and_ids(loader) == [(1, id) for id in range(12)]
        gc.collect()
        assert model() is None
