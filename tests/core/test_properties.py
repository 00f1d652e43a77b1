"""Every back end against the plain oracle."""

import numpy as np
import pytest
from scipy import sparse

from gpucore import CoreClustering, Graph, maximum_spanning_forest, similarity_matrix
from tests import oracle, samples

METHODS = ("hybrid", "standard", "greedy")


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor", "cosine"])
@pytest.mark.parametrize("kind", samples.KINDS)
def test_weights_and_forest_are_bitwise_those_of_the_oracle(
    backend, small_buffers, kind, similarity
):
    for seed in range(2):
        X = samples.data(kind, seed, n=21 + 3 * seed, p=36)
        options = {"similarity": similarity, "signed": bool(seed)}
        W = oracle.weights(X, **options)
        for form in (X, sparse.csr_array(X)):
            np.testing.assert_array_equal(similarity_matrix(form, backend=backend, **options), W)
            found = maximum_spanning_forest(form, backend=backend, **options)
            assert oracle.edge_list(found) == oracle.forest(W)


@pytest.mark.parametrize("kind", samples.KINDS)
def test_clusters_of_data(backend, small_buffers, kind):
    for seed in range(4 if backend == "cpu" else 2):
        X, signed = samples.data(kind, seed), seed % 2 == 1
        W = oracle.weights(X, signed)
        # One level is a weight that occurs, since thresholds are inclusive.
        for size, level in ((2 + seed, 0.0), (5 - seed, oracle.forest(W)[20][2])):
            for method in METHODS:
                options = {"min_cluster_size": size, "min_coherence": level, "method": method}
                model = CoreClustering(signed=signed, backend=backend, **options)
                oracle.assert_matches(model.fit(X), W)


@pytest.mark.parametrize("method", METHODS)
def test_clusters_of_graphs_and_matrices(backend, small_buffers, method):
    for seed in range(24 if backend == "cpu" else 6):
        edges = samples.graph(seed, n_edges=(60, 110, 600)[seed % 3])
        W = oracle.edge_matrix(*edges)
        options = {"min_cluster_size": 2 + seed % 7, "min_coherence": seed % 4 / 4}
        model = CoreClustering(method=method, similarity="precomputed", backend=backend, **options)
        for form in (Graph.from_edges(*edges), W):
            oracle.assert_matches(model.fit(form), W)


def test_forests_of_graphs_and_matrices(backend, small_buffers):
    for seed in range(8):
        edges = samples.graph(seed, n_edges=40 * (seed + 1))
        W = oracle.edge_matrix(*edges)
        for form in (Graph.from_edges(*edges), W):
            found = maximum_spanning_forest(form, similarity="precomputed", backend=backend)
            assert oracle.edge_list(found) == oracle.forest(W)


@pytest.mark.parametrize("kind", ["modules", "copies", "ties", "gaps"])
def test_input_that_spans_many_tiles(backend, kind):
    X = samples.data(kind, 0, n=12, p=1300 if backend == "cpu" else 420)
    W = similarity_matrix(X, backend="cpu")
    assert oracle.edge_list(maximum_spanning_forest(X, backend=backend)) == oracle.forest(W)
    model = CoreClustering(min_cluster_size=9, min_coherence=0.7, method="greedy", backend=backend)
    oracle.assert_matches(model.fit(X), W)


def test_hybrid_finds_all_standard_clusters(backend):
    X = samples.data("modules", 3, p=90)
    found = {}
    for method in ("standard", "hybrid"):
        model = CoreClustering(
            min_cluster_size=4, min_coherence=0.8, method=method, backend=backend
        )
        found[method] = set(map(tuple, model.fit(X).summary()["members"]))
    assert set() < found["standard"] <= found["hybrid"]
