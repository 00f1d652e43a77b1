"""Cross products of codes against NumPy's, and the same bits from every way of keeping them."""

import numpy as np
import pytest
from scipy import sparse

from gpucore.backends import get_backend
from gpucore.backends.cpu import CpuBackend, gram
from gpucore.backends.interface import Clusters
from gpucore.core.forest import stream_forest
from gpucore.data.inputs import blocks
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.blocks import DeviceCsr, as_blocks
from gpucore.data.measures import Pearson
from gpucore.runtime.progress import ignore
from tests import oracle


def make_codes(n=150, p=141):
    rng = np.random.default_rng(0)
    codes = rng.integers(1, 128, (n, p)) * (rng.random((n, p)) < 0.1 + rng.random(p) ** 2)
    codes[:, 1:6:4], codes[:, 6], codes[:, 7] = 0, 127, codes[:, 8]
    return codes.astype(np.uint8)


CODES = make_codes()
G = CODES.T.astype(np.float64) @ CODES
ALL = np.arange(len(G), dtype=np.int32)


def products_of(backend, codes=CODES):
    return backend.cross_products(as_blocks(codes), np.count_nonzero(CODES, axis=0))


def matrix_of(products):
    return products.times(sparse.eye_array(len(products.places), format="csc"))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 37)


@pytest.fixture(params=["matrix", "stored", "cuda"])
def products(request, monkeypatch):
    if request.param == "cuda":
        request.getfixturevalue("cupy")
        return products_of(get_backend("cuda"))
    with monkeypatch.context() as patch:
        patch.setattr(CpuBackend, "wants_matrix", lambda *_: request.param == "matrix")
        return products_of(get_backend("cpu", 2))


def test_products_are_exact(products):
    np.testing.assert_array_equal(matrix_of(products), G)
    np.testing.assert_array_equal(products.totals, CODES.sum(axis=0))
    np.testing.assert_array_equal(products.squares, G.diagonal())
    weights = np.random.default_rng(1).integers(-99, 99, (len(G), 3)) / 64
    weights[::2] = 0
    np.testing.assert_array_equal(products.times(sparse.csr_array(weights)), G @ weights)
    labels = ALL % 4 - 1
    groups = Clusters.of(labels)
    expected = (G * (labels[:, None] == labels)) @ weights[:, :2]
    found = products.within(groups, weights[groups.members, :2].copy())
    np.testing.assert_array_equal(found, expected[groups.members])


@pytest.mark.parametrize("signed", [False, True])
def test_correlations_are_those_of_the_residuals(products, signed, small_buffers):
    n = len(CODES)
    basis = np.linalg.qr(np.column_stack([np.ones(n), np.arange(n), CODES[:, 9]]))[0]
    factors, measure = CODES.T @ basis, Pearson(signed)
    similarity = products.similarity(factors, measure)
    assert ALL[similarity.squares == 0].tolist() == [1, 5, 6, 9]
    nodes = np.flatnonzero(similarity.squares > 0).astype(np.int32)
    expected = np.corrcoef((CODES - basis @ factors.T)[:, nodes].T)
    weights = to_host(similarity.block(nodes, nodes))
    np.testing.assert_allclose(weights, measure.weigh(expected), atol=1e-12)
    assert np.isnan(similarity.pairs(ALL[:1], ALL[5:6]))
    cluster = Clusters(nodes[:2], np.array([0, 2]))
    assert to_host(similarity.cluster_blocks(cluster))[1] == weights[0, 1]

    plain = products_of(get_backend("cpu", 1)).similarity(factors, measure)
    np.testing.assert_array_equal(weights, plain.block(nodes, nodes))
    matrix = np.nan_to_num(plain.block(ALL, ALL))
    forest = stream_forest(similarity, nodes, 0.0, 0, ignore)
    assert oracle.edge_list(forest) == oracle.forest(matrix)


def test_a_processor_without_vnni(monkeypatch):
    monkeypatch.setattr(gram, "vnni_tag", tuple)
    np.testing.assert_array_equal(matrix_of(products_of(get_backend("cpu"))), G)


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_sums_beyond_32_bits(name, request, monkeypatch):
    if name == "cuda":
        request.getfixturevalue("cupy")
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 8192)
    codes = as_blocks(np.full((270_000, 2), 127, np.uint8))
    products = get_backend(name).cross_products(codes, np.full(2, 270_000))
    assert (matrix_of(products) == 270_000 * 127**2).all()


@pytest.mark.parametrize("has_mma", [True, False])
def test_codes_on_the_cuda_device(cupy, has_mma, monkeypatch):
    monkeypatch.setattr("gpucore.backends.cuda.gram.has_sound_tensor_cores", lambda *_: has_mma)
    csr = sparse.csr_array(CODES)
    parts = map(cupy.asarray, (csr.data, csr.indices, csr.indptr))
    for codes in (cupy.asarray(CODES), DeviceCsr(*parts, csr.shape)):
        for name in ("cuda", "cpu"):
            np.testing.assert_array_equal(matrix_of(products_of(get_backend(name), codes)), G)
