"""A scikit-learn feature selector that removes redundant columns."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpucore.backends.interface import METHODS, Correlation
from gpucore.core.clusters import find_clusters
from gpucore.core.details import describe_clusters
from gpucore.core.forest import at_least
from gpucore.core.source import Source, open_source
from gpucore.core.thresholds import resolve_size
from gpucore.data.inputs.arrays import as_cupy, is_on_device, library
from gpucore.data.inputs.parameters import check_choice, check_integer, check_number
from gpucore.data.inputs.rapids import is_rapids, returned_table
from gpucore.data.inputs.tables import holds_numbers, take_columns
from gpucore.data.measures import MEASURES, get_measure
from gpucore.exceptions import ExcludedVariablesWarning, NoClusterWarning, warn
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.selection.order import PREFERENCES, in_turn, matched_target
from gpucore.selection.turns import stand_ins
from gpucore.values.clustering import Clustering, used_settings
from gpucore.values.graphs import Graph
from gpucore.values.model import Model, fitted, setting


class CoreSelector(SelectorMixin, Model):
    """Drop the columns that another column stands in for.

    Columns take turns, those with the fewest gaps first. Among equals, the representatives that
    `CoreClustering` finds at ξ = `threshold` go first, and then the others from left to right. A
    column is kept unless one kept before it is at least `threshold` similar to it, both with and
    without the pair's most influential sample. Columns that are constant, or hold text, categories
    or dates, resemble none and stay.

    For n samples and p columns, time is O(n p²) and memory O(n p). NaN marks a missing value.

    Parameters
    ----------
    threshold : float, default=0.8
        Above 0 and at most 1; inclusive.
    keep : {"distinct", "representatives"}, default="distinct"
        "representatives" is the paper's selection: one column for each cluster, and no other.
    prefer : {"complete", "variance", "target"}, default="complete"
        Which of two similar columns stays: the one with fewer gaps, the one with more variance, or
        the one that says more about `y`.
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
    >>> X = [[1, 2, 5], [2, 4, 1], [3, 6, 4], [4, 9, 2], [5, 10, 3]]
    >>> CoreSelector().fit(X).get_support().tolist()
    [True, False, True]
    """

    support_ = fitted(lambda found: found.member_columns["kept"])
    stand_in_ = fitted(lambda found: found.details["stand_in"])
    representatives_ = fitted(lambda found: found.representatives)
    backend_ = setting("backend")

    def __init__(
        self,
        threshold: float = 0.8,
        *,
        keep: str = "distinct",
        prefer: str = "complete",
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
        self.prefer = prefer
        self.min_cluster_size = min_cluster_size
        self.method = method
        self.similarity = similarity
        self.signed = signed
        self.backend = backend
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose among the columns of an array, frame or sparse matrix.

        Only prefer="target" uses `y`.
        """
        self._check(X)
        is_number, numbers, source = holds_numbers(X), X, None
        if is_number is not None and not is_number.all():
            numbers = take_columns(X, np.flatnonzero(is_number)) if is_number.any() else None
        if numbers is not None or is_number is None:
            source = self._open(numbers)
            is_number = np.ones(source.n_nodes, np.bool_) if numbers is X else is_number
        assert is_number is not None
        p, places = len(is_number), np.flatnonzero(is_number).astype(np.int32)
        labels, stand_in = np.full(p, -1, np.int32), np.arange(p, dtype=np.int32)
        correlation, centres, backend = np.full(p, np.nan), places[:0], "cpu"
        if source is not None:
            y = matched_target(y, numbers, source) if self.prefer == "target" else None
            with source.backend.running():
                labels[places], centres, chosen, correlation[places] = self._choose(source, y)
            stand_in[places], backend = np.append(places, -1)[chosen], source.backend.name

        validate_data(self, _header(X, p), skip_check_array=True)
        names = source.names if source and numbers is X else pd.Index(X.columns)
        self._as_cudf = is_rapids(X)
        self._clustering = Clustering(
            labels,
            None if names is None or names.equals(pd.RangeIndex(p)) else names,
            places[centres],
            measure=get_measure(self.similarity, self.signed),
            min_overlap=self.min_overlap,
            method="CoreSelector",
            settings=used_settings(self, backend=backend),
            member_columns={"kept": stand_in == np.arange(p)},
            details={"stand_in": stand_in, "correlation": correlation},
        )
        return self

    def transform(self, X: Any) -> Any:
        """Return the kept columns of X.

        Data in GPU memory stays there, and a frame with text, categories or dates stays a frame.
        """
        check_is_fitted(self)
        is_number, kept = holds_numbers(X), self.get_support(indices=True)
        if is_number is not None and (is_on_device(X) or not is_number.all()):
            validate_data(self, _header(X, len(is_number)), skip_check_array=True, reset=False)
            return take_columns(X, kept)
        if not is_on_device(X):
            return super().transform(X)
        X = X.tocsr() if library(X) == "cupyx" else as_cupy(X)
        if X.ndim != 2:
            raise ValueError(f"Expected a 2-D matrix, got {X.ndim} dimension(s).")
        validate_data(self, _header(X, X.shape[1]), skip_check_array=True, reset=False)
        return X[:, kept]

    def summary(self) -> pd.DataFrame:
        """Return a row for each column: whether it is kept, and if not, what stands in for it."""
        found = self.to_clustering()
        names = found.index.to_numpy(object)
        is_replaced = ~self.support_ & (self.stand_in_ >= 0)
        columns = {
            "variable": found.index.to_numpy(),
            "kept": self.support_,
            "cluster": self.labels_,
            "stand_in": np.where(is_replaced, names[self.stand_in_], np.array(None)),
            "correlation": found.details["correlation"],
        }
        return returned_table(pd.DataFrame(columns), self._as_cudf)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.required = self.prefer == "target"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> NDArray[np.bool_]:
        return self.support_

    def _check(self, X: Any) -> None:
        check_number("threshold", self.threshold)
        if not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, got {self.threshold!r}.")
        check_choice("keep", self.keep, ("distinct", "representatives"))
        check_choice("prefer", self.prefer, PREFERENCES)
        check_integer("min_cluster_size", self.min_cluster_size, 2, ("auto", "paper"))
        check_choice("method", self.method, METHODS)
        check_choice("similarity", self.similarity, MEASURES)
        if isinstance(X, Graph) or library(X) == "cugraph":
            raise TypeError("CoreSelector takes samples by variables, not a Graph.")

    def _open(self, X: Any) -> Source:
        options = ("similarity", "signed", "min_overlap", "backend", "n_jobs")
        with warnings.catch_warnings():
            if self.keep == "distinct":  # such columns are kept, so nothing is lost
                warnings.simplefilter("ignore", ExcludedVariablesWarning)
            return open_source(X, **{name: getattr(self, name) for name in options})

    def _choose(self, source: Source, y: Any) -> tuple[Ids, Ids, Ids, Floats]:
        """Return labels, representatives, stand-ins, and each column's r with its stand-in."""
        weights, p, level = source.weights, source.n_nodes, float(self.threshold)
        assert isinstance(weights, Correlation)
        size = resolve_size(self.min_cluster_size, p)
        groups, forest = find_clusters(source, self.method, size, level)
        assert forest is not None
        centres = describe_clusters(source, groups, forest, level, True).representatives
        if self.keep == "distinct":
            # A column without a forest edge at the threshold has no such edge at all.
            linked = np.union1d(*at_least(forest, level)[:2])
            order = np.concatenate([centres, np.setdiff1d(linked, centres)])
            stand_in = stand_ins(weights, in_turn(source, order, self.prefer, y), level)
        else:
            stand_in = np.append(centres, np.int32(-1))[groups.labels]
            if not len(centres):
                warn(
                    f"No cluster has min_cluster_size={size} at threshold={level:g}, so there is "
                    "no representative to keep. Lower one of them.",
                    NoClusterWarning,
                )
        dropped = np.flatnonzero((stand_in != np.arange(p)) & (stand_in >= 0)).astype(np.int32)
        correlation = np.full(p, np.nan)
        if len(dropped):
            correlation[dropped] = weights.pairs(dropped, stand_in[dropped])
        return groups.labels, centres, stand_in, correlation


def _header(X: Any, n_columns: int) -> Any:
    """Return something on the host from which scikit-learn can read the width and names of X."""
    if library(X) == "cudf":
        return pd.DataFrame(columns=X.columns)
    return X if hasattr(X, "columns") else np.empty((0, n_columns))
