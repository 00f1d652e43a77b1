"""Find the partitions between two solved scales, on a far smaller dense network.

Nodes that share a cluster at both scales mostly share one in between, and a cluster that both
have mostly stays. So the former are contracted and the latter left out. What remains is solved
halfway, and each half of the range is treated in the same way.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpucore.multiscale.leiden import renumber
from gpucore.multiscale.network import Labels, Network, inside_weight
from gpucore.multiscale.parts import contract

# Takes a network, a position on the axis of scales, and partitions to start from.
Improve = Callable[[Network, float, list[Labels]], Labels]

_COST_PER_ITEM = 8  # of recording a partition, in entries of the matrix that a search would read


class Solved(NamedTuple):
    """The best partition known at a position on the axis of scales."""

    position: float
    labels: Labels


def zoom(
    network: Network, left: Solved, right: Solved, improve: Improve, spacing: float, budget: float
) -> list[tuple[Labels, float]]:
    """Return new partitions, each with the weight inside its clusters beyond that of `left`.

    No two solves lie closer than `spacing`, and their networks have `budget` entries in all.
    """
    overhead = _COST_PER_ITEM * network.n_items
    if right.position - left.position < 2 * spacing or budget < overhead:
        return []
    groups, delegates = _disputed_groups(left.labels, right.labels)
    n_groups = len(delegates)
    if not n_groups or (budget := budget - n_groups**2 - overhead) < 0:
        return []
    part = contract(network, groups, n_groups)
    first, last = (Solved(end.position, _numbered(end.labels[delegates])) for end in (left, right))
    position = (left.position + right.position) / 2
    middle = Solved(position, improve(part, position, [first.labels, last.labels]))
    lead = inside_weight(part.weights, middle.labels) - inside_weight(part.weights, first.labels)
    is_new = not any(np.array_equal(middle.labels, end.labels) for end in (first, last))
    budget /= 1 + is_new
    found = [(middle.labels, lead)] if is_new else []
    found += zoom(part, first, middle, improve, spacing, budget)
    found += [(x, lead + more) for x, more in zoom(part, middle, last, improve, spacing, budget)]
    kept = left.labels + n_groups
    return [(_numbered(np.where(groups < 0, kept, x[groups])), more) for x, more in found]


def _disputed_groups(left: Labels, right: Labels) -> tuple[Labels, Labels]:
    """Number the clusters' intersections, with -1 for a cluster of both; give a node of each."""
    cells = pd.factorize(left * len(left) + right)[0]
    sizes = np.bincount(cells)
    delegates = np.empty(len(sizes), np.int64)
    delegates[cells] = np.arange(len(cells))
    is_disputed = np.zeros(len(sizes), np.bool_)
    for labels in (left, right):
        is_disputed |= np.bincount(labels)[labels[delegates]] > sizes
    return np.where(is_disputed, np.cumsum(is_disputed) - 1, -1)[cells], delegates[is_disputed]


def _numbered(labels: Labels) -> Labels:
    renumber(labels, labels.max() + 1)
    return labels
