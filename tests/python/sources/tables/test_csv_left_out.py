"""No guess about a table's layout loses a row in silence."""

import numpy as np
import pytest
from table_support import whole

from stoker import sources


@pytest.fixture
def read(tmp_path, caplog):
    """Gives the features, and the warnings of an open that the cache serves."""

    def read(content, *arguments, **options):
        (tmp_path / "a.csv").write_text(content, "utf-8")
        source = sources.csv(tmp_path / "a.csv", *arguments, **options)
        caplog.clear()
        whole(source)
        first = list(caplog.messages)
        caplog.clear()
        features = whole(source)[0]["features"]
        assert caplog.messages == first
        return np.nan_to_num(features, nan=-1).tolist(), "\n".join(first)

    return read


def test_a_header_that_may_be_a_row_is_warned_of(read):
    rows = "\ndog,1,2\ncat,3,4\n"
    for first in (
        "cat,-,-",
        "cat,low,high",
        "emu,-,-",
        "emu,\u2014,\u2014",
        "emu,x,x",
        "emu,n.a.,NA",
        "emu,NA,unknown",
        "emu,12 kg,$5",
        "emu,12kg,3 m2",
        "emu,<0.1,<LOD",
        "emu,#DIV/0!,#REF!",
        "#ff0000,5,6",
    ):
        print(first)
        features, warnings = read(first + rows, 0)
        assert features == [[1, 2], [3, 4]]
        assert "a.csv: line 1 is taken for the header and left out, but it may be a row" in warnings
        assert "set header_line to 1" in warnings


def test_the_advice_on_a_suspect_header_works(read):
    assert read("cat,-,-\ndog,1,2\n", 0, header_line=1) == ([[1, 2]], "")
    assert read("cat,NA,NA\ndog,1,2\n", 0, header_line=0) == ([[-1, -1], [1, 2]], "")


def test_a_header_is_suspect_if_its_label_comes_far_below(read):
    assert '"cat" is also in a row' in read("cat,low,high\n" + "dog,1,2\n" * 500 + "cat,3,4\n", 0)[1]


def test_an_ordinary_header_and_ordinary_comments_cause_no_warning(read):
    for top in (
        "kind,x,y",
        "kind,Na,Mg",
        "label,1x1,1x2",
        "kind,2020Q1,2020Q2",
        "Art,größe,%",
        "种类,长,宽",
        "# kind,a,b",
        "#kind,_a,(b)",
        "# made in 2024, by hand\n#\n#note\n\nkind,x,y",
    ):
        print(top)
        assert read(top + "\ndog,1,2\n\n# and 1, more\ncat,3,4\n\n", 0) == ([[1, 2], [3, 4]], "")
    assert read("id,1stFloor,area\n7,1,2\n") == ([[7, 1, 2]], "")


def test_the_first_row_of_a_table_of_booleans_is_a_sample(read):
    assert read("cat,True\ndog,False\n", 0) == ([[1], [0]], "")
    assert read("kind,tame\ncat,True\ndog,False\n", 0) == ([[1], [0]], "")


def test_each_other_line_that_could_be_a_row_is_warned_of(read):
    for content, options, warning in [
        (
            "Pets\nkind,x,y\ndog,1,2\n",
            {},
            "the text in line 1 is left out. If that is right, set header_line to 2",
        ),
        ("emu,NA,NA\nkind,x,y\ndog,1,2\n", {}, "the text in line 1 is left out"),
        (
            "a,5\nb,6\nkind,x,y\ndog,1,2\n",
            {"columns": ["x", "y"]},
            "the numbers in line 1 and 1 more are left out",
        ),
        ("emu\ndog,1,2\n", {"header_line": 0}, "the text in line 1 is left out"),
        ("#f00,5,6\ndog,1,2\n", {"header_line": 0}, "some resemble rows: line 1"),
        ("# emu,5,6\nkind,x,y\ndog,1,2\n", {}, "some resemble rows: line 1"),
        ("dog,1,2\ndog,1,2\n#f00,5\n", {}, "some resemble rows: line 3"),
        (",,\ndog,1,2\n", {}, "nothing but delimiters are left out: line 1"),
        ("dog,1,2\n,,\n,,\n", {}, "nothing but delimiters are left out: line 2 and 1 more"),
    ]:
        features, warnings = read(content, 0, **options)
        assert features == [[1, 2]] * content.count("dog")
        assert warning in warnings
    assert "empty lines in a table of one column are left out: line 3" in read("x\n1\n\n2\n")[1]
    assert read("x\n1\n2\n\n") == ([[1], [2]], "")
    assert read('"#f00",5,6\ndog,1,2\n', 0) == ([[5, 6], [1, 2]], "")
    assert read("Pets\nkind,x,y\ndog,1,2\n", 0, header_line=2) == ([[1, 2]], "")


def test_a_title_that_is_read_as_a_row_is_warned_of(read):
    assert 'line 1 is read as a row, but has only "Pets", like a title' in read("Pets,,\ndog,1,2\n", 0)[1]
    assert read("Pets,,\ndog,1,2\n", 0, header_line=0) == ([[-1, -1], [1, 2]], "")
    assert read("# Pets,,\ndog,1,2\n", 0) == ([[1, 2]], "")


def test_every_column_with_no_name_is_counted(read):
    assert (
        "column 1 has no name, like an index, so it is left out, with 3 more"
        in read(",,,,a,b,c,d\n1,3,5,7,9,2,4,6\n")[1]
    )
