"""Forests, labels and searches equal those of the `cpu` back end, under any schedule."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

from benchmarks import graph_counts
from gpucore import CoreClustering, Graph
from gpucore.backends.cuda import labels
from gpucore.backends.interface import METHODS, ClusterGraph
from gpucore.values.graphs import Edges
from tests import oracle, samples

SIZE = 3000


def path(n):
    return np.arange(n - 1), np.arange(1, n), np.arange(1, n), n


def star(n):
    return np.arange(n - 1), np.full(n - 1, n - 1), np.ones(n - 1), n


GRAPHS = {
    "tied grid": lambda n: samples.grid(int(n**0.5), [1, 2, 3]),
    "scattered": lambda n: samples.graph(0, n, 2 * n // 3),
    "rising path": path,
    "star": star,
    "no edges": lambda n: ([], [], [], 30),
}


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_batches_from_anywhere_with_repeats(cuda, cpu, cupy, scale, name):
    graph = Graph.from_edges(*GRAPHS[name](SIZE * scale))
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
def test_labels(cuda, cpu, monkeypatch, scale, name, method):
    monkeypatch.setattr(labels, "SMALLEST_CHUNK", 1)
    graph = Graph.from_edges(*GRAPHS[name](SIZE * scale))
    for size, level in [(2, 0.0), (7, 0.5), (20, 2.0), (9, 3.0), (graph.n_nodes, 0.0), (2, 1e9)]:
        assert_same(cuda.label(graph, method, size, level), cpu.label(graph, method, size, level))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("backend", ["cuda", "rapids"], indirect=True)
@pytest.mark.parametrize("method", METHODS)
def test_contraction_changes_no_cluster_wherever_chunks_end(backend, monkeypatch, method):
    """Odd seeds tie most weights, so borders fall inside ties, and groups freeze inside chunks."""
    monkeypatch.setattr(labels, "SMALLEST_CHUNK", 1)
    for seed in range(24):
        rng = np.random.default_rng(seed)
        monkeypatch.setattr(labels, "CHUNKS", [1, 2, 3, 7, 16, 200][seed // 2 % 6])
        edges = samples.graph(seed, 60, rng.integers(40, 200))
        options = {"min_cluster_size": rng.integers(2, 16), "min_coherence": rng.choice([0, 0.5])}
        model = CoreClustering(method=method, backend=backend, **options)
        oracle.assert_matches(model.fit(Graph.from_edges(*edges)), oracle.edge_matrix(*edges))


@pytest.mark.parametrize(("size", "walked"), [(4, [(0, 1), (1, 2), (2, 3)]), (7, [(0, 1)])])
def test_the_host_walks_one_edge_between_groups_that_are_still_small(
    cuda, monkeypatch, size, walked
):
    # Four triangles in a row, joined in pairs and then in the middle, each time by two edges.
    inside = [(k + a, k + b, 9) for k in (0, 3, 6, 9) for a, b in [(0, 1), (0, 2), (1, 2)]]
    between = [(k + a, k + 3 + a, w) for k, w in [(0, 5), (3, 1), (6, 5)] for a in (1, 2)]
    monkeypatch.setattr(labels, "SMALLEST_CHUNK", 1)
    monkeypatch.setattr(labels, "CHUNKS", 9)
    with mock.patch.object(labels, "Walk") as walk:
        walk.return_value.groups.return_value.labels = np.zeros(12, np.int32)
        cuda.label(Graph.from_edges(*np.transpose(inside + between)), "greedy", size, 0.0)
    edges, n_groups, *_, sets = walk.call_args[0]
    assert sorted(zip(edges.u, edges.v, strict=True)) == walked
    assert (-sets).tolist() == [12 // n_groups] * n_groups


@pytest.mark.parametrize("method", METHODS)
def test_large_groups_that_many_threads_count_at_once(cuda, cpu, monkeypatch, scale, method):
    monkeypatch.setattr(labels, "SMALLEST_CHUNK", 1)
    graph = Graph.from_edges(*samples.grid(int((10_000 * scale) ** 0.5), np.arange(1, 40)))
    for size in (graph.n_nodes // 300, graph.n_nodes // 10):
        assert_same(cuda.label(graph, method, size, 3.0), cpu.label(graph, method, size, 3.0))


@pytest.mark.usefixtures("simulator", "data_dir")
def test_little_of_a_road_graph_reaches_the_host():
    rows = graph_counts.rows(quick=True)
    assert len({row["measure"] for row in rows}) == 4
    assert [row for row in rows if not 0 < row["value"] <= row["target"]] == []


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
        [samples.grid(60, [1]), samples.grid(3, [1]), path(SIZE), star(SIZE)],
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
        np.testing.assert_array_equal(found(sources).get()[searched], expected(sources)[searched])


def test_distances_where_many_threads_meet(cuda, cpu, scale):
    side, n = int(30 * scale**0.5), int(40 * scale**0.5)
    graph = cluster_graph([samples.grid(side, [1]), (*np.triu_indices(n, 1), None, n)] * 3)
    sources = graph.offsets[:-1].astype(np.int32) + 7
    np.testing.assert_array_equal(cuda.search(graph)(sources).get(), cpu.search(graph)(sources))
