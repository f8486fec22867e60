import operator

import numpy as np
import pytest
from remote_support import noise, tar
from shard_support import check_one_stream, fault, load, names, read
from support import computed, numbers, refusal
from table_support import assert_same, resumes

import stoker
from stoker import ops, sources


def values(source, field="label", chains=None, **options):
    return [sample[field] for sample in read(source, chains, **options)]


def test_a_subset_has_the_samples_of_its_ids(tmp_path):
    whole = numbers(tmp_path, 20)
    for ids in [[7, 7, 0], range(2, 20, 5), range(19, -1, -9), np.array([3, 1], "uint8")]:
        assert values(sources.subset(whole, ids)) == list(ids)
    assert values(sources.subset(whole, (id for id in [4, 2]))) == [4, 2]


def test_the_ids_may_be_a_tensor_also_with_a_python_op(tmp_path):
    ids = pytest.importorskip("torch").tensor([5, 3])
    assert values(sources.subset(numbers(tmp_path, 9), ids), chains={"label": [ops.python(int)]}) == [5, 3]


def test_a_subset_takes_over_a_million_ids(tmp_path, seed):
    np.save(tmp_path / "a.npy", np.arange(1_300_000))
    ids = np.random.default_rng(seed).permutation(1_300_000)[:1_100_000]
    with load(sources.subset(sources.npy(tmp_path / "a.npy"), ids), batch_size=50_000) as loader:
        assert_same(np.concatenate([batch["data"].copy() for batch in loader]), ids)


def test_wrong_ids_are_refused(tmp_path):
    whole = numbers(tmp_path, 20)
    for ids, expected in [
        ([3, 20], "there is no sample 20 in"),
        ([-1], "there is no sample -1 in"),
        (range(10**15), "there is no sample 20 in"),
        ([], "ids is empty"),
        ([0, 1.5], "item 1 is 1.5"),
        (np.ones(20, bool), "numpy.flatnonzero"),
        (5, "ids must be a list"),
    ]:
        assert expected in refusal(sources.subset(whole, ids))


@pytest.mark.parametrize("function", [sources.subset, sources.filter])
def test_a_python_dataset_is_refused_with_advice(function):
    with pytest.raises(stoker.SpecError, match=r"torch\.utils\.data\.Subset"):
        function(computed(3, int), [])


COLUMNS = {
    "big": np.array([2**53, 2**53 + 1, -5, 2**53 + 2]),
    "score": np.array([0.1, np.nan, 0.5, 0.05], "float32"),
    "word": np.array(["b", "a", "é", ""]),
    "flag": np.array([True, False, False, True]),
    "id": np.arange(4),
    "pair": np.zeros((4, 2)),
}


@pytest.fixture
def table(tmp_path):
    np.savez(tmp_path / "t.npz", **COLUMNS)
    return sources.npy(tmp_path / "t.npz")


@pytest.mark.parametrize(("field", "value"), [("big", 2**53 + 1), ("score", 0.1), ("word", "b")])
def test_a_filter_compares_as_numpy_does(field, value, table):
    column = COLUMNS[field]
    for name, compare in zip(
        ["==", "!=", "<", "<=", ">", ">="], ["eq", "ne", "lt", "le", "gt", "ge"], strict=True
    ):
        expected = np.flatnonzero(getattr(operator, compare)(column, column.dtype.type(value))).tolist()
        assert values(sources.filter(table, [(field, name, value)]), "id") == expected, name


def test_all_conditions_must_hold(table):
    assert values(sources.filter(table, [("id", "in", {3, 0, 1}), ("flag", "==", True)]), "id") == [0, 3]
    assert values(sources.filter(table, [("score", "not in", np.array([0.5])), ("id", ">", 0.5)]), "id") == [
        1,
        3,
    ]


def test_wrong_conditions_are_refused(table):
    for where, expected in [
        ([("idd", "==", 1)], 'has no field "idd"; name big,'),
        ([("id", "=", 1)], "must be ==, !=,"),
        ([("id", "in", 1)], "needs a list of values"),
        ([("id", "==", [1])], "needs one value"),
        ([("id", "==", "1")], "give a number"),
        ([("word", "==", 1)], "give text"),
        ([("score", "!=", np.nan)], "nothing equals NaN"),
        ([("pair", "==", 0)], '"pair" is float64 (2'),
        (("id", "==", 1), "a list of (field, operator, value)"),
        ([("id", ">", 3)], "none of the 4 samples"),
    ]:
        assert expected in refusal(sources.filter(table, where))


def test_a_filter_on_labels_takes_class_names_and_reads_no_image(photos):
    paths = sorted(photos.glob("*/*"))
    for path in paths:
        path.unlink()
        path.symlink_to("nowhere")
    for classes in [None, {"ant": 9, "bee": 4, "cat": 2}]:
        folder = sources.image_folder(photos, classes)
        nested = sources.mix([sources.subset(folder, range(24))], [1], 24)
        assert names(sources.filter(folder, [("label", "==", "cat")])) == list(map(str, paths[16:]))
        assert sorted(names(sources.filter(nested, [("label", "not in", ["bee", "cat"])]))) == list(
            map(str, paths[:8])
        )
    assert 'has no class "dog"' in refusal(sources.filter(folder, [("label", "==", "dog")]))
    assert str(paths[5]) in fault(sources.subset(folder, [5]), 0)


def test_a_sample_that_cannot_be_tested_is_an_error_unless_bad_samples_are_skipped(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("x,label\n1,0\n2,\n3,1\n")
    source = sources.filter(sources.csv(tmp_path / "a.csv", "label"), [("label", "<", 5)])
    assert "a.csv, line 3): its label is missing" in refusal(source)
    assert values(source, on_error="skip") == [0, 1]
    assert "filter cannot test 1 of 3 samples" in caplog.text


def test_shards_on_a_server_can_be_filtered(server):
    samples = noise(40, size=3000)
    server.files["a.tar"] = tar(samples)
    source = sources.filter(sources.webdataset(f"{server.url}/a.tar"), [("cls", ">=", 10)])
    assert read(source, workers=2, batch_size=4) == samples[10:]


def test_nested_selections_give_one_stream_and_equal_shards(tmp_path, seed):
    whole = numbers(tmp_path, 40)
    low = sources.filter(sources.subset(whole, range(0, 40, 2)), [("label", "<", 20)])
    source = sources.subset(sources.mix([low, sources.subset(whole, [31, 33])], [10, 2], 12), range(12))
    check_one_stream(source, seed)
    shards = [values(source, shard=(rank, 2), shuffle=True, batch_size=3) for rank in range(2)]
    assert [len(shard) for shard in shards] == [6, 6]
    assert sorted(shards[0] + shards[1]) == [*range(0, 20, 2), 31, 33]


def test_a_state_belongs_to_one_selection(tmp_path):
    whole = numbers(tmp_path, 9)
    first = sources.subset(whole, [0, 1, 2])
    assert resumes(first, sources.filter(whole, [("label", "<", 3)]))
    assert not resumes(first, sources.subset(whole, [0, 2, 1]))
    assert not resumes(first, sources.filter(whole, [("label", ">", 5)]))
