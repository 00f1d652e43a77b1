"""The scikit-learn face of multiresolution modularity."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpucore.exceptions import ParameterError, warn
from gpucore.inputs.parameters import check_choice, check_integer, check_number, generator
from gpucore.inputs.tables import Table
from gpucore.items import ItemClusterer, check_count, check_exclusive
from gpucore.items.reading import as_samples, as_weights
from gpucore.messages import Message, Parameter, Wording
from gpucore.multiscale.bounds import find_bounds
from gpucore.multiscale.network import Labels, Network, as_network
from gpucore.multiscale.scan import Plateau, scan_afg, scan_rb
from gpucore.multiscale.solver import MATRICES_PER_THREAD, Solver
from gpucore.multiscale.weights import distance_weights
from gpucore.result import used_settings
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.threads import thread_count

_DEFAULT_RANGE = {"afg": (-math.inf, math.inf), "rb": (0.0, 5.0)}
_PLAIN_MODULARITY = {"afg": 0.0, "rb": 1.0}
_MAX_ITEMS_SCANNED_FULLY = 500
_LARGE_PRECISION = 0.002


class MultiscaleClustering(ItemClusterer):
    """Clusters that maximise signed modularity, from the coarsest scale to the finest.

    The fit finds the plateaus, the ranges of scale over which the best partition stays the same,
    and picks the number of clusters that lasts longest (Granell, Gómez and Arenas). The search is
    a seeded Leiden-style heuristic. Memory, and the time for each scale solved, grow as N².

    Parameters
    ----------
    n_clusters : int, optional
        Take the longest plateau with this many clusters. If there is none, warn and use the
        nearest count. By default, use the count other than 1 and N with the most persistence.
    method : {"afg", "rb"}, default="afg"
        The scale is the `resistance` r of `gpucore.modularity`, or its `resolution` γ.
    scale : float, optional
        Solve this one r or γ instead of scanning.
    scale_range : (float, float), optional
        The scales to scan: by default every r, or γ from 0 to 5.
    similarity : {"euclidean", "precomputed"}, default="euclidean"
        Whether X holds samples, weighted by mean distance minus distance, or is the matrix of
        weights, which may be signed and directed and have self loops.
    diagonal : {"auto", "zero", "keep"}, default="auto"
        Whether to clear the self loops, which for samples weigh the mean distance. "auto" clears
        those of samples, and keeps a precomputed diagonal.
    precision : float or "auto", default="auto"
        No two solves lie closer than this share of the scan, so narrower plateaus may be missed.
        "auto" is 0, which tries every breakpoint, up to 500 items, and 0.002 above.
    n_init : int or "auto", default="auto"
        Fresh searches at each scale; a scan also starts from the neighbouring plateaus. "auto"
        falls from 16 for up to 150 items to 2 for 400 and more.
    random_state : int, Generator, RandomState or None, default=0
    n_jobs : int, default=-1
        Threads, as far as memory allows. Results do not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        Clusters, numbered in order of their first items.
    n_clusters_ : int
    scale_, modularity_ : float
        The middle of the plateau that gave `labels_`, and Q there.
    profile_ : DataFrame
        A row per plateau, in rising scale: `start`, `stop`, `n_clusters`, `modularity` at its
        middle, and `persistence`, its length in ln(r − r_min) or in γ. With `scale` it has one row.
    bounds_ : (float, float) or None
        (r_min, r_max) after an AFG scan.
    names_ : pandas.Index or None
        The items' names, if X was a frame.

    Examples
    --------
    >>> model = MultiscaleClustering().fit([[0], [1], [2], [10], [11], [12]])
    >>> model.labels_.tolist(), model.profile_["n_clusters"].iloc[[0, -1]].tolist()
    ([0, 0, 0, 1, 1, 1], [1, 6])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = "afg",
        scale: float | None = None,
        scale_range: tuple[float, float] | None = None,
        similarity: str = "euclidean",
        diagonal: str = "auto",
        precision: float | str = "auto",
        n_init: int | str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.scale = scale
        self.scale_range = scale_range
        self.similarity = similarity
        self.diagonal = diagonal
        self.precision = precision
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Scan the scales of the rows of X, or solve one."""
        self._check_parameters()
        n_threads, rng = thread_count(self.n_jobs), generator(self.random_state)
        table, network = self._read(X, n_threads)
        n_init = self._n_init(network.n_nodes)
        with Solver(network, self.method, n_init, rng, n_threads) as solver:
            plateaus, self.bounds_ = self._search(solver)
        middles = [_middle(plateau, self.bounds_) for plateau in plateaus]
        self._labels = [plateau.partition.labels for plateau in plateaus]
        self._edges = np.array([plateau.start for plateau in plateaus] + [plateaus[-1].stop])
        self.profile_ = pd.DataFrame(
            {
                "start": self._edges[:-1],
                "stop": self._edges[1:],
                "n_clusters": [len(plateau.partition.tally.sizes) for plateau in plateaus],
                "modularity": [
                    solver.modularity(plateau.partition, middle)
                    for plateau, middle in zip(plateaus, middles, strict=True)
                ],
                "persistence": _lengths(self._edges, self.bounds_),
            }
        )
        row = self._chosen_row(network.n_nodes)
        self._record(X, table, self._labels[row].copy())
        self.scale_, self.modularity_ = middles[row], float(self.profile_["modularity"][row])
        return self

    def labels_at(self, scale: float) -> Labels:
        """Return the partition at a scale that the fit covered; at a breakpoint, the upper one."""
        check_is_fitted(self)
        if scale not in (-math.inf, math.inf):
            check_number("scale", scale)
        first, last = self._edges[[0, -1]]
        if not first <= scale <= last:
            raise ParameterError(
                Parameter("scale", scale), f" is outside the fitted range, {first:g} to {last:g}. "
                "Fit with another ", Parameter("scale"), " or ", Parameter("scale_range"), ".",
            )  # fmt: skip
        return self._labels[self._row_at(scale)].copy()

    def _check_parameters(self) -> None:
        check_integer("n_clusters", self.n_clusters, 1, [None])
        check_choice("method", self.method, _DEFAULT_RANGE)
        check_number("scale", self.scale, words=[None])
        check_choice("similarity", self.similarity, ("euclidean", "precomputed"))
        check_choice("diagonal", self.diagonal, ("auto", "zero", "keep"))
        check_number("precision", self.precision, 0, ["auto"])
        check_integer("n_init", self.n_init, 1, ["auto"])
        check_exclusive(self, "n_clusters", "scale")
        check_exclusive(self, "scale_range", "scale")
        if (ends := self.scale_range) is not None:
            is_pair = isinstance(ends, tuple | list | np.ndarray) and len(ends) == 2
            is_finite = is_pair and all(isinstance(e, Real) and math.isfinite(e) for e in ends)
            if not is_finite or ends[0] >= ends[1]:
                raise ParameterError(
                    Parameter("scale_range"),
                    f" must be two finite numbers with low < high, got {ends!r}.",
                )

    def _read(self, X: Any, n_threads: int) -> tuple[Table, Network]:
        name, n_matrices = type(self).__name__, 1 + MATRICES_PER_THREAD
        precomputed = self._is_square(X)
        table = as_weights(X, name, n_matrices) if precomputed else as_samples(X, name, n_matrices)
        check_count(self.n_clusters, table.values.shape[0])
        weights = table.values if precomputed else distance_weights(table.values, n_threads)
        if self.diagonal == "zero" or (self.diagonal == "auto" and not precomputed):
            weights = weights.copy() if precomputed else weights
            np.fill_diagonal(weights, 0)
        return table, as_network(weights, n_threads)

    def _n_init(self, n_items: int) -> int:
        if isinstance(self.n_init, str):
            return min(max(400_000 // n_items**2, 2), 16)
        return int(self.n_init)

    def _search(self, solver: Solver) -> tuple[list[Plateau], tuple[float, float] | None]:
        """Return the plateaus, and the bounds if the search needed them."""
        if self.scale is not None:
            scale = float(self.scale)
            return [Plateau(scale, scale, solver.solve(scale))], None
        ends = _DEFAULT_RANGE[self.method] if self.scale_range is None else self.scale_range
        start, stop = map(float, ends)
        if isinstance(precision := self.precision, str):
            precision = _LARGE_PRECISION * (solver.network.n_nodes > _MAX_ITEMS_SCANNED_FULLY)
        if self.method == "rb":
            return scan_rb(solver, start, stop, precision), None
        bounds = find_bounds(solver.network, solver.n_threads)
        return scan_afg(solver, start, stop, precision, bounds), bounds

    def _row_at(self, scale: float) -> int:
        return int(np.searchsorted(self._edges[1:-1], scale, side="right"))

    def _chosen_row(self, n_items: int) -> int:
        counts = self.profile_["n_clusters"].to_numpy()
        persistence = self.profile_["persistence"].to_numpy()
        if self.n_clusters is not None:
            present = np.unique(counts)
            count = present[np.abs(present - self.n_clusters).argmin()]
            if count != self.n_clusters:
                warn(
                    Message(
                        f"The scan found no plateau with {self.n_clusters} clusters; ",
                        Wording("labels_", "the result"), f" has {count}. ",
                        Wording("profile_", "profile.tsv"), " lists the counts that exist.",
                    )
                )  # fmt: skip
        elif len(proper := np.unique(counts[(counts > 1) & (counts < n_items)])):
            count = proper[np.bincount(counts, persistence)[proper].argmax()]
        else:
            return self._row_at(_PLAIN_MODULARITY[self.method])
        return int(np.where(counts == count, persistence, -1).argmax())

    def _particulars(self) -> dict[str, Any]:
        bounds = {} if self.bounds_ is None else {"bounds": self.bounds_}
        settings = used_settings(self, scale=self.scale_, modularity=self.modularity_, **bounds)
        return {"settings": settings, "profile": self.profile_}


def _middle(plateau: Plateau, bounds: tuple[float, float] | None) -> float:
    """Return the middle of a plateau's part within the bounds, or else its nearest end."""
    ends = plateau.start, plateau.stop
    start, stop = ends if bounds is None else np.clip(bounds, *ends).tolist()
    return start + (stop - start) / 2


def _lengths(edges: Floats, bounds: tuple[float, float] | None) -> Floats:
    """Measure plateaus in γ, or in ln(r − r_min), where one that reaches r_min never ends."""
    if bounds is None:
        return np.diff(edges)
    heights = edges - bounds[0]
    lengths = np.full(len(edges) - 1, np.inf)
    above = heights[:-1] > 0
    lengths[above] = np.log1p(np.diff(edges)[above] / heights[:-1][above])
    return lengths
