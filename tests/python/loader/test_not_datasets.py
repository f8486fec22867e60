"""sources.python refuses what only looks like a dataset, and its advice works."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from support import column

import stoker
from stoker import sources


def advice(dataset):
    with pytest.raises(stoker.SpecError) as caught:
        sources.python(dataset)
    return str(caught.value)


def values(source):
    return column(stoker.Loader(source, batch_size=2, workers=1), "x")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("rows.CSV", "sources.csv(path)"),
        (b"rows.npz", "sources.npy(path)"),
        (Path("train-{0..9}.tar.gz"), "sources.webdataset(path)"),
        ("s3://bucket/train.tfrecord-00000-of-00004", "use sources.tfrecord(path)"),
        ("https://me:secret@example.invalid/rows.csv?key=secret", "a local copy of it, with sources.csv"),
        ("train.csv-00000-of-00004", "sources.csv(path)"),
        ("train.rec", "sources.recordio(path)"),
        ("train-images-idx3-ubyte.gz", "sources.idx("),
        ("text.bin", "sources.tokens("),
        ("/", "sources.image_folder(path)"),
        ("", "the source for its format"),
    ],
)
def test_a_path_is_refused_with_its_source(path, expected):
    assert expected in advice(path)
    assert "secret" not in advice(path)


@pytest.mark.parametrize("name", ["rows.parquet", "rows.jsonl", "rows.jsonl.gz"])
def test_the_advice_for_a_file_of_rows_works(tmp_path, name):
    pyarrow = pytest.importorskip("pyarrow")
    path = str(tmp_path / name)
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow.parquet").write_table(pyarrow.table({"x": [5, 6, 7]}), path)
    else:
        with (gzip.open if name.endswith("gz") else open)(path, "wt") as file:
            file.write('{"x": 5}\n{"x": 6}\n{"x": 7}\n')
    source = eval(advice(path).partition(": use ")[2], {"sources": sources, "path": path})
    [batch] = stoker.Loader(source, batch_size=3, workers=1)
    assert batch["x"].tolist() == [5, 6, 7]


def test_tables_that_are_indexed_by_column_are_refused(tmp_path):
    columns = {"x": [5, 6, 7]}
    assert "zip(*columns.values())" in advice(columns)
    np.savez(tmp_path / "arrays", **columns)
    with np.load(tmp_path / "arrays.npz") as arrays:
        assert "sources.npy(path)" in advice(arrays)
    assert 'to_dict("records")' in advice(pytest.importorskip("pandas").DataFrame(columns))
    assert "to_pylist()" in advice(pytest.importorskip("pyarrow").table(columns))
    datasets = pytest.importorskip("datasets")
    assert 'dataset["train"]' in advice(datasets.DatasetDict(train=datasets.Dataset.from_dict(columns)))


def test_a_dict_by_index_and_one_that_finds_its_own_samples_are_datasets():
    class ByColumn(dict):
        def __getitem__(self, index):
            return {name: column[index] for name, column in self.items()}

    assert values(sources.python({0: {"x": 5}, 1: {"x": 6}})) == [5, 6]
    assert values(sources.python(ByColumn(x=[5, 6], y=[0, 0]))) == [5, 6]
