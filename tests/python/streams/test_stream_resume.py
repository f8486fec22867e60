"""A stream goes on from a saved state, and after its processes are killed."""

import itertools
import json
import random

import numpy as np
import pytest
from stream_support import SMALL, first_ids, members, numbered, open_stream, take, write_shards
from support import column, eventually, kill, kill_daemon, numbers
from test_webdataset import write_tar

import stoker
from stoker import ops, sources


def through_json(state):
    return json.loads(json.dumps(state))


def states_after(source, steps_of_ranks):
    """Returns each rank's state after its number of unshuffled batches. None stands for a whole pass."""
    states = []
    for rank, steps in enumerate(steps_of_ranks):
        with open_stream(source, shuffle=False, shard=(rank, len(steps_of_ranks))) as loader:
            take(loader, steps)
            states.append(loader.state_dict())
    return states


def sources_of(folder):
    few, many = write_shards(folder / "few", [40, 7, 33]), write_shards(folder / "many", [4, 9] * 6, first=80)
    by_index = sources.subset(sources.webdataset(many, ["id"]), range(78))
    return {
        "few shards": lambda **options: numbered(few, **SMALL, **options),
        "many shards": lambda **options: numbered(many, **SMALL, **options),
        "filtered blend": lambda **options: sources.filter(
            sources.stream(
                sources.blend({"few": sources.webdataset(few, ["id"]), "indexed": by_index}, [1, 2]),
                **SMALL,
                **options,
            ),
            [("id", "not in", list(range(0, 200, 3)))],
        ),
    }


each_source = pytest.mark.parametrize("kind", ["few shards", "many shards", "filtered blend"])


@each_source
def test_a_state_of_any_step_resumes_with_the_same_batches(tmp_path, seed, kind):
    source = sources_of(tmp_path)[kind]()
    with open_stream(source, seed=seed, steps=9) as loader:
        states, batches = [through_json(loader.state_dict())], []
        for batch in itertools.chain(loader, loader, loader):
            states.append(through_json(loader.state_dict()))
            batches.append((batch.epoch, batch.step, batch["id"].tolist()))
    assert len({tuple(state) for state in states}) == 1, "every state must have the same keys"
    with open_stream(source, seed=seed, steps=9, workers=2) as loader:
        for step in random.Random(seed).sample(range(27), 27):
            loader.load_state_dict(states[step])
            following = itertools.islice(itertools.chain(loader, loader, loader), min(4, 27 - step))
            assert [(each.epoch, each.step, each["id"].tolist()) for each in following] == batches[
                step : step + 4
            ]


@each_source
def test_the_states_of_all_ranks_resume_on_other_world_sizes_with_no_sample_lost_or_repeated(
    tmp_path, seed, kind
):
    source = sources_of(tmp_path)[kind](repeat=False)
    expected = sorted(first_ids(source))
    rng = random.Random(seed)
    seen, states = [], None
    for ranks, steps in (2, 2), (8, 1), (1, 3), (4, 1), (2, None):
        saved = []
        for rank in range(ranks):
            with open_stream(source, seed=seed, shard=(rank, ranks), batch_size=rng.randint(2, 4)) as loader:
                if states:
                    loader.load_state_dict(states)
                seen += take(loader, steps)
                saved.append(through_json(loader.state_dict()))
        states = rng.sample(saved, ranks)
    assert sorted(seen) == expected


def test_an_endless_stream_finishes_its_round_after_a_change_of_world_size(tmp_path, seed):
    source = numbered(write_shards(tmp_path, [40] * 5), **SMALL)
    seen, states = [], []
    for rank in range(4):
        with open_stream(source, seed=seed, shard=(rank, 4)) as loader:
            seen += take(loader, 3)
            states.append(loader.state_dict())
    with open_stream(source, seed=seed) as loader:
        loader.load_state_dict(states)
        seen += take(loader, 13 + 25)
    assert sorted(seen[:200]) == sorted(seen[200:]) == list(range(200))


def test_a_rank_that_had_finished_its_epoch_adds_nothing_to_the_resumed_one(tmp_path):
    source = numbered(write_shards(tmp_path, [8, 40]), lanes=2, repeat=False)
    states = states_after(source, [None, 2])
    with open_stream(source, shuffle=False) as loader:
        loader.load_state_dict(states)
        assert take(loader) == list(range(24, 48))
        assert len(take(loader)) == 48


def test_on_the_same_world_size_a_list_of_states_gives_each_rank_its_own(tmp_path):
    source = numbered(write_shards(tmp_path, [8, 40]), lanes=2, repeat=False)
    states = states_after(source, [None, 2])
    for rank, expected in (0, range(8)), (1, range(24, 48)):
        with open_stream(source, shuffle=False, shard=(rank, 2)) as loader:
            loader.load_state_dict(states)
            assert loader.state_dict() == states[rank]
            assert take(loader) == list(expected)


@pytest.mark.parametrize("indexed", [False, True])
def test_lanes_that_are_rounds_apart_catch_up_on_fewer_ranks(tmp_path, indexed):
    shards = sources.webdataset(write_shards(tmp_path, [20, 20]), ["id"])
    stream = sources.stream(sources.subset(shards, range(40)) if indexed else shards, lanes=2)
    states = states_after(stream, [1, 20])
    # The lane that lags has no sample that passes the filter.
    with open_stream(sources.filter(stream, [("id", "in", [21, 23])]), shuffle=False) as loader:
        loader.load_state_dict(states)
        assert take(loader, 1) == [21, 23] * 4


def test_a_blend_can_be_moved_back_to_an_earlier_round(tmp_path):
    # The small shard ends its first round long before the other, and the table has only four rows.
    shards = sources.webdataset(write_shards(tmp_path, [1, 100]), ["id"])
    blend = sources.blend({"shards": shards, "table": sources.subset(shards, range(4))}, [9, 1])
    source = sources.filter(sources.stream(blend, lanes=2), [("id", "<", 5)])
    with open_stream(source, shuffle=False, batch_size=1) as loader:
        states, ids = [], []
        for batch in itertools.islice(loader, 40):
            states.append(loader.state_dict())
            ids += batch["id"].tolist()
        for step in range(10):
            for position in -5, step:
                loader.load_state_dict(states[position])
                assert take(loader, 2) == ids[position + 1 :][:2]


def test_a_loop_that_discards_a_loaded_state_gets_a_warning(tmp_path, caplog):
    with open_stream(numbered(write_shards(tmp_path, [40])), steps=2) as loader:
        take(loader)
        state = loader.state_dict()
        loader.set_epoch(0)
        loader.load_state_dict(state)
        loader.set_epoch(1)
        assert not caplog.text
        loader.load_state_dict(state)
        loader.set_epoch(0)
    assert "set_epoch(0) discards the stream's saved state, which is of epoch 1" in caplog.text


def test_a_state_that_would_lose_or_repeat_samples_is_refused(tmp_path):
    paths = write_shards(tmp_path, [40] * 4)
    states = []
    for rank in range(2):
        with open_stream(numbered(paths), shard=(rank, 2)) as loader:
            take(loader, 2)
            states.append(loader.state_dict())
    for source, options, state, text in [
        (numbered(paths), {"shard": (1, 2)}, states[0], "that of rank 0 of 2, and this is rank 1 of 2"),
        (numbered(paths), {}, states[0], "the list of them all"),
        (numbered(paths), {}, states[:1], "give one state of each rank"),
        (numbered(paths), {}, [states[0], states[0]], "exactly one of rank 1"),
        (numbered(paths), {}, [states[0], {**states[1], "first_epoch": 3}], "not of one moment"),
        (numbered(paths), {"shard": (0, 2)}, [states[0], {**states[1], "epoch": 1}], "not of one moment"),
        (numbered(paths), {}, [], "is empty"),
        (numbered(paths), {"seed": 1}, states, "has seed 0, but this loader has 1"),
        (numbered(paths), {"shuffle": False}, states, "has shuffle true"),
        (numbered(paths, lanes=32), {}, states, "has lanes 64, but this loader has 32"),
        (numbered(paths, buffer="2GiB"), {}, states, "another buffer"),
        (numbered(paths[1:]), {}, states, "other files"),
        (numbered(paths), {"shard": (0, 2)}, {**states[0], "cursors": "1 2"}, "cursors must be"),
        (numbered(paths), {"shard": (0, 2)}, {**states[0], "version": 99}, "upgrade Stoker"),
        (sources.webdataset(paths), {"shard": (0, 2)}, states[0], "of a loader with a stream"),
    ]:
        with open_stream(source, **options) as loader, pytest.raises(stoker.SpecError, match=text):
            loader.load_state_dict(state)


def test_a_state_resumes_on_a_copy_of_the_shards_but_not_on_changed_ones(tmp_path, seed):
    original, copy = (write_shards(tmp_path / name, [60]) for name in ("original", "copy"))
    with open_stream(numbered(original), seed=seed) as loader:
        batches = iter(loader)
        next(batches)
        state = loader.state_dict()
        expected = take(batches, 3)
    with open_stream(numbered(copy), seed=seed) as loader:
        loader.load_state_dict(state)
        assert take(loader, 3) == expected
    write_tar(copy[0], [member for number in range(50) for member in members(number)])
    with open_stream(numbered(copy), seed=seed) as loader:
        loader.load_state_dict(state)
        with pytest.raises(stoker.QueueKilled, match=r"000\.tar has other samples after byte 0"):
            take(loader, 3)


def test_a_state_in_which_an_endless_stream_has_ended_is_refused(tmp_path):
    with open_stream(numbered(write_shards(tmp_path, [20, 20]), **SMALL)) as loader:
        take(loader, 1)
        state = loader.state_dict()
        loader.load_state_dict(
            {**state, "cursors": " ".join(str(2**64 - 1) for _ in state["cursors"].split())}
        )
        with pytest.raises(stoker.QueueKilled, match="the saved state is damaged"):
            take(loader, 1)


def test_a_stream_resumes_at_a_tar_header_that_could_not_start_an_archive(tmp_path):
    path = write_tar(tmp_path / "a.tar", [(f"{number}.id", b"%d" % number) for number in range(4)])
    data = bytearray(path.read_bytes())
    for header in range(1024, 4096, 1024):
        # The owner's id is no number, but the checksum is right.
        data[header + 108 : header + 116] = b"nobody\0\0"
        data[header + 148 : header + 156] = b" " * 8
        data[header + 148 : header + 155] = b"%06o\0" % sum(data[header : header + 512])
    path.write_bytes(data)
    with open_stream(numbered(path, lanes=1, buffer="1KiB", repeat=False), batch_size=1) as loader:
        assert take(loader, 2) == [0, 1]
        loader.load_state_dict(loader.state_dict())
        assert take(loader) == [2, 3]


def test_a_state_that_was_saved_by_an_earlier_build_still_resumes(tmp_path):
    state = {
        "version": 1,
        "order": "stream",
        "fingerprint": "8c9f7621e819c465",
        "seed": "5",
        "lanes": 4,
        "shuffle": True,
        "epoch": 0,
        "place": 5,
        "rank": 1,
        "world_size": 2,
        "first_epoch": 0,
        "batches_on": 0,
        "cursors": "0 0 43008 3 0 1998568913 40 0 0 61440 3 0 2459497309 40",
    }
    source = numbered(write_shards(tmp_path, [40] * 3), lanes=4, buffer="128KiB")
    expected = first_ids(source, 9, seed=5, shard=(1, 2))
    with open_stream(source, seed=5, shard=(1, 2)) as loader:
        take(loader, 5)
        assert loader.state_dict() == state
        loader.load_state_dict(state)
        assert take(loader, 4) == expected[40:]


@pytest.mark.parametrize("python", [False, True])
def test_the_batches_are_the_same_after_the_reader_a_worker_or_the_daemon_is_killed(tmp_path, seed, python):
    source = sources.stream(
        sources.blend({"shards": sources.webdataset(write_shards(tmp_path, [50] * 5), ["id"])}, [1]), **SMALL
    )
    chains = {"id": [ops.python(np.copy)]} if python else None
    expected = first_ids(source, 120, seed=seed)
    batches = []
    with open_stream(source, chains, seed=seed, workers=2, capacity=4, restarts=20) as loader:
        for batch in itertools.islice(loader, 120):
            batches.append(batch)
            if batch.step == 60:
                kill_daemon()
            elif batch.step % 20 == 10:
                role = "workers" if batch.step == 30 else "readers"
                kill(eventually(lambda role=role: loader.stats()[role])[0]["pid"])
    assert column(batches, "id") == expected


def test_without_restarts_the_death_of_the_reader_kills_the_queue(tmp_path):
    with open_stream(sources.stream(numbers(tmp_path, 50))) as loader:
        kill(loader.stats()["readers"][0]["pid"])
        with pytest.raises(stoker.QueueKilled, match="died of SIGKILL"):
            list(loader)
