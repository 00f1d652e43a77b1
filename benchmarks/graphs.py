"""Labels of a synthetic road graph of US size, and the representative of a New York cluster."""

import time
from collections.abc import Callable, Iterator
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


def label(
    edges: tuple, method: str, size: int, backend: str = "cpu", representative: str | None = None
) -> CoreClustering:
    """Go from edge arrays to labels."""
    options = {"min_cluster_size": size, "min_coherence": 0.001, "representative": representative}
    return CoreClustering(method=method, backend=backend, **options).fit(Graph.from_edges(*edges))


def run(out: Path, quick: bool) -> None:
    side, size = (200, 1000) if quick else (4900, 50_000)
    report("road_labels", _labels(side, size), out)
    report("representatives", _representatives(1000 if quick else 50_000), out)
    report("whole_fits", [*_fits_of_data(1000 if quick else 20_000), _road_fit(side, size)], out)


def _fits_of_data(p: int) -> Iterator[dict]:
    """Time fits that are mostly the search for representatives."""
    X = make_modules(100, p).X
    for size in (p // 40, p // 10):
        model = CoreClustering(min_cluster_size=size, backend="cpu")
        yield {"input": f"modules(100, {p:,})", **_whole_fit(partial(model.fit, X))}


def _road_fit(side: int, size: int) -> dict:
    fit = partial(label, make_roads(side), "hybrid", size)
    labels, row = measure(fit), _whole_fit(partial(fit, representative="center"))
    ratio = row["seconds"] / labels.best
    return {"input": f"roads({side}), synthetic", **row, "multiple_of_labels": ratio}


def _whole_fit(fit: Callable[[], CoreClustering]) -> dict:
    start = time.process_time()
    timing = measure(fit, 2, warm=False)
    cores, model = (time.process_time() - start) / sum(timing.trials), timing.result
    is_member = model.labels_[model.representatives_] == np.arange(model.n_clusters_)
    verify(is_member.all(), "each representative is a member")
    return {
        "τ": model.min_cluster_size_,
        "clusters": model.n_clusters_,
        "seconds": timing.best,
        "cores_used": cores,
    }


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

    def search(cluster: int, members: np.ndarray) -> np.ndarray:
        alone = Groups((model.labels_ == cluster) - np.int32(1), model.coherence_[[cluster]])
        return np.searchsorted(members, graph_centres(backend, graph, alone, ignore))

    rows = []
    for cluster in range(2):
        members = np.flatnonzero(model.labels_ == cluster).astype(np.int32)
        timing = measure(partial(search, cluster, members))
        (centre,) = timing.result
        inner = (lengths + lengths.T)[members][:, members]
        rivals = np.argsort(dijkstra(inner, indices=centre))[:500]  # the centre and its nearest
        peer = measure(partial(dijkstra, inner, indices=rivals), 1, warm=False)
        totals = peer.result.sum(axis=1)
        verify(totals[0] <= totals.min() * (1 + 1e-9), "no nearby member is more central")
        rows.append(
            {
                "members": len(members),
                "seconds": timing.best,
                "in_scipy_dijkstra_runs": len(rivals) * timing.best / peer.best,
            }
        )
    return rows
