"""The steps of `affinity` on a symmetric CSR matrix, whose absent entries are 0.

A move changes the affinity, Σ S[x, y] over y in the open cluster, only of the item's neighbours.
Two tournament trees hold the outsider with the highest affinity and the member with the lowest.
"""

import math
from typing import Any

import numpy as np

from gpucore.cast.affinity import Labels
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit, lean

_OUTSIDE, _INSIDE = 0, 1
_FREE, _MEMBER = -1, -2


@jit
def search(
    offsets: Any, columns: Any, weights: Floats, threshold: float, tolerance: float,
    moves_per_item: int,
) -> tuple[Labels, bool]:  # fmt: skip
    """Grow clusters one at a time; also tell whether each settled within its moves."""
    n_items = n_free = len(offsets) - 1
    width = 2
    while width < n_items:
        width *= 2
    # An outsider scores its affinity, a member the negative of it, and what is absent -inf.
    scores, winners = np.full((2, width), -math.inf), np.empty((2, 2 * width), np.uint32)
    scores[_OUTSIDE, :n_items] = 0.0
    for side in range(2):
        for place in range(2 * width - 1, 0, -1):
            winners[side, place] = place - width if place >= width else winners[side, 2 * place]
    outside, inside = (scores[_OUTSIDE], winners[_OUTSIDE]), (scores[_INSIDE], winners[_INSIDE])
    labels, met = np.full(n_items, _FREE), np.empty(n_items, np.uint32)
    last_met = np.full(n_items, -1)
    label, all_settled = 0, True
    while n_free:
        size, n_met, removing, settled = 0, 0, False, False
        for _ in range(moves_per_item * n_free):
            best, worst = outside[1][1], inside[1][1]
            can_add = outside[0][best] - threshold * size >= -tolerance
            can_remove = size > 1 and -inside[0][worst] - threshold * size < -tolerance
            removing = can_remove and (removing or not can_add)
            if not (removing or can_add):
                settled = True
                break
            moved, sign = (worst, -1) if removing else (best, 1)
            source, target = (inside, outside) if removing else (outside, inside)
            _set(target, moved, -source[0][moved])
            _set(source, moved, -math.inf)
            labels[moved], size = _FREE if removing else _MEMBER, size + sign
            if last_met[moved] != label:
                met[n_met], last_met[moved], n_met = moved, label, n_met + 1
            for edge in range(offsets[moved], offsets[moved + 1]):
                other = columns[edge]
                if labels[other] == _MEMBER:
                    _set(inside, other, inside[0][other] - sign * weights[edge])
                elif labels[other] == _FREE:
                    _set(outside, other, outside[0][other] + sign * weights[edge])
                    if last_met[other] != label:
                        met[n_met], last_met[other], n_met = other, label, n_met + 1
        for item in met[:n_met]:
            if labels[item] == _MEMBER:
                labels[item] = label
                _set(inside, item, -math.inf)
            else:
                _set(outside, item, 0.0)
        label, n_free, all_settled = label + 1, n_free - size, all_settled and settled
    return labels, all_settled


@lean
def _set(tree: tuple[Floats, Any], item: int, score: float) -> None:
    """Replay an item's matches while it wins or had won. Of equals, the lower item wins."""
    scores, winners = tree
    scores[item] = score
    place = np.uint32((len(scores) + item) >> 1)
    while place:
        left, right = winners[np.uint32(2 * place)], winners[np.uint32(2 * place + 1)]
        winner = right if scores[right] > scores[left] else left
        if winner == winners[place] and winner != item:
            break
        winners[place], place = winner, np.uint32(place >> 1)


@jit
def polish(
    offsets: Any, columns: Any, weights: Floats, threshold: float, tolerance: float,
    labels: Labels, max_sweeps: int,
) -> bool:  # fmt: skip
    """Move items in turn to the existing cluster of highest excess, until none gains."""
    n_items, n_labels = len(labels), labels.max() + 1
    sizes, links = np.zeros(n_labels, np.int64), np.zeros(n_labels)
    for label in labels:
        sizes[label] += 1
    unlinked = max(-threshold, -threshold * n_items)  # the most that a cluster without edges offers
    for _ in range(max_sweeps):
        stable = True
        for item in range(n_items):
            edges = range(offsets[item], offsets[item + 1])
            for edge in edges:
                links[labels[columns[edge]]] += weights[edge] * (columns[edge] != item)
            home = labels[item]
            sizes[home] -= 1
            best, highest = -1, links[home] - threshold * sizes[home] + tolerance
            for edge in edges:
                label = labels[columns[edge]]
                excess = links[label] - threshold * sizes[label]
                if excess > highest or (excess == highest and label < best):
                    best, highest = label, excess
            for label in range(n_labels if highest <= unlinked else 0):
                excess = links[label] - threshold * sizes[label]
                if sizes[label] and (excess > highest or (excess == highest and label < best)):
                    best, highest = label, excess
            for edge in edges:
                links[labels[columns[edge]]] = 0.0
            if best >= 0:
                labels[item], stable = best, False
            sizes[labels[item]] += 1
        if stable:
            return True
    return False
