"""Every source of a table gives the same blocks of rows."""

import pickle

import anndata
import dask.array as da
import h5py
import numpy as np
import pytest
from scipy import sparse

from gpucore.data.inputs import blocks
from gpucore.data.inputs.blocks import as_blocks, is_lazy
from gpucore.data.inputs.tables import stored_table

X = np.random.default_rng(0).poisson(0.3, (103, 17)).astype(np.float32)
X[20:45] = X[:, 3] = 0
FORMATS = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": np.asarray}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 16)
    monkeypatch.setattr(blocks.memory, "PIECE_VALUES", 90)
    monkeypatch.setattr(blocks.files, "PIECE_VALUES", 90)
    monkeypatch.setattr(blocks.files, "_FEW_ROWS", 4)


def assert_reads_x(table):
    assert table.shape == X.shape
    assert np.diff(table.bounds).tolist() == [14, 15, 15, 14, 15, 15, 15]
    for k in [3, *range(len(table))]:
        block = table.read(k)
        assert block.format == "csr"
        assert block.has_canonical_format
        np.testing.assert_array_equal(block.toarray(), X[table.rows(k)])
    for rows in ([50, 2, 2, 102], np.arange(10, 40)):
        np.testing.assert_array_equal(table.take(np.array(rows), 2).toarray(), X[rows])
    shares = [pickle.loads(pickle.dumps(share)) for share in table.shares(3)]
    whole = sparse.vstack([block for share in shares for block in share.stream(2)])
    np.testing.assert_array_equal(whole.toarray(), X)


@pytest.mark.parametrize("convert", [*FORMATS.values(), sparse.coo_array, np.float16])
def test_tables_in_memory(convert):
    assert not is_lazy(convert(X))
    assert_reads_x(as_blocks(convert(X)))


@pytest.mark.parametrize("kind", FORMATS)
def test_backed_files(kind, tmp_path):
    anndata.AnnData(FORMATS[kind](X)).write_h5ad(tmp_path / "x.h5ad", compression="gzip")
    adata = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
    assert is_lazy(adata.X)
    assert_reads_x(as_blocks(adata.X))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("chunks", [(5, 17), (40, 6)])
def test_dask_arrays(kind, chunks):
    array = da.from_array(X, chunks).map_blocks(FORMATS[kind], meta=FORMATS[kind](X[:0]))
    assert is_lazy(array)
    assert_reads_x(as_blocks(array))


def test_a_dask_array_of_unknown_height():
    array = da.from_array(np.vstack([X, X[:9] - 9]), (10, 17))
    assert_reads_x(as_blocks(stored_table(array[array.sum(axis=1) >= 0]).values))


def test_repeated_entries_add_up_and_the_input_stays():
    matrix = sparse.csr_array(([1, 2, 4], [2, 0, 2], [0, 3]), shape=(1, 3))
    assert as_blocks(matrix).read(0).data.tolist() == [2, 5]
    assert matrix.data.tolist() == [1, 2, 4]


def test_a_damaged_file_is_refused(tmp_path):
    anndata.AnnData(sparse.csr_matrix(X)).write_h5ad(tmp_path / "x.h5ad")
    with h5py.File(tmp_path / "x.h5ad", "r+") as file:
        file["X/indices"][0] = 1000
    with pytest.raises(ValueError, match="indices"):
        as_blocks(anndata.read_h5ad(tmp_path / "x.h5ad", backed="r").X).read(0)
