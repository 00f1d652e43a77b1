"""The bounds on members' total distances, a cluster to a thread."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.cpu.all_pairs import all_totals
from gpucore.backends.cpu.shortcuts import ShortcutSearch
from gpucore.backends.cpu.simd import defined_sum, extremes
from gpucore.backends.interface import Bounds, ClusterGraph
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.threads import over_ranges, stream

SMALLEST_CONTRACTED = 1000  # members; with fewer, a search takes little longer than its call
ROAD_DEGREE = 6  # no planar graph has a higher mean degree

_ROUNDING = 2.0**-51  # of a distance or a sum of them, relative to its size, for each member
_TIE, _REGIONS = Bounds.TIE, Bounds.REGIONS
_SAFE, _SAFE_FLOAT32 = Bounds.SAFE, Bounds.SAFE_FLOAT32
_GRAIN = 1 << 17  # edges worth a thread


class CpuBounds(Bounds):
    """`_lower` is infinite once a node has been searched, and `_totals` until then."""

    def __init__(self, graph: ClusterGraph, n_threads: int) -> None:
        self._graph, self._n_threads = graph, n_threads
        count, n_nodes = len(graph.offsets) - 1, graph.offsets[-1]
        self._lower, self._totals = np.empty(n_nodes), np.full(n_nodes, np.inf)
        self.sources, self.centres = np.empty(count, np.int32), np.empty(count, np.int32)
        grain = _GRAIN * count // max(len(graph.lengths), 1)
        self._threads = {"n_threads": n_threads, "grain": grain}
        work = *graph, self._totals.copy(), self._lower, self.sources, self.centres
        over_ranges(_start, count, *work, **self._threads)
        sizes, n_arcs = np.diff(graph.offsets), np.diff(graph.indptr[graph.offsets])
        is_road_like = (sizes >= SMALLEST_CONTRACTED) & (n_arcs <= ROAD_DEGREE * sizes)
        clusters = np.flatnonzero(is_road_like & (self.sources >= 0))
        largest_first = clusters[np.argsort(-sizes[clusters])]
        list(stream(self._use_shortcuts, largest_first, min(n_threads, len(clusters))))

    def tighten(self, distances: Any) -> None:
        active = np.flatnonzero(self.sources >= 0)
        state = *self._regions, self._lower, self._totals, self.sources, self.centres
        work = active, self._graph.offsets, distances, *state
        over_ranges(_tighten, len(active), *work, **self._threads)

    def use_all_pairs(self, clusters: Offsets) -> None:
        outer = self._n_threads if len(clusters) >= 2 * self._n_threads else 1

        def raise_bounds(cluster: int) -> None:
            first, stop = self._graph.offsets[cluster : cluster + 2]
            totals = all_totals(self._graph, first, stop, self._n_threads // outer)
            lower = self._lower[first:stop]
            np.maximum(lower, totals * (1 - len(totals) * self.SLACK_PER_EDGE), out=lower)

        list(stream(raise_bounds, clusters, outer))

    def _use_shortcuts(self, cluster: int) -> None:
        """Run a cluster's searches on shortcuts, and keep what they find as bounds.

        Their totals are rounded otherwise than the definition's, so near ties are searched again.
        """
        first, stop = self._graph.offsets[cluster : cluster + 2]
        size, indptr = stop - first, self._graph.indptr[first : stop + 1]
        arcs = slice(indptr[0], indptr[-1])
        indptr, neighbours = indptr - indptr[0], self._graph.neighbours[arcs] - np.int32(first)
        search = ShortcutSearch(indptr, neighbours, self._graph.lengths[arcs])
        region, nodes = np.full(size, _REGIONS, np.uint8), first + search.order
        _grow_regions(0, 1, np.array([0]), np.array([0, size]), indptr, neighbours, region)
        regions = region[search.order], np.zeros((size, _REGIONS), np.float32)
        lower, totals = self._lower[nodes], np.full(size, np.inf)
        source = int(lower.argmin())
        while source >= 0:
            source, _ = _take_search(source, search(source), *regions, lower, totals)

        slack = 2 * size * _ROUNDING  # for both ways of adding
        self._lower[nodes] = lower = np.minimum(lower, totals * (1 - slack))
        best = totals.argmin()
        has_rivals = np.count_nonzero(lower <= totals[best] * (1 + slack) * _TIE) > 1
        self.centres[cluster] = nodes[best]
        self.sources[cluster] = nodes[best] if has_rivals else -1

    @cached_property
    def _regions(self) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """Return each node's region, and its bounds by region, whose pages are taken as needed."""
        region = np.full(len(self._lower), _REGIONS, np.uint8)
        active = np.flatnonzero(self.sources >= 0)
        over_ranges(_grow_regions, len(active), active, *self._graph[:3], region, **self._threads)
        return region, np.zeros((len(region), _REGIONS), np.float32)


@lean
def _start(
    start: int, stop: int, offsets: Offsets, indptr: Offsets, neighbours: Ids, lengths: Floats,
    shortest: Floats, lower: Floats, sources: Ids, centres: Ids,
) -> None:  # fmt: skip
    for cluster in range(start, stop):
        first, last = offsets[cluster], offsets[cluster + 1]
        all_shortest = 0.0
        for node in range(first, last):
            least = np.inf
            for edge in range(indptr[node], indptr[node + 1]):
                least = min(least, lengths[edge])
            shortest[node] = least
            all_shortest += least
        source = first
        for node in range(first, last):
            own = shortest[node]
            total = (last - first - 2) * own + all_shortest
            for edge in range(indptr[node], indptr[node + 1]):
                total -= max(own + shortest[neighbours[edge]] - lengths[edge], 0.0)
            lower[node] = total * _SAFE
            source = node if lower[node] < lower[source] else source
        direct = 0.0 if indptr[source + 1] - indptr[source] == last - first - 1 else np.inf
        for edge in range(indptr[source], indptr[source + 1]):
            direct += lengths[edge]
        sources[cluster], centres[cluster] = -1, source
        for node in range(first, last):
            if node != source and lower[node] <= direct * _TIE:
                sources[cluster] = source


@jit
def _grow_regions(
    start: int, stop: int, active: Offsets, offsets: Offsets, indptr: Offsets, neighbours: Ids,
    region: NDArray[np.uint8],
) -> None:  # fmt: skip
    """Give each node to the nearest, in hops, of some evenly numbered seeds."""
    for cluster in active[start:stop]:
        first, size = offsets[cluster], offsets[cluster + 1] - offsets[cluster]
        queue = np.empty(size, np.int64)
        head, tail = 0, min(size, _REGIONS)
        for seed in range(tail):
            queue[seed] = first + (2 * seed + 1) * size // (2 * tail)
            region[queue[seed]] = seed
        while tail < size:
            node = queue[head]
            head += 1
            for other in neighbours[indptr[node] : indptr[node + 1]]:
                if region[other] == _REGIONS:
                    region[other], queue[tail] = region[node], other
                    tail += 1


@jit
def _tighten(
    start: int, stop: int, active: Offsets, offsets: Offsets, distances: Floats,
    region: NDArray[np.uint8], parts: NDArray[np.float32], lower: Floats, totals: Floats,
    sources: Ids, centres: Ids,
) -> None:  # fmt: skip
    for cluster in active[start:stop]:
        first = offsets[cluster]
        own = slice(first, offsets[cluster + 1])
        state = region[own], parts[own], lower[own], totals[own]
        source, centre = _take_search(sources[cluster] - first, distances[own], *state)
        sources[cluster] = first + source if source >= 0 else -1
        centres[cluster] = first + centre


@jit
def _take_search(
    source: int, distances: Floats, region: NDArray[np.uint8], parts: NDArray[np.float32],
    lower: Floats, totals: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Tighten one cluster's bounds. Return its next source or -1, and its centre so far."""
    size = len(distances)
    totals[source], lower[source] = defined_sum(distances, 0, size), np.inf
    limit, centre = extremes(totals, 0, size)[0] * _TIE, 0
    while totals[np.uint64(centre)] > limit:
        centre += 1

    sizes, sums = _region_sums(region, distances)
    own, rounding = np.empty(_REGIONS), size * _ROUNDING
    source, lowest = -1, np.inf
    for node in range(size):
        if lower[node] > limit:
            continue
        distance = distances[node]
        for k in range(_REGIONS):
            there = sizes[k] * distance
            part = np.float32(abs(there - sums[k]) - rounding * (there + sums[k]))
            own[k] = parts[node, k] = max(parts[node, k], part)
        bound = lower[node] = max(lower[node], defined_sum(own, 0, _REGIONS) * _SAFE_FLOAT32)
        # A later node matters only if it could push the present centre out of the tie.
        matters = bound <= limit if node < centre else bound * _TIE < totals[centre]
        if matters and bound < lowest:
            source, lowest = node, bound
    return source, centre


@jit
def _region_sums(region: NDArray[np.uint8], distances: Floats) -> tuple[Floats, Floats]:
    """Return each region's size and total distance.

    Four sets of sums take turns, so that the next node of a region need not wait for the last.
    """
    sizes, sums = np.zeros((4, _REGIONS)), np.zeros((4, _REGIONS))
    for node in range(len(region)):
        sizes[node & 3, region[node]] += 1
        sums[node & 3, region[node]] += distances[node]
    for k in range(_REGIONS):
        for turn in range(1, 4):
            sizes[0, k] += sizes[turn, k]
            sums[0, k] += sums[turn, k]
    return sizes[0], sums[0]
