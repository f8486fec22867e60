"""How much of a Parquet or Arrow dataset is read, and in which order."""

import itertools
import re

import numpy as np
import pytest
from columnar_support import BLOCK_ROWS, bulky, each_format, each_mode, pa, pq, source_of, write
from shard_support import load, read
from stream_support import first_ids, open_stream, take
from support import column, numbers, refusal

import stoker
from stoker import ops, sources

GROUPS = 24
BUFFER = "34MiB"
"""Half of this holds four blocks."""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Three files of eight row groups each."""
    folder = tmp_path_factory.mktemp("bulky")
    count = GROUPS // 3 * BLOCK_ROWS
    return [write(folder, "parquet", bulky(n * count, count), BLOCK_ROWS, name=n) for n in range(3)]


def serve(server, paths):
    server.files.update({path.name: path.read_bytes() for path in paths})
    return [f"{server.url}/{path.name}" for path in paths]


def times_fetched(server, path):
    """Returns how often each byte of the file has been requested."""
    counts = np.zeros(path.stat().st_size, int)
    for name, headers in server.requests:
        if name == f"/{path.name}":
            first, last = map(int, re.findall(r"\d+", headers["Range"]))
            counts[first : last + 1] += 1
    return counts


def checked_ids(batches):
    ids = []
    for batch in batches:
        assert [int.from_bytes(blob[:8], "little") for blob in batch["blob"]] == batch["id"].tolist()
        ids += batch["id"].tolist()
    return ids


def test_a_shuffle_reads_each_row_group_about_once_and_mixes_them(files, server, seed):
    source = sources.parquet(serve(server, files), buffer=BUFFER)
    with load(source, batch_size=16, shuffle=True, seed=seed, workers=3, capacity=4) as loader:
        server.requests.clear()
        ids = checked_ids(loader)
    assert sorted(ids) == list(range(GROUPS * BLOCK_ROWS))
    assert all(len({id // BLOCK_ROWS for id in ids[at : at + 16]}) == 4 for at in range(0, len(ids), 16))
    first_group = [id for id in ids if id < BLOCK_ROWS]
    assert first_group != sorted(first_group)
    # The workers have begun the next epoch too.
    assert np.mean([times_fetched(server, path).mean() for path in files]) < 1.5


def test_the_shuffle_is_the_same_whatever_the_workers_the_ranks_and_the_resumes(files, seed):
    def open_loader(ops=None, **options):
        source = sources.parquet(files, buffer=BUFFER)
        return load(source, ops, **{"batch_size": 32, "shuffle": True, "seed": seed, **options})

    with open_loader(workers=1) as loader:
        whole, following = checked_ids(loader), column(loader, "id")
    assert sorted(following) == sorted(whole) != following != whole
    with open_loader({"id": [ops.python(int)]}, workers=2) as loader:
        assert checked_ids(itertools.islice(loader, 10)) == whole[:320]
        state = loader.state_dict()
    with open_loader(batch_size=16, shard=(1, 2)) as loader:
        loader.load_state_dict(state)
        assert checked_ids(loader) == np.reshape(whole[320:], (-1, 2, 16))[:, 1].ravel().tolist()
    with load(sources.parquet(files), shuffle=True, seed=seed) as loader, pytest.raises(stoker.SpecError):
        loader.load_state_dict(state)


def test_batches_by_length_keep_to_the_row_groups_too(files, seed):
    source = sources.parquet(files, buffer=BUFFER)
    batch_by = {"length": "id", "max_total": 10_000, "max_rows": 2}
    with stoker.Loader(source, batch_by=batch_by, shuffle=True, seed=seed, workers=2) as loader:
        ids = checked_ids(loader)
    assert sorted(ids) == list(range(GROUPS * BLOCK_ROWS))
    # A pool has 128 rows, and may reach from four row groups into the next four.
    assert all(len({id // BLOCK_ROWS for id in ids[at : at + 128]}) <= 8 for at in range(0, len(ids), 128))


def test_the_orders_for_a_seed_never_change(files):
    with load(sources.parquet(files, buffer=BUFFER), batch_size=8, shuffle=True, seed=1) as loader:
        assert next(iter(loader)).ids.tolist() == [1216, 82, 1493, 1415, 1278, 112, 1534, 1425]
    streamed = sources.stream(sources.parquet(files), lanes=4, buffer="8MiB")
    assert first_ids(streamed, 20, seed=1)[-8:] == [1077, 566, 569, 1058, 1065, 42, 562, 1068]


def test_a_filter_and_a_sorted_subset_keep_to_the_row_groups_and_others_warn(files, caplog):
    whole = sources.parquet(files, buffer=BUFFER)
    for source in sources.filter(whole, [("id", ">=", 100)]), sources.subset(whole, range(100, 1536)):
        with load(source, batch_size=16, shuffle=True) as loader:
            ids = checked_ids(loader)
        assert sorted(ids) == list(range(100, 1536))
        assert all(len({id // BLOCK_ROWS for id in ids[at : at + 16]}) <= 8 for at in range(0, len(ids), 16))
    assert not caplog.text
    for source, options in (
        (sources.subset(whole, [900, 3]), {}),
        (sources.mix([whole], [1], 2), {}),
        (whole, {"sampler": [900, 3]}),
    ):
        caplog.clear()
        with load(source, **options) as loader:
            assert len(checked_ids(loader)) == 2
        assert "Raise the source's buffer" in caplog.text


@each_mode
def test_only_the_wanted_columns_are_fetched(tmp_path, server, streams):
    rng = np.random.default_rng(0)
    table = {"id": range(40), "meta": [{"noise": rng.bytes(50_000), "size": n} for n in range(40)]}
    path = write(tmp_path, "parquet", table, rows=10)
    found = read(source_of(serve(server, [path])[0], streams, ["id", "meta.size"]))
    assert found == [{"id": n, "meta.size": n} for n in range(40)]
    assert (times_fetched(server, path) > 0).mean() < 0.05


@each_format
@each_mode
def test_a_file_on_a_server_reads_like_a_local_one(tmp_path, server, format, streams):
    path = write(tmp_path, format, bulky(0, 150), rows=40)
    assert checked_ids(load(source_of(serve(server, [path])[0], streams), workers=2)) == list(range(150))


def test_a_file_that_changes_on_the_server_is_never_skipped(tmp_path, server):
    path = write(tmp_path, "parquet", bulky(0, 10 * BLOCK_ROWS), BLOCK_ROWS)
    source = sources.parquet(serve(server, [path]), buffer="1MiB")
    with load(source, on_error="skip", max_errors=10**6, capacity=2) as loader:
        server.files[path.name] += b"more"
        with pytest.raises(stoker.QueueKilled, match="changed"):
            list(loader)


@pytest.mark.parametrize("format", ["parquet", "arrow", "feather", "dictionaries"])
def test_a_stream_resumes_inside_a_row_group_on_other_ranks(tmp_path, format, seed):
    paths = []
    for n in range(3):
        table = {"id": range(200 * n, 200 * n + 200), "text": [f"{id:0900}" for id in range(200)]}
        if format == "dictionaries":
            table["text"] = pa.array(table["text"]).dictionary_encode()
        paths.append(write(tmp_path, format.replace("dictionaries", "arrow"), table, rows=70, name=n))
    reader = sources.parquet if format == "parquet" else sources.arrow
    source = sources.stream(reader(paths), lanes=4, buffer="200KiB", repeat=False)
    with open_stream(source, seed=seed) as loader:
        before = take(loader, 30)
        state = loader.state_dict()
    with open_stream(source, seed=seed, workers=2) as loader:
        loader.load_state_dict(state)
        assert before + take(loader) == first_ids(source, seed=seed)
    for rank in range(2):
        with open_stream(source, seed=seed, shard=(rank, 2)) as loader:
            loader.load_state_dict([state])
            before += take(loader)
    assert sorted(before) == list(range(600))


def test_a_stream_names_rows_and_refuses_a_state_of_other_columns(files):
    with open_stream(sources.stream(sources.parquet(files), lanes=1), shuffle=False) as loader:
        assert loader.names(next(iter(loader)).ids[:2]) == [f"{files[0]}, row 0", f"{files[0]}, row 1"]
        state = loader.state_dict()
    with (
        open_stream(sources.stream(sources.parquet(files, ["id"]), lanes=1), shuffle=False) as loader,
        pytest.raises(stoker.SpecError, match="other columns"),
    ):
        loader.load_state_dict(state)
    assert "set it on the stream" in refusal(sources.stream(sources.parquet(files, buffer="2GiB")))


def test_many_small_row_groups_are_shuffled_together(tmp_path, seed):
    path = tmp_path / "small.parquet"
    pq.write_table(pa.table({"id": range(5000)}), path, row_group_size=7)

    with load(numbers(tmp_path, 5000), batch_size=500, shuffle=True, seed=seed) as loader:
        expected = column(loader, "label")
    with load(sources.parquet(path), batch_size=500, shuffle=True, seed=seed) as loader:
        assert column(loader, "id") == expected


@pytest.mark.parametrize("size", [3000, 5000])
def test_texts_that_repeat_count_against_the_buffer_at_their_decoded_size(tmp_path, size):
    path = write(
        tmp_path, "parquet", {"id": range(16_000), "prompt": ["a" * size, "b" * size] * 8000}, rows=2000
    )
    with load(sources.parquet(path, buffer="16MiB"), shuffle=True) as loader:
        assert len({id // 2000 for id in next(iter(loader))["id"]}) == 2
