"""From weights to numbered clusters, by any method."""

import numpy as np

from gpucore.backends.interface import Clusters, Groups
from gpucore.backends.walk import Walk
from gpucore.core.forest import at_least, source_forest
from gpucore.core.greedy import greedy_groups
from gpucore.core.source import Source
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges
from gpucore.values.graphs import Edges, Graph
from gpucore.values.members import new_numbers


def find_clusters(
    source: Source, method: str, size: int, level: float, whole: bool = False
) -> tuple[Groups, Edges | None]:
    """Return the clusters, numbered by falling coherence and then by lowest member.

    Unless the source is a graph, the forest comes with them: the whole of it for "standard" or if
    `whole`, and otherwise its edges that reach `level`.
    """
    size = min(size, source.n_nodes + 1)
    if isinstance(source.weights, Graph):
        if size > source.n_nodes:
            return Groups(np.full(source.n_nodes, -1, np.int32), np.empty(0)), None
        groups = source.backend.label(source.weights, method, size, level)
        return _by_coherence(groups, source.backend.n_threads), None
    forest = source_forest(source, 0.0 if whole or method == "standard" else level)
    return forest_clusters(source, forest, method, size, level), forest


def forest_clusters(source: Source, forest: Edges, method: str, size: int, level: float) -> Groups:
    """Return the numbered clusters of dense weights, given as much of the forest as they need."""
    if method == "greedy":
        return _by_coherence(greedy_groups(source, at_least(forest, level), size, level))
    return cut_forest(forest, source.n_nodes, method, size, level)


def cut_forest(forest: Edges, n_nodes: int, method: str, size: int, level: float) -> Groups:
    """Return the numbered "standard" or "hybrid" clusters of a forest, in linear time."""
    edges = forest if method == "standard" else at_least(forest, level)
    return _by_coherence(Walk(edges, n_nodes, min(size, n_nodes + 1), greedy=False).groups(level))


def in_order(groups: Groups) -> Groups:
    """Number groups, however they were, by falling coherence and then by lowest member."""
    members, offsets = Clusters.of(groups.labels)
    return _by_coherence(groups.only(np.argsort(members[offsets[:-1]])))


def _by_coherence(groups: Groups, n_threads: int = 1) -> Groups:
    order = np.argsort(-groups.coherence, kind="stable")
    numbers, labels = new_numbers(order, len(order)), groups.labels  # which change in place
    over_ranges(_replace, len(labels), labels, numbers, n_threads=n_threads, grain=1 << 20)
    return Groups(labels, groups.coherence[order])


@jit
def _replace(start: int, stop: int, labels: Ids, numbers: Ids) -> None:
    for node in range(start, stop):
        labels[node] = numbers[labels[node]]
