import numpy as np
import pytest

from gpucore import CoreClustering, Graph
from gpucore.backends import get_backend
from gpucore.core import subgraphs
from gpucore.core.representatives import find_centres
from gpucore.runtime.progress import ignore
from tests import oracle, samples


def centre(W, backend):
    """Return the centre of a connected matrix, and the searches that it took."""
    W = np.where(np.eye(len(W)), np.nan, W)
    coherence = np.array([oracle.forest(np.nan_to_num(W))[-1][2]])
    graph = subgraphs.from_blocks(W.ravel(), np.array([0, len(W)]), coherence, 1)
    found = find_centres(get_backend(backend), graph, ignore)
    return found.nodes[0], found.n_searches[0]


@pytest.mark.parametrize("weights", [[1.0], [0.25, 0.5, 1.0], np.geomspace(1e-12, 1, 50)])
def test_grids_need_a_small_share_of_the_searches(backend, weights):
    W = oracle.edge_matrix(*samples.grid(20, weights))
    node, n_searches = centre(W, backend)
    assert node == oracle.representative(W)
    assert n_searches < 100


def test_loose_dense_clusters_are_searched_through_indirect_paths(backend):
    for seed in range(6):
        W = np.random.default_rng(seed).random((50, 50)) ** 6
        W = np.minimum(W, W.T)
        assert centre(W, backend)[0] == oracle.representative(W)


def test_a_tight_cluster_needs_one_search(backend):
    assert centre(np.ones((80, 80)), backend) == (0, 1)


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
