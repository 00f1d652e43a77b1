"""What a back end supplies. Control logic lives in `gpucore.core` and is written once.

Arguments and results are NumPy arrays unless a docstring says *resident*, which means the back
end's own array type. Ids are int32, offsets int64 and weights float64. Given equal arguments,
every back end returns equal bits.

The *total order* of edges is: heavier first, then lower `u`, then lower `v`, with `u < v`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.blocks import BlockFunction, RowBlocks, host_block
from gpucore.data.measures import Measure
from gpucore.data.samples.model import TOP_CODE
from gpucore.runtime.dtypes import Floats, Ids, Integers, Offsets
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges, Graph
from gpucore.values.members import Clusters, only

METHODS = ("hybrid", "standard", "greedy")
NO_NODE = np.iinfo(np.int32).max


class Columns(NamedTuple):
    """Variables after their transform, scaled by a power of two but not centred. Resident.

    Column j is `values[starts[j]:stops[j]]`, with NaN for gaps. Dense columns hold all
    `n_samples` values. Sparse ones hold those of the ascending `rows[starts[j]:stops[j]]`, and
    `fill[j]` everywhere else. The statistics cover a column's observed values.

    Under cosine, dense float32 values are not scaled, since no sum of their products can leave the
    range of float64. They may then be the caller's own memory, so `values` is never written.

    Sparse columns stay sparse when covariates are removed: row i then loses
    `trend[j, c] * basis[c, i]` for each c in turn. Their `fill` and `mean` are 0. If a column has
    no gaps, `trend[j]` is `basis` times its stored values.
    """

    values: Any  # float64, or float32 if the input is and that holds them exactly
    rows: Any  # int32; empty when dense
    starts: Any  # int64
    stops: Any  # int64
    fill: Any  # float64
    mean: Any  # float64: S(x) / count, or 0 where the column is not centred
    squares: Any  # float64: S((x - mean)²); 0 if the column is constant, inf if it holds inf
    count: Any  # int32: observed values
    centred: Any  # bool: False under cosine, and for columns that their median already centres
    n_samples: int
    is_sparse: bool
    basis: Any = np.empty((0, 0))  # float64, rank x n_samples, with orthonormal rows
    trend: Any = np.empty((0, 0))  # float64, a row for each column unless the rank is 0

    @property
    def rank(self) -> int:
        return len(self.basis)

    @property
    def words(self) -> Any:
        """The values as kernels take them, whichever type they have."""
        return self.values.view(np.uint32)

    @property
    def is_double(self) -> bool:
        return bool(self.values.dtype == np.float64)


class Sweep(NamedTuple):
    """A set of pairs, and for each pair the edge it has to beat.

    The pair at positions i < j of `nodes` is kept if its edge comes strictly before
    `bars[max(gaps[i:j])]` in the total order. Every bar is heavier than 0. A bar whose ends are
    `NO_NODE` loses every tie, so it is an inclusive floor.
    """

    nodes: Ids
    gaps: Ids  # one between each two neighbours of `nodes`
    bars: Edges  # in the total order
    rows: Ids | None  # ascending positions i, each met with every j != i; None for all i < j
    start: int  # only start <= j < stop; this is how a sweep is shared among workers
    stop: int


def block_corners(offsets: Offsets) -> Offsets:
    """Return where each cluster's square block starts, and where the last one ends."""
    return np.append(0, np.cumsum(np.diff(offsets) ** 2))


class ClusterGraph(NamedTuple):
    """The edges inside some clusters, each in both directions, as one CSR matrix.

    Nodes are positions in `Clusters.members`. Every cluster is connected and no edge is repeated.
    All but `offsets` are resident.
    """

    offsets: Offsets  # of each cluster's nodes
    indptr: Any  # int64
    neighbours: Any  # int32
    lengths: Any  # float64; positive; no path's sum overflows


class Groups(NamedTuple):
    """Clusters numbered by their lowest member, with -1 for other nodes."""

    labels: Ids
    coherence: Floats

    def only(self, kept: Integers) -> "Groups":
        """Number the `kept` groups in the order given, and drop the others."""
        return Groups(only(self.labels, kept), self.coherence[kept])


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


class ColumnSums(ABC):
    """Sums and products over the stored values of resident columns. Results are resident.

    A centred column, with 0 in each gap, is a background plus an entry for each stored value. The
    background is what an unstored value would give: `fill - mean` if sparse, less the trend. With
    `presence` the background is 1, and the entry is -1 in a gap and 0 elsewhere. These methods
    cover the entries, and `unit_columns.HeldColumns` adds the background.
    """

    @abstractmethod
    def add(self, columns: Columns, groups: Clusters, weights: Floats, presence: bool) -> Any:
        """Return a row for each group: its members' weighted entries, added in their order."""

    @abstractmethod
    def project(
        self, columns: Columns, nodes: Ids, owners: Ids, profiles: Any, presence: bool
    ) -> Any:
        """Return the defined sum S of each node's entries times `profiles[owner]`."""

    def within(self, columns: Columns, groups: Clusters, weights: Floats) -> Any:
        """Return `project` of each member on its group's row of `add`."""
        sums = self.add(columns, groups, weights, False)
        return self.project(columns, groups.members, groups.owners, sums, False)

    @abstractmethod
    def multiply(self, columns: Columns, nodes: Ids, profiles: Any) -> Any:
        """Return the products of each node's entries with every column of `profiles`."""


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


class Similarity(ABC):
    """The weights of all pairs of `n_nodes` nodes, computed when asked for.

    A pair without a weight (a constant variable, too few shared samples) has NaN.
    """

    backend: "Backend"
    n_nodes: int
    round_cost = 1.0  # of a round of sampling, counted in weighed pairs, relative to a CPU's

    @abstractmethod
    def pairs(self, u: Ids, v: Ids) -> Floats:
        """Return r of each pair, clipped to [-1, 1] and with its sign; or the given weight."""

    @abstractmethod
    def block(self, rows: Ids, columns: Ids) -> Any:
        """Return the resident matrix of weights between two lists of nodes."""

    @abstractmethod
    def cluster_blocks(self, clusters: Clusters) -> Any:
        """Return the clusters' square matrices of weights, resident, end to end; diagonals NaN."""

    @abstractmethod
    def candidates(self, sweep: Sweep, advance: Advance) -> Iterator[Edges]:
        """Yield the edges that `sweep` keeps, resident, in bounded batches and in any order.

        A pair with both ends in `sweep.rows` may come twice. `advance` is told how many pairs
        were visited.
        """

    def weigh(self, values: Floats) -> Floats:
        """Turn what `pairs` returns into weights."""
        return values

    def rough(self) -> "Similarity | None":
        """Return weights close to these and far cheaper to read, if there are such."""
        return None

    def reduce(self, task: "Task", sweep: Sweep, advance: Advance) -> Edges:
        """Return the task's result for the sweep. One machine takes it whole."""
        return task(self, sweep, advance)


# Reduces a sweep's candidates to O(p) host edges. Given its own results for the parts of a sweep as
# candidates, it must return its result for the whole, which is how a cluster merges them.
Task = Callable[[Similarity, Sweep, Advance], Edges]


class Correlation(Similarity):
    """Weights from data, as `measure` defines them."""

    measure: Measure
    min_overlap: int

    @property
    @abstractmethod
    def squares(self) -> Floats:
        """Each variable's sum of squared deviations, in a unit of its own; 0 if it is constant."""

    def weigh(self, values: Floats) -> Floats:
        return self.measure.weigh(values)

    @abstractmethod
    def top_samples(self, clusters: Clusters) -> tuple[Ids, Floats]:
        """Return each cluster's sample with the most variance, and the share it holds.

        Sample i holds the mean, over members in order, of (x_i - mean)² / squares; gaps hold 0.
        """


class ColumnCorrelation(Correlation):
    """Weights from columns that the back end holds."""

    columns: Columns

    @property
    def squares(self) -> Floats:
        return to_host(self.columns.squares)


class Sums(NamedTuple):
    """Sums over the rows of a table of codes, whose column j has moved to a place of its own."""

    matrix: Any  # resident, of `sum_type`; holds the products of places a >= b at [a, b]
    totals: Offsets  # of the codes at each place


def sum_type(n_samples: int) -> Any:
    """Return the smaller type that holds any sum of products of two codes."""
    return np.uint32 if n_samples * TOP_CODE**2 < 2**32 else np.uint64


class Residuals(NamedTuple):
    """Columns of codes less a term of low rank, which holds their means and any covariates."""

    places: Ids  # of the columns in the matrix of products
    factors: Floats  # a row for each column
    squares: Floats  # what is left of each column's sum of squares, or 0 if nothing is

    @property
    def rank(self) -> int:
        return self.factors.shape[1]


class ResidualCorrelation(Similarity):
    """Correlations of `Residuals`: r = (G[a, b] - U[a] . U[b]) / sqrt(squares[a] squares[b]).

    U holds the factors, and the terms of the inner product are taken from G[a, b] one by one.
    """

    measure: Measure
    squares: Floats

    def weigh(self, values: Floats) -> Floats:
        return self.measure.weigh(values)


class Products(ABC):
    """The cross products G of a table of codes: integers from 0 to `TOP_CODE`.

    Sums of integers are exact in any order. All results are float64, which holds them exactly.
    """

    places: Ids  # where the back end keeps each column
    totals: Floats  # of each column
    squares: Floats  # the diagonal of G

    # A column that keeps a smaller share of its sum of squares holds nothing but rounding errors.
    LEAST_LEFT = 2.0**-30

    @abstractmethod
    def block(self, rows: Ids, columns: Ids) -> Floats:
        """Return some rows and columns of G."""

    @abstractmethod
    def times(self, weights: Any) -> Floats:
        """Return G W for a SciPy sparse matrix W.

        Back ends agree to the bit if W lies on a binary grid that keeps all sums exact.
        """

    @abstractmethod
    def within(self, groups: Clusters, weights: Floats) -> Floats:
        """Return G W for each member alone, where W has two columns of weights for its group.

        Both the weights and the result have a row for each member. Back ends agree as in `times`.
        """

    @abstractmethod
    def correlation(self, residuals: Residuals, measure: Measure) -> ResidualCorrelation:
        """Weigh pairs of residuals, without a copy of G."""

    def similarity(
        self, factors: Floats, measure: Measure, columns: Integers | None = None
    ) -> ResidualCorrelation:
        """Correlate `columns`, or all, by G - U U^T, where U has the `factors` of every column."""
        chosen = slice(None) if columns is None else columns
        factors = np.ascontiguousarray(factors[chosen], np.float64)
        squares = self.squares[chosen].copy()
        for factor in factors.T:
            squares -= factor * factor
        squares[squares <= self.LEAST_LEFT * self.squares[chosen]] = 0
        return self.correlation(Residuals(self.places[chosen], factors, squares), measure)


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
