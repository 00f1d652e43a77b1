"""Steps that read alike on dense arrays, here or on a GPU, and on compressed sparse matrices."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import array_module, to_host
from gpucore.runtime.dtypes import Floats, Integers

BLOCK_VALUES = 1 << 20  # that are dense at once


def canonical_csc(matrix: Any) -> Any:
    """Return sparse data by columns, with sorted and unrepeated rows; the input is untouched."""
    return in_canonical_format(sparse.csc_array(matrix))


def in_canonical_format(matrix: Any) -> Any:
    """Return a compressed matrix of SciPy's or CuPy's, or a copy, in canonical format."""
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def observed_rows(values: Any) -> Integers:
    """Return the rows that are not wholly missing. Sparse values are CSC."""
    n, p = values.shape
    if sparse.issparse(values):
        return np.flatnonzero(np.bincount(values.indices[np.isnan(values.data)], minlength=n) < p)
    return np.flatnonzero(to_host((values == values).any(axis=1)))


def take_rows(values: Any, rows: Any) -> Any:
    """Return some rows in the same form."""
    return canonical_csc(values[rows]) if sparse.issparse(values) else values[rows]


def stored(values: Any) -> Any:
    """Return the values that the matrix holds in memory."""
    return values.data if sparse.issparse(values) else values


def with_stored(values: Any, entries: Any) -> Any:
    """Return the matrix with other entries in place of its stored ones."""
    if sparse.issparse(values):
        return type(values)((entries, values.indices, values.indptr), values.shape)
    return entries


def along_rows(values: Any, by_row: Floats) -> Any:
    """Return a figure for each row in a shape that broadcasts against the stored values."""
    if not sparse.issparse(values):
        return array_module(values).asarray(by_row)[:, None]
    if values.format == "csc":
        return by_row[values.indices]
    return np.repeat(by_row, np.diff(values.indptr))


def column_counts(values: Any, is_counted: Any) -> Integers:
    """Count in each column the stored values that are marked."""
    return to_host(with_stored(values, is_counted).sum(axis=0)).ravel()


def column_exponents(values: Any) -> Integers:
    """Return the binary exponent of each column's largest magnitude. Sparse values are CSC."""
    if sparse.issparse(values):
        is_stored, largest = np.diff(values.indptr) > 0, np.zeros(values.shape[1])
        largest[is_stored] = np.fmax.reduceat(np.abs(values.data), values.indptr[:-1][is_stored])
    else:
        xp = array_module(values)
        largest = np.fmax(to_host(xp.nanmax(values, axis=0)), -to_host(xp.nanmin(values, axis=0)))
    return np.frexp(np.nan_to_num(largest))[1]


def dense(values: Any) -> Floats:
    """Return a new float64 array on the host, in C order."""
    if sparse.issparse(values):
        return np.ascontiguousarray(values.astype(np.float64, copy=False).toarray())
    return np.array(to_host(values), np.float64, order="C")


def runs(n: int, p: int) -> Iterator[slice]:
    """Cut p columns of n rows into runs that are small enough to be dense."""
    step = max(BLOCK_VALUES // n, 1)
    return (slice(start, min(start + step, p)) for start in range(0, p, step))


def spaced(count: int, most: int) -> slice:
    """Pick at most `most` of `count` positions, evenly."""
    return slice(None, None, max(-(-count // most), 1))
