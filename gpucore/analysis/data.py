"""Match data with the model that was fitted on it, or on other samples of the same variables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from gpucore.estimator import CoreClustering
from gpucore.inputs.arrays import to_host
from gpucore.inputs.matrices import canonical_csc, observed_rows
from gpucore.inputs.rapids import is_rapids, returned_table
from gpucore.inputs.tables import as_table, describe


class Data(NamedTuple):
    """Samples by the model's variables, in the model's order, on the host."""

    values: Any  # a NumPy array or a canonical CSC matrix; maybe the caller's, so never written
    variables: pd.Index
    samples: pd.Index | None
    observed: Any  # the rows that are not wholly missing
    is_cudf: bool

    def returned(self, table: pd.DataFrame) -> pd.DataFrame:
        """Hand a result back as cuDF if the data came that way."""
        return returned_table(table, self.is_cudf)


def model_data(model: CoreClustering, X: Any) -> Data:
    """Pick the model's variables from X: by name if both have names, and otherwise by position."""
    if not isinstance(model, CoreClustering):
        raise TypeError(f"Expected a fitted CoreClustering, got {type(model).__name__}.")
    check_is_fitted(model)
    if model.forest_ is None or model.similarity == "precomputed":
        raise ValueError(
            "This needs a model fitted on samples by variables, not on a graph or a similarity "
            "matrix."
        )
    table, names = as_table(X), model.forest_.names
    values = to_host(table.values)
    if is_sparse := sparse.issparse(values):
        values = canonical_csc(values)
    if names is not None and table.variables is not None and not names.equals(table.variables):
        values = values[:, _positions(names, table.variables)]
    if values.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {values.shape[1]:,} variables, but the model has {model.n_features_in_:,}."
        )
    if (is_infinite := np.isinf(values.data if is_sparse else values)).any():
        columns = values.tocoo().col[is_infinite] if is_sparse else is_infinite.nonzero()[1]
        raise ValueError(
            f"Variable {describe(int(columns.min()), names)} holds an infinite value. Replace it "
            "by NaN to treat it as missing."
        )
    observed = observed_rows(values)
    if len(observed) < 2:
        raise ValueError(f"This needs at least 2 samples, and X has {len(observed)}.")
    variables = pd.RangeIndex(values.shape[1]) if names is None else names
    return Data(values, variables, table.samples, observed, is_rapids(X))


def cluster_index(model: CoreClustering) -> pd.Index:
    """Label the clusters as `summary()` does."""
    return pd.RangeIndex(model.n_clusters_, name="cluster")


def _positions(wanted: pd.Index, given: pd.Index) -> Any:
    if len(absent := wanted[~wanted.isin(given)]):
        raise ValueError(
            f"X lacks {len(absent):,} of the model's variables, such as {absent.tolist()[0]!r}."
        )
    candidates = np.flatnonzero(given.isin(wanted))
    for names in (wanted, given[candidates]):
        if names.has_duplicates:
            raise ValueError(
                f"The name {names[names.duplicated()].tolist()[0]!r} is repeated, so X needs the "
                "very columns that the model was fitted on, in their order."
            )
    return candidates[given[candidates].get_indexer(wanted)]
