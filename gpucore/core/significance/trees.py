"""Choose the pairs to test in each group, and read the verdict off their p-values."""

import numpy as np

from gpucore.core.forest import pair_weights, stream_forest
from gpucore.core.source import Source
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.progress import ignore
from gpucore.runtime.unionfind import find, singletons, unite
from gpucore.values.graphs import Edges
from gpucore.values.members import Clusters, cluster_sizes, only

_SMALL = 64  # members; weighing all their pairs is quicker than a search for the forest
_ANCHORS = 16  # of a group; more would cost time, and hardly save another member


def spanning_trees(source: Source, labels: Ids, forest: Edges | None, level: float) -> Edges:
    """Return each group's maximum spanning tree, group by group. It reaches `level`."""
    forest = forest or Edges.empty()
    inside = forest.take((labels[forest.u] == labels[forest.v]) & (labels[forest.u] >= 0))
    sizes = cluster_sizes(labels)
    n_edges = np.bincount(labels[inside.u], minlength=len(sizes))
    if len(unspanned := np.flatnonzero(n_edges < sizes - 1)):
        found, pairs = [inside], []
        for members in Clusters.of(only(labels, unspanned)).lists():
            if len(members) <= _SMALL:
                pairs.append(members[np.array(np.triu_indices(len(members), 1))])
            else:
                found.append(stream_forest(source.correlation, members, level, source.seed, ignore))
        found.append(_weighed(source, pairs, level))
        inside = source.backend.spanning_forest(found, source.n_nodes)
    return inside.take(np.argsort(labels[inside.u], kind="stable"))


def pairs_with_anchors(
    source: Source, labels: Ids, trees: Edges, p_values: Floats, is_retried: Flags, level: float
) -> Edges:
    """Pair each marked variable with the members of its group that have the best p-values."""
    best, weight = np.ones(len(labels)), np.zeros(len(labels))
    for end in (trees.u, trees.v):
        np.minimum.at(best, end, p_values)
        np.add.at(weight, end, trees.weight)
    pairs = []
    for members in Clusters.of(only(labels, np.unique(labels[is_retried]))).lists():
        anchors = members[np.lexsort((-weight[members], best[members]))[:_ANCHORS]]
        a, b = members[is_retried[members], None].astype(np.int64), anchors
        codes = np.minimum(a, b) * len(labels) + np.maximum(a, b)
        pairs.append(np.array(np.divmod(np.unique(codes[a != b]), len(labels)), np.int32))
    return _weighed(source, pairs, level)


def surviving_members(
    labels: Ids, edges: Edges, p_values: Floats, limits: Floats, stray: Floats
) -> Flags:
    """Tell which variables stay in their group.

    `limits[s]` is the p-value at which s connected members pass. The first set of a group to pass
    then takes in the members that pairs with a p-value of at most the group's `stray` lead to.
    """
    order = np.lexsort((-edges.weight, p_values))
    return _connect(edges.u[order], edges.v[order], p_values[order], labels, limits, stray)


def _weighed(source: Source, pairs: list[Ids], level: float) -> Edges:
    """Return those of the pairs, given as arrays of two rows, that reach `level`."""
    if not pairs:
        return Edges.empty()
    u, v = np.ascontiguousarray(np.hstack(pairs))
    weights = pair_weights(source.correlation, u, v)
    return Edges(u, v, weights).take(weights >= level)


@jit
def _connect(u: Ids, v: Ids, p_values: Floats, labels: Ids, limits: Floats, stray: Floats) -> Flags:
    parent = singletons(len(labels))
    seeds = np.full(len(stray), -1, np.int32)  # a member of each group's largest set that passed
    for edge in range(len(u)):
        group, a, b = labels[u[edge]], find(parent, u[edge]), find(parent, v[edge])
        if a != b and (seeds[group] < 0 or p_values[edge] <= stray[group]):
            root = unite(parent, a, b)
            size, seed = -parent[root], seeds[group]
            passes = limits[size] > 0 and p_values[edge] <= limits[size]
            if passes and (seed < 0 or size > -parent[find(parent, seed)]):
                seeds[group] = root
    is_kept = np.zeros(len(labels), np.bool_)
    for node, group in enumerate(labels):
        if group >= 0 and seeds[group] >= 0:
            is_kept[node] = find(parent, node) == find(parent, seeds[group])
    return is_kept
