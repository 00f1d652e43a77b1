"""The bounds on members' total distances, a cluster to a thread."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.cpu.all_pairs import all_totals
from gpucore.backends.cpu.simd import defined_sum
from gpucore.backends.interface import Bounds, ClusterGraph
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.threads import over_ranges, stream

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
    sizes, sums, own = np.empty(_REGIONS), np.empty(_REGIONS), np.empty(_REGIONS)
    for cluster in active[start:stop]:
        first, last = offsets[cluster], offsets[cluster + 1]
        totals[sources[cluster]] = defined_sum(distances, first, last - first)
        lower[sources[cluster]], best = np.inf, np.inf
        for k in range(_REGIONS):
            sizes[k] = sums[k] = 0.0
        for node in range(first, last):
            sizes[region[node]] += 1
            sums[region[node]] += distances[node]
            best = min(best, totals[node])
        limit, centre = best * _TIE, first
        while totals[centre] > limit:
            centre += 1

        rounding = (last - first) * 2.0**-51  # of a distance or a sum of them, relative to its size
        source, lowest = -1, np.inf
        for node in range(first, last):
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
        sources[cluster], centres[cluster] = source, centre
