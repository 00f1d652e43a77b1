"""The one gate for square matrices: their shape, their names and their symmetry."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.tables import Table, as_table, describe, foreign_frame
from gpucore.exceptions import ParameterError
from gpucore.runtime.jit import jit
from gpucore.runtime.messages import Parameter
from gpucore.runtime.threads import stream

ASYMMETRY = 1e-6  # of the largest entry off the diagonal, which may have been made in float32
_HOST_TILE, _DEVICE_TILE = 256, 4096


def as_square(X: Any) -> Table:
    """Like `as_table`, with one row and one column for each node, and the nodes' names on both.

    Nodes are named and ordered as the rows are, by a frame's index or else by a first column of
    text. Columns that name them in another order are read by name. If only the columns have
    names, those count.
    """
    values, columns, rows = _labelled(X)
    if values.shape[0] != values.shape[1]:
        raise ParameterError(
            f"A precomputed matrix must be square, got shape {values.shape}.",
            _odd_name(rows, columns),
            " For samples by variables, leave out ",
            Parameter("similarity", "precomputed"),
            ".",
        )
    if rows is None or columns is None or rows.equals(columns):
        return Table(values, columns, columns)
    # A file's headings are text, even where its row names were read as numbers.
    down, across = _as_text(rows), _as_text(columns)
    if down.is_unique and across.is_unique and (order := across.get_indexer(down)).min() >= 0:
        names = columns[order] if _is_default(rows) else rows
        if not down.equals(across):
            values = _in_order(values, order)
        return Table(values, names, names)
    if _is_default(rows):
        return Table(values, columns, columns)
    if not _is_default(columns) and (down.isin(across) & (down != across)).any():
        raise ParameterError(
            "The matrix lists its rows and columns in different orders, and they cannot be matched "
            "by name." + (_odd_name(rows, columns) or " A name is repeated.")
        )
    return Table(values, rows, rows)


def check_weights(table: Table, n_threads: int) -> None:
    """Require a dense matrix to be symmetric, with finite weights >= 0."""
    matrix = table.values
    if not 0 <= float(matrix.min()) <= float(matrix.max()) < np.inf:
        is_valid = (matrix >= 0) & (matrix < np.inf)
        i, j = divmod(int(is_valid.argmin()), len(matrix))
        kind = "Negative values in data" if float(matrix[i, j]) < 0 else "NaN or inf in data"
        raise ParameterError(
            f"{kind}: the similarity between {pair(table, i, j)} is {float(matrix[i, j])}. "
            "Weights must be finite and >= 0; for correlations, take their absolute value."
        )
    check_symmetry(table, n_threads)


def check_symmetry(table: Table, n_threads: int) -> bool:
    """Refuse a finite matrix that rounding cannot explain; tell whether it is exactly symmetric."""
    matrix = table.values
    if sparse.issparse(matrix):
        parts = [_compare_sparse(matrix)]
    elif isinstance(matrix, np.ndarray):
        tiles = upper_tiles(len(matrix), _HOST_TILE)
        parts = list(stream(lambda tile: _compare(matrix, *tile), tiles, n_threads))
    else:
        parts = [_compare(matrix, *tile) for tile in upper_tiles(len(matrix), _DEVICE_TILE)]
    difference, _, i, j = max(parts)
    if difference > ASYMMETRY * max(part[1] for part in parts):
        raise ParameterError(
            f"The similarity matrix is not symmetric: between {pair(table, i, j)} it holds "
            f"{float(matrix[i, j])} one way and {float(matrix[j, i])} the other. Average it with "
            "its transpose to use the mean of both."
        )
    return difference == 0


def refuse_symmetric(values: Any, how: object) -> None:
    """Refuse as samples what can only be a matrix of pairs; `how` says how to pass it as that."""
    n_rows, n_columns = values.shape
    # Two rows are symmetric by a single coincidence.
    if n_rows == n_columns > 2 and _looks_pairwise(values):
        raise ParameterError(
            "The table is square and symmetric, like a matrix of similarities, but it was to be "
            "read as samples by variables. To read it as similarities, ",
            how,
            ". If its rows are samples after all, compute the similarities from them first.",
        )


def _looks_pairwise(values: Any) -> bool:
    """Tell whether a square matrix is symmetric, with more than one value off its diagonal."""
    if sparse.issparse(values):
        values = sparse.csr_array(values)
        upper = sparse.triu(values, 1, format="csr")
        is_mirrored = abs(values - values.T).max() <= ASYMMETRY * abs(upper).max()
        return bool(upper.count_nonzero() and is_mirrored)
    first, varies = np.nan_to_num(to_host(values[:1, 1:2]).item()), False
    # No table of samples is symmetric over so large a corner, so the rest need not be read.
    values = values[: 8 * _HOST_TILE, : 8 * _HOST_TILE]
    for rows, columns in upper_tiles(len(values), _HOST_TILE):
        upper, lower = to_host(values[rows, columns]), to_host(values[columns, rows]).T
        pairs = upper[np.triu_indices_from(upper, 1)] if rows == columns else upper
        pairs = pairs[np.isfinite(pairs)]
        slack = ASYMMETRY * np.abs(pairs).max(initial=0)
        if not np.allclose(upper, lower, rtol=0, atol=slack, equal_nan=True):
            return False
        varies = varies or bool((np.abs(pairs - first) > 2 * slack).any())
    return varies


def is_symmetric(matrix: Any) -> bool:
    """Tell whether a canonical CSR matrix equals its transpose exactly."""
    return _has_mirrors(*csr_arrays(matrix))


def read_only(array: Any) -> Any:
    """View an array as read-only, or Numba would compile once more for callers whose input is."""
    view = array.view()
    view.flags.writeable = False
    return view


def csr_arrays(matrix: Any) -> tuple[Any, Any, Any]:
    """Return a CSR matrix's offsets, columns and values in the types that compiled loops take."""
    offsets = matrix.indptr.astype(np.int64, copy=False).view(np.uint64)
    columns = np.ascontiguousarray(matrix.indices, np.int32).view(np.uint32)
    return read_only(offsets), read_only(columns), read_only(np.ascontiguousarray(matrix.data))


def upper_tiles(size: int, width: int) -> list[tuple[slice, slice]]:
    """Cover the diagonal and upper triangle of a square matrix with (rows, columns) tiles."""
    bands = [slice(start, start + width) for start in range(0, size, width)]
    return list(combinations_with_replacement(bands, 2))


def pair(table: Table, i: int, j: int) -> str:
    """Name two nodes for a message."""
    return f"{describe(i, table.variables)} and {describe(j, table.variables)}"


def _labelled(X: Any) -> Table:
    """Read a frame that starts with a column of text as having its rows' names there."""
    if isinstance(X, pd.DataFrame):
        if X.size and isinstance(X.iloc[0, 0], str) and _is_default(X.index):
            X = X.iloc[:, 1:].set_axis(X.iloc[:, 0].to_numpy())
        if all(isinstance(d, pd.SparseDtype) and pd.isna(d.fill_value) for d in set(X.dtypes)):
            X = X.fillna(0)  # an entry that is not stored is no link, whatever pandas shows for it
    frame = foreign_frame(X)
    if frame is not None and 0 not in frame.shape and isinstance(frame.item(0, 0), str):
        return as_table(frame[:, 1:].to_native())._replace(samples=pd.Index(frame[:, 0].to_list()))
    return as_table(X)


def _is_default(names: pd.Index) -> bool:
    return names.equals(pd.RangeIndex(len(names)))


def _as_text(names: pd.Index) -> pd.Index:
    return names.to_flat_index().map(str)


def _odd_name(rows: pd.Index | None, columns: pd.Index | None) -> str:
    """Point to a name that only one side has, if the sides share any."""
    if rows is None or columns is None or not _as_text(rows).isin(_as_text(columns)).any():
        return ""
    for own, other, fault in ((rows, columns, "no column"), (columns, rows, "no row")):
        if len(odd := own[~_as_text(own).isin(_as_text(other))]):
            return f" There is {fault} for {odd.tolist()[0]!r}."
    return ""


def _in_order(values: Any, order: Any) -> Any:
    if not sparse.issparse(values):
        return values[:, order]
    entries = values.tocoo()
    ends = entries.row, np.argsort(order)[entries.col]
    return sparse.coo_array((entries.data, ends), shape=values.shape)


def _compare(matrix: Any, rows: slice, columns: slice) -> tuple[float, float, int, int]:
    """Return a tile's largest asymmetry, its largest entry, and where the former lies."""
    upper, lower = matrix[rows, columns].copy(), matrix[columns, rows].T.copy()
    if rows == columns:
        upper.reshape(-1)[:: len(upper) + 1] = lower.reshape(-1)[:: len(upper) + 1] = 0
    largest = max(float(upper.max()), -float(upper.min()))
    difference = abs(upper - lower)
    i, j = divmod(int(difference.argmax()), difference.shape[1])
    return float(difference[i, j]), largest, rows.start + i, columns.start + j


def _compare_sparse(matrix: Any) -> tuple[float, float, int, int]:
    if is_symmetric(matrix):
        return 0.0, 0.0, 0, 0
    difference = (matrix - matrix.T).tocoo()
    worst, largest = np.abs(difference.data).argmax(), abs(sparse.triu(matrix, 1)).max()
    i, j = int(difference.row[worst]), int(difference.col[worst])
    return abs(float(difference.data[worst])), float(largest), i, j


@jit
def _has_mirrors(offsets: Any, columns: Any, values: Any) -> bool:
    """The entries above the diagonal, row by row, meet their mirror images in stored order."""
    cursor = offsets[:-1].copy()
    for i in range(len(cursor)):
        for edge in range(cursor[i], offsets[i + 1]):
            j = columns[edge]
            mirror = cursor[j]
            if j < i or mirror == offsets[j + 1] or columns[mirror] != i:
                return False
            if values[mirror] != values[edge]:
                return False
            cursor[j] = mirror + np.uint64(1)
    return True
