"""A CSV file gives the text that Python's codecs give, in every encoding that it may have."""

import os
import subprocess
import sys

import pytest
from support import refusal
from table_support import whole

from stoker import sources


@pytest.fixture
def saved(tmp_path):
    def save(content, *arguments, **options):
        (tmp_path / "a.csv").write_bytes(content)
        return sources.csv(tmp_path / "a.csv", *arguments, **options)

    return save


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be"])
def test_unicode_needs_no_option(saved, encoding, mark):
    content = f"{mark}k,größe\n猫😀,1\n".encode(encoding)
    assert whole(saved(content, "k", columns=["größe"]))[1] == ["猫😀"]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("latin_1", "é"),
        ("windows_1252", "€"),
        ("windows_1251", "кот"),
        ("s_jis", "\u301c"),
        ("iso8859_15", "€"),
        ("koi8_r", "кот"),
        ("koi8_t", "қ"),
        ("mac_cyrillic", "кот"),
        ("euc_jp", "猫"),
        ("euc_jisx0213", "猫"),
        ("johab", "개"),
        ("utf_16_be", "é"),
        ("UTF_8", "é"),
    ],
)
def test_an_encoding_may_be_spelled_as_in_python(saved, encoding, name):
    assert whole(saved(f"k,x\n{name},1\n".encode(encoding), "k", encoding=encoding))[1] == [name]


def test_an_underscore_may_stand_for_a_hyphen_in_a_name_that_only_iconv_has(saved):
    assert whole(saved("k,x\n€,1\n".encode("cp1252"), "k", encoding="ms_ansi"))[1] == ["€"]


def test_utf_8_sig_reads_a_file_with_no_byte_order_mark(saved):
    assert whole(saved("k,x\né,1\n".encode(), "k", encoding="utf-8-sig"))[1] == ["é"]


def test_a_utf_8_byte_order_mark_overrides_the_option(saved):
    assert whole(saved("k,x\né,1\n".encode("utf-8-sig"), "k", encoding="cp1252"))[1] == ["é"]


def test_each_column_name_may_be_utf_8_or_latin_1(saved):
    content = "año,".encode("latin-1") + "größe,k,note\n1,2,é,".encode() + b"\xff\n"
    batch, classes = whole(saved(content, "k", columns=["größe", "año"]))
    assert (batch["features"].tolist(), classes) == ([[2, 1]], ["é"])


def test_a_latin_1_name_keeps_an_accent_at_its_end(saved):
    content = "caf,café,Maß\n1,2,3\n".encode("latin-1")
    batch, _ = whole(saved(content, "Maß", columns=["café", "caf"]))
    assert (batch["features"].tolist(), batch["label"].tolist()) == ([[2, 1]], [3])


def test_windows_1252_that_is_declared_as_latin_1_is_refused(saved):
    assert '"cp1252"' in refusal(saved("k,x\n€,1\n".encode("cp1252"), "k", encoding="latin-1"))


@pytest.mark.parametrize("encoding", ["utf-8//IGNORE", " "])
def test_a_name_that_iconv_would_take_as_an_option_or_as_the_locale_is_unknown(saved, encoding):
    assert "is unknown" in refusal(saved(b"k,x\na,1\n", "k", encoding=encoding))


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_classes_do_not_depend_on_the_locale(tmp_path, locale):
    (tmp_path / "a.csv").write_bytes("größe,x\né,1\nZ,2\na,3\n".encode("cp1252"))
    # A Python op has the file read by an interpreter, which takes on the locale of its environment.
    script = f"""
import stoker
source = stoker.sources.csv({str(tmp_path / "a.csv")!r}, "gr\\xf6\\xdfe", encoding="cp1252")
ops = {{"features": [stoker.ops.python(abs)]}}
with stoker.Loader(source, batch_size=3, ops=ops, workers=1) as loader:
    print(ascii(loader.classes))
"""
    environment = {**os.environ, "LC_ALL": locale}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == ascii(["Z", "a", "é"])
