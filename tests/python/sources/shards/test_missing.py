"""The option `missing` of shards. test_csv_fields.py tests it for tables."""

import pytest
from shard_support import check_one_stream, fault, load, names, read
from support import refusal
from table_support import resumes
from test_tfrecord import example, write
from test_webdataset import write_tar

from stoker import sources

SAMPLES = [
    {"id": id, **({"cls": id % 3} if id != 2 else {}), **({"bin": b"x" * id} if id != 5 else {})}
    for id in range(1, 9)
]


@pytest.fixture(params=["webdataset", "tfrecord"])
def shards(request, tmp_path):
    """A function that writes samples to a shard, and returns its source."""

    def make(samples=None, **options):
        path = tmp_path / "shard"
        if samples and request.param == "tfrecord":
            write(path, [example(**sample) for sample in samples])
        elif samples:
            members = [(f"{each['id']}.{name}", value) for each in samples for name, value in each.items()]
            write_tar(
                path, [(name, value if type(value) is bytes else b"%d" % value) for name, value in members]
            )
        return getattr(sources, request.param)(path, **options)

    make(SAMPLES)
    return make


def test_error_makes_a_bad_sample(shards):
    error = fault(shards(missing="error"), 4)
    assert "shard at byte" in error
    assert '"bin"' in error


def test_drop_leaves_out_the_samples_that_lack_a_chosen_field(shards, seed, caplog):
    assert read(shards(missing="drop")) == [each for each in SAMPLES if len(each) == 3]
    assert len(names(shards(fields=["id", "cls"], missing="drop"))) == 7
    check_one_stream(shards(missing="drop"), seed)
    assert caplog.text == ""
    assert not resumes(shards(fields=["cls"], missing="drop"), shards(fields=["bin"], missing="drop"))
    assert read(shards(SAMPLES[1:4], missing="drop")) == SAMPLES[2:4]


def test_a_default_keeps_the_fields_type(shards, caplog):
    defaults = {"cls": -1, "bin": b"\xff"}
    assert read(shards(missing=defaults)) == [defaults | each for each in SAMPLES]
    with load(shards(fields={"label": "cls"}, missing={"label": 0})) as loader:
        assert loader.fields == [("label", "int64", ())]
    assert caplog.text == ""
    assert '"cls" is int64 (), so its default cannot be "none"' in refusal(shards(missing={"cls": "none"}))
    assert 'has no field "txt"' in refusal(shards(missing={"txt": ""}))


def test_an_empty_list_is_a_value_and_lists_have_defaults_too(tmp_path):
    records = [
        example(id=0, boxes=([1.0, 2.0], "float"), size=([4, 5], "int"), tags=([b"a", b"b"], "byte")),
        example(id=1, boxes=([], "float"), size=([6, 7], "int"), tags=([], "byte")),
        example(id=2),
    ]
    write(tmp_path / "a", records)
    assert [each["id"] for each in read(sources.tfrecord(tmp_path / "a", missing="drop"))] == [0, 1]
    filled = read(sources.tfrecord(tmp_path / "a", missing={"boxes": [0.5], "size": 0, "tags": ["none"]}))
    assert filled[1:] == [
        {"id": 1, "boxes": [], "size": [6, 7], "tags": []},
        {"id": 2, "boxes": [0.5], "size": [0, 0], "tags": [b"none"]},
    ]
