"""What is particular to the `rapids` back end; the shared tests cover its results."""

import sys

import numpy as np
import pytest
from scipy import sparse

from gpucore import CoreClustering, Graph, maximum_spanning_forest
from gpucore.backends import BackendUnavailableError, get_backend
from gpucore.backends.interface import ClusterGraph
from gpucore.backends.rapids import library
from gpucore.values.graphs import Edges
from tests import oracle, samples

# Its forest is the first three edges; the fourth closes a triangle.
KITE = Graph.from_edges([0, 1, 2, 0], [1, 2, 3, 2], [0.9, 0.8, 0.7, 0.6])


def count_calls(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def cluster_graph(*matrices):
    """Join the clusters' dense matrices of lengths."""
    joined = sparse.csr_array(sparse.block_diag([sparse.csr_array(m) for m in matrices]))
    offsets = np.cumsum([0, *map(len, matrices)])
    indptr, neighbours = joined.indptr.astype(np.int64), joined.indices.astype(np.int32)
    return ClusterGraph(offsets, indptr, neighbours, joined.data)


def symmetric(lengths):
    return np.triu(lengths, 1) + np.triu(lengths, 1).T


@pytest.mark.parametrize("form", ["data", "matrix", "graph"])
@pytest.mark.parametrize("method", ["hybrid", "standard"])
def test_cugraph_builds_the_forests_and_runs_the_searches(rapids, monkeypatch, form, method):
    trees = count_calls(monkeypatch, rapids.pylibcugraph, "minimum_spanning_tree")
    searches = count_calls(monkeypatch, rapids.pylibcugraph, "sssp")
    X = samples.data("ties", 0, p=60)
    W = oracle.weights(X)
    given = {"data": X, "matrix": W, "graph": Graph.from_edges(*np.nonzero(W), W[W > 0], 60)}[form]
    similarity = "pearson" if form == "data" else "precomputed"
    options = {"min_cluster_size": 3, "min_coherence": 0.5, "similarity": similarity}
    model = CoreClustering(method=method, backend="rapids", **options).fit(given)
    oracle.assert_matches(model, W)
    assert model.backend_ == "rapids"
    assert trees
    assert 0 < len(searches) <= 5 < model.n_clusters_  # no cluster has more than 5 members


def test_a_fit_may_run_on_a_stream_of_the_callers(rapids, cupy):
    X = samples.data("modules", 0)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        model = CoreClustering(min_cluster_size=4, min_coherence=0.5, backend="rapids").fit(X)
        assert cupy.cuda.get_current_stream() is stream
    oracle.assert_matches(model, oracle.weights(X))


def test_repeated_edges_count_once(rapids):
    batches = [KITE.edges, Edges.empty(), KITE.edges.take([0, 0, 3])]
    found = get_backend("rapids").spanning_forest(batches, 9)
    assert oracle.edge_list(found) == [(0, 1, 0.9), (1, 2, 0.8), (2, 3, 0.7)]


@pytest.mark.parametrize(
    ("edges", "fault"),
    [
        ([(0, 1, 1), (1, 2, 2), (0, 2, 4)], "a cycle"),
        ([(0, 1, 1), (1, 2, 2), (1, 2, 2)], "a cycle"),
        ([(0, 1, 1), (1, 2, 2)], "too few edges"),
        ([], "too few edges"),
        ([(0, 1, 1), (1, 2, 2), (1, 3, 3)], "edges that it was not given"),
        ([(0, 1, 1), (1, 2, 2), (2, 3, 0)], "weights that it was not given"),
        ([(0, 1, 1), (1, 2, 2), (2, 3, np.nan)], "weights that it was not given"),
    ],
)
def test_a_wrong_forest_raises(rapids, cupy, monkeypatch, edges, fault):
    u, v, ranks = np.array(edges, np.float64).reshape(-1, 3).T
    ends = np.array([np.append(u, v), np.append(v, u)], np.int32)
    returned = [*map(cupy.asarray, (*ends, np.tile(ranks, 2))), None]
    monkeypatch.setattr(rapids.pylibcugraph, "minimum_spanning_tree", lambda *_: returned)
    with pytest.raises(RuntimeError, match=f'{fault}. Use backend="cuda"'):
        maximum_spanning_forest(KITE, backend="rapids")


def test_extreme_lengths_give_the_bits_of_the_cpu(rapids):
    rng = np.random.default_rng(0)
    spread = symmetric(10 ** rng.uniform(-30, 30, (20, 20)))
    pendant = np.full((150, 150), 1e-30)  # its mean length would make buckets tiny
    pendant[:, -1], pendant[0, -1] = 0, 1.5
    graph = cluster_graph(spread, symmetric(pendant), symmetric(np.full((2, 2), 1e-30)))
    on_cpu, on_gpu = (get_backend(name).search(graph) for name in ("cpu", "rapids"))
    for sources in ([3, 25, 170], [-1, 169, 171], [-1, 20, -1], [-1, 21, -1], [0, -1, 170]):
        sources = np.array(sources, np.int32)
        searched = np.repeat(sources >= 0, np.diff(graph.offsets))
        np.testing.assert_array_equal(on_gpu(sources).get()[searched], on_cpu(sources)[searched])


def test_settled_clusters_leave_the_graph_and_the_last_needs_no_new_one(rapids, monkeypatch):
    builds = count_calls(monkeypatch, rapids.pylibcugraph, "SGGraph")
    search = get_backend("rapids").search(cluster_graph(*[symmetric(np.ones((5, 5)))] * 3))
    for sources in ([0, 5, 10], [1, -1, 11], [2, -1, -1], [3, -1, -1], [4, -1, -1]):
        assert search(np.array(sources, np.int32))[:5].tolist().index(0) == sources[0]
    assert [len(arguments[2]) for arguments in builds] == [60 + 4, 40 + 3, 20 + 2]


def test_too_many_edges_are_refused(rapids, monkeypatch):
    monkeypatch.setattr(library, "MAX_ARCS", 6)
    with pytest.raises(ValueError, match=r'at most 3 edges.*has 4\. Use backend="cuda"'):
        maximum_spanning_forest(KITE, backend="rapids")


@pytest.mark.parametrize("step", ["SGGraph", "minimum_spanning_tree", "sssp"])
@pytest.mark.parametrize(
    "error",
    [
        MemoryError("non-success value returned from cugraph_sssp: CUGRAPH_ALLOC_ERROR"),
        RuntimeError("CUGRAPH_UNKNOWN_ERROR std::bad_alloc: out_of_memory: CUDA error"),
    ],
)
def test_running_out_of_device_memory_says_what_to_do(rapids, monkeypatch, step, error):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr(rapids.pylibcugraph, step, fail)
    path = Graph.from_edges([0, 1, 2], [1, 2, 3], [1, 1, 1])  # its centre takes a search
    with pytest.raises(MemoryError, match=r'GPU has too little free memory.*backend="cpu"'):
        CoreClustering(min_cluster_size=4, min_coherence=0, backend="rapids").fit(path)


@pytest.mark.parametrize("is_old", [False, True])
def test_missing_cugraph_names_the_extra(rapids_standins, monkeypatch, is_old):
    if is_old:
        monkeypatch.delattr(rapids_standins.pylibcugraph, "minimum_spanning_tree")
    else:
        monkeypatch.setitem(sys.modules, "pylibcugraph", None)
    with pytest.raises(BackendUnavailableError, match=r"needs cuGraph.*\[rapids13\]"):
        maximum_spanning_forest(KITE, backend="rapids")


@pytest.mark.parametrize(
    ("status", "advice"), [(35, "No NVIDIA driver.*Install one"), (100, "no GPU. Check nvidia-smi")]
)
def test_no_driver_and_no_gpu_say_what_to_do(rapids, cupy, monkeypatch, status, advice):
    def fail():
        raise cupy.cuda.runtime.CUDARuntimeError(status)

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", fail)
    monkeypatch.setattr(cupy.cuda.runtime, "driverGetVersion", lambda: 0)
    with pytest.raises(BackendUnavailableError, match=advice):
        maximum_spanning_forest(KITE, backend="rapids")
