"""A signed, directed network, reduced to what its modularity depends on."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucore.items.reading import read_only
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges

Labels = NDArray[np.int64]

POSITIVE, NEGATIVE = 0, 1
OUT, IN = 0, 1

_TILE = 16
_ENTRIES_PER_TASK = 1 << 20


class Network(NamedTuple):
    """`weights` is (W + Wᵀ) / 2, read-only, and `total` is Σ|W|.

    `strengths[sign, direction, node]` sums the magnitudes of a node's weights of one sign, as a
    share of `total`. Working in shares keeps every product in range whatever the units of W.
    """

    weights: Floats
    strengths: Floats
    total: float

    @property
    def n_nodes(self) -> int:
        return len(self.weights)

    def loop_share(self, resistance: float) -> float:
        """Return N r / Σ|W|, the signed weight of all added self loops as a share of `total`."""
        share = self.n_nodes * (float(resistance) / self.total)
        if math.isinf(share):
            raise ValueError(f"The resistance {resistance:g} is too large for these weights.")
        return share


class Tally(NamedTuple):
    """The sums over a partition that give its modularity at every scale.

    `inside` is the weight within clusters, `strengths[sign, direction, cluster]` the clusters'
    strengths, both as shares of Σ|W|, and `sizes` the clusters' shares of the nodes.
    """

    inside: float
    strengths: Floats
    sizes: Floats

    def modularity(self, loop_share: float, resolution: float) -> float:
        """Return Q with the self loops of `Network.loop_share` added."""
        left, right = null_factors(self.strengths, self.sizes, loop_share)
        null = (left * right).sum()
        return float((self.inside + loop_share - resolution * null) / (1 + abs(loop_share)))


def as_network(W: Floats, n_threads: int) -> Network:
    """Reduce a finite, C-ordered square matrix. It is copied only if it is not symmetric."""
    n_nodes, weights = len(W), read_only(W)
    strengths = np.zeros((2, 2, n_nodes))
    strengths[:, OUT] = strengths[:, IN] = _column_strengths(weights, n_threads)
    with np.errstate(over="ignore"):
        total = float(strengths[:, IN].sum())
    if total == 0:
        raise ValueError("Every weight is 0, so modularity is not defined.")
    if not np.isfinite(total) or not np.isfinite(1 / total):
        raise ValueError("The weights are too large or too small to add up: rescale them.")
    grain = rows_per_task(n_nodes)
    if not all(over_ranges(_is_symmetric, n_nodes, weights, n_threads=n_threads, grain=grain)):
        mean = W.T.copy()
        weights = read_only(mean)
        strengths[:, OUT] = _column_strengths(weights, n_threads)
        mean += W
        mean *= 0.5
    return Network(weights, strengths / total, total)


def tally(network: Network, labels: Labels) -> Tally:
    """Sum up a partition whose labels are 0, 1, ... with none unused, in one pass over W."""
    sizes = np.bincount(labels)
    strengths = np.zeros((2, 2, len(sizes)))
    inside = np.zeros(network.n_nodes)
    _sum_by_cluster(network.weights, network.strengths, labels, sizes, inside, strengths)
    return Tally(inside.sum() / network.total, strengths, sizes / network.n_nodes)


def null_factors(strengths: Floats, sizes: Floats | float, loop_share: float) -> Floats:
    """Return `left` and `right`, such that the null model is Σ left[sign, i] right[sign, j].

    The self loops go to the strengths of their own sign, in proportion to `sizes`.
    """
    factors = strengths.copy()
    factors[POSITIVE if loop_share > 0 else NEGATIVE] += abs(loop_share) * sizes
    for sign, factor in ((POSITIVE, 1), (NEGATIVE, -1)):
        if total := factors[sign, IN].sum():
            factors[sign, IN] /= factor * total
    return factors.swapaxes(0, 1)


def fill_gains(
    network: Network, resistance: float, resolution: float, gains: Floats, n_threads: int
) -> None:
    """Write (B + Bᵀ) / 2 to `gains`, with a zero diagonal, scaled so that sums stay near 1."""
    n_nodes, loop_share = network.n_nodes, network.loop_share(resistance)
    left, right = null_factors(network.strengths, 1 / n_nodes, loop_share)
    unit = 1 / ((1 + abs(loop_share)) * max(1, abs(resolution)))
    factors = np.concatenate([left * (resolution * unit / 2), right])
    arguments = network.weights, unit / network.total, factors, gains
    over_ranges(_fill_rows, n_nodes, *arguments, n_threads=n_threads, grain=rows_per_task(n_nodes))


def rows_per_task(n_nodes: int) -> int:
    """Return the fewest matrix rows that are worth handing to a thread."""
    return _ENTRIES_PER_TASK // n_nodes


def _column_strengths(W: Floats, n_threads: int) -> Floats:
    # Threads share out the columns, so each sum has one order whatever their number.
    parts = over_ranges(_sum_columns, len(W), W, n_threads=n_threads, grain=rows_per_task(len(W)))
    return np.hstack(parts)


@jit
def _sum_columns(start: int, stop: int, W: Floats) -> Floats:
    sums = np.zeros((2, stop - start))
    for i in range(len(W)):
        row = W[i, start:stop]
        for j in range(len(row)):
            sums[POSITIVE, j] += row[j] if row[j] > 0 else 0.0
            sums[NEGATIVE, j] -= row[j] if row[j] < 0 else 0.0
    return sums


@jit
def _is_symmetric(start: int, stop: int, W: Floats) -> bool:
    for first in range(start, stop, _TILE):
        last = min(first + _TILE, stop)
        differs = False
        for j in range(last):
            for i in range(first, last):
                differs |= W[np.uint64(i), j] != W[j, np.uint64(i)]
        if differs:
            return False
    return True


@jit
def _sum_by_cluster(
    weights: Floats, strengths: Floats, labels: Labels, sizes: Labels, inside: Floats, sums: Floats
) -> None:
    for i in range(len(labels)):
        label = labels[i]
        for sign in range(2):
            for direction in range(2):
                sums[sign, direction, label] += strengths[sign, direction, i]
        if sizes[label] > 1:
            for j in range(i):
                weight = 2 * weights[i, j]
                inside[j] += weight if labels[j] == label else 0.0
        inside[i] += weights[i, i]


@jit
def _fill_rows(
    start: int, stop: int, weights: Floats, unit: float, factors: Floats, gains: Floats
) -> None:
    left_p, left_m, right_p, right_m = factors[0], factors[1], factors[2], factors[3]
    for i in range(start, stop):
        lp, lm, rp, rm = left_p[i], left_m[i], right_p[i], right_m[i]
        for j in range(len(weights)):
            null = (lp * right_p[j] + rp * left_p[j]) + (lm * right_m[j] + rm * left_m[j])
            gains[i, j] = unit * weights[i, j] - null
        gains[i, i] = 0.0
