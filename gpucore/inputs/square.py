"""The input gate of the methods that hold an N x N matrix."""

import warnings
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from gpucore.inputs.tables import Table, as_host_table, as_table, describe
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.memory import require_memory

_TILE = 128
_NOISE = 1e-6  # relative to the largest entry; a matrix may have been computed in float32


def as_samples(X: Any, method: str, n_matrices: float) -> Table:
    """Return samples by features as finite, C-ordered float64 on the host.

    `method` will allocate `n_matrices` float64 arrays of N x N for the N rows. If those cannot
    fit, MemoryError gives the size needed before X is read. `values` may be the caller's memory.
    """
    if shape := matrix_shape(X):
        _require_room(X, shape, method, n_matrices)
    return as_host_table(X)


def as_square(X: Any, method: str, n_matrices: float) -> Table:
    """Like `as_samples` for a square matrix, which keeps its signs, direction and diagonal.

    `n_matrices` leaves out the matrix returned. Entries missing from a sparse matrix are 0. A
    frame whose columns name its rows in another order is read by name. `samples` holds the names
    of the N items: a frame's index, or its columns where only those carry names.
    """
    if shape := matrix_shape(X):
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


def as_similarity(X: Any, method: str, n_matrices: float) -> Table:
    """Like `as_square` for undirected similarities, where higher is closer.

    The result is exactly symmetric: rounding noise is averaged away, and more is refused. So is
    an entry above both of its diagonal entries, which every distance matrix has and no
    correlation, covariance or kernel matrix has.
    """
    table = as_square(X, method, n_matrices)
    values, diagonal = table.values, table.values.diagonal()
    if not _is_symmetric(values):
        values = _symmetrised(table, method)
    noise = _NOISE * np.abs(diagonal).max()
    for i in np.flatnonzero(values.max(axis=1) > diagonal + noise).tolist():
        excess = values[i] - np.maximum(diagonal, diagonal[i])
        if excess[j := int(excess.argmax())] > noise:
            raise ValueError(
                f"{method} takes similarities, where higher is closer, but items "
                f"{describe(i, table.samples)} and {describe(j, table.samples)} score "
                f"{values[i, j]:g} with each other and {diagonal[i]:g} and {diagonal[j]:g} with "
                "themselves. For distances D, pass -D. For a graph, set the diagonal to the "
                "largest weight."
            )
    return table._replace(values=values)


def as_items(X: Any, precomputed: bool, method: str, n_matrices: float) -> Table:
    """Read X with `as_similarity` or `as_samples`, warning of samples that look precomputed."""
    if precomputed:
        return as_similarity(X, method, n_matrices)
    table = as_samples(X, method, n_matrices)
    n_rows, n_columns = table.values.shape
    corner = table.values[:_TILE, :_TILE]
    if n_rows == n_columns > 2 and np.ptp(corner) > 0 and np.allclose(corner, corner.T, atol=0):
        warnings.warn(
            f"X looks like a symmetric matrix, but {method} is reading its rows as samples. "
            'Set similarity="precomputed" for similarities, and pass -D for distances D.',
            stacklevel=2,
        )
    return table


def read_only(matrix: Floats) -> Floats:
    """View a matrix as read-only, or Numba would compile once more for callers whose input is."""
    view = matrix.view()
    view.flags.writeable = False
    return view


def upper_tiles(size: int, width: int) -> list[tuple[slice, slice]]:
    """Cover the diagonal and upper triangle of a square matrix with (rows, columns) tiles."""
    bands = [slice(start, start + width) for start in range(0, size, width)]
    return list(combinations_with_replacement(bands, 2))


def matrix_shape(X: Any) -> tuple[int, int] | None:
    """Read a matrix's shape without converting it. `as_host_table` refuses what has none."""
    if isinstance(X, list | tuple) and X:
        shape = (len(X), *np.shape(X[0]))
    else:
        shape = tuple(X.shape if hasattr(X, "shape") else as_table(X).values.shape)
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


def _is_symmetric(values: Floats) -> bool:
    return all((values[a, b] == values[b, a].T).all() for a, b in upper_tiles(len(values), _TILE))


def _symmetrised(table: Table, method: str) -> Floats:
    values = table.values
    require_memory(values.nbytes, f"A symmetric copy of the matrix of {len(values):,} items")
    noise = _NOISE * max(values.max(), -values.min())
    result = np.empty_like(values)
    for a, b in upper_tiles(len(values), _TILE):
        upper, lower = values[a, b], values[b, a].T
        if (uneven := np.abs(upper - lower) > noise).any():
            i, j = np.argwhere(uneven)[0] + (a.start, b.start)
            raise ValueError(
                f"{method} needs a symmetric matrix, but item {describe(i, table.samples)} scores "
                f"{values[i, j]:.9g} with item {describe(j, table.samples)}, and {values[j, i]:.9g}"
                " the other way. Pass (S + S.T) / 2 to use the mean of both."
            )
        result[a, b] = upper / 2 + lower / 2
        result[b, a] = result[a, b].T
    return result
