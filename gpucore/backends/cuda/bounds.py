"""The bounds on members' total distances, kept and tightened on the device."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.search import block_size
from gpucore.backends.interface import Bounds, ClusterGraph, block_corners
from gpucore.runtime.dtypes import Offsets

_LAUNCH_SUMS = 1 << 37  # in one launch of a squaring; bounds the wait for Ctrl-C


class _Bounds(NamedTuple):
    lower: Any
    totals: Any
    sources: Any
    centres: Any
    tie: float = Bounds.TIE
    safe: float = Bounds.SAFE
    safe_float32: float = Bounds.SAFE_FLOAT32


class _Regions(NamedTuple):
    region: Any
    parts: Any
    n_nodes: int


class _Squares(NamedTuple):
    firsts: Any
    rows: Any
    corners: Any
    n_squares: int


class CudaBounds(Bounds):
    """A round takes one launch, and brings down two numbers a cluster."""

    def __init__(self, device: Device, graph: ClusterGraph) -> None:
        xp, self._n_nodes, self._sizes = device.xp, int(graph.offsets[-1]), np.diff(graph.offsets)
        self._device, self._offsets = device, graph.offsets
        self._graph = ClusterGraph(*map(device.resident, graph))
        self._chosen = xp.empty((2, len(self._sizes)), np.int32)
        lower, totals, shortest = (xp.empty(self._n_nodes, np.float64) for _ in range(3))
        self._bounds = _Bounds(lower, totals, self._chosen[0], self._chosen[1])
        self._launch("bounds.start_bounds", self._graph, self._bounds, shortest)
        self.sources, self.centres = self._chosen.get()

    def tighten(self, distances: Any) -> None:
        offsets = self._graph.offsets
        self._launch("bounds.tighten_bounds", offsets, distances, self._regions, self._bounds)
        self.sources, self.centres = self._chosen.get()

    def use_all_pairs(self, clusters: Offsets) -> None:
        device, xp, sizes = self._device, self._device.xp, self._sizes[clusters]
        rows = np.append(0, np.cumsum(sizes))
        corners = block_corners(rows)
        layout = map(device.resident, (self._offsets[clusters], rows, corners))
        squares, n_entries = _Squares._make([*layout, len(sizes)]), int(corners[-1])
        entries, squared = xp.full(n_entries, np.inf, np.float32), xp.empty(n_entries, np.float32)
        device.launch("all_pairs.spread_edges", rows[-1], self._graph, squares, entries)
        largest = int(sizes.max())
        for _ in range(largest.bit_length()):  # each doubles the edges that a path may have
            has_changed = xp.zeros(1, np.bool_)
            for first, count in device.steps(n_entries, _LAUNCH_SUMS // largest):
                work = squares, entries, first, count, squared, has_changed
                device.launch("all_pairs.square_entries", count, *work)
            entries, squared = squared, entries
            if not has_changed.item():
                break
        raising = squares, entries, self.SLACK_PER_EDGE, self._bounds.lower
        device.launch("all_pairs.raise_bounds", rows[-1], *raising)

    @cached_property
    def _regions(self) -> _Regions:
        xp, n_nodes = self._device.xp, self._n_nodes
        region, queues = xp.empty(n_nodes, np.int32), xp.empty(n_nodes, np.int32)
        self._launch("bounds.grow_regions", self._graph, self._bounds.sources, region, queues)
        return _Regions(region, xp.zeros(self.REGIONS * n_nodes, np.float32), n_nodes)

    def _launch(self, kernel: str, *arguments: Any) -> None:
        threads = block_size(int(self._sizes.max()) // 2)
        self._device.launch_blocks(kernel, (len(self._sizes),), threads, *arguments)
