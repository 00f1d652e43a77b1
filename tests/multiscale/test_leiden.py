from threading import Event

import networkx as nx
import numpy as np
import pytest

from gpucore import MultiscaleClustering
from gpucore.multiscale.leiden import search
from tests.multiscale import oracle


def solve(W, scale, method="afg", **options):
    return MultiscaleClustering(
        method=method, scale=scale, similarity="precomputed", **options
    ).fit(W)


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_small_graphs_reach_the_enumerated_optimum(kind):
    rng = np.random.default_rng(0)
    for _ in range(20):
        W = oracle.random_graph(kind, rng.integers(2, 9), rng)
        r, gamma = rng.normal(0, 2), rng.uniform(-1, 4)
        for model, at in ((solve(W, r), (r, 1)), (solve(W, gamma, "rb"), (0, gamma))):
            best = oracle.best_modularity(W, *at)
            assert oracle.modularity(W, model.labels_, *at) == pytest.approx(best, abs=1e-12)
            assert model.modularity_ == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_a_search_reports_its_value_and_leaves_no_gainful_move(kind):
    rng = np.random.default_rng(1)
    for seed in range(1, 31):
        n = rng.integers(2, 90)
        B = oracle.modularity_matrix(oracle.random_graph(kind, n, rng), 0, rng.uniform(0, 3))
        gains = (B + B.T) / 2 * (1 - np.eye(n))
        start = rng.integers(0, rng.integers(1, n + 1), n)
        value, labels = search(gains, start, seed, *np.full((2, n, n), np.nan), Event())

        assert value == pytest.approx(gains[labels[:, None] == labels].sum(), abs=1e-13)
        assert value >= gains[start[:, None] == start].sum() - 1e-13
        towards = gains @ np.eye(n + 1)[labels]  # at least one column is an empty cluster
        assert (towards.max(axis=1) <= towards[np.arange(n), labels] + 1e-13).all()
        assert list(dict.fromkeys(labels)) == list(range(labels.max() + 1))


def test_an_optimum_that_no_merging_of_singletons_reaches():
    W = oracle.random_graph("signed", 6, np.random.default_rng(193))
    assert solve(W, -0.82).modularity_ == pytest.approx(oracle.best_modularity(W, -0.82))


def test_karate_club_reaches_its_optimum():
    model = solve(nx.to_numpy_array(nx.karate_club_graph(), weight=None), 0)
    assert (model.n_clusters_, model.modularity_) == (4, pytest.approx(0.4197896121, abs=1e-10))


def test_sparse_clusters_are_connected_and_no_worse_than_louvain():
    graph = nx.random_geometric_graph(400, 0.07, seed=0)
    model = solve(nx.to_scipy_sparse_array(graph), 0)
    for cluster in range(model.n_clusters_):
        assert nx.is_connected(graph.subgraph(np.flatnonzero(model.labels_ == cluster).tolist()))
    louvain = nx.community.louvain_communities(graph, seed=0)
    assert model.modularity_ >= nx.community.modularity(graph, louvain)


@pytest.mark.parametrize(
    ("method", "scale", "best_known"),
    [("afg", 0, 0.36439322), ("afg", 1000, 0.57655457), ("rb", 2.5, 0.47419430)],
)
def test_two_thousand_points_reach_the_best_known_modularity(method, scale, best_known):
    points = oracle.blobs(2000)
    W = oracle.distance_graph(points, keep_diagonal=True)
    model = solve(W / W[0, 0], scale, method, diagonal="zero")
    assert model.modularity_ == pytest.approx(best_known, abs=1e-5)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_two_cliques_whose_weights_cancel(unit):
    halves = np.repeat([0, 1], 4)
    W = unit * (np.where(halves[:, None] == halves, 1, -0.75) - np.eye(8))
    assert W.sum() == pytest.approx(0, abs=1e-12 * unit)
    model = solve(W, 0)
    assert model.modularity_ == pytest.approx(0.5)
    np.testing.assert_array_equal(model.labels_, halves)
    np.testing.assert_array_equal(solve(W, None).labels_, halves)
