"""The edges inside clusters, and the searches along them that find each cluster's centre."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.values.graphs import Edges, Graph
from gpucore.values.members import Clusters


class ClusterGraph(NamedTuple):
    """The edges inside some clusters, each in both directions, as one CSR matrix.

    Nodes are positions in `Clusters.members`. Every cluster is connected and no edge is repeated.
    All but `offsets` are resident.
    """

    offsets: Offsets  # of each cluster's nodes
    indptr: Any  # int64
    neighbours: Any  # int32
    lengths: Any  # float64; positive; no path's sum overflows


# Takes one source node per cluster, or -1 to skip the cluster, and returns each node's distance
# from its cluster's source, resident. The result is undefined in skipped clusters, and may be
# overwritten by the next call. A path's lengths are added in order from the source.
Search = Callable[[Ids], Any]


class Subgraphs(ABC):
    """The edges inside clusters. An edge of weight w in cluster c is `scales[c]` / w long."""

    @abstractmethod
    def batch_nodes(self) -> int:
        """Return how many nodes one `ClusterGraph` should hold, to keep the hardware busy."""

    @abstractmethod
    def edges(self, graph: Graph) -> Edges:
        """Return a graph's edges, resident."""

    @abstractmethod
    def survey(self, graph: Graph, labels: Any, count: int, level: float) -> tuple[Any, Floats]:
        """Return which nodes have an edge of `level` or more, and each cluster's lightest edge.

        The labels of the `count` clusters and the first result are resident.
        """

    @abstractmethod
    def from_graph(self, graph: Graph, clusters: Clusters, scales: Floats) -> ClusterGraph:
        """Keep the edges whose ends share one of the clusters."""

    @abstractmethod
    def lowest(self, blocks: Any, offsets: Offsets) -> Floats:
        """Return the lowest weight in each of `Similarity.cluster_blocks`, skipping NaN."""

    @abstractmethod
    def from_blocks(self, blocks: Any, offsets: Offsets, scales: Floats) -> ClusterGraph:
        """Keep the positive entries of `Similarity.cluster_blocks`."""


class Bounds(ABC):
    """A lower bound on each node's total distance in a `ClusterGraph`, and the totals found.

    `gpucore.core.representatives` explains the bounds. A total is the defined sum S of a search's
    distances. Bounds may differ between back ends: they decide where to search, never who wins.
    """

    TIE = 1 + 1e-9  # totals within this factor of the lowest tie, and the lowest index wins
    REGIONS = 32
    SAFE = 1 - 2e-10  # keeps a bound below the total despite float64 rounding
    SAFE_FLOAT32 = 1 - 1e-6
    SLACK_PER_EDGE = 2.0**-23  # of a path whose length is summed in float32

    sources: Ids  # of each cluster's next search, or -1 once no unsearched node can matter
    centres: Ids  # final where the source is -1

    @abstractmethod
    def tighten(self, distances: Any) -> None:
        """Take in the search from `sources`, and choose the next."""

    @abstractmethod
    def use_all_pairs(self, clusters: Offsets) -> None:
        """Raise the bounds in some clusters to their totals in float32, less the slack."""
