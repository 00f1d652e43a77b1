"""The resistances beyond which AFG modularity gives one cluster, or only singletons."""

import math
from typing import Any

import numpy as np

from gpucore.data.inputs.square import csr_arrays, read_only
from gpucore.multiscale.network import IN, OUT, Network, rows_per_task
from gpucore.runtime.dtypes import Floats, Index
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges

_ROUNDING = 1e-12


def find_bounds(network: Network, n_threads: int) -> tuple[float, float]:
    """Return (r_min, r_max), using r_min(W) = −r_max(−W)."""
    return 0.0 - _upper_bound(network, -1, n_threads), _upper_bound(network, 1, n_threads)


def _upper_bound(network: Network, sign: int, n_threads: int) -> float:
    """Return r_max of `sign` times W."""
    p, m = network.strengths[::sign]
    m = m / (math.sqrt(m[IN].sum()) or 1)
    null = sign / network.total, np.ascontiguousarray(p), float(p[IN].sum()), m
    if network.is_sparse:
        return _sparse_bound(network.weights, null) * network.total
    size, grain = network.n_nodes, rows_per_task(network.n_nodes)
    roots = over_ranges(_dense_root, size, network.weights, null, n_threads=n_threads, grain=grain)
    return max(roots) * network.total


def _sparse_bound(weights: Any, null: tuple) -> float:
    """Try every edge, and then the whole row of each node that could still raise the bound.

    Without an edge, i and j attract at r only if reach[OUT, i] reach[IN, j] > 1, or the same with
    i and j swapped, where a node's reach is m √(T⁺ + N r) / (p + r), and m is over √T⁻.
    """
    _, p, p_total, m = null
    n_nodes = weights.shape[0]
    largest = _edge_root(*csr_arrays(weights), null)
    waiting, batch = m[OUT] > 0, 1
    is_done = np.zeros(n_nodes, np.bool_)
    while waiting.any():
        r = np.maximum(p - 2 * p_total / n_nodes, max(largest, 1e-100))  # where the reach peaks
        reach = m * np.sqrt(p_total + n_nodes * r) / (p + r)
        waiting &= reach[OUT] * reach[IN, ~is_done].max() > 1 + _ROUNDING
        nodes = np.flatnonzero(waiting)
        for node in nodes[np.argsort(-reach[OUT, nodes])[:batch]].tolist():
            row, edges = np.zeros(n_nodes), slice(*weights.indptr[node : node + 2])
            row[weights.indices[edges]] = weights.data[edges]
            largest = max(largest, _row_root(node, read_only(row), null))
            waiting[node], is_done[node] = False, True
        batch *= 2
    return largest


@jit
def _dense_root(start: int, stop: int, weights: Floats, null: tuple) -> float:
    largest = 0.0
    for i in range(start, stop):
        largest = max(largest, _row_root(i, weights[i, :i], null))
    return largest


@jit
def _edge_root(offsets: Any, columns: Any, weights: Floats, null: tuple) -> float:
    unit, p, p_total, m = null
    largest = 0.0
    for i in range(len(offsets) - 1):
        for edge in range(offsets[i], offsets[i + 1]):
            j = np.int64(columns[edge])
            if j < i:
                largest = max(largest, _root(i, j, unit * weights[edge], p, p_total, m))
    return largest


@jit
def _row_root(i: int, row: Floats, null: tuple) -> float:
    unit, p, p_total, m = null
    roots = np.empty(len(row))
    for j in range(len(row)):
        roots[j] = _root(i, j, unit * row[j], p, p_total, m) if j != i else 0.0
    highest: Index = 0
    for bits in roots.view(np.int64):  # a maximum of integers vectorises; one of floats does not
        highest = max(highest, bits)
    return np.int64(highest).view(np.float64)


@jit
def _root(i: int, j: Index, weight: float, p: Floats, p_total: float, m: Floats) -> float:
    """B_ij + B_ji has the sign of −(r² + d r + e). Return its last root, or 0 if that is more."""
    a = weight + (m[OUT, i] * m[IN, j] + m[IN, i] * m[OUT, j]) / 2
    d = (p[OUT, i] + p[IN, i] + p[OUT, j] + p[IN, j]) / 2 - p.shape[1] * a
    e = (p[OUT, i] * p[IN, j] + p[IN, i] * p[OUT, j]) / 2 - p_total * a
    # Each form avoids cancellation on its side. No real root gives NaN, which loses below.
    spread = np.sqrt(d * d - 4 * e)
    root = -2 * e / (d + spread) if d > 0 else (spread - d) / 2
    return root if root > 0 else 0.0
