"""Shortcuts give SciPy's distances, and change no representative."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

from gpucore import CoreClustering, Graph
from gpucore.backends.cpu import bounds
from gpucore.backends.cpu.shortcuts import ShortcutSearch
from tests import oracle, samples


def ring(n, weights=1.0):
    return np.arange(n), np.roll(np.arange(n), 1), np.broadcast_to(weights, n), n


def wheel(n):
    u, v, weights, _ = ring(n)
    return np.append(u, u), np.append(v, np.full(n, n)), np.append(weights, 0.02 * weights), n + 1


def tree(n):
    rng = np.random.default_rng(0)
    return np.arange(1, n), rng.integers(np.arange(1, n)), rng.random(n - 1), n


def ring_with_chords(n):
    rng = np.random.default_rng(0)
    u, v, _, _ = ring(n)
    ends = np.append([u, v], rng.integers(n, size=(2, 2 * n)), axis=1)
    return *ends, rng.uniform(0.5, 1, 3 * n), n


GRAPHS = {
    "pair": ([0], [1], [0.5], 2),
    "even path": (np.arange(99), np.arange(1, 100), np.full(99, 0.3), 100),
    "ring": ring(61),
    "wheel": wheel(200),
    "tree": tree(300),
    "ring with chords": ring_with_chords(200),
    "tied grid": samples.grid(16, [0.3]),
    "grid": samples.grid(17, [0.2, 0.6, 1]),
    "grid of all magnitudes": samples.grid(17, np.geomspace(1e-25, 1, 50)),
}


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(bounds, "SMALLEST_CONTRACTED", 2)


def representatives(graph, size):
    model = CoreClustering(min_cluster_size=size, min_coherence=0, method="greedy", backend="cpu")
    return model.fit(graph).representatives_.tolist()


@pytest.mark.parametrize("name", GRAPHS)
def test_distances(name):
    graph = Graph.from_edges(*GRAPHS[name])
    lengths = sparse.csr_array((1 / graph.weight, (graph.u, graph.v)), (graph.n_nodes,) * 2)
    lengths = lengths + lengths.T
    search = ShortcutSearch(lengths.indptr.astype("i8"), lengths.indices.astype("i4"), lengths.data)
    found = [search(source).copy() for source in range(graph.n_nodes)]
    expected = csgraph.dijkstra(lengths)[np.ix_(search.order, search.order)]
    np.testing.assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("name", GRAPHS)
def test_representatives(name):
    graph = Graph.from_edges(*GRAPHS[name])
    W = oracle.edge_matrix(*graph.edges, graph.n_nodes)
    assert representatives(graph, graph.n_nodes) == [oracle.representative(W)]


@pytest.mark.parametrize("advantage", [0, *np.geomspace(1e-9, 1e-7, 9)])
def test_near_ties_go_as_they_do_without_shortcuts(monkeypatch, advantage):
    """Each ring's members tie until two of its edges are shortened."""
    u, v, weights, n = ring(40, np.where(np.arange(40) // 2 == 11, 1 + advantage, 1))
    graph = Graph.from_edges(np.append(u, u + n), np.append(v, v + n), np.tile(0.3 * weights, 2))
    found = representatives(graph, n)
    monkeypatch.setattr(bounds, "SMALLEST_CONTRACTED", 1000)
    assert found == representatives(graph, n)
    assert found[0] == oracle.representative(oracle.edge_matrix(u, v, 0.3 * weights, n))
