"""The resistances beyond which AFG modularity gives one cluster, or only singletons."""

import math

import numpy as np

from gpucore.multiscale.network import IN, OUT, Network, rows_per_task
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges


def find_bounds(network: Network, n_threads: int) -> tuple[float, float]:
    """Return (r_min, r_max), using r_min(W) = −r_max(−W)."""
    return 0.0 - _upper_bound(network, -1, n_threads), _upper_bound(network, 1, n_threads)


def _upper_bound(network: Network, sign: int, n_threads: int) -> float:
    """Return r_max of `sign` times W."""
    positive, negative = network.strengths[::sign]
    negative = negative / (math.sqrt(negative[IN].sum()) or 1)
    arguments = network.weights, sign / network.total, positive, positive[IN].sum(), negative
    n_nodes = network.n_nodes
    roots = over_ranges(
        _largest_roots, n_nodes, *arguments, n_threads=n_threads, grain=rows_per_task(n_nodes)
    )
    return float(np.max(roots)) * network.total


@jit
def _largest_roots(
    start: int, stop: int, weights: Floats, unit: float, p: Floats, p_total: float, m: Floats
) -> Floats:
    """B_ij + B_ji has the sign of −(r² + d r + e). Return each column's last root, or 0."""
    n_nodes = len(weights)
    largest = np.zeros(n_nodes)
    for i in range(start, stop):
        p_out, p_in, m_out, m_in = p[OUT, i], p[IN, i], m[OUT, i], m[IN, i]
        for j in range(i):
            a = unit * weights[i, j] + (m_out * m[IN, j] + m_in * m[OUT, j]) / 2
            d = (p_out + p_in + p[OUT, j] + p[IN, j]) / 2 - n_nodes * a
            e = (p_out * p[IN, j] + p_in * p[OUT, j]) / 2 - p_total * a
            # Each form avoids cancellation on its side. No real root gives NaN, which loses below.
            spread = np.sqrt(d * d - 4 * e)
            root = -2 * e / (d + spread) if d > 0 else (spread - d) / 2
            largest[j] = root if root > largest[j] else largest[j]
    return largest
