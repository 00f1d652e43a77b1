"""Shortest paths in all clusters at once."""

from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.interface import ClusterGraph
from gpucore.runtime.dtypes import Floats, Ids

# A step takes microseconds, so a launch ends within a fraction of a second even on a long path.
STEPS_PER_LAUNCH = 1 << 13
_WARP, _MAX_THREADS = 32, 1024


class _Frontier(NamedTuple):
    distance: Any
    due: Any
    queues: Any
    resume_at: Any
    n_nodes: int


class FrontierSearch:
    """A `Search` that keeps the graph on the device, and as a rule takes one launch a call."""

    def __init__(self, device: Device, graph: ClusterGraph) -> None:
        xp, n_nodes = device.xp, int(graph.offsets[-1])
        self._device, self._offsets, self._distances = device, graph.offsets, np.empty(n_nodes)
        self._graph = ClusterGraph(*map(device.resident, graph))
        self._frontier = _Frontier(
            distance=xp.zeros(n_nodes, np.uint64),
            due=xp.empty(n_nodes, np.int32),
            queues=xp.empty(2 * n_nodes, np.int32),
            resume_at=xp.empty(1, np.int32),
            n_nodes=n_nodes,
        )
        self._largest = int(np.diff(graph.offsets).max(initial=0))
        degree = len(graph.neighbours) // max(n_nodes, 1)
        self._team_bits = min(max(degree // 2, 1), _WARP).bit_length() - 1
        # A frontier holds about the square root of a road cluster, and most of a dense one.
        busy = int(2 * self._largest**0.5) << self._team_bits
        self._threads = min(max(_WARP, 1 << busy.bit_length()), _MAX_THREADS)

    def __call__(self, sources: Ids) -> Floats:
        frontier, resident = self._frontier, self._device.resident(sources)
        # A path has fewer edges than its cluster has nodes, which bounds the steps.
        for first in range(0, self._largest, STEPS_PER_LAUNCH):
            if first and frontier.resume_at.item() != first:
                break
            stop = first + STEPS_PER_LAUNCH
            if stop < self._largest:
                frontier.resume_at.fill(0)
            self._device.launch_blocks(
                "search.search_clusters",
                (len(sources),),
                self._threads,
                *(self._graph, resident, frontier, first, stop, self._team_bits),
            )
        active = np.flatnonzero(sources >= 0)
        if len(active):
            span = slice(int(self._offsets[active[0]]), int(self._offsets[active[-1] + 1]))
            frontier.distance[span].get(out=self._distances[span].view(np.uint64))
        return self._distances
