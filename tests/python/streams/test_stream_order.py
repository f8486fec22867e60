"""Which samples a stream gives, and in what order."""

import collections
import itertools

import numpy as np
import pytest
from shard_support import rows
from stream_support import SMALL, first_ids, numbered, open_stream, take, write_shards
from support import column, numbers, refusal

import stoker
from stoker import ops, sources

SHAPES = {"one shard": [200], "fewer than lanes": [70, 1, 129], "more than lanes": [9, 30, 1] * 5}
each_shape = pytest.mark.parametrize("sizes", SHAPES.values(), ids=SHAPES)


@each_shape
@pytest.mark.parametrize("ranks", [1, 4])
def test_without_repeat_each_sample_comes_exactly_once_in_each_epoch(tmp_path, seed, sizes, ranks):
    source = numbered(write_shards(tmp_path, sizes), repeat=False, **SMALL)
    epochs = [[], []]
    for rank in range(ranks):
        with open_stream(source, seed=seed, shard=(rank, ranks), batch_size=7, workers=2) as loader:
            for epoch in epochs:
                epoch += take(loader)
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(200))
    assert epochs[0] != epochs[1]


@each_shape
def test_an_endless_stream_has_each_sample_once_in_each_round_and_never_twice_in_a_batch(
    tmp_path, seed, sizes
):
    ids = first_ids(numbered(write_shards(tmp_path, sizes), lanes=8), 125, seed=seed, batch_size=16)
    rounds = np.reshape(ids, (10, 200))
    assert (np.sort(rounds) == np.arange(200)).all()
    assert len({tuple(round) for round in rounds}) == 10
    if 1 not in sizes:  # A shard's only sample has none to give way to.
        assert all(len(set(batch)) == 16 for batch in np.reshape(ids, (-1, 16)))


def test_without_shuffle_the_shards_take_turns_and_each_is_read_in_order(tmp_path):
    paths = write_shards(tmp_path, [30, 30, 30])
    options = {"repeat": False, "buffer": "16KiB"}
    assert first_ids(numbered(paths, lanes=1, **options), shuffle=False) == list(range(90))
    assert first_ids(numbered(paths[0], **options), shuffle=False) == list(range(30))
    assert (
        first_ids(numbered(paths, **options), shuffle=False)
        == np.arange(90).reshape(3, 30).T.ravel().tolist()
    )


def test_a_batch_of_256_from_20_shards_of_one_class_each_has_at_least_19_classes(tmp_path, seed):
    source = sources.stream(sources.webdataset(write_shards(tmp_path, [260] * 20), {"label": "json:shard"}))
    with open_stream(source, seed=seed, batch_size=256, steps=16) as loader:
        assert min(len(set(batch["label"])) for batch in loader) >= 19


def test_samples_are_shuffled_within_the_buffer_and_no_further(tmp_path, seed):
    # A sample takes 3 KiB, and a window half of the buffer.
    ids = first_ids(
        numbered(write_shards(tmp_path, [1000]), lanes=1, buffer="600KiB", repeat=False), seed=seed
    )
    distances = abs(np.array(ids) - np.arange(1000))
    assert distances.max() < 100 and distances.mean() > 20


def test_the_bytes_are_the_same_at_any_worker_count_and_with_python_ops(photos, tmp_path, seed):
    from test_webdataset import write_tar

    files = sorted(photos.rglob("*.jpg"))
    paths = [
        write_tar(
            tmp_path / f"{shard}.tar",
            [
                m
                for f in files[shard::3]
                for m in ((f.name, f.read_bytes()), (f"{f.stem}.txt", f.stem.encode()))
            ],
        )
        for shard in range(3)
    ]

    def read(fields, extra=(), **options):
        chain = [ops.decode_image(), ops.random_resized_crop(16), ops.random_flip(), *extra]
        source = sources.stream(sources.webdataset(paths, fields), repeat=False)
        with open_stream(source, {"jpg": chain}, seed=seed, batch_size=10, **options) as loader:
            assert loader.fields[0] == ("jpg", "uint8", (16, 16, 3))
            return rows(loader)

    for fields in ["jpg"], ["jpg", "txt"]:
        expected = read(fields)
        assert len(expected) == 24
        assert read(fields, workers=3) == read(fields, workers=2, capacity=1) == expected
        assert read(fields, [ops.python(np.copy)], workers=3) == expected
    assert read(fields, [ops.python(np.copy)], workers=2, start_method="fork") == expected


def test_the_stream_for_a_seed_never_changes(tmp_path):
    few, many = (
        write_shards(tmp_path / name, sizes) for name, sizes in (("few", [40] * 3), ("many", [5] * 20))
    )
    blend = sources.blend({"a": numbered(few, **SMALL), "b": numbered(many, **SMALL)}, [3, 1])
    by_index = sources.stream(sources.subset(sources.webdataset(few, ["id"]), range(50)), lanes=8)
    found = [
        first_ids(source, 20, seed=5, shard=(1, 2))[::16]
        for source in (numbered(few, **SMALL), numbered(many, **SMALL), blend, by_index)
    ]
    assert found == [
        [40, 9, 59, 30, 72, 47, 50, 26, 34, 11],
        [80, 3, 64, 99, 74, 35, 38, 9, 51, 17],
        [0, 87, 91, 14, 62, 112, 44, 50, 60, 65],
        [45, 46, 47, 48, 22, 8, 2, 35, 27, 2],
    ]


@pytest.mark.parametrize(("rule", "sizes"), [("keep", [8, 8, 3]), ("pad", [8, 8, 8]), ("discard", [8, 8])])
@pytest.mark.parametrize("python", [False, True])
def test_the_last_batch_of_a_stream_that_ends_follows_last_batch(tmp_path, rule, sizes, python):
    source = numbered(write_shards(tmp_path, [19]), ["id", "txt"], repeat=False)
    chains = {"id": [ops.python(np.copy)]} if python else None
    with open_stream(source, chains, last_batch=rule, shuffle=False, workers=2) as loader:
        batches = list(loader)
    assert [len(batch["txt"]) for batch in batches] == [len(batch.ids) for batch in batches] == sizes
    assert [id for batch in batches for id in batch["id"][batch.valid]] == list(range(min(sum(sizes), 19)))


def test_steps_make_epochs_through_which_the_lanes_go_on(tmp_path, seed):
    source = numbered(write_shards(tmp_path, [50] * 4), **SMALL)
    endless = first_ids(source, 20, seed=seed)
    with open_stream(source, seed=seed, steps=5) as loader:
        assert len(loader) == 5
        batches = list(loader)
        loader.set_epoch(1)
        batches += loader
        batches += itertools.islice(loader, 2)
        batches += loader
    assert column(batches, "id") == endless[: 17 * 8]
    assert [(batch.epoch, batch.step) for batch in batches[9:13]] == [(1, 4), (2, 0), (2, 1), (3, 0)]


def test_a_run_that_is_only_told_a_later_epoch_does_not_repeat_the_first(tmp_path, seed, caplog):
    with open_stream(numbered(write_shards(tmp_path, [50] * 4)), seed=seed, steps=3) as loader:
        passes = {}
        for name, epoch in ("one", 1), ("zero", 0), ("five", 5), ("zero again", 0):
            loader.set_epoch(epoch)
            passes[name] = take(loader)
    assert passes["one"] != passes["zero"] == passes["zero again"] != passes["five"]
    assert "moved to epoch 5 with no saved state" in caplog.text


def test_a_filter_of_an_indexed_source_drops_a_bad_sample_by_its_other_fields(tmp_path):
    (tmp_path / "rows.csv").write_text("id,size\n0,5\n1,\n2,7\n")
    table = sources.csv(tmp_path / "rows.csv", fields=["id", "size"], dtypes={"size": "int64"})
    stream = sources.stream(table, repeat=False)
    assert first_ids(sources.filter(stream, [("id", "!=", 1)]), shuffle=False) == [0, 2]
    with pytest.raises(stoker.QueueKilled, match="size"):
        first_ids(stream)


def test_a_default_does_not_hide_a_misspelt_extension(tmp_path, caplog):
    shards = sources.webdataset(write_shards(tmp_path, [4]), ["id", "tx.txt"], missing={"tx.txt": ""})
    assert first_ids(sources.stream(shards, repeat=False), shuffle=False) == [0, 1, 2, 3]
    assert 'has "tx.txt": check its spelling' in caplog.text


def test_only_an_endless_stream_with_steps_has_a_length(tmp_path):
    paths = write_shards(tmp_path, [50])
    for source, steps in (numbered(paths), None), (numbered(paths, repeat=False), 2):
        with open_stream(source, steps=steps) as loader:
            with pytest.raises(TypeError, match="steps"):
                len(loader)
            assert len(take(loader, 3)) == (16 if steps else 24)


@pytest.mark.parametrize("outside", [False, True])
def test_a_filter_drops_samples_and_batches_stay_full_with_no_duplicate(tmp_path, seed, outside):
    shards = sources.webdataset(write_shards(tmp_path, [100] * 3), {"id": "id", "third": "json:third"})
    where = [("third", "!=", 0)]
    source = (
        sources.filter(sources.stream(shards), where)
        if outside
        else sources.stream(sources.filter(shards, where))
    )
    batches = np.reshape(first_ids(source, 50, seed=seed, batch_size=32), (50, 32))
    assert all(len(set(batch)) == 32 for batch in batches)
    assert collections.Counter(batches.ravel()) == {id: 8 for id in range(300) if id % 3}


@pytest.mark.parametrize(("repeat", "ranks"), [(True, 1), (False, 1), (True, 2)])
def test_a_filter_that_leaves_nothing_is_an_error_and_no_hang(tmp_path, repeat, ranks):
    source = sources.filter(numbered(write_shards(tmp_path, [5] * 4), repeat=repeat), [("id", "<", 0)])
    with pytest.raises(stoker.QueueKilled, match=r"has given no sample .* check what its filter"):
        first_ids(source, 1, shard=(0, ranks))


def test_a_source_with_random_access_can_be_a_stream(tmp_path, seed):
    source = sources.stream(numbers(tmp_path, 101), lanes=8, repeat=False)
    labels = []
    for rank in range(4):
        with open_stream(source, seed=seed, shard=(rank, 4)) as loader:
            labels += column(loader, "label")
    assert sorted(labels) == list(range(101)) != labels


def test_ids_name_the_file_and_the_offset(tmp_path):
    paths = write_shards(tmp_path, [3, 3])
    with open_stream(numbered(paths, repeat=False), shuffle=False) as loader:
        (batch,) = loader
        assert loader.names(batch.ids[2:4]) == [f"{path} at byte 3072" for path in paths]
        with pytest.raises(stoker.SpecError, match="only the ids that its batches have"):
            loader.names([2**62])
        with pytest.raises(stoker.SpecError, match="random access, which a stream lacks"):
            loader.fetch(batch.ids)


def test_options_that_do_not_suit_a_stream_are_refused(tmp_path):
    paths = write_shards(tmp_path, [3])
    stream = numbered(paths)
    for source, options, text in [
        (stream, {"shard": (0, 6)}, "64 lanes cannot be dealt evenly to 6 ranks"),
        (stream, {"sampler": [0]}, "a sampler cannot be used with a stream"),
        (stream, {"shuffle": True, "shuffle_block": 4}, "shuffle_block cannot be used with a stream"),
        (stream, {"share": "name"}, "share cannot be used with a stream"),
        (stream, {"steps": 0}, "steps must be"),
        (numbered(paths, repeat=False), {"last_batch": "rollover"}, "set repeat=True and steps"),
        (numbered(paths, buffer=1000), {}, 'buffer must be a size such as "1GiB"'),
        (numbered(paths, lanes=0), {}, "lanes must be"),
        (sources.webdataset(paths), {"steps": 3}, "steps needs a stream"),
        (sources.subset(stream, [0]), {}, "subset needs random access"),
        (sources.mix([stream], [1], 5), {}, "use blend"),
    ]:
        assert text in refusal(source, **options)
    with pytest.raises(stoker.SpecError, match="stream takes a native source"):
        sources.stream(sources.python(range(3)))
