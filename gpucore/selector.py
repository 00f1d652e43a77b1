"""A scikit-learn feature selector that removes redundant columns."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpucore.backends.interface import METHODS, Similarity, Sweep
from gpucore.core.clusters import find_clusters
from gpucore.core.details import describe_clusters
from gpucore.core.forest import at_least, with_floor
from gpucore.core.source import Source, open_source
from gpucore.core.thresholds import resolve_size
from gpucore.exceptions import ExcludedVariablesWarning, NoClusterWarning
from gpucore.inputs.arrays import as_cupy, is_on_device, library, to_host
from gpucore.inputs.parameters import check_choice, check_integer, check_number
from gpucore.inputs.rapids import is_rapids, returned_table
from gpucore.measures import MEASURES, get_measure
from gpucore.result import Clustering, used_settings
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import ignore, progress
from gpucore.storage import Stored
from gpucore.types import Edges, Graph

BATCH = 512  # columns that are decided among themselves before the kept ones meet the rest


class CoreSelector(Stored, SelectorMixin, BaseEstimator):
    """Drop the columns that another column stands in for, preferring to keep representatives.

    Columns take turns: first the representatives that `CoreClustering` finds at ξ = `threshold`,
    in the order of their clusters, then the others from left to right. A column is kept unless one
    kept before it is at least `threshold` similar to it. So every dropped column is directly that
    similar to a kept one, and no two kept columns are. Constant columns resemble none, and stay.

    For n samples and p columns, time is O(n p²) and memory O(n p). NaN marks a missing value.

    Parameters
    ----------
    threshold : float, default=0.8
        Above 0 and at most 1; inclusive.
    keep : {"distinct", "representatives"}, default="distinct"
        "representatives" is the paper's selection: one column for each cluster, and no other.
    min_cluster_size, method, similarity, signed, backend, min_overlap, n_jobs
        As in `CoreClustering`, except that `similarity` cannot be "precomputed".

    Attributes
    ----------
    support_ : ndarray of bool, shape (p,)
        The kept columns.
    stand_in_ : ndarray of int32, shape (p,)
        For a kept column, itself; for a dropped one, the first kept column that is similar enough.
        With keep="representatives" it is the column's representative, or -1 outside the clusters.
    labels_, representatives_, backend_, n_features_in_, feature_names_in_
        As in `CoreClustering`.

    Examples
    --------
    >>> X = [[1, 2, 5], [2, 4, 1], [3, 6, 4], [4, 9, 2]]
    >>> CoreSelector().fit(X).get_support().tolist()
    [True, False, True]
    """

    def __init__(
        self,
        threshold: float = 0.8,
        *,
        keep: str = "distinct",
        min_cluster_size: int | str = "auto",
        method: str = "hybrid",
        similarity: str = "pearson",
        signed: bool = False,
        backend: str = "auto",
        min_overlap: int | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.threshold = threshold
        self.keep = keep
        self.min_cluster_size = min_cluster_size
        self.method = method
        self.similarity = similarity
        self.signed = signed
        self.backend = backend
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose among the columns of an array, frame or sparse matrix; `y` is ignored."""
        source = self._open(X)
        weights, p, level = source.weights, source.n_nodes, float(self.threshold)
        assert isinstance(weights, Similarity)
        validate_data(self, _header(X, p), skip_check_array=True)
        size = resolve_size(self.min_cluster_size, p)
        with source.backend.running():
            groups, forest = find_clusters(source, self.method, size, level)
            assert forest is not None
            centres = describe_clusters(source, groups, forest, level, True).representatives
            if self.keep == "representatives":
                stand_in = np.append(centres, np.int32(-1))[groups.labels]
            else:
                # A column without a forest edge at the threshold has no such edge at all.
                linked = np.union1d(*at_least(forest, level)[:2])
                order = np.concatenate([centres, np.setdiff1d(linked, centres)])
                stand_in = _stand_ins(weights, order, level)
            support = stand_in == np.arange(p)
            dropped = np.flatnonzero(~support & (stand_in >= 0)).astype(np.int32)
            correlation = np.full(p, np.nan)
            if len(dropped):
                correlation[dropped] = weights.pairs(dropped, stand_in[dropped])

        self.support_, self.stand_in_ = support, stand_in
        self.labels_, self.representatives_ = groups.labels, centres
        self.backend_ = source.backend.name
        self._correlation, self._as_cudf = correlation, is_rapids(X)
        self._names = pd.RangeIndex(p) if source.names is None else source.names
        if not support.any():
            warnings.warn(
                f"No cluster has min_cluster_size={size} at threshold={level:g}, so there is no "
                "representative to keep. Lower one of them.",
                NoClusterWarning,
                stacklevel=2,
            )
        return self

    def transform(self, X: Any) -> Any:
        """Return the kept columns of X. Data in GPU memory stays there."""
        check_is_fitted(self)
        if not is_on_device(X):
            return super().transform(X)
        if library(X) not in ("cudf", "cupyx"):
            X = as_cupy(X)
        if X.ndim != 2:
            raise ValueError(f"Expected a 2-D matrix, got {X.ndim} dimension(s).")
        is_frame = library(X) == "cudf"
        width = len(X.columns) if is_frame else X.shape[1]
        validate_data(self, _header(X, width), skip_check_array=True, reset=False)
        kept = self.get_support(indices=True)
        if is_frame:
            return X[X.columns[kept].tolist()]
        return (X.tocsr() if library(X) == "cupyx" else X)[:, kept]

    def to_clustering(self) -> Clustering:
        """Return the clusters found at the threshold, as analyses, plots and files take them."""
        check_is_fitted(self)
        return Clustering(
            self.labels_,
            None if isinstance(self._names, pd.RangeIndex) else self._names,
            self.representatives_,
            measure=get_measure(self.similarity, self.signed),
            min_overlap=self.min_overlap,
            method="CoreSelector",
            settings=used_settings(self, backend=self.backend_),
            member_columns={"kept": self.support_},
        )

    def summary(self) -> pd.DataFrame:
        """Return a row for each column: whether it is kept, and if not, what stands in for it."""
        check_is_fitted(self)
        names = self._names.to_numpy(object)
        is_replaced = ~self.support_ & (self.stand_in_ >= 0)
        columns = {
            "variable": self._names.to_numpy(),
            "kept": self.support_,
            "cluster": self.labels_,
            "stand_in": np.where(is_replaced, names[self.stand_in_], np.array(None)),
            "correlation": self._correlation,
        }
        return returned_table(pd.DataFrame(columns), self._as_cudf)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def _open(self, X: Any) -> Source:
        """Check every parameter, then hand X to a back end."""
        check_number("threshold", self.threshold)
        if not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, got {self.threshold!r}.")
        check_choice("keep", self.keep, ("distinct", "representatives"))
        check_integer("min_cluster_size", self.min_cluster_size, 2, ("auto", "paper"))
        check_choice("method", self.method, METHODS)
        check_choice("similarity", self.similarity, MEASURES)
        if isinstance(X, Graph) or library(X) == "cugraph":
            raise TypeError("CoreSelector takes samples by variables, not a Graph.")
        options = ("similarity", "signed", "min_overlap", "backend", "n_jobs")
        with warnings.catch_warnings():
            if self.keep == "distinct":  # such columns are kept, so nothing is lost
                warnings.simplefilter("ignore", ExcludedVariablesWarning)
            return open_source(X, **{name: getattr(self, name) for name in options})


def _header(X: Any, n_columns: int) -> Any:
    """Return something on the host from which scikit-learn can read the width and names of X."""
    if library(X) == "cudf":
        return pd.DataFrame(columns=X.columns)
    return X if hasattr(X, "columns") else np.empty((0, n_columns))


def _stand_ins(weights: Similarity, order: Ids, level: float) -> Ids:
    """Keep each node of `order` unless an earlier kept one reaches `level`; return who stands in.

    Only kept nodes meet the nodes beyond their batch, and a dropped node meets no more, so the
    p² similar pairs among copies are never listed.
    """
    stand_in = np.arange(weights.n_nodes, dtype=np.int32)
    waiting = order
    with progress("Selecting", len(order)) as advance:
        while len(waiting):
            size = min(BATCH, len(waiting))
            is_similar = np.zeros((size, size), np.bool_)
            for earlier, later in _similar_pairs(weights, waiting[:size], None, 0, level):
                is_similar[earlier, later] = True
            first = np.arange(len(waiting))  # the position of each node's stand-in
            for i in range(size):
                if first[i] == i:
                    np.minimum(first[:size], i, out=first[:size], where=is_similar[i])
            if len(waiting) > size:
                kept = np.flatnonzero(first[:size] == np.arange(size)).astype(np.int32)
                for earlier, later in _similar_pairs(weights, waiting, kept, size, level):
                    np.minimum.at(first, later, earlier)
            stand_in[waiting] = waiting[first]
            n_waiting, waiting = len(waiting), waiting[first >= size]
            advance(n_waiting - len(waiting))
    return stand_in


def _similar_pairs(
    weights: Similarity, nodes: Ids, rows: Ids | None, start: int, level: float
) -> Iterator[tuple[Any, Any]]:
    """Yield the lower and higher positions in `nodes` of a sweep's pairs that reach `level`."""
    if len(nodes) < 2:
        return
    position = np.empty(weights.n_nodes, np.intp)
    position[nodes] = np.arange(len(nodes))
    gaps, bars = np.zeros(len(nodes) - 1, np.int32), with_floor(Edges.empty(), level)
    for edges in weights.candidates(Sweep(nodes, gaps, bars, rows, start, len(nodes)), ignore):
        i, j = position[to_host(edges.u)], position[to_host(edges.v)]
        yield np.minimum(i, j), np.maximum(i, j)
