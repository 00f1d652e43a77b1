"""Choose the pairs to test in each group, and read the verdict off their p-values."""

from collections.abc import Iterator

import numpy as np

from gpucore.backends.gather import host_values
from gpucore.backends.interface import Clusters, Correlation, Groups, block_corners
from gpucore.core.clusters import list_members
from gpucore.core.details import batches
from gpucore.core.source import Source
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.unionfind import find, unite
from gpucore.values.graphs import Edges

BLOCK_ENTRIES = 1 << 20  # of the groups' weight matrices that are held at once
_OVERLAP_ROWS = 256  # enough to tell which pairs share the most samples


def inner_edges(source: Source, groups: Groups, forest: Edges | None) -> Edges:
    """Return edges that hold each group's maximum spanning tree, and none below its coherence.

    With gaps, the heaviest pairs are often those that share few samples, so all pairs are wanted.
    """
    labels = groups.labels
    if forest is not None and not source.has_gaps:
        inside = forest.take((labels[forest.u] == labels[forest.v]) & (labels[forest.u] >= 0))
        if inside.size == np.count_nonzero(labels >= 0) - len(groups.coherence):
            return inside
    found = []
    for edges, n_members in _blocks(source, groups):
        is_small = edges.size < 32 * n_members  # otherwise memory would not be linear
        found.append(edges if is_small else _thinned(source, labels, edges))
    return Edges.join(found)


def all_edges(source: Source, labels: Ids, chosen: Flags, level: float) -> Edges:
    """Return the pairs that reach `level` inside the chosen groups, group by group."""
    numbers = np.append(np.where(chosen, np.cumsum(chosen) - 1, -1), -1).astype(np.int32)
    groups = Groups(numbers[labels], np.full(np.count_nonzero(chosen), level))
    return Edges.join([edges for edges, _ in _blocks(source, groups)])


def best_trees(source: Source, labels: Ids, edges: Edges) -> Edges:
    """Return a spanning tree of each group, group by group, of the pairs with the most evidence."""
    if edges.size > np.count_nonzero(labels >= 0) - labels.max() - 1:
        edges = _most_evident(source, edges)
    return edges.take(np.argsort(labels[edges.u], kind="stable"))


def surviving_members(
    labels: Ids, trees: Edges, p_values: Floats, tails: Floats, stray: Floats
) -> Flags:
    """Tell which variables stay in their group.

    `tails[s]` is the p-value at which s connected members pass. The first set of a group to pass
    then takes in the members that pairs with a p-value of at most the group's `stray` lead to.
    """
    order = np.argsort(p_values, kind="stable")
    parent, seeds = np.full(len(labels), -1, np.int32), np.full(len(stray), -1, np.int32)
    is_kept = np.zeros(len(labels), np.bool_)
    u, v, _ = trees.take(order)
    _grow(u, v, p_values[order], labels, tails, stray, parent, seeds, is_kept)
    return is_kept


def _blocks(source: Source, groups: Groups) -> Iterator[tuple[Edges, int]]:
    """Yield, for some groups at a time, the pairs that reach their coherence, and their size."""
    assert isinstance(source.weights, Correlation)
    clusters = list_members(groups)
    for part, batch in batches(clusters, np.diff(clusters.offsets) ** 2, BLOCK_ENTRIES):
        (blocks,) = source.backend.fetch(source.weights.cluster_blocks(batch))
        yield _block_edges(blocks, batch, groups.coherence[part]), len(batch.members)


def _block_edges(blocks: Floats, batch: Clusters, floors: Floats) -> Edges:
    sizes = np.diff(batch.offsets)
    corners = block_corners(batch.offsets)
    entries = np.flatnonzero(blocks >= np.repeat(floors, sizes**2))
    owner = np.searchsorted(corners, entries, side="right") - 1
    i, j = np.divmod(entries - corners[owner], sizes[owner])
    u, v = (batch.members[batch.offsets[owner] + k] for k in (i, j))
    return Edges(u, v, blocks[entries]).take(u < v)


def _thinned(source: Source, labels: Ids, edges: Edges) -> Edges:
    heaviest = source.backend.spanning_forest([edges], source.n_nodes)
    return Edges.join([heaviest, _most_evident(source, edges)]) if source.has_gaps else heaviest


def _most_evident(source: Source, edges: Edges) -> Edges:
    """Return the spanning forest by Gaussian log-likelihood, which counts shared samples."""
    if not source.has_gaps:
        return source.backend.spanning_forest([edges], source.n_nodes)
    assert isinstance(source.weights, Correlation)
    columns = source.weights.columns
    nodes, ends = np.unique([edges.u, edges.v], return_inverse=True)
    step = -(-columns.n_samples // _OVERLAP_ROWS)
    seen = np.packbits(~np.isnan(host_values(source.backend, columns, nodes, step)), axis=1)
    u, v = ends.reshape(2, -1)
    shared = step * np.bitwise_count(seen[u] & seen[v]).sum(axis=1, dtype=np.int64)
    evidence = -np.maximum(shared - 2, 1) * np.log1p(-np.minimum(edges.weight**2, 1 - 1e-9))
    chosen = source.backend.spanning_forest([edges._replace(weight=evidence)], source.n_nodes)
    return chosen._replace(weight=source.weights.measure.weigh(source.weights.pairs(*chosen[:2])))


@jit
def _grow(
    u: Ids, v: Ids, p_values: Floats, labels: Ids, tails: Floats, stray: Floats,
    parent: Ids, seeds: Ids, is_kept: Flags,
) -> None:  # fmt: skip
    for edge in range(len(u)):
        group, a, b = labels[u[edge]], find(parent, u[edge]), find(parent, v[edge])
        if a != b and (seeds[group] < 0 or p_values[edge] <= stray[group]):
            root = unite(parent, a, b)
            size, best = -parent[root], seeds[group]
            passes = tails[size] > 0 and p_values[edge] <= tails[size]
            if passes and (best < 0 or size > -parent[find(parent, best)]):
                seeds[group] = root
    for edge in range(len(u)):
        seed = seeds[labels[u[edge]]]
        if seed >= 0 and find(parent, u[edge]) == find(parent, seed):
            is_kept[u[edge]] = True
        if seed >= 0 and find(parent, v[edge]) == find(parent, seed):
            is_kept[v[edge]] = True
