"""Sums of unit columns against plain NumPy, and to the bit against the CPU."""

import numpy as np
import pytest
from scipy import sparse

from gpucore import CoreModules
from gpucore.backends import get_backend
from gpucore.backends.interface import Clusters
from gpucore.backends.lanczos import leading_vectors
from gpucore.backends.unit_columns import HeldColumns
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.tables import Table
from gpucore.data.measures import Pearson
from gpucore.data.preparation import prepare
from gpucore.datasets import make_counts

GROUPS = Clusters.of(np.resize([0, 1, -1, 2, 0], 20))


def dataset(form):
    rng = np.random.default_rng(0)
    X = np.maximum(rng.normal(size=(70, 20)), 0)
    X[rng.random(X.shape) < 0.1] = np.nan
    values = X if form == "dense" else sparse.csc_array(X)
    covariates = rng.normal(size=(70, 2)) if form == "adjusted" else None
    return prepare(Table(values), "none", covariates, Pearson())


@pytest.mark.parametrize("form", ["dense", "sparse", "adjusted"])
def test_sums_and_products(backend, form):
    data, weights = dataset(form), np.linspace(-1, 2, len(GROUPS.members))
    Z = data.block(slice(None))
    Z = np.nan_to_num(Z - np.nanmean(Z, axis=0))
    Z /= np.linalg.norm(Z, axis=0)
    sums = sparse.csr_array((weights, *GROUPS), (3, 20)) @ Z.T
    unit = HeldColumns.of(data, get_backend(backend))
    within, profiles = unit.within(GROUPS, weights), unit.profiles(GROUPS, weights)
    np.testing.assert_allclose(within, (sums @ Z)[GROUPS.owners, GROUPS.members], atol=1e-12)
    np.testing.assert_allclose(profiles.vectors, sums, atol=1e-12)
    products = to_host(profiles.products(np.arange(20, dtype=np.int32)))
    np.testing.assert_allclose(products, Z.T @ sums.T, atol=1e-12)
    on_cpu = HeldColumns.of(data, get_backend("cpu")).within(GROUPS, weights)
    np.testing.assert_array_equal(within, on_cpu)


def test_leading_vectors_where_no_component_stands_out():
    rng = np.random.default_rng(0)
    groups, Z = (
        Clusters.of(np.repeat(np.arange(5), [1, 2, 10, 13, 150])),
        rng.normal(size=(40, 176)),
    )
    R = Z.T @ Z * (groups.owners[:, None] == groups.owners)

    def product(some, vector):
        return R[np.ix_(some.members, some.members)] @ vector

    found = leading_vectors(product, groups, rng.random(176))
    for members in np.split(groups.members, groups.offsets[1:-1]):
        expected = np.linalg.eigh(R[np.ix_(members, members)])[1][:, -1]
        assert abs(found[members] @ expected) == pytest.approx(1, abs=1e-12)


def test_counts_on_a_device_stay_there(simulator, cupy):
    X = make_counts(400, 1500, n_batches=1).X.toarray()
    expected, resident = CoreModules(backend="cpu").fit(X), cupy.asarray(X)
    simulator.reset()
    model = CoreModules().fit(resident)
    assert simulator.counts.bytes_down <= 0.5 * X.nbytes
    assert model.variables().equals(expected.variables())
    scores = model.transform(resident[:50])
    assert isinstance(scores, cupy.ndarray)
    np.testing.assert_array_equal(scores.get(), expected.transform(X[:50]))
