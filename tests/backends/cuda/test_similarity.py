"""Exact weights hold the same bits as those of the `cpu` back end."""

import numpy as np
import pytest
from scipy import sparse

from gpucore.backends.interface import Clusters
from gpucore.data.measures import MEASURES, Pearson, get_measure
from tests import samples

pytestmark = pytest.mark.usefixtures("scratch")

NODES = np.arange(90, dtype=np.int32)
CLUSTERS = Clusters(
    np.concatenate([NODES[1::3], NODES[:2], NODES[20:]]), np.array([0, 30, 32, 102])
)


def assert_same_weights(found, expected):
    u, v = np.repeat(NODES, 90), np.tile(NODES, 90)
    np.testing.assert_array_equal(found.pairs(u, v), expected.pairs(u, v))
    assert found.pairs(u[:0], v[:0]).shape == (0,)
    np.testing.assert_array_equal(
        found.block(NODES[7:], NODES).get(), expected.block(NODES[7:], NODES)
    )
    np.testing.assert_array_equal(
        found.cluster_blocks(CLUSTERS).get(), expected.cluster_blocks(CLUSTERS)
    )


@pytest.mark.parametrize("similarity", MEASURES)
@pytest.mark.parametrize("kind", ["binary", "copies", "outliers"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_correlations(cuda, cpu, similarity, kind, form):
    X = samples.data(kind, 0, 27, 90)
    X[:-3, ::10] *= 0
    columns = cpu.columns(
        form(X), get_measure(similarity)
    )  # on the host, as a worker receives them
    signed = kind == "copies"
    assert_same_weights(
        *(each.correlation(columns, get_measure(similarity, signed), 4) for each in (cuda, cpu))
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_top_samples(cuda, cpu, form):
    X = samples.data("gaps", 0, 2000, 90)
    columns = cpu.columns(form(np.round(X)), get_measure("spearman"))
    found, expected = (
        each.correlation(columns, Pearson(), 4).top_samples(CLUSTERS) for each in (cuda, cpu)
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_given_matrix(cuda, cpu, dtype):
    W = (np.random.default_rng(0).random((180, 90)) ** 30).astype(dtype)[::2]
    assert_same_weights(cuda.given(W), cpu.given(W))
