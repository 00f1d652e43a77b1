"""The cluster affinity search technique, and the polish that follows it.

The affinity of x to a cluster C is kept as its excess, the sum of S[x, y] - t over y in C, so the
rule "mean similarity of at least t" reads "excess of at least 0". An excess within `tolerance` of
0 counts as 0, so that rounding in the running sums cannot decide a move or undo it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit

Labels = NDArray[np.int64]
Items = NDArray[np.uint32]  # unsigned, so that indexing by them needs no check for negatives


@jit
def search(
    similarity: Floats, threshold: float, tolerance: float, moves_per_item: int
) -> tuple[Labels, bool]:
    """Grow clusters one at a time; also tell whether each settled within its moves.

    No addition lowers the sum of S - t over a cluster's pairs and each removal raises it, given a
    symmetric S whose diagonal is at least t. So the cap on moves is only a safeguard.
    """
    n_free = len(similarity)
    labels, free = np.empty(n_free, np.int64), np.empty(n_free, np.uint32)
    excess, bar = np.empty(n_free), np.empty(n_free)
    for item in range(n_free):
        free[item] = item
    label, all_settled = 0, True
    while n_free:
        for index in range(n_free):
            excess[index] = bar[index] = 0.0
        max_moves = moves_per_item * n_free
        all_settled &= _grow(
            similarity, threshold, tolerance, free[:n_free], excess, bar, max_moves
        )
        n_left = 0
        for index in range(n_free):
            if bar[index]:
                labels[free[index]] = label
            else:
                free[n_left] = free[index]
                n_left += 1
        label, n_free = label + 1, n_left
    return labels, all_settled


@jit
def _grow(
    similarity: Floats,
    threshold: float,
    tolerance: float,
    free: Items,
    excess: Floats,
    bar: Floats,
    max_moves: int,
) -> bool:
    """Settle one cluster among the free items, marking its members with an infinite `bar`."""
    best, highest = 0, 0.0
    size, removing = 0, False
    for _ in range(max_moves):
        moved = -1
        if removing or highest < -tolerance:
            lowest = -tolerance
            for index in range(len(free) if size > 1 else 0):
                if bar[index] and excess[index] < lowest:
                    moved, lowest = index, excess[index]
            removing = moved >= 0
        if not removing:
            if highest < -tolerance:
                return True
            moved = best
        sign = -1 if removing else 1
        bar[moved], size = 0.0 if removing else math.inf, size + sign
        row, highest = similarity[free[moved]], -math.inf
        for index in range(len(free)):
            excess[index] += sign * (row[free[index]] - threshold)
            if excess[index] - bar[index] > highest:
                best, highest = index, excess[index]
    return False


@jit
def polish(
    similarity: Floats,
    threshold: float,
    tolerance: float,
    labels: Labels,
    excess: Floats,
    max_sweeps: int,
) -> bool:
    """Move items in turn to the existing cluster of highest excess, until none gains.

    `excess` is zeroed room for a row per cluster. Returns whether the labels became stable.
    """
    sizes = np.zeros(len(excess), np.int64)
    for item in range(len(labels)):
        sizes[labels[item]] += 1
        _shift(excess[labels[item]], similarity[item], threshold, 1.0)
    for _ in range(max_sweeps):
        stable = True
        for item in range(len(labels)):
            home = best = labels[item]
            highest = excess[home, item] - (similarity[item, item] - threshold) + tolerance
            for label in range(len(sizes)):
                if sizes[label] and label != home and excess[label, item] > highest:
                    best, highest = label, excess[label, item]
            if best != home:
                _shift(excess[home], similarity[item], threshold, -1.0)
                _shift(excess[best], similarity[item], threshold, 1.0)
                sizes[home], sizes[best] = sizes[home] - 1, sizes[best] + 1
                labels[item], stable = best, False
        if stable:
            return True
    return False


@jit
def _shift(excess: Floats, row: Floats, threshold: float, sign: float) -> None:
    for item in range(len(row)):
        excess[item] += sign * (row[item] - threshold)
