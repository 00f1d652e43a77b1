"""Dijkstra's search, a cluster to a thread."""

import numpy as np

from gpucore.backends.interface import ClusterGraph, Search
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges
from gpucore.types import Floats, Ids

_GRAIN = 1 << 15  # edges worth a thread


def make_search(graph: ClusterGraph, n_threads: int) -> Search:
    """Return the `Search` of a cluster graph."""
    n_nodes = len(graph.indptr) - 1
    distances = np.empty(n_nodes)
    heap, places = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    keys = np.empty(n_nodes)
    grain = _GRAIN * (len(graph.offsets) - 1) // len(graph.lengths)

    def search(sources: Ids) -> Floats:
        active = np.flatnonzero(sources >= 0)
        work = active, sources, graph, distances, heap, keys, places
        over_ranges(_search, len(active), *work, n_threads=n_threads, grain=grain)
        return distances

    return search


@jit
def _search(
    start: int, stop: int, active: Ids, sources: Ids, graph: ClusterGraph, distances: Floats,
    all_heaps: Ids, all_keys: Floats, places: Ids,
) -> None:  # fmt: skip
    offsets, indptr, neighbours, lengths = graph
    for cluster in active[start:stop]:
        first, last = offsets[cluster], offsets[cluster + 1]
        heap, keys = all_heaps[first:last], all_keys[first:last]
        for node in range(first, last):
            distances[node] = np.inf
        heap[0], keys[0], size = sources[cluster], 0.0, 1
        distances[heap[0]] = 0.0
        while size:
            node, reached = heap[0], keys[0]
            size -= 1
            moved, key, place = heap[size], keys[size], 0
            while 2 * place + 1 < size:
                child = 2 * place + 1
                child += keys[child + 1] < keys[child]  # keys[size] is `key`, which never sinks
                if keys[child] >= key:
                    break
                heap[place], keys[place], places[heap[child]] = heap[child], keys[child], place
                place = child
            heap[place], keys[place], places[moved] = moved, key, place

            for edge in range(indptr[node], indptr[node + 1]):
                other, key = neighbours[edge], reached + lengths[edge]
                if key >= distances[other]:
                    continue
                if distances[other] == np.inf:
                    places[other] = size
                    size += 1
                distances[other], place = key, places[other]
                while place and keys[(place - 1) >> 1] > key:
                    above = (place - 1) >> 1
                    heap[place], keys[place], places[heap[above]] = heap[above], keys[above], place
                    place = above
                heap[place], keys[place], places[other] = other, key, place
