"""Labels of a synthetic road graph of US size, and the representative of a New York cluster."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from benchmarks import baselines
from benchmarks.checks import check_graph_fit
from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore import CoreClustering, Graph
from gpucore.backends import get_backend
from gpucore.backends.interface import METHODS, Groups
from gpucore.core.details import graph_centres
from gpucore.datasets import fetch_road, make_modules, make_roads
from gpucore.runtime.progress import ignore


def label(edges: tuple, method: str, size: int, backend: str = "cpu") -> CoreClustering:
    """Go from edge arrays to labels."""
    options = {"min_cluster_size": size, "min_coherence": 0.001, "representative": None}
    return CoreClustering(method=method, backend=backend, **options).fit(Graph.from_edges(*edges))


def run(out: Path, quick: bool) -> None:
    report("road_labels", _labels(*((200, 500) if quick else (4900, 50_000))), out)
    report("representatives", _representatives(1000 if quick else 50_000), out)
    report("whole_fits", list(_whole_fits(quick)), out)


def _whole_fits(quick: bool) -> Iterator[dict]:
    """Time fits that are mostly the search for representatives."""
    side, p = (100, 1000) if quick else (4900, 20_000)
    X, roads = make_modules(100, p).X, Graph.from_edges(*make_roads(side))
    cases = [(f"modules(100, {p:,})", X, size, "auto") for size in (p // 40, p // 10)]
    cases.append((f"roads({side}), synthetic", roads, 200 if quick else 50_000, 0.001))
    for name, data, size, level in cases:
        model = CoreClustering(min_cluster_size=size, min_coherence=level, backend="cpu")
        start = time.process_time()
        timing = measure(partial(model.fit, data), 1 if data is roads else 2, warm=False)
        cores = (time.process_time() - start) / sum(timing.trials)
        is_member = model.labels_[model.representatives_] == np.arange(model.n_clusters_)
        verify(is_member.all(), "each representative is a member")
        row = {"input": name, "τ": size, "clusters": model.n_clusters_, "seconds": timing.best}
        yield row | {"cores_used": cores}


def _labels(side: int, size: int) -> list[dict]:
    edges = make_roads(side)
    peer = measure(partial(baselines.scipy_tree, baselines.negated_matrix(*edges)), 2, False).best
    rows = []
    for method in METHODS:
        timing = measure(partial(label, edges, method, size))
        check_graph_fit(timing.result, Graph.from_edges(*edges))
        code = f"from benchmarks.graphs import *; label(make_roads({side}), {method!r}, {size})"
        rows.append(
            {
                "input": f"roads({side}), synthetic",
                "method": method,
                "clusters": timing.result.n_clusters_,
                "seconds": timing.best,
                "scipy_tree_seconds": peer,
                "speedup": peer / timing.best,
                "peak_gb": peak_gigabytes(code),
                "trials": timing.trials,
            }
        )
    return rows


def _representatives(size: int) -> list[dict]:
    graph, backend = fetch_road("NY"), get_backend("cpu")
    model = label((*graph.edges, graph.n_nodes), "greedy", size)
    lengths = sparse.csr_array((1 / graph.weight, (graph.u, graph.v)), (graph.n_nodes,) * 2)

    def search(cluster: int, members: np.ndarray) -> tuple:
        alone = Groups((model.labels_ == cluster) - np.int32(1), model.coherence_[[cluster]])
        nodes, n_searches = graph_centres(backend, graph, alone, ignore)
        return np.searchsorted(members, nodes), n_searches

    rows = []
    for cluster in range(2):
        members = np.flatnonzero(model.labels_ == cluster).astype(np.int32)
        timing = measure(partial(search, cluster, members))
        (centre,), (n_searches,) = timing.result
        inner = (lengths + lengths.T)[members][:, members]
        rivals = np.argsort(dijkstra(inner, indices=centre))[:500]  # the centre and its nearest
        peer = measure(partial(dijkstra, inner, indices=rivals), 1, warm=False)
        totals = peer.result.sum(axis=1)
        verify(totals[0] <= totals.min() * (1 + 1e-9), "no nearby member is more central")
        rows.append(
            {
                "members": len(members),
                "searches": n_searches,
                "percent_of_all_pairs": 100 * n_searches / len(members),
                "seconds": timing.best,
                "in_scipy_dijkstra_runs": len(rivals) * timing.best / peer.best,
            }
        )
    return rows
