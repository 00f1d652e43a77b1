"""Edges in the total order, and their maximum spanning forest. Results are resident."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.inputs.edges import MAX_EDGES
from gpucore.types import Edges


def new_edges(device: Device, size: int) -> Edges:
    """Allocate room for edges."""
    return Edges(*(device.xp.empty(size, dtype) for dtype in (np.int32, np.int32, np.float64)))


def download(edges: Edges) -> Edges:
    """Copy resident edges to the host."""
    return Edges(*(part.get() for part in edges))


def joined(device: Device, batches: Sequence[Edges]) -> Edges:
    """Put batches end to end, wherever each of them lives."""
    batches = [Edges(*map(device.resident, batch)) for batch in batches if batch.size]
    if len(batches) <= 1:
        return batches[0] if batches else new_edges(device, 0)
    return Edges(*(device.xp.concatenate(parts) for parts in zip(*batches, strict=True)))


def take(device: Device, edges: Edges, index: Any) -> Edges:
    """Return the edges at an int64 index, in one launch."""
    taken = new_edges(device, len(index))
    device.launch("forest.take_edges", taken.size, edges, index, taken)
    return taken


def heaviest_first(device: Device, edges: Edges) -> Edges:
    """Sort by falling weight, keeping the order of ties."""
    return _sorted(device, edges, "forest.key_by_weight")


def ordered(device: Device, edges: Edges) -> Edges:
    """Sort into the total order."""
    return heaviest_first(device, _sorted(device, edges, "forest.key_by_ends"))


def boruvka(device: Device, edges: Edges, n_nodes: int) -> Edges:
    """Return the maximum spanning forest of edges in the total order, in that order.

    Each round at least halves the number of trees that can grow, and takes three launches.
    """
    xp = device.xp
    if edges.size > MAX_EDGES:
        raise ValueError(f"Got {edges.size:,} edges at once; the limit is {MAX_EDGES:,}.")
    parent = xp.arange(n_nodes, dtype=np.int32)
    root, best = xp.empty(n_nodes, np.int32), xp.empty(n_nodes, np.int32)
    chosen, last_round = xp.zeros(edges.size, np.bool_), xp.zeros(1, np.int32)
    for number in count(1):
        device.launch("forest.name_trees", n_nodes, parent, n_nodes, root, best)
        device.launch("forest.offer_edges", edges.size, edges, root, best)
        device.launch(
            "forest.join_trees", n_nodes, edges, best, n_nodes, number, parent, chosen, last_round
        )
        if last_round.item() != number:
            break
    return take(device, edges, xp.flatnonzero(chosen))


def _sorted(device: Device, edges: Edges, kernel: str) -> Edges:
    if edges.size <= 1:
        return edges
    keys = device.xp.empty(edges.size, np.int64)
    device.launch(kernel, edges.size, edges, keys)
    return take(device, edges, device.xp.argsort(keys))  # CuPy's sorts are always stable
