"""When nothing is found, work out the nearest parameters that would give a cluster."""

from decimal import ROUND_FLOOR, Context

import numpy as np

from gpucore.core.clusters import cut_forest
from gpucore.core.forest import at_least, source_forest
from gpucore.core.source import Source
from gpucore.core.thresholds import first_group_level
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.unionfind import find, singletons, unite
from gpucore.types import Edges, Graph


def no_cluster_message(
    source: Source, forest: Edges | None, method: str, size: int, level: float
) -> str:
    """Name the largest τ that gives a cluster at this ξ, and the highest ξ that does at this τ.

    `forest` is what `find_clusters` returned.
    """
    n_nodes, graph = source.n_nodes, source.weights
    if isinstance(graph, Graph):  # the passes below skip the edges that are outside the forest
        forest = source.backend.strongest([graph.edges], graph.n_edges)
    elif forest is None or method != "standard":
        forest = source_forest(source)
    reachable = min(size, n_nodes + 1)
    if method == "standard":
        highest = cut_forest(forest, n_nodes, method, reachable, 0.0).coherence.max(initial=0.0)
    else:
        highest = first_group_level(forest, n_nodes, reachable)
    edges = forest if method == "standard" else at_least(forest, level)
    largest = _largest_size(*edges, n_nodes, level)
    by_size = f"min_cluster_size={largest} is the largest that" if largest > 1 else "no size"
    by_level = (
        f"min_coherence={_round_down(highest)} is the highest that" if highest else "no level"
    )
    return (
        f"No cluster has min_cluster_size={size} and min_coherence={level:g}. At this level, "
        f"{by_size} gives one; at this size, {by_level} gives one."
    )


def _round_down(value: float) -> str:
    """Give six digits that, typed back in, do not exceed the value."""
    context = Context(prec=6, rounding=ROUND_FLOOR)
    return repr(float(context.create_decimal(repr(float(value)))))


@jit
def _largest_size(u: Ids, v: Ids, weight: Floats, n_nodes: int, level: float) -> int:
    """Return the largest τ at which cutting this forest leaves a piece of coherence >= `level`.

    A piece of s nodes is a cluster if τ <= s < 2τ, and it is a whole tree or is cut from 2τ nodes
    or more.
    """
    parent = singletons(n_nodes)
    is_tight = np.zeros(n_nodes, np.bool_)
    largest = 0
    for edge in range(len(u)):
        a, b = find(parent, u[edge]), find(parent, v[edge])
        if a == b:
            continue
        for root in (a, b):
            size = min(-parent[root], -(parent[a] + parent[b]) // 2)
            if is_tight[root] and -parent[root] < 2 * size:
                largest = max(largest, size)
        is_tight[unite(parent, a, b)] = weight[edge] >= level
    for root in range(n_nodes):
        if is_tight[root]:
            largest = max(largest, -parent[root])
    return largest
