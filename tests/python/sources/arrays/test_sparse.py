import numpy as np
import pytest
from support import in_ring

import stoker
from stoker import ops, sources

DENSE = np.array([[0, 1.5, 0, 2], [0, 0, 0, 0], [3, 0, 4, 0]], "float32")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "rows.svm").write_text("1 2:1.5 4:2\n0\n1 1:3 3:4\n")
    return sources.libsvm(tmp_path / "rows.svm")


@pytest.mark.parametrize("chains", [{}, {"label": [ops.python(float)]}], ids=["native", "python"])
def test_scipy_takes_a_sparse_batch_without_a_copy(source, chains):
    pytest.importorskip("scipy")
    with stoker.Loader(source, chains, batch_size=3) as loader:
        rows = next(iter(loader))["features"]
        assert ("features", "float32", (4,)) in loader.fields
    matrix = rows.to_scipy()
    np.testing.assert_array_equal(matrix.toarray(), DENSE, strict=True)
    assert all(in_ring(part.ctypes.data) for part in (matrix.data, matrix.indices, matrix.indptr))


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
def test_torch_takes_a_sparse_batch_without_a_copy(source):
    pytest.importorskip("torch")
    with stoker.Loader(source, batch_size=3, framework="torch") as loader:
        matrix = next(iter(loader))["features"].to_torch()
        assert loader.fetch([1, 1])["features"].to_torch().to_dense().tolist() == [[0] * 4] * 2
    assert matrix.to_dense().tolist() == DENSE.tolist()
    assert all(
        in_ring(part.data_ptr()) for part in (matrix.values(), matrix.col_indices(), matrix.crow_indices())
    )


def test_native_ops_refuse_a_sparse_field(source):
    with pytest.raises(stoker.SpecError, match=r"cast takes dense values, not sparse float32 \(4,\)"):
        stoker.Loader(source, {"features": [ops.cast("float16")]}, batch_size=3)
