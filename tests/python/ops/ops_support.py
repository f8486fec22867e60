"""Runs native ops on arrays, and compares what they draw with what another library draws."""

import collections
import itertools
import random

import numpy as np
import pytest

import stoker
from stoker import sources

Image = pytest.importorskip("PIL.Image")
stats = pytest.importorskip("scipy.stats")
torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")

SIGNIFICANCE = 1e-3
_file_numbers = itertools.count()


def picture(height=37, width=46, channels=3, seed=0):
    """Returns smooth colours with some noise, which use neither the darkest nor the lightest levels."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(40, 210, (4, 4, 4), np.uint8), "CMYK")
    smooth = np.asarray(coarse.resize((width, height), Image.BILINEAR))[..., :channels]
    return smooth + rng.integers(0, 30, smooth.shape, np.uint8)


def as_pillow(array):
    return Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)


def as_array(image):
    return np.atleast_3d(np.asarray(image))


def source_of(folder, **fields):
    path = folder / f"{next(_file_numbers)}.npz"
    np.savez(path, **fields)
    return sources.npy(path)


def load(folder, chains, count=1, **fields):
    """Returns one batch that has `count` results of the one sample that `fields` gives."""
    source = source_of(folder, **{name: np.asarray(value)[None] for name, value in fields.items()})
    with stoker.Loader(
        source, chains, batch_size=count, sampler=[0] * count, workers=1, capacity=2
    ) as loader:
        return next(iter(loader))


def results(folder, image, chain, count=1):
    return load(folder, {"image": chain}, count, image=image)["image"]


def results_of_each(folder, image, chains):
    """Returns the result of each chain. One loader runs them all, which saves time."""
    views = {f"view{index}": [stoker.ops.field("image"), *chain] for index, chain in enumerate(chains)}
    batch = load(folder, views, image=image)
    return [batch[name][0] for name in views]


def largest_difference(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(float) - theirs).max()


def seed_libraries():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


def outcomes_agree(ours, theirs):
    """A chi-squared test on how often each result comes. Rare results are counted together."""
    counts = [collections.Counter(np.asarray(each).tobytes() for each in side) for side in (ours, theirs)]
    common = [key for key, total in (counts[0] + counts[1]).items() if total >= 10]
    table = np.array([[side[key] for key in common] for side in counts])
    rare = np.array([len(ours), len(theirs)]) - table.sum(1)
    table = np.column_stack([table, rare]) if rare.any() else table
    assert table.shape[1] > 1
    return stats.chi2_contingency(table).pvalue > SIGNIFICANCE


def values_agree(ours, theirs):
    """A Kolmogorov-Smirnov test on each column of two tables that have a row for each draw."""
    ours, theirs = (np.asarray(side, float).reshape(len(side), -1).round(3) for side in (ours, theirs))
    assert ours.std(0).any()
    smallest = min(stats.ks_2samp(a, b, method="asymp").pvalue for a, b in zip(ours.T, theirs.T, strict=True))
    return smallest * ours.shape[1] > SIGNIFICANCE
