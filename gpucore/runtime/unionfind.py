"""Disjoint sets in one int32 array, where a root holds minus the size of its set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucore.runtime.dtypes import Ids
from gpucore.runtime.jit import jit, lean


@lean
def find(parent: Ids, node: Any) -> int:
    """Return the root of a node's set, halving the path to it."""
    while parent[node] >= 0:
        above = parent[node]
        top = parent[above]
        if top < 0:
            return above
        parent[node] = top
        node = top
    return node


@lean
def unite(parent: Ids, a: int, b: int) -> int:
    """Join two different roots, the smaller set under the larger, and return the new root."""
    if parent[a] > parent[b]:
        a, b = b, a
    parent[a] += parent[b]
    parent[b] = a
    return a


@jit
def singletons(n_nodes: int) -> Ids:
    """Return sets of one node each."""
    parent = np.empty(n_nodes, np.int32)
    for node in range(n_nodes):
        parent[node] = -1
    return parent


@jit
def leaf_order(u: Ids, v: Ids, wanted: NDArray[np.bool_]) -> tuple[Ids, Ids]:
    """Lay the wanted nodes out as the leaves of a forest's single-linkage dendrogram.

    The forest's edges come strongest first. Returns `nodes` and `gaps`, such that the weakest edge
    on the path between `nodes[i]` and `nodes[j]` has the index `max(gaps[i:j])`. The index
    `len(u)` means that there is no path.
    """
    n_nodes, n_edges = len(wanted), len(u)
    parent = singletons(n_nodes)
    chains = np.empty((n_nodes, 4), np.int32)
    first, last, following, link = 0, 1, 2, 3  # a root's two ends; a node's successor and its gap
    for node in range(n_nodes):
        chains[node, first] = chains[node, last] = node
        chains[node, following], chains[node, link] = -1, n_edges
    for edge in range(n_edges):
        a, b = find(parent, u[edge]), find(parent, v[edge])
        tail = chains[a, last]
        chains[tail, following], chains[tail, link] = chains[b, first], edge
        root = unite(parent, a, b)
        chains[root, first], chains[root, last] = chains[a, first], chains[b, last]

    nodes, gaps = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    count = gap = 0
    for root in range(n_nodes):
        node = chains[root, first] if parent[root] < 0 else -1
        while node >= 0:
            if wanted[node]:
                nodes[count], gaps[count] = node, gap
                count, gap = count + 1, 0
            gap = max(gap, chains[node, link])
            node = chains[node, following]
    return nodes[:count], gaps[1:count]
