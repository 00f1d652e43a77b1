"""The maximum spanning forest of all pairs, without the matrix of all pairs.

By the cycle property, a pair can enter the forest only if it beats the weakest edge on the path
that a known forest has between its ends. So a few random nodes meet all others first, and each
forest found bounds the next, larger round. A round keeps O(p) pairs in expectation (the sampling
argument of Karger, Klein and Tarjan, 1995); the draw affects time alone, never the result.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gpucore.backends.interface import NO_NODE, Similarity, Sweep
from gpucore.core.source import Source
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import Advance, progress
from gpucore.runtime.unionfind import leaf_order
from gpucore.types import Edges, Graph

LIGHTEST = float(np.nextafter(0.0, 1.0))  # a floor that leaves out only weight 0

GROWTH = 6  # of the number of sampled nodes from one round to the next
SMALL_SWEEP = 256  # nodes that need no sampling
BUFFER_EDGES = 1 << 20  # the least that is gathered before a merge; 16 a node beyond that


def source_forest(source: Source, floor: float = 0.0) -> Edges:
    """Return the maximum spanning forest of the edges that weigh at least `floor`."""
    if isinstance(source.weights, Graph):
        forest = source.backend.spanning_forest([source.weights.edges], source.n_nodes)
        return at_least(forest, floor)
    nodes = source.usable
    with progress("Spanning forest", len(nodes) ** 2 / 2) as advance:
        return stream_forest(source.weights, nodes, floor, source.seed, advance)


def stream_forest(
    similarity: Similarity, nodes: Ids, floor: float, seed: int, advance: Advance
) -> Edges:
    """Return the forest of `nodes` over weights >= `floor`. Memory is linear in their number."""
    forest = Edges.empty()
    waiting = np.zeros(similarity.n_nodes, np.bool_)
    waiting[nodes] = True
    for sample in _samples(nodes, seed):
        order, gaps = leaf_order(forest.u, forest.v, waiting)
        rows = None
        if sample is not None:
            waiting[sample] = False
            rows = np.flatnonzero(~waiting[order]).astype(np.int32)
        sweep = Sweep(order, gaps, with_floor(forest, floor), rows, 0, len(order))
        forest = similarity.reduce(_improve, sweep, advance)
    return forest


def with_floor(edges: Edges, floor: float) -> Edges:
    """Append the bar that every edge of weight >= `floor` beats."""
    end = np.array([NO_NODE], np.int32)
    return Edges.join([edges, Edges(end, end, np.array([max(floor, LIGHTEST)]))])


def at_least(edges: Edges, floor: float) -> Edges:
    """Return the leading edges of weight >= `floor`, of edges in the total order."""
    return edges.take(slice(np.count_nonzero(edges.weight >= floor)))


def reduce_batches(
    kept: Edges, batches: Iterator[Edges], limit: int, reduce: Callable[[list[Edges]], Edges]
) -> Edges:
    """Fold batches into `kept` whenever `limit` edges have gathered, and at the end."""
    pending, count = [], 0
    for batch in batches:
        pending.append(batch)
        count += batch.size
        if count >= limit:
            kept, pending, count = reduce([kept, *pending]), [], 0
    return reduce([kept, *pending]) if count else kept


def _samples(nodes: Ids, seed: int) -> Iterator[Ids | None]:
    """Yield disjoint samples of growing size, then None for all that remain."""
    if len(nodes) > SMALL_SWEEP:
        drawn = np.random.default_rng(seed).choice(nodes, len(nodes) // GROWTH, replace=False)
        stops = [len(drawn)]
        while stops[0] >= GROWTH:
            stops.insert(0, stops[0] // GROWTH)
        yield from filter(len, np.split(drawn, stops[:-1]))
    if len(nodes) > 1:
        yield None


def _improve(similarity: Similarity, sweep: Sweep, advance: Advance) -> Edges:
    """Return the forest of the sweep's bars and of the pairs that beat them."""
    return reduce_batches(
        sweep.bars.take(slice(-1)),
        similarity.candidates(sweep, advance),
        max(16 * similarity.n_nodes, BUFFER_EDGES),
        lambda batches: similarity.backend.spanning_forest(batches, similarity.n_nodes),
    )
