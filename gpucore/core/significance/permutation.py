"""The chance that a pair correlates as well after the samples of one are put in random order.

It needs no draws. Four exact moments give the bulk of the distribution, and two kinds of single
event give the far tail: that the largest values meet, and that ties fall as they do.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from gpucore.data.measures.null import gaussian_tail
from gpucore.runtime.dtypes import Floats, Integers
from gpucore.runtime.jit import jit

_OUTLIERS = 4  # samples that may carry a correlation between them; the moments account for more
# Two outliers meet once in n orders. But in real data, one odd sample is extreme in many variables,
# so a meeting never counts as rarer than once in this many. It then takes four to make a pair.
_RAREST_MEETING = 20
LEAST_SHARE = 0.05  # of a column's variance; samples that hold less do not vouch for a pair


class Pairs(NamedTuple):
    """Pairs of columns. With a and b their shared values, centred and of length 1, r = Σab."""

    values: Floats  # a row for each column, with NaN for gaps
    u: Integers
    v: Integers
    shared: Floats  # the number of samples
    r: Floats
    cubes: Floats  # Σa³ Σb³
    fourths_a: Floats  # Σa⁴
    fourths_b: Floats
    peak: Floats  # the largest |a| times the largest |b|
    r_without: Floats  # the sample with the largest product, the two largest, and so on

    def take(self, index: Any) -> "Pairs":
        return Pairs(self.values, *(field[index] for field in self[1:]))


def pair_up(values: Floats, u: Integers, v: Integers, least: float = LEAST_SHARE) -> Pairs:
    """Pair the rows u and v of `values`."""
    figures, r_without = _describe(values, u, v, least)
    return Pairs._make([values, u, v, *figures, r_without])


def permutation_tail(pairs: Pairs, lowest: Floats, highest: Floats) -> Floats:
    """Return two-sided p-values. Outside `lowest` to `highest` they are only bounds."""
    with np.errstate(all="ignore"):
        bound, outliers = _chernoff_bound(pairs), _outlier_tail(pairs, lowest)
        p = bound.copy()
        k = np.flatnonzero((bound > lowest) & (outliers <= highest))
        p[k] = _moment_tail(pairs.take(k))
        k = k[p[k] <= highest[k]]
        p[k] += np.maximum(tie_chance(pairs.take(k)), 1 / special.gamma(pairs.shared[k] + 1))
    p = np.maximum(np.fmin(p, bound), outliers)
    return np.where(pairs.shared > 2, np.fmin(p, 1.0), 1.0)


def tie_chance(pairs: Pairs) -> Floats:
    """Return the probability of the pair's contingency table, or 0 if no values are tied."""
    nodes, ends = np.unique([pairs.u, pairs.v], return_inverse=True)
    has_ties = (np.diff(np.sort(pairs.values[nodes], axis=1), axis=1) == 0).any(axis=1)
    chance, k = np.zeros(len(pairs.u)), np.flatnonzero(has_ties[ends.reshape(2, -1)].any(axis=0))
    a, b = pairs.values[pairs.u[k]], pairs.values[pairs.v[k]]
    a[np.isnan(b)] = np.nan
    b[np.isnan(a)] = np.nan
    margins = _log_ties(a) + _log_ties(b)
    cells = _log_ties(a + math.pi * b)  # equal only where both are
    orders = special.gammaln(pairs.shared[k] + 1)
    chance[k] = np.where(margins > 0, np.exp(margins - cells - orders), 0.0)
    return chance


def _log_ties(values: Floats) -> Floats:
    """Return, for each row, the log of the number of orders that leave it unchanged."""
    ordered, places = np.sort(values, axis=1), np.arange(1, values.shape[1])
    run_starts = np.maximum.accumulate(np.where(ordered[:, 1:] == ordered[:, :-1], 0, places), 1)
    return np.log1p(np.arange(values.shape[1]))[places - run_starts].sum(axis=1)


def _chernoff_bound(pairs: Pairs) -> Floats:
    """Bound the tail by the moments of single products a_i b_j, none of which exceeds `peak`."""
    m, r, peak = pairs.shared, np.abs(pairs.r), pairs.peak
    # Every slope gives a bound. The best is Bennett's, or a little steeper.
    x = np.log1p(r * peak * (m - 1)) * np.array([[1.0], [1.25], [1.6]])
    slope, rest = x / peak, np.expm1(x) - x * (1 + x * (1 / 2 + x / 6))
    cumulants = slope * slope * (1 / 2 + slope * np.abs(pairs.cubes) / 6) / (m - 1)
    cumulants += pairs.fourths_a * pairs.fourths_b * rest / (m * peak**4)
    return 2 * np.exp((cumulants - slope * r).min(axis=0))


def _moment_tail(pairs: Pairs) -> Floats:
    """Take the beta distribution with r's four moments, or else the heavier of a gamma and a t."""
    m, s, t = pairs.shared, pairs.fourths_a, pairs.fourths_b
    fourth = (3 - 6 * s) * (3 - 6 * t) / np.maximum(m - 3, 1) + 6 * (2 * s - 1) * (2 * t - 1)
    fourth = ((fourth / (m - 2) + 4 * s * t + 3 * (1 - s) * (1 - t)) / (m - 1) + s * t) / m
    skew = np.sign(pairs.r) * m * pairs.cubes * np.sqrt(m - 1) / (m - 2)
    kurtosis, z = fourth * (m - 1) ** 2, np.abs(pairs.r) * np.sqrt(m - 1)

    total = np.maximum(6 * (kurtosis - skew**2 - 1) / (6 + 3 * skew**2 - 2 * kurtosis), 1e-9)
    width = np.sqrt((total + 2) ** 2 * skew**2 + 16 * (total + 1))
    mean = (1 - (total + 2) * skew / width) / 2
    alpha, beta, reach = total * mean, total * (1 - mean), 2 * z / width
    p = special.betainc(beta, alpha, np.clip(1 - mean - reach, 0, 1))
    p += special.betainc(alpha, beta, np.clip(mean - reach, 0, 1))

    is_heavy = 2 * kurtosis >= 6 + 3 * skew**2 - 1e-6  # no beta has such moments
    z, excess = z[is_heavy], np.maximum(kurtosis[is_heavy] - 3, 1e-6)
    shape, freedom = 4 / np.maximum(skew[is_heavy] ** 2, 1e-4), 4 + 6 / excess
    gamma = special.gammaincc(shape, shape + z * np.sqrt(shape))
    student = 2 * special.stdtr(freedom, -z * np.sqrt(freedom / (freedom - 2)))
    p[is_heavy] = np.maximum(gamma, student)
    return p


def _outlier_tail(pairs: Pairs, enough: Floats) -> Floats:
    """Return the chance that the few largest values meet, and that the rest do as well as here."""
    n, n_out = pairs.shared[:, None], np.arange(1, _OUTLIERS + 1)
    half = gaussian_tail(n - n_out, pairs.r_without, enough[:, None]) / 2
    as_well = np.where(pairs.r_without * pairs.r[:, None] > 0, half, 1 - half)
    return np.max(as_well / np.minimum(n, _RAREST_MEETING) ** n_out, axis=1)


@jit
def _describe(values: Floats, u: Integers, v: Integers, least: float) -> tuple[Floats, Floats]:
    figures, r_without = np.empty((6, len(u))), np.zeros((len(u), _OUTLIERS))
    a, b = np.empty(values.shape[1]), np.empty(values.shape[1])
    for pair in range(len(u)):
        m = _centre_shared(values[u[pair]], values[v[pair]], a, b)
        ab = a2 = b2 = a3 = b3 = a4 = b4 = top_a = top_b = 0.0
        for i in range(m):
            x, y = a[i], b[i]
            ab, a2, b2, a3, b3 = ab + x * y, a2 + x * x, b2 + y * y, a3 + x**3, b3 + y**3
            a4, b4, top_a, top_b = a4 + x**4, b4 + y**4, max(top_a, abs(x)), max(top_b, abs(y))
        scale = math.sqrt(a2 * b2)
        out = figures[:, pair]  # in the order of the fields of `Pairs`
        out[0], out[1], out[2] = m, ab / scale, a3 * b3 / scale**3
        out[3], out[4], out[5] = a4 / a2**2, b4 / b2**2, top_a * top_b / scale
        _leave_out(a[:m], b[:m], a2, b2, ab, least, r_without[pair])
    return figures, r_without


@jit
def _centre_shared(first: Floats, second: Floats, a: Floats, b: Floats) -> int:
    """Put the values that both have in a and b, centred, and return their number."""
    m, sum_a, sum_b = 0, 0.0, 0.0
    for i in range(len(first)):
        a[m], b[m] = first[i], second[i]
        if not math.isnan(first[i] + second[i]):
            m, sum_a, sum_b = m + 1, sum_a + first[i], sum_b + second[i]
    a -= sum_a / m
    b -= sum_b / m
    return m


@jit
def _leave_out(
    a: Floats, b: Floats, a2: float, b2: float, ab: float, least: float, r: Floats
) -> None:
    """Fill `r` as the samples that add most to Σab are left out, one after another.

    It stays 0 where the other samples hold under the share `least` of a variance.
    """
    sign, sum_a, sum_b = math.copysign(1.0, ab), 0.0, 0.0
    least_a, least_b = least * a2, least * b2
    for k in range(min(len(r), len(a) - 2)):
        top, largest, m = 0, 0.0, len(a) - k - 1
        for i in range(m + 1):
            if sign * a[i] * b[i] > largest:
                top, largest = i, sign * a[i] * b[i]
        x, y = a[top], b[top]
        a[top], b[top] = a[m], b[m]
        sum_a, sum_b, a2, b2, ab = sum_a - x, sum_b - y, a2 - x * x, b2 - y * y, ab - x * y
        left_a, left_b = a2 - sum_a**2 / m, b2 - sum_b**2 / m
        if left_a > least_a and left_b > least_b:
            r[k] = (ab - sum_a * sum_b / m) / math.sqrt(left_a * left_b)
