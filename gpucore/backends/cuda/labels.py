"""Clusters of a sparse graph: kernels cut it down and order it, and the host walks the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.forest import download, heaviest_first, take
from gpucore.backends.interface import Groups
from gpucore.backends.walk import Walk
from gpucore.runtime.dtypes import Offsets
from gpucore.types import Edges, Graph

_GRAIN = 1 << 16  # edges worth a host thread


def label_graph(
    device: Device,
    graph: Graph,
    method: str,
    size: int,
    level: float,
    forest: Callable[[Edges, int], Edges],
    n_threads: int,
) -> Groups:
    """Do the work of `Backend.label`, with `CudaBackend.ordered_forest` as `forest`."""
    n_nodes, greedy = graph.n_nodes, method == "greedy"
    edges, kept, root = _large_components(
        device, graph, size, 0.0 if method == "standard" else level
    )
    if edges.size == 0:
        return Groups(np.full(n_nodes, -1, np.int32), np.empty(0))
    edges = heaviest_first(device, edges)  # a graph's edges come sorted by their ends
    if not greedy:
        edges = forest(edges, len(kept))

    segments = None
    if n_threads > 1 and edges.size >= 2 * _GRAIN:
        count = min(4 * n_threads, edges.size // _GRAIN)
        edges, segments = _segmented(device, edges, kept, root, count)
    groups = Walk(download(edges), len(kept), size, greedy, segments, n_threads).groups(level)

    labels, found = device.xp.full(n_nodes, -1, np.int32), device.resident(groups.labels)
    device.launch("labels.scatter_labels", len(kept), kept, found, len(kept), labels)
    return Groups(labels.get(), groups.coherence)


def _large_components(
    device: Device, graph: Graph, size: int, lowest: float
) -> tuple[Edges, Any, Any]:
    """Keep the edges of weight >= `lowest` whose component has `size` nodes or more.

    Returns them, with each end replaced by its place among the kept nodes; those nodes; and the
    root of every node's component.
    """
    xp, n_nodes = device.xp, graph.n_nodes
    edges = Edges(*map(device.resident, graph.edges))
    parent = xp.arange(n_nodes, dtype=np.int32)
    root, members = xp.empty(n_nodes, np.int32), xp.zeros(n_nodes, np.int32)
    device.launch("labels.hook_components", edges.size, edges, lowest, parent)
    device.launch("labels.count_members", n_nodes, parent, n_nodes, size, root, members)

    is_kept, is_kept_edge = xp.empty(n_nodes, np.bool_), xp.empty(edges.size, np.bool_)
    device.launch("labels.mark_nodes", n_nodes, root, members, n_nodes, size, is_kept)
    device.launch("labels.mark_edges", edges.size, edges, lowest, is_kept, is_kept_edge)
    kept, edges = xp.flatnonzero(is_kept), take(device, edges, xp.flatnonzero(is_kept_edge))
    number = parent  # its work is done
    device.launch("labels.number_nodes", len(kept), kept, len(kept), number)
    device.launch("labels.renumber_edges", edges.size, edges, number)
    return edges, kept, root


def _segmented(
    device: Device, edges: Edges, kept: Any, root: Any, count: int
) -> tuple[Edges, Offsets]:
    """Group edges into `count` runs that share no node, each still in order; add their offsets."""
    xp = device.xp
    keys = xp.empty(edges.size, np.int32)
    device.launch("labels.key_by_segment", edges.size, edges, kept, root, len(root), count, keys)
    order = xp.argsort(keys)
    offsets = xp.searchsorted(keys[order], xp.arange(count + 1, dtype=np.int32))
    return take(device, edges, order), offsets.get()
