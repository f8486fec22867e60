import csv
import gzip
from pathlib import Path

import numpy as np
import pytest
from shard_support import check_one_stream, fault, load, names, read
from support import refusal
from table_support import resumes, whole

from stoker import sources


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, name="t.csv", **options):
    Path(name).write_text(text)
    return sources.csv(name, **options)


def columns(source):
    return {
        name: list(each) if isinstance(each, list) else each.tolist()
        for name, each in whole(source)[0].items()
    }


def test_each_field_has_the_type_that_keeps_its_values(caplog):
    cells = {
        "whole": (["9007199254740993", "-4"], "int64", [2**53 + 1, -4]),
        "real": (["0.1", "3"], "float64", [0.1, 3]),
        "small": (["1e-300", "-inf"], "float64", [1e-300, -np.inf]),
        "padded": (["000123", "45"], "str", None),
        "huge": (["12345678901234567890", "1"], "str", None),
        "phone": (["+4915112345", "+15550100"], "str", None),
        "tags": (["3 100", "7"], "str", None),
        "country": (["NA", "DE"], "str", None),
    }
    lines = zip(*([name, *texts] for name, (texts, _, _) in cells.items()), strict=True)
    source = table("\n".join(map(",".join, lines)), fields=list(cells))
    assert columns(source) == {name: values or texts for name, (texts, _, values) in cells.items()}
    with load(source) as loader:
        assert [field[:2] for field in loader.fields] == [(name, each[1]) for name, each in cells.items()]
    assert caplog.text == ""


@pytest.mark.parametrize("delimiter", ",;\t")
def test_text_comes_as_pythons_reader_gives_it(delimiter):
    texts = ['a "b"; c|d|e|f', " padded ", "two\nlines", "no\u00a0break", "", "#1, 2"]
    with open("t.csv", "w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([("the text", "n"), *((text, n) for n, text in enumerate(texts))])
    expected = {"caption": texts, "number": [*range(6)]}
    assert columns(sources.csv("t.csv", fields={"caption": "the text", "number": 1})) == expected
    Path("u.csv").write_bytes(gzip.compress(Path("t.csv").read_bytes().decode().encode("utf-16")))
    assert columns(sources.csv("u.csv", fields={"caption": "the text", "number": "n"})) == expected


def test_one_column_of_names_with_blanks_is_not_split():
    assert columns(table("file\na b.jpg\nc d.jpg\n", fields=["file"])) == {"file": ["a b.jpg", "c d.jpg"]}


def test_a_row_of_totals_is_left_out_with_a_warning(caplog):
    assert columns(table("file,n\na,1\nb,2\nTotal,3\n", fields=["n"])) == {"n": [1, 2]}
    assert "line 4 has the totals" in caplog.text


def test_a_label_and_features_come_beside_the_fields():
    text = "file,label,x\nb.jpg,dog,1\na.jpg,cat,2\n"
    source = table(text, fields=["file", "label"], label="label", columns=["x"])
    assert columns(source) == {"file": ["b.jpg", "a.jpg"], "features": [[1], [2]], "label": [1, 0]}
    assert whole(source)[1] == ["cat", "dog"]
    assert columns(sources.filter(source, [("label", "==", "cat")]))["file"] == ["a.jpg"]
    assert columns(sources.csv("t.csv", fields=["label"])) == {"label": ["dog", "cat"]}
    assert 'makes the field "label"' in refusal(sources.csv("t.csv", fields=["label"], label="x"))


def test_dtypes_overrides_what_the_cells_suggest(caplog):
    text = "a,b,c\n12,007,1\n13,8,2\n14,9,n.a.\n"
    dtypes = {"a": str, "b": np.int64}
    assert columns(table(text, fields=["a", "b"], dtypes=dtypes)) == {"a": ["12", "13", "14"], "b": [7, 8, 9]}
    assert columns(table(text, fields=["c"])) == {"c": ["1", "2", "n.a."]}
    assert 't.csv, line 4, column 3 ("c") is not a number' in caplog.text
    assert 'line 4, column 3 ("c") is not a number' in refusal(table(text, fields=["c"], dtypes={"c": float}))
    assert "dtypes must be a mapping" in refusal(table(text, fields=["a"], dtypes={"b": "str"}))


def test_a_decimal_comma_is_read_unless_it_may_mark_thousands():
    assert columns(table("a;b\n1,5;x\n2,250;y\n", fields=["a"])) == {"a": [1.5, 2.25]}
    assert "set decimal" in refusal(table("a;b\n1,500;x\n", fields=["a"]))
    assert columns(table("a;b\n1,500;x\n", fields=["a"], decimal=",")) == {"a": [1.5]}
    assert columns(table('a,b\n"1,5",x\n', fields=["a"])) == {"a": ["1,5"]}


def test_wrong_fields_are_refused():
    assert 't.csv has no column "c": name "a" or "b"' in refusal(table("a,b\n1,2\n", fields=["a", "c"]))
    assert "fields must be a list of different names" in refusal(sources.csv("t.csv", fields=["a", "a"]))
    assert "not both" in refusal(sources.csv("t.csv", path="t.csv"))
    Path("t.csv").write_bytes(b"a,b\nx,1\ncaf\xe9,2\n")
    assert 't.csv, line 3, column 1 ("a"): "caf\\xe9" is not UTF-8' in refusal(
        sources.csv("t.csv", fields=["a"])
    )
    assert columns(sources.csv("t.csv", fields=["a"], encoding="cp1252")) == {"a": ["x", "café"]}


def test_several_files_are_one_table_with_one_type_and_one_list_of_classes(seed):
    table("id,x,kind\n10,1,dog\n11,2,emu\n12,3,dog\n", "0.csv")
    table("kind;x;id\ncat;4,5;013\nemu;5;14\n", "1.csv")
    source = sources.csv("{0..1}.csv", fields=["id", "x"], label="kind")
    expected = {"id": ["10", "11", "12", "013", "14"], "x": [1, 2, 3, 4.5, 5], "label": [1, 2, 1, 0, 2]}
    assert columns(source) == expected
    assert names(source)[2:4] == ["0.csv, line 4", "1.csv, line 2"]
    check_one_stream(source, seed)
    assert not resumes(source, sources.csv(["1.csv", "0.csv"], fields=["id", "x"], label="kind"))
    features = columns(sources.csv("*.csv", "kind", ["x"], classes=["emu", "dog", "cat"]))
    assert features == {"features": [[1], [2], [3], [4.5], [5]], "label": [1, 0, 1, 2, 0]}
    assert "the columns of 1.csv differ from those of 0.csv" in refusal(sources.csv("*.csv", "kind"))
    table("id,x,kind\n1,1,7\n", "2.csv")
    assert "those of 2.csv are numbers" in refusal(sources.csv("*.csv", "kind", ["x"]))


def test_path_still_names_one_file():
    source = table("a,b\n1,2\n", label="b")
    assert resumes(source, sources.csv(path="t.csv", label="b"))
    assert columns(sources.csv(path="t.csv", label="b")) == {"features": [[1]], "label": [2]}


GAPS = "n,x,text,kind\n1,0.5,a,cat\nNA,1.5,b,cat\n3,,c,cat\n4,2.5,,cat\n5,3.5,NA,\n"


def test_without_missing_a_float_is_nan_text_is_empty_and_an_integer_is_a_bad_sample(caplog):
    found = columns(table(GAPS, fields=["x", "text"]))
    np.testing.assert_equal(found, {"x": [0.5, 1.5, np.nan, 2.5, 3.5], "text": ["a", "b", "c", "", "NA"]})
    assert 't.csv, line 3): its "n" is missing' in fault(table(GAPS, fields=["n"]), 1)
    assert 't.csv, line 3, column 1 ("n") has no value' in caplog.text


def test_missing_applies_to_fields_features_and_labels(caplog):
    for options, defaults, filled in [
        (
            {"fields": ["n", "x", "text"]},
            {"n": -1, "x": 0, "text": "?"},
            {"n": [1, -1, 3, 4, 5], "x": [0.5, 1.5, 0, 2.5, 3.5], "text": ["a", "b", "c", "?", "NA"]},
        ),
        (
            {"columns": ["n", "x"]},
            {"features": [8, 9]},
            {"features": [[1, 0.5], [8, 1.5], [3, 9], [4, 2.5], [5, 3.5]]},
        ),
    ]:
        source = table(GAPS, label="kind", missing={**defaults, "label": "bird"}, **options)
        assert columns(source) == {**filled, "label": [1, 1, 1, 1, 0]}
        kept = names(table(GAPS, label="kind", missing="drop", **options))
        assert kept == ["t.csv, line 2"] + ["t.csv, line 5"] * ("columns" in options)
    assert caplog.text == ""
    assert 'line 5): its "text" is missing' in fault(table(GAPS, fields=["text"], missing="error"), 3)
    assert "line 4): its feature at position 0" in fault(table(GAPS, columns=["x"], missing="error"), 2)
    assert read(table(GAPS, fields=["x"], label="kind", missing={"label": -1}))[4] == {"x": 3.5, "label": -1}


def test_a_wrong_default_is_refused():
    assert '"n" is int64 (), so its default cannot be 0.5' in refusal(
        table(GAPS, fields=["n"], missing={"n": 0.5})
    )
    assert 'has no field "m"; name n' in refusal(table(GAPS, fields=["n"], missing={"m": 0}))
    assert 'missing must be "error", "drop"' in refusal(table(GAPS, fields=["n"], missing="skip"))
    assert "leaves none" in refusal(table("a,b\n1,\n,2\n", fields=["a", "b"], missing="drop"))
