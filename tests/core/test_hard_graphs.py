"""Graphs and matrices that have broken other libraries."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from gpucore import CoreClustering, Graph, maximum_spanning_forest, similarity_matrix
from tests import oracle, samples

METHODS = ("hybrid", "standard", "greedy")


def forest(X, backend):
    return maximum_spanning_forest(X, similarity="precomputed", backend=backend)


def fit(X, backend, size, level, **options):
    options = {"similarity": "precomputed", "backend": backend, **options}
    return CoreClustering(min_cluster_size=size, min_coherence=level, **options).fit(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_asymmetry_is_accepted_and_the_larger_value_counts(backend, small_buffers, dtype):
    rng = np.random.default_rng(0)
    W = np.round(oracle.weights(samples.data("modules", 0)), 1) + 0.1
    W = (W + 4e-7 * rng.random(W.shape)).astype(dtype)
    assert oracle.edge_list(forest(W, backend)) == oracle.forest(np.maximum(W, W.T))


def test_real_asymmetry_is_an_error_however_large_the_diagonal(backend):
    W = np.full((300, 300), 0.5) + 1e9 * np.eye(300)
    W[7, 290] = 0.51
    with pytest.raises(ValueError, match=r"not symmetric: between 7 and 290 .* 0\.51"):
        forest(W, backend)


def test_a_repeated_edge_keeps_its_weight(backend):
    for weight in (0.4, 4):
        entries = [weight] * 2, ([0, 0], [1, 1])
        unsummed = sparse.csr_array((entries[0], [1, 1], [0, 2, 2]), (2, 2))
        graph = Graph.from_edges([0, 1], [1, 0], entries[0])
        for form in (graph, sparse.coo_array(entries, (2, 2)), unsummed):
            assert oracle.edge_list(forest(form, backend)) == [(0, 1, weight)]


@pytest.mark.parametrize("method", METHODS)
def test_no_edges_are_invented(backend, method):
    triangles = Graph.from_edges([0, 1, 2, 3, 4, 5], [1, 2, 0, 4, 5, 3], [1] * 6, 7)
    assert oracle.edge_list(forest(triangles, backend)) == [
        (0, 1, 1), (0, 2, 1), (3, 4, 1), (3, 5, 1),
    ]  # fmt: skip
    model = fit(triangles, backend, 3, 0, method=method)
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert model.variables()["reason"].tolist() == [""] * 6 + ["too weak"]
    for empty in (Graph.from_edges([], [], [], 5), np.zeros((5, 5)), sparse.csr_array((5, 5))):
        assert forest(empty, backend).n_edges == 0
        assert fit(empty, backend, 2, "paper", method=method).labels_.tolist() == [-1] * 5


def test_a_grid_with_three_weights_has_the_one_tree_of_the_total_order(backend):
    u, v, weight, n = samples.grid(400 if backend == "cpu" else 60, [1.0, 2.0, 3.0])
    order = np.lexsort((v, u, -weight))
    ranks = sparse.coo_array((np.arange(1.0, len(u) + 1), (u[order], v[order])), (n, n))
    chosen = order[np.sort(minimum_spanning_tree(ranks).data).astype(int) - 1]
    found = forest(Graph.from_edges(v, u, weight), backend)
    np.testing.assert_array_equal(found.edges, [u[chosen], v[chosen], weight[chosen]])


@pytest.mark.parametrize("method", METHODS)
def test_every_form_of_one_problem_gives_the_same_result(backend, method):
    X = samples.data("copies", 0)
    W = similarity_matrix(X, backend=backend)
    narrow, wide = sparse.csr_array(W), sparse.csr_matrix(W)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    frozen = np.asfortranarray(W)
    frozen.flags.writeable = False
    expected = fit(X, backend, 4, 0.3, method=method, similarity="pearson")
    assert expected.n_clusters_ > 1
    for form in (W, frozen, narrow, wide, sparse.triu(W), Graph.from_edges(*sparse.find(W))):
        model = fit(form, backend, 4, 0.3, method=method)
        assert model.summary().equals(expected.summary()[model.summary().columns])
        assert model.variables()["reason"].equals(expected.variables()["reason"])


def test_a_long_rising_path_and_a_star(backend):
    n = 1_000_000 if backend == "cpu" else 4000
    nodes, rising = np.arange(n - 1), np.linspace(0.5, 1, n - 1)
    path, star = (
        Graph.from_edges(nodes, nodes + 1, rising),
        Graph.from_edges(0 * nodes, nodes + 1, rising),
    )
    for graph in (path, star):
        assert forest(graph, backend).v.tolist() == list(range(n - 1, 0, -1))
        model = fit(graph, backend, 100, 0, method="standard")
        assert model.n_clusters_ == 1
        assert model.coherence_[0] == rising[-198]
    assert model.representatives_.tolist() == [0]
    labels = fit(path, backend, n // 20, 0, method="greedy").labels_
    np.testing.assert_array_equal(labels, np.arange(n)[::-1] // (n // 20))


@pytest.mark.parametrize("scale", [1e-320, 1e-150, 1e300])
def test_weights_of_any_magnitude(backend, scale):
    u, v, weight, n = samples.graph(1)
    expected = fit(Graph.from_edges(u, v, weight, n), "cpu", 5, 0)
    weight = np.ldexp(weight, np.frexp(scale)[1])
    for form in (Graph.from_edges(u, v, weight, n), oracle.edge_matrix(u, v, weight, n)):
        model = fit(form, backend, 5, 0)
        assert model.labels_.tolist() == expected.labels_.tolist()
        assert model.representatives_.tolist() == expected.representatives_.tolist()
