"""Tell whether a pair of columns is still similar without its most influential sample."""

import math

import numpy as np

from gpucore.backends.gather import host_values
from gpucore.backends.interface import Correlation
from gpucore.runtime.dtypes import Flags, Floats, Ids, Index, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges

FAR = 10  # ranges of the other values, beyond which a repeated value is a code such as -999

_HELD_VALUES = 1 << 22
_ROUNDING = 1e-12
_LEAST_SHARE = 1e-6  # of a sum of squares; what is left below it has lost its digits


def holds(weights: Correlation, u: Ids, v: Ids, level: float) -> Flags:
    """Mark the pairs that reach `level` without the sample whose removal costs them most.

    Columns that are constant without that sample are copies, and pass.
    """
    columns, backend = weights.columns, weights.backend
    weakest, width = np.empty(len(u)), max(_HELD_VALUES // columns.n_samples, 2)
    n_nodes = len(np.union1d(u, v))
    step = max(len(u), 1) if n_nodes <= width else width // 2
    for part in (slice(start, start + step) for start in range(0, len(u), step)):
        nodes, ends = np.unique([u[part], v[part]], return_inverse=True)
        (centred,) = backend.fetch(columns.centred[backend.xp.asarray(nodes)])
        values = host_values(backend, columns, nodes)
        offset = np.clip(0, np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1))
        values -= (centred * offset)[:, None]  # a large one would cost the means their digits
        work = values, centred, *ends.reshape(2, -1), weakest[part]
        grain = (1 << 16) // columns.n_samples
        over_ranges(_weakest, len(work[-1]), *work, n_threads=backend.n_threads, grain=grain)
    return weakest >= level - _ROUNDING


@jit
def _weakest(
    start: int, stop: int, values: Floats, centred: Flags, u: Offsets, v: Offsets, out: Floats
) -> None:
    """Write each pair's lowest r without one sample, signed so that its whole r is positive."""
    left, right = np.empty(values.shape[1]), np.empty(values.shape[1])
    for k in range(start, stop):
        m = 0
        for i in range(len(left)):
            left[m], right[m] = values[u[k], i], values[v[k], i]
            m += not math.isnan(left[m] + right[m])
        a, b, flags = left[:m], right[:m], (centred[u[k]], centred[v[k]])
        sums = _sums(a, b)
        sign = math.copysign(1.0, _r(sums, flags))
        mean_a, mean_b, aa, bb, ab = sums[1:]
        lowest, factor, shift = np.inf, m / (m - 1), 1 / (m - 1)
        for i in range(m):
            x, y = a[i] - mean_a, b[i] - mean_b
            squares = aa - factor * x * x, bb - factor * y * y
            if squares[0] < _LEAST_SHARE * aa or squares[1] < _LEAST_SHARE * bb:
                r = sign * _without(a, b, i, False, flags, sign)
            else:
                means = mean_a - shift * x, mean_b - shift * y
                r = sign * _r((m - 1.0, *means, *squares, ab - factor * x * y), flags)
            lowest = min(lowest, r)
        # Rows that are filled with one code hide each other, so they are left out together.
        farthest = np.abs(a - mean_a).argmax()
        if _is_code(a, farthest) and _is_code(b, farthest):
            lowest = min(lowest, sign * _without(a, b, farthest, True, flags, sign))
        out[k] = lowest


@jit
def _sums(a: Floats, b: Floats) -> tuple[float, float, float, float, float, float]:
    """Return the count, the means, and the centred sums of squares and products."""
    mean_a = mean_b = aa = bb = ab = 0.0
    for i in range(len(a)):
        mean_a, mean_b = mean_a + (a[i] - a[0]), mean_b + (b[i] - b[0])
    mean_a, mean_b = a[0] + mean_a / len(a), b[0] + mean_b / len(a)  # exact if constant
    for i in range(len(a)):
        x, y = a[i] - mean_a, b[i] - mean_b
        aa, bb, ab = aa + x * x, bb + y * y, ab + x * y
    return float(len(a)), mean_a, mean_b, aa, bb, ab


@jit
def _r(sums: tuple[float, ...], centred: tuple[bool, bool]) -> float:
    m, mean_a, mean_b, aa, bb, ab = sums
    off_a, off_b = 0.0 if centred[0] else mean_a, 0.0 if centred[1] else mean_b
    return (ab + m * off_a * off_b) / math.sqrt((aa + m * off_a**2) * (bb + m * off_b**2))


@jit
def _without(
    a: Floats, b: Floats, sample: Index, repeats: bool, centred: tuple[bool, bool], sign: float
) -> float:
    """Return r without a sample and, if asked, its repeats; `sign` if nothing else varies."""
    stays = (a != a[sample]) | (b != b[sample]) if repeats else np.arange(len(a)) != sample
    sums = _sums(a[stays], b[stays])
    if sums[3] == 0 or sums[4] == 0:
        return sign if sums[3] == sums[4] else 0.0
    return _r(sums, centred)


@jit
def _is_code(values: Floats, sample: Index) -> bool:
    """Tell whether a value lies far from all that differ from it, and those vary."""
    low, high = np.inf, -np.inf
    for value in values:
        if value != values[sample]:
            low, high = min(low, value), max(high, value)
    return bool(0 < FAR * (high - low) < max(low - values[sample], values[sample] - high))
