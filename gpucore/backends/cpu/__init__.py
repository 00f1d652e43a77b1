"""The `cpu` back end: BLAS tiles and compiled loops on threads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucore.backends.cpu.bounds import CpuBounds
from gpucore.backends.cpu.columns import make_columns
from gpucore.backends.cpu.labels import kruskal, label_graph
from gpucore.backends.cpu.search import BucketSearch
from gpucore.backends.cpu.similarity import CpuCorrelation, CpuMatrix
from gpucore.backends.cpu.sorting import sort_edges
from gpucore.backends.cpu.subgraphs import CpuSubgraphs
from gpucore.backends.interface import (
    Backend,
    Bounds,
    ClusterGraph,
    Columns,
    Correlation,
    Groups,
    Search,
    Similarity,
)
from gpucore.data.inputs.arrays import to_host
from gpucore.data.measures import Measure
from gpucore.values.graphs import Edges, Graph


class CpuBackend(Backend):
    """Runs everywhere, and is the reference for the other back ends."""

    name = "cpu"
    xp = np

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self.subgraphs = CpuSubgraphs(n_threads)

    def columns(self, values: Any, measure: Measure) -> Columns:
        return make_columns(to_host(values), measure, self.n_threads)

    def correlation(self, columns: Columns, measure: Measure, min_overlap: int) -> Correlation:
        return CpuCorrelation(self, columns, measure, min_overlap)

    def given(self, matrix: Any) -> Similarity:
        return CpuMatrix(self, to_host(matrix))

    def spanning_forest(self, batches: Sequence[Edges], n_nodes: int) -> Edges:
        return kruskal(sort_edges(batches, self.n_threads), n_nodes)

    def strongest(self, batches: Sequence[Edges], count: int) -> Edges:
        return sort_edges(batches, self.n_threads).take(slice(count))

    def label(self, graph: Graph, method: str, size: int, level: float) -> Groups:
        return label_graph(graph, method, size, level, self.n_threads)

    def search(self, graph: ClusterGraph) -> Search:
        return BucketSearch(graph, self.n_threads)

    def bounds(self, graph: ClusterGraph) -> Bounds:
        return CpuBounds(graph, self.n_threads)
