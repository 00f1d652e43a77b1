"""The Leiden search on a sparse network, in time and memory that are linear in its edges.

The gain of a pair is its weight less a null model of low rank, Σ_f signs[f] x[i, f] x[j, f]. So a
node is weighed against a cluster from its edges and the cluster's sums of x. A cycle moves nodes,
cuts the clusters into connected parts, recurses on the network of parts, and moves nodes again.

A negative sign makes nodes attract without an edge. A node then also tries the magnets: the
clusters that attract a few scouts the most.
"""

from threading import Event
from typing import Any, NamedTuple

import numpy as np

from gpucore.data.inputs.square import csr_arrays
from gpucore.multiscale.leiden import TOLERANCE, renumber
from gpucore.multiscale.network import Labels, Network, inside_weight, null_factors
from gpucore.multiscale.parts import contract_weights
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit

_N_SCOUTS = 24
_N_BLOCKS = 4096  # nodes take turns in blocks, which are read from memory in one piece
_LEAST_MERGED = 0.1  # of the merges that would rebuild the clusters; fewer do not pay for a level


class Level(NamedTuple):
    """A network at one scale. `unit` times a gain is of the size of Q."""

    weights: Any  # symmetric CSR
    x: Floats
    signs: Floats
    unit: float


def as_level(network: Network, resistance: float, resolution: float) -> Level:
    """Write the symmetric part of each l rᵀ as ((l + r)(l + r)ᵀ − (l − r)(l − r)ᵀ) / 4."""
    loop_share = network.loop_share(resistance)
    columns, signs = [], []
    for left, right in zip(*null_factors(network, network, loop_share), strict=True):
        if resolution and left.any() and right.any():
            size = np.sqrt(left.max() / np.abs(right).max())
            left, right = left / size, right * size  # now equal but for rounding, if undirected
            for x, sign in ((left + right, 1), (left - right, -1)):
                if np.abs(x).max() > TOLERANCE * left.max():
                    columns.append(x * np.sqrt(abs(resolution)) * np.sqrt(network.total) / 2)
                    signs.append(sign * np.sign(resolution))
    x = np.column_stack(columns or [np.zeros(network.n_nodes)])
    unit = 1 / (network.total * (1 + abs(loop_share)) * max(1, abs(resolution)))
    return Level(network.weights, x, np.array(signs or [1], np.float64), unit)


def search(
    level: Level, start: Labels, seed: int, least_gain: float, stopped: Event
) -> tuple[float, Labels]:
    """Improve a partition until a cycle adds less than `least_gain` to Q, or `stopped` is set.

    Returns the sum of gains inside clusters, up to a constant, and the clusters, numbered by first
    member. An infinite `least_gain` asks for a single sweep of moves.
    """
    labels, rng = start.copy(), np.random.default_rng(seed)
    search = _Search(rng, max(least_gain, TOLERANCE) / level.unit, stopped)
    search.move(level, labels)
    is_improving = least_gain < np.inf
    while is_improving:
        is_improving = search.regroup(level, labels) > search.least_gain
        is_improving = is_improving or search.split(level, labels)
    return _value(level, labels) * level.unit, labels


def _value(level: Level, labels: Labels) -> float:
    sums = _sum_rows(level.x, labels, labels.max() + 1)
    return inside_weight(level.weights, labels) - float((sums**2).sum(axis=0) @ level.signs)


class _Search(NamedTuple):
    rng: np.random.Generator
    least_gain: float
    stopped: Event

    def move(self, level: Level, labels: Labels, walls: Labels | None = None) -> float:
        """Move nodes and return the gain. With `walls`, lone nodes join parts of their cluster."""
        n_nodes = len(labels)
        width = n_nodes // _N_BLOCKS + 1
        blocks = self.rng.permutation(np.arange(0, n_nodes, width))
        n_scouts = _N_SCOUTS * (walls is None and level.signs.min() < 0)
        gain = _move_nodes(
            *csr_arrays(level.weights), level.x, level.signs, labels,
            labels[:0] if walls is None else walls, blocks, width,
            self.rng.integers(n_nodes, size=n_scouts), TOLERANCE / level.unit, self.least_gain / 10,
        )  # fmt: skip
        renumber(labels, n_nodes)
        return gain

    def regroup(self, level: Level, labels: Labels) -> float:
        """Move parts of clusters, on ever coarser networks, and then nodes; return the gain."""
        n_nodes, n_clusters = len(labels), labels.max() + 1
        if n_clusters == n_nodes or self.stopped.is_set():
            return 0.0
        parts = np.arange(n_nodes)
        self.move(level, parts, labels)
        if n_nodes - (parts.max() + 1) < _LEAST_MERGED * (n_nodes - n_clusters):
            parts = labels.copy()
        parents = np.empty(parts.max() + 1, np.int64)
        parents[parts] = labels
        coarse = level._replace(
            weights=contract_weights(level.weights, parts, len(parents)),
            x=_sum_rows(level.x, parts, len(parents)),
        )
        gain = self.move(coarse, parents) + self.regroup(coarse, parents)
        if not gain:
            return 0.0
        labels[:] = parents[parts]
        return gain + self.move(level, labels)

    def split(self, level: Level, labels: Labels) -> bool:
        """Cluster the largest clusters afresh, each on its own, while that gains; tell if it did.

        In a noisy network, the first cluster to form swallows others before they do. Its random
        parts mix those, so no cycle frees them.
        """
        has_split = False
        while not self.stopped.is_set():
            is_member = labels == np.bincount(labels).argmax()
            pieces = np.arange(size := np.count_nonzero(is_member))
            nodes = np.where(is_member, np.cumsum(is_member) - 1, -1)
            own = level._replace(
                weights=contract_weights(level.weights, nodes, int(size)), x=level.x[is_member]
            )
            self.move(own, pieces)
            self.regroup(own, pieces)
            if _value(own, pieces) - _value(own, np.zeros_like(pieces)) <= self.least_gain / 10:
                break
            labels[is_member], has_split = labels.max() + 1 + pieces, True
            renumber(labels, 2 * len(labels))
        if has_split:
            self.move(level, labels)
        return has_split


@jit
def _move_nodes(
    offsets: Any, columns: Any, weights: Floats, x: Floats, signs: Floats, labels: Labels,
    walls: Labels, blocks: Labels, width: int, scouts: Labels, tolerance: float, least_gain: float,
) -> float:  # fmt: skip
    """Sweep over the nodes next to a change until a sweep gains no more than `least_gain`."""
    n_nodes, n_factors = x.shape
    homes = labels.astype(np.uint32)
    sums, sizes = _sum_rows(x, labels, n_nodes), np.zeros(n_nodes, np.int32)
    for home in homes:
        sizes[home] += 1
    unused, n_unused = np.empty(n_nodes, np.uint32), 0
    for cluster in range(n_nodes):
        unused[n_unused] = cluster
        n_unused += sizes[cluster] == 0
    links, near = np.zeros(n_nodes), np.empty(n_nodes + len(scouts), np.uint32)
    is_due, pull = np.ones(n_nodes, np.bool_), np.empty(n_factors)
    is_walled, total = len(walls) > 0, 0.0
    while True:
        n_magnets, gain = _find_magnets(x, signs, sums, sizes, homes, scouts, near), 0.0
        for start in blocks:
            for node in range(np.uint64(start), np.uint64(min(start + width, n_nodes))):
                home = homes[node]
                if not is_due[node] or (is_walled and sizes[home] > 1):
                    continue
                is_due[node], count = False, np.uint64(n_magnets)
                for edge in range(offsets[node], offsets[node + np.uint64(1)]):
                    other = columns[edge]
                    is_open = other != node
                    if is_walled:
                        is_open &= walls[other] == walls[node]
                    cluster = homes[other] if is_open else home
                    near[count] = cluster
                    count += np.uint64(links[cluster] == 0)
                    links[cluster] += weights[edge] if is_open else 0.0
                stay = links[home]
                for f in range(n_factors):
                    pull[f] = signs[f] * x[node, f]
                    stay -= pull[f] * (sums[home, f] - x[node, f])
                links[home] = -np.inf
                target, best, first = home, 0.0, pull[0]  # `home` stands for a new cluster
                for index in range(count):
                    cluster = near[index]
                    value = links[cluster] - first * sums[cluster, 0]
                    for f in range(1, n_factors):
                        value -= pull[f] * sums[cluster, f]
                    target, best = (cluster, value) if value > best else (target, best)
                for index in range(count):
                    links[near[index]] = 0.0
                links[home] = 0.0
                if best <= stay + tolerance or sizes[target] == (target == home):
                    continue
                if target == home:
                    n_unused -= 1
                    target = unused[n_unused]
                for f in range(n_factors):
                    sums[home, f] -= x[node, f]
                    sums[target, f] += x[node, f]
                homes[node], gain = target, gain + 2 * (best - stay)
                sizes[home], sizes[target] = sizes[home] - 1, sizes[target] + 1
                if sizes[home] == 0:
                    unused[n_unused], n_unused = home, n_unused + 1
                if not is_walled:
                    for edge in range(offsets[node], offsets[node + np.uint64(1)]):
                        other = columns[edge]
                        is_due[other] |= (homes[other] != target) | (weights[edge] < 0)
        total += gain
        if is_walled or gain <= least_gain:
            break
    for node in range(n_nodes):
        labels[node] = homes[node]
    return total


@jit
def _find_magnets(
    x: Floats, signs: Floats, sums: Floats, sizes: Any, homes: Any, scouts: Labels, out: Any
) -> int:
    """List and count the other clusters that the null model alone draws each scout to the most.

    If there are no more clusters than scouts, all are listed.
    """
    count = 0
    if len(scouts) and np.count_nonzero(sizes) <= len(scouts):
        for used in np.flatnonzero(sizes):
            out[count], count = used, count + 1
        return count
    for scout in scouts:
        magnet, best = -1, 0.0
        for cluster in range(len(sizes)):
            if sizes[cluster] and cluster != homes[scout]:
                value = 0.0
                for f in range(len(signs)):
                    value -= signs[f] * x[scout, f] * sums[cluster, f]
                if value > best:
                    magnet, best = cluster, value
        for index in range(count):
            magnet = -1 if out[index] == magnet else magnet
        if magnet >= 0:
            out[count], count = magnet, count + 1
    return count


@jit
def _sum_rows(x: Floats, labels: Labels, count: int) -> Floats:
    sums = np.zeros((count, x.shape[1]))
    for node in range(len(labels)):
        for f in range(x.shape[1]):
            sums[labels[node], f] += x[node, f]
    return sums
