"""The greedy method over all pairs, holding only O(p) of them at a time.

Once a group freezes, edges outside the spanning forest matter. So each round takes the strongest
pairs between the groups that are still free, walks them, and drops the nodes that froze.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.interface import Groups, Similarity, Sweep
from gpucore.backends.walk import Walk
from gpucore.core.forest import LIGHTEST, pair_weights, reduce_batches, with_floor
from gpucore.core.source import Source
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import Advance, ignore, progress
from gpucore.runtime.unionfind import leaf_order
from gpucore.values.graphs import Edges

PAIRS_PER_NODE = 32  # that a round aims for; it holds up to four times as many
MIN_PAIRS = 1 << 16
_SAMPLE_HITS = 32  # sampled pairs above the level that a round is given

_UNBEATABLE = Edges(np.zeros(1, np.int32), np.zeros(1, np.int32), np.array([np.inf]))


def greedy_groups(source: Source, forest: Edges, size: int, level: float) -> Groups:
    """Run Algorithm 3, given the spanning forest of the edges that weigh at least `level`."""
    assert isinstance(source.weights, Similarity)
    floor = max(level, LIGHTEST)
    state = _State(source.weights, forest, size)
    rng = np.random.default_rng(source.seed)  # affects time alone
    with progress("Greedy clusters", len(state.nodes)) as advance:
        while (n_free := len(state.nodes)) >= size:
            cut, is_crowded = state.next_level(floor, rng)
            above = np.nextafter(cut, np.inf) if is_crowded else cut
            if above > forest.weight[0] or state.walk(above).size < state.capacity:
                if is_crowded:
                    state.walk_ties(cut)
                if cut <= floor:
                    break
            advance(n_free - len(state.nodes))
    return state.groups


class _State:
    """The merges made so far, and the free nodes laid out group by group."""

    def __init__(self, similarity: Similarity, forest: Edges, size: int) -> None:
        self.similarity, self.size = similarity, size
        self.eligible = _in_large_components(forest, similarity.n_nodes, size)
        self.target = max(PAIRS_PER_NODE * int(self.eligible.sum()), MIN_PAIRS)
        self.capacity = 4 * self.target
        self.merges = Edges.empty()
        self._merge(Edges.empty())

    def next_level(self, floor: float, rng: np.random.Generator) -> tuple[float, bool]:
        """Estimate the weight that `target` pairs reach, and whether as many tie at it."""
        n_pairs = len(self.nodes) * (len(self.nodes) - 1) // 2
        if n_pairs <= self.target:
            return floor, False
        i, j = rng.integers(len(self.nodes), size=(2, _SAMPLE_HITS * n_pairs // self.target))
        group = np.append(0, np.cumsum(self.gaps))
        apart = group[i] != group[j]
        weights = pair_weights(self.similarity, self.nodes[i[apart]], self.nodes[j[apart]])
        weights = np.sort(weights[weights >= floor])
        level = weights[-_SAMPLE_HITS] if len(weights) >= _SAMPLE_HITS else floor
        return level, bool((weights == level).sum() >= _SAMPLE_HITS)

    def walk(self, level: float, rows: Ids | None = None) -> Edges:
        """Walk up to `capacity` of the strongest pairs that reach `level`, and return them."""
        bars = with_floor(_UNBEATABLE, level)
        sweep = Sweep(self.nodes, self.gaps, bars, rows, 0, len(self.nodes))
        edges = self.similarity.reduce(partial(_strongest, self.capacity), sweep, ignore)
        self._merge(edges)
        return edges

    def walk_ties(self, level: float) -> None:
        """Walk the pairs that weigh exactly `level`, once no free pair is heavier.

        Ties go by their lower node, so a few nodes at a time can meet all others. Among copies each
        such node freezes a cluster, which spares the rest of its members their turn.
        """
        lowest, n_rows = 0, 1
        while len(self.nodes) >= self.size:
            leaders = np.sort(self.nodes[self.nodes >= lowest])[:n_rows]
            if not len(leaders):
                return
            rows = np.flatnonzero((self.nodes >= lowest) & (self.nodes <= leaders[-1]))
            n_free = len(self.nodes)
            edges = self.walk(level, rows.astype(np.int32))
            lowest = leaders[-1] + 1 if edges.size < self.capacity else edges.u[-1]
            n_rows = 2 * n_rows if edges.size < n_free // 2 else max(n_rows // 2, 1)

    def _merge(self, edges: Edges) -> None:
        edges = Edges.join([self.merges, edges])
        walk = Walk(edges, self.similarity.n_nodes, self.size, greedy=True)
        self.merges, self.groups = edges.take(np.flatnonzero(walk.merged)), walk.groups(0.0)
        is_free = self.eligible & (self.groups.labels < 0)
        self.nodes, gaps = leaf_order(self.merges.u, self.merges.v, is_free)
        self.gaps = (gaps == self.merges.size).astype(np.int32)  # 1 between groups, 0 inside


def _in_large_components(forest: Edges, n_nodes: int, size: int) -> NDArray[np.bool_]:
    nodes, gaps = leaf_order(forest.u, forest.v, np.ones(n_nodes, np.bool_))
    component = np.append(0, np.cumsum(gaps == forest.size))
    is_large = np.empty(n_nodes, np.bool_)
    is_large[nodes] = np.bincount(component)[component] >= size
    return is_large


def _strongest(count: int, similarity: Similarity, sweep: Sweep, advance: Advance) -> Edges:
    return reduce_batches(
        Edges.empty(),
        similarity.candidates(sweep, advance),
        count,
        lambda batches: similarity.backend.strongest(batches, count),
    )
