"""Copy, scale and transform columns. Sparse ones stay sparse, and float32 stays float32."""

import math
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.cpu.simd import centred_dot, defined_sum, extremes
from gpucore.backends.interface import Columns
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids, Index
from gpucore.runtime.jit import lean
from gpucore.runtime.memory import require_memory
from gpucore.runtime.threads import over_ranges, stream

_BLOCK_VALUES = 1 << 17  # that stay in the cache
_TASK_VALUES = 1 << 19  # that are worth a thread
_COPIED_ROWS = 256  # whose cache lines stay loaded while a table is transposed
_CONSTANT_SPREAD = 4 * 2.0**-52


class _TooNarrowError(Exception):
    """A scaled or transformed value does not fit float32."""


def make_columns(values: Any, measure: Measure, n_threads: int) -> Columns:
    """Transform the columns of a NumPy array or a canonical CSC matrix."""
    if values.dtype == np.float32:
        with suppress(_TooNarrowError):
            return _prepared(values, np.float32, measure, n_threads)
    return _prepared(values, np.float64, measure, n_threads)


def needs_no_scaling(values: Any, measure: Measure) -> bool:
    """Tell whether `Columns` holds these values exactly as they are given."""
    return not measure.is_centred and values.dtype == np.float32 and not sparse.issparse(values)


def dense_columns(columns: Columns, nodes: Ids) -> Floats:
    """Return a new float64 array with one row for each of the given columns."""
    if not columns.is_sparse:
        return columns.values.reshape(-1, columns.n_samples)[nodes].astype(np.float64, copy=False)
    block = np.empty((len(nodes), columns.n_samples))
    _expand(columns, nodes, block)
    return block


def _laid_out(values: Any, dtype: Any, may_share: bool, n_threads: int) -> Columns:
    """Lay the values out by column, with statistics that are yet to be taken."""
    (n, p), is_sparse = values.shape, sparse.issparse(values)
    size = values.nnz if is_sparse else n * p
    what = f"A working copy of {n:,} x {p:,} values"
    # Compiled code would be compiled once more for a read-only array, so that is copied.
    is_shared = may_share and values.flags.f_contiguous and values.flags.behaved
    if not is_shared:
        require_memory(size * np.dtype(dtype).itemsize + 64 * p, what)
    if is_sparse:
        stored, bounds = values.data[:size].astype(dtype), values.indptr.astype(np.int64)
        rows = np.require(values.indices[:size], np.int32, ["C", "A", "W"])
    else:
        stored = values.T.reshape(-1) if is_shared else _transposed(values, dtype, n_threads)
        rows, bounds = np.empty(0, np.int32), np.arange(p + 1, dtype=np.int64) * n
    statistics = np.empty(p), np.empty(p), np.empty(p, np.int32), np.ones(p, np.bool_)
    return Columns(stored, rows, bounds[:-1], bounds[1:], np.zeros(p), *statistics, n, is_sparse)


def _transposed(values: Any, dtype: Any, n_threads: int) -> Any:
    n, p = values.shape
    out = np.empty((p, n), dtype)
    width = min(p, max(_TASK_VALUES // n, 64))
    height = max(_TASK_VALUES // width, _COPIED_ROWS)
    step = _COPIED_ROWS if abs(values.strides[0]) > abs(values.strides[1]) else height

    def copy(corner: tuple[int, int]) -> None:
        part, last = slice(corner[1], corner[1] + width), min(corner[0] + height, n)
        for top in range(corner[0], last, step):
            rows = slice(top, min(top + step, last))
            out[part, rows] = values[rows, part].T

    corners = list(product(range(0, n, height), range(0, p, width)))
    list(stream(copy, corners, min(n_threads, len(corners))))
    return out.reshape(-1)


def _prepared(values: Any, dtype: Any, measure: Measure, n_threads: int) -> Columns:
    (n, p), as_given = values.shape, needs_no_scaling(values, measure)
    columns = _laid_out(values, dtype, as_given, n_threads)
    columns.centred[:] = measure.is_centred

    def prepare(start: int, stop: int) -> None:
        scratch, step = np.empty(n), max(1, _BLOCK_VALUES // n)
        for first in range(start, stop, stop - start if measure.is_linear else step):
            last = stop if measure.is_linear else min(first + step, stop)
            is_exact = _describe(columns, first, last, as_given, scratch)
            if is_exact and not measure.is_linear and columns.squares[first:last].max() < np.inf:
                is_exact = _transform(columns, first, last, measure)
                is_exact &= _describe(columns, first, last, as_given, scratch)
            if not is_exact:
                raise _TooNarrowError

    if p:
        over_ranges(prepare, p, n_threads=n_threads, grain=_BLOCK_VALUES // n)
    return columns


def _transform(columns: Columns, start: int, stop: int, measure: Measure) -> bool:
    """Transform some columns in place, and tell whether their type holds the result."""
    part, stored = slice(start, stop), slice(columns.starts[start], columns.stops[stop - 1])
    block = dense_columns(columns, np.arange(start, stop, dtype=np.int32))
    columns.centred[part] = measure.transform(block, columns.count[part])
    result = block.reshape(-1)
    if columns.is_sparse:
        owners = np.repeat(np.arange(len(block)), columns.stops[part] - columns.starts[part])
        result = block[owners, columns.rows[stored]]
        block[owners, columns.rows[stored]] = np.nan  # what is left is the image of the fill
        columns.fill[part] = np.nan_to_num(np.fmax.reduce(block, axis=1))
    columns.values[stored] = result
    return result.dtype == columns.values.dtype or np.array_equal(
        columns.values[stored], result, equal_nan=True
    )


@lean
def scaling(low: float, high: float, is_centred: bool) -> tuple[float, float]:
    """Return two powers of two that bring the largest magnitude in a range into [0.5, 1).

    One would overflow for subnormal values. The second is 0 if a measure that `is_centred` leaves
    nothing of the values, because they are constant, or if they are all 0.
    """
    magnitude, first, second = max(-low, high), 1.0, 1.0
    if magnitude == np.inf:
        return first, second
    if magnitude > 0 and not 0.5 <= magnitude < 1:
        exponent = math.frexp(magnitude)[1]
        first = math.ldexp(1.0, -max(exponent, -1000))
        second = math.ldexp(1.0, max(exponent, -1000) - exponent)
    if not is_centred:
        return first, second if magnitude > 0 else 0.0
    spread = high * first * second - low * first * second
    varies = low < high and spread > _CONSTANT_SPREAD * (magnitude * first * second)
    return first, second if varies else 0.0


@lean
def _describe(columns: Columns, start: int, stop: int, as_given: bool, x: Floats) -> bool:
    """Scale columns and take their statistics; tell whether their type held the scaled values.

    Constant columns become 0 if they are centred, so they stay constant. Columns that stay
    `as_given` are only read. `x` is room for one column.
    """
    n, is_rounded = columns.n_samples, False
    for j in range(start, stop):
        values = columns.values[columns.starts[j] : columns.stops[j]]
        low, high = extremes(values, 0, len(values))
        if len(values) < n:
            low, high = min(low, columns.fill[j]), max(high, columns.fill[j])
        if not as_given:
            first, second = scaling(low, high, columns.centred[j])
            for i in range(len(values)):
                scaled = values[i] * first * second
                values[i] = scaled
                is_rounded |= abs(values[i] - scaled) > 0
            columns.fill[j] = columns.fill[j] * first * second
        is_finite = max(-low, high) < np.inf
        total = np.nan if columns.is_sparse else defined_sum(values, 0, n)
        if total == total and is_finite:  # dense and complete, so it need not be copied
            mean = total / n if columns.centred[j] else 0.0
            columns.count[j], columns.mean[j] = n, mean
            columns.squares[j] = centred_dot(values, 0, mean, 0, mean, n)
            continue
        load_column(columns, j, x)
        m, total = n, defined_sum(x, 0, n)
        if total != total:
            m = 0
            for i in range(n):
                value = x[np.uint64(m)] = x[i]
                m += value == value
            total = defined_sum(x, 0, m)
        mean = total / m if columns.centred[j] and m else 0.0
        columns.count[j], columns.mean[j] = m, mean
        columns.squares[j] = centred_dot(x, 0, mean, 0, mean, m) if is_finite else np.inf
    return not is_rounded


@lean
def first_stored(columns: Columns, node: Index, top: int) -> int:
    """Return where in `values` a column goes on from row `top`."""
    low, high = columns.starts[node], columns.stops[node]
    if not columns.is_sparse:
        return low + top
    while top and low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if columns.rows[middle] < top else (low, middle)
    return low


@lean
def load_rows(columns: Columns, node: Index, top: Index, cursor: int, out: Floats) -> int:
    """Fill `out` with a column's rows from `top` on.

    `cursor` is `first_stored` for these rows, and the result is that for the next.
    """
    values, rows, size = columns.values, columns.rows, len(out)
    if not columns.is_sparse:
        for i in range(size):
            out[i] = values[np.uint64(cursor + i)]
        return cursor + size
    fill, stop = columns.fill[node], columns.stops[node]
    for i in range(size):
        out[i] = fill
    while cursor < stop and rows[np.uint64(cursor)] < top + size:
        out[np.uint64(rows[np.uint64(cursor)] - top)] = values[np.uint64(cursor)]
        cursor += 1
    for c in range(len(columns.basis)):
        weight = columns.trend[node, c]
        for i in range(size):
            out[i] -= weight * columns.basis[c, np.uint64(top + i)]
    return cursor


@lean
def load_column(columns: Columns, node: Index, out: Floats) -> None:
    """Write all `n_samples` values of one column to `out`."""
    load_rows(columns, np.int64(node), np.int64(0), columns.starts[node], out[: columns.n_samples])


@lean
def _expand(columns: Columns, nodes: Ids, block: Floats) -> None:
    for k in range(len(nodes)):
        load_column(columns, np.int64(nodes[k]), block[k])
