"""What the estimators that cluster rows, or the items of a square matrix, have in common."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpucore.data.inputs.tables import Table, record_features
from gpucore.exceptions import ParameterError, warn
from gpucore.pairwise.reading import is_graph
from gpucore.runtime.messages import Message, Parameter, Wording
from gpucore.values.clustering import Clustering
from gpucore.values.storage import Stored


class ItemClusterer(Stored, ClusterMixin, BaseEstimator):
    """Puts every item in a cluster. A Graph, or X under "precomputed", is items by items."""

    similarity: str
    _took_graph = False

    def to_clustering(self) -> Clustering:
        """Return the result as the value that analyses, plots and files take."""
        check_is_fitted(self)
        return Clustering(
            np.array(self.labels_, np.int32),
            self.names_,
            unit="item",
            axis=None if self._took_graph or self.similarity == "precomputed" else "rows",
            method=type(self).__name__,
            **self._particulars(),
        )

    def summary(self) -> pd.DataFrame:
        """Return a row for each cluster, with its `size` and its `members` by name."""
        return self.to_clustering().summary()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.similarity == "precomputed"
        return tags

    def _particulars(self) -> dict[str, Any]:
        """Return the fields of the `Clustering` that depend on the method."""
        raise NotImplementedError

    def _is_square(self, X: Any) -> bool:
        return self.similarity == "precomputed" or is_graph(X)

    def _record(self, X: Any, table: Table, labels: Any) -> None:
        """Set the labels, the items' names, and scikit-learn's record of the input."""
        self.labels_, self.n_clusters_ = labels, int(labels.max()) + 1
        self.names_, self._took_graph = table.samples, is_graph(X)
        record_features(self, table.values.shape[1], table.variables)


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
            f"{cause} with {wanted} clusters; ", Wording("labels_", "the result"),
            f" has {found}. ", Wording("profile_", "profile.tsv"), " lists the counts that exist.",
        )
    )  # fmt: skip


def check_exclusive(estimator: BaseEstimator, first: str, second: str) -> None:
    """Refuse two parameters that cannot both hold."""
    if getattr(estimator, first) is not None and getattr(estimator, second) is not None:
        raise ParameterError("Give ", Parameter(first), " or ", Parameter(second), ", not both.")
