"""A scikit-learn feature selector that removes redundant columns."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpucore.backends.interface import METHODS, ColumnCorrelation
from gpucore.core.clusters import find_clusters
from gpucore.core.details import describe_clusters
from gpucore.core.forest import at_least
from gpucore.core.opening import open_for
from gpucore.core.source import Source
from gpucore.core.thresholds import resolve_size
from gpucore.data.inputs.arrays import as_cupy, is_on_device, library
from gpucore.data.inputs.parameters import check_choice, check_flag, check_integer
from gpucore.data.inputs.rapids import is_rapids, returned_table
from gpucore.data.inputs.tables import as_table, holds_numbers, take_columns
from gpucore.data.measures import MEASURES
from gpucore.exceptions import ExcludedVariablesWarning, NoClusterWarning, ParameterError, warn
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.selection.influence import influence
from gpucore.selection.order import PREFERENCES, in_turn, matched_target
from gpucore.selection.pairs import check_threshold
from gpucore.selection.turns import nearest_earlier, stand_ins
from gpucore.values.clustering import Clustering, used_settings
from gpucore.values.graphs import is_graph
from gpucore.values.members import relabelled
from gpucore.values.model import Model, fitted, setting


class CoreSelector(SelectorMixin, Model):
    """Drop the columns that another column stands in for.

    Columns take turns, those with the fewest gaps first. Among equals, the representatives that
    `CoreClustering` finds at ξ = `threshold` go first, and then the others from left to right. A
    column is kept unless one kept before it is at least `threshold` similar to it. Columns that are
    constant, or hold text, categories or dates, resemble none and stay.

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
    robust : bool, default=True
        Keep both columns of a pair whose similarity collapses without one sample: it falls below
        `threshold` and by over half, or the sample holds a code such as -999. `summary()` gives
        the reason. With False, no two kept columns reach the threshold.
    min_cluster_size, method, similarity, signed, normalize, backend, min_overlap, n_jobs
        As in `CoreClustering`, except that `similarity` cannot be "precomputed".

    Attributes
    ----------
    support_ : ndarray of bool, shape (p,)
        The kept columns.
    stand_in_ : ndarray of int32, shape (p,)
        For a kept column, itself; for a dropped one, the kept column that is most similar to it.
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
        robust: bool = True,
        min_cluster_size: int | str = "auto",
        method: str = "hybrid",
        similarity: str = "pearson",
        signed: bool = False,
        normalize: str | bool | None = "none",
        backend: str = "auto",
        min_overlap: int | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.threshold = threshold
        self.keep = keep
        self.prefer = prefer
        self.robust = robust
        self.min_cluster_size = min_cluster_size
        self.method = method
        self.similarity = similarity
        self.signed = signed
        self.normalize = normalize
        self.backend = backend
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, covariates: Any = None) -> Self:
        """Choose among the columns of an array, frame or sparse matrix.

        Only prefer="target" uses `y`. `normalize` and `covariates` act on the values that are
        compared, as in `CoreClustering`; `transform` returns the columns as they are given.
        """
        self._check(X)
        is_number = holds_numbers(X)
        if is_number is None or is_number.all():
            found = self._select(X, y, covariates)
        else:
            places = np.flatnonzero(is_number).astype(np.int32)
            found = _all_kept(pd.Index(X.columns), used_settings(self, backend="cpu"))
            if len(places):
                found = _merged(found, self._select(take_columns(X, places), y, covariates), places)
        validate_data(self, _header(X, len(found.labels)), skip_check_array=True)
        self._clustering, self._as_cudf = found, is_rapids(X)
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
            raise ParameterError(f"Expected a 2-D matrix, got {X.ndim} dimension(s).")
        validate_data(self, _header(X, X.shape[1]), skip_check_array=True, reset=False)
        return X[:, kept]

    def summary(self) -> pd.DataFrame:
        """Return a row for each column: whether it is kept, and if not, what stands in for it.

        `reason` says why a column was kept although it reaches the threshold with an earlier one.
        """
        return returned_table(self._table().drop(columns="is_representative"), self._as_cudf)

    def variables(self) -> pd.DataFrame:
        """Return the `summary`, and whether each column `is_representative` of its cluster."""
        return returned_table(self._table(), self._as_cudf)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.required = self.prefer == "target"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> NDArray[np.bool_]:
        return self.support_

    def _table(self) -> pd.DataFrame:
        found = self.to_clustering()
        is_replaced = ~self.support_ & (self.stand_in_ >= 0)
        stand_in_names = found.index.to_numpy(object)[self.stand_in_]
        table = found.variables()[["variable", "kept", "cluster", "is_representative"]]
        return table.assign(
            stand_in=np.where(is_replaced, stand_in_names, np.array(None)),
            correlation=found.details["correlation"],
            reason=found.details["reason"],
        )

    def _check(self, X: Any) -> None:
        check_threshold(self.threshold)
        check_flag("robust", self.robust)
        check_choice("keep", self.keep, ("distinct", "representatives"))
        check_choice("prefer", self.prefer, PREFERENCES)
        check_integer("min_cluster_size", self.min_cluster_size, 2, ("auto", "paper"))
        check_choice("method", self.method, METHODS)
        check_choice("similarity", self.similarity, MEASURES)
        if is_graph(X):
            raise ParameterError("CoreSelector takes samples by variables, not a Graph.")

    def _open(self, X: Any, covariates: Any) -> Source:
        with warnings.catch_warnings():
            if self.keep == "distinct":  # such columns are kept, so nothing is lost
                warnings.simplefilter("ignore", ExcludedVariablesWarning)
            return open_for(
                self, X, covariates=covariates, may_be_symmetric=True, needs_columns=True
            )

    def _select(self, X: Any, y: Any, covariates: Any) -> Clustering:
        """Choose among columns that all hold numbers."""
        source, level = self._open(X, covariates), float(self.threshold)
        weights, size = source.held, resolve_size(self.min_cluster_size, source.n_nodes)
        target = None
        if self.prefer == "target":
            target = matched_target(y, as_table(X).values.shape[0], source)
        with source.backend.running():
            groups, forest = find_clusters(source, self.method, size, level)
            assert forest is not None
            centres = describe_clusters(source, groups, forest, level, True).representatives
            reason = np.full(source.n_nodes, "", object)
            if self.keep == "distinct":
                # A column without a forest edge at the threshold has no such edge at all.
                linked = np.union1d(*at_least(forest, level)[:2])
                candidates = np.concatenate([centres, np.setdiff1d(linked, centres)])
                order = in_turn(source, candidates, self.prefer, target)
                stand_in = stand_ins(weights, order, level, self.robust).node
                if self.robust:
                    reason = _reasons(source, order[stand_in[order] == order], level)
            else:
                stand_in = relabelled(groups.labels, centres)
            correlation = _correlations(weights, stand_in)
        if self.keep == "representatives" and not len(centres):
            warn(
                f"No cluster has min_cluster_size={size} at threshold={level:g}, so there is "
                "no representative to keep. Lower one of them.",
                NoClusterWarning,
            )
        is_named = source.names is not None and not source.names.equals(pd.RangeIndex(len(reason)))
        return Clustering(
            groups.labels,
            source.names if is_named else None,
            centres,
            measure=weights.measure,
            min_overlap=self.min_overlap,
            preparation=source.model,
            method="CoreSelector",
            settings=used_settings(self, backend=source.backend.name),
            member_columns={"kept": stand_in == np.arange(source.n_nodes)},
            details={"stand_in": stand_in, "correlation": correlation, "reason": reason},
        )


def _correlations(weights: ColumnCorrelation, stand_in: Ids) -> Floats:
    """Return each dropped column's r with its stand-in, and NaN for the others."""
    is_replaced = (stand_in >= 0) & (stand_in != np.arange(len(stand_in)))
    replaced = np.flatnonzero(is_replaced).astype(np.int32)
    correlation = np.full(len(stand_in), np.nan)
    if len(replaced):
        correlation[replaced] = weights.pairs(replaced, stand_in[replaced])
    return correlation


def _reasons(source: Source, kept: Ids, level: float) -> NDArray[np.object_]:
    """Explain each of the `kept` columns, given in turn, that is similar to an earlier one."""
    weights = source.held
    assert source.samples is not None
    pairs = nearest_earlier(weights, kept, level)
    found = influence(weights, pairs)
    twins = pairs.first if source.names is None else source.names[pairs.first]
    samples = source.samples[found.sample].tolist()
    reasons = np.full(source.n_nodes, "", object)
    for k, twin in enumerate(twins.tolist()):
        left_out = f"sample {samples[k]!r}"
        if found.is_code[k]:
            left_out = f"the samples that hold a far-off code, such as {samples[k]!r}"
        reasons[pairs.second[k]] = (
            f"its similarity to {twin!r} falls from {pairs.weight[k]:.2f} to "
            f"{found.without[k]:.2f} without {left_out}"
        )
    return reasons


def _all_kept(names: pd.Index, settings: dict[str, Any]) -> Clustering:
    """Return the selection of columns that resemble no other."""
    count = len(names)
    return Clustering(
        np.full(count, -1, np.int32),
        names,
        np.empty(0, np.int32),
        method="CoreSelector",
        settings=settings,
        member_columns={"kept": np.ones(count, np.bool_)},
        details={
            "stand_in": np.arange(count, dtype=np.int32),
            "correlation": np.full(count, np.nan),
            "reason": np.full(count, "", object),
        },
    )


def _merged(whole: Clustering, part: Clustering, places: Ids) -> Clustering:
    """Write the selection among the columns at `places` into that of all columns."""
    whole.labels[places] = part.labels
    whole.member_columns["kept"][places] = part.member_columns["kept"]
    whole.details["stand_in"][places] = relabelled(part.details["stand_in"], places)
    for name in ("correlation", "reason"):
        whole.details[name][places] = part.details[name]
    centres = places[part.representatives]
    return replace(whole, representatives=centres, measure=part.measure, settings=part.settings)


def _header(X: Any, n_columns: int) -> Any:
    """Return something on the host from which scikit-learn can read the width and names of X."""
    if library(X) == "cudf":
        return pd.DataFrame(columns=X.columns)
    return X if hasattr(X, "columns") else np.empty((0, n_columns))
