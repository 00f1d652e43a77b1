"""Find the similar pairs of columns whose similarity collapses without one sample."""

import math
from typing import NamedTuple

import numpy as np

from gpucore.backends.gather import host_values
from gpucore.backends.interface import ColumnCorrelation
from gpucore.runtime.dtypes import Flags, Floats, Ids, Index, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges
from gpucore.selection.pairs import Pairs

# A similarity collapses if less than this share of it is left: the one sample then outweighs all
# the others. Nearly every pair loses a little, which is no reason to keep both of its columns.
COLLAPSE = 0.5
FAR = 10  # ranges of the other values, beyond which a value is a code such as -999

_HELD_VALUES = 1 << 22  # of the columns that are dense at once
_TASK_VALUES = 1 << 16  # that are worth a thread
_ROUNDING = 1e-12
_LEAST_SHARE = 1e-6  # of a sum of squares; what is left below it has lost its digits


class Influence(NamedTuple):
    """What each pair owes to the sample whose removal costs it most."""

    sample: Ids
    without: Floats  # the similarity without that sample; negative if its sign turns
    is_code: Flags  # the sample holds a code in both columns, and its repeats were left out too


class _Sums(NamedTuple):
    """A pair's means, and its sums of squares and products about those."""

    size: int
    mean_a: float
    mean_b: float
    aa: float
    bb: float
    ab: float


def collapses(weights: ColumnCorrelation, pairs: Pairs, level: float) -> Flags:
    """Mark the pairs that fall below `level` without one sample, and lose over half in doing so.

    A code is no measurement, so a pair that needs one to reach `level` is marked whatever it loses.
    """
    found = influence(weights, pairs)
    loses_much = found.without < COLLAPSE * pairs.weight
    return (found.without < level - _ROUNDING) & (loses_much | found.is_code)


def influence(weights: ColumnCorrelation, pairs: Pairs) -> Influence:
    """Leave out each sample in turn. Columns that are then both constant count as copies."""
    n_pairs, n_samples = len(pairs.weight), weights.columns.n_samples
    found = Influence(np.empty(n_pairs, np.int32), np.empty(n_pairs), np.empty(n_pairs, np.bool_))
    n_held = max(_HELD_VALUES // n_samples, 2)
    all_fit = len(np.union1d(pairs.first, pairs.second)) <= n_held
    step = max(n_pairs, 1) if all_fit else n_held // 2
    threads = {"n_threads": weights.backend.n_threads, "grain": _TASK_VALUES // n_samples}
    for start in range(0, n_pairs, step):
        part = slice(start, start + step)
        nodes, ends = np.unique([pairs.first[part], pairs.second[part]], return_inverse=True)
        u, v = ends.reshape(2, -1)
        out = Influence._make(column[part] for column in found)
        over_ranges(_leave_one_out, len(u), *_values(weights, nodes), u, v, out, **threads)
    return found


def _values(weights: ColumnCorrelation, nodes: Ids) -> tuple[Floats, Flags]:
    """Return a row of values for each node, and whether the measure centres it."""
    columns, backend = weights.columns, weights.backend
    (centred,) = backend.fetch(columns.centred[backend.xp.asarray(nodes)])
    values = host_values(backend, columns, nodes)
    # A large offset would cost the means their digits.
    offset = np.clip(0, np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1))
    values -= np.where(centred, offset, 0)[:, None]
    return values, centred


@jit
def _leave_one_out(
    start: int, stop: int, values: Floats, centred: Flags, u: Offsets, v: Offsets, out: Influence
) -> None:
    n_samples = values.shape[1]
    left, right, shared = np.empty(n_samples), np.empty(n_samples), np.empty(n_samples, np.int32)
    for k in range(start, stop):
        count = 0
        for i in range(n_samples):
            left[count], right[count], shared[count] = values[u[k], i], values[v[k], i], i
            if not math.isnan(left[count] + right[count]):
                count += 1
        flags = centred[u[k]], centred[v[k]]
        sample, out.without[k], out.is_code[k] = _weakest(left[:count], right[:count], flags)
        out.sample[k] = shared[sample]


@jit
def _weakest(a: Floats, b: Floats, centred: tuple[bool, bool]) -> tuple[Index, float, bool]:
    """Return one pair's row of `Influence`."""
    sums = _sums(a, b)
    sign = math.copysign(1.0, _similarity(sums, centred, 1.0))
    sample, lowest, farthest = 0, np.inf, 0
    for i in range(len(a)):
        rest = _less(sums, a[i], b[i])
        if rest.aa < _LEAST_SHARE * sums.aa or rest.bb < _LEAST_SHARE * sums.bb:
            stays = np.arange(len(a)) != i
            r = _similarity(_sums(a[stays], b[stays]), centred, sign)
        else:
            r = _similarity(rest, centred, sign)
        if r < lowest:
            sample, lowest = i, r
        if abs(a[i] - sums.mean_a) > abs(a[farthest] - sums.mean_a):
            farthest = i
    # Samples that are filled with one code hide each other, so they are left out together.
    if _is_code(a, farthest) and _is_code(b, farthest):
        stays = (a != a[farthest]) | (b != b[farthest])
        return farthest, _similarity(_sums(a[stays], b[stays]), centred, sign), True
    return sample, lowest, False


@jit
def _sums(a: Floats, b: Floats) -> _Sums:
    shift_a = shift_b = aa = bb = ab = 0.0
    for i in range(len(a)):
        shift_a, shift_b = shift_a + (a[i] - a[0]), shift_b + (b[i] - b[0])
    mean_a, mean_b = a[0] + shift_a / len(a), b[0] + shift_b / len(a)  # exact if constant
    for i in range(len(a)):
        x, y = a[i] - mean_a, b[i] - mean_b
        aa, bb, ab = aa + x * x, bb + y * y, ab + x * y
    return _Sums(len(a), mean_a, mean_b, aa, bb, ab)


@jit
def _less(sums: _Sums, a: float, b: float) -> _Sums:
    """Take one sample out of the sums."""
    x, y, count = a - sums.mean_a, b - sums.mean_b, sums.size - 1
    factor = sums.size / count
    aa, bb, ab = sums.aa - factor * x * x, sums.bb - factor * y * y, sums.ab - factor * x * y
    return _Sums(count, sums.mean_a - x / count, sums.mean_b - y / count, aa, bb, ab)


@jit
def _similarity(sums: _Sums, centred: tuple[bool, bool], sign: float) -> float:
    """Return `sign` times r. That is 1 if nothing is left of either column, and 0 if of one."""
    mean_a = 0.0 if centred[0] else sums.mean_a
    mean_b = 0.0 if centred[1] else sums.mean_b
    aa, bb = sums.aa + sums.size * mean_a**2, sums.bb + sums.size * mean_b**2
    if aa == 0 or bb == 0:
        return 1.0 if aa == bb else 0.0
    return sign * (sums.ab + sums.size * mean_a * mean_b) / math.sqrt(aa * bb)


@jit
def _is_code(values: Floats, sample: Index) -> bool:
    """Tell whether a value lies far from all that differ from it, and those vary."""
    low, high = np.inf, -np.inf
    for value in values:
        if value != values[sample]:
            low, high = min(low, value), max(high, value)
    return bool(0 < FAR * (high - low) < max(low - values[sample], values[sample] - high))
