"""A signed, directed network, reduced to what its modularity depends on."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpucore.data.inputs.square import csr_arrays, is_symmetric, read_only
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges

Labels = NDArray[np.int64]

POSITIVE, NEGATIVE = 0, 1
OUT, IN = 0, 1

_TILE = 16
_ENTRIES_PER_TASK = 1 << 20


class Tally(NamedTuple):
    """The sums over a partition that give its modularity at every scale.

    `inside` is the weight within clusters, `strengths[sign, direction, cluster]` the clusters'
    strengths, both as shares of Σ|W|, and `sizes` the clusters' shares of the items.
    """

    inside: float
    strengths: Floats
    sizes: Floats


class Network(NamedTuple):
    """`weights` is (W + Wᵀ) / 2, as a read-only array or as CSR, and `total` is Σ|W|.

    `strengths[sign, direction, node]` sums the magnitudes of a node's weights of one sign, as a
    share of `total`. Working in shares keeps every product in range whatever the units of W.
    `sizes` are the nodes' shares of the items; a node is one item until the network is contracted.
    """

    weights: Any
    strengths: Floats
    sizes: Floats
    total: float
    sign_shares: Floats  # T⁺ and T⁻ over `total`
    n_items: int

    @property
    def n_nodes(self) -> int:
        return len(self.sizes)

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.weights)

    @property
    def n_entries(self) -> int:
        """What the time of a search is proportional to."""
        return self.weights.size + self.n_nodes

    def loop_share(self, resistance: float) -> float:
        """Return N r / Σ|W|, the signed weight of all added self loops as a share of `total`."""
        share = self.n_items * (float(resistance) / self.total)
        if math.isinf(share):
            raise ParameterError(f"The resistance {resistance:g} is too large for these weights.")
        return share

    def tally(self, labels: Labels, inside: float | None = None) -> Tally:
        """Sum up a partition whose labels are 0, 1, ... with none unused."""
        if inside is None:
            inside = inside_weight(self.weights, labels) / self.total
        return Tally(inside, *sum_by_cluster(self.strengths, self.sizes, labels, labels.max() + 1))

    def modularity(self, tally: Tally, resistance: float, resolution: float) -> float:
        """Return a partition's Q."""
        loop_share = self.loop_share(resistance)
        left, right = null_factors(self, tally, loop_share)
        null = (left * right).sum()
        return float((tally.inside + loop_share - resolution * null) / (1 + abs(loop_share)))


def as_network(W: Any, n_threads: int) -> Network:
    """Reduce a finite square matrix, C-ordered or CSR. It is copied only if it is not symmetric."""
    n_nodes = W.shape[0]
    with np.errstate(over="ignore"):
        weights, strengths = _from_sparse(W) if sparse.issparse(W) else _from_dense(W, n_threads)
        total = float(strengths[:, IN].sum())
    if total == 0:
        raise ParameterError("Every weight is 0, so modularity is not defined.")
    if not np.isfinite(total) or not np.isfinite(1 / total):
        raise ParameterError("The weights are too large or too small to add up: rescale them.")
    strengths /= total
    sizes = np.full(n_nodes, 1 / n_nodes)
    return Network(weights, strengths, sizes, total, strengths[:, IN].sum(axis=1), n_nodes)


def inside_weight(weights: Any, labels: Labels) -> float:
    """Sum a symmetric matrix over the ordered pairs within clusters, in one pass."""
    inside = np.zeros(len(labels))
    if sparse.issparse(weights):
        _sum_edges_inside(*csr_arrays(weights), labels, inside)
    else:
        _sum_inside(weights, labels, np.bincount(labels), inside)
    return float(inside.sum())


def null_factors(network: Network, parts: Network | Tally, loop_share: float) -> Floats:
    """Return `left` and `right`, such that the null model is Σ left[sign, i] right[sign, j].

    i and j are nodes or clusters. The self loops go to the strengths of their own sign.
    """
    factors, totals = parts.strengths.copy(), network.sign_shares.copy()
    own = POSITIVE if loop_share > 0 else NEGATIVE
    factors[own] += abs(loop_share) * parts.sizes
    totals[own] += abs(loop_share)
    for sign, factor in ((POSITIVE, 1), (NEGATIVE, -1)):
        if totals[sign]:
            factors[sign, IN] /= factor * totals[sign]
    return factors.swapaxes(0, 1)


def fill_gains(
    network: Network, resistance: float, resolution: float, gains: Floats, n_threads: int
) -> None:
    """Write (B + Bᵀ) / 2 to `gains`, with a zero diagonal, scaled so that sums stay near 1."""
    n_nodes, loop_share = network.n_nodes, network.loop_share(resistance)
    left, right = null_factors(network, network, loop_share)
    unit = 1 / ((1 + abs(loop_share)) * max(1, abs(resolution)))
    factors = np.concatenate([left * (resolution * unit / 2), right])
    arguments = network.weights, unit / network.total, factors, gains
    over_ranges(_fill_rows, n_nodes, *arguments, n_threads=n_threads, grain=rows_per_task(n_nodes))


def rows_per_task(n_nodes: int) -> int:
    """Return the fewest matrix rows that are worth handing to a thread."""
    return _ENTRIES_PER_TASK // n_nodes


def _from_dense(W: Floats, n_threads: int) -> tuple[Floats, Floats]:
    n_nodes, weights = len(W), read_only(W)
    strengths = np.zeros((2, 2, n_nodes))
    strengths[:, OUT] = strengths[:, IN] = _column_strengths(weights, n_threads)
    grain = rows_per_task(n_nodes)
    if not all(over_ranges(_is_symmetric, n_nodes, weights, n_threads=n_threads, grain=grain)):
        mean = W.T.copy()
        weights = read_only(mean)
        strengths[:, OUT] = _column_strengths(weights, n_threads)
        mean += W
        mean *= 0.5
    return weights, strengths


def _from_sparse(W: Any) -> tuple[Any, Floats]:
    strengths = np.zeros((2, 2, W.shape[0]))
    _sum_edges(*csr_arrays(W), strengths)
    return W if is_symmetric(W) else (W + W.T) / 2, strengths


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
def _sum_edges(offsets: Any, columns: Any, weights: Floats, strengths: Floats) -> None:
    for i in range(len(offsets) - 1):
        positive = negative = 0.0
        for edge in range(offsets[i], offsets[i + 1]):
            weight = weights[edge]
            positive, negative = positive + max(weight, 0.0), negative - min(weight, 0.0)
            strengths[np.uint8(weight < 0), IN, columns[edge]] += abs(weight)
        strengths[POSITIVE, OUT, i], strengths[NEGATIVE, OUT, i] = positive, negative


@jit
def sum_by_cluster(
    strengths: Floats, sizes: Floats, labels: Labels, n_clusters: int
) -> tuple[Floats, Floats]:
    """Add up the nodes' strengths and sizes, leaving out label -1."""
    sums, shares = np.zeros((2, 2, n_clusters)), np.zeros(n_clusters)
    for i in range(len(labels)):
        label = labels[i]
        if label >= 0:
            shares[label] += sizes[i]
            for sign in range(2):
                for direction in range(2):
                    sums[sign, direction, label] += strengths[sign, direction, i]
    return sums, shares


@jit
def _sum_inside(weights: Floats, labels: Labels, counts: Labels, inside: Floats) -> None:
    for i in range(len(labels)):
        label = labels[i]
        if counts[label] > 1:
            for j in range(i):
                weight = 2 * weights[i, j]
                inside[j] += weight if labels[j] == label else 0.0
        inside[i] += weights[i, i]


@jit
def _sum_edges_inside(
    offsets: Any, columns: Any, weights: Floats, labels: Labels, inside: Floats
) -> None:
    for i in range(len(labels)):
        total = 0.0
        for edge in range(offsets[i], offsets[i + 1]):
            total += weights[edge] * (labels[columns[edge]] == labels[i])
        inside[i] = total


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
