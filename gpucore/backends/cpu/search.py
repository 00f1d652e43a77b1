"""Dijkstra's search, a cluster to a thread.

Nodes whose distances differ by less than the shortest edge cannot improve each other, so they need
no order (Dial, 1969). The nearest nodes wait in a window of such buckets, and only the far ones in
a heap. A node whose distance falls is queued anew, so the order affects time alone.
"""

import heapq

import numpy as np

from gpucore.backends.cpu.simd import lowest_bit
from gpucore.backends.interface import ClusterGraph, Search
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges
from gpucore.types import Floats, Ids, Offsets

_GRAIN = 1 << 15  # edges worth a thread
_BUCKETS = 62  # each has a bit in one positive integer


def make_search(graph: ClusterGraph, n_threads: int) -> Search:
    """Return the `Search` of a cluster graph."""
    offsets, indptr, neighbours, lengths = graph
    distances = np.empty(len(indptr) - 1)
    shortest = np.minimum.reduceat(lengths, indptr[offsets[:-1]])
    # Unsigned indices spare Numba its test for negative ones.
    edges = indptr.view(np.uint64), neighbours.view(np.uint32), lengths
    grain = _GRAIN * len(shortest) // len(lengths)

    def search(sources: Ids) -> Floats:
        active = np.flatnonzero(sources >= 0)
        work = active, sources, offsets, shortest, *edges, distances
        over_ranges(_search, len(active), *work, n_threads=n_threads, grain=grain)
        return distances

    return search


@jit
def _search(
    start: int, stop: int, active: Offsets, sources: Ids, offsets: Offsets, shortest: Floats,
    indptr: Offsets, neighbours: Ids, lengths: Floats, distances: Floats,
) -> None:  # fmt: skip
    heads = np.zeros(_BUCKETS, np.uint32)
    for cluster in active[start:stop]:
        for node in range(offsets[cluster], offsets[cluster + 1]):
            distances[node] = np.inf
        # Each bucket is a list linked through these; entry 0 ends it.
        room = offsets[cluster + 1] - offsets[cluster] + 1
        nodes, links, keys = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room)
        per_bucket = 1 / shortest[cluster]
        distances[sources[cluster]] = 0.0
        far = [(0.0, np.int64(sources[cluster]))]
        while far:
            origin, used, filled = far[0][0], 1, 0
            while far and used < room and (far[0][0] - origin) * per_bucket < _BUCKETS:
                keys[used], nodes[used] = heapq.heappop(far)
                bucket = int((keys[used] - origin) * per_bucket)
                links[used], heads[bucket] = heads[bucket], used
                used, filled = used + 1, filled | 1 << bucket
            while filled:
                nearest = lowest_bit(filled)
                entry, heads[nearest] = heads[nearest], 0
                filled &= filled - 1
                while entry:
                    node, reached, entry = nodes[entry], keys[entry], links[entry]
                    if reached > distances[node]:
                        continue
                    for edge in range(indptr[node], indptr[node + 1]):
                        other, key = neighbours[edge], reached + lengths[edge]
                        if key >= distances[other]:
                            continue
                        distances[other] = key
                        place = (key - origin) * per_bucket
                        if place < _BUCKETS and used < room:
                            bucket = int(place)
                            keys[used], nodes[used] = key, other
                            links[used], heads[bucket] = heads[bucket], used
                            used, filled = used + 1, filled | 1 << bucket
                        else:
                            heapq.heappush(far, (key, np.int64(other)))
