import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from benchmarks.networks import communities
from gpucore import Graph, MultiscaleClustering, modularity, resistance_bounds
from tests.multiscale import oracle


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr("gpucore.pairwise.reading.MAX_SMALL", 0)
    monkeypatch.setattr("gpucore.pairwise.reading._MAX_DENSITY", 2)


def fit(W, scale=None, **options):
    return MultiscaleClustering(scale=scale, similarity="precomputed", **options).fit(W)


def thinned(kind, n, rng):
    kept = np.triu(rng.random((n, n)) < rng.uniform(2, 8) / n)
    W = oracle.random_graph(kind, n, rng) * (kept | kept.T)
    return W if W.any() else thinned(kind, n, rng)


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_modularity_and_bounds_equal_the_dense_ones(kind, request):
    rng = np.random.default_rng(0)
    graphs = [thinned(kind, rng.integers(2, 60), rng) for _ in range(40)]
    bounds = [resistance_bounds(W) for W in graphs]
    request.getfixturevalue("always_sparse")
    for W, expected in zip(graphs, bounds, strict=True):
        assert resistance_bounds(W) == pytest.approx(expected, rel=1e-9, abs=1e-9)
        labels, r = rng.integers(0, 4, len(W)), rng.normal()
        assert modularity(W, labels, r, 2) == pytest.approx(oracle.modularity(W, labels, r, 2))


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_small_graphs_reach_the_enumerated_optimum(always_sparse, kind):
    rng = np.random.default_rng(0)
    for _ in range(6):
        W, r, gamma = thinned(kind, rng.integers(2, 8), rng), rng.normal(0, 2), rng.uniform(-1, 4)
        for model, at in ((fit(W, r), (r, 1)), (fit(W, gamma, method="rb"), (0, gamma))):
            assert oracle.modularity(W, model.labels_, *at) == pytest.approx(model.modularity_)
            assert model.modularity_ == pytest.approx(oracle.best_modularity(W, *at), abs=1e-12)


def test_no_worse_than_louvain():
    graph = nx.random_geometric_graph(1200, 0.04, seed=0)
    louvain = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0))
    assert fit(nx.to_scipy_sparse_array(graph), 0).modularity_ >= louvain


def test_a_noisy_network_is_not_swallowed_by_its_first_cluster():
    W, truth = communities(30_000, 300_000, 50, mixing=0.6)
    assert fit(W, 0).modularity_ > modularity(W, truth) - 0.01


def test_every_form_unit_and_thread_count_gives_one_result():
    W = communities(800, 4000, 8, mixing=0.5)[0]
    edges = sparse.triu(W).tocoo()
    forms = [
        W.astype(np.int8),
        sparse.coo_matrix(W),
        W.toarray(),
        pd.DataFrame.sparse.from_spmatrix(W),
        Graph.from_edges(edges.row, edges.col, edges.data, 800),
        W * 2.0**-600,
        W + sparse.eye_array(800),
    ]
    expected = fit(W, 0, n_init=2, n_jobs=1).labels_
    for form in forms:
        found = fit(form, 0, n_init=2, n_jobs=3, diagonal="zero").labels_
        np.testing.assert_array_equal(found, expected)


def test_nodes_without_an_edge_join_below_the_lower_bound():
    W = sparse.block_diag([np.ones((3, 3)) - np.eye(3)] * 150 + [np.zeros((150, 150))])
    r_min, r_max = resistance_bounds(W)
    assert [fit(W, r).n_clusters_ for r in (1.01 * r_min, 1e-3, 1.01 * r_max)] == [1, 300, 600]


def test_the_default_finds_communities_among_hubs():
    W, truth = communities(2500, 20_000, 20, mixing=0.3, hubs=True)
    model = fit(W)
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert model.profile_["n_clusters"].iloc[[0, -1]].tolist() == [1, 2500]
    for r in (-2, 0, 30, 1000):
        assert modularity(W, model.labels_at(r), r) > fit(W, r, n_init=1).modularity_ - 0.01


def test_memory_follows_the_edges():
    W = communities(50_000, 200_000, 500, mixing=0.1)[0]
    fit(W[:600, :600], 0)  # compiles
    tracemalloc.start()
    fit(W, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * W.nnz
