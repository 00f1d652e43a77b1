"""Shortest paths in all clusters from one cuGraph search.

An extra root has an arc of length 0 to each cluster's source, which changes no bit of a distance.
cuGraph's graphs are immutable, so new sources need a new graph. It is built on the device, from the
arcs of the clusters that are still searched; the last cluster needs no root, and so no new graph.
"""

from typing import Any

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.interface import ClusterGraph
from gpucore.backends.rapids.library import CuGraph
from gpucore.runtime.dtypes import Ids

_WARP = 32


class RootedSearch:
    """A `Search` that takes one SSSP a call."""

    def __init__(self, cugraph: CuGraph, device: Device, graph: ClusterGraph) -> None:
        self._cugraph, self._device = cugraph, device
        self._root = int(graph.offsets[-1])
        self._sizes, self._longest = np.diff(graph.offsets), float(graph.lengths.max())
        indptr, heads, lengths = map(device.resident, graph[1:])
        tails = device.xp.searchsorted(indptr[1:], device.xp.arange(len(heads)), side="right")
        self._all_arcs = [tails.astype(np.int32), heads, lengths]
        self._active, self._arcs = np.ones(len(self._sizes), np.bool_), self._all_arcs
        self._graph: Any = None

    def __call__(self, sources: Ids) -> Any:
        active = sources >= 0
        starts = sources[active]
        if (active != self._active).any():
            self._graph = None
            is_searched = self._device.resident(np.repeat(active, self._sizes))
            kept = self._device.xp.flatnonzero(is_searched[self._all_arcs[0]])
            self._active, self._arcs = active, [part[kept] for part in self._all_arcs]
        if len(starts) != 1 or self._graph is None:
            self._graph = None  # frees its memory for the next one
            self._graph = self._rooted(starts)
        origin = int(starts[0]) if len(starts) == 1 else self._root
        return self._cugraph.distances(self._graph, origin)[: self._root]

    def _rooted(self, starts: Ids) -> Any:
        """Add the root's arcs, and one from a node that no path reaches, to set the bucket width.

        SSSP advances by buckets of 32 x mean length / mean degree, and waits for the device at each
        one, even if it is empty. One long edge among many tiny ones would take millions of them, so
        the last arc widens a bucket to the longest edge.
        """
        root, n_nodes = self._root, self._root + 2
        n_arcs = len(self._arcs[0]) + len(starts) + 1
        extra = (
            np.array([root] * len(starts) + [root + 1], np.int32),
            np.append(starts, np.int32(root)),
            np.append(np.zeros(len(starts)), self._longest * n_arcs**2 / (_WARP * n_nodes)),
        )
        tails, heads, lengths = (
            self._device.xp.concatenate([arcs, self._device.resident(more)])
            for arcs, more in zip(self._arcs, extra, strict=True)
        )
        return self._cugraph.graph(tails, heads, lengths, n_nodes, is_symmetric=False)
