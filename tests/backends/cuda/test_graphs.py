"""Forests, labels and searches equal those of the `cpu` back end, under any schedule."""

import numpy as np
import pytest
from scipy import sparse

from gpucore import Graph
from gpucore.backends.interface import METHODS, ClusterGraph
from gpucore.types import Edges
from tests import samples

SIZE = 3000
STEPS = np.arange(SIZE - 1)
GRAPHS = {
    "tied grid": samples.grid(50, [1, 2, 3]),
    "scattered": samples.graph(0, SIZE, 2000),
    "rising path": (STEPS, STEPS + 1, STEPS + 1, SIZE),
    "star": (STEPS, np.full(SIZE - 1, SIZE - 1), np.ones(SIZE - 1), SIZE),
    "no edges": (STEPS[:0], STEPS[:0], STEPS[:0], 30),
}


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_batches_from_anywhere_with_repeats(cuda, cpu, cupy, name):
    graph = Graph.from_edges(*GRAPHS[name])
    picks = np.random.default_rng(0).integers(max(graph.n_edges, 1), size=(2, graph.n_edges))
    first, second = map(graph.edges.take, picks)
    mixed = [first, Edges.empty(), Edges(*map(cupy.asarray, second))]
    assert_same(
        cuda.spanning_forest(mixed, graph.n_nodes),
        cpu.spanning_forest([first, second], graph.n_nodes),
    )
    assert_same(cuda.strongest(mixed, 500), cpu.strongest([first, second], 500))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", GRAPHS)
def test_labels(cuda, cpu, monkeypatch, name, method):
    monkeypatch.setattr("gpucore.backends.cuda.labels._GRAIN", 100)  # several host segments
    graph = Graph.from_edges(*GRAPHS[name])
    for size, level in [(2, 0.0), (7, 0.5), (20, 2.0), (9, 3.0), (graph.n_nodes, 0.0), (2, 1e9)]:
        assert_same(cuda.label(graph, method, size, level), cpu.label(graph, method, size, level))


def cluster_graph(parts):
    rng = np.random.default_rng(0)
    blocks = [
        sparse.coo_array((rng.lognormal(0, 2, len(u)), (u, v)), (n, n)) for u, v, _, n in parts
    ]
    whole = sparse.block_diag([block + block.T for block in blocks], format="csr")
    offsets = np.cumsum([0, *(n for *_, n in parts)])
    return ClusterGraph(
        offsets, whole.indptr.astype(np.int64), whole.indices.astype(np.int32), whole.data
    )


@pytest.mark.parametrize("steps", [7, 1 << 13])
@pytest.mark.parametrize(
    "parts",
    [
        [(*np.triu_indices(n, 1), None, n) for n in (45, 2, 70, 45, 3)],
        [samples.grid(60, [1]), samples.grid(3, [1]), GRAPHS["rising path"], GRAPHS["star"]],
    ],
    ids=["dense", "sparse"],
)
def test_distances(cuda, cpu, monkeypatch, parts, steps):
    monkeypatch.setattr("gpucore.backends.cuda.search.STEPS_PER_LAUNCH", steps)
    graph = cluster_graph(parts)
    found, expected = cuda.search(graph), cpu.search(graph)
    for skipped in ([], [0, 2], slice(None), [-1]):
        sources = graph.offsets[1:].astype(np.int32) - 1 - (skipped != [])
        sources[skipped] = -1
        searched = np.repeat(sources >= 0, np.diff(graph.offsets))
        np.testing.assert_array_equal(found(sources)[searched], expected(sources)[searched])
