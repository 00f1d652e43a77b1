"""What the estimators that cluster rows, or the items of a square matrix, have in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from gpucore.data.dataset import Dataset
from gpucore.data.inputs.anndata import obs_covariates
from gpucore.data.inputs.tables import Table, record_features
from gpucore.data.measures import Pearson
from gpucore.data.preparation import check_normalize, prepare, prepare_like, refuse_preparation
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.messages import Message, Parameter, Wording
from gpucore.values.clustering import Clustering
from gpucore.values.graphs import is_graph
from gpucore.values.model import Model, fitted


class ItemClusterer(ClusterMixin, Model):
    """Puts every item in a cluster. A Graph, or X under "precomputed", is items by items."""

    similarity: str
    normalize: str | bool | None
    names_ = fitted(lambda found: found.names)
    # Analyses take the items for variables, so a model of the rows is not `Clustering.preparation`.
    preparation_ = fitted(lambda found: found.details.get("preparation"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.similarity == "precomputed"
        return tags

    def _is_square(self, X: Any) -> bool:
        return self.similarity == "precomputed" or is_graph(X)

    def _prepare(self, X: Any, table: Table, covariates: Any) -> Dataset:
        """Apply `normalize` and `covariates` to the table that was read from X."""
        normalize, covariates = check_normalize(self.normalize), obs_covariates(X, covariates)
        if self._is_square(X):
            refuse_preparation(normalize, covariates)
            return prepare_like(table, None, Pearson())
        return prepare(table, normalize, covariates, Pearson())  # which transforms no column

    def _record(self, X: Any, data: Dataset, labels: Any, **fields: Any) -> None:
        """Store the result, with the `fields` of a `Clustering` that depend on the method."""
        fields["details"] = {"preparation": data.model, **fields.get("details", {})}
        self._clustering = Clustering(
            np.array(labels, np.int32),
            data.samples,
            unit="item",
            axis=None if self._is_square(X) else "rows",
            method=type(self).__name__,
            **fields,
        )
        record_features(self, data.shape[1], data.names)


def check_count(n_clusters: int | None, n_items: int) -> None:
    """Refuse more clusters than items."""
    if n_clusters is not None and n_clusters > n_items:
        raise ParameterError(
            Parameter("n_clusters", n_clusters),
            f" exceeds the number of items, n_samples={n_items}.",
        )


def warn_of_count(cause: str, wanted: int, found: int) -> None:
    """Say that the profile lacks the number of clusters that was asked for."""
    warn(
        Message(
            f"{cause} with {wanted} clusters; ",
            Wording("labels_", "the result"),
            f" has {found}. ",
            Wording("profile_", "profile.tsv"),
            " lists the counts that exist.",
        )
    )


def check_exclusive(estimator: BaseEstimator, first: str, second: str) -> None:
    """Refuse two parameters that cannot both hold."""
    if getattr(estimator, first) is not None and getattr(estimator, second) is not None:
        raise ParameterError("Give ", Parameter(first), " or ", Parameter(second), ", not both.")
