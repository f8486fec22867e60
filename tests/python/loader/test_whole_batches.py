"""A Loader's dataset may make whole batches: through __getitems__, or as its samples with batch_size=None."""

import random

import numpy as np
import pytest
from support import Computed, column, computed

import stoker
from stoker import ops, sources


def load(dataset, chains=None, **options):
    return stoker.Loader(sources.python(dataset), chains, start_method="fork", **{"batch_size": 4, **options})


class ReadsMany(Computed):
    def __getitem__(self, index):
        return {"value": self.function(index), "together": 0}

    def __getitems__(self, indices):
        return [{"value": self.function(index), "together": len(indices)} for index in indices]


def test_getitems_gets_each_batchs_ids_and_ops_draw_as_without_it():
    chains = {"value": [ops.python(lambda value: value + random.random())]}
    batches = list(load(ReadsMany(6, int), chains, shuffle=True, workers=4))
    alone = load(Computed(6, lambda index: {"value": index}), chains, shuffle=True)
    assert (column(batches, "value"), column(batches, "together")) == (
        column(alone, "value"),
        [4] * 4 + [2] * 2,
    )
    assert load(ReadsMany(6, int)).fetch([3, 3, 1])["value"].tolist() == [3, 3, 1]


@pytest.mark.parametrize("draw", [random.random, np.random.rand])
def test_a_dataset_that_draws_keeps_the_seeds_of_its_samples(draw):
    alone = load(Computed(12, lambda _: {"value": draw()}))
    assert column(load(ReadsMany(12, lambda _: draw()), workers=2), "value") == column(alone, "value")


@pytest.mark.parametrize("container", [tuple, list])
def test_a_getitems_that_collates_is_not_taken_for_a_list_of_samples(container):
    class Collates(Computed):
        def __getitems__(self, indices):
            return container([np.array(indices), np.array(indices) + 100])

    (batch,) = load(Collates(2, lambda index: (index, index + 100)), batch_size=2)
    assert [each.tolist() for each in batch] == [[0, 1], [100, 101]]


def test_an_overriding_getitem_is_not_bypassed():
    class Negated(ReadsMany):
        def __getitem__(self, index):
            return {"value": -index}

    assert column(load(Negated(4, int)), "value") == [0, -1, -2, -3]


def test_getitems_is_enough_and_a_bad_sample_in_it_is_named_or_skipped():
    class OnlyMany:
        def __len__(self):
            return 8

        def __getitems__(self, indices):
            return [index // (index != 6) for index in indices]

    batches = iter(load(OnlyMany()))
    assert next(batches)["data"].tolist() == [0, 1, 2, 3]
    with pytest.raises(stoker.QueueKilled, match="sample 6: ZeroDivisionError"):
        next(batches)
    assert [batch.valid.tolist() for batch in load(OnlyMany(), on_error="skip")][1] == [
        True,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("iterable", [False, True])
def test_without_a_batch_size_each_sample_is_a_batch(iterable):
    samples = [{"x": np.full((n + 1, 2), n), "name": str(n)} for n in range(4)]
    chains = {"x": [ops.cast("float32")]}
    loader, resumed = (
        load((lambda: iter(samples)) if iterable else samples, chains, batch_size=None) for _ in range(2)
    )
    assert loader.fields == [("x", "float32", (1, 2)), ("name", "str", (None,))]
    for n, batch in enumerate(loader):
        np.testing.assert_array_equal(batch["x"], samples[n]["x"].astype("f4"), strict=True)
        assert (batch["name"], batch.ids.tolist()) == (str(n), [n])
        if n == 1:
            resumed.load_state_dict(loader.state_dict())
    assert [batch["name"] for batch in resumed] == ["2", "3"]


def test_without_a_batch_size_collate_gets_one_sample_and_fetch_one_id():
    loader = load(range(3), batch_size=None, collate=lambda sample: {"next": sample + 1})
    assert (len(loader), [batch["next"] for batch in loader], loader.fetch([2])["next"]) == (3, [1, 2, 3], 3)
    with pytest.raises(stoker.SpecError, match="fetch takes one id"):
        loader.fetch([0, 1])


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"start_method": "thread"}, "start_method must be"),
        ({"start_method": "fork", "share": "name"}, "share cannot be used"),
        ({"batch_size": None, "time_major": True}, "time_major cannot be used"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, text):
    with pytest.raises(stoker.SpecError, match=text):
        stoker.Loader(computed(4, int), **{"batch_size": 2, **options})
