"""An .npz from another writer gives the arrays that NumPy reads from it."""

import io
import zipfile

import numpy as np
import pytest
from support import refusal
from table_support import assert_same, whole

from stoker import sources


def npy_bytes(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def write_zip(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members:
            archive.writestr(name, content if isinstance(content, bytes) else npy_bytes(content))
    return path


def assert_read_as_by_numpy(path, names):
    batch, _ = whole(sources.npy(path))
    assert list(batch) == names
    with np.load(path) as arrays:
        for name in names:
            assert_same(batch[name], arrays[name])
            assert_same(whole(sources.npy({"one": f"{path}/{name}"}))[0]["one"], arrays[name])


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_array_is_known_by_its_bytes_whatever_its_name(tmp_path, compression, caplog):
    names = ["x", "y.npy", "z.NPY", "w.dat", "group/v", ".hidden.npy"]
    arrays = [(name, np.arange(3.0 * size).reshape(3, size)) for size, name in enumerate(names, 1)]
    litter = [("group/", b""), ("__MACOSX/._x.npy", b"litter"), (".DS_Store", b"litter")]
    path = write_zip(tmp_path / "a.npz", arrays + litter, compression)
    assert_read_as_by_numpy(path, [name.removesuffix(".npy") for name in names])
    assert whole(sources.npy(f"{path}/y.npy"))[0]["y"].shape == (3, 2)
    assert not caplog.text


def test_a_member_that_is_no_array_is_left_out_with_a_warning(tmp_path, caplog):
    path = write_zip(tmp_path / "a.npz", [("notes.txt", b"some notes"), ("empty", b""), ("x", np.arange(3))])
    assert_read_as_by_numpy(path, ["x"])
    assert "a.npz/notes.txt is not a NumPy array, so it is left out, with 1 more" in caplog.text
    assert "a.npz/x is not a NumPy array" in refusal(sources.npy(write_zip(path, [("x.npy", b"")])))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_members_with_one_name_numpys_is_read(tmp_path, caplog):
    for names in (["x.npy", "x.npy"], ["x", "x.npy"], ["x.npy", "x"], ["x.npy", "x", "x.npy"]):
        caplog.clear()
        members = [(name, np.full(3, position)) for position, name in enumerate(names)]
        assert_read_as_by_numpy(write_zip(tmp_path / "a.npz", members), ["x"])
        assert 'more than one array named "x"' in caplog.text


def test_a_sparse_matrix_needs_no_endings_either(tmp_path):
    parts = {"format": np.array(b"csr"), "shape": [2, 3], "data": [5], "indices": [2], "indptr": [0, 0, 1]}
    field = whole(sources.npy(write_zip(tmp_path / "a.npz", parts.items())))[0]["data"]
    assert [part.tolist() for part in (field.data, field.indices, field.indptr)] == [[5], [2], [0, 0, 1]]
