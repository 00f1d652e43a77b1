"""What a back end supplies. Control logic lives in `gpucore.core` and is written once.

Arguments and results are NumPy arrays unless a docstring says *resident*, which means the back
end's own array type. Ids are int32, offsets int64 and weights float64. Given equal arguments,
every back end returns equal bits.

The *total order* of edges is: heavier first, then lower `u`, then lower `v`, with `u < v`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.interface.paths import Bounds, ClusterGraph, Search, Subgraphs
from gpucore.backends.interface.products import (
    Products,
    ResidualCorrelation,
    Residuals,
    Sums,
    sum_type,
)
from gpucore.backends.interface.similarity import (
    NO_NODE,
    ColumnCorrelation,
    Columns,
    ColumnSums,
    Correlation,
    Similarity,
    Sweep,
    Task,
    block_corners,
)
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.blocks import BlockFunction, RowBlocks, host_block
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids, Integers
from gpucore.values.graphs import Edges, Graph
from gpucore.values.members import Clusters, only

__all__ = [
    "METHODS",
    "NO_NODE",
    "Backend",
    "Bounds",
    "ClusterGraph",
    "Clusters",
    "ColumnCorrelation",
    "ColumnSums",
    "Columns",
    "Correlation",
    "Groups",
    "Products",
    "ResidualCorrelation",
    "Residuals",
    "Search",
    "Similarity",
    "Subgraphs",
    "Sums",
    "Sweep",
    "Task",
    "block_corners",
    "sum_type",
]

METHODS = ("hybrid", "standard", "greedy")


class Groups(NamedTuple):
    """Clusters numbered by their lowest member, with -1 for other nodes."""

    labels: Ids
    coherence: Floats

    def only(self, kept: Integers) -> "Groups":
        """Number the `kept` groups in the order given, and drop the others."""
        return Groups(only(self.labels, kept), self.coherence[kept])


class Backend(ABC):
    """The heavy steps, on one kind of hardware."""

    name: str
    xp: Any  # numpy or cupy
    n_threads: int  # for the work that stays on the host
    subgraphs: Subgraphs
    sums: ColumnSums

    def running(self) -> AbstractContextManager[None]:
        """Enclose all work on this back end, so that it can explain its own failures."""
        return nullcontext()

    def fetch(self, *arrays: Any) -> list[Any]:
        """Bring resident arrays to the host. A device is waited for once, not once for each."""
        return [to_host(array) for array in arrays]

    @abstractmethod
    def columns(self, values: Any, measure: Measure) -> Columns:
        """Transform the columns of `Table.values`, which if sparse is canonical CSC."""

    @abstractmethod
    def correlation(
        self, columns: Columns, measure: Measure, min_overlap: int
    ) -> ColumnCorrelation:
        """Weigh pairs of columns. The columns are resident or on the host."""

    def over_blocks(self, function: BlockFunction, blocks: RowBlocks) -> Iterator[Any]:
        """Yield `function(block, rows)` for each block in order. The function is picklable."""
        return blocks.map(function).stream(self.n_threads)

    def cross_products(self, codes: RowBlocks, n_stored: Integers) -> Products:
        """Sum the products of uint8 codes in one pass over their blocks.

        `n_stored` is about how many codes of each column are not 0, and 0 only if none are. It
        changes no result. Where a matrix would not fit or not pay, the codes are kept instead.
        """
        ranks = np.argsort(np.argsort(-n_stored.astype(np.int64), kind="stable"))
        places = np.minimum(ranks, np.count_nonzero(n_stored)).astype(np.int32)  # empty ones share
        n_entries = (int(places.max()) + 1) ** 2
        n_bytes = n_entries * np.dtype(sum_type(codes.shape[0])).itemsize
        if self.wants_matrix(n_bytes, n_entries, int(n_stored.sum())):
            return self.products(self.sum_products(codes, places), places)
        return self.stored_products(self.over_blocks(host_block, codes), places)

    @abstractmethod
    def wants_matrix(self, n_bytes: int, n_entries: int, n_stored: int) -> bool:
        """Tell whether to hold a matrix of this size in place of `n_stored` codes."""

    @abstractmethod
    def stored_products(self, blocks: Iterable[Any], places: Ids) -> Products:
        """Keep host blocks of codes, and multiply them when asked."""

    @abstractmethod
    def sum_products(self, codes: RowBlocks, places: Ids) -> Sums:
        """Sum over all blocks. The fuller a column is, the earlier its place."""

    @abstractmethod
    def products(self, sums: Sums, places: Ids) -> Products:
        """Take over sums, which are resident or on the host."""

    @abstractmethod
    def given(self, matrix: Any) -> Similarity:
        """Read weights from a checked, dense, square matrix, resident or on the host.

        The larger of an entry and its mirror counts. They differ by at most
        `inputs.square.ASYMMETRY` of the largest entry off the diagonal.
        """

    @abstractmethod
    def spanning_forest(self, batches: Sequence[Edges], n_nodes: int) -> Edges:
        """Return the maximum spanning forest, in the total order.

        Batches are resident or on the host, may be empty, and may repeat an edge.
        """

    @abstractmethod
    def strongest(self, batches: Sequence[Edges], count: int) -> Edges:
        """Return the first `count` edges in the total order, from batches as above."""

    @abstractmethod
    def label(self, graph: Graph, method: str, size: int, level: float) -> Groups:
        """Find the clusters of a sparse graph, with τ = `size` <= n_nodes and ξ = `level`."""

    @abstractmethod
    def search(self, graph: ClusterGraph) -> Search:
        """Prepare shortest-path searches that run in all clusters at once."""

    @abstractmethod
    def bounds(self, graph: ClusterGraph) -> Bounds:
        """Bound every node's total before any search, and choose the first sources."""
