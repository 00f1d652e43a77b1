"""Counts of many cells give one result, wherever they lie and whatever multiplies them."""

from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import CoreClustering, CoreModules, load, save
from gpucore.backends.cpu import CpuBackend
from gpucore.backends.cuda.sources import signatures
from gpucore.backends.interface import Clusters
from gpucore.core.opening import open_source
from gpucore.data.inputs import blocks
from gpucore.exceptions import ParameterError

N_CELLS, N_GENES = 640, 150
BATCH = pd.DataFrame({"batch": np.array(list("abc"))[np.arange(N_CELLS) % 3]})


def make_cells():
    """Three programmes, a weak one under the first, rare genes, a batch effect and empty cells."""
    rng = np.random.default_rng(0)
    factors, logs = (
        rng.normal(size=(N_CELLS, 4)),
        rng.normal(0, 0.7, N_GENES) + np.zeros((N_CELLS, 1)),
    )
    logs[:, :45] += 0.9 * factors[:, np.arange(45) // 15]
    logs[:, 45:53] += 0.7 * factors[:, :1] + 0.5 * factors[:, 3:]
    logs[::3, 60:70] += 1
    logs[:, -20:] -= 6
    counts = rng.poisson(np.exp(logs + rng.normal(0, 0.3, (N_CELLS, 1))))
    counts[[5, 300]] = 0
    return counts.astype(np.float32)


X = make_cells()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 200)
    monkeypatch.setattr("gpucore.modules.scoring.BLOCK_ROWS", 200)


def fitted(data, covariates=None, **options):
    return CoreModules(normalize="counts", **options).fit(data, covariates=covariates)


@cache
def reference(adjusted):
    return fitted(sparse.csr_array(X), BATCH if adjusted else None, backend="cpu")


def assert_same(model, adjusted=False):
    expected = reference(adjusted)
    assert expected.n_clusters_ >= 3
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.forest_.weight, expected.forest_.weight)
    for table in ("summary", "variables"):
        found, wanted = (getattr(each, table)().select_dtypes(float) for each in (model, expected))
        pd.testing.assert_frame_equal(found, wanted, check_exact=True)


def by_columns():
    return mock.patch("gpucore.core.opening.prepare_cells", return_value=None)


@pytest.mark.parametrize("adjusted", [False, True])
def test_products_of_codes_agree_with_whole_columns(adjusted):
    with by_columns():
        expected = fitted(X, BATCH if adjusted else None)
    found = reference(adjusted)
    pd.testing.assert_frame_equal(found.summary(), expected.summary(), rtol=1e-6)
    pd.testing.assert_frame_equal(found.variables(), expected.variables(), rtol=1e-9)
    np.testing.assert_allclose(found.transform(X), expected.transform(X), atol=1e-9)
    assert str(found.preparation_) == str(expected.preparation_)


def test_residuals_agree_with_those_of_whole_columns():
    def residuals():
        source = open_source(X, normalize="counts", covariates=BATCH)
        groups = Clusters.of(reference(True).labels_)
        profiles = source.unit.profiles(groups, np.ones(len(groups.members)))
        data = source.residuals(profiles, np.zeros(N_GENES, np.bool_)).dataset
        left = data.removed.squares[:60] / N_CELLS
        return np.concatenate([data.block(np.arange(60), rows).ravel(), data.leverage(rows), left])

    rows = np.arange(0, N_CELLS - 2, 3)
    found = residuals()
    with by_columns():
        np.testing.assert_allclose(found, residuals(), atol=1e-6)


def test_a_saved_fit_scores_alike(tmp_path):
    save(reference(True), tmp_path / "model.npz")
    found = load(tmp_path / "model.npz").transform(X)
    np.testing.assert_array_equal(found, reference(True).transform(X))
    assert np.flatnonzero(np.isnan(found).any(axis=1)).tolist() == [5, 300]  # the empty cells


def test_clusters_with_groups_agree_with_whole_columns():
    model, donors = CoreClustering(normalize="counts", min_cluster_size=8), np.arange(N_CELLS) % 40
    found = model.fit(X, groups=donors).summary()
    with by_columns():
        pd.testing.assert_frame_equal(found, model.fit(X, groups=donors).summary(), rtol=1e-9)
    assert len(found) >= 3


@pytest.mark.parametrize("adjusted", [False, True])
def test_without_the_matrix_of_products(monkeypatch, adjusted):
    reference(adjusted)
    monkeypatch.setattr(CpuBackend, "wants_matrix", lambda *_: False)
    assert_same(fitted(X.astype(np.uint16), BATCH if adjusted else None, n_jobs=2), adjusted)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_a_backed_file_is_never_loaded(form, tmp_path, monkeypatch):
    anndata = pytest.importorskip("anndata")
    anndata.AnnData(form(X), BATCH.rename(index=str)).write_h5ad(tmp_path / "x.h5ad")
    adata = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
    monkeypatch.setattr("gpucore.data.inputs.tables.in_memory", pytest.fail)
    assert_same(model := fitted(adata, "batch"), adjusted=True)
    np.testing.assert_allclose(model.transform(adata), reference(True).transform(X), atol=1e-12)


def test_a_dask_array_on_two_workers():
    array = pytest.importorskip("dask.array").from_array(X, (90, N_GENES))
    from tests.backends.test_dask import local_client

    with local_client() as client:
        assert_same(model := fitted(array, BATCH, client=client), adjusted=True)
        scores = model.transform(array, BATCH)
    np.testing.assert_allclose(scores, reference(True).transform(X), atol=1e-12)
    np.testing.assert_array_equal(model.transform(array, BATCH), scores)  # the client has closed


@pytest.mark.parametrize(
    ("form", "adjusted"), [("host", False), ("dense", True), ("sparse", False)]
)
def test_cuda(cupy, form, adjusted):
    data = cupy.asarray(X) if form == "dense" else X
    if form == "sparse":
        from cupyx.scipy.sparse import csr_matrix

        data = csr_matrix(sparse.csr_matrix(X))
    model = fitted(data, BATCH if adjusted else None, backend="cuda" if form == "host" else "auto")
    assert model.backend_ == "cuda"
    assert_same(model, adjusted)
    if form != "host":
        scores = model.transform(data).get()
        np.testing.assert_allclose(scores, reference(adjusted).transform(X), atol=1e-12)


def test_real_cells_reach_every_kernel_of_the_products(simulator, data_dir):
    kang = pytest.importorskip("anndata").read_h5ad(data_dir / "cells" / "kang.h5ad").X[::20]
    counts = kang[:, np.argsort(np.ravel(kang.sum(axis=0)))[-1500::5]]
    found, expected = (fitted(counts, backend=name) for name in ("cuda", "cpu"))
    assert found.variables().equals(expected.variables())
    assert found.n_clusters_ > 1
    assert set(signatures("gram")) - set(simulator.launched) == {"add_products_plain"}


@pytest.mark.parametrize(("value", "message"), [(-1, "negative"), (np.inf, "infinite")])
def test_one_bad_value_is_named(value, message):
    data = X.copy()
    data[401, 77] = value
    with pytest.raises(ParameterError, match=f"77.*{message}"):
        fitted(sparse.csr_array(data))


def test_cells_with_gaps_take_whole_columns():
    data = X.copy()
    data[401, 77] = np.nan
    np.testing.assert_array_equal(fitted(data).labels_[:45], reference(False).labels_[:45])
