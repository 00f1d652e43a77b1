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
from gpucore.core.significance.trees import all_edges, best_trees, inner_edges, surviving_members
from gpucore.core.source import Source
from gpucore.core.thresholds import FALSE_ALARM_RATE, edge_tail
from gpucore.runtime.dtypes import Ids
from gpucore.values.graphs import Edges

__all__ = ["Cause", "Tested", "significant"]

_MOST_RETRIED = 64  # members of a group whose every pair may be tested


class Tested(NamedTuple):
    """The groups that passed, the variables that lost their label, and why most groups failed."""

    groups: Groups
    dropped: Ids
    cause: Cause | None


def significant(
    source: Source, groups: Groups, forest: Edges | None, size: int, level: float
) -> Tested:
    """Keep the groups that noise would not form, in their order, less members that hang on them.

    A group of any size stays if, for some s >= `size`, s members are connected by pairs with a
    p-value of at most `edge_tail` of s. Only pairs that weigh `level` or more count.
    `forest` saves work where it spans the groups.
    """
    assert isinstance(source.weights, Correlation)
    labels, count = groups.labels, len(groups.coherence)
    if not count:
        return Tested(groups, np.empty(0, np.int32), None)
    n_usable, sizes = len(source.usable), np.bincount(labels + 1)[1:]
    tails = np.zeros(sizes.max() + 1)
    own = edge_tail(n_usable, np.arange(size, len(tails)), size, source.weights.measure.signed)
    tails[size:] = np.maximum.accumulate(own)
    # Any variable outside a group could attach itself to any member by chance.
    stray = FALSE_ALARM_RATE / (sizes * np.maximum(n_usable - sizes, 1))
    test, limits = (
        PairTest(source),
        Limits(np.minimum(stray, tails[size]), tails[size], tails[sizes]),
    )

    edges = inner_edges(source, groups, forest)
    trees = best_trees(source, labels, edges)
    owner = labels[trees.u]
    p_values, causes = test.p_values(trees, owner, limits.take(owner))
    is_kept = surviving_members(labels, trees, p_values, tails, stray)

    # The heaviest pairs may be the very ones that an outlier makes, so the others get their turn.
    is_hopeful = np.bincount(owner, p_values <= np.sqrt(tails[size]), count) > 0
    has_lost = np.bincount(labels[is_kept], minlength=count) < sizes
    if (is_retried := is_hopeful & has_lost & (sizes <= _MOST_RETRIED)).any():
        others = all_edges(source, labels, is_retried, level)
        edges = Edges.join([edges, others])
        others = others.take(~(is_kept[others.u] & is_kept[others.v]))
        more = test.p_values(others, labels[others.u], limits.take(labels[others.u]))[0]
        tested = Edges.join([trees, others]), np.append(p_values, more)
        is_kept = surviving_members(labels, *tested, tails, stray)

    dropped = np.flatnonzero((labels >= 0) & ~is_kept).astype(np.int32)
    if not len(dropped):
        return Tested(groups, dropped, None)
    edges = edges.take(is_kept[edges.u] & is_kept[edges.v])
    if is_retried.any() or source.has_gaps or edges.size > trees.size - len(dropped):
        edges = source.backend.spanning_forest([edges], source.n_nodes)
    coherence = np.full(count, np.inf)
    np.minimum.at(coherence, labels[edges.u], edges.weight)
    stays = coherence < np.inf
    numbers = np.where(is_kept, (np.cumsum(stays) - 1)[labels], -1).astype(np.int32)
    failures = causes[~stays[owner] & (p_values > tails[size])]
    cause = Cause(int(np.bincount(failures).argmax())) if len(failures) else None
    return Tested(Groups(numbers, coherence[stays]), dropped, cause)
