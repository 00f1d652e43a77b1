"""Steps that read alike on a NumPy array and on a canonical CSC matrix, and keep zeros unstored."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.matrices import observed_rows
from gpucore.runtime.dtypes import Flags, Floats

BLOCK_VALUES = 1 << 20  # that are dense at once


def stored(values: Any) -> Any:
    """Return the values that the matrix holds in memory."""
    return values.data if sparse.issparse(values) else values


def dense(values: Any) -> Floats:
    """Return a new float64 array."""
    if sparse.issparse(values):
        return values.astype(np.float64, copy=False).toarray()
    return np.array(values, np.float64)


def mapped(values: Any, function: Callable[[Floats, Any], Any], by_row: Any = None) -> Any:
    """Return a float64 copy that `function(entries, their rows' figures)` has changed in place."""
    entries = np.array(stored(values), np.float64)
    if not sparse.issparse(values):
        function(entries, None if by_row is None else by_row[:, None])
        return entries
    for start in range(0, len(entries), BLOCK_VALUES):
        part = slice(start, start + BLOCK_VALUES)
        function(entries[part], None if by_row is None else by_row[values.indices[part]])
    return sparse.csc_array((entries, values.indices, values.indptr), values.shape)


def observed_flags(values: Any) -> Flags:
    """Tell which rows are not wholly missing."""
    return np.isin(np.arange(values.shape[0]), observed_rows(values))


def runs(n: int, p: int) -> Iterator[slice]:
    """Cut p columns of n rows into runs that are small enough to be dense."""
    step = max(BLOCK_VALUES // n, 1)
    return (slice(start, min(start + step, p)) for start in range(0, p, step))


def spaced(count: int, most: int) -> slice:
    """Pick at most `most` of `count` positions, evenly."""
    return slice(None, None, -(-count // most))
