"""The arithmetic that defines a correlation. Everything else only screens."""

import math

import numpy as np

from gpucore.backends.cpu.columns import load_column, load_rows, scaling
from gpucore.backends.cpu.simd import add_products, centred_dot, defined_sum, extremes
from gpucore.backends.interface import Columns
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import lean
from gpucore.runtime.memory import aligned_zeros
from gpucore.runtime.prefetch import prefetch

LONG = 2048  # samples, beyond which the columns of many pairs do not stay in the cache

_TINY = 1e-20
_AHEAD = 4  # pairs between a prefetch and its use
_CHUNK = 512  # rows of each column that are expanded at once; 8 divides it
_GROUP = 1024  # pairs that share those chunks


def correlations(
    columns: Columns, measure: Measure, min_overlap: int, has_gaps: bool, u: Ids, v: Ids
) -> Floats:
    """Return r of each pair. Without `has_gaps`, a pair with a gap gets NaN."""
    n, out = columns.n_samples, np.full(len(u), np.nan)
    if n < min_overlap:
        return out
    if has_gaps:
        is_gapped = np.minimum(columns.count[u], columns.count[v]) < n
        gapped, whole = np.flatnonzero(is_gapped), np.flatnonzero(~is_gapped)
        _gapped_pairs(columns, measure.is_centred, min_overlap, u, v, gapped, np.empty(2 * n), out)
        out[whole] = correlations(columns, measure, min_overlap, False, u[whole], v[whole])
    elif n <= LONG and not columns.is_sparse:
        _short_pairs(columns, u, v, out)
    else:
        for part in (slice(start, start + _GROUP) for start in range(0, len(u), _GROUP)):
            nodes, ends = np.unique(np.append(u[part], v[part]), return_inverse=True)
            chunks, sums = (
                aligned_zeros(shape, np.float64)
                for shape in ((len(nodes), _CHUNK + 8), (len(ends) // 2, 8))
            )
            _long_pairs(columns, nodes, columns.starts[nodes], ends, chunks, sums, out[part])
    return out


@lean
def ratio(product: float, squares_a: float, squares_b: float) -> float:
    """Return r within [-1, 1], or NaN for a constant column."""
    r = product / math.sqrt(squares_a * squares_b)
    return math.copysign(1.0, r) if abs(r) > 1.0 else r


@lean
def _short_pairs(columns: Columns, u: Ids, v: Ids, out: Floats) -> None:
    """Write r for pairs of dense columns, one pair after another."""
    values, mean, squares, n = columns.values, columns.mean, columns.squares, columns.n_samples
    for k in range(len(u)):
        a, b, ahead = u[k], v[k], min(k + _AHEAD, len(u) - 1)
        for i in range(0, min(n, 128), 8):
            prefetch(values, u[ahead] * n + i)
            prefetch(values, v[ahead] * n + i)
        product = centred_dot(values, a * n, mean[a], b * n, mean[b], n)
        out[k] = ratio(product, squares[a], squares[b])


@lean
def _long_pairs(
    columns: Columns, nodes: Ids, cursors: Offsets, ends: Offsets, chunks: Floats, sums: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """Write r for pairs of `nodes`, taking all pairs through one chunk of rows before the next.

    `ends` lists every pair's first end and then every second, as places in `nodes`.
    """
    count, stride = len(out), chunks.shape[1]
    for top in range(0, columns.n_samples, _CHUNK):
        size = min(_CHUNK, columns.n_samples - top)
        for k in range(len(nodes)):
            x, mean = chunks[k], columns.mean[nodes[k]]
            if columns.is_sparse:
                cursors[k] = load_rows(columns, np.int64(nodes[k]), top, cursors[k], x[:size])
                for i in range(size):
                    x[i] -= mean
            else:
                ahead = cursors[min(k + 1, len(nodes) - 1)] + top
                for i in range(0, size, 64 // columns.values.itemsize):
                    prefetch(columns.values, ahead + i)
                for i in range(size):
                    x[i] = columns.values[np.uint64(cursors[k] + top + i)] - mean
            for i in range(8):
                x[size + i] = 0.0
        for k in range(count):
            add_products(sums, 8 * k, chunks, ends[k] * stride, ends[count + k] * stride, size)
    for k in range(count):
        a, b = nodes[ends[k]], nodes[ends[count + k]]
        out[k] = ratio(defined_sum(sums, 8 * k, 8), columns.squares[a], columns.squares[b])


@lean
def _normalise(x: Floats, is_centred: bool) -> bool:
    """Scale values as a whole column is scaled, and tell whether they have a similarity."""
    low, high = extremes(x, 0, len(x))
    first, second = scaling(low, high, is_centred)
    if first != 1 or second != 1:
        for i in range(len(x)):
            x[i] = x[i] * first * second
    return second != 0


@lean
def _gapped_pairs(
    columns: Columns,
    is_centred: bool,
    min_overlap: int,
    u: Ids,
    v: Ids,
    listed: Offsets,
    x: Floats,
    out: Floats,
) -> None:
    """Write r for the listed pairs, over the rows that both ends have, where it is defined."""
    n = columns.n_samples
    left, right = x[:n], x[n:]
    for place, k in enumerate(listed):
        a, b, m = np.int64(u[k]), np.int64(v[k]), 0
        if columns.is_sparse:
            load_column(columns, a, left)
            load_column(columns, b, right)
            m = _shared(left, right, left, right)
        else:
            values, ahead = columns.values, listed[min(place + 2, len(listed) - 1)]
            for i in range(0, min(n, 128), 8):
                prefetch(values, u[ahead] * n + i)
                prefetch(values, v[ahead] * n + i)
            m = _shared(values[a * n : a * n + n], values[b * n : b * n + n], left, right)
        if m < min_overlap:
            continue
        # Scaling by a power of two changes no bit of r, unless the values are tiny or constant.
        centred = columns.centred[a], columns.centred[b]
        product = squares_a = squares_b = 0.0
        if centred[0] and centred[1]:
            product, squares_a, squares_b = _sums(x, n, m, *centred)
        if min(squares_a, squares_b, abs(product)) < m * _TINY:
            if not (_normalise(left[:m], is_centred) and _normalise(right[:m], is_centred)):
                continue
            product, squares_a, squares_b = _sums(x, n, m, *centred)
        out[k] = ratio(product, squares_a, squares_b)


@lean
def _shared(a: Floats, b: Floats, left: Floats, right: Floats) -> int:
    """Copy the rows that both columns have, and count them."""
    m = np.uint64(0)
    for i in range(len(a)):
        left[m], right[m] = first, second = a[i], b[i]
        m += np.uint64(first + second == first + second)
    return int(np.int64(m))


@lean
def _sums(
    x: Floats, n: int, m: int, centred_a: bool, centred_b: bool
) -> tuple[float, float, float]:
    mean_a = defined_sum(x, 0, m) / m if centred_a else 0.0
    mean_b = defined_sum(x, n, m) / m if centred_b else 0.0
    product = centred_dot(x, 0, mean_a, n, mean_b, m)
    squares = centred_dot(x, 0, mean_a, 0, mean_a, m)
    return product, squares, centred_dot(x, n, mean_b, n, mean_b, m)


@lean
def top_samples(
    start: int, stop: int, columns: Columns, members: Ids, offsets: Offsets, cursors: Offsets,
    room: Floats, top: Ids, share: Floats,
) -> None:  # fmt: skip
    """For clusters start to stop, find the first sample that holds the most variance.

    `cursors` holds the start of each member's column, and `room` two chunks of rows.
    """
    n, chunk = columns.n_samples, room.shape[1]
    for cluster in range(start, stop):
        most = -1.0
        for first in range(0, n, chunk):
            x, held = room[0][: n - first], room[1][: n - first]
            for i in range(len(held)):
                held[i] = 0.0
            for k in range(offsets[cluster], offsets[cluster + 1]):
                node = np.int64(members[k])
                cursors[k] = load_rows(columns, node, first, cursors[k], x)
                mean, squares = columns.mean[node], columns.squares[node]
                for i in range(len(held)):
                    deviation = x[i] - mean
                    held[i] += deviation * deviation / squares if deviation == deviation else 0.0
            for i in range(len(held)):
                if held[i] > most:
                    top[cluster], most = first + i, held[i]
        share[cluster] = most / (offsets[cluster + 1] - offsets[cluster])
