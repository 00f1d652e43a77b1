"""The maximum spanning forest of all pairs, without the matrix of all pairs.

By the cycle property, a pair can enter the forest only if it beats the weakest edge on the path
that a known forest has between its ends. So a few random nodes meet all others first, and each
forest found bounds the next, larger round. A round keeps O(p) pairs in expectation (the sampling
argument of Karger, Klein and Tarjan, 1995); the draw affects time alone, never the result.

A floor on the weights is a bound too. Where few pairs reach it, the first rounds have nothing to
add and are skipped, often all but the last. So are they where a back end has rough weights, whose
forest is nearly the true one.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gpucore.backends.interface import NO_NODE, Similarity, Sweep
from gpucore.core.source import Source
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.progress import Advance, ignore, progress
from gpucore.runtime.unionfind import leaf_order
from gpucore.values.graphs import Edges, Graph

LIGHTEST = float(np.nextafter(0.0, 1.0))  # a floor that leaves out only weight 0

GROWTH = 6  # of the number of sampled nodes from one round to the next
SMALL_SWEEP = 256  # nodes that need no sampling
ROUND_PAIRS = 5  # for each node, that are quicker to weigh than to avoid by one more round
CLOSE = 0.02  # rough weights that err by less make sampling pointless
BUFFER_EDGES = 1 << 20  # the least that is gathered before a merge; 16 a node beyond that


def source_forest(source: Source, floor: float = 0.0) -> Edges:
    """Return the maximum spanning forest of the edges that weigh at least `floor`."""
    if isinstance(source.weights, Graph):
        edges = source.backend.subgraphs.edges(source.weights)
        return at_least(source.backend.spanning_forest([edges], source.n_nodes), floor)
    nodes = source.usable
    with progress("Spanning forest", len(nodes) ** 2 / 2) as advance:
        return stream_forest(source.weights, nodes, floor, source.seed, advance)


def stream_forest(
    similarity: Similarity, nodes: Ids, floor: float, seed: int, advance: Advance
) -> Edges:
    """Return the forest of `nodes` over weights >= `floor`. Memory is linear in their number."""
    forest, is_close = _guess(similarity, nodes, floor, seed)
    waiting = np.zeros(similarity.n_nodes, np.bool_)
    waiting[nodes] = True
    for sample in [None] if is_close else _samples(similarity, nodes, floor, seed):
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


def pair_weights(similarity: Similarity, u: Ids, v: Ids) -> Floats:
    """Return the weight of each pair."""
    return similarity.weigh(similarity.pairs(u, v))


def _guess(similarity: Similarity, nodes: Ids, floor: float, seed: int) -> tuple[Edges, bool]:
    """Return the forest that rough weights suggest, weighed exactly, and if they were close."""
    if len(nodes) < 2 or (rough := similarity.rough()) is None:
        return Edges.empty(), False
    guess = stream_forest(rough, nodes, floor, seed, ignore)
    exact = guess._replace(weight=pair_weights(similarity, guess.u, guess.v))
    kept = exact.take(np.flatnonzero(exact.weight >= max(floor, LIGHTEST)))
    is_close = np.allclose(exact.weight, guess.weight, rtol=0, atol=CLOSE)
    return similarity.backend.spanning_forest([kept], similarity.n_nodes), is_close


def _samples(similarity: Similarity, nodes: Ids, floor: float, seed: int) -> Iterator[Ids | None]:
    """Yield disjoint samples of growing size, then None for all that remain."""
    if len(nodes) > SMALL_SWEEP:
        rng, budget = np.random.default_rng(seed), ROUND_PAIRS * similarity.round_cost
        share = _share_reaching(similarity, nodes, floor, rng)
        if share * len(nodes) / 2 > budget:
            stops = [len(nodes) // GROWTH]
            while share * stops[0] > budget and stops[0] >= GROWTH:
                stops.insert(0, stops[0] // GROWTH)
            yield from filter(len, np.split(rng.choice(nodes, stops[-1], False), stops[:-1]))
    if len(nodes) > 1:
        yield None


def _share_reaching(
    similarity: Similarity, nodes: Ids, floor: float, rng: np.random.Generator
) -> float:
    """Estimate the share of all pairs that reach `floor`, reading each column about once.

    Pairs are drawn independently, so if k p of them reach the floor, the hits are binomial with a
    mean of k however those pairs are arranged. A draw of whole rows could miss a huge module.
    """
    if floor <= 0:
        return 1.0
    count = len(nodes)
    first = rng.integers(count, size=count // 2)
    second = (first + rng.integers(1, count, len(first))) % count
    return float(np.mean(pair_weights(similarity, nodes[first], nodes[second]) >= floor))


def _improve(similarity: Similarity, sweep: Sweep, advance: Advance) -> Edges:
    """Return the forest of the sweep's bars and of the pairs that beat them."""
    return reduce_batches(
        sweep.bars.take(slice(-1)),
        similarity.candidates(sweep, advance),
        max(16 * similarity.n_nodes, BUFFER_EDGES),
        lambda batches: similarity.backend.spanning_forest(batches, similarity.n_nodes),
    )
