"""Dijkstra's search, a cluster to a thread.

Nodes whose distances differ by less than the shortest edge cannot improve each other, so they need
no order (Dial, 1969). The nearest nodes wait in a window of such buckets, and the far ones in a
list that is read once for each window. Buckets widen while that takes longer than the window does.
A node whose distance falls is queued anew, so the order affects time alone.

A dense cluster that needs many searches has each node's edges sorted by length. A scan then stops
at the first edge that leads past the farthest node, which leaves most edges unread (Spira, 1973).
"""

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.cpu.simd import extremes, lowest_bit
from gpucore.backends.interface import ClusterGraph
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges

SEARCHES_BEFORE_SORTING = 32
DENSE_DEGREE = 128

_GRAIN = 1 << 15  # edges worth a thread
_BUCKETS = 62  # each has a bit in one positive integer
_DUE, _FAR = 1, 2  # a node's distance has fallen since its last scan; it is in the far list


class BucketSearch:
    """The `Search` of a cluster graph. It may reorder the edges within the graph's rows."""

    def __init__(self, graph: ClusterGraph, n_threads: int) -> None:
        self._graph, self._n_threads = graph, n_threads
        self._by_node = np.empty(graph.offsets[-1]), np.empty(graph.offsets[-1], np.uint8)
        starts = graph.indptr[graph.offsets[:-1]].clip(max=len(graph.lengths) - 1)  # of lone nodes
        self._shortest = np.minimum.reduceat(graph.lengths, starts)
        self._is_sorted = np.zeros(len(self._shortest), np.bool_)
        self._n_calls = 0

    def __call__(self, sources: Ids) -> Floats:
        offsets, indptr, neighbours, lengths = self._graph
        active = np.flatnonzero(sources >= 0)
        self._n_calls += 1
        if self._n_calls == SEARCHES_BEFORE_SORTING:
            is_dense = np.diff(indptr[offsets]) > DENSE_DEGREE * np.diff(offsets)
            self._is_sorted = is_dense & (sources >= 0)
            rows = np.flatnonzero(np.repeat(self._is_sorted, np.diff(offsets)))
            over_ranges(self._sort_rows, len(rows), rows, n_threads=self._n_threads, grain=256)
        # Unsigned indices spare Numba its test for negative ones.
        edges = indptr.view(np.uint64), neighbours.view(np.uint32), lengths
        work = active, sources, offsets, self._shortest, self._is_sorted, *edges, *self._by_node
        grain = _GRAIN * len(sources) // len(lengths)
        over_ranges(_search, len(active), *work, n_threads=self._n_threads, grain=grain)
        return self._by_node[0]

    def _sort_rows(self, start: int, stop: int, rows: Offsets) -> None:
        _, indptr, neighbours, lengths = self._graph
        for row in rows[start:stop]:
            part = slice(indptr[row], indptr[row + 1])
            order = np.argsort(lengths[part])
            neighbours[part], lengths[part] = neighbours[part][order], lengths[part][order]


@jit
def _search(
    start: int, stop: int, active: Offsets, sources: Ids, offsets: Offsets, shortest: Floats,
    is_sorted: NDArray[np.bool_], indptr: Offsets, neighbours: Ids, lengths: Floats,
    distances: Floats, state: NDArray[np.uint8],
) -> None:  # fmt: skip
    heads = np.zeros(_BUCKETS, np.uint32)
    for cluster in active[start:stop]:
        first, last = offsets[cluster], offsets[cluster + 1]
        for node in range(first, last):
            distances[node], state[node] = np.inf, 0
        # Each bucket is a list linked through these; entry 0 ends it. Any overflow counts as far.
        room = min(np.int64(indptr[last] - indptr[first]), 16 * (last - first)) + 2
        nodes, links = np.empty(room, np.uint32), np.empty(room, np.uint32)
        far, n_far, source = np.empty(last - first, np.uint32), 1, sources[cluster]
        far[0], distances[source], state[source] = source, 0.0, _DUE | _FAR
        per_bucket, horizon = 1 / shortest[cluster], np.inf
        while n_far:
            origin, n_read, n_far, used, filled = np.inf, n_far, 0, 1, 0
            for k in range(n_read):
                origin = min(origin, distances[far[k]] if state[far[k]] & _DUE else np.inf)
            for k in range(n_read):
                node = far[k]
                place = (distances[node] - origin) * per_bucket
                if not state[node] & _DUE:
                    state[node] = 0
                elif place < _BUCKETS:
                    bucket, nodes[used], state[node] = int(place), node, _DUE
                    links[used], heads[bucket] = heads[bucket], used
                    used, filled = used + 1, filled | 1 << bucket
                else:
                    far[n_far], n_far = node, n_far + 1
            while filled:
                nearest = lowest_bit(filled)
                entry, heads[nearest] = heads[nearest], 0
                filled &= filled - 1
                if is_sorted[cluster]:
                    horizon = extremes(distances, first, last - first)[1]
                while entry:
                    node, entry = nodes[entry], links[entry]
                    if not state[node] & _DUE:
                        continue
                    reached, state[node] = distances[node], state[node] & _FAR
                    for edge in range(indptr[node], indptr[node + 1]):
                        other, key = neighbours[edge], reached + lengths[edge]
                        if key >= horizon:
                            break
                        if key >= distances[other]:
                            continue
                        distances[other], state[other] = key, state[other] | _DUE
                        place = (key - origin) * per_bucket
                        if place < _BUCKETS and used < room:
                            bucket, nodes[used] = int(place), other
                            links[used], heads[bucket] = heads[bucket], used
                            used, filled = used + 1, filled | 1 << bucket
                        elif state[other] == _DUE:
                            far[n_far], n_far, state[other] = other, n_far + 1, _DUE | _FAR
            if 8 * used < n_read:
                per_bucket /= 4
            elif used > n_read:
                per_bucket = min(4 * per_bucket, 1 / shortest[cluster])
