"""The values that parquet and arrow give are pyarrow's, in their own types."""

import datetime
import decimal
import json

import numpy as np
import pytest
from cli_support import spec_file
from columnar_support import each_format, each_mode, pa, pq, source_of, write
from shard_support import load, read, rows
from support import column, command, public_file, refusal, run_script
from table_support import read_error

import stoker
from stoker import ops, sources

NUMBERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]


def extremes(dtype):
    limits = np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    return np.array([limits.min, limits.max, 0, 1, limits.max - 1], dtype)


def as_stoker_gives(value):
    """A list of texts comes as a list of bytes."""
    if isinstance(value, list):
        return [item.encode() if isinstance(item, str) else as_stoker_gives(item) for item in value]
    return value


def rows_of(table):
    return [{name: as_stoker_gives(value) for name, value in row.items()} for row in table.to_pylist()]


@each_format
@each_mode
def test_every_type_comes_exactly(tmp_path, format, streams):
    words = ["", "naïve", "数据", "a\0b", "x" * 3000]
    table = pa.table(
        {
            **{dtype: extremes(dtype) for dtype in NUMBERS},
            "float16": np.arange(5, dtype="float16") / 4,
            "bool": [True, False, False, True, True],
            "string": words,
            "large_string": pa.array(words, pa.large_string()),
            "category": pa.array(["b", "a", "b", "c", "a"]).dictionary_encode(),
            "binary": [word.encode() + b"\xff" for word in words],
            "fixed_binary": pa.array([bytes([n] * 3) for n in range(5)], pa.binary(3)),
            "list": pa.array([[], [1], [2, 3], [], [-4, 5, 6]], pa.list_(pa.int32())),
            "large_list": pa.array([[True], [], [False, True], [], []], pa.large_list(pa.bool_())),
            "vector": pa.array(np.arange(15.0).reshape(5, 3).tolist(), pa.list_(pa.float32(), 3)),
            "matrix": [[[1, 2], [3, 4]], [[5]], [], [[], []], [[6, 7, 8]]],
            "points": pa.array([[[1, 2]], [], [[3, 4], [5, 6]], [], []], pa.list_(pa.list_(pa.int8(), 2))),
            "tags": [["a", ""], [], ["é"], [], ["b", "c", "d"]],
        }
    )
    with load(source_of(write(tmp_path, format, table, rows=2), streams)) as loader:
        assert rows(loader) == rows_of(table)
        fields = {name: (dtype, shape) for name, dtype, shape in loader.fields}
    assert list(fields) == table.column_names
    assert all(fields[dtype] == (dtype, ()) for dtype in [*NUMBERS, "float16", "bool"])
    assert fields["vector"] == ("float32", (3,))
    assert fields["points"] == ("int8", (None, 2))
    assert fields["category"] == ("str", (None,))


@each_format
def test_times_are_integers_in_their_own_unit_and_tensors_keep_their_shape(tmp_path, format):
    tensors = np.arange(24, dtype="int16").reshape(2, 3, 4)
    table = {
        "when": pa.array([datetime.datetime(1970, 1, 1, 0, 0, 2)] * 2, pa.timestamp("ms")),
        "day": [datetime.date(1970, 1, 11)] * 2,
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(tensors),
        "view": pa.array(["a long text that is not inlined", "b"], pa.string_view()),
    }
    assert read(source_of(write(tmp_path, format, table, rows=1))) == [
        {"when": 2000, "day": 10, "tensor": tensor.tolist(), "view": text}
        for tensor, text in zip(tensors, table["view"].to_pylist(), strict=True)
    ]


@each_format
@each_mode
def test_fields_rename_and_reach_into_structs_and_their_lists(tmp_path, format, streams):
    table = {
        "skipped": [{"a": 1, "b": [2]}] * 2,
        "meta": [{"url": "u0", "size": {"w": 3, "h": 4}}, {"url": "u1", "size": {"w": 5, "h": 6}}],
        "turns": [[{"role": "user", "n": 1}, {"role": "bot", "n": 2}], []],
        "a.b": [7, 8],
    }
    path = write(tmp_path, format, table)
    fields = {"height": "meta.size.h", "roles": "turns.role", "dotted": "a.b", "again": "a.b"}
    assert read(source_of(path, streams, fields)) == [
        {"height": 4, "roles": [b"user", b"bot"], "dotted": 7, "again": 7},
        {"height": 6, "roles": [], "dotted": 8, "again": 8},
    ]
    names = [
        "skipped.a",
        "skipped.b",
        "meta.url",
        "meta.size.w",
        "meta.size.h",
        "turns.role",
        "turns.n",
        "a.b",
    ]
    assert list(read(source_of(path, streams))[0]) == names
    assert "name meta.url, meta.size.w or meta.size.h" in refusal(source_of(path, streams, ["meta"]))
    assert f'{path} has no column "Meta"; name skipped.a, ' in refusal(source_of(path, streams, ["Meta"]))


@pytest.mark.parametrize(
    "name",
    [
        "alltypes_plain.snappy",
        "alltypes_tiny_pages",
        "byte_stream_split.zstd",
        "datapage_v2.snappy",
        "delta_byte_array",
        "int32_with_null_pages",
        "list_columns",
        "lz4_raw_compressed",
    ],
)
@each_mode
def test_public_files_agree_with_pyarrow(name, streams):
    path = public_file(f"parquet/{name}.parquet")
    table = pq.read_table(path)
    for position, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            table = table.set_column(position, field.name, table[position].cast(pa.int64()))
    names = [name for name in table.column_names if table[name].null_count < len(table)]
    complete = [
        row
        for row in rows_of(table.select(names))
        if not any(value is None or (isinstance(value, list) and None in value) for value in row.values())
    ]
    assert complete
    assert read(source_of(path, streams, names, missing="drop"), batch_size=512) == complete


def test_public_files_of_nulls_and_of_nested_texts_are_named():
    nulls = public_file("parquet/nulls.snappy.parquet")
    assert f'({nulls}, row 0): it has a null in the column "b_struct.b_c_int"' in read_error(
        sources.parquet(nulls)
    )
    assert read(sources.parquet(nulls, missing={"b_struct.b_c_int": -1})) == [{"b_struct.b_c_int": -1}] * 8
    nested = public_file("parquet/nested_lists.snappy.parquet")
    assert f'"a" of {nested} has lists of lists of lists of string' in refusal(sources.parquet(nested, ["a"]))


@each_format
@each_mode
def test_a_null_is_named_dropped_or_replaced(tmp_path, format, streams):
    table = {
        "small": pa.array([1, 2, 3, 4, None], pa.uint8()),
        "text": ["a", "b", None, "d", "e"],
        "list": [[1.5], [None, 2.0], [], [3.0], None],
    }
    path = write(tmp_path, format, table, rows=2)
    assert f'({path}, row 2): it has a null in the column "text"' in read_error(
        source_of(path, streams, ["text"])
    )
    assert f'({path}, row 1): it has a null in the column "list"' in read_error(source_of(path, streams))
    assert [row["text"] for row in read(source_of(path, streams, missing="drop"))] == ["a", "d"]
    filled = read(source_of(path, streams, missing={"small": 255, "text": "?", "list": []}))
    assert [list(row.values()) for row in filled] == [
        [1, "a", [1.5]],
        [2, "b", []],
        [3, "?", []],
        [4, "d", [3.0]],
        [255, "e", []],
    ]
    assert "is uint8 (), so its default cannot be 256" in refusal(
        source_of(path, streams, missing={"small": 256})
    )


def test_lists_that_make_no_array_are_a_bad_sample(tmp_path):
    path = write(tmp_path, "parquet", {"rows": [[[1], [2]], [[1], [2, 3]]]})
    assert f'({path}, row 1): its "rows" has lists of different lengths' in read_error(sources.parquet(path))


@each_format
def test_a_type_that_is_not_read_is_refused_or_left_out_with_a_warning(tmp_path, format, caplog):
    table = {
        "price": [decimal.Decimal("1.25")],
        "pairs": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "id": [3],
    }
    path = write(tmp_path, format, table)
    assert f'the column "price" of {path} has decimal128(3, 2)' in refusal(source_of(path, False, ["price"]))
    assert read(source_of(path)) == [{"id": 3}]
    assert '"price"' in caplog.text
    assert '"pairs"' in caplog.text


@each_mode
def test_files_may_differ_in_layout_but_not_in_type(tmp_path, streams):
    first = write(tmp_path, "parquet", {"id": [1], "text": ["a"], "list": [[1]]}, name="0")
    columns = {"list": [[]], "text": pa.array(["b"], pa.large_string()).dictionary_encode(), "id": [2]}
    second = write(tmp_path, "parquet", columns, name="1")
    empty = write(tmp_path, "parquet", {"id": [], "text": [], "list": []}, name="2")
    lacking = write(tmp_path, "parquet", {"id": [3], "text": [None]}, name="3")
    source = source_of([first, second, empty, lacking], streams, missing={"text": "?", "list": [9]})
    assert [list(row.values()) for row in read(source)] == [[1, "a", [1]], [2, "b", []], [3, "?", [9]]]
    assert read(source_of([first, lacking], streams, ["id", "text"], missing="drop")) == [
        {"id": 1, "text": "a"}
    ]

    other = write(tmp_path, "parquet", {"id": [2.5]}, name="4")
    with pytest.raises(
        stoker.Error, match=f'{other} .* "id" has float64, but that of the first file has int64'
    ):
        read(source_of([first, other], streams, ["id"]), on_error="skip", max_errors=9)
    with pytest.raises(stoker.Error, match=f'{lacking}.* column "text"'):
        read(source_of([first, lacking], streams, ["text"]))


@each_format
@each_mode
def test_types_that_were_inferred_from_no_values_do_not_count(tmp_path, format, streams):
    empty = write(tmp_path, format, {"turns": pa.array([], pa.float64())}, name="0")
    full = write(tmp_path, format, {"turns": [[{"n": 1}]]}, name="1")
    untyped = write(tmp_path, format, {"turns": [[]]}, name="2")
    found = read(source_of([empty, full, untyped, empty], streams, missing="drop"))
    assert found == [{"turns.n": [1]}, {"turns.n": []}]
    assert "there is no row in" in refusal(source_of(empty, streams))


@each_format
def test_dictionaries_may_be_nested_or_hold_views(tmp_path, format):
    words = pa.array(list("abcabc")).dictionary_encode()
    table = {
        "list": pa.ListArray.from_arrays(range(7), words),
        "struct": pa.StructArray.from_arrays([words], ["word"]),
    }
    if format != "parquet":
        table["view"] = pa.DictionaryArray.from_arrays(words.indices, words.dictionary.cast(pa.string_view()))
    for row, word in zip(read(source_of(write(tmp_path, format, table, rows=2))), "abcabc", strict=True):
        assert row.pop("list") == [word.encode()]
        assert list(row.values()) == [word] * (len(table) - 1)


def test_what_pandas_writes(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {
            "user": [2**63 - 1, -(2**63), 2**53 + 1],
            "city": pandas.Categorical(["Oslo", "Lima", "Oslo"]),
            "age": pandas.array([30, None, 41], "Int16"),
            "score": [0.1, float("nan"), 2.5],
        }
    )
    frame.to_parquet(tmp_path / "frame.parquet")
    frame.to_feather(tmp_path / "frame.feather")
    for path in tmp_path.glob("frame.*"):
        with load(source_of(path, missing={"age": -1, "score": float("nan")})) as loader:
            [batch] = loader
        assert batch["user"].tolist() == frame["user"].tolist()
        assert batch["city"] == ["Oslo", "Lima", "Oslo"]
        assert (batch["age"].tolist(), batch["age"].dtype) == ([30, -1, 41], "int16")
        np.testing.assert_array_equal(batch["score"], frame["score"])


def test_what_datasets_writes_gives_the_batches_of_the_image_folder(tmp_path, photos, monkeypatch):
    for name, value in {
        "HF_HOME": tmp_path / "home",
        "HF_HUB_OFFLINE": 1,
        "USE_TORCH": 0,
        "USE_JAX": 0,
    }.items():
        monkeypatch.setenv(name, str(value))
    run_script(
        """
        import sys, pathlib, datasets
        folder, *photos = map(pathlib.Path, sys.argv[1:])
        features = datasets.Features(
            image=datasets.Image(),
            label=datasets.ClassLabel(names=["ant", "bee", "cat"]),
            grid=datasets.Array2D((2, 2), "int32"),
        )
        columns = {
            "image": [{"bytes": photo.read_bytes(), "path": None} for photo in photos],
            "label": [photo.parent.name for photo in photos],
            "grid": [[[number, 1], [2, 3]] for number in range(len(photos))],
        }
        dataset = datasets.Dataset.from_dict(columns, features)
        datasets.DatasetDict(train=dataset).save_to_disk(folder / "saved", num_shards={"train": 3})
        dataset.to_parquet(folder / "data.parquet")
        # This leaves a file of other rows in the dataset's folder.
        datasets.load_from_disk(folder / "saved" / "train").map(lambda row: {"label": 0})
        """,
        tmp_path,
        *sorted(photos.glob("*/*")),
    )
    recipe = {"image": [ops.decode_image(), ops.random_resized_crop(32), ops.random_flip()]}
    expected = read(sources.image_folder(photos), recipe, shuffle=True)
    assert list((tmp_path / "saved/train").glob("cache-*.arrow"))
    for source in sources.arrow(tmp_path / "saved/train"), sources.parquet(tmp_path / "data.parquet"):
        with load(source, recipe, shuffle=True, workers=2) as loader:
            found = rows(loader)
            assert loader.classes == ["ant", "bee", "cat"]
            assert "with no Python in them" in loader.explain()
        assert sorted(row.pop("grid") for row in found) == [[[number, 1], [2, 3]] for number in range(24)]
        assert found == expected
    bees = sources.filter(
        sources.parquet(tmp_path / "data.parquet", {"file": "image.bytes", "label": "label"}),
        [("label", "==", "bee")],
    )
    assert [row["file"] for row in read(bees)] == [
        photo.read_bytes() for photo in sorted(photos.glob("bee/*"))
    ]
    assert f"has splits: name one of them, as in {tmp_path}/saved/train" in refusal(
        sources.arrow(tmp_path / "saved")
    )


def test_a_folder_stands_for_its_parquet_files_without_those_of_sparks_own(tmp_path, caplog):
    for name, id in {"b/part-1": 1, "a/part-0": 0, "_temporary/part-2": 2, "a/.part-3": 3}.items():
        (tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        write(tmp_path / "out", "parquet", {"id": [id]}, name=name)
    (tmp_path / "out/_SUCCESS").touch()
    assert read(sources.parquet(tmp_path / "out")) == [{"id": 0}, {"id": 1}]
    assert not caplog.text
    for split in "train", "test":
        write(tmp_path / "out", "parquet", {"id": [4]}, name=f"{split}-00000")
    read(sources.parquet(tmp_path / "out"))
    assert "several splits" in caplog.text
    (tmp_path / "out/_delta_log").mkdir()
    assert "is a table of Delta Lake" in refusal(sources.parquet(tmp_path / "out"))


def test_python_ops_and_a_spec_file_get_the_same_rows(tmp_path):
    path = write(tmp_path, "parquet", {"id": range(10), "text": list("abcdefghij")}, rows=3)
    for start_method in "spawn", "fork":
        upper = {"text": [ops.python(str.upper)]}
        with load(sources.parquet(path), upper, workers=2, start_method=start_method) as loader:
            assert column(loader, "text") == list("ABCDEFGHIJ")

    for data in path, spec_file(tmp_path, {"kind": "parquet", "paths": path}):
        report = json.loads(command("check", "--json", data).stdout)
        assert report["samples"] == 10
