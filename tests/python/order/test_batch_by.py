"""The batches that batch_by plans from known lengths."""

import itertools
import json
import zlib

import numpy as np
import pytest
from length_support import assert_full_batches, durations, one_epoch, open_by, real_ids, table
from support import command, computed, kill_daemon, refusal

import stoker
from stoker import ops, sources

chained = itertools.chain.from_iterable


def test_clips_of_1_to_30_seconds_come_once_each_with_under_10_percent_of_padding(tmp_path, seed):
    lengths = durations(seed, 5000)
    with open_by(table(tmp_path, lengths), seed=seed) as loader:
        epochs = [(len(loader), real_ids(loader)) for _ in range(2)]
    for steps, batches in epochs:
        assert len(batches) == steps
        assert sorted(chained(batches)) == list(range(5000))
        totals = [len(ids) * lengths[ids].max() for ids in batches]
        assert max(totals) <= 200
        assert 1 - lengths.sum() / sum(totals) < 0.1
        assert np.mean(totals) > 170
        # Long and short batches are mixed.
        assert 0.35 < np.mean(np.diff([lengths[ids].max() for ids in batches]) > 0) < 0.65
    first, second = ({frozenset(ids) for ids in batches} for _, batches in epochs)
    assert len(first & second) < len(first) / 10


def test_without_a_shuffle_a_small_dataset_comes_from_the_longest_to_the_shortest(tmp_path):
    source = table(tmp_path, [2, 5, 0, 3, 5, 1, 10, 2])
    assert one_epoch(source, max_total=10, shuffle=False) == [[6], [1, 4], [3, 0, 7], [5, 2]]
    assert one_epoch(source, max_total=10, max_rows=2, shuffle=False) == [[6], [1, 4], [3, 0], [7, 5], [2]]
    assert one_epoch(table(tmp_path, [0, 0, 0]), shuffle=False) == [[0, 1, 2]]


def test_each_batch_is_as_large_as_the_limit_allows(tmp_path, seed):
    lengths = durations(seed, 300)
    assert_full_batches(one_epoch(table(tmp_path, lengths), seed=seed), lengths, 200)


def test_the_order_for_a_seed_never_changes(tmp_path):
    source = table(tmp_path, np.arange(2000) * 7919 % 291 / 10 + 1)
    with open_by(source, max_total=60, seed=7) as loader:
        epochs = [real_ids(loader), real_ids(loader)]
    tail = one_epoch(source, max_total=60, seed=7, shard=(6, 7))[-1]
    assert epochs[0][:2] == [[1154, 1445], [605, 84]]
    assert tail == [1849, 164]
    assert zlib.crc32(json.dumps(epochs).encode()) == 2304237746


def test_a_batch_stays_among_neighbours_of_the_shuffled_order(tmp_path, seed):
    source = table(tmp_path, durations(seed, 6000))
    with stoker.Loader(source, batch_size=6000, shuffle=True, seed=seed, workers=1) as plain:
        positions = np.argsort(next(iter(plain)).ids)
    seen = 0
    for ids in one_epoch(source, max_total=60, seed=seed):
        assert np.abs(positions[ids] - seen).max() < 400
        seen += len(ids)


def with_draws(folder, seed, count=400):
    """Returns a source and its ops, which make a random draw for each sample."""
    np.save(folder / "durations.npy", durations(seed, count))
    np.save(folder / "images.npy", np.tile(np.arange(256, dtype=np.uint8).reshape(16, 16), (count, 1, 1)))
    source = sources.npy({"duration": folder / "durations.npy", "image": folder / "images.npy"})
    return source, {"image": [ops.random_crop(1)]}


def contents(batches):
    return [(batch.epoch, batch.step, batch.ids.tolist(), batch["image"].tobytes()) for batch in batches]


def test_the_batches_are_the_same_at_any_worker_count_in_python_and_after_healing(tmp_path, seed):
    source, chains = with_draws(tmp_path, seed)
    with open_by(source, chains, seed=seed) as loader:
        expected = contents(loader)
    assert len(set(b"".join(pixels for *_, pixels in expected))) > 150
    with open_by(source, chains, seed=seed, workers=3, restarts=1) as loader:
        batches = iter(loader)
        first = contents([next(batches)])
        kill_daemon()
        assert first + contents(batches) == expected
    chains["duration"] = [ops.python(float)]
    with open_by(source, chains, seed=seed, workers=2, start_method="fork") as loader:
        assert contents(loader) == expected


@pytest.mark.parametrize("shard", [(0, 1), (2, 3)])
def test_a_saved_state_resumes_exactly_at_every_step(tmp_path, seed, shard):
    source, chains = with_draws(tmp_path, seed)
    options = {"max_total": 45, "seed": seed, "shard": shard}
    batches, states = [], []
    with open_by(source, chains, **options) as loader:
        for batch in chained([loader] * 3):
            batches += contents([batch])
            states.append(json.dumps(loader.state_dict()))
    with open_by(source, chains, workers=2, **options) as loader:
        for done, state in enumerate(states[: len(states) // 2], 1):
            loader.load_state_dict(json.loads(state))
            assert contents(itertools.islice(chained([loader] * 3), 3)) == batches[done : done + 3]


@pytest.mark.parametrize(("count", "ranks"), [(700, 3), (60, 8), (9, 4), (2, 3)])
def test_ranks_take_equal_steps_and_together_get_each_sample_once(tmp_path, seed, count, ranks):
    lengths = durations(seed, count)
    source = table(tmp_path, lengths)
    shares = [one_epoch(source, max_total=90, seed=seed, shard=(rank, ranks)) for rank in range(ranks)]
    steps = list(zip(*shares, strict=True))
    assert sorted(chained(chained(steps))) == list(range(count))
    assert all(len(ids) * lengths[ids].max() <= 90 for ids in chained(steps) if ids)
    assert all(all(step) for step in steps[:-1])
    # A rank gets only padding if there are not enough samples left.
    assert sum(map(bool, steps[-1])) == min(ranks, sum(map(len, steps[-1])))


def test_discard_drops_a_last_step_that_lacks_a_batch_for_some_rank(tmp_path):
    source = table(tmp_path, [5] * 6)
    options = {"max_total": 10, "shuffle": False}
    for last_batch, expected in [("keep", [[2, 3], [5]]), ("discard", [[2, 3]])]:
        assert one_epoch(source, last_batch=last_batch, shard=(1, 2), **options) == expected
    assert one_epoch(source, last_batch="discard", shard=(1, 4), **options) == []


def test_a_state_resumes_at_another_world_size(tmp_path, seed):
    source = table(tmp_path, durations(seed, 300))
    seen = []
    for rank in range(2):
        with open_by(source, seed=seed, shard=(rank, 2)) as loader:
            seen += real_ids(itertools.islice(loader, 4))
            state = loader.state_dict()
    for rank in range(3):
        with open_by(source, seed=seed, shard=(rank, 3)) as loader:
            loader.load_state_dict(state)
            seen += real_ids(loader)
    assert sorted(chained(seen)) == list(range(300))


def test_a_state_of_other_batches_is_refused(tmp_path):
    source = table(tmp_path, durations(0, 50))
    with open_by(source) as loader, stoker.Loader(source, batch_size=4, workers=1) as plain:
        state = loader.state_dict()
        for taker, given, words in [
            (plain, state, "of a loader with batch_by"),
            (loader, plain.state_dict(), "has order plan"),
            (loader, {**state, "place": 50}, "place must be at most"),
        ]:
            with pytest.raises(stoker.SpecError, match=words):
                taker.load_state_dict(given)
    for options, words in [
        ({"max_total": 100}, "has max_total 200"),
        ({"max_rows": 3}, "has max_rows"),
        ({"seed": 1}, "has seed 0"),
        ({"chains": {"duration": [ops.cast("int64")]}}, "samples with other lengths"),
    ]:
        with open_by(source, **options) as loader, pytest.raises(stoker.SpecError, match=words):
            loader.load_state_dict(state)


def test_loaders_share_a_queue_only_if_their_limits_agree(tmp_path):
    source = table(tmp_path, durations(0, 50))
    with open_by(source, share="s", share_count=2) as first:
        with pytest.raises(stoker.Error, match="batch_by"):
            open_by(source, max_total=99, share="s", share_count=2)
        with open_by(source, share="s", share_count=2) as second:
            pairs = [real_ids(pair) for pair in zip(first, second, strict=True)]
    assert pairs == [[ids, ids] for ids in one_epoch(source)]


def test_options_that_conflict_are_refused(tmp_path):
    source = table(tmp_path, durations(0, 9))
    by = {"length": "duration", "max_total": 50}
    for options, words in [
        ({"batch_size": 4}, "batch_size cannot be used with batch_by"),
        ({"sampler": [0]}, "sampler cannot be used with batch_by"),
        ({"batch_sampler": [[0]]}, "batch_sampler cannot be used with batch_by"),
        ({"steps": 5}, "steps cannot be used with batch_by"),
        ({"last_batch": "pad"}, '"keep" or "discard" with batch_by'),
        ({"batch_by": "duration"}, "batch_by must be a mapping"),
        ({"batch_by": {"max_total": 50}}, "length"),
        ({"batch_by": {**by, "max_total": 0}}, "max_total must be a finite number above 0"),
        ({"batch_by": {**by, "max_tokens": 9}}, "max_tokens"),
        ({"batch_by": {**by, "length": "seconds"}}, 'no field "seconds"; name duration'),
    ]:
        assert words in refusal(source, **{"batch_size": None, "batch_by": by, **options})
    for unknown, words in [
        (sources.stream(source), "cannot be used with a stream"),
        (sources.python(itertools.count), "cannot be used with an iterable"),
        (computed(0, abs), "at least one sample"),
    ]:
        assert words in refusal(unknown, batch_size=None, batch_by=by)


def test_the_commands_take_a_spec_file_with_it(tmp_path):
    source = table(tmp_path, durations(0, 50))
    spec = {"source": {"kind": "npy", "path": {"duration": str(tmp_path / "durations.npy")}}}
    path = tmp_path / "spec.json"
    path.write_text(json.dumps({**spec, "batch_by": {"length": "duration", "max_total": 200, "max_rows": 9}}))
    assert (
        f'in {len(one_epoch(source, max_rows=9))} batches of like "duration"' in command("peek", path).stdout
    )
    assert "checked 50 samples: none is bad" in command("check", path).stdout
    assert json.loads(command("bench", path, "--seconds", "0.1", "--json").stdout)["samples_per_second"] > 0
