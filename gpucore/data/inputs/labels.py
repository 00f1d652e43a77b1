"""Read labels that were made elsewhere: a Series, a dictionary, an array or a table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.tables import foreign_frame
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Ids

_NAME_COLUMNS = ("variable", "item")


class Labels(NamedTuple):
    """Clusters counted from 0, what they were called, and the table's other columns."""

    codes: Ids
    clusters: pd.Index
    names: pd.Index | None
    columns: pd.DataFrame


def as_labels(labels: Any) -> Labels:
    """Number the clusters in sorted order. A missing or negative label is no cluster."""
    labels = to_host(labels)
    if (frame := foreign_frame(labels)) is not None:
        labels = pd.DataFrame(frame.to_dict(as_series=False))
    if not isinstance(labels, pd.DataFrame) and (isinstance(labels, dict) or np.ndim(labels) == 1):
        labels = pd.Series(labels).to_frame("cluster")
    if not isinstance(labels, pd.DataFrame) or "cluster" not in labels.columns:
        raise ParameterError(
            "Expected a fitted model, a Clustering, a label for each variable, or a table with a "
            f'"cluster" column; got {type(labels).__name__}.'
        )
    for heading in labels.columns.intersection(_NAME_COLUMNS)[:1]:
        labels = labels.set_index(heading)
    values = labels["cluster"].astype(object)
    numbers = pd.to_numeric(values, errors="coerce").astype(np.float64)
    if numbers.count() == values.count():  # AnnData keeps numbers as text
        if (numbers.fillna(0) % 1 != 0).any():
            raise ParameterError("Labels must be whole numbers or names, not fractions.")
        codes, clusters = pd.factorize(numbers.mask(numbers < 0), sort=True)
        clusters = clusters.astype(np.int64)
    else:
        codes, clusters = pd.factorize(values, sort=True)
    is_unnamed = labels.index.equals(pd.RangeIndex(len(labels)))
    names = None if is_unnamed else labels.index
    return Labels(codes.astype(np.int32), clusters.rename("cluster"), names, labels)
