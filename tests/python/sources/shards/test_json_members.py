"""Fields such as "json:similarity", through an index and in a stream."""

import gzip
import json
import math

import pytest
from shard_support import load, read
from support import refusal
from test_webdataset import write_tar

import stoker
from stoker import sources


@pytest.fixture(params=["indexed", "streamed"])
def source_of(request, tmp_path):
    def make(documents, fields, extension="json", **options):
        encoded = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in documents)
        path = write_tar(tmp_path / "a.tar", [(f"{id}.{extension}", data) for id, data in enumerate(encoded)])
        source = sources.webdataset(path, fields, **options)
        return source if request.param == "indexed" else sources.stream(source, lanes=1, repeat=False)

    return make


def test_values_have_their_exact_types(source_of):
    documents = [
        {
            "ID": 2**63 - 1,
            "score": 1,
            "text": 'é"猫😀',
            "safe": True,
            "box": [1, 2.5],
            "meta": {"w": 3},
            "a.b": 4,
        },
        {
            "a.b": 5,
            "others": [{"w": 7, "score": [8]}, {}],
            "meta": {"w": -6},
            "box": [],
            "safe": False,
            "text": "",
            "score": 0.1 + 0.2,
            "ID": -(2**63),
        },
    ]
    keys = ["ID", "score", "text", "safe", "box", "meta.w", "a.b"]
    source = source_of(documents, {key: f"json:{key}" for key in keys})
    assert read(source) == [
        {key: each["meta"]["w"] if key == "meta.w" else each[key] for key in keys} for each in documents
    ]
    with load(source) as loader:
        assert {field.name: field.dtype for field in loader.fields} == dict(
            zip(keys, ["int64", "float64", "str", "bool", "float64", "int64", "int64"], strict=True)
        )


def test_documents_as_people_save_them_read_like_clean_ones(source_of):
    text = '{\r\n  "a": 1,\r\n  "text": "é",\r\n  "a": 2.5\r\n}\r\n'
    documents = [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]
    fields = {"a": "json:a", "text": "json:text"}
    assert read(source_of(documents, fields)) == [{"a": 2.5, "text": "é"}] * 3
    assert read(source_of([gzip.compress(documents[0])], fields, "json.gz")) == [{"a": 2.5, "text": "é"}]
    assert math.isnan(read(source_of([{"a": math.nan}], ["meta.json:a"], "meta.json"))[0]["meta.json:a"])


def test_a_null_or_absent_value_follows_missing(source_of):
    documents, fields = [{"a": 1}, {"a": None}, {}, [], {"a": 5}], {"a": "json:a"}
    with pytest.raises(stoker.QueueKilled, match=r'a\.tar at byte 1024, 1\): it has no "json:a"'):
        read(source_of(documents, fields))
    assert read(source_of(documents, fields, missing="drop")) == [{"a": 1}, {"a": 5}]
    assert [row["a"] for row in read(source_of(documents, fields, missing={"a": -1}))] == [1, -1, -1, -1, 5]


@pytest.mark.parametrize(
    ("later", "text"),
    [
        ({"a": 0.5}, 'its "json:a" has 0.5, but the field is int64 .* set dtypes'),
        ({"a": 2**63}, "has 9223372036854775808, but"),
        ({"a": "1"}, "has a text, but"),
        ({"a": [1]}, "has a list, but"),
        (b'{"a": 1,}', 'its "json" is not JSON at its byte 8'),
        (b"[" * 100_000, "is not JSON"),
    ],
)
def test_a_value_that_the_field_cannot_hold_is_a_bad_sample_even_with_drop(source_of, later, text):
    with pytest.raises(stoker.QueueKilled, match=text):
        read(source_of([{"a": 1}] * 70 + [later], {"a": "json:a"}, missing="drop"))


def test_dtypes_gives_the_type_that_the_first_samples_do_not_show(source_of):
    documents = [{"a": 1}] * 70 + [{"a": 0.5}]
    fields = {"a": "json:a", "rare": "json:rare"}
    source = source_of(documents, fields, dtypes={"a": float, "rare": str}, missing={"rare": "-"})
    assert read(source)[-2:] == [{"a": 1.0, "rare": "-"}, {"a": 0.5, "rare": "-"}]


def test_a_default_does_not_hide_a_misspelt_name(source_of, caplog):
    source = source_of([{"score": 1}], {"a": "json:scroe"}, dtypes={"a": int}, missing={"a": 0})
    assert read(source) == [{"a": 0}]
    assert 'has "json:scroe": check its spelling' in caplog.text


@pytest.mark.parametrize("blended", [False, True])
def test_a_sample_that_a_filter_drops_may_lack_other_values(source_of, blended):
    documents = [{"ok": "yes", "w": 3}, {"ok": "no", "w": None}, {"ok": "yes", "w": 4}, {"ok": "late"}]
    source = source_of(documents, {"w": "json:w", "ok": "json:ok"})
    if blended:
        source = sources.stream(sources.blend({"all": source}, [1]), lanes=1, repeat=False)
    assert [row["w"] for row in read(sources.filter(source, [("ok", "==", "yes")]))] == [3, 4]
    with pytest.raises(stoker.QueueKilled, match=r', 3\): it has no "json:w"'):
        read(sources.filter(source, [("ok", "!=", "no")]))


def test_mistakes_are_refused_at_the_open(source_of):
    documents = [{"a": 1, "meta": {}, "tags": [["x"]], "boxes": [{"x": 1}]}]
    assert 'has a value for "json:b". Check its spelling' in refusal(source_of(documents, ["json:b"]))
    for key in "meta", "tags", "boxes":
        assert "is not a number, a text" in refusal(source_of(documents, [f"json:{key}"]))
    assert "dtypes must be" in refusal(source_of(documents, {"a": "json:a"}, dtypes={"b": "int64"}))
    assert "dtypes: a must be" in refusal(source_of(documents, {"a": "json:a"}, dtypes={"a": "int8"}))
    assert "is not JSON" in refusal(source_of([b"{'a': 1}"], ["json:a"]))
