import numpy as np
import pytest

from gpucore import CoreClustering, Graph
from gpucore.backends import get_backend
from gpucore.backends.interface import Groups
from gpucore.core.details import dense_centres
from gpucore.core.representatives import find_centres, length_scales
from gpucore.runtime.progress import ignore
from tests import oracle, samples


def centre(W, name):
    """Return the centre of a connected matrix, and the searches that it took."""
    W, backend = np.where(np.eye(len(W)), np.nan, W), get_backend(name)
    scales = length_scales(np.array([oracle.forest(np.nan_to_num(W))[-1][2]]))
    graph = backend.subgraphs.from_blocks(W.ravel(), np.array([0, len(W)]), scales)
    found = find_centres(backend, graph, ignore)
    return found.nodes[0], found.n_searches[0]


def loose(size, seed):
    """Return weights under which all members' totals are alike."""
    W = np.random.default_rng(seed).random((size, size)) ** 6
    return np.minimum(W, W.T)


@pytest.mark.parametrize("weights", [[1.0], [0.25, 0.5, 1.0], np.geomspace(1e-12, 1, 50)])
def test_grids_need_a_small_share_of_the_searches(backend, weights):
    W = oracle.edge_matrix(*samples.grid(20, weights))
    node, n_searches = centre(W, backend)
    assert node == oracle.representative(W)
    assert n_searches < 100


def test_loose_dense_clusters_are_searched_through_indirect_paths(backend):
    for seed in range(6):
        assert centre(loose(30, seed), backend)[0] == oracle.representative(loose(30, seed))


@pytest.mark.parametrize("size", [32, 33, 95, 130])
def test_all_pairs_leave_a_loose_cluster_a_few_searches(backend, size):
    node, n_searches = centre(loose(size, size), backend)
    assert node == oracle.representative(loose(size, size))
    assert n_searches <= 4


@pytest.mark.parametrize("advantage", [0, 3e-10, 3e-8, 3e-6])
def test_float32_never_decides_between_near_ties(backend, advantage):
    # Each node is the last one turned by a step, so all tie until node 29's edges are shortened.
    steps = np.abs(np.subtract.outer(np.arange(64), np.arange(64)))
    W = loose(33, 0)[0][np.minimum(steps, 64 - steps)]
    W[29, :] = W[:, 29] = W[29] * (1 + advantage)
    assert centre(W, backend)[0] == oracle.representative(W) == (29 if advantage > 1e-9 else 0)


def test_clusters_of_any_sizes_are_searched_together(backend, monkeypatch):
    monkeypatch.setattr("gpucore.core.representatives._SQUARE_ENTRIES", 6000)
    monkeypatch.setattr("gpucore.backends.cpu.all_pairs._GRAIN", 1)
    monkeypatch.setattr("gpucore.backends.cuda.bounds._LAUNCH_SUMS", 50_000)
    sizes = [40, 1, 2, 70, 33, 3, 41, 35, 36, 1]
    labels = np.random.default_rng(0).permutation(np.repeat(range(10), sizes)).astype(np.int32)
    W = loose(len(labels), 0)
    found = dense_centres(get_backend(backend, 2).given(W), Groups(labels, np.full(10, 1e-3)))
    groups = [np.flatnonzero(labels == label) for label in range(10)]
    assert found.tolist() == [g[oracle.representative(W[np.ix_(g, g)])] for g in groups]


def test_a_tight_cluster_needs_one_search_or_none(backend):
    W = np.full((80, 80), 0.9)
    assert centre(W, backend) == (0, 1)
    W[7, 50] = W[50, 7] = W[7, 3] = W[3, 7] = 0.95
    assert centre(W, backend) == (7, 0)


def test_every_node_of_a_ring_ties(backend):
    nodes = np.arange(41)
    assert centre(oracle.edge_matrix(nodes, np.roll(nodes, 1), 0.3, 41), backend)[0] == 0


@pytest.mark.parametrize(("advantage", "winner"), [(5e-10, 0), (5e-9, 4)])
def test_totals_within_a_billionth_tie(backend, advantage, winner):
    W = np.full((5, 5), 0.9)
    W[4, :] = W[:, 4] = 0.9 * (1 + advantage)
    assert centre(W, backend)[0] == winner


def test_edges_below_the_level_count(backend):
    # Without its weak spokes this is a path, whose centre is node 3.
    u, v = [0, 1, 2, 3, 4, 5, 0, 0, 0, 0, 0], [1, 2, 3, 4, 5, 6, 2, 3, 4, 5, 6]
    graph = Graph.from_edges(u, v, [1.0] * 6 + [0.8] * 5)
    model = CoreClustering(min_cluster_size=7, min_coherence=0.9, backend=backend).fit(graph)
    assert model.representatives_.tolist() == [0]
    assert model.summary().loc[0, ["coherence", "min_similarity"]].tolist() == [1.0, 0.8]
    np.testing.assert_array_equal(model.variables()["similarity"], [np.nan, 1] + [0.8] * 5)
