"""Tell clusters from noise: the test behind `min_coherence="auto"`.

A cluster stays if enough of its members are connected by pairs that each have a small p-value.
docs/internals/significance.md derives the rule. Everything here runs on the host, on values that
every back end holds to the bit.
"""

from typing import NamedTuple

import numpy as np

from gpucore.backends.interface import Groups
from gpucore.core.significance.rows import Cause
from gpucore.core.significance.stages import StagedTest
from gpucore.core.significance.trees import pairs_with_anchors, spanning_trees, surviving_members
from gpucore.core.source import Source
from gpucore.core.thresholds import FALSE_ALARM_RATE, edge_tail
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.threads import serial_blas
from gpucore.values.graphs import Edges
from gpucore.values.members import cluster_sizes

__all__ = ["Cause", "Tested", "significant"]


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
    labels = groups.labels
    if not len(groups.coherence):
        return Tested(groups, np.empty(0, np.int32), None)
    sizes = cluster_sizes(labels)
    limits = _limits_by_size(source, size, sizes.max())
    # Any variable outside a group could attach itself to any member by chance.
    stray = FALSE_ALARM_RATE / (sizes * np.maximum(len(source.usable) - sizes, 1))
    trees = spanning_trees(source, labels, forest, level)

    with serial_blas():  # the same sums with any number of threads
        test = StagedTest(source, labels, np.minimum(stray, limits[size]), limits[sizes])
        p_values, causes = test.p_values(trees)
        is_kept = surviving_members(labels, trees, p_values, limits, stray)

        # The heaviest pairs may be the very ones that an outlier or a gap makes, so others get
        # their turn, unless no pair of the group came halfway to passing.
        has_hope = np.isin(labels, labels[trees.u[p_values <= np.sqrt(limits[size])]])
        others = pairs_with_anchors(source, labels, trees, p_values, has_hope & ~is_kept, level)
        if others.size:
            both = np.append(p_values, test.p_values(others)[0])
            is_kept = surviving_members(labels, Edges.join([trees, others]), both, limits, stray)

    dropped = np.flatnonzero((labels >= 0) & ~is_kept).astype(np.int32)
    if not len(dropped):
        return Tested(groups, dropped, None)
    is_lost = ~np.isin(labels[trees.u], labels[is_kept]) & (p_values > limits[size])
    cause = Cause(int(np.bincount(causes[is_lost]).argmax())) if is_lost.any() else None
    return Tested(_remaining(source, labels, is_kept, trees, level), dropped, cause)


def _limits_by_size(source: Source, smallest: int, largest: int) -> Floats:
    """Return the p-value at which each number of connected members passes; 0 for too few."""
    sizes = np.arange(smallest, largest + 1)
    tails = edge_tail(len(source.usable), sizes, smallest, source.correlation.measure.signed)
    return np.append(np.zeros(smallest), np.maximum.accumulate(tails))


def _remaining(source: Source, labels: Ids, is_kept: Flags, trees: Edges, level: float) -> Groups:
    """Number the groups that still have members, and find the coherence of those members."""
    numbers = np.full(len(labels), -1, np.int32)
    numbers[is_kept] = np.unique(labels[is_kept], return_inverse=True)[1]
    trees = spanning_trees(source, numbers, trees, level)
    coherence = np.full(numbers.max() + 1, np.inf)
    np.minimum.at(coherence, numbers[trees.u], trees.weight)
    return Groups(numbers, coherence)
