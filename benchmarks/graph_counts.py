"""How much of a graph's work reaches the host under `cuda`, counted on the simulated device."""

from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.timing import verify
from gpucore import CoreClustering, Graph
from gpucore.backends.cuda import labels
from gpucore.backends.cuda.search import FrontierSearch
from gpucore.backends.interface import METHODS
from gpucore.datasets import fetch_road, make_roads
from tests.softgpu import simulated_gpu

LEVEL = 0.001


def rows(quick: bool) -> list[dict[str, Any]]:
    """Return each count, with the upper limit that is its target."""
    side = 500 if quick else 2000
    roads = Graph.from_edges(*make_roads(side))
    found = list(_labels(f"roads({side}), synthetic", roads, 2000, bytes_too=True))
    try:
        new_york = fetch_road("NY")
    except OSError as error:
        print(f"Not counted: New York. {error}")
    else:
        found += _labels("New York", new_york, 5000, bytes_too=False)
        if not quick:
            found.append(_visits("New York", new_york, 50_000))
    side, size = (150, 5000) if quick else (500, 50_000)
    roads, name = Graph.from_edges(*make_roads(side)), f"roads({side}), synthetic"
    found += [_visits(name, roads, size), _representatives(name, roads, side)]
    return [dict(zip(("measure", "input", "value", "target"), row, strict=True)) for row in found]


def _fit(graph: Graph, size: int, method: str, representative: str | None) -> int:
    """Fit on the simulated device, verify against `cpu`, and return the bytes that came down."""
    model = CoreClustering(
        min_cluster_size=size, min_coherence=LEVEL, method=method, representative=representative
    )
    expected = model.set_params(backend="cpu").fit(graph).to_clustering()
    with simulated_gpu() as machine:
        found = model.set_params(backend="cuda").fit(graph).to_clustering()
        n_bytes = machine.counts.bytes_down
    verify(np.array_equal(found.labels, expected.labels), "cuda finds the labels that cpu finds")
    verify(found.summary().equals(expected.summary()), "cuda describes clusters as cpu does")
    return n_bytes


def _labels(name: str, graph: Graph, size: int, bytes_too: bool) -> Iterator[tuple]:
    for method in METHODS:
        with mock.patch.object(labels, "Walk", wraps=labels.Walk) as walk:
            n_bytes = _fit(graph, size, method, None)
        kept = graph.n_edges if method == "standard" else (graph.weight >= LEVEL).sum()
        case = f"{name}, τ={size:,}, {method}"
        yield (
            "% of kept edges that the host walks",
            case,
            100 * walk.call_args[0][0].size / kept,
            10,
        )
        if bytes_too:
            yield "bytes down a node for labels", case, n_bytes / graph.n_nodes, 7


def _visits(name: str, graph: Graph, size: int) -> tuple:
    """Count the worst search of a whole fit. A node that is carried forward counts as visited."""
    visits, search = [], FrontierSearch.__call__

    def counting(self: Any, sources: np.ndarray) -> Any:
        distances = search(self, sources)
        visits.extend((self.visits.get() / np.diff(self._graph.offsets.get()))[sources >= 0])
        return distances

    with mock.patch.object(FrontierSearch, "__call__", counting):
        _fit(graph, size, "greedy", "center")
    return "visits to a node in one search, at most", f"{name}, τ={size:,}, greedy", max(visits), 6


def _representatives(name: str, graph: Graph, size: int) -> tuple:
    n_bytes = _fit(graph, size, "hybrid", "center") - _fit(graph, size, "hybrid", None)
    return "MB down for representatives", f"{name}, τ={size:,}, hybrid", n_bytes / 1e6, 2
