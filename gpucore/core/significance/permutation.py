"""The chance that a pair correlates as well after the samples of one are put in random order.

It needs no draws. Four exact moments give the bulk of the distribution, and two kinds of single
event give the far tail: that the largest values meet, and that ties fall as they do.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from gpucore.data.measures.null import gaussian_tail
from gpucore.runtime.dtypes import Flags, Floats, Integers
from gpucore.runtime.jit import jit

_PEELED = 4  # samples that may carry a correlation between them
_LARGE, _TALL = 32, 64  # among many samples, so many values may each make a pair on their own


class Pairs(NamedTuple):
    """Pairs of columns on their shared samples, each centred and of length 1."""

    a: Floats  # a row for each pair: its `shared` values, then zeros
    b: Floats
    shared: Floats
    r: Floats
    cubes: Floats  # the sum of a³ times that of b³
    fourths_a: Floats
    fourths_b: Floats
    peak: Floats  # the largest |a| times the largest |b|
    own_lag: Floats  # the mean of the two columns' autocorrelations
    residual_lag: Floats  # the autocorrelation of their difference

    def take(self, index: Flags) -> "Pairs":
        return Pairs._make(field[index] for field in self)


def pair_up(
    values: Floats,
    u: Integers,
    v: Integers,
    sign: Floats | None = None,
    memory: Floats | None = None,
) -> Pairs:
    """Pair rows u and v of `values`, which has NaN for gaps; b is turned to make r positive.

    A given `sign` turns b instead. Each value loses what the one before it predicts, where
    `memory` is the correlation between neighbouring samples.
    """
    a, b = np.empty((2, len(u), values.shape[1]))
    figures, turned = np.empty((8, len(u))), np.zeros(len(u)) if sign is None else sign
    _pair_up(values, u, v, turned, np.zeros(len(u)) if memory is None else memory, a, b, figures)
    return Pairs(a, b, *figures)


def permutation_tail(pairs: Pairs, enough: Floats) -> Floats:
    """Return two-sided p-values. One that is at most `enough` may be an upper bound instead."""
    with np.errstate(all="ignore"):
        p = _chernoff_bound(pairs)
        if (is_open := p > enough).any():
            rest = pairs.take(is_open)
            closer = _moment_tail(rest)
            if (is_peaked := _PEELED * rest.peak > rest.r).any():
                meeting = _meeting_chance(rest.take(is_peaked))
                closer[is_peaked] = np.maximum(closer[is_peaked], meeting)
            closer += tie_chance(rest)
            p[is_open] = np.fmin(p[is_open], closer)
    return np.where((pairs.r > 0) & (pairs.shared > 2), np.fmin(p, 1.0), 1.0)


def _chernoff_bound(pairs: Pairs) -> Floats:
    """Bound the tail by the moments of single products a_i b_j, none of which exceeds `peak`."""
    m, r, peak = pairs.shared, pairs.r, pairs.peak
    x = np.log1p(r * peak * (m - 1)) * np.array([[1.0], [1.25], [1.6]])
    slope, rest = x / peak, np.expm1(x) - x * (1 + x * (1 / 2 + x / 6))
    cumulants = slope * slope * (1 / 2 + slope * np.abs(pairs.cubes) / 6) / (m - 1)
    cumulants += pairs.fourths_a * pairs.fourths_b * rest / (m * (peak * peak) ** 2)
    return 2 * np.exp((cumulants - slope * r).min(axis=0))


def _moment_tail(pairs: Pairs) -> Floats:
    """Take the beta distribution with r's four moments, or else the heavier of a gamma and a t."""
    m, s, t = pairs.shared, pairs.fourths_a, pairs.fourths_b
    fourth = (3 - 6 * s) * (3 - 6 * t) / np.maximum(m - 3, 1) + 6 * (2 * s - 1) * (2 * t - 1)
    fourth = ((fourth / (m - 2) + 4 * s * t + 3 * (1 - s) * (1 - t)) / (m - 1) + s * t) / m
    skew, kurtosis = m * pairs.cubes * np.sqrt(m - 1) / (m - 2), fourth * (m - 1) ** 2
    z = pairs.r * np.sqrt(m - 1)

    total = np.maximum(6 * (kurtosis - skew**2 - 1) / (6 + 3 * skew**2 - 2 * kurtosis), 1e-9)
    width = np.sqrt((total + 2) ** 2 * skew**2 + 16 * (total + 1))
    mean = (1 - (total + 2) * skew / width) / 2
    alpha, beta, reach = total * mean, total * (1 - mean), 2 * z / width
    p = special.betainc(beta, alpha, np.clip(1 - mean - reach, 0, 1))
    p += special.betainc(alpha, beta, np.clip(mean - reach, 0, 1))

    if (is_heavy := 2 * kurtosis >= 6 + 3 * skew**2 - 1e-6).any():
        z, excess = z[is_heavy], np.maximum(kurtosis[is_heavy] - 3, 1e-6)
        shape, freedom = 4 / np.maximum(skew[is_heavy] ** 2, 1e-4), 4 + 6 / excess
        gamma = special.gammaincc(shape, shape + z * np.sqrt(shape))
        student = 2 * special.stdtr(freedom, -z * np.sqrt(freedom / (freedom - 2)))
        p[is_heavy] = np.maximum(gamma, student)
    return p


def _meeting_chance(pairs: Pairs) -> Floats:
    """Return the chance that the few largest values meet, and that the rest do as well as here."""
    a, b, m, rows = pairs.a.copy(), pairs.b.copy(), pairs.shared, np.arange(len(pairs.r))
    sum_a, sum_b, squares_a, squares_b, product = 0.0, 0.0, 1.0, 1.0, pairs.r
    earlier, best = np.ones(len(m)), np.zeros(len(m))
    for peeled in range(_PEELED):
        top = (a * b).argmax(axis=1)
        x, y = a[rows, top], b[rows, top]
        as_large_a = np.count_nonzero(a * x[:, None] >= (x * x)[:, None], axis=1)
        as_large_b = np.count_nonzero(b * y[:, None] >= (y * y)[:, None], axis=1)
        ways = as_large_a * as_large_b if peeled else _ways(a, b, x * y, as_large_a * as_large_b)
        a[rows, top] = b[rows, top] = 0.0
        meeting = np.where(x * y > 0, earlier * np.minimum(ways / m, 1), 0)
        earlier = earlier * np.maximum(as_large_a, as_large_b) / m
        m, sum_a, sum_b, product = m - 1, sum_a - x, sum_b - y, product - x * y
        squares_a, squares_b = squares_a - x * x, squares_b - y * y
        left_a, left_b = squares_a - sum_a**2 / m, squares_b - sum_b**2 / m
        r = (product - sum_a * sum_b / m) / np.sqrt(left_a * left_b)
        half = gaussian_tail(m, r) / 2
        as_well = np.maximum(np.where(r > 0, half, 1 - half), 1 / special.gamma(m + 1))
        as_well = np.where(np.minimum(left_a, left_b) > 1e-13, as_well, 1.0)
        best = np.fmax(best, np.where(m >= 2, meeting * as_well, 0.0))
    return best


def _ways(a: Floats, b: Floats, product: Floats, least: Floats) -> Floats:
    """Count the meetings of two large values that give this product or more, of either sign."""
    if a.shape[1] <= _TALL:
        return least
    a, b = (np.partition(np.abs(values), -_LARGE, axis=1)[:, -_LARGE:] for values in (a, b))
    reach = a[:, :, None] * b[:, None, :] >= product[:, None, None]
    return np.maximum(np.count_nonzero(reach, axis=(1, 2)), least)


def tie_chance(pairs: Pairs, if_tied: bool = False) -> Floats:
    """Return the probability of the contingency table. Without ties: 1 / n!, or 0 `if_tied`."""
    is_shared = np.arange(pairs.a.shape[1]) < pairs.shared[:, None]
    a, b = np.where(is_shared, pairs.a, np.nan), pairs.b + np.where(is_shared, 0, np.nan)
    ties = _log_ties(a) + _log_ties(b)
    if (has_ties := ties > 0).any():
        ties[has_ties] -= _log_ties(a[has_ties] + math.pi * b[has_ties])
    return np.exp(ties - special.gammaln(pairs.shared + 1)) * (has_ties | (not if_tied))


def _log_ties(values: Floats) -> Floats:
    """Return, for each row, the log of the number of orders that leave it unchanged."""
    ordered = np.sort(values, axis=1)
    is_new = ordered[:, 1:] != ordered[:, :-1]
    if is_new.all():
        return np.zeros(len(values))
    places = np.arange(1, values.shape[1])
    run = places - np.maximum.accumulate(is_new * places, axis=1)
    return np.log1p(np.arange(values.shape[1]))[run].sum(axis=1)


@jit
def _pair_up(
    values: Floats, u: Integers, v: Integers, sign: Floats, memory: Floats,
    all_a: Floats, all_b: Floats, figures: Floats,
) -> None:  # fmt: skip
    n = values.shape[1]
    for pair in range(len(u)):
        first, second, a, b = values[u[pair]], values[v[pair]], all_a[pair], all_b[pair]
        m, last, rho, sum_a, sum_b = 0, -1, memory[pair], 0.0, 0.0
        for i in range(n):
            x, y = first[i], second[i]
            if x + y != x + y:
                continue
            if rho != 0:
                before, last = last, i
                if before < 0:
                    continue
                kept = rho if i == before + 1 else math.pow(rho, i - before + 0.0)
                scale = 1 / math.sqrt(1 - kept * kept)
                x, y = (x - kept * first[before]) * scale, (y - kept * second[before]) * scale
            a[m], b[m], m, sum_a, sum_b = x, y, m + 1, sum_a + x, sum_b + y
        mean_a, mean_b, aa, bb, ab = sum_a / m, sum_b / m, 0.0, 0.0, 0.0
        for i in range(m):
            x, y = a[i] - mean_a, b[i] - mean_b
            aa, bb, ab = aa + x * x, bb + y * y, ab + x * y
        if sign[pair] == 0:
            sign[pair] = 1.0 if ab >= 0 else -1.0
        scale_a, scale_b = 1 / math.sqrt(aa), sign[pair] / math.sqrt(bb)
        a3 = b3 = a4 = b4 = top_a = top_b = own = residual = last_x = last_y = 0.0
        for i in range(m):
            x, y = (a[i] - mean_a) * scale_a, (b[i] - mean_b) * scale_b
            a[i], b[i], xx, yy = x, y, x * x, y * y
            a3, b3, a4, b4 = a3 + xx * x, b3 + yy * y, a4 + xx * xx, b4 + yy * yy
            top_a, top_b = xx if xx > top_a else top_a, yy if yy > top_b else top_b
            own, residual = own + x * last_x + y * last_y, residual + (x - y) * (last_x - last_y)
            last_x, last_y = x, y
        for i in range(m, n):
            a[i] = b[i] = 0.0
        r, out = ab * scale_a * scale_b, figures[:, pair]
        out[0], out[1], out[2], out[3], out[4] = m, r, a3 * b3, a4, b4
        out[5], out[6], out[7] = math.sqrt(top_a * top_b), own / 2, residual / (2 - 2 * r + 1e-9)
