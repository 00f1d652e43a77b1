"""Weigh the edges of a graph that has no weights by the neighbours that their ends share."""

from itertools import pairwise
from typing import Any

import numpy as np

from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.memory import require_memory
from gpucore.runtime.threads import stream, thread_count

_TASK_COST = 1 << 26  # neighbours read between chances for Ctrl-C


def shared_neighbours(u: Ids, v: Ids, n_nodes: int) -> Floats:
    """Return the Jaccard index of the two ends' neighbourhoods, each including its own node.

    Each edge must come once. Only the neighbours of the end that has fewer are read, so a hub costs
    no more than its edges, and no graph of m edges more than O(m^1.5) (Chiba and Nishizeki, 1985).
    Memory is linear.
    """
    require_memory(24 * (n_nodes + len(u)), f"Weighing {len(u):,} edges by shared neighbours")
    indptr, costs = np.zeros((2, n_nodes + 1), np.int64)
    neighbours, edges = np.empty((2, 2 * len(u)), np.int32)
    _list_neighbours(u, v, indptr, costs, neighbours, edges)
    cuts = np.searchsorted(np.cumsum(costs, out=costs), np.arange(0, costs[-1], _TASK_COST))
    parts = list(pairwise([*np.unique(cuts).tolist(), n_nodes]))
    weight = np.empty(len(u))

    def weigh(part: tuple[int, int]) -> None:
        marks = np.zeros(n_nodes, np.uint8)
        _weigh(*part, indptr, neighbours.view(np.uint32), edges, marks, weight)

    list(stream(weigh, parts, min(thread_count(-1), len(parts))))
    return weight


@jit
def _list_neighbours(
    u: Ids, v: Ids, indptr: Offsets, costs: Offsets, neighbours: Ids, edges: Ids
) -> None:
    """Fill a CSR matrix. `edges` names an edge at its end with more neighbours, and is else -1."""
    for edge in range(len(u)):
        indptr[u[edge]] += 1
        indptr[v[edge]] += 1
    degrees = np.empty(len(indptr), np.int32)
    total = 0
    for node in range(len(indptr)):
        degrees[node] = indptr[node]
        total = indptr[node] = total + indptr[node]
    for edge in range(len(u) - 1, -1, -1):
        a, b = (u[edge], v[edge]) if degrees[u[edge]] >= degrees[v[edge]] else (v[edge], u[edge])
        indptr[a] -= 1
        indptr[b] -= 1
        neighbours[indptr[a]], edges[indptr[a]] = b, edge
        neighbours[indptr[b]], edges[indptr[b]] = a, -1
        costs[a] += degrees[b]


@lean
def _weigh(
    start: int, stop: int, indptr: Offsets, neighbours: Ids, edges: Ids, marks: Any, weight: Floats
) -> None:
    for node in range(start, stop):
        own = neighbours[indptr[node] : indptr[node + 1]]
        for other in own:
            marks[other] = 1
        for slot in range(indptr[node], indptr[node + 1]):
            if edges[slot] >= 0:
                theirs = neighbours[indptr[neighbours[slot]] : indptr[neighbours[slot] + 1]]
                shared = 0
                for other in theirs:
                    shared += marks[other]
                weight[edges[slot]] = (shared + 2) / (len(own) + len(theirs) - shared)
        for other in own:
            marks[other] = 0
