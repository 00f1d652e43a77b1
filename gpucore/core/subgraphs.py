"""The edges inside clusters, as the CSR matrix that shortest-path searches run on.

An edge's length is 1/w times a power of two near its cluster's coherence. That changes no
comparison, and leaves every node a path of edges no longer than 2, so sums cannot overflow.
"""

from collections.abc import Iterator

import numpy as np

from gpucore.backends.interface import ClusterGraph, Clusters, block_corners
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges
from gpucore.types import Graph

_GRAIN = 1 << 17  # matrix entries worth a thread


def batches(clusters: Clusters, cost: Offsets, limit: int) -> Iterator[tuple[slice, Clusters]]:
    """Yield runs of clusters whose costs add up to at most `limit`, or a costlier one alone."""
    total = np.append(0, np.cumsum(cost))
    start = 0
    while start < len(cost):
        stop = max(start + 1, int(np.searchsorted(total, total[start] + limit, side="right")) - 1)
        offsets = clusters.offsets[start : stop + 1]
        members = clusters.members[offsets[0] : offsets[-1]]
        yield slice(start, stop), Clusters(members, offsets - offsets[0])
        start = stop


def from_blocks(
    blocks: Floats, offsets: Offsets, coherence: Floats, n_threads: int
) -> ClusterGraph:
    """Keep the positive entries of `Similarity.cluster_blocks`."""
    count = len(coherence)
    threads = {"n_threads": n_threads, "grain": _GRAIN * count // len(blocks)}
    layout = blocks, offsets, block_corners(offsets)
    indptr = np.zeros(offsets[-1] + 1, np.int64)
    over_ranges(_count_entries, count, *layout, indptr, **threads)
    graph = _allocate(offsets, indptr)
    over_ranges(_fill_entries, count, *layout, _scales(coherence), graph, **threads)
    return graph


def from_graph(
    graph: Graph, labels: Ids, clusters: Clusters, coherence: Floats, positions: Ids
) -> ClusterGraph:
    """Keep the edges whose ends share a label. `positions` is scratch space, one entry a node."""
    members, offsets = clusters
    positions[members] = np.arange(len(members), dtype=np.int32)
    u, v, edges = _inner_edges(graph.u, graph.v, labels, members, positions)
    degrees = np.bincount(u, minlength=len(members)) + np.bincount(v, minlength=len(members))
    inner = _allocate(offsets, np.append(0, degrees))
    scales = np.repeat(_scales(coherence), np.diff(offsets))
    _fill_edges(u, v, graph.weight[edges], scales, inner.indptr.copy(), inner)
    return inner


def _scales(coherence: Floats) -> Floats:
    return np.ldexp(1.0, np.frexp(coherence)[1] - 1)


def _allocate(offsets: Offsets, degrees: Offsets) -> ClusterGraph:
    indptr = np.cumsum(degrees)
    return ClusterGraph(offsets, indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1]))


@jit
def _length(weight: float, scale: float) -> float:
    """No shortest path takes an edge as long as the cap, and no total feels one below the floor."""
    return min(max(scale / weight, 1e-30), 1e30)


@jit
def _count_entries(
    start: int, stop: int, blocks: Floats, offsets: Offsets, corners: Offsets, degrees: Offsets
) -> None:
    for cluster in range(start, stop):
        first, size = offsets[cluster], offsets[cluster + 1] - offsets[cluster]
        for i in range(size):
            row = blocks[corners[cluster] + i * size :]
            degree = 0
            for j in range(size):
                degree += row[j] > 0
            degrees[first + i + 1] = degree


@jit
def _fill_entries(
    start: int, stop: int, blocks: Floats, offsets: Offsets, corners: Offsets, scales: Floats,
    graph: ClusterGraph,
) -> None:  # fmt: skip
    _, indptr, neighbours, lengths = graph
    for cluster in range(start, stop):
        first, size = offsets[cluster], offsets[cluster + 1] - offsets[cluster]
        slot = indptr[first]
        for i in range(size):
            row = blocks[corners[cluster] + i * size :]
            for j in range(size):
                if row[j] > 0:
                    neighbours[slot], lengths[slot] = first + j, _length(row[j], scales[cluster])
                    slot += 1


@jit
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
def _inner_edges(u: Ids, v: Ids, labels: Ids, members: Ids, positions: Ids) -> tuple[Ids, Ids, Ids]:
    """List the edges inside clusters: the positions of their ends, and their index."""
    starts = np.empty(len(members), np.int64)
    capacity = edge = 0
    for k, node in enumerate(members):
        starts[k] = edge = _first_edge(u, node, edge if k and node > members[k - 1] else 0)
        while edge < len(u) and u[edge] == node:
            edge += 1
        capacity += edge - starts[k]
    found = np.empty((3, capacity), np.int32)
    count = 0
    for k, node in enumerate(members):
        edge = starts[k]
        while edge < len(u) and u[edge] == node:
            if labels[v[edge]] == labels[node]:
                found[0, count], found[1, count], found[2, count] = k, positions[v[edge]], edge
                count += 1
            edge += 1
    return found[0, :count], found[1, :count], found[2, :count]


@jit
def _fill_edges(
    u: Ids, v: Ids, weight: Floats, scales: Floats, cursors: Offsets, graph: ClusterGraph
) -> None:
    for edge in range(len(u)):
        length = _length(weight[edge], scales[u[edge]])
        for node, other in ((u[edge], v[edge]), (v[edge], u[edge])):
            graph.neighbours[cursors[node]], graph.lengths[cursors[node]] = other, length
            cursors[node] += 1
