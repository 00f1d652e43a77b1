"""The distances of all pairs in one cluster, in float32, by Floyd and Warshall's algorithm.

It takes a block of pivots at a time, whose rows stay in the cache while they update the upper
triangle. That is the work of a symmetric matrix product, with (min, +) for (+, x).
"""

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.interface import ClusterGraph
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.threads import over_ranges

Matrix = NDArray[np.float32]

_PIVOTS = 32  # also the multiple that sizes are padded to, which spares vector loops their ends
_AT_ONCE = 8  # pivots in one pass along a row
_GRAIN = 1 << 18  # entries worth a thread


def all_totals(graph: ClusterGraph, first: int, stop: int, n_threads: int) -> Floats:
    """Return the total distance of each node of the cluster that runs from `first` to `stop`."""
    size = stop - first
    side = -(-size // _PIVOTS) * _PIVOTS
    matrix = np.full((side, side), np.inf, np.float32)
    pivots = np.empty((_PIVOTS, side), np.float32)
    _spread(first, stop, *graph[1:], matrix)
    for corner in range(0, side, _PIVOTS):
        pivots[:, :corner] = matrix[:corner, corner : corner + _PIVOTS].T
        pivots[:, corner:] = matrix[corner : corner + _PIVOTS, corner:]
        _close(pivots, corner)
        over_ranges(_update, size, pivots, matrix, n_threads=n_threads, grain=_GRAIN // side)
    return _sum_rows(matrix, size)


@lean
def _spread(
    first: int, stop: int, indptr: Offsets, neighbours: Ids, lengths: Floats, matrix: Matrix
) -> None:
    for node in range(first, stop):
        row = matrix[node - first]
        row[node - first] = 0
        for edge in range(indptr[node], indptr[node + 1]):
            row[neighbours[edge] - first] = lengths[edge]


@jit
def _close(pivots: Matrix, corner: int) -> None:
    """Let the paths from each pivot pass through the others."""
    via = np.empty(pivots.shape[1], np.float32)  # a copy, or the loop would not be vectorised
    for k in range(_PIVOTS):
        for j in range(len(via)):
            via[j] = pivots[k, j]
        for i in range(_PIVOTS):
            there = pivots[i, corner + k]
            for j in range(len(via)):
                pivots[i, j] = min(pivots[i, j], there + via[j])


@lean
def _update(start: int, stop: int, pivots: Matrix, matrix: Matrix) -> None:
    """Let paths pass through the pivots, in some rows from their diagonal block on."""
    side = np.uint64(len(matrix))
    for i in range(start, stop):
        row = matrix[i]
        for k in range(0, _PIVOTS, _AT_ONCE):
            via = pivots[k : k + _AT_ONCE]
            there = via[0, i], via[1, i], via[2, i], via[3, i]
            further = via[4, i], via[5, i], via[6, i], via[7, i]
            for j in range(np.uint64(i - i % _PIVOTS), side):
                least = row[j]
                for m in range(4):
                    least = min(least, min(there[m] + via[m, j], further[m] + via[4 + m, j]))
                row[j] = least


@jit
def _sum_rows(matrix: Matrix, size: int) -> Floats:
    totals = np.zeros(size)
    for i in range(size):
        total = totals[i]
        for j in range(i + 1, size):
            total += matrix[i, j]
            totals[j] += matrix[i, j]
        totals[i] = total
    return totals
