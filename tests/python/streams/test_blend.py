import collections
import itertools

import pytest
from shard_support import rows
from stream_support import numbered, open_stream, write_shards
from support import refusal

import stoker
from stoker import sources


@pytest.fixture
def parts(tmp_path):
    """Sources with the ids 0 to 299, and 1000 to 1059."""
    return {
        "web": sources.webdataset(write_shards(tmp_path / "web", [100] * 3), ["id"]),
        "code": sources.webdataset(write_shards(tmp_path / "code", [30] * 2, first=1000), ["id"]),
    }


def ids_by_source(batches):
    found = collections.defaultdict(list)
    for row in rows(batches):
        found[row["source"]].append(row["id"])
    return found


def test_rows_come_by_weight_and_each_source_is_used_up_before_it_repeats(parts, seed):
    with open_stream(sources.blend(parts, [3, 1]), seed=seed, batch_size=40, steps=25) as loader:
        batches = list(loader)
        assert "/code/" in loader.names([batches[0].ids[batches[0]["source"].index("code")]])[0]
    assert all(abs(batch["source"].count("code") - 10) <= 3 for batch in batches)
    found = ids_by_source(batches)
    assert sorted(found["web"][:300]) == sorted(found["web"][300:600]) == list(range(300))
    assert sorted(found["code"][120:180]) == list(range(1000, 1060))


def test_weights_count_rows_after_a_source_s_own_filter(parts, seed):
    parts["web"] = sources.filter(parts["web"], [("id", "<", 30)])
    with open_stream(sources.blend(parts, {"code": 1, "web": 1}), seed=seed, steps=25) as loader:
        found = ids_by_source(loader)
    assert abs(len(found["web"]) - 100) <= 3 and set(found["web"]) == set(range(30))


def test_a_resumed_run_may_change_the_weights(parts, seed):
    found, state = collections.defaultdict(list), None
    for weights in [1, 1], [1, 0], [1, 9]:
        with open_stream(sources.blend(parts, weights), seed=seed, batch_size=20) as loader:
            if state:
                loader.load_state_dict(state)
            taken = ids_by_source(itertools.islice(loader, 3))
            state = loader.state_dict()
        assert abs(len(taken["web"]) - 60 * weights[0] / sum(weights)) <= 3
        for name in taken:
            found[name] += taken[name]
    assert len(set(found["web"])) == len(found["web"])
    assert sorted(found["code"][:60]) == list(range(1000, 1060))


def test_a_blend_that_does_not_repeat_gives_every_sample_once(parts, seed):
    with open_stream(sources.stream(sources.blend(parts, [1, 1]), repeat=False), seed=seed) as loader:
        found = ids_by_source(loader)
    assert sorted(found["web"] + found["code"]) == [*range(300), *range(1000, 1060)]


def test_a_source_that_has_nothing_for_one_rank_gives_a_warning(parts, caplog):
    parts["code"] = sources.filter(parts["code"], [("id", "<", 1030)])
    source = sources.stream(sources.blend(parts, [1, 1]), repeat=False)
    with open_stream(source, shuffle=False, shard=(1, 2)) as loader:
        assert set(ids_by_source(loader)) == {"web"}
    assert 'source "code" has no sample for this rank' in caplog.text


@pytest.mark.parametrize("repeat", [True, False])
def test_a_source_whose_filter_leaves_nothing_is_named(parts, repeat):
    parts["code"] = sources.filter(parts["code"], [("id", "<", 0)])
    with (
        open_stream(sources.stream(sources.blend(parts, [1, 1]), repeat=repeat)) as loader,
        pytest.raises(stoker.QueueKilled, match=r"the stream of \S*/code/000\.tar .* has given no sample"),
    ):
        next(iter(loader))


def test_a_filter_on_a_blend_finds_a_class_by_its_chosen_label(photos):
    folder = sources.image_folder(photos, {"ant": 9, "bee": 4, "cat": 2})
    blend = sources.blend({name: sources.stream(folder, repeat=False) for name in "ab"}, [1, 1])
    with open_stream(sources.filter(blend, [("label", "==", "ant")])) as loader:
        assert [row["label"] for row in rows(loader)] == [9] * 16


def test_mistakes_are_refused(parts, tmp_path):
    with pytest.raises(stoker.SpecError, match="2 sources, but 1 weights"):
        sources.blend(parts, [1])
    with pytest.raises(stoker.SpecError, match="a mapping from names to sources"):
        sources.blend(list(parts.values()), [1, 1])
    web = f"{tmp_path}/web/*.tar"
    of_streams = sources.blend({"a": numbered(web)}, [1])
    for source, text in [
        (sources.stream(of_streams, repeat=False), "repeat=False would have no effect"),
        (sources.stream(of_streams, lanes=8), "lanes would have no effect"),
        (sources.stream(sources.filter(numbered(web), []), buffer="2GiB"), "buffer would have no effect"),
        (sources.blend(parts, {"web": 1, "cod": 1}), "weights must be a mapping from each source's name"),
        (sources.blend(parts, [0, 0]), "not all zero"),
        (sources.blend({}, []), "sources must be a mapping"),
        (
            sources.blend(parts | {"web": numbered(web, lanes=8)}, [1, 1]),
            '"code" has 64 lanes, and "web" has 8',
        ),
        (sources.blend(parts | {"web": numbered(web, ["txt"])}, [1, 1]), "no field in common"),
        (sources.blend({"a": numbered(web, {"source": "txt"})}, [1]), "have one already"),
    ]:
        assert text in refusal(source)


def test_any_step_resumes_with_the_same_rows_after_one_of_three_sources_has_ended(tmp_path, seed):
    parts = {
        name: sources.webdataset(write_shards(tmp_path / name, [size], first), ["id"])
        for name, size, first in [("a", 2, 0), ("b", 60, 100), ("c", 60, 200)]
    }
    source = sources.stream(sources.blend(parts, [4, 10, 10]), lanes=1, repeat=False)
    with open_stream(source, seed=seed, batch_size=3) as loader:
        steps = [(batch["id"].tolist(), loader.state_dict()) for batch in loader]
        for step, (_, state) in enumerate(steps):
            loader.load_state_dict(state)
            assert [batch["id"].tolist() for batch in loader] == [ids for ids, _ in steps[step + 1 :]]
