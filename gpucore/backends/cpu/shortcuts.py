"""Quick searches of a road-like cluster, after its nodes of low degree have been contracted.

To contract a node is to remove it, and to join each two of its neighbours by a shortcut as long as
the path through it. That changes no distance among the rest. Dead ends vanish, chains become single
edges, and after some rounds only a small core is left. The contracted node keeps the arcs that it
then had, which all lead up, to nodes that outlasted it.

Any shortest path can go up, cross the core and come down. So a search needs a queue only for the
first two parts, and one sweep down all the arcs gives the other distances (PHAST; Delling and
others, 2011). A path's lengths are then added in another order, so its last bits may differ.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.cpu.search import BucketSearch
from gpucore.backends.interface import ClusterGraph
from gpucore.runtime.dtypes import Flags, Floats, Ids, Offsets
from gpucore.runtime.jit import jit, lean

_MOST_DEGREE = 12  # a node of degree d makes up to d(d - 1) / 2 shortcuts
_HUB_DEGREE = 64  # to try every path through a node of higher degree would take too long
_LEAST_GAIN = 1 / 32  # a round that shrinks the graph by less costs more than it saves

# Unsigned indices spare Numba its test for negative ones.
_Starts = NDArray[np.uint64]
_Nodes = NDArray[np.uint32]


class ShortcutSearch:
    """Searches one cluster, whose nodes it numbers in the order of their contraction.

    Attributes
    ----------
    order : array of int32
        The former number of each node. Those of the core come last.
    """

    def __init__(self, indptr: Offsets, neighbours: Ids, lengths: Floats) -> None:
        *levels, core = _levels(indptr, neighbours, lengths)
        self.order, degrees, heads, lengths = map(np.concatenate, zip(*levels, core, strict=True))
        n_nodes, n_contracted = len(self.order), len(self.order) - len(core.names)
        numbers = np.empty(n_nodes, np.int32)
        numbers[self.order] = np.arange(n_nodes, dtype=np.int32)
        starts = np.append(0, np.cumsum(degrees))
        graph = ClusterGraph(np.array([0, n_nodes]), starts, numbers[heads], lengths)
        self._up_and_across = BucketSearch(graph, 1)
        tails = np.repeat(np.arange(n_contracted, dtype=np.uint32), degrees[:n_contracted])
        self._arcs = tails, graph.neighbours.view(np.uint32), lengths

    def __call__(self, source: int) -> Floats:
        """Return each node's distance from the source, in an array that the next call reuses."""
        distances = self._up_and_across(np.array([source], np.int32))
        _sweep_down(*self._arcs, distances)
        return distances


class _Level(NamedTuple):
    """Some nodes and their arcs. Names and heads are numbers in the whole cluster."""

    names: Ids
    degrees: Offsets
    heads: Ids
    lengths: Floats


def _levels(indptr: Offsets, neighbours: Ids, lengths: Floats) -> Iterator[_Level]:
    """Yield the nodes that each round contracts, and then the core."""
    names = np.arange(len(indptr) - 1, dtype=np.int32)
    graph = indptr.view(np.uint64), neighbours.view(np.uint32), lengths
    size = len(names) + len(lengths)
    while len(names) > 1:
        # Nodes of more than the mean degree wait, since theirs may fall in later rounds.
        degree = min(max(len(graph[2]) // len(names), 2), _MOST_DEGREE)
        is_contracted = _independent_set(*graph[:2], degree)
        smaller = _contract(*graph, is_contracted)
        if degree > 3:  # before that, there are few triangles
            smaller = _without_detours(*smaller)
        last_size, size = size, len(smaller[0]) - 1 + len(smaller[2])
        if size > (1 - _LEAST_GAIN) * last_size:
            break
        yield _Level(*_rows(*graph, names, np.flatnonzero(is_contracted)))
        graph, names = smaller, names[np.flatnonzero(~is_contracted)]
    yield _Level(*_rows(*graph, names, np.arange(len(names))))


@jit
def _independent_set(indptr: _Starts, neighbours: _Nodes, most_degree: int) -> Flags:
    """Choose nodes of at most this degree, no two of them neighbours."""
    is_chosen = np.zeros(len(indptr) - 1, np.bool_)
    is_blocked = np.zeros(len(indptr) - 1, np.bool_)
    for node in range(len(is_chosen)):
        if not is_blocked[node] and indptr[node + 1] - indptr[node] <= most_degree:
            is_chosen[node] = True
            for edge in range(indptr[node], indptr[node + 1]):
                is_blocked[neighbours[edge]] = True
    return is_chosen


@jit
def _rows(
    indptr: _Starts, neighbours: _Nodes, lengths: Floats, names: Ids, nodes: Offsets
) -> tuple[Ids, Offsets, Ids, Floats]:
    """Return the fields of the `_Level` of these nodes."""
    own_names, degrees = np.empty(len(nodes), np.int32), np.empty(len(nodes), np.int64)
    heads, own_lengths = np.empty(len(lengths), np.int32), np.empty(len(lengths))
    count = 0
    for k, node in enumerate(nodes):
        own_names[k], degrees[k] = names[node], indptr[node + 1] - indptr[node]
        for edge in range(indptr[node], indptr[node + 1]):
            heads[count], own_lengths[count] = names[neighbours[edge]], lengths[edge]
            count += 1
    return own_names, degrees, heads[:count], own_lengths[:count]


@jit
def _contract(
    indptr: _Starts, neighbours: _Nodes, lengths: Floats, is_contracted: Flags
) -> tuple[_Starts, _Nodes, Floats]:
    """Return the graph of the other nodes, numbered from 0. Of parallel arcs the shortest stays."""
    numbers = np.empty(len(is_contracted), np.uint32)
    n_kept, room = 0, np.int64(len(lengths))
    for node in range(len(is_contracted)):
        degree = np.int64(indptr[node + 1] - indptr[node])
        numbers[node] = n_kept
        n_kept += not is_contracted[node]
        room += degree * degree if is_contracted[node] else 0
    starts = np.zeros(n_kept + 1, np.uint64)
    heads, new_lengths = np.empty(room, np.uint32), np.empty(room)
    slots = np.zeros(n_kept, np.int64)  # one past the latest arc that leads to each node
    count = 0
    for node in range(len(is_contracted)):
        if is_contracted[node]:
            continue
        own, first = numbers[node], count
        for edge in range(indptr[node], indptr[node + 1]):
            other = neighbours[edge]
            if is_contracted[other]:  # go on along each of its arcs
                start, stop, before = indptr[other], indptr[other + 1], lengths[edge]
            else:
                start, stop, before = edge, edge + np.uint64(1), 0.0
            for last_edge in range(start, stop):
                head, length = numbers[neighbours[last_edge]], before + lengths[last_edge]
                if slots[head] > first:
                    new_lengths[slots[head] - 1] = min(new_lengths[slots[head] - 1], length)
                elif head != own:
                    heads[count], new_lengths[count] = head, length
                    count += 1
                    slots[head] = count
        starts[own + 1] = count
    return starts, heads[:count], new_lengths[:count]


@jit
def _without_detours(
    indptr: _Starts, neighbours: _Nodes, lengths: Floats
) -> tuple[_Starts, _Nodes, Floats]:
    """Drop each arc that is longer than a path of two others, since no shortest path takes it."""
    starts = np.zeros(len(indptr), np.uint64)
    heads, new_lengths = np.empty(len(lengths), np.uint32), np.empty(len(lengths))
    by_two = np.zeros(len(indptr) - 1)  # from the present node; meant only for its neighbours
    count = 0
    for node in range(len(indptr) - 1):
        edges = range(indptr[node], indptr[node + 1])
        for edge in edges:
            by_two[neighbours[edge]] = np.inf
        for edge in edges:
            start, stop = indptr[neighbours[edge]], indptr[neighbours[edge] + 1]
            if stop - start > _HUB_DEGREE:
                continue
            for second in range(start, stop):
                end = neighbours[second]
                by_two[end] = min(by_two[end], lengths[edge] + lengths[second])
        for edge in edges:
            heads[count], new_lengths[count] = neighbours[edge], lengths[edge]
            count += lengths[edge] <= by_two[neighbours[edge]]
        starts[node + 1] = count
    return starts, heads[:count], new_lengths[:count]


@lean
def _sweep_down(tails: _Nodes, heads: _Nodes, lengths: Floats, distances: Floats) -> None:
    """An arc's head has a higher number than its tail, so its distance is final by then."""
    for arc in range(len(tails) - 1, -1, -1):
        at = np.uint64(arc)
        through_head = distances[heads[at]] + lengths[at]
        distances[tails[at]] = min(distances[tails[at]], through_head)
