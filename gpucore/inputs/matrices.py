"""Check a given similarity matrix, and put a matrix of data in order."""

from typing import Any

import numpy as np
from scipy import sparse

from gpucore.inputs.square import upper_tiles
from gpucore.inputs.tables import Table, describe
from gpucore.runtime.threads import stream

_HOST_TILE, _DEVICE_TILE = 256, 4096


def check_square(table: Table) -> None:
    """Require one row and one column for each variable, in one order."""
    if table.values.shape[0] != table.values.shape[1]:
        raise ValueError(
            f"A precomputed similarity matrix must be square, got shape {table.values.shape}."
        )
    rows, columns = table.samples, table.variables
    if rows is None or columns is None or rows.equals(columns):
        return
    if set(rows) == set(columns):
        raise ValueError("The similarity matrix lists its rows and columns in different orders.")


def check_dense_weights(table: Table, tolerance: float, n_threads: int) -> None:
    """Require finite weights >= 0, symmetric to `tolerance` of the largest off the diagonal."""
    matrix, size = table.values, len(table.values)
    if not 0 <= float(matrix.min()) <= float(matrix.max()) < np.inf:
        is_valid = (matrix >= 0) & (matrix < np.inf)
        i, j = divmod(int(is_valid.argmin()), size)
        kind = "Negative values in data" if float(matrix[i, j]) < 0 else "NaN or inf in data"
        raise ValueError(
            f"{kind}: the similarity between {_pair(table, i, j)} is {float(matrix[i, j])}. "
            "Weights must be finite and >= 0; for correlations, take their absolute value."
        )

    def compare(tile: tuple[slice, slice]) -> tuple[float, float, int, int]:
        rows, columns = tile
        upper, lower = matrix[rows, columns].copy(), matrix[columns, rows].T.copy()
        if rows == columns:
            upper.reshape(-1)[:: len(upper) + 1] = lower.reshape(-1)[:: len(upper) + 1] = 0
        difference = abs(upper - lower)
        i, j = divmod(int(difference.argmax()), difference.shape[1])
        largest = max(float(upper.max()), float(lower.max()))
        return float(difference[i, j]), largest, rows.start + i, columns.start + j

    step, n_threads = (
        (_HOST_TILE, n_threads) if isinstance(matrix, np.ndarray) else (_DEVICE_TILE, 1)
    )
    tiles = list(stream(compare, upper_tiles(size, step), n_threads))
    difference, _, i, j = max(tiles)
    if difference > tolerance * max(tile[1] for tile in tiles):
        raise ValueError(
            f"The similarity matrix is not symmetric: between {_pair(table, i, j)} it holds "
            f"{float(matrix[i, j])} one way and {float(matrix[j, i])} the other."
        )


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


def _pair(table: Table, i: int, j: int) -> str:
    return f"variables {describe(i, table.variables)} and {describe(j, table.variables)}"
