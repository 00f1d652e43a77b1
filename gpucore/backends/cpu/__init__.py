"""The `cpu` back end: BLAS tiles and compiled loops on threads."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpucore.backends.cpu.bounds import CpuBounds
from gpucore.backends.cpu.columns import make_columns
from gpucore.backends.cpu.gram import MatrixProducts, sum_products
from gpucore.backends.cpu.labels import kruskal, label_graph
from gpucore.backends.cpu.search import BucketSearch
from gpucore.backends.cpu.similarity import CpuCorrelation, CpuMatrix
from gpucore.backends.cpu.sorting import sort_edges
from gpucore.backends.cpu.stored import StoredProducts
from gpucore.backends.cpu.subgraphs import CpuSubgraphs
from gpucore.backends.cpu.sums import CpuSums
from gpucore.backends.interface import (
    Backend,
    Bounds,
    ClusterGraph,
    ColumnCorrelation,
    Columns,
    Groups,
    Products,
    Search,
    Similarity,
    Sums,
)
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.blocks import RowBlocks
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.memory import free_memory
from gpucore.values.graphs import Edges, Graph

# With fewer stored codes than this allows, multiplying them anew is as quick as filling a matrix.
_ENTRIES_PER_CODE = 24


class CpuBackend(Backend):
    """Runs everywhere, and is the reference for the other back ends."""

    name = "cpu"
    xp = np

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self.subgraphs = CpuSubgraphs(n_threads)
        self.sums = CpuSums(n_threads)

    def columns(self, values: Any, measure: Measure) -> Columns:
        return make_columns(to_host(values), measure, self.n_threads)

    def correlation(
        self, columns: Columns, measure: Measure, min_overlap: int
    ) -> ColumnCorrelation:
        return CpuCorrelation(self, columns, measure, min_overlap)

    def wants_matrix(self, n_bytes: int, n_entries: int, n_stored: int) -> bool:
        return n_bytes <= free_memory() // 2 and n_entries <= _ENTRIES_PER_CODE * n_stored

    def stored_products(self, blocks: Iterable[Any], places: Ids) -> Products:
        return StoredProducts(self, blocks, places)

    def sum_products(self, codes: RowBlocks, places: Ids) -> Sums:
        return sum_products(codes, places, self.n_threads)

    def products(self, sums: Sums, places: Ids) -> Products:
        return MatrixProducts(self, sums, places)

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
