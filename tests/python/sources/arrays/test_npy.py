import gzip
import io
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import public_file, refusal
from table_support import assert_same, check_fetch_and_shards, dense, read_error, resumes, whole

from stoker import ops, sources

DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "?"]


def values(shape, dtype="f4"):
    return np.random.default_rng(0).uniform(0, 120, shape).round(1).astype(dtype)


def native(array):
    return array.astype(array.dtype.newbyteorder("="))


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def test_public_files_give_what_numpy_loads():
    for name in ("c-order.npy", "f-order.npy", "plain.npy"):
        path = public_file(f"npy/{name}")
        assert_same(whole(sources.npy(path))[0]["data"], np.load(path))
    path = public_file("npy/structured.npy")
    batch, _ = whole(sources.npy(path))
    for name in "abc":
        assert_same(batch[name], np.load(path)[name])
    for name in ("compressed.npz", "uncompressed.npz", "py3-arr-savez.npz"):
        with np.load(path := public_file(f"npy/{name}")) as arrays:
            for member in (each for each in arrays if arrays[each].ndim):
                assert_same(whole(sources.npy(path / member))[0][member], arrays[member])


def test_a_public_sparse_matrix_gives_what_scipy_loads():
    path = public_file("npy/csr.npz")
    expected = pytest.importorskip("scipy.sparse").load_npz(path).toarray().astype("f4")
    assert_same(dense(whole(sources.npy(path))[0]["data"]), expected)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_dtype_in_every_order_gives_the_same_rows(tmp_path, save):
    arrays = {
        f"é {dtype}{endian}{order}{len(shape)}": np.array(values(shape, endian + dtype), order=order)
        for dtype in DTYPES
        for endian in "<>"
        for order in "CF"
        for shape in [(5,), (5, 2, 1, 3)]
    }
    save(tmp_path / "all.npz", **arrays)
    batch, _ = whole(sources.npy(tmp_path / "all.npz"))
    assert list(batch) == list(arrays)
    for name, array in arrays.items():
        assert_same(batch[name], native(array))


def test_a_mapping_joins_files_of_every_version_and_members(tmp_path):
    array = values((4, 3))
    for major in (1, 2, 3):
        (tmp_path / f"{major}.npy").write_bytes(npy_bytes(array * major, (major, 0)))
    (tmp_path / "4.npy.gz").write_bytes(gzip.compress(npy_bytes(array * 4)))
    np.savez(tmp_path / "one.npz", array * 5)
    np.savez(tmp_path / "splits.npz", train=array * 6, test=array[:2])
    names = ["1.npy", "2.npy", "3.npy", "4.npy.gz", "one.npz", "splits.npz/train"]
    batch, _ = whole(sources.npy({name: tmp_path / name for name in names}))
    for factor, name in enumerate(names, 1):
        assert_same(batch[name], array * factor)
    assert "splits.npz/test has 2 rows but" in refusal(sources.npy(tmp_path / "splits.npz"))
    assert "name train or test" in refusal(sources.npy({"x": tmp_path / "splits.npz"}))
    assert 'no array "val"' in refusal(sources.npy({"x": tmp_path / "splits.npz/val"}))


def test_only_compressed_members_take_room_in_the_cache(tmp_path, monkeypatch):
    array = values((1000, 300))
    # Makes the central directory zip64 too.
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    sizes = []
    for save in (np.savez, np.savez_compressed):
        save(path := tmp_path / f"{save.__name__}.npz", x=array, y=array[:, 0])
        assert b"PK\6\6" in path.read_bytes()[-200:]
        assert_same(whole(sources.npy(path))[0]["x"], array)
        sizes.append(sum(file.stat().st_size for file in Path(os.environ["STOKER_CACHE_DIR"]).iterdir()))
    assert sizes[0] < 4096 < array.nbytes < sizes[1]


def test_the_name_of_a_part_keeps_an_accent_at_its_end(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(3, [("qualité", "u1"), ("qualit", "u1")]))
    assert list(whole(sources.npy(tmp_path / "a.npy"))[0]) == ["qualité", "qualit"]


def test_records_give_a_field_for_each_part_and_strings_are_lists(tmp_path, caplog):
    inner = np.dtype([("flag", "?"), ("box", ">f8", (2, 2))], align=True)
    records = np.zeros(3, [(("A title", "größe"), "u1"), ("in", inner), ("word", ">U4"), ("raw", "S3")])
    records["größe"], records["in"]["box"] = [1, 2, 3], values((3, 2, 2))
    records["word"], records["raw"] = ["", "é猫🐈z", "a b"], [b"a\0b", b"", b"\xff"]
    np.savez(tmp_path / "a.npz", r=records, version=np.array("1.0"), names=records["word"])
    batch, _ = whole(sources.npy(tmp_path / "a.npz"))
    assert list(batch) == ["r.größe", "r.in.flag", "r.in.box", "r.word", "r.raw", "names"]
    assert_same(batch["r.größe"], records["größe"])
    assert_same(batch["r.in.box"], native(records["in"]["box"]))
    assert batch["r.word"] == batch["names"] == records["word"].tolist()
    assert [bytes(each) for each in batch["r.raw"]] == records["raw"].tolist()
    assert "a.npz/version is a single value" in caplog.text


def test_what_is_not_supported_or_is_damaged_is_refused_by_name(tmp_path):
    good = npy_bytes(values((4, 3)))
    for content, message in [
        (npy_bytes(np.array([{}, None])), "is an object array"),
        (npy_bytes(np.zeros(2, "c8")), "holds complex numbers"),
        (npy_bytes(np.zeros(2, "M8[s]")), "holds datetime64"),
        (npy_bytes(np.zeros(2, "V4")), "has the dtype V4"),
        (npy_bytes(np.array(1.5)), "is a single value"),
        (npy_bytes(np.zeros((0, 3))), "has no values"),
        (npy_bytes(np.zeros((1,) * 9)), "has more than 8 dimensions"),
        (npy_bytes(np.array([["a", "b"]])), "has several strings"),
        (good[:-1], "is cut short at byte 175"),
        (good[:50], "is cut short at byte 50"),
        (good + good, "goes on after its array ends at byte 176"),
        (good.replace(b"False", b"Maybe"), f"has a damaged header at byte {good.index(b'False')}"),
        (b"<!DOCTYPE html><html>", "is an HTML page"),
        (b"1,2,3\n", "is not a NumPy array"),
    ]:
        (tmp_path / "a.npy").write_bytes(content)
        assert f"a.npy {message}" in refusal(sources.npy(tmp_path / "a.npy"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_changed_npz_is_read_anew_and_a_damaged_one_refused(tmp_path, save):
    path, array = tmp_path / "a.npz", values((100, 30))
    source = sources.npy(path)
    for factor in (1, 2):
        save(path, x=array * factor)
        assert_same(whole(source)[0]["x"], array * factor)
    assert resumes(source, sources.npy(shutil.copy(path, tmp_path / "copy.npz")))
    save(tmp_path / "other.npz", x=array)
    assert not resumes(source, sources.npy(tmp_path / "other.npz"))
    good = path.read_bytes()
    path.write_bytes(good[:3000] + bytes([good[3000] ^ 1]) + good[3001:])
    assert "a.npz is damaged in x.npy, which starts at byte 55" in refusal(source)
    path.write_bytes(good[:3000])
    assert "a.npz is damaged or cut short: no zip directory ends at byte 3000" in refusal(source)


def test_fetch_and_shards_of_dense_rows_equal_the_matrix(tmp_path):
    np.save(tmp_path / "a.npy", matrix := np.asfortranarray(values((37, 5))))
    check_fetch_and_shards(sources.npy(tmp_path / "a.npy"), "data", matrix)


def test_fetch_and_shards_of_sparse_rows_equal_the_matrix(tmp_path):
    sparse = pytest.importorskip("scipy.sparse")
    matrix = values((37, 20), "f8") * (values((37, 20)) > 100)
    matrix[[0, 5]] = 0
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(matrix))
    np.save(tmp_path / "y.npy", np.arange(37))
    source = sources.npy({"x": tmp_path / "a.npz", "y": tmp_path / "y.npy"})
    check_fetch_and_shards(source, "x", matrix.astype("f4"))


def test_a_sparse_row_is_sorted_and_summed_and_its_damage_named(tmp_path):
    sparse = pytest.importorskip("scipy.sparse")
    path = tmp_path / "a.npz"
    matrix = sparse.csr_matrix(([1, 2, 4, 8], [3, 0, 3, 1], [0, 3, 4]), shape=(2, 5))
    sparse.save_npz(path, matrix, compressed=False)
    assert_same(dense(whole(sources.npy(path))[0]["data"]), matrix.toarray().astype("f4"))
    sparse.save_npz(path, matrix.tocsc())
    assert 'in "csc" format: save matrix.tocsr()' in refusal(sources.npy(path))
    parts = {"format": b"csr", "shape": (2, 5), "data": [1, 2], "indices": [0, 1], "indptr": [0, 1, 2]}
    for name, bad in (("indices", [0, 5]), ("indptr", [0, 1, 3])):
        np.savez(path, **{**parts, name: bad})
        message = read_error(sources.npy(path))
        assert "a.npz, row 1" in message and f"a.npz/{name} is damaged at byte 136" in message


def packed(folder, files):
    """A source whose field "file" has those bytes, none of which may end in a zero."""
    np.save(folder / "files.npy", np.array(files))
    return sources.npy({"file": folder / "files.npy"})


def test_decode_npy_gives_each_files_array(tmp_path):
    arrays = [values((2, 3), ">i2"), np.asfortranarray(values((4, 3, 2))), np.array(1.5), np.zeros((0, 2))]
    source = packed(tmp_path, [npy_bytes(array) for array in arrays])
    plain, _ = whole(source, ops={"file": [ops.decode_npy()]})
    cast, _ = whole(source, ops={"file": [ops.decode_npy(), ops.cast("float64")]})
    for index, array in enumerate(arrays):
        assert_same(plain["file"][index], native(array))
        assert_same(cast["file"][index], array.astype("f8"))


def test_decode_npy_names_what_it_cannot_decode(tmp_path):
    decode = {"file": [ops.decode_npy()]}
    for content, message in [
        (npy_bytes(values(5))[:-4], "is cut short at byte 144"),
        (npy_bytes(np.array([{}])), "is an object array"),
        (npy_bytes(np.array([b"a"])), "holds strings"),
        (npy_bytes(np.ones(1, [("a", "u1")])), "is a structured array"),
    ]:
        assert message in read_error(packed(tmp_path, [content]), ops=decode)
    assert "decode_npy takes a file's bytes" in refusal(packed(tmp_path, [1.5]), ops=decode)
