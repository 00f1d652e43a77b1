"""Clusters of a sparse graph: kernels contract it, and the host walks what remains.

Take the edges down to any place in the total order. A component of them that has under τ nodes has
met no other node and no method's rule, so every method has merged it whole. The largest such groups
can be single nodes from the start. Then only the first edge between two of them can matter.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.forest import heaviest_first, take, without_repeats
from gpucore.backends.interface import Groups
from gpucore.backends.walk import Walk
from gpucore.values.graphs import Edges

CHUNKS = 16  # places in the order at which groups are measured; more leave fewer edges
SMALLEST_CHUNK = 1 << 15  # edges; the host walks as many in the time of a few launches


class _Contraction(NamedTuple):
    parent: Any
    members: Any
    leader: Any
    weight: Any
    ended: Any
    top: Any
    size: int


def label_graph(
    device: Device,
    edges: Edges,
    n_nodes: int,
    method: str,
    size: int,
    level: float,
    forest: Callable[[Edges, int], Edges],
) -> Groups:
    """Do the work of `Backend.label`, with `CudaBackend.ordered_forest` as `forest`."""
    xp, greedy = device.xp, method == "greedy"
    count = edges.size if method == "standard" else int(xp.count_nonzero(edges.weight >= level))
    edges = heaviest_first(device, edges, count)  # a graph's edges come sorted by their ends
    labels, sizes = _small_groups(device, edges, n_nodes, size)

    is_kept, is_met = xp.empty(edges.size, np.bool_), xp.zeros(n_nodes, np.bool_)
    device.launch("labels.join_groups", edges.size, edges, labels, is_kept, is_met)
    edges, kept = take(device, edges, xp.flatnonzero(is_kept)), xp.flatnonzero(is_met)
    if edges.size == 0:
        return Groups(np.full(n_nodes, -1, np.int32), np.empty(0))
    # Numbers rise with each group's lowest node, so the walk numbers clusters as it would there.
    device.launch("labels.renumber_edges", edges.size, edges, kept, len(kept))
    edges = without_repeats(device, edges)
    *remainder, sizes = device.fetch(*(edges if greedy else forest(edges, len(kept))), sizes[kept])
    groups = Walk(Edges(*remainder), len(kept), size, greedy, -sizes).groups(level)

    found = device.resident(groups.labels)
    device.launch("labels.scatter_labels", n_nodes, kept, found, len(kept), is_met, n_nodes, labels)
    return Groups(labels.get(), groups.coherence)


def _small_groups(device: Device, edges: Edges, n_nodes: int, size: int) -> tuple[Any, Any]:
    """Return the lowest node of each node's group, and at that node the group's size."""
    xp, step = device.xp, max(-(-edges.size // CHUNKS), SMALLEST_CHUNK)
    by_node = [xp.empty(n_nodes, np.int32) for _ in range(4)]
    sets = _Contraction._make([*by_node, xp.empty(step, np.int32), xp.empty(step, np.int32), size])
    device.launch("labels.start_groups", n_nodes, sets, n_nodes)
    n_before = 0
    for first in range(0, edges.size + step, step):  # the last is empty, and only records
        chunk = edges.take(slice(first, first + step))
        device.launch("labels.hook_chunk", max(n_before, chunk.size), sets, n_before, chunk)
        device.launch("labels.count_chunk", chunk.size, sets, chunk.size)
        n_before = chunk.size
    group = sets.parent  # its work is done
    device.launch("labels.name_groups", n_nodes, sets.leader, n_nodes, group)
    return group, sets.weight
