"""A Leiden-style search for the partition with the largest sum of gains inside its clusters.

The gains are a dense, symmetric matrix with a zero diagonal and any signs. As in Traag, Waltman
and van Eck (2019), a round moves nodes, cuts the clusters into parts, and repeats on the graph of
parts. Here `links[cluster, node]` holds the sum of a node's gains towards a cluster, so a node is
weighed in O(clusters) and moved with vector additions, and a round reads the matrix about twice.
Every level works in the top left corner of the same N x N buffers.
"""

from threading import Event

import numpy as np

from gpucore.multiscale.network import Labels
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit

# Gains are scaled to sum to about 1, so this is well above rounding and every move is progress.
TOLERANCE = 1e-14
MAX_SEED = 2**31 - 1

_ALONE = -1
_MAX_PARTS = 8


def search(
    gains: Floats, start: Labels, seed: int, links: Floats, coarse: Floats, stopped: Event
) -> tuple[float, Labels]:
    """Improve a partition until a round moves no group of nodes, or `stopped` is set.

    Returns the sum of gains inside clusters, which no move of one node raises, and the clusters,
    numbered by first member. `seed` is in [1, MAX_SEED); `links` and `coarse` are scratch.
    """
    labels, state, record = start.copy(), np.array([seed]), -np.inf
    while True:
        value, moved_groups = _run_round(gains, labels, state, links, coarse)
        # Asking for a rise keeps rounding from swapping tied groups for ever.
        if not moved_groups or value <= record or stopped.is_set():
            return value, labels
        record = value


@jit
def _run_round(
    gains: Floats, labels: Labels, state: Labels, links: Floats, coarse: Floats
) -> tuple[float, bool]:
    """Return the sum of gains once single nodes have moved, and whether groups moved after that."""
    n_nodes = len(labels)
    node_of, clusters = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    for i in range(n_nodes):
        node_of[i], clusters[i] = i, labels[i]
    value, moved_groups, n_finished = 0.0, False, 0
    while len(clusters):
        order = _shuffled(len(clusters), state)
        moved, inside = _move_nodes(gains, clusters, order, links)
        if len(clusters) == n_nodes:
            value = inside
        else:
            moved_groups |= moved
        parts, parents = _cut_into_parts(gains, clusters, order, state, links)
        for i in range(n_nodes):
            node = node_of[i]
            if node >= 0:
                node_of[i], labels[i] = parts[node], n_finished + clusters[node]
        n_finished += len(clusters)
        _aggregate(links, parts, len(parents), coarse)
        gains, clusters = coarse, parents
    renumber(labels, n_finished)
    return value, moved_groups


@jit
def _move_nodes(gains: Floats, labels: Labels, order: Labels, links: Floats) -> tuple[bool, float]:
    """Move each node to its best cluster, or out on its own, until none gains.

    Labels are below their number, before and after. Returns whether any node moved, and the sum
    of gains inside clusters.
    """
    n_nodes = len(labels)
    rows, sizes, n_rows = _assign_rows(labels)
    # A lone node needs no row of `links`, which would repeat its gains. `ceiling` bounds each
    # node's gain towards any lone node, and spares most of the searches for one.
    ceiling = np.zeros(n_nodes)
    for row in range(n_rows):
        _clear(links, row, n_nodes)
    for node in range(n_nodes):
        if rows[node] == _ALONE:
            _lift(ceiling, gains, node)
        else:
            _add(links, rows[node], gains, node, 1.0, n_nodes)

    moved, n_settled, turn = False, 0, 0
    while n_settled < n_nodes:
        node, n_settled = order[turn], n_settled + 1
        turn = turn + 1 if turn + 1 < n_nodes else 0
        home, target, best, partner = rows[node], _ALONE, 0.0, _ALONE
        for row in range(n_rows):
            if sizes[row] and links[row, node] > best:
                target, best = row, links[row, node]
        if ceiling[node] > best:
            other, ceiling[node] = _best_lone_node(gains, node, rows)
            if ceiling[node] > best:
                partner, best = other, ceiling[node]
        if best <= (0.0 if home == _ALONE else links[home, node]) + TOLERANCE:
            continue

        if home != _ALONE:
            _add(links, home, gains, node, -1.0, n_nodes)
            sizes[home] -= 1
        if partner != _ALONE:
            target = 0
            while sizes[target]:
                target += 1
            n_rows = max(n_rows, target + 1)
            _clear(links, target, n_nodes)
            _add(links, target, gains, partner, 1.0, n_nodes)
            rows[partner], sizes[target] = target, 1
        if target == _ALONE:
            _lift(ceiling, gains, node)
        else:
            _add(links, target, gains, node, 1.0, n_nodes)
            sizes[target] += 1
        rows[node], moved, n_settled = target, True, 0

    inside = 0.0
    for node in range(n_nodes):
        if rows[node] == _ALONE:
            labels[node] = n_nodes + node
        else:
            labels[node] = rows[node]
            inside += links[rows[node], node]
    renumber(labels, 2 * n_nodes)
    return moved, inside


@jit
def _cut_into_parts(
    gains: Floats, labels: Labels, order: Labels, state: Labels, links: Floats
) -> tuple[Labels, Labels]:
    """Cut each cluster into random, compact parts, and leave their sums of gains in `links`.

    Returns each node's part and each part's cluster. A cluster's first few nodes found parts; the
    others join the part that attracts them most on average, or found one if none does. Leiden
    compares sums, but on a dense graph the first part would then swallow the whole cluster.

    A lone node that no part attracts is finished, and has part -1: lone nodes do not attract each
    other, or they would have moved. If no two nodes share a part, all are finished.
    """
    n_nodes = len(labels)
    sizes, founders = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    for node in range(n_nodes):
        sizes[labels[node]] += 1
    for cluster in range(n_nodes):
        if sizes[cluster] > 1:
            founders[cluster] = 1 + _draw(state, min(_MAX_PARTS, sizes[cluster] - 1))
    parts, parents = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    part_sizes, n_parts, any_joined = np.zeros(n_nodes), 0, False
    for node in order:
        cluster, target, best = labels[node], n_parts, 0.0
        parts[node] = -1
        if sizes[cluster] == 1:
            continue
        founders[cluster] -= 1
        for part in range(n_parts if founders[cluster] < 0 else 0):
            if parents[part] == cluster and links[part, node] > best * part_sizes[part]:
                target, best = part, links[part, node] / part_sizes[part]
        if target == n_parts:
            _clear(links, target, n_nodes)
            parents[target], n_parts = cluster, n_parts + 1
        else:
            any_joined = True
        _add(links, target, gains, node, 1.0, n_nodes)
        parts[node] = target
        part_sizes[target] += 1

    attraction = np.zeros(n_nodes)
    for part in range(n_parts):
        _lift(attraction, links, part)
    for node in range(n_nodes):
        if not any_joined:
            parts[node], n_parts = -1, 0
        elif sizes[labels[node]] == 1 and attraction[node] > 0:
            _clear(links, n_parts, n_nodes)
            _add(links, n_parts, gains, node, 1.0, n_nodes)
            parts[node], parents[n_parts] = n_parts, labels[node]
            n_parts += 1
    renumber(parents[:n_parts], n_nodes)
    return parts, parents[:n_parts]


@jit
def _aggregate(links: Floats, parts: Labels, n_parts: int, coarse: Floats) -> None:
    """Write the gains between parts. One triangle is mirrored, so that the symmetry is exact."""
    for part in range(n_parts):
        _clear(coarse, part, n_parts)
        for node in range(len(parts)):
            if parts[node] >= 0:
                coarse[part, parts[node]] += links[part, node]
        for other in range(part):
            coarse[other, part] = coarse[part, other]
        coarse[part, part] = 0.0


@jit
def _assign_rows(labels: Labels) -> tuple[Labels, Labels, int]:
    """Number the clusters of two or more nodes. Returns nodes' rows, rows' sizes, their count."""
    n_nodes = len(labels)
    counts, sizes = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    row_of, rows = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    for node in range(n_nodes):
        counts[labels[node]] += 1
    n_rows = 0
    for cluster in range(n_nodes):
        row_of[cluster] = _ALONE
        if counts[cluster] > 1:
            row_of[cluster], sizes[n_rows] = n_rows, counts[cluster]
            n_rows += 1
    for node in range(n_nodes):
        rows[node] = row_of[labels[node]]
    return rows, sizes, n_rows


@jit
def _best_lone_node(gains: Floats, node: int, rows: Labels) -> tuple[int, float]:
    partner, best = _ALONE, 0.0
    for other in range(len(rows)):
        gain = gains[node, other] * (rows[other] == _ALONE)
        if gain > best:
            partner, best = other, gain
    return partner, best


@jit
def _add(links: Floats, row: int, gains: Floats, node: int, sign: float, n_nodes: int) -> None:
    for other in range(n_nodes):
        links[row, other] += sign * gains[node, other]


@jit
def _clear(matrix: Floats, row: int, n_nodes: int) -> None:
    for other in range(n_nodes):
        matrix[row, other] = 0.0


@jit
def _lift(ceiling: Floats, matrix: Floats, row: int) -> None:
    for other in range(len(ceiling)):
        value = matrix[row, other]
        ceiling[other] = value if value > ceiling[other] else ceiling[other]


@jit
def renumber(labels: Labels, limit: int) -> None:
    """Number labels that are below `limit` from 0, in order of appearance."""
    ranks, count = np.zeros(limit, np.int64), 0
    for node in range(len(labels)):
        if ranks[labels[node]] == 0:
            count += 1
            ranks[labels[node]] = count
        labels[node] = ranks[labels[node]] - 1


@jit
def _shuffled(size: int, state: Labels) -> Labels:
    order = np.zeros(size, np.int64)
    for i in range(size):
        j = _draw(state, i + 1)
        order[i] = order[j]
        order[j] = i
    return order


@jit
def _draw(state: Labels, limit: int) -> int:
    """Draw from range(limit) with Park and Miller's generator, whose state is the caller's own."""
    state[0] = state[0] * 48271 % MAX_SEED
    return state[0] * limit >> 31
