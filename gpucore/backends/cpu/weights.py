"""The arithmetic that defines a correlation. Everything else only screens."""

import math

import numpy as np

from gpucore.backends.cpu.columns import load_column, normalise
from gpucore.backends.cpu.simd import centred_dot, defined_sum, prefetch
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit

_AHEAD = 4  # pairs between a prefetch and its use


@jit
def _ratio(product: float, squares_a: float, squares_b: float) -> float:
    """Return r within [-1, 1], or NaN for a constant column."""
    r = product / math.sqrt(squares_a * squares_b)
    return 1.0 if r > 1.0 else -1.0 if r < -1.0 else r


@jit
def complete_pairs(columns: Columns, min_overlap: int, u: Ids, v: Ids, out: Floats) -> None:
    """Write r for pairs of dense columns that have no gaps."""
    values, mean, squares, n = columns.values, columns.mean, columns.squares, columns.n_samples
    for k in range(len(u)):
        a, b = u[k], v[k]
        for node in (u[min(k + _AHEAD, len(u) - 1)], v[min(k + _AHEAD, len(u) - 1)]):
            for i in range(0, min(n, 128), 8):
                prefetch(values, node * n + i)
        product = centred_dot(values, a * n, mean[a], b * n, mean[b], n)
        out[k] = _ratio(product, squares[a], squares[b]) if n >= min_overlap else np.nan


@jit
def any_pairs(columns: Columns, min_overlap: int, u: Ids, v: Ids, out: Floats) -> None:
    """Write r for pairs of any columns, over the rows that both have."""
    mean, squares, count, n = columns.mean, columns.squares, columns.count, columns.n_samples
    x = np.empty(2 * n)  # the shared rows of each column
    values = np.empty(2 * n) if columns.is_sparse else columns.values
    for k in range(len(u)):
        a, b = u[k], v[k]
        left, right = a * n, b * n
        if columns.is_sparse:
            left, right = 0, n
            load_column(columns, a, values[:n])
            load_column(columns, b, values[n:])
        out[k] = np.nan
        if count[a] == n and count[b] == n:
            product = centred_dot(values, left, mean[a], right, mean[b], n)
            out[k] = _ratio(product, squares[a], squares[b]) if n >= min_overlap else np.nan
            continue
        m = 0
        for i in range(n):
            first, second = values[np.uint64(left + i)], values[np.uint64(right + i)]
            x[np.uint64(m)], x[np.uint64(n + m)] = first, second
            m += first + second == first + second
        if m < min_overlap or normalise(x, np.int64(0), m) == 0 or normalise(x, n, m) == 0:
            continue
        mean_a = defined_sum(x, 0, m) / m if columns.centred[a] else 0.0
        mean_b = defined_sum(x, n, m) / m if columns.centred[b] else 0.0
        out[k] = _ratio(
            centred_dot(x, 0, mean_a, n, mean_b, m),
            centred_dot(x, 0, mean_a, 0, mean_a, m),
            centred_dot(x, n, mean_b, n, mean_b, m),
        )


@jit
def top_samples(
    start: int, stop: int, columns: Columns, members: Ids, offsets: Offsets, top: Ids, share: Floats
) -> None:
    """For clusters start to stop, find the first sample that holds the most variance."""
    n = columns.n_samples
    x = np.empty(n)
    for cluster in range(start, stop):
        held = np.zeros(n)
        for node in members[offsets[cluster] : offsets[cluster + 1]]:
            load_column(columns, node, x)
            mean, squares = columns.mean[node], columns.squares[node]
            for i in range(n):
                deviation = x[i] - mean
                held[i] += deviation * deviation / squares if deviation == deviation else 0.0
        best = 0
        for i in range(n):
            best = i if held[i] > held[best] else best
        top[cluster], share[cluster] = best, held[best] / (offsets[cluster + 1] - offsets[cluster])
