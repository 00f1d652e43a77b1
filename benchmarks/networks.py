"""Modularity and CAST on large sparse networks, and the whole profile of many items."""

import random
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.datasets import make_blobs

from benchmarks.timing import measure, report, verify
from gpucore import CAST, MultiscaleClustering


def run(out: Path, quick: bool) -> None:
    n_nodes = 2000 if quick else 100_000
    networks = {
        "communities": communities(n_nodes, 10 * n_nodes, n_nodes // 500, 0.3)[0],
        "communities with hubs": communities(n_nodes, 10 * n_nodes, n_nodes // 100, 0.4, True)[0],
        "geometric": geometric(n_nodes, 10 * n_nodes),
    }
    report("networks", [_one_scale(*each, 1 if quick else 3) for each in networks.items()], out)
    report("profiles", list(_profiles(*((100, 600) if quick else (10_000, 10_000)))), out)


def _one_scale(name: str, W: Any, trials: int) -> dict:
    """igraph's graph is built off the clock. It gets the fewest iterations that reach our Q."""
    import igraph

    model, cast = MultiscaleClustering(scale=0, similarity="precomputed"), CAST(0.2)
    own = measure(partial(model.fit, W), trials)
    graph = igraph.Graph(W.shape[0], np.column_stack(sparse.triu(W).tocoo().coords))
    verify(np.isclose(graph.modularity(model.labels_), model.modularity_), "Q is igraph's")
    for iterations in (1, 2, 4, 8):
        random.seed(0)
        peer = measure(
            partial(graph.community_leiden, "modularity", n_iterations=iterations), 1, False
        )
        if (reached := graph.modularity(peer.result.membership)) >= model.modularity_ - 1e-3:
            break
    row = {"input": name, "edges": graph.ecount(), "seconds": own.best, "Q": model.modularity_}
    row |= {"igraph_seconds": peer.best, "iterations": iterations, "igraph_Q": reached}
    row["speedup"] = peer.best / own.best
    row["cast_seconds"] = measure(partial(cast.set_params(similarity="precomputed").fit, W)).best
    for key, estimator in (("bytes_an_edge", model), ("cast_bytes_an_edge", cast)):
        tracemalloc.start()
        estimator.fit(W)
        row[key] = tracemalloc.get_traced_memory()[1] / graph.ecount()
        tracemalloc.stop()
    return row


def _profiles(n_points: int, n_nodes: int) -> Iterator[dict]:
    points = make_blobs(n_points, 5, centers=8, random_state=0)[0]
    network = communities(n_nodes, 10 * n_nodes, 20, 0.3)[0]
    for name, X, similarity in (
        (f"{n_points:,} points in 8 groups", points, "euclidean"),
        (f"{n_nodes:,} nodes in 20 groups", network, "precomputed"),
    ):
        one = measure(partial(MultiscaleClustering(scale=0, similarity=similarity).fit, X), 2)
        whole = measure(partial(MultiscaleClustering(similarity=similarity).fit, X), 1, False)
        row = {"input": name, "seconds": whole.best, "single_scale_fits": whole.best / one.best}
        yield row | {"plateaus": len(whole.result.profile_), "clusters": whole.result.n_clusters_}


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
