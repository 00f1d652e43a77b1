"""Workers share the rows of a table, on clusters that listen on loopback only."""

import anndata
import dask.array as da
import numpy as np
import pytest
from scipy import sparse

from gpucore.backends import get_backend
from gpucore.backends.dask import DistributedBackend
from gpucore.data.inputs import blocks
from gpucore.data.inputs.blocks import as_blocks
from tests.backends.test_dask import local_client
from tests.backends.test_products import CODES, G, matrix_of, products_of


@pytest.fixture(scope="module")
def client():
    with local_client(processes=True) as client:
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 37)


@pytest.fixture(params=["memory", "csr", "csc", "lazy", "persisted"])
def codes(request, client, tmp_path):
    if request.param in ("csr", "csc"):
        matrix = sparse.csr_matrix(CODES).asformat(request.param)
        anndata.AnnData(matrix).write_h5ad(tmp_path / "x.h5ad")
        adata = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
        yield adata.X
    elif request.param == "memory":
        yield CODES
    else:
        array = da.from_array(CODES, (50, 100)).map_blocks(lambda chunk: chunk + 0)
        yield client.persist(array) if request.param == "persisted" else array


def test_workers_give_the_sums_of_one_machine(client, codes):
    backend = DistributedBackend(get_backend("cpu"), client, "auto")
    products = products_of(backend, codes)
    np.testing.assert_array_equal(matrix_of(products), G)
    np.testing.assert_array_equal(products.totals, CODES.sum(axis=0))
    depths = backend.over_blocks(lambda block, rows: block.sum(axis=1), as_blocks(codes))
    np.testing.assert_array_equal(np.concatenate(list(depths)), CODES.sum(axis=1))
