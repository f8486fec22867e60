from collections import Counter

import numpy as np
import pytest
from support import column, computed

import stoker
from stoker import sources


@pytest.fixture
def part(tmp_path):
    def make(name, **fields):
        np.savez(tmp_path / f"{name}.npz", **fields)
        return sources.npy(tmp_path / f"{name}.npz")

    return make


def values(source, **options):
    with stoker.Loader(source, batch_size=16, workers=2, **options) as loader:
        return column(loader, "x")


def test_sources_come_by_weight_and_their_samples_equally_often(part):
    few, many = part("few", x=np.arange(10), y=np.ones(10)), part("many", x=np.arange(1000, 2000))
    mixed = sources.mix([few, many, few], [1, 3, 0], 420)
    got = values(mixed)
    counts = Counter(got)
    assert sorted(counts[value] for value in range(10)) == [10] * 5 + [11] * 5
    large = [value for value in got if value >= 1000]
    assert len(large) == len(set(large)) == 315
    assert max(large) > 1900
    assert 10 < sum(value < 10 for value in got[:100]) < 40
    assert Counter(values(mixed, shuffle=True)) == counts
    with stoker.Loader(mixed, batch_size=1) as loader:
        assert [field.name for field in loader.fields] == ["x"]


@pytest.mark.parametrize("shuffle", [False, True])
def test_only_a_whole_epoch_is_sure_to_hold_each_sample_of_a_repeated_source(part, shuffle):
    got = values(sources.mix([part("a", x=np.arange(1000))], [1], 2000), shuffle=shuffle)
    assert Counter(got) == dict.fromkeys(range(1000), 2)
    # Both copies of a sample fall in the second half with a chance of a quarter.
    assert 700 < len(set(got[:1000])) < 800


def test_what_a_mix_leaves_out_is_warned_of(part, caplog):
    wide, narrow = part("wide", x=np.arange(5), y=np.ones(5)), part("narrow", x=np.arange(5))
    values(sources.mix([narrow, narrow], [1, 0], 10))
    assert not caplog.text
    values(sources.mix([narrow, wide], [1000, 1], 10))
    assert 'only some sources have the field "y", so it is left out' in caplog.text
    assert "wide.npz rounds to no sample" in caplog.text


def test_a_mixs_order_never_changes(part):
    mixed = sources.mix([part("a", x=np.arange(5)), part("b", x=np.arange(100, 200))], [0.5, 0.5], 12)
    assert values(mixed) == [135, 2, 165, 0, 1, 112, 127, 182, 157, 0, 3, 4]


def test_samples_of_different_shapes_come_as_a_list(part):
    mixed = sources.mix([part("a", x=np.ones((4, 2))), part("b", x=np.ones((4, 3)))], [1, 1], 8)
    with stoker.Loader(mixed, batch_size=8) as loader:
        assert sorted(len(row) for row in next(iter(loader))["x"]) == [2] * 4 + [3] * 4


def test_a_state_of_other_weights_is_refused(part):
    parts = [part("a", x=np.arange(5)), part("b", x=np.arange(7))]
    with stoker.Loader(sources.mix(parts, [1, 1], 12), batch_size=2) as loader:
        state = loader.state_dict()
    with (
        stoker.Loader(sources.mix(parts, [1, 2], 12), batch_size=2) as loader,
        pytest.raises(stoker.SpecError),
    ):
        loader.load_state_dict(state)


def test_what_cannot_be_mixed_is_refused(part, photos):
    ints = part("ints", x=np.arange(5))
    shifted = sources.image_folder(photos, classes=["cat", "bee", "ant"])
    for parts, weights, message in [
        ([ints, part("floats", x=np.ones(5))], [1, 1], r'"x" is int64 \(\) in one source and float64'),
        ([ints, part("other", y=np.arange(5))], [1, 1], "no field in common"),
        ([ints, ints], [1], "one number for each source"),
        ([ints, ints], [0, 0], "not all zero"),
        ([], [], "at least one source"),
        ([sources.image_folder(photos), shifted], [1, 1], "one label would mean two things"),
    ]:
        with pytest.raises(stoker.SpecError, match=message):
            stoker.Loader(sources.mix(parts, weights, 10), batch_size=1)
    with pytest.raises(stoker.SpecError, match="native sources"):
        sources.mix([computed(3, int)], [1], 3)
