"""Cores: the leaves of the single-linkage tree, once groups under τ are seen as loose members."""

import numpy as np

from gpucore.backends.interface import Groups
from gpucore.core.source import Source
from gpucore.core.thresholds import edge_tail
from gpucore.data.measures.null import chance_level
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers
from gpucore.runtime.jit import jit
from gpucore.runtime.unionfind import find, singletons, unite
from gpucore.values.graphs import Edges

_SIZES = 256  # from τ up, that get a level of their own; beyond them it hardly falls


def core_levels(source: Source, size: int, level: float | str) -> Floats:
    """Return the coherence that a core needs at each size from τ up."""
    if level != "auto":
        return np.array([float(level) + 0.0])
    n_samples = source.n_samples - source.lost_samples
    if n_samples <= 2:
        return np.array([np.nextafter(1.0, 2.0)])  # every correlation is ±1
    tails = edge_tail(
        len(source.usable), size + np.arange(_SIZES), size, source.correlation.measure.signed
    )
    return np.ceil(1e6 * chance_level(n_samples, np.maximum.accumulate(tails))) / 1e6


def find_cores(forest: Edges, n_nodes: int, size: int, levels: Floats) -> Groups:
    """Walk the forest from its strongest edge, and return the cores by their lowest member.

    When two groups of `size` or more meet, each that has not met such a group before is a core, and
    so is a final group that never met one. A core counts only if, at some size s on its way, it was
    connected at `levels[s - size]`. The last level holds for all larger sizes. Two groups that do
    not count yet grow on as one, and may count at their joint size.
    """
    roots, coherence = np.full(n_nodes, -1, np.int32), np.zeros(n_nodes)
    _walk(
        *forest, min(size, n_nodes + 1), levels, roots, coherence, np.zeros((2, n_nodes), np.bool_)
    )
    found, first = np.unique(roots[roots >= 0], return_index=True)
    return Groups(roots, coherence).only(found[np.argsort(first)])


@jit
def _walk(
    u: Ids, v: Ids, weight: Floats, size: int, levels: Floats, roots: Ids, coherence: Floats,
    flags: Flags,
) -> None:  # fmt: skip
    """Mark each core's members with its root, and leave its coherence at that root."""
    has_met, counts = flags[0], flags[1]
    parent, following = singletons(len(roots)), np.arange(len(roots))  # each set is a ring
    for edge in range(len(u)):
        a, b = find(parent, u[edge]), find(parent, v[edge])
        is_settled = counts[a] or counts[b] or has_met[a] or has_met[b]
        is_meeting = is_settled and max(parent[a], parent[b]) <= -size
        for root in (a, b):
            if is_meeting and counts[root] and not has_met[root]:
                _mark(root, following, roots)
        following[a], following[b] = following[b], following[a]
        root = unite(parent, a, b)
        has_met[root] = is_meeting or has_met[a] or has_met[b]
        if not has_met[root]:
            coherence[root], extra = weight[edge], -parent[root] - size
            is_tight = extra >= 0 and weight[edge] >= levels[min(extra, len(levels) - 1)]
            counts[root] = is_tight or counts[a] or counts[b]
    for root in range(len(roots)):
        if parent[root] < 0 and counts[root] and not has_met[root]:
            _mark(root, following, roots)


@jit
def _mark(root: int, following: Integers, roots: Ids) -> None:
    node = following[root]
    while roots[node] < 0:
        roots[node] = root
        node = following[node]
