"""Shortest paths in all clusters at once."""

from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.interface import ClusterGraph
from gpucore.runtime.dtypes import Ids

# A step takes microseconds, so a launch ends within a fraction of a second even on a long path.
STEPS_PER_LAUNCH = 1 << 13
_WARP, _MAX_THREADS = 32, 1024


class _Frontier(NamedTuple):
    distance: Any
    due: Any
    queues: Any
    resume_at: Any
    visits: Any
    n_nodes: int


def block_size(busy: int) -> int:
    """Return the power of two of threads for a block that has work for about `busy` of them."""
    return min(max(_WARP, 1 << busy.bit_length()), _MAX_THREADS)


class FrontierSearch:
    """A `Search` that as a rule takes one launch a call.

    Attributes
    ----------
    visits : resident array of int64
        For each cluster, how often its last search relaxed a node or carried one forward.
    """

    def __init__(self, device: Device, graph: ClusterGraph) -> None:
        xp, n_nodes = device.xp, int(graph.offsets[-1])
        self._device, self._graph = device, ClusterGraph(*map(device.resident, graph))
        self.visits = xp.empty(len(graph.offsets) - 1, np.int64)
        self._frontier = _Frontier(
            distance=xp.empty(n_nodes, np.uint64),
            due=xp.empty(n_nodes, np.int32),
            queues=xp.empty(2 * n_nodes, np.int32),
            resume_at=xp.empty(1, np.int32),
            visits=self.visits,
            n_nodes=n_nodes,
        )
        self._largest = int(np.diff(graph.offsets).max(initial=0))
        degree = len(graph.neighbours) // max(n_nodes, 1)
        self._team_bits = min(max(degree // 2, 1), _WARP).bit_length() - 1
        # A frontier holds about the square root of a road cluster, and most of a dense one.
        self._threads = block_size(int(2 * self._largest**0.5) << self._team_bits)

    def __call__(self, sources: Ids) -> Any:
        frontier, resident = self._frontier, self._device.resident(sources)
        # Each step relaxes its nearest node for the last time, so nodes outnumber steps.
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
        return frontier.distance.view(np.float64)
