"""The edges inside clusters, found on the host."""

from typing import Any

import numpy as np

from gpucore.backends.interface import ClusterGraph, Clusters, Subgraphs, block_corners
from gpucore.runtime.dtypes import Flags, Floats, Ids, Offsets
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.threads import over_ranges
from gpucore.values.graphs import Edges, Graph

_GRAIN = 1 << 19  # edges or matrix entries worth a thread


class CpuSubgraphs(Subgraphs):
    """Compiled loops over host arrays."""

    def __init__(self, n_threads: int) -> None:
        self._n_threads = n_threads

    def batch_nodes(self) -> int:
        return self._n_threads << 18

    def edges(self, graph: Graph) -> Edges:
        return graph.edges

    def survey(self, graph: Graph, labels: Any, count: int, level: float) -> tuple[Any, Floats]:
        is_linked = np.zeros(graph.n_nodes, np.bool_)
        work = *graph.edges, labels, count, level, is_linked
        threads = {"n_threads": self._n_threads, "grain": max(_GRAIN, 8 * count)}
        return is_linked, np.min(over_ranges(_survey, graph.n_edges, *work, **threads), axis=0)

    def from_graph(self, graph: Graph, clusters: Clusters, scales: Floats) -> ClusterGraph:
        members, offsets = clusters
        positions = np.zeros(graph.n_nodes, np.int32)
        positions[members] = np.arange(len(members), dtype=np.int32)
        u, v, edges = _inner_edges(graph.u, graph.v, members, offsets, positions)
        degrees = np.bincount(u, minlength=len(members)) + np.bincount(v, minlength=len(members))
        inner = _allocate(offsets, degrees)
        scales = np.repeat(scales, np.diff(offsets))
        _fill_edges(u, v, graph.weight[edges], scales, inner.indptr.copy(), inner)
        return inner

    def lowest(self, blocks: Any, offsets: Offsets) -> Floats:
        return np.fmin.reduceat(blocks, block_corners(offsets)[:-1])

    def from_blocks(self, blocks: Any, offsets: Offsets, scales: Floats) -> ClusterGraph:
        sizes = np.diff(offsets)
        owner = np.repeat(np.arange(len(sizes)), sizes)
        rows = np.append(0, np.cumsum(sizes[owner]))
        threads = {"n_threads": self._n_threads, "grain": _GRAIN * len(owner) // len(blocks)}
        degrees = np.empty(len(owner), np.int32)
        over_ranges(_count_entries, len(owner), blocks, rows, degrees, **threads)
        inner = _allocate(offsets, degrees)
        work = blocks, rows, offsets[owner], scales[owner], *inner[1:]
        over_ranges(_fill_entries, len(owner), *work, **threads)
        return inner


def _allocate(offsets: Offsets, degrees: Any) -> ClusterGraph:
    indptr = np.append(0, np.cumsum(degrees, dtype=np.int64))
    return ClusterGraph(offsets, indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1]))


@lean
def _length(weight: float, scale: float) -> float:
    """No shortest path takes an edge as long as the cap, and no total feels one below the floor."""
    return min(max(scale / weight, 1e-30), 1e30)


@jit
def _survey(
    start: int, stop: int, u: Ids, v: Ids, weight: Floats, labels: Ids, count: int, level: float,
    is_linked: Flags,
) -> Floats:  # fmt: skip
    """Threads that meet at a node write one value."""
    lowest = np.empty(count + 1)  # the last takes the edges that are in no cluster
    for label in range(count + 1):
        lowest[label] = np.inf
    for edge in range(start, stop):
        if weight[edge] >= level:
            is_linked[u[edge]] = is_linked[v[edge]] = True
        label = labels[u[edge]] if labels[u[edge]] == labels[v[edge]] else -1
        if weight[edge] < lowest[label]:
            lowest[label] = weight[edge]
    return lowest[:count]


@lean
def _count_entries(start: int, stop: int, blocks: Floats, rows: Offsets, degrees: Ids) -> None:
    for node in range(start, stop):
        row, count = blocks[rows[node] : rows[node + 1]], 0
        for entry in range(len(row)):
            count += row[entry] > 0
        degrees[node] = count


@lean
def _fill_entries(
    start: int, stop: int, blocks: Floats, rows: Offsets, firsts: Offsets, scales: Floats,
    indptr: Offsets, neighbours: Ids, lengths: Floats,
) -> None:  # fmt: skip
    for node in range(start, stop):
        slot, shift, scale = indptr[node], firsts[node] - rows[node], scales[node]
        for entry in range(rows[node], rows[node + 1]):
            if blocks[entry] > 0:
                neighbours[slot], lengths[slot] = entry + shift, _length(blocks[entry], scale)
                slot += 1


@lean
def _first_edge(u: Ids, node: int, low: int) -> int:
    """Gallop from `low` to the first edge whose lower end is at least `node`."""
    step = 1
    while step:
        if low + step <= len(u) and u[low + step - 1] < node:
            low, step = low + step, 2 * step
        else:
            step //= 2
    return low


@jit
def _inner_edges(
    u: Ids, v: Ids, members: Ids, offsets: Offsets, positions: Ids
) -> tuple[Ids, Ids, Ids]:
    """List the edges inside clusters: the positions of their ends, and their index."""
    starts = np.empty(len(members), np.int64)
    capacity = edge = 0
    for k, node in enumerate(members):
        starts[k] = edge = _first_edge(u, node, edge if k and node > members[k - 1] else 0)
        while edge < len(u) and u[edge] == node:
            edge += 1
        capacity += edge - starts[k]
    found = np.empty((3, capacity), np.int32)
    count = cluster = 0
    for k, node in enumerate(members):
        cluster += k == offsets[cluster + 1]
        edge = starts[k]
        while edge < len(u) and u[edge] == node:
            if k < positions[v[edge]] < offsets[cluster + 1]:  # members ascend; others hold 0
                found[0, count], found[1, count], found[2, count] = k, positions[v[edge]], edge
                count += 1
            edge += 1
    return found[0, :count], found[1, :count], found[2, :count]


@lean
def _fill_edges(
    u: Ids, v: Ids, weight: Floats, scales: Floats, cursors: Offsets, graph: ClusterGraph
) -> None:
    for edge in range(len(u)):
        length = _length(weight[edge], scales[u[edge]])
        for node, other in ((u[edge], v[edge]), (v[edge], u[edge])):
            graph.neighbours[cursors[node]], graph.lengths[cursors[node]] = other, length
            cursors[node] += 1
