"""Let nodes take turns: each is kept unless one kept before it is similar enough.

Where similar pairs are few, one sweep lists them all. Where they are many, as among copies, the
earlier half of the nodes is settled first. Only the nodes that it keeps meet the later half, and
its dropped nodes meet no dropped one, so neither time nor memory grows with a group's pairs.
"""

from typing import NamedTuple

import numpy as np

from gpucore.backends.interface import ColumnCorrelation
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.progress import Advance, ignore, progress
from gpucore.selection.influence import collapses
from gpucore.selection.pairs import Pairs, estimated_count, pairs_among, pairs_between

# Similar pairs that are listed at once, for each node. This bounds the memory.
PAIRS_PER_NODE = 16
# Or as many as have this number of samples in all: they are weighed in the time of a few sweeps.
LISTED_SAMPLES = 1 << 23
_PAIR_SAMPLES = 256  # what a listed pair costs besides its own samples


class Nearest(NamedTuple):
    """For each node, the most similar one that it was offered. The earlier turn wins a tie."""

    turn: Ids
    node: Ids  # itself, until it is offered another
    weight: Floats  # NaN until then

    @classmethod
    def start(cls, order: Ids, n_nodes: int) -> "Nearest":
        turn = np.zeros(n_nodes, np.int32)
        turn[order] = np.arange(len(order))
        return cls(turn, np.arange(n_nodes, dtype=np.int32), np.full(n_nodes, np.nan))

    def offer(self, pairs: Pairs) -> None:
        """Offer each pair's first node to its second."""
        _offer(*pairs, *self)


def stand_ins(
    weights: ColumnCorrelation, order: Ids, level: float, robust: bool = False
) -> Nearest:
    """Keep each node of `order` unless it reaches `level` with one that was kept before it.

    A dropped node's stand-in is the most similar of all kept nodes, whenever their turn was. A
    kept node, and one that is not in `order`, stands for itself. If `robust`, a pair whose
    similarity collapses without one sample does not count.
    """
    with progress("Comparing", len(order) ** 2 / 2) as advance:
        turns = _Turns(weights, level, robust, Nearest.start(order, weights.n_nodes), advance)
        turns.settle(order)
    return turns.nearest


def nearest_earlier(weights: ColumnCorrelation, order: Ids, level: float) -> Pairs:
    """Pair each node of `order` with the most similar one before it, if that reaches `level`."""
    nearest = Nearest.start(order, weights.n_nodes)
    for batch in pairs_among(weights, order, level, ignore):
        nearest.offer(batch)
    later = order[nearest.node[order] != order]
    return Pairs(nearest.node[later], later, nearest.weight[later])


class _Turns:
    """The state of `stand_ins`. A node is dropped once it has been offered a kept one."""

    def __init__(
        self,
        weights: ColumnCorrelation,
        level: float,
        robust: bool,
        nearest: Nearest,
        advance: Advance,
    ) -> None:
        self._weights, self._level, self._robust = weights, level, robust
        self.nearest, self._advance = nearest, advance

    def settle(self, nodes: Ids) -> None:
        """Decide which of the nodes are kept, and offer those to all the others."""
        if self._has_few_pairs(nodes):
            self._settle_from_list(nodes)
            return
        earlier, later = np.array_split(nodes, 2)
        self.settle(earlier)
        self._meet(earlier[self._stays(earlier)], later)
        waiting, dropped = later[self._stays(later)], nodes[~self._stays(nodes)]
        self.settle(waiting)
        self._meet(waiting[self._stays(waiting)], dropped)

    def _stays(self, nodes: Ids) -> Flags:
        return self.nearest.node[nodes] == nodes

    def _has_few_pairs(self, nodes: Ids) -> bool:
        weights = self._weights
        cheap = weights.round_cost * LISTED_SAMPLES / (weights.columns.n_samples + _PAIR_SAMPLES)
        limit = max(PAIRS_PER_NODE * len(nodes), cheap)
        if len(nodes) * (len(nodes) - 1) / 2 <= limit:
            return True
        return estimated_count(weights, nodes, nodes, self._level) / 2 <= limit

    def _settle_from_list(self, nodes: Ids) -> None:
        batches = pairs_among(self._weights, nodes, self._level, self._advance)
        pairs = Pairs.join([self._counted(batch) for batch in batches])
        pairs = pairs.take(np.argsort(self.nearest.turn[pairs.first]))
        is_dropped = np.zeros(self._weights.n_nodes, np.bool_)
        _drop_in_turn(pairs.first, pairs.second, is_dropped)
        turned = Pairs(pairs.second, pairs.first, pairs.weight)
        for offers in (pairs, turned):
            self.nearest.offer(offers.take(~is_dropped[offers.first]))

    def _meet(self, kept: Ids, others: Ids) -> None:
        for batch in pairs_between(self._weights, kept, others, self._level, self._advance):
            self.nearest.offer(self._counted(batch))

    def _counted(self, pairs: Pairs) -> Pairs:
        if not self._robust:
            return pairs
        return pairs.take(~collapses(self._weights, pairs, self._level))


@lean
def _drop_in_turn(earlier: Ids, later: Ids, is_dropped: Flags) -> None:
    """The pairs come by the turn of their earlier node, which is therefore already decided."""
    for k in range(len(earlier)):
        if not is_dropped[earlier[k]]:
            is_dropped[later[k]] = True


@lean
def _offer(
    offered: Ids, takers: Ids, weight: Floats, turn: Ids, nearest: Ids, highest: Floats
) -> None:
    for k in range(len(offered)):
        node, taker = offered[k], takers[k]
        is_first = nearest[taker] == taker
        wins_tie = weight[k] == highest[taker] and turn[node] < turn[nearest[taker]]
        if is_first or weight[k] > highest[taker] or wins_tie:
            nearest[taker], highest[taker] = node, weight[k]
