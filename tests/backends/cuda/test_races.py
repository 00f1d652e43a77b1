"""Fits in which many threads contend. On a real device they are large enough to fill it."""

import numpy as np
import pytest

from gpucore import CoreClustering, Graph
from tests import samples


def assert_always_as_on_the_cpu(X, scale, **options):
    expected = CoreClustering(backend="cpu", **options).fit(X)
    assert expected.n_clusters_
    for seed in range(1 if scale == 1 else 3):  # a race may show only now and then
        found = CoreClustering(backend="cuda", random_state=seed, **options).fit(X)
        for name in ("labels_", "coherence_", "representatives_"):
            np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
        if expected.forest_ is not None:
            np.testing.assert_array_equal(found.forest_.edges, expected.forest_.edges)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize(
    ("kind", "method", "p"),
    [("modules", "standard", 300), ("copies", "hybrid", 300), ("gaps", "greedy", 60)],
)
def test_races_for_the_list_of_survivors(scale, kind, method, p):
    X = samples.data(kind, 0, 35, p * scale)
    assert_always_as_on_the_cpu(X, scale, min_cluster_size=5, min_coherence=0.6, method=method)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("method", ["standard", "hybrid", "greedy"])
def test_races_among_tied_edges_and_around_hubs(scale, method):
    side = int((1600 * scale) ** 0.5)
    u, v, weight, n_nodes = samples.grid(side, [1, 2, 3])
    spokes = np.arange(3, n_nodes, 4)
    edges = np.append(u, spokes % 3), np.append(v, spokes), np.append(weight, 1 + spokes % 2)
    options = {"min_cluster_size": side, "min_coherence": 1, "method": method}
    assert_always_as_on_the_cpu(Graph.from_edges(*edges, n_nodes), scale, **options)
