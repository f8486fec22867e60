import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import public_file, refusal
from table_support import assert_same, check_fetch_and_shards, read_error, resumes, whole

import stoker
from stoker import sources

CLEAN = "kind,body_mass,depth\ndog,1234.5,-2\ncat,NA,0.25\ndog,7,1e3\n"
FEATURES = np.array([[1234.5, -2], [np.nan, 0.25], [7, 1000]], "f4")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "semicolons and decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234").replace("-", "\u2212"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned by blanks": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "all quoted": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "Excel's hint": "sep=;\r\n" + GERMAN,
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR and no last line end": CLEAN.replace("\n", "\r").strip(),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.replace("depth", "größe").encode("cp1252"),
    "a title": "Pets, 2024\n\n" + CLEAN,
    "a title and groups, padded": "Pets;;\n;;\nDetails;Values;\n" + GERMAN,
    "comments": "# a, b, c\n# c\n" + CLEAN + "# the end\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "a delimiter at the end of each row": CLEAN.replace("\n", ",\n").replace("depth,", "depth"),
    "a line break in a name": CLEAN.replace("depth", '"depth\n(""mm"", wet)"'),
    "totals": CLEAN + "Total,1241.5,998.25\n",
    "an index": ",kind,body_mass,depth\n0,dog,1234.5,-2\n1,cat,,0.25\n2,dog,7,1e3\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


@pytest.fixture
def saved(tmp_path):
    def save(content, *arguments, **options):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return sources.csv(tmp_path / "a.csv", *arguments, **options)

    return save


def features(source):
    return whole(source)[0]["features"].tolist()


def test_a_public_table_gives_what_pandas_reads(pandas):
    path = public_file("csv/penguins.csv")
    frame = pandas.read_csv(path)
    columns = list(frame.select_dtypes("number"))
    batch, classes = whole(sources.csv(path, "species", columns))
    assert_same(batch["features"], frame[columns].to_numpy("f4"))
    assert classes == sorted(set(frame["species"]))
    assert [classes[label] for label in batch["label"]] == frame["species"].tolist()


def test_what_pandas_writes_is_read_back(tmp_path, pandas):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(900, 20)) * 10.0 ** rng.integers(-30, 30, (900, 20))
    for places in range(16):
        numbers[:, places] = rng.normal(scale=100, size=900).round(places)
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    numbers[5, :3] = np.inf, -np.inf, 1e-320
    frame = pandas.DataFrame(numbers).add_prefix("x").assign(flag=rng.random(900) < 0.5, n=np.arange(900))
    labels = rng.choice(['a "b"', "c,d;e", "two\nlines", "é", "Z", "猫"], 900)
    for form in ({}, {"sep": ";", "decimal": ",", "encoding": "utf-16"}, {"quoting": 1, "na_rep": "NULL"}):
        frame.assign(y=labels).to_csv(tmp_path / "a.csv", **form)
        batch, classes = whole(sources.csv(tmp_path / "a.csv", "y"))
        assert_same(batch["features"], frame.to_numpy("f4"))
        assert classes == sorted(set(labels))
        assert [classes[label] for label in batch["label"]] == labels.tolist()


def test_what_numpy_writes_is_read_back(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(5, 3))
    path = tmp_path / "a.txt"
    for form in ({}, {"delimiter": ","}, {"header": "a b c"}, {"delimiter": ",", "header": "a,b,c"}):
        np.savetxt(path, matrix, **form)
        batch, classes = whole(sources.csv(path, "a" if "header" in form else 0))
        assert_same(batch["features"], matrix[:, 1:].astype("f4"))
        assert_same(batch["label"], matrix[:, 0].astype("f4"))
        assert classes is None


def test_a_table_gives_the_same_however_it_is_saved(saved):
    for form, content in SAVED_AS.items():
        for label in ("kind", int(form == "an index")):
            print(form, label)
            batch, classes = whole(saved(content, label))
            assert_same(batch["features"], FEATURES)
            assert (classes, batch["label"].tolist()) == (["cat", "dog"], [1, 0, 1])


def test_what_is_left_out_is_said_at_every_open(saved, caplog):
    source = saved("rate,50\n,kind,x\n0,a,1\n,,\n1,A,2\nTotal,,3\n,,\n", "kind")
    for _ in range(2):
        caplog.clear()
        assert features(source) == [[1], [2]]
        for warning in (
            "the numbers in line 1 are left out",
            "column 1 has no name",
            "rows of nothing but delimiters are left out: line 4",
            "line 6 has the totals",
            '"A" and "a" are different classes',
        ):
            assert warning in caplog.text


def test_classes_that_look_alike_are_joined_or_warned_of(saved, caplog):
    assert whole(saved("k,x\na b,1\na\u00a0b\u00a0,2\né,3\n", "k"))[1] == ["a b", "é"]
    assert not caplog.text
    assert len(whole(saved("k,x\né,1\ne\u0301,2\n", "k"))[1]) == 2
    assert "accents as separate characters" in caplog.text
    assert len(whole(saved("k,x\ndog,1\n\uff24\uff4f\uff47,2\n", "k"))[1]) == 2
    assert '"dog" and "\uff24\uff4f\uff47" are different classes' in caplog.text


def test_a_last_row_that_is_only_called_total_is_a_sample(saved):
    assert features(saved("k,x\na,1\nb,2\ntotal,4\n", "k")) == [[1], [2], [4]]


def test_columns_go_by_name_or_position(saved):
    assert_same(whole(saved(CLEAN, columns=["Depth", 1, "Body Mass"]))[0]["features"], FEATURES[:, [1, 0, 0]])
    assert features(saved("größe,x\n1,2\n".encode("cp1252"), columns=["größe"])) == [[1]]
    assert 'no column "mass": name "kind", "body_mass" or "depth"' in refusal(saved(CLEAN, "mass"))
    assert "no column at position 3: they go from 0 to 2" in refusal(saved(CLEAN, 3))
    assert '"a" at positions 0 and 2' in refusal(saved("a,b,a\n1,2,3\n", "a"))
    assert 'no header that names "a"' in refusal(saved("1,5\n3,4\n", "a"))
    assert "label must be a column's name" in refusal(saved(CLEAN, -1))


def test_the_first_row_of_a_table_with_no_header_is_a_sample(saved):
    assert features(saved("cat,1,5\ndog,3,4\n", 0)) == [[1, 5], [3, 4]]
    assert features(saved("1,5;2,5\n3;4,5\n")) == [[1.5, 2.5], [3, 4.5]]
    assert features(saved("0,1,2\n3,4,5\n")) == [[0, 1, 2], [3, 4, 5]]
    assert_same(whole(saved('NA\n""\n\n2\n'))[0]["features"], np.array([[np.nan], [np.nan], [2]], "f4"))


def test_an_ambiguous_table_asks_for_the_option_that_settles_it(saved):
    for content, message, options, expected in [
        ("x;y\n1.234;5\n", 'line 2, column 1 ("x"): "1.234" may have', {"decimal": ","}, [[1234, 5]]),
        ('x,y\n"1,234",5\n', "set decimal", {"decimal": "."}, [[1234, 5]]),
        ("x\n1,5\n2,5\n", "or delimiter", {"delimiter": ";"}, [[1.5], [2.5]]),
        ("0,1,2\n7,5,3\n", "line 1 counts up", {"header_line": 1}, [[7, 5, 3]]),
        ("2019,2020\n7,5\n", "set header_line", {"header_line": 0}, [[2019, 2020], [7, 5]]),
        ("Title\n7,5,3\n", "set header_line", {"header_line": 0}, [[7, 5, 3]]),
        ("rate,50\nx,y\n7,5\n", "set header_line", {"header_line": 2}, [[7, 5]]),
    ]:
        assert message in refusal(saved(content))
        assert features(saved(content, **options)) == expected


def test_a_later_cell_settles_the_decimal_mark(saved):
    assert features(saved("x;y\n1.250;1\n2;0,5\n")) == [[1250, 1], [2, 0.5]]
    assert features(saved("x;y\n1.250;1\n2;0.5\n")) == [[1.25, 1], [2, 0.5]]
    assert features(saved("x,y\n1.250,1\n")) == [[1.25, 1]]


def test_labels_in_another_encoding_ask_for_it(saved):
    for encoding, name in [("latin-1", "é"), ("cp1251", "кот"), ("shift_jis", "表ポ"), ("mac_roman", "é")]:
        content = f"k,x\n{name},1\n".encode(encoding)
        assert "is not UTF-8: set encoding" in refusal(saved(content, "k"))
        assert whole(saved(content, "k", encoding=encoding))[1] == [name]
    assert "a.csv is not ascii at byte 4" in refusal(saved(content, "k", encoding="ascii"))
    assert '"klingon" is unknown' in refusal(saved(content, "k", encoding="klingon"))


def test_classes_carry_over_to_a_split_that_lacks_one(tmp_path):
    (path := tmp_path / "test.csv").write_text("x,y\n1,emu\n2,cat\n3,emu\n")
    batch, classes = whole(sources.csv(path, "y", classes=["cat", "dog", "emu"]))
    assert (classes, batch["label"].tolist()) == (["cat", "dog", "emu"], [2, 0, 2])
    with pytest.raises(stoker.SpecError, match=r"does not list \(emu\)"):
        whole(sources.csv(path, "y", classes=["cat", "dog"]))
    with pytest.raises(stoker.SpecError, match="needs a label column of text"):
        whole(sources.csv(path, columns=["x"], classes=["cat"]))


def test_labels_are_integers_floats_or_classes(saved):
    for cells, expected, names in [
        ("3 -1.0 16777217", np.array([3, -1, 16777217]), None),
        ("3 0.5", np.array([3, 0.5], "f4"), None),
        ("None True False", np.array([1, 2, 0]), ["False", "None", "True"]),
        ("1 2 3+ 3+", np.array([0, 1, 2, 2]), ["1", "2", "3+"]),
    ]:
        batch, classes = whole(saved("x,y\n" + "".join(f"0,{cell}\n" for cell in cells.split()), "y"))
        assert_same(batch["label"], expected)
        assert classes == names


def test_a_row_with_no_label_is_a_bad_sample(saved):
    source = saved('note,x,y\n"two\nlines",1,a\n,2,\n,3,b\n', "y", ["x"])
    message = read_error(source)
    assert "a.csv, line 4" in message and "its label is missing" in message
    assert whole(source, on_error="skip")[0].valid.tolist() == [True, False, True]


def test_a_cell_that_is_no_number_is_named_by_line_and_column(saved):
    for cell in (
        "about 3",
        "#DIV/0!",
        "3 kg",
        "1.2.3",
        "1.234:5",
        "1.2é4",
        "-",
        ".",
        "0x10",
        "1e",
        "+-1",
        "1e999",
        '"1,5"',
    ):
        message = refusal(saved(CLEAN + f"cat,{cell},1\n", "kind"))
        assert f'a.csv, line 5, column 2 ("body_mass"): "{cell.strip(chr(34))}" is not a number' in message
    assert '"1e39" is too large for float32' in refusal(saved("x\n1e39\n"))
    assert 'line 1, column 2: "x" is not a number' in refusal(saved("1,x\n3,4\n"))
    assert 'line 2, column 1 ("x"): "mm" is not' in refusal(saved("x,y\nmm,kg\n3,4\n"))
    assert "make it the label" in refusal(saved(CLEAN))
    assert 'line 3, column 2 ("y"): "oops" is not a number' in refusal(saved("x,y\n1,2\n1,oops\n1,3\n", "y"))


def test_a_damaged_table_is_never_a_short_one(saved):
    for content, message in [
        (CLEAN + "cat,1", "line 5 has 2 cells, but the table has 3"),
        (CLEAN + "cat,1,5,2\n", "line 5 has 4 cells"),
        (CLEAN + '"cat,1,2\n', "line 5 has a quote that is never closed"),
        (CLEAN + '"cat,1,2\n"dog,3,4\n', "line 5 has a quote that is never closed"),
        (CLEAN + "\0" * 100, "line 5 has a zero byte"),
        ("kind,x\n", "has a header, but no rows"),
        ("\n\n", "has no rows"),
        ("<!DOCTYPE html>\n<html>", "is an HTML page"),
        ("PK\3\4\0\0[Content_Types].xml", "is a spreadsheet"),
    ]:
        assert message in refusal(saved(content, "kind"))


def test_a_table_is_parsed_once_for_each_choice_of_options(saved, tmp_path):
    def cached():
        return {file.name: file.stat().st_ino for file in Path(os.environ["STOKER_CACHE_DIR"]).iterdir()}

    both = [saved("x,y\n1,5\n", columns=[name]) for name in "xy"]
    assert [features(source) for source in both] == [[[1]], [[5]]]
    before = cached()
    assert [features(source) for source in both] == [[[1]], [[5]]]
    assert cached() == before
    assert resumes(both[0], sources.csv(shutil.copy(tmp_path / "a.csv", tmp_path / "copy"), columns=[0]))
    assert not resumes(*both)
    assert features(saved("x,y\n2,5\n", columns=["x"])) == [[2]]


def test_fetch_and_shards_equal_the_matrix(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(37, 3)).astype("f4")
    np.savetxt(tmp_path / "a.csv", matrix, delimiter=",")
    check_fetch_and_shards(sources.csv(tmp_path / "a.csv"), "features", matrix)


def test_very_many_columns_go_by_name(saved):
    count = 30_000
    order = np.random.default_rng(0).permutation(count)
    content = ",".join(f"gene_{column}" for column in range(count)) + "\n" + ",".join(map(str, range(count)))
    for spelling in ("gene_{}", "Gene {}"):
        assert features(saved(content, columns=[spelling.format(column) for column in order])) == [
            order.tolist()
        ]
