"""Put a matrix of data in order."""

from typing import Any

import numpy as np
from scipy import sparse


def canonical_csc(matrix: Any) -> Any:
    """Return sparse data by columns, with sorted and unrepeated rows; the input is untouched."""
    matrix = sparse.csc_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def observed_rows(values: Any) -> Any:
    """Return the rows that are not wholly missing, in the array type of `values`."""
    n, p = values.shape
    if sparse.issparse(values):
        return np.flatnonzero(np.bincount(values.indices[np.isnan(values.data)], minlength=n) < p)
    return (values == values).any(axis=1).nonzero()[0]
