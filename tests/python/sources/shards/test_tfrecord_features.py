"""Features that records lack, lists of strings, and the feature lists of a SequenceExample."""

import numpy as np
import pytest
from shard_support import load, read
from support import command, public_file, refusal
from test_tfrecord import Writer, example, tfrecord, write

from stoker import ops, sources


@pytest.fixture(params=["native", "python"])
def chains(request):
    """Runs a test with native and with Python workers. One Python op makes the workers Python ones."""
    return {"id": [ops.python(lambda id: id)]} if request.param == "python" else {}


def sequence_example(id, context=None, **lists):
    return Writer.serialize_tf_sequence_example({"id": (id, "int"), **(context or {})}, lists)


def column(samples, name):
    return [sample[name] for sample in samples]


def test_a_feature_that_some_records_lack_is_a_list_in_every_batch(chains, tmp_path, caplog):
    whole = {"age": 7, "box": ([0.5, 1.5], "float"), "name": b"x"}
    empty = {"age": ([], "int"), "name": ([], "byte")}
    write(tmp_path / "0", [example(id=id, **whole) for id in range(200)])
    write(tmp_path / "1", [example(id=200, late=3), example(id=201, **empty)])
    source = sources.tfrecord(tmp_path / "*")
    assert read(source, chains) == [
        *({"id": id, "age": [7], "box": [0.5, 1.5], "name": b"x", "late": []} for id in range(200)),
        {"id": 200, "age": [], "box": [], "name": b"", "late": [3]},
        {"id": 201, "age": [], "box": [], "name": b"", "late": []},
    ]
    assert "have no value for box, late or name" in caplog.text
    with load(source, chains) as loader:
        types = [[type(batch[name]) for name in ("id", "age", "box", "late")] for batch in loader]
    assert types == [[np.ndarray, list, list, list]] * 4


def test_where_bad_samples_are_skipped_a_record_that_lacks_a_feature_is_one(chains, tmp_path, caplog):
    write(tmp_path / "a", [example(id=0, a=5, b=b"x"), example(id=1, a=6), example(id=2, b=b"y")])
    found = read(sources.tfrecord(tmp_path / "a"), chains, on_error="skip", max_errors=2)
    assert found == [{"id": 0, "a": 5, "b": b"x"}]
    assert "only 2 of 3 samples" in caplog.text


def test_a_feature_with_no_values_anywhere_keeps_its_dtype(tmp_path):
    write(tmp_path / "a", [example(a=([], "float"), b=([], "int"))])
    with load(sources.tfrecord(tmp_path / "a")) as loader:
        assert loader.fields == [("a", "float32", (None,)), ("b", "int64", (None,))]


def test_several_strings_in_a_feature_are_a_list_for_each_row(chains, tmp_path):
    tags = [[b"cat", b"", b"ends\0"], [b"dog"], [], [b"a", b"b"], [b"c", b"d"]]
    records = [example(id=id, tags=(each, "byte")) for id, each in enumerate(tags)]
    write(tmp_path / "a", [*records, example(id=5)])
    for batch_size in 1, 4:
        with load(sources.tfrecord(tmp_path / "a"), chains, batch_size=batch_size) as loader:
            assert [row for batch in loader for row in batch["tags"]] == [*tags, []]


def test_a_list_of_strings_is_for_python_ops_and_not_native_ones(tmp_path):
    write(tmp_path / "a", [example(tags=([b"a", b"b"], "byte"))])
    source = sources.tfrecord(tmp_path / "a")
    with load(source) as loader:
        assert loader.fields == [("tags", "bytes", (None, None))]
    assert read(source, {"tags": [ops.python(b"+".join)]}) == [{"tags": b"a+b"}]
    with pytest.raises(ValueError, match="decode_image takes one value, not a list of bytes"):
        load(source, {"tags": [ops.decode_image()]})


@pytest.mark.parametrize(
    ("kind", "records", "values", "counts"),
    [
        ("int", [[[1], [2]], [[3]], []], [[1, 2], [3], []], None),
        ("float", [[[1.0, 2.0]], [], [[3.0, 4.0]] * 2], [[[1, 2]], [], [[3, 4]] * 2], None),
        ("byte", [[[b"a"], [b"b"]], []], [[b"a", b"b"], []], None),
        ("int", [[[1, 2], [], [3]], [[4]], []], [[1, 2, 3], [4], []], [[2, 0, 1], [1], []]),
        ("byte", [[[b"a", b"b"], [b"c", b"d"]]], [[b"a", b"b", b"c", b"d"]], [[2, 2]]),
    ],
)
def test_a_feature_list_has_a_row_for_each_step_or_else_counts(
    kind, records, values, counts, chains, tmp_path
):
    written = [sequence_example(id, x=(steps, kind)) for id, steps in enumerate(records)]
    write(tmp_path / "a", [*written, example(id=-1)])
    found = read(sources.tfrecord(tmp_path / "a"), chains)
    assert sorted(found[0]) == ["id", "x", *["x_counts"] * bool(counts)]
    assert column(found, "x") == [*values, []]
    if counts:
        assert column(found, "x_counts") == [*counts, []]


def test_pad_sequence_stacks_the_steps_of_a_feature_list(chains, tmp_path):
    records = [[[1, 2], [3, 4], [5, 6]], [], [[7, 8]]]
    write(tmp_path / "a", [sequence_example(id, x=(steps, "int")) for id, steps in enumerate(records)])
    source = sources.tfrecord(tmp_path / "a", {"id": "id", "y": "x"})
    with load(source, {**chains, "y": [ops.pad_sequence(value=-1)]}) as loader:
        [batch] = loader
    assert batch["y"].tolist() == [steps + [[-1, -1]] * (3 - len(steps)) for steps in records]
    assert batch["y_length"].tolist() == [3, 0, 1]


def test_names_that_clash_lose_no_feature(tmp_path):
    path = tmp_path / "a"
    write(path, [sequence_example(1, {"x": (2, "int")}, x=([[3], [4]], "int"))])
    assert read(sources.tfrecord(path)) == [{"id": 1, "x": 2, "feature_lists/x": [3, 4]}]
    write(path, [sequence_example(1, {"y_counts": (2, "int")}, y=([[3], []], "int"))])
    assert 'would be named "y_counts"' in refusal(sources.tfrecord(path))
    assert read(sources.tfrecord(path, {"z": "y"})) == [{"z": [3], "z_counts": [1, 0]}]


def test_a_public_file_of_sequence_examples_reads_as_protobuf_parses_it():
    path = public_file("tfrecord/sequence-eval.tfrecord.gz")
    parse = tfrecord.example_pb2.SequenceExample.FromString
    records = [parse(bytes(data)) for data in tfrecord.tfrecord_iterator(str(path), compression_type="gzip")]
    assert read(sources.tfrecord(path)) == [
        {
            "f": list(record.context.feature["f"].float_list.value),
            "i": list(record.context.feature["i"].int64_list.value),
            "s": [step.bytes_list.value[0] for step in record.feature_lists.feature_list["s"].feature],
        }
        for record in records
    ]


def test_the_commands_show_and_check_lists_of_strings(tmp_path):
    path = tmp_path / "a.tfrecord"
    write(path, [sequence_example(0, words=([[b"one"], [b"two"]], "byte")), example(id=1, age=3)])
    shown = command("peek", path)
    assert shown.returncode == 0, shown.stderr
    assert "lists of 0 to 2 strings" in shown.stdout and '["one", "two"]' in shown.stdout
    assert command("check", path).returncode == 0
