"""A value that changes on its way into a batch gets a warning, and ordinary rounding gets none."""

import re

import numpy as np
import pytest
from table_support import assert_same, dense, open_loader, whole

from stoker import ops, sources

CHANGED = ["20000001", "-20000001.0", "1700000000.25", "2.0000001e7", "9007199254740993", "1e-46", "1e-400"]
ROUNDED = [
    "0.1",
    "123456.789",
    "16777216",
    "20000000",
    "1.5e12",
    "6.02214076e23",
    "1e-40",
    "0.000e-9",
    str(2**60),
]


@pytest.fixture
def warnings_of(caplog):
    """Returns the warnings of a source's first open. A second open, from the cache, must repeat them."""

    def warnings_of(source):
        opens = []
        for _ in range(2):
            caplog.clear()
            open_loader(source).close()
            opens.append("\n".join(caplog.messages))
        assert opens[0] == opens[1]
        return opens[0]

    return warnings_of


@pytest.fixture
def said(caplog):
    """Gives the warnings since the last call."""

    def said():
        text = caplog.text
        caplog.clear()
        return text

    return said


def as_float32(text):
    return f"{float(np.float32(text)):.0f}"


def test_a_table_says_which_number_float32_changes(tmp_path, warnings_of):
    for cell in CHANGED:
        (tmp_path / "a.csv").write_text(f"x,id\n0.5,1\n0.5,{cell}\n")
        (tmp_path / "a.svm").write_text(f"1 1:0.5\n1 1:0.5 2:{cell}\n")
        change = f'"{cell}" becomes {as_float32(cell)} as float32'
        assert f'a.csv, line 3, column 2 ("id"): {change}. Features' in warnings_of(
            sources.csv(tmp_path / "a.csv")
        )
        assert f"a.svm, line 2, column 11: {change}. Sparse" in warnings_of(
            sources.libsvm(tmp_path / "a.svm")
        )
    assert warnings_of(sources.csv(tmp_path / "a.csv", columns=["x"])) == ""


def test_ordinary_rounding_is_quiet(tmp_path, warnings_of):
    cells = [*ROUNDED, "inf", "nan"]
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{cell},0.1\n" for cell in cells))
    (tmp_path / "a.svm").write_text("".join(f"0.1 1:{cell}\n" for cell in cells))
    assert warnings_of(sources.csv(tmp_path / "a.csv", "y")) == ""
    assert warnings_of(sources.libsvm(tmp_path / "a.svm")) == ""


def test_changes_are_counted_for_each_column(tmp_path, warnings_of):
    (tmp_path / "a.csv").write_text("".join(",".join([f"2000000{last}"] * 7) + "\n" for last in (1, 3, 4, 5)))
    warnings = warnings_of(sources.csv(tmp_path / "a.csv"))
    assert 'line 1, column 5: "20000001" becomes 20000000 as float32 (the first of 3 that change)' in warnings
    assert "in 2 more columns, from column 6 on" in warnings


def test_labels_warn_only_where_they_become_floats(tmp_path, warnings_of):
    for labels, changed in [(["20000001", "3"], None), (["20000001", "0.5"], 0), (["3", str(2**53 + 1)], 1)]:
        (tmp_path / "a.csv").write_text("".join(f"{label},7\n" for label in labels))
        (tmp_path / "a.svm").write_text("".join(f"{label} 1:7\n" for label in labels))
        for source in (sources.csv(tmp_path / "a.csv", 0), sources.libsvm(tmp_path / "a.svm")):
            if changed is None:
                assert warnings_of(source) == ""
                assert whole(source)[0]["label"].tolist() == [20000001, 3]
            else:
                assert f'line {changed + 1}, column 1: "{labels[changed]}" becomes' in warnings_of(source)


def test_a_sparse_matrix_says_which_value_float32_changes(tmp_path, warnings_of):
    sparse = pytest.importorskip("scipy.sparse")
    source = sources.npy(tmp_path / "a.npz")
    for dtype, value, result in [
        ("i4", 20000001, "20000000"),
        ("u8", 2**40 + 1, str(2**40)),
        ("f8", 20000001, "20000000"),
        ("f8", 1e39, "inf"),
        ("f8", 1e-50, "0"),
        ("f8", 0.1, None),
        ("i8", 2**30, None),
    ]:
        matrix = np.array([[1, 0, 0], [0, 1, value]], dtype)
        sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(matrix))
        if result is None:
            assert warnings_of(source) == ""
            assert_same(dense(whole(source)[0]["data"]), matrix.astype("f4"))
        else:
            assert f'a.npz, row 1, column 2: "{value}" becomes {result} as float32' in warnings_of(source)


def test_a_token_beyond_int64_is_warned_of(tmp_path, said):
    np.save(tmp_path / "a.npy", np.array([1, 2, 3, 2**63], "u8"))
    whole(sources.tokens(tmp_path / "a.npy", 2))
    assert f"a.npy, token 3: {2**63} becomes {-(2**63)} as int64" in said()


def test_a_code_point_that_is_no_character_is_warned_of(tmp_path, said):
    np.save(tmp_path / "a.npy", np.array(["\ufffd", "a\udc80"]))
    whole(sources.npy(tmp_path / "a.npy"))
    assert "U+DC80 is no character" in said()


def cast(folder, values, *chain):
    np.save(folder / "a.npy", values)
    return whole(sources.npy(folder / "a.npy"), ops={"data": list(chain)})[0]["data"]


def test_a_cast_warns_once_of_a_value_that_does_not_fit(tmp_path, said):
    for dtype, value, to, change in [
        ("i8", 300, "uint8", "300 becomes 44"),
        ("i1", -1, "uint64", f"-1 becomes {2**64 - 1}"),
        ("u1", 200, "int8", "200 becomes -56"),
        ("u8", 2**63, "int64", f"{2**63} becomes {-(2**63)}"),
        ("i4", 20000001, "float32", "20000001 becomes 20000000"),
        ("i8", 2**53 + 1, "float64", f"{2**53 + 1} becomes {2**53}"),
        ("i2", 257, "bfloat16", "257 becomes 256"),
        ("f4", 70000, "float16", "70000 becomes inf"),
        ("f8", 1e-50, "float32", "1e-50 becomes 0"),
        ("f4", 256, "uint8", "256 becomes 255"),
        ("f2", np.nan, "int32", "nan becomes 0"),
    ]:
        cast(tmp_path, np.array([[1, 1], [1, value], [value, value]], dtype), ops.cast(to), ops.cast("bool"))
        assert re.findall(r"row (\d)\): cast: (.*?)\. Cast", said()) == [("1", f"{change} as {to}")]


def test_a_cast_warns_once_though_the_batch_that_met_the_value_is_never_read(tmp_path, said):
    np.save(tmp_path / "a.npy", np.array([1, 300, 300, 300]))
    with open_loader(
        sources.npy(tmp_path / "a.npy"), ops={"data": [ops.cast("uint8")]}, batch_size=1
    ) as loader:
        next(iter(loader))
        for _ in range(2):
            assert loader.fetch([3])["data"].tolist() == [44]
    assert said().count("300 becomes 44") == 1


def test_a_cast_warns_under_a_python_op(tmp_path, said):
    cast(tmp_path, np.array([1, 100]), ops.python(lambda value: value * 3), ops.cast("uint8"))
    assert "a.npy, row 1): cast: 300 becomes 44 as uint8" in said()


def test_a_cast_that_fits_or_only_rounds_is_quiet(tmp_path, said):
    for dtype, values, to in [
        ("u1", [0, 127], "int8"),
        ("i8", [-(2**31), 2**31 - 1], "int32"),
        ("u8", [0, 2**63 - 1], "int64"),
        ("i8", [2**24, 2**40], "float32"),
        ("f8", [0.1, np.inf, np.nan, 0], "float32"),
        ("f4", [0.1, 65510, 1e-10], "float16"),
        ("f4", [-0.5, 255.9], "uint8"),
        ("i8", [0, 5], "bool"),
    ]:
        array = np.array([values], dtype)
        assert_same(cast(tmp_path, array, ops.cast(to)), array.astype(to))
    assert "cast" not in said()
