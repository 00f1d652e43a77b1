"""The exact centre of each cluster, from a few shortest-path searches instead of all of them.

Every member has a lower bound on its total distance, and the next search starts from the lowest.

- Before any search: a path of two edges or more from u to v is at least as long as the shortest
  edge at u plus the shortest at v. In a tight, complete cluster that is already exact.
- After a search from s, the triangle inequality bounds u's total distance to any region R by
  | |R| d(s, u) - Σ d(s, v) |. Each region keeps its best bound over all searches, so searches on
  different sides of a member add up. (With one region this is Newling and Fleuret's trimed.)
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.interface import Backend, ClusterGraph
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.progress import Advance
from gpucore.runtime.threads import over_ranges

TIE = 1 + 1e-9  # totals within this factor of the lowest tie, and the lowest index wins

_REGIONS = 32
_SAFE = 1 - 2e-10  # keeps a bound below the total despite float64 rounding
_SAFE_FLOAT32 = 1 - 1e-6
_GRAIN = 1 << 17  # edges worth a thread


class Centres(NamedTuple):
    """Each cluster's centre, as a node of the cluster graph, and how many searches it took."""

    nodes: Ids
    n_searches: Offsets


class _Bounds(NamedTuple):
    lower: Floats  # of each node's total; inf once it has been searched
    totals: Floats  # inf until it has been searched
    region: NDArray[np.uint8]
    parts: NDArray[np.float32]  # nodes x regions; touched only for nodes still in the running


def find_centres(backend: Backend, graph: ClusterGraph, advance: Advance) -> Centres:
    """Search all clusters in step until no unsearched member can change any answer."""
    n_clusters, n_nodes = len(graph.offsets) - 1, int(graph.offsets[-1])
    bounds = _Bounds(
        np.empty(n_nodes),
        np.full(n_nodes, np.inf),
        np.empty(n_nodes, np.uint8),
        np.zeros((n_nodes, _REGIONS), np.float32),
    )
    sources, centres = np.empty(n_clusters, np.int32), np.empty(n_clusters, np.int32)
    n_searches = np.zeros(n_clusters, np.int64)
    threads = {"n_threads": backend.n_threads, "grain": _GRAIN * n_clusters // len(graph.lengths)}
    over_ranges(_start, n_clusters, graph, bounds, sources, **threads)
    search = backend.search(graph)
    active = np.arange(n_clusters)
    while len(active):
        n_searches[active] += 1
        work = active, graph.offsets, search(sources), bounds, sources, centres
        over_ranges(_tighten, len(active), *work, **threads)
        advance(int((sources[active] < 0).sum()))
        active = np.flatnonzero(sources >= 0)
    return Centres(centres, n_searches)


@jit
def _start(start: int, stop: int, graph: ClusterGraph, bounds: _Bounds, sources: Ids) -> None:
    offsets, indptr, neighbours, lengths = graph
    for cluster in range(start, stop):
        first, last = offsets[cluster], offsets[cluster + 1]
        shortest, all_shortest = np.empty(last - first), 0.0
        for node in range(first, last):
            least = np.inf
            for edge in range(indptr[node], indptr[node + 1]):
                least = min(least, lengths[edge])
            shortest[node - first] = least
            all_shortest += least
        source = first
        for node in range(first, last):
            own = shortest[node - first]
            total = (last - first - 2) * own + all_shortest
            for edge in range(indptr[node], indptr[node + 1]):
                total -= max(own + shortest[neighbours[edge] - first] - lengths[edge], 0.0)
            bounds.lower[node] = total * _SAFE
            source = node if bounds.lower[node] < bounds.lower[source] else source
        sources[cluster] = source
        _grow_regions(first, last, indptr, neighbours, bounds.region)


@jit
def _grow_regions(
    first: int, last: int, indptr: Offsets, neighbours: Ids, region: NDArray[np.uint8]
) -> None:
    """Give each node to the nearest, in hops, of some evenly numbered seeds."""
    size = last - first
    queue = np.empty(size, np.int64)
    for node in range(first, last):
        region[node] = _REGIONS
    n_seeds = min(size, _REGIONS)
    for seed in range(n_seeds):
        queue[seed] = first + (2 * seed + 1) * size // (2 * n_seeds)
        region[queue[seed]] = seed
    head, tail = 0, n_seeds
    while tail < size:
        node = queue[head]
        head += 1
        for other in neighbours[indptr[node] : indptr[node + 1]]:
            if region[other] == _REGIONS:
                region[other], queue[tail] = region[node], other
                tail += 1


@jit
def _tighten(
    start: int, stop: int, active: Offsets, offsets: Offsets, distances: Floats, bounds: _Bounds,
    sources: Ids, centres: Ids,
) -> None:  # fmt: skip
    """Take in one search per cluster, and choose its next source, or -1 when it is settled."""
    lower, totals, region, parts = bounds
    for cluster in active[start:stop]:
        first, last = offsets[cluster], offsets[cluster + 1]
        sizes, sums = np.zeros(_REGIONS), np.zeros(_REGIONS)
        total, best = 0.0, np.inf
        for node in range(first, last):
            sizes[region[node]] += 1
            sums[region[node]] += distances[node]
            total += distances[node]
            best = min(best, totals[node])
        totals[sources[cluster]], lower[sources[cluster]] = total, np.inf
        limit = min(best, total) * TIE
        centre = first
        while totals[centre] > limit:
            centre += 1

        rounding = (last - first) * 2.0**-51  # of a distance or a sum of them, relative to its size
        source, lowest = -1, np.inf
        for node in range(first, last):
            if lower[node] > limit:
                continue
            own, distance = parts[node], distances[node]
            for k in range(_REGIONS):
                there = sizes[k] * distance
                own[k] = max(
                    own[k], np.float32(abs(there - sums[k]) - rounding * (there + sums[k]))
                )
            bound = 0.0
            for k in range(_REGIONS):
                bound += own[k]
            bound = lower[node] = max(lower[node], bound * _SAFE_FLOAT32)
            # A later node matters only if it could push the present centre out of the tie.
            matters = bound <= limit if node < centre else bound * TIE < totals[centre]
            if matters and bound < lowest:
                source, lowest = node, bound
        sources[cluster], centres[cluster] = source, centre
