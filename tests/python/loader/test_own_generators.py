"""Datasets and ops that keep random generators of their own."""

import functools
import random
import sys

import numpy as np
import pytest
from support import Computed, column, computed, kill_daemon

import stoker
from stoker import ops, sources

PIPELINES = """
import functools, random, numpy

def crop(transform):
    return transform(image=numpy.arange(40_000, dtype="float32").reshape(200, 200, 1))["image"].item()

def pipeline(seed=None):
    import albumentations as A
    return A.Compose([A.OneOf([A.RandomCrop(1, 1), A.Sequential([A.RandomCrop(1, 1)], p=1)], p=1)], seed=seed)

lazily = functools.cache(pipeline)

def lazy_sample(index):
    return [crop(lazily()), crop(lazily(137))]
"""


@pytest.fixture
def pipelines(tmp_path, monkeypatch):
    """A module that imports Albumentations only when it makes a pipeline."""
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    pytest.importorskip("albumentations")
    (tmp_path / "pipelines.py").write_text(PIPELINES)
    (tmp_path / "shared_pipeline.py").write_text(
        "from pipelines import *\nSHARED = pipeline()\ndef sample(index):\n    return crop(SHARED)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("pipelines")
    for name in ("pipelines", "shared_pipeline"):
        sys.modules.pop(name, None)


def test_albumentations_draws_for_each_sample_at_any_worker_count_after_healing_and_resuming(
    pipelines, caplog
):
    import shared_pipeline

    crop, nested = pipelines.crop, {"train": [pipelines.pipeline(seed=5)]}
    dataset = Computed(
        12, lambda i: {"kept": crop(nested["train"][0]), "global": shared_pipeline.sample(i), "op": 0}
    )
    in_op = pipelines.pipeline()

    def loader(workers):
        chains = {"op": [ops.python(lambda _: crop(in_op))]}
        return stoker.Loader(sources.python(dataset), chains, batch_size=2, workers=workers, restarts=1)

    def draws(batches):
        return [np.stack(list(batch.values())).tolist() for batch in batches]

    with loader(1) as first:
        expected = draws(first)
        state = first.state_dict()
        expected += draws(first)
    assert len(np.unique(expected)) > 66
    with loader(3) as second:
        second.load_state_dict(state)
        assert draws(second) == expected[6:]
        kill_daemon()
        second.set_epoch(0)
        assert draws(second) == expected[:6]
    assert "cannot be seeded" not in caplog.text


def test_albumentations_that_is_imported_and_built_in_the_first_sample_is_seeded_too(pipelines):
    with stoker.Loader(computed(8, pipelines.lazy_sample), batch_size=1, workers=1) as loader:
        first_epoch = column(loader, "data")
        loader.set_epoch(0)
        assert column(loader, "data") == first_epoch
    assert len(np.unique(first_epoch)) > 13


def test_seeds_that_the_dataset_gives_albumentations_and_the_global_draws_keep_their_meaning(pipelines):
    crop, make = pipelines.crop, pipelines.pipeline
    left, right, reseeded = make(9), make(9), make()

    def sample(index):
        reseeded.set_random_seed(index)
        return [crop(make(index)), crop(reseeded), crop(left), crop(right), random.random(), np.random.rand()]

    got = np.array(column(stoker.Loader(computed(6, sample), batch_size=2, workers=1), "data"))
    assert got[:, 0].tolist() == got[:, 1].tolist() == [crop(make(index)) for index in range(6)]
    assert got[:, 2].tolist() == got[:, 3].tolist()
    plain = computed(6, lambda _: [random.random(), np.random.rand()])
    assert got[:, 4:].tolist() == column(stoker.Loader(plain, batch_size=2, workers=1), "data")


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_the_replacement_for_torchs_loader_gives_albumentations_torchs_draws(pipelines):
    torch = pytest.importorskip("torch")
    crop, transform = pipelines.crop, pipelines.pipeline()
    dataset = Computed(8, lambda _: crop(transform))
    ours, theirs = (
        kind(dataset, num_workers=2) for kind in (stoker.torch.DataLoader, torch.utils.data.DataLoader)
    )
    assert [batch.item() for batch in ours] == [batch.item() for batch in theirs]


GLOBAL_GENERATOR = np.random.RandomState(0)


class Noise:
    __slots__ = ("rng",)

    def __init__(self, rng):
        self.rng = rng

    def __call__(self, value):
        return value


def warnings_of(caplog, source, chains=None, **options):
    with stoker.Loader(source, chains, batch_size=1, workers=1, **options) as loader:
        list(loader), list(loader)
    return [record.getMessage() for record in caplog.records]


def test_other_generators_get_one_warning_that_names_each_and_the_remedy(caplog):
    dataset = Computed(3, lambda i: GLOBAL_GENERATOR.rand())
    dataset.parts = {"noise": [Noise(np.random.default_rng())]}
    chains = {"data": [ops.python(functools.partial(lambda draw, value: value, random.Random().random))]}
    (message,) = warnings_of(caplog, sources.python(dataset), chains)
    assert "dataset.parts['noise'][0].rng (a numpy.random.Generator)" in message
    assert "the global GLOBAL_GENERATOR (a numpy.random.RandomState)" in message
    assert "ops['data'][0].args[0].__self__ (a random.Random)" in message
    assert "default_rng(random.getrandbits(64))" in message


def test_a_torch_generator_is_named():
    torch = pytest.importorskip("torch")
    from stoker._workers.seeding.held_generators import find_generators

    dataset = torch.utils.data.Subset(Noise(torch.Generator()), [0])
    assert list(find_generators({"dataset": dataset, "default": torch.default_generator})) == [
        "dataset.dataset.rng"
    ]


@pytest.mark.parametrize("kept", [True, False])
def test_a_generator_that_a_worker_makes_gets_a_warning_only_if_it_is_kept(caplog, kept):
    class Dataset(Computed):
        rng = None

        def __getitem__(self, index):
            if self.rng is None or not kept:
                self.rng = random.Random(index)
            return self.rng.random() + random.random()

    messages = warnings_of(caplog, sources.python(Dataset(3, None)))
    assert ["dataset.rng (a random.Random)" in message for message in messages] == [True] * kept


def test_the_search_for_generators_leaves_most_of_a_long_list_alone():
    from stoker._workers.seeding.held_generators import find_generators

    dataset = Noise([*[("path", 0)] * 1000, random.Random()])
    assert not find_generators({"dataset": dataset})
    dataset.rng.reverse()
    assert list(find_generators({"dataset": dataset})) == ["dataset.rng[0]"]


def test_the_functions_of_the_global_generators_draw_alike_when_a_dataset_holds_them(caplog):
    held = [random.random, np.random.rand]
    holding = computed(6, lambda _: [draw() for draw in held])
    calling = computed(6, lambda _: [random.random(), np.random.rand()])
    got, expected = (column(stoker.Loader(each, batch_size=2), "data") for each in (holding, calling))
    assert got == expected
    assert not caplog.text
