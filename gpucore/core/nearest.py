"""The nearest parameters that give a cluster, read off a forest."""

from decimal import ROUND_FLOOR, Context

import numpy as np

from gpucore.core.clusters import cut_forest
from gpucore.core.forest import at_least
from gpucore.core.thresholds import first_group_level
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.unionfind import find, singletons, unite
from gpucore.values.graphs import Edges


def highest_level(forest: Edges, n_nodes: int, method: str, size: int) -> float:
    """Return the highest ξ that gives a cluster at this τ, rounded down to six digits; or 0."""
    size = min(size, n_nodes + 1)
    if method == "standard":
        highest = cut_forest(forest, n_nodes, method, size, 0.0).coherence.max(initial=0.0)
    else:
        highest = first_group_level(forest, n_nodes, size)
    return float(Context(prec=6, rounding=ROUND_FLOOR).create_decimal(repr(float(highest))))


def largest_size(forest: Edges, n_nodes: int, method: str, level: float) -> int:
    """Return the largest τ that gives a cluster at this ξ, or 0."""
    edges = forest if method == "standard" else at_least(forest, level)
    return _largest_size(*edges, n_nodes, level)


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
