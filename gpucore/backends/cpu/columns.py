"""Scale and transform columns, a dense block at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.cpu.simd import centred_dot, defined_sum, extremes
from gpucore.backends.interface import Columns
from gpucore.measures import Measure
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.memory import require_memory
from gpucore.runtime.threads import stream

_BLOCK_VALUES = 1 << 17
_CONSTANT_SPREAD = 4 * 2.0**-52


def make_columns(values: Any, measure: Measure, n_threads: int) -> Columns:
    """Transform the columns of a NumPy array or a canonical CSC matrix."""
    is_sparse = sparse.issparse(values)

    def load(part: slice, block: Floats, out: Columns) -> None:
        block[:] = (values[:, part].toarray() if is_sparse else values[:, part]).T
        zeros = block == 0 if is_sparse else None
        _describe(block, *_statistics(out, part))
        if not measure.is_linear and np.isfinite(out.squares[part]).all():
            out.centred[part] = measure.transform(block, out.count[part])
            _describe(block, *_statistics(out, part))
        if zeros is not None:
            image = block[np.arange(len(block)), zeros.argmax(axis=1)]
            out.fill[part] = np.where(zeros.any(axis=1), image, 0.0)

    n, p = values.shape
    return _build(n, p, is_sparse, load, n_threads)


def dense_columns(columns: Columns, nodes: Ids) -> Floats:
    """Return a new array with one row for each of the given columns."""
    if not columns.is_sparse:
        return columns.values.reshape(-1, columns.n_samples)[nodes]
    block = np.empty((len(nodes), columns.n_samples))
    _expand(columns, nodes, block)
    return block


def _build(
    n: int, p: int, is_sparse: bool, load: Callable[[slice, Floats, Columns], None], n_threads: int
) -> Columns:
    require_memory(8 * p * (8 if is_sparse else n + 8), f"A working copy of {n:,} x {p:,} values")
    starts = np.arange(p, dtype=np.int64) * n
    values = np.empty(0 if is_sparse else n * p)
    statistics = np.empty(p), np.empty(p), np.empty(p, np.int32), np.ones(p, np.bool_)
    no_rows = np.empty(0, np.int32)
    out = Columns(values, no_rows, starts, starts + n, np.zeros(p), *statistics, n, is_sparse)

    def build(part: slice) -> Any:
        if not is_sparse:
            return load(part, values.reshape(p, n)[part], out)
        block = np.empty((part.stop - part.start, n))
        load(part, block, out)
        stored = block != out.fill[part, None]
        return block[stored], stored.nonzero()[1].astype(np.int32), stored.sum(axis=1)

    step = max(8, _BLOCK_VALUES // n)
    parts = [slice(start, min(start + step, p)) for start in range(0, p, step)]
    pieces = list(stream(build, parts, min(n_threads, len(parts))))
    if not is_sparse:
        return out
    values, rows, counts = map(np.concatenate, zip(*pieces, strict=True))
    stops = np.cumsum(counts, dtype=np.int64)
    return out._replace(values=values, rows=rows, starts=stops - counts, stops=stops)


def _statistics(columns: Columns, part: slice) -> tuple[Flags, Floats, Floats, Ids]:
    return columns.centred[part], columns.mean[part], columns.squares[part], columns.count[part]


@jit
def normalise(x: Floats, start: Any, n: int) -> float:
    """Scale x[start:start + n] to a largest magnitude in [0.5, 1), skipping NaN.

    Returns that magnitude; or 0 for constant values, and inf for infinite ones.
    """
    low, high = extremes(x, start, n)
    magnitude = max(-low, high)
    if low > high or magnitude == np.inf:
        return max(magnitude, 0.0)
    if not 0.5 <= magnitude < 1:
        # Two factors, because 2^-exponent overflows for subnormal values; scaling up is exact.
        exponent = math.frexp(magnitude)[1]
        first = math.ldexp(1.0, -max(exponent, -1000))
        second = math.ldexp(1.0, max(exponent, -1000) - exponent)
        for i in range(n):
            x[np.uint64(start + i)] = x[np.uint64(start + i)] * first * second
        low, high = low * first * second, high * first * second
    largest = max(-low, high)
    return largest if high - low > _CONSTANT_SPREAD * largest else 0.0


@jit
def _describe(block: Floats, centred: Flags, mean: Floats, squares: Floats, count: Ids) -> None:
    """Normalise each row and take its statistics. Constant rows become 0, so they stay constant."""
    n = block.shape[1]
    observed = np.empty(n)
    for j in range(len(block)):
        column = block[j]
        largest = normalise(column, np.int64(0), n)
        if largest == 0:
            for i in range(n):
                column[i] = 0.0 * column[i]
        x, m = column, n
        total = defined_sum(x, 0, m)
        if total != total:
            x, m = observed, 0
            for i in range(n):
                observed[m] = column[i]
                m += column[i] == column[i]
            total = defined_sum(x, 0, m)
        count[j] = m
        mean[j] = total / m if centred[j] and m else 0.0
        squares[j] = np.inf if largest == np.inf else centred_dot(x, 0, mean[j], 0, mean[j], m)


@jit
def load_column(columns: Columns, node: int, out: Floats) -> None:
    """Write all `n_samples` values of one column to `out`."""
    part = slice(columns.starts[node], columns.stops[node])
    values = columns.values[part]
    if columns.is_sparse:
        fill, rows = columns.fill[node], columns.rows[part]
        for i in range(columns.n_samples):
            out[i] = fill
        for i in range(len(values)):
            out[rows[i]] = values[i]
        for c in range(len(columns.basis)):
            weight, direction = columns.trend[node, c], columns.basis[c]
            for i in range(columns.n_samples):
                out[i] -= weight * direction[i]
    else:
        for i in range(len(values)):
            out[i] = values[i]


@jit
def _expand(columns: Columns, nodes: Ids, block: Floats) -> None:
    for k in range(len(nodes)):
        load_column(columns, nodes[k], block[k])
