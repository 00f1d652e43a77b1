"""Large sparse networks for the benchmarks of modularity and CAST."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree


def communities(
    n_nodes: int, n_edges: int, n_groups: int, mixing: float, hubs: bool = False
) -> tuple[Any, Any]:
    """Return a 0/1 network and its equal groups. A share `mixing` of the edges goes anywhere."""
    rng = np.random.default_rng(0)
    activity = np.minimum(1 + rng.pareto(1.5, n_nodes), 100) if hubs else np.ones(n_nodes)
    groups, reach = np.arange(n_nodes) * n_groups // n_nodes, np.cumsum(activity)
    borders = np.append(0, np.cumsum(np.bincount(groups, activity)))
    u = rng.choice(n_nodes, n_edges, p=activity / reach[-1])
    near = rng.uniform(borders[groups[u]], borders[groups[u] + 1])
    spots = np.where(rng.random(n_edges) < mixing, rng.uniform(0, reach[-1], n_edges), near)
    order = rng.permutation(n_nodes)
    v = np.searchsorted(reach[:-1], spots)
    return _adjacency(order[u], order[v], n_nodes), groups[np.argsort(order)]


def geometric(n_nodes: int, n_edges: int) -> Any:
    """Return the 0/1 network of the near pairs among random points in a square."""
    points = np.random.default_rng(0).random((n_nodes, 2))
    radius = np.sqrt(2 * n_edges / np.pi) / n_nodes
    return _adjacency(*KDTree(points).query_pairs(radius, output_type="ndarray").T, n_nodes)


def _adjacency(u: Any, v: Any, n_nodes: int) -> Any:
    ends = u[u != v].astype(np.int32), v[u != v].astype(np.int32)
    one_way = sparse.csr_array((np.ones(len(ends[0])), ends), (n_nodes, n_nodes))
    return (one_way + one_way.T).sign()
