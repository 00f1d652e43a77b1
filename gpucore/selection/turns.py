"""Let columns take turns: each is kept unless a kept one can stand in for it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpucore.backends.interface import Correlation, Sweep
from gpucore.core.forest import with_floor
from gpucore.data.inputs.arrays import to_host
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import ignore, progress
from gpucore.selection.influence import holds
from gpucore.values.graphs import Edges

BATCH = 512  # columns that are decided among themselves before the kept ones meet the rest


def stand_ins(weights: Correlation, order: Ids, level: float) -> Ids:
    """Keep each node of `order` unless an earlier kept one reaches `level`; return who stands in.

    Only kept nodes meet the nodes beyond their batch, and a dropped node meets no more, so the
    p² similar pairs among copies are never listed.
    """
    stand_in = np.arange(weights.n_nodes, dtype=np.int32)
    waiting = order
    with progress("Selecting", len(order)) as advance:
        while len(waiting):
            size = min(BATCH, len(waiting))
            first = np.arange(len(waiting))  # the position of each node's stand-in
            first[:size] = _among(weights, waiting[:size], level)
            if len(waiting) > size:
                kept = np.flatnonzero(first[:size] == np.arange(size)).astype(np.int32)
                for earlier, later in _similar_pairs(weights, waiting, kept, size, level):
                    is_firm = holds(weights, waiting[earlier], waiting[later], level)
                    np.minimum.at(first, later[is_firm], earlier[is_firm])
            stand_in[waiting] = waiting[first]
            n_waiting, waiting = len(waiting), waiting[first >= size]
            advance(n_waiting - len(waiting))
    return stand_in


def _among(weights: Correlation, nodes: Ids, level: float) -> Any:
    """Return the position of each node's stand-in."""
    is_similar = np.zeros((len(nodes), len(nodes)), np.bool_)
    for earlier, later in _similar_pairs(weights, nodes, None, 0, level):
        is_similar[earlier, later] = True
    first, is_crowded = np.arange(len(nodes)), np.count_nonzero(is_similar) > 16 * len(nodes)
    if not is_crowded:  # one call for all pairs costs less than one for each node that is kept
        earlier, later = is_similar.nonzero()
        is_similar[earlier, later] = holds(weights, nodes[earlier], nodes[later], level)
    for i in np.flatnonzero(is_similar.any(axis=1)):
        later = np.flatnonzero(is_similar[i] & (first > i))
        if first[i] == i and len(later):
            if is_crowded:
                later = later[holds(weights, nodes[[i] * len(later)], nodes[later], level)]
            first[later] = i
    return first


def _similar_pairs(
    weights: Correlation, nodes: Ids, rows: Ids | None, start: int, level: float
) -> Iterator[tuple[Any, Any]]:
    """Yield the lower and higher positions in `nodes` of a sweep's pairs that reach `level`."""
    if len(nodes) < 2:
        return
    position = np.empty(weights.n_nodes, np.intp)
    position[nodes] = np.arange(len(nodes))
    gaps, bars = np.zeros(len(nodes) - 1, np.int32), with_floor(Edges.empty(), level)
    for edges in weights.candidates(Sweep(nodes, gaps, bars, rows, start, len(nodes)), ignore):
        i, j = position[to_host(edges.u)], position[to_host(edges.v)]
        yield np.minimum(i, j), np.maximum(i, j)
