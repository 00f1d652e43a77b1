"""Edges in the total order, and their maximum spanning forest. Results are resident."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.data.inputs.edges import MAX_EDGES
from gpucore.exceptions import ParameterError
from gpucore.values.graphs import Edges

_NO_OFFER = 2**31 - 1
_ROUNDS = 5  # before the first wait for the device; a round that follows the last does nothing


def new_edges(device: Device, size: int) -> Edges:
    """Allocate room for edges."""
    return Edges(*(device.xp.empty(size, dtype) for dtype in (np.int32, np.int32, np.float64)))


def download(device: Device, edges: Edges) -> Edges:
    """Copy resident edges to the host."""
    return Edges(*device.fetch(*edges))


def joined(device: Device, batches: Sequence[Edges]) -> Edges:
    """Put batches end to end, wherever each of them lives."""
    batches = [Edges(*map(device.resident, batch)) for batch in batches if batch.size]
    if len(batches) <= 1:
        return batches[0] if batches else new_edges(device, 0)
    return Edges(*(device.xp.concatenate(parts) for parts in zip(*batches, strict=True)))


def take(device: Device, edges: Edges, index: Any) -> Edges:
    """Return a copy of the edges at an int64 index, in one launch."""
    taken = new_edges(device, len(index))
    device.launch("forest.take_edges", taken.size, edges, index, taken)
    return taken


def heaviest_first(device: Device, edges: Edges, count: int | None = None) -> Edges:
    """Return a copy of the `count` heaviest edges, by falling weight; ties keep their order."""
    return take(device, edges, _sort(device, edges, "forest.key_by_weight")[1][:count])


def ordered(device: Device, edges: Edges, count: int | None = None) -> Edges:
    """Return the first `count` edges in the total order."""
    by_ends = take(device, edges, _sort(device, edges, "forest.key_by_ends")[1])
    return heaviest_first(device, by_ends, count)


def without_repeats(device: Device, edges: Edges) -> Edges:
    """Keep the first of the edges between any two nodes."""
    keys, order = _sort(device, edges, "forest.key_by_ends")
    is_first = device.xp.empty(edges.size, np.bool_)
    device.launch("forest.mark_firsts", edges.size, keys, order, edges.size, is_first)
    return take(device, edges, device.xp.flatnonzero(is_first))


def boruvka(device: Device, edges: Edges, n_nodes: int) -> Edges:
    """Return the forest that prefers earlier edges to later ones, in their order.

    Each round at least halves the number of trees that can grow, and takes two launches.
    """
    xp = device.xp
    if edges.size > MAX_EDGES:
        raise ParameterError(f"Got {edges.size:,} edges at once; the limit is {MAX_EDGES:,}.")
    parent, best = xp.arange(n_nodes, dtype=np.int32), xp.full(n_nodes, _NO_OFFER, np.int32)
    chosen, last_round = xp.zeros(edges.size, np.bool_), xp.zeros(1, np.int32)
    for number in count(1):
        device.launch("forest.offer_edges", edges.size, edges, number, last_round, parent, best)
        device.launch(
            "forest.join_trees", n_nodes, edges, best, n_nodes, number, parent, chosen, last_round
        )
        if number >= _ROUNDS and (number - _ROUNDS) % 2 == 0 and last_round.item() != number:
            break
    return take(device, edges, xp.flatnonzero(chosen))


def _sort(device: Device, edges: Edges, kernel: str) -> tuple[Any, Any]:
    """Return the edges' keys, and their order. CuPy's sorts are always stable."""
    keys = device.xp.empty(edges.size, np.int64)
    device.launch(kernel, edges.size, edges, keys)
    return keys, device.xp.argsort(keys) if edges.size else keys
