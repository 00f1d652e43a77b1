"""The edges inside clusters, found on the device."""

from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.interface import ClusterGraph, Clusters, Subgraphs, block_corners
from gpucore.runtime.dtypes import Floats, Offsets
from gpucore.values.graphs import Edges, Graph

_NODE_BYTES = 128  # of the bounds by region, which are half of what a searched node takes


class _Places(NamedTuple):
    position: Any
    offsets: Any
    n_clusters: int


class _Blocks(NamedTuple):
    weights: Any
    offsets: Any
    corners: Any
    n_clusters: int
    n_nodes: int


class CudaSubgraphs(Subgraphs):
    """It keeps the last graph's edges on the device, so that a fit uploads them once."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._kept: tuple[Graph, Edges] | None = None

    def batch_nodes(self) -> int:
        return self._device.scratch_bytes() // _NODE_BYTES

    def edges(self, graph: Graph) -> Edges:
        if self._kept is None or self._kept[0] is not graph:
            self._kept = graph, Edges(*map(self._device.resident, graph.resident or graph.edges))
        return self._kept[1]

    def survey(self, graph: Graph, labels: Any, count: int, level: float) -> tuple[Any, Floats]:
        device, edges = self._device, self.edges(graph)
        is_linked, lowest = device.xp.zeros(graph.n_nodes, np.bool_), device.xp.full(count, np.inf)
        bits = lowest.view(np.uint64)
        device.launch("subgraphs.survey_edges", edges.size, edges, labels, level, is_linked, bits)
        return is_linked, lowest.get()

    def from_graph(self, graph: Graph, clusters: Clusters, scales: Floats) -> ClusterGraph:
        device, xp, edges = self._device, self._device.xp, self.edges(graph)
        members, offsets = map(device.resident, clusters)
        places = _Places(xp.full(graph.n_nodes, -1, np.int32), offsets, len(scales))
        places.position[members] = xp.arange(len(members), dtype=np.int32)
        degrees = xp.zeros(len(members) + 1, np.int32)
        device.launch("subgraphs.count_edges", edges.size, edges, places, degrees)
        inner = self._allocate(offsets, degrees)
        filling = edges, places, device.resident(scales), degrees, inner
        device.launch("subgraphs.fill_edges", edges.size, *filling)
        return inner._replace(offsets=clusters.offsets)

    def lowest(self, blocks: Any, offsets: Offsets) -> Floats:
        layout = self._layout(blocks, offsets)
        lowest = self._device.xp.full(layout.n_clusters, np.inf)
        self._device.launch("subgraphs.find_lowest", layout.n_nodes, layout, lowest.view(np.uint64))
        return lowest.get()

    def from_blocks(self, blocks: Any, offsets: Offsets, scales: Floats) -> ClusterGraph:
        device, layout = self._device, self._layout(blocks, offsets)
        degrees = device.xp.zeros(layout.n_nodes + 1, np.int32)
        device.launch("subgraphs.count_entries", layout.n_nodes, layout, degrees)
        inner = self._allocate(layout.offsets, degrees)
        filling = layout, device.resident(scales), inner
        device.launch("subgraphs.fill_entries", layout.n_nodes, *filling)
        return inner._replace(offsets=offsets)

    def _layout(self, blocks: Any, offsets: Offsets) -> _Blocks:
        arrays = map(self._device.resident, (blocks, offsets, block_corners(offsets)))
        return _Blocks._make([*arrays, len(offsets) - 1, int(offsets[-1])])

    def _allocate(self, offsets: Any, degrees: Any) -> ClusterGraph:
        xp = self._device.xp
        indptr = xp.cumsum(degrees, dtype=np.int64)
        count = int(indptr[-1])
        return ClusterGraph(offsets, indptr, xp.empty(count, np.int32), xp.empty(count, np.float64))
