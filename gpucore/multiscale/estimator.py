"""The scikit-learn face of multiresolution modularity."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.dataset import Dataset
from gpucore.data.inputs.parameters import check_choice, check_integer, check_number, generator
from gpucore.exceptions import ParameterError
from gpucore.multiscale.axis import persistence
from gpucore.multiscale.bounds import find_bounds
from gpucore.multiscale.choice import evidence
from gpucore.multiscale.network import Labels, Network, as_network
from gpucore.multiscale.scan import Effort, Plateau, scan_afg, scan_rb
from gpucore.multiscale.solver import MATRICES_PER_THREAD, PLAIN_MODULARITY, Solver
from gpucore.multiscale.weights import distance_weights
from gpucore.pairwise import ItemClusterer, check_count, check_exclusive, warn_of_count
from gpucore.pairwise.reading import MAX_SMALL, as_samples, as_weights, prepared_rows
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter
from gpucore.runtime.threads import thread_count
from gpucore.values.clustering import used_settings
from gpucore.values.model import fitted, setting

_DEFAULT_RANGE = {"afg": (-math.inf, math.inf), "rb": (0.0, 5.0)}
_RESTART_ENTRIES = 400_000  # small networks get as many searches as would read this many entries
_MAX_RESTARTS = 16
_MAX_MEDIUM, _MEDIUM_PRECISION = 2000, 0.002  # larger networks get a survey


class MultiscaleClustering(ItemClusterer):
    """Clusters that maximise signed modularity, from the coarsest scale to the finest.

    The fit finds the plateaus, the ranges of scale over which the best partition stays the same,
    and picks the number of clusters that lasts longest (Granell, Gómez and Arenas). The search is
    a seeded Leiden-style heuristic. Memory, and the time for each scale solved, grow as N², or
    with the edges of a sparse network.

    Parameters
    ----------
    n_clusters : int, optional
        Take the longest plateau with this many clusters. If there is none, warn and use the
        nearest count. By default, use the count other than 1 and N with the most persistence,
        weighted by plain modularity, among the partitions that do not fray into nodes and pairs.
    method : {"afg", "rb"}, default="afg"
        The scale is the `resistance` r of `gpucore.modularity`, or its `resolution` γ.
    scale : float, optional
        Solve this one r or γ instead of scanning.
    scale_range : (float, float), optional
        The scales to scan: by default every r, or γ from 0 to 5.
    similarity : {"euclidean", "precomputed"}, default="euclidean"
        Whether X holds samples, weighted by mean distance minus distance, or is the matrix of
        weights, which may be signed and directed and have self loops. A `Graph` is always read
        as weights.
    normalize : {"none", "auto", "counts", "log"}, default="none"
        As in `CoreClustering`: the rows are samples, and their counts are corrected for depth.
    diagonal : {"auto", "zero", "keep"}, default="auto"
        Whether to clear the self loops, which for samples weigh the mean distance. "auto" clears
        those of samples, and keeps a precomputed diagonal.
    precision : float or "auto", default="auto"
        No two solves lie closer than this share of the scan, so narrower plateaus may be missed.
        "auto" is 0, which tries every breakpoint, up to 500 items, and 0.002 up to 2,000. Above
        that it solves about 40 scales in full, and fills in between them with less work.
    n_init : int or "auto", default="auto"
        Fresh searches at each scale; a scan also starts from the neighbouring plateaus. "auto"
        falls from 16 for up to 150 items to 2 for 400 and more, or to 1 for a sparse network.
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
    preparation_ : SampleModel or None
        What `normalize` and `covariates` did to the data, if anything.

    Examples
    --------
    >>> model = MultiscaleClustering().fit([[0], [1], [2], [10], [11], [12]])
    >>> model.labels_.tolist(), model.profile_["n_clusters"].iloc[[0, -1]].tolist()
    ([0, 0, 0, 1, 1, 1], [1, 6])
    """

    scale_ = setting("scale")
    modularity_ = setting("modularity")
    bounds_ = fitted(lambda found: found.settings.get("bounds"))
    profile_ = fitted(lambda found: found.profile)

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = "afg",
        scale: float | None = None,
        scale_range: tuple[float, float] | None = None,
        similarity: str = "euclidean",
        normalize: str | bool | None = "none",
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
        self.normalize = normalize
        self.diagonal = diagonal
        self.precision = precision
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, covariates: Any = None) -> Self:
        """Scan the scales of the rows of X, or solve one, with any `covariates` removed first."""
        self._check_parameters()
        n_threads, rng = thread_count(self.n_jobs), generator(self.random_state)
        data, network = self._read(X, covariates, n_threads)
        with Solver(network, self.method, rng, n_threads) as solver:
            plateaus, bounds = self._search(solver)
        middles = [_middle(plateau, bounds) for plateau in plateaus]
        edges = np.array([plateau.start for plateau in plateaus] + [plateaus[-1].stop])
        profile = pd.DataFrame(
            {
                "start": edges[:-1],
                "stop": edges[1:],
                "n_clusters": [len(plateau.partition.tally.sizes) for plateau in plateaus],
                "modularity": [
                    solver.modularity(plateau.partition, middle)
                    for plateau, middle in zip(plateaus, middles, strict=True)
                ],
                "persistence": persistence(edges, bounds),
            }
        )
        lengths = profile["persistence"].to_numpy()
        if self.n_clusters is None:
            lengths = evidence(network, plateaus, lengths, bounds)
        row = self._chosen_row(profile, network.n_nodes, lengths)
        used: dict[str, Any] = {"scale": middles[row]}
        used["modularity"] = float(profile["modularity"][row])
        if bounds is not None:
            used["bounds"] = bounds
        partitions = np.array([plateau.partition.labels for plateau in plateaus], np.int32)
        self._record(
            X,
            data,
            partitions[row],
            settings=used_settings(self, **used),
            profile=profile,
            details={"partitions": partitions},
        )
        return self

    def labels_at(self, scale: float) -> Labels:
        """Return the partition at a scale that the fit covered; at a breakpoint, the upper one."""
        profile = self.profile_
        if scale not in (-math.inf, math.inf):
            check_number("scale", scale)
        first, last = profile["start"].iloc[0], profile["stop"].iloc[-1]
        if not first <= scale <= last:
            raise ParameterError(
                Parameter("scale", scale),
                f" is outside the fitted range, {first:g} to {last:g}. Fit with another ",
                Parameter("scale"),
                " or ",
                Parameter("scale_range"),
                ".",
            )
        return self.to_clustering().details["partitions"][_row_at(profile, scale)].astype(np.int64)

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

    def _read(self, X: Any, covariates: Any, n_threads: int) -> tuple[Dataset, Network]:
        name, n_matrices = type(self).__name__, 1 + MATRICES_PER_THREAD
        is_square = self._is_square(X)
        table = (
            as_weights(X, name, n_matrices, True) if is_square else as_samples(X, name, n_matrices)
        )
        check_count(self.n_clusters, table.values.shape[0])
        data = self._prepare(X, table, covariates)
        weights = table.values if is_square else distance_weights(prepared_rows(data), n_threads)
        if self.diagonal == "zero" and sparse.issparse(weights):
            weights = weights - sparse.diags_array(weights.diagonal())
        elif self.diagonal == "zero" or (self.diagonal == "auto" and not is_square):
            weights = weights.copy() if is_square else weights
            np.fill_diagonal(weights, 0)
        return data, as_network(weights, n_threads)

    def _effort(self, network: Network) -> Effort:
        precision: Any = self.precision
        if precision == "auto" and network.n_nodes <= MAX_SMALL:
            precision = 0.0
        elif precision == "auto":
            precision = _MEDIUM_PRECISION if network.n_nodes <= _MAX_MEDIUM else None
        if not isinstance(self.n_init, str):
            return Effort(int(self.n_init), precision)
        n_init = min(_RESTART_ENTRIES // network.weights.size, _MAX_RESTARTS)
        if network.is_sparse:  # in a scan, the neighbouring scales make up for restarts
            return Effort(1 if self.scale is None else max(n_init, 1), precision)
        return Effort(max(n_init, 2), precision)

    def _search(self, solver: Solver) -> tuple[list[Plateau], tuple[float, float] | None]:
        """Return the plateaus, and the bounds if the search needed them."""
        effort = self._effort(solver.network)
        if self.scale is not None:
            scale = float(self.scale)
            return [Plateau(scale, scale, solver.solve(scale, effort.n_init))], None
        ends = _DEFAULT_RANGE[self.method] if self.scale_range is None else self.scale_range
        start, stop = map(float, ends)
        if self.method == "rb":
            return scan_rb(solver, start, stop, effort), None
        bounds = find_bounds(solver.network, solver.n_threads)
        return scan_afg(solver, start, stop, effort, bounds), bounds

    def _chosen_row(self, profile: pd.DataFrame, n_items: int, lengths: Floats) -> int:
        counts = profile["n_clusters"].to_numpy()
        if self.n_clusters is not None:
            present = np.unique(counts)
            count = present[np.abs(present - self.n_clusters).argmin()]
            if count != self.n_clusters:
                warn_of_count("The scan found no plateau", self.n_clusters, count)
        elif len(proper := np.unique(counts[(counts > 1) & (counts < n_items) & (lengths > 0)])):
            count = proper[np.bincount(counts, lengths)[proper].argmax()]
        else:
            return _row_at(profile, PLAIN_MODULARITY[self.method])
        return int(np.where(counts == count, lengths, -1).argmax())


def _row_at(profile: pd.DataFrame, scale: float) -> int:
    return int(np.searchsorted(profile["start"].to_numpy()[1:], scale, side="right"))


def _middle(plateau: Plateau, bounds: tuple[float, float] | None) -> float:
    """Return the middle of a plateau's part within the bounds, or else its nearest end."""
    ends = plateau.start, plateau.stop
    start, stop = ends if bounds is None else np.clip(bounds, *ends).tolist()
    return start + (stop - start) / 2
