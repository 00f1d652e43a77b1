"""The clusters at every point of a grid of τ and ξ, from one spanning forest.

Under "standard" and "greedy", ξ only drops clusters, so one labelling serves each τ. Under
"hybrid" it also shapes them, and each point is one linear pass over the forest.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpucore.backends.interface import METHODS, Groups
from gpucore.core.clusters import cut_forest, find_clusters, in_order
from gpucore.core.forest import source_forest
from gpucore.core.greedy import greedy_groups
from gpucore.core.opening import open_source
from gpucore.core.significance import significant
from gpucore.core.source import Source
from gpucore.core.thresholds import resolve_level, resolve_size
from gpucore.data.inputs.parameters import check_choice, check_integer, check_number
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Parameter
from gpucore.runtime.progress import progress
from gpucore.values.graphs import Edges, Graph
from gpucore.values.members import cluster_sizes, only
from gpucore.values.storage import Stored

_WORDS = ("auto", "paper")
_COLUMNS = ["min_cluster_size", "min_coherence", "n_clusters", "n_clustered", "objective"]


class SweepResult(Stored):
    """What `sweep` found. It holds no data and no back end, so it pickles anywhere.

    Attributes
    ----------
    table : DataFrame
        A row for each point, by rising `min_cluster_size` and then `min_coherence`, with its
        `n_clusters`, `n_clustered` (variables in a cluster) and `objective`.
    method : str
    """

    _tested: Mapping[int, tuple[float, Ids]] = {}  # by size: the automatic level, and its labels

    def __init__(
        self, source: Source, method: str, points: list[tuple[int, float]], auto: dict[int, float]
    ) -> None:
        self.method, self._n_nodes = method, source.n_nodes
        self._floor = 0.0 if method == "standard" else min(level for _, level in points)
        self._forest = Edges.empty()
        if method != "greedy" or not isinstance(source.weights, Graph):
            self._forest = source_forest(source, self._floor)
        self._greedy: dict[int, Groups] = {}
        rows, last_size = [], None
        with progress("Sweep", len(points)) as advance:
            for size, level in points:
                if size != last_size or method == "hybrid":
                    if method == "greedy":
                        self._greedy[size] = self._run_greedy(source, size)
                    labels, coherence = groups = self._groups(size, level)
                    sizes, last_size = cluster_sizes(labels), size
                kept = _ranking(coherence, level)
                counts = len(kept), sizes[kept].sum(), coherence[kept].sum()
                if auto.get(size) == level:
                    counts = self._test(source, size, level, groups.only(kept))
                rows.append((size, level, *counts))
                advance(1)
        self.table = pd.DataFrame(rows, columns=_COLUMNS)

    def labels(self, min_cluster_size: float, min_coherence: float | str) -> Ids:
        """Return the `labels_` of a fit with these parameters.

        They need not be on the grid, except that "hybrid" and "greedy" cannot go below its lowest
        level, and "greedy" knows only its sizes. A point that was swept as "auto" gives its tested
        clusters, whether it is asked for by that word or by its number in `table`.
        """
        size = check_integer("min_cluster_size", min_cluster_size, 2)
        check_number("min_coherence", min_coherence, 0, ("auto",))
        if size in self._tested and min_coherence in ("auto", self._tested[size][0]):
            return self._tested[size][1].copy()
        if min_coherence == "auto":
            raise ParameterError(
                "This sweep did not test that size. Sweep again with ",
                Parameter("min_cluster_size", size),
                " and ",
                Parameter("min_coherence", "auto"),
                " in the grid.",
            )
        if (level := float(min_coherence)) < self._floor:
            raise ParameterError(
                f"This sweep kept no edge below {self._floor}. Sweep again with ",
                Parameter("min_coherence", min_coherence),
                " in the grid.",
            )
        if self.method == "greedy" and size not in self._greedy:
            raise ParameterError(
                f"This greedy sweep covers the sizes {list(self._greedy)}. Sweep again with ",
                Parameter("min_cluster_size", size),
                " in the grid.",
            )
        groups = self._groups(size, level)
        return only(groups.labels, _ranking(groups.coherence, level))

    def is_consistent(self) -> bool:
        """Tell whether the forest is one, which compiled code takes on trust."""
        return self.method in METHODS and self._forest.are_forest(self._n_nodes)

    def __repr__(self) -> str:
        return f"SweepResult(method={self.method!r}, n_points={len(self.table)})"

    def _groups(self, size: int, level: float) -> Groups:
        """Return the clusters at this point, and for "greedy" the weaker ones too."""
        if self.method == "greedy":
            return self._greedy[size]
        return cut_forest(self._forest, self._n_nodes, self.method, size, level)

    def _test(self, source: Source, size: int, level: float, groups: Groups) -> tuple[Any, ...]:
        labels, coherence = in_order(significant(source, groups, self._forest, size, level).groups)
        self._tested = {**self._tested, size: (level, labels)}
        return len(coherence), np.count_nonzero(labels >= 0), coherence.sum()

    def _run_greedy(self, source: Source, size: int) -> Groups:
        if isinstance(source.weights, Graph):
            return find_clusters(source, "greedy", size, self._floor)[0]
        size = min(size, self._n_nodes + 1)
        return greedy_groups(source, self._forest, size, self._floor)


def sweep(
    X: Any,
    min_cluster_size: Iterable[int | str] | int | str = "auto",
    min_coherence: Iterable[float | str] | float | str = "auto",
    *,
    method: str = "hybrid",
    similarity: str = "pearson",
    signed: bool = False,
    normalize: str | bool | None = "none",
    covariates: Any = None,
    groups: Any = None,
    backend: str = "auto",
    min_overlap: int | str = "auto",
    random_state: int | None = 0,
    n_jobs: int | None = -1,
    client: Any = None,
) -> SweepResult:
    """Cluster X at every combination of the given sizes τ and levels ξ.

    Each point equals a fresh fit of `CoreClustering`, whose input and parameters these are; "auto"
    and "paper" appear in the result as the numbers they stand for, and the clusters at "auto" are
    tested. The forest is built once, and a point then takes O(p) time. "greedy" needs edges outside
    the forest, so it also runs once for each size.

    Examples
    --------
    >>> from gpucore.datasets import make_simulation
    >>> result = sweep(make_simulation((20, 20)).X, [15, 50], [0.5])
    >>> result.table["n_clusters"].tolist()
    [2, 0]
    """
    sizes = _listed("min_cluster_size", min_cluster_size)
    levels = _listed("min_coherence", min_coherence)
    for size in sizes:
        check_integer("min_cluster_size", size, 2, _WORDS)
    for level in levels:
        check_number("min_coherence", level, 0, _WORDS)
    check_choice("method", method, METHODS)
    source = open_source(
        X,
        similarity=similarity,
        signed=signed,
        normalize=normalize,
        covariates=covariates,
        groups=groups,
        min_overlap=min_overlap,
        backend=backend,
        n_jobs=n_jobs,
        client=client,
        random_state=random_state,
    )
    sizes = sorted({resolve_size(size, source.n_nodes) for size in sizes})
    if method == "greedy":
        what = f"A greedy sweep of {source.n_nodes:,} variables over {len(sizes):,} sizes"
        require_memory(4 * source.n_nodes * len(sizes), what)
    with source.backend.running():
        if "paper" in levels:  # the same at every size, and costly
            levels = [*set(levels) - {"paper"}, resolve_level("paper", source, 2)]
        points = {(size, resolve_level(level, source, size)) for size in sizes for level in levels}
        auto = {size: resolve_level("auto", source, size) for size in sizes if "auto" in levels}
        return SweepResult(source, method, sorted(points), auto)


def _listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not np.iterable(values):
        return [values]
    if not (listed := list(values)):
        raise ParameterError(Parameter(name), " must list at least one value.")
    return listed


def _ranking(coherence: Any, level: float) -> Any:
    """List the clusters that reach `level`, by falling coherence and then in their given order."""
    return np.argsort(-coherence, kind="stable")[: np.count_nonzero(coherence >= level)]
