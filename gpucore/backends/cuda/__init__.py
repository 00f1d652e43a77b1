"""The `cuda` back end: CuPy arrays, and the kernels in `kernels/`."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from gpucore.backends.cpu import CpuBackend
from gpucore.backends.cuda.bounds import CudaBounds
from gpucore.backends.cuda.columns import make_columns
from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.forest import boruvka, download, joined, ordered
from gpucore.backends.cuda.gram import CudaProducts, sum_products
from gpucore.backends.cuda.labels import label_graph
from gpucore.backends.cuda.search import FrontierSearch
from gpucore.backends.cuda.similarity import CudaCorrelation, CudaMatrix
from gpucore.backends.cuda.subgraphs import CudaSubgraphs
from gpucore.backends.cuda.sums import CudaSums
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
    sum_type,
)
from gpucore.data.inputs.blocks import RowBlocks
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import progress
from gpucore.values.graphs import Edges, Graph


class CudaBackend(Backend):
    """Runs on CuPy's current device, or raises `BackendUnavailableError`."""

    name = "cuda"

    def __init__(self, n_threads: int) -> None:
        self.device = Device()
        self.xp, self.n_threads = self.device.xp, n_threads
        self.subgraphs = CudaSubgraphs(self.device)
        self.sums = CudaSums(self.device)

    def running(self) -> AbstractContextManager[None]:
        return self.device.explaining_memory()

    def fetch(self, *arrays: Any) -> list[Any]:
        return self.device.fetch(*arrays)

    def columns(self, values: Any, measure: Measure) -> Columns:
        return make_columns(self.device, values, measure, self.n_threads)

    def correlation(
        self, columns: Columns, measure: Measure, min_overlap: int
    ) -> ColumnCorrelation:
        return CudaCorrelation(self, self.device, columns, measure, min_overlap)

    def wants_matrix(self, n_bytes: int, n_entries: int, n_stored: int) -> bool:
        return n_bytes <= self.device.free_bytes() * 2 // 3

    def stored_products(self, blocks: Iterable[Any], places: Ids) -> Products:
        return CpuBackend(self.n_threads).stored_products(blocks, places)

    def sum_products(self, codes: RowBlocks, places: Ids) -> Sums:
        n, blocks = codes.shape[0], codes.stream(self.n_threads)
        with progress("Products", n) as advance:
            return sum_products(self.device, blocks, places, sum_type(n), advance)

    def products(self, sums: Sums, places: Ids) -> Products:
        return CudaProducts(self, self.device, sums, places)

    def given(self, matrix: Any) -> Similarity:
        return CudaMatrix(self, self.device, matrix)

    def ordered_forest(self, edges: Edges, n_nodes: int) -> Edges:
        """Return the maximum spanning forest of resident edges, resident and in their order.

        There is at least one edge. The stronger come first, and repeats lie side by side. Both
        `spanning_forest` and `label` build their forests here.
        """
        return boruvka(self.device, edges, n_nodes)

    def spanning_forest(self, batches: Sequence[Edges], n_nodes: int) -> Edges:
        edges = ordered(self.device, joined(self.device, batches))
        if not edges.size:
            return Edges.empty()
        return download(self.device, self.ordered_forest(edges, n_nodes))

    def strongest(self, batches: Sequence[Edges], count: int) -> Edges:
        return download(self.device, ordered(self.device, joined(self.device, batches), count))

    def label(self, graph: Graph, method: str, size: int, level: float) -> Groups:
        edges, n_nodes = self.subgraphs.edges(graph), graph.n_nodes
        return label_graph(self.device, edges, n_nodes, method, size, level, self.ordered_forest)

    def search(self, graph: ClusterGraph) -> Search:
        return FrontierSearch(self.device, graph)

    def bounds(self, graph: ClusterGraph) -> Bounds:
        return CudaBounds(self.device, graph)
