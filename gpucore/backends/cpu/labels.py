"""The forest and the clusters of a sparse graph on the CPU.

One walk over a large graph waits on memory, and on one thread. But where ids follow position, as on
roads, most merges can be made beforehand in a tile of consecutive nodes, which fits a cache. A tile
takes its edges in the total order. It leaves an edge to the walk if that leads out of the tile or
would make a group of τ nodes, and from then on every edge that meets either end's group. So the
groups that it does merge are those that the walk would have at that edge, under every method.
"""

import numpy as np

from gpucore.backends.cpu.sorting import sort_edges
from gpucore.backends.interface import Groups
from gpucore.backends.walk import Walk
from gpucore.runtime.dtypes import Flags, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.threads import stream
from gpucore.runtime.unionfind import find, unite
from gpucore.values.graphs import Edges, Graph

TILE_BITS = 18
MOST_LEFT = 0.4  # of a tile's edges; beyond that, sorting them twice costs more than it saves


def kruskal(edges: Edges, n_nodes: int) -> Edges:
    """Return the maximum spanning forest of edges that come in the total order."""
    return edges.take(np.flatnonzero(Walk(edges, n_nodes, n_nodes + 1, False).merged))


def label_graph(graph: Graph, method: str, size: int, level: float, n_threads: int) -> Groups:
    """Do the work of `Backend.label`."""
    floor, sets = 0.0 if method == "standard" else level, np.full(graph.n_nodes, -1, np.int32)
    edges = sort_edges(_contract(graph, size, floor, sets, n_threads), n_threads, floor)
    return Walk(edges, graph.n_nodes, size, method == "greedy", sets).groups(level)


def _contract(graph: Graph, size: int, floor: float, sets: Ids, n_threads: int) -> list[Edges]:
    """Merge in `sets` what tiles can, if that pays, and return the edges that are left."""
    count, sample = (graph.n_nodes - 1 >> TILE_BITS) + 1, graph.edges.take(slice(0, None, 251))
    if count < 4 or _leaves_tile(sample).sum() >= MOST_LEFT / 4 * sample.size:
        return [graph.edges]
    crossing = graph.edges.take(np.flatnonzero(_leaves_tile(graph.edges)))
    crossing = crossing.take(np.argsort(crossing.v >> TILE_BITS, kind="stable"))
    starts = np.arange(count + 1, dtype=np.int32) << TILE_BITS
    outgoing, incoming = np.searchsorted(graph.u, starts), np.searchsorted(crossing.v, starts)

    def contract(tile: int) -> tuple[Edges, int]:
        own = graph.edges.take(slice(*outgoing[tile : tile + 2]))
        edges = sort_edges([crossing.take(slice(*incoming[tile : tile + 2])), own], 1, floor)
        is_left, is_held = np.zeros(edges.size, np.bool_), np.zeros(1 << TILE_BITS, np.bool_)
        _merge(edges.u, edges.v, starts[tile], size, sets, is_held, is_left)
        return edges.take(np.flatnonzero(is_left)), edges.size

    middle = count // 2
    left, n_edges = contract(middle)
    if left.size > MOST_LEFT * n_edges:
        sets[starts[middle] : starts[middle + 1]] = -1
        return [graph.edges]
    others = (tile for tile in range(count) if tile != middle)
    return [left, *(edges for edges, _ in stream(contract, others, n_threads))]


def _leaves_tile(edges: Edges) -> Flags:
    return edges.u ^ edges.v >= 1 << TILE_BITS


@lean
def _merge(
    u: Ids, v: Ids, first: int, size: int, sets: Ids, is_held: Flags, is_left: Flags
) -> None:
    """Walk one tile's edges. One that comes in from an earlier tile is left by that tile."""
    stop = first + len(is_held)
    for edge in range(len(u)):
        if u[edge] < first or v[edge] >= stop:
            is_left[edge] = u[edge] >= first
            is_held[find(sets, u[edge] if is_left[edge] else v[edge]) - first] = True
            continue
        a, b = find(sets, u[edge]), find(sets, v[edge])
        if a == b:
            continue
        if is_held[a - first] or is_held[b - first] or sets[a] + sets[b] <= -size:
            is_held[a - first] = is_held[b - first] = is_left[edge] = True
        else:
            unite(sets, a, b)
