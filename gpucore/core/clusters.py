"""From weights to numbered clusters, by any method."""

from typing import Any

import numpy as np

from gpucore.backends.interface import Clusters, Groups
from gpucore.backends.walk import Walk
from gpucore.core.forest import at_least, source_forest
from gpucore.core.greedy import greedy_groups
from gpucore.core.source import Source
from gpucore.runtime.dtypes import Ids, Offsets
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import over_ranges
from gpucore.values.graphs import Edges, Graph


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
    members, offsets = list_members(groups)
    order = np.argsort(members[offsets[:-1]])
    return _by_coherence(only(groups, order))


def only(groups: Groups, kept: Any) -> Groups:
    """Number the `kept` groups in the order given, and drop the others."""
    return Groups(new_numbers(kept, len(groups.coherence))[groups.labels], groups.coherence[kept])


def new_numbers(kept: Any, count: int) -> Ids:
    """Return the table that numbers the `kept` ones of `count` labels; others and -1 read -1."""
    numbers = np.full(count + 1, -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers


def list_members(groups: Groups) -> Clusters:
    """Group the clustered nodes by label."""
    offsets = np.zeros(len(groups.coherence) + 1, np.int64)
    _count_members(groups.labels, offsets)
    np.cumsum(offsets, out=offsets)
    members = np.empty(offsets[-1], np.int32)
    _fill_members(groups.labels, offsets.copy(), members)
    return Clusters(members, offsets)


def _by_coherence(groups: Groups, n_threads: int = 1) -> Groups:
    order = np.argsort(-groups.coherence, kind="stable")
    numbers, labels = new_numbers(order, len(order)), groups.labels  # which change in place
    over_ranges(_replace, len(labels), labels, numbers, n_threads=n_threads, grain=1 << 20)
    return Groups(labels, groups.coherence[order])


@jit
def _replace(start: int, stop: int, labels: Ids, numbers: Ids) -> None:
    for node in range(start, stop):
        labels[node] = numbers[labels[node]]


@jit
def _count_members(labels: Ids, counts: Offsets) -> None:
    for label in labels:
        if label >= 0:
            counts[label + 1] += 1


@jit
def _fill_members(labels: Ids, cursors: Offsets, members: Ids) -> None:
    for node, label in enumerate(labels):
        if label >= 0:
            members[cursors[label]] = node
            cursors[label] += 1
