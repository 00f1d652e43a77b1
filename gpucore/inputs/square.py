"""The input gate of the methods that hold an N x N matrix."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.inputs.tables import Table, as_host_table
from gpucore.runtime.memory import require_memory


def as_samples(X: Any, method: str, n_matrices: float) -> Table:
    """Return samples by features as finite, C-ordered float64 on the host.

    `method` will allocate `n_matrices` float64 arrays of N x N for the N rows. If those cannot
    fit, MemoryError gives the size needed before X is read. `values` may be the caller's memory.
    """
    if shape := _shape(X):
        _require_room(X, shape, method, n_matrices)
    return as_host_table(X)


def as_square(X: Any, method: str, n_matrices: float) -> Table:
    """Like `as_samples` for a square matrix, which keeps its signs, direction and diagonal.

    `n_matrices` leaves out the matrix returned. Entries missing from a sparse matrix are 0. A
    frame whose columns name its rows in another order is read by name. `samples` holds the names
    of the N items: a frame's index, or its columns where only those carry names.
    """
    if shape := _shape(X):
        if shape[0] != shape[1]:
            raise ValueError(
                f"A precomputed matrix must be square, got shape {shape}. "
                'To cluster rows as samples, leave out similarity="precomputed".'
            )
        _require_room(X, shape, method, n_matrices)
    values, columns, rows = as_host_table(X)
    if rows is None or columns is None or rows.equals(columns):
        return Table(values, columns, rows)
    if rows.is_unique and columns.is_unique and (order := columns.get_indexer(rows)).min() >= 0:
        return Table(values.take(order, axis=1), columns, rows)
    return Table(values, columns, columns if isinstance(rows, pd.RangeIndex) else rows)


def _shape(X: Any) -> tuple[int, int] | None:
    """Read a matrix's shape without converting it. `as_host_table` refuses what has none."""
    if isinstance(X, list | tuple) and X:
        shape = (len(X), *np.shape(X[0]))
    else:
        shape = tuple(X.shape if hasattr(X, "shape") else np.asarray(X).shape)
    return (int(shape[0]), int(shape[1])) if len(shape) == 2 and 0 not in shape else None


def _require_room(X: Any, shape: tuple[int, int], method: str, n_matrices: float) -> None:
    n_rows, n_columns = shape
    used_in_place = isinstance(X, np.ndarray) and X.dtype == np.float64 and X.flags.c_contiguous
    bytes_per_value = 1 if used_in_place else 9  # the check for finite values takes one
    require_memory(
        8 * n_matrices * n_rows**2 + bytes_per_value * n_rows * n_columns,
        f"{method} on {n_rows:,} items",
        "Its memory grows as N²: use fewer items, or CoreClustering, whose memory grows as N.",
    )
