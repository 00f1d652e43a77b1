"""Variables as a back end holds them, their sums, and the weights of their pairs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpucore.data.inputs.arrays import to_host
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges
from gpucore.values.members import Clusters

if TYPE_CHECKING:
    from gpucore.backends.interface import Backend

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
