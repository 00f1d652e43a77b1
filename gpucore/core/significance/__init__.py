"""Tell clusters from noise: the test behind `min_coherence="auto"`.

A cluster stays if enough of its members are connected by pairs that each have a small p-value.
docs/internals/significance.md derives the rule. Everything here runs on the host, on values that
every back end holds to the bit.
"""

from typing import NamedTuple

import numpy as np

from gpucore.backends.interface import Correlation, Groups
from gpucore.core.significance.causes import Cause
from gpucore.core.significance.pairs import Limits, PairTest
from gpucore.core.significance.trees import best_trees, inner_edges, surviving_members
from gpucore.core.source import Source
from gpucore.core.thresholds import FALSE_ALARM_RATE, edge_tail
from gpucore.runtime.dtypes import Ids
from gpucore.types import Edges

__all__ = ["Cause", "Tested", "significant"]


class Tested(NamedTuple):
    """The groups that passed, the variables that lost their label, and why most groups failed."""

    groups: Groups
    dropped: Ids
    cause: Cause | None


def significant(source: Source, groups: Groups, forest: Edges | None, size: int) -> Tested:
    """Keep the groups that noise would not form, in their order, less members that hang on them.

    A group of any size stays if, for some s >= `size`, s members are connected by pairs with a
    p-value of at most `edge_tail` of s. `forest` saves work where it spans the groups.
    """
    assert isinstance(source.weights, Correlation)
    labels, count = groups.labels, len(groups.coherence)
    if not count:
        return Tested(groups, np.empty(0, np.int32), None)
    n_usable, sizes = len(source.usable), np.bincount(labels + 1)[1:]
    tails = np.zeros(sizes.max() + 1)
    tails[size:] = np.maximum.accumulate(edge_tail(n_usable, np.arange(size, len(tails)), size))
    # Any variable outside a group could attach itself to any member by chance.
    stray = FALSE_ALARM_RATE / (sizes * np.maximum(n_usable - sizes, 1))

    edges = inner_edges(source, groups, forest)
    trees = best_trees(source, labels, edges)
    owner = labels[trees.u]
    limits = Limits(np.minimum(stray, tails[size])[owner], tails[size], tails[sizes][owner])
    p_values, causes = PairTest(source).p_values(trees, owner, limits)
    is_kept = surviving_members(labels, trees, p_values, tails, stray)

    dropped = np.flatnonzero((labels >= 0) & ~is_kept).astype(np.int32)
    if not len(dropped):
        return Tested(groups, dropped, None)
    edges = edges.take(is_kept[edges.u] & is_kept[edges.v])
    if edges.size > trees.size - len(dropped):
        edges = source.backend.spanning_forest([edges], source.n_nodes)
    coherence = np.full(count, np.inf)
    np.minimum.at(coherence, labels[edges.u], edges.weight)
    stays = coherence < np.inf
    numbers = np.where(is_kept, (np.cumsum(stays) - 1)[labels], -1).astype(np.int32)
    failures = causes[~stays[owner] & (p_values > tails[size])]
    cause = Cause(int(np.bincount(failures).argmax())) if len(failures) else None
    return Tested(Groups(numbers, coherence[stays]), dropped, cause)
