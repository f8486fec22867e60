import bz2
import shutil

import numpy as np
import pytest
from support import public_file, refusal
from table_support import assert_same, check_fetch_and_shards, dense, resumes, whole

from stoker import sources

CLEAN = "+1 1:0.5 4:-2e3\n-1\n1 2:7\n"
MATRIX = np.array([[0.5, 0, 0, -2000], [0, 0, 0, 0], [0, 7, 0, 0]], "f4")


@pytest.fixture
def sklearn():
    return pytest.importorskip("sklearn.datasets")


@pytest.fixture
def saved(tmp_path):
    def save(content, **options):
        (tmp_path / "a.svm").write_bytes(content.encode() if isinstance(content, str) else content)
        return sources.libsvm(tmp_path / "a.svm", **options)

    return save


def test_public_files_give_what_scikit_learn_loads(sklearn):
    for name in ("heart_scale", "svmlight_classification.txt", "svmlight_multilabel.txt"):
        path = public_file(f"libsvm/{name}")
        matrix, labels = sklearn.load_svmlight_file(path, dtype="f4", multilabel="multi" in name)
        batch, _ = whole(sources.libsvm(path))
        assert_same(dense(batch["features"]), matrix.toarray())
        for actual, expected in zip(batch["label"], labels, strict=True):
            assert_same(actual, np.array(expected, "i8"))


@pytest.mark.parametrize("zero_based", [True, False])
def test_what_scikit_learn_writes_is_read_back(tmp_path, sklearn, zero_based):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(37, 9)) * 10.0 ** rng.integers(-30, 30, (37, 9)) * (rng.random((37, 9)) < 0.3)
    labels, queries = rng.normal(size=37), np.arange(37) // 5
    path = str(tmp_path / "a.svm")
    sklearn.dump_svmlight_file(matrix, labels, path, zero_based=zero_based, query_id=queries, comment="a: b")
    batch, _ = whole(sources.libsvm(path))
    assert_same(dense(batch["features"]), matrix.astype("f4"))
    assert_same(batch["label"], labels.astype("f4"))
    assert_same(batch["qid"], queries)


def test_fetch_and_shards_equal_the_matrix(saved):
    matrix = np.tile(MATRIX, (13, 1)) * np.arange(1, 40, dtype="f4")[:, None]
    lines = ("0 " + " ".join(f"{at + 1}:{row[at]}" for at in row.nonzero()[0]) for row in matrix)
    check_fetch_and_shards(saved("\n".join(lines)), "features", matrix)


def test_a_file_gives_the_same_however_it_is_saved(saved):
    for content in [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " # é\n \n").replace(" ", " \t").encode("cp1252"),
        CLEAN.strip().encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        bz2.compress(CLEAN.encode()),
    ]:
        batch, _ = whole(saved(content))
        assert_same(dense(batch["features"]), MATRIX)
        assert_same(batch["label"], np.array([1, -1, 1]))


def test_options_make_a_split_agree_with_another(saved, tmp_path):
    batch, _ = whole(saved(CLEAN, width=7, zero_based=True))
    assert_same(dense(batch["features"]), np.pad(MATRIX, [(0, 0), (1, 2)]))
    assert "line 1 has the index 4, so width must be at least 4" in refusal(saved(CLEAN, width=3))
    assert "line 2 has the index 0" in refusal(saved("1 1:1\n1 0:1", zero_based=False))
    source, copy = saved(CLEAN), shutil.copy(tmp_path / "a.svm", tmp_path / "copy")
    assert resumes(source, sources.libsvm(copy))
    assert not resumes(source, sources.libsvm(copy, zero_based=True))


def test_a_file_with_no_labels_has_no_such_field(saved):
    assert list(whole(saved("1:1\n2:1 3:1\n"))[0]) == ["features"]


def test_a_bad_line_is_named(saved):
    for line, message in [
        ("1 1:x", ', column 3: "1:x" has a value that is not a number'),
        ("1 1:0,5", ', column 3: "1:0,5" has a value that is not a number'),
        ("1 1:2 3:", ', column 7: "3:" has a value that is not a number'),
        ("1 1:1e39", ', column 3: "1:1e39" has a value that is too large'),
        ("1 3:1 3:1", ', column 7: "3:1" follows index 3'),
        ("1 -1:1", ', column 3: "-1:1" is not INDEX:VALUE'),
        ("1 3000000000:1", ', column 3: "3000000000:1" is not INDEX:VALUE'),
        ("1 7", ', column 3: "7" is not INDEX:VALUE'),
        ("cat 1:1", ', column 1: "cat" is not a label'),
        ("\0\0\0", ', column 1: "\\x00\\x00\\x00" is not a label'),
        ("1:1", " has no label"),
    ]:
        assert f"a.svm, line 4{message}" in refusal(saved(CLEAN + line))
    assert "line 1 has no qid, but line 4 has one" in refusal(saved(CLEAN + "1 qid:1 1:1"))
    assert "has no samples" in refusal(saved("# nothing\n"))
