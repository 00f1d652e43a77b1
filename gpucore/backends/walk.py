"""The host union-find: one pass over sorted edges gives a forest or the clusters of any method.

Cutting a forest from its weakest edge equals merging from the strongest, where a merge that would
reach 2τ nodes closes both sides instead: a closed set stands for everything it would have joined.
Edges outside the forest then change nothing, so the pass can take a whole graph.
"""

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.interface import Groups
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.prefetch import prefetch
from gpucore.runtime.unionfind import find, unite
from gpucore.values.graphs import Edges

# A closed root holds one of these in place of minus its size. All read as more than 2τ nodes.
_CLUSTER = -(2**31)
_SMALL = _CLUSTER + 1
_NUMBERED = _CLUSTER + 2

_AHEAD = 12  # edges between a prefetch and its use
_STEP = 1 << 22  # edges between chances for Ctrl-C


class Walk:
    """The sets left by walking `edges`, which come in the total order.

    It can take over `sets` in which groups under τ have merged already, as `runtime.unionfind`
    holds them. There a root may also stand for nodes that are left out, by its size.

    Attributes
    ----------
    merged : ndarray of bool
        The edges that joined two sets.
    """

    def __init__(
        self, edges: Edges, n_nodes: int, size: int, greedy: bool, sets: Ids | None = None
    ) -> None:
        self._weight, self._size = edges.weight, size
        self._parent = np.full(n_nodes, -1, np.int32) if sets is None else sets
        self._last = np.empty(n_nodes, np.int32)  # for a root of τ nodes or more, its last edge
        self.merged = np.zeros(edges.size, np.bool_)
        for start in range(0, edges.size, _STEP):
            stop = min(start + _STEP, edges.size)
            _walk(start, stop, *edges[:2], size, greedy, self._parent, self._last, self.merged)

    def groups(self, level: float) -> Groups:
        """Return the clusters whose coherence reaches `level`. This uses up the sets."""
        coherence = np.empty(len(self._parent) // 2)  # pages are taken only as they are written
        count = _number(self._parent, self._last, self._weight, self._size, level, coherence)
        return Groups(self._last, coherence[:count].copy())


@lean
def _look_ahead(parent: Ids, ends: Ids, edge: int) -> None:
    """Fetch the first three steps towards a later edge's root, one step at each distance."""
    prefetch(parent, ends[edge + 3 * _AHEAD])
    prefetch(parent, max(parent[ends[edge + 2 * _AHEAD]], 0))
    prefetch(parent, max(parent[max(parent[ends[edge + _AHEAD]], 0)], 0))


@lean
def _walk(
    start: int, stop: int, u: Ids, v: Ids, size: int, greedy: bool,
    parent: Ids, last: Ids, merged: NDArray[np.bool_],
) -> None:  # fmt: skip
    for edge in range(start, stop):
        # Edges of equal rank lie far apart, so the pass waits on memory unless it looks ahead.
        if edge + 3 * _AHEAD < stop:
            _look_ahead(parent, u, edge)
            _look_ahead(parent, v, edge)
        a, b = find(parent, u[edge]), find(parent, v[edge])
        if a == b:
            continue
        total = -np.int64(parent[a]) - np.int64(parent[b])
        if total < 2 * size:
            root = unite(parent, a, b)
            merged[edge] = True
            if total >= size:
                last[root] = edge
                if greedy:
                    parent[root] = _CLUSTER
        elif not greedy:
            for root in (a, b):
                if parent[root] > _SMALL:
                    parent[root] = _CLUSTER if -parent[root] >= size else _SMALL


@lean
def _number(
    parent: Ids, labels: Ids, weight: Floats, size: int, level: float, coherence: Floats
) -> int:
    """Turn `labels` from each root's last edge into each node's cluster; return their count."""
    count = 0
    for node in range(len(parent)):
        root = find(parent, np.int32(node))
        if parent[root] != _NUMBERED:
            last, labels[root] = labels[root], -1
            if parent[root] <= -size and parent[root] != _SMALL and weight[last] >= level:
                labels[root], coherence[count] = count, weight[last]
                count += 1
            parent[root] = _NUMBERED
        labels[node] = labels[root]
    return count
