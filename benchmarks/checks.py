"""Verify timed results by routes that share nothing with the package."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import breadth_first_order, connected_components

from benchmarks.timing import verify
from gpucore import CoreClustering, CoreModules, Graph
from tests import oracle

_TOLERANCE = 1e-11


def check_data_fit(model: CoreClustering, X: np.ndarray | sparse.sparray) -> None:
    """Check the forest from a sample of nodes, and a sample of the clusters in full."""
    rng = np.random.default_rng(0)
    floor = 0.0 if model.method == "standard" else model.min_coherence_
    columns = _transformed(X, model.similarity)
    nodes = rng.choice(X.shape[1], 8)
    weights = _weights_from(columns, nodes, model.similarity != "bicor")
    for node, direct in zip(nodes, weights, strict=True):
        path, parent, last = _paths_from(model.forest_, node)
        verify((direct <= np.maximum(path, floor) + _TOLERANCE).all(), "the cycle property")
        is_child = parent == node
        verify(np.allclose(direct[is_child], last[is_child], 0, _TOLERANCE), "the forest's weights")
    _check_sizes(model)
    if model.method != "greedy":
        found = {frozenset(members) for members in model.summary()["members"]}
        pieces = _pieces(model)
        if model.min_coherence == "auto":  # the test of significance only takes members away
            owner = {node: piece for piece in pieces for node in piece}
            pieces = {each & owner.get(min(each), frozenset()) for each in found}
        verify(found == pieces, "the clusters are the forest's pieces")
    for label in rng.permutation(model.n_clusters_)[:8]:
        members = np.flatnonzero(model.labels_ == label)
        W = oracle.weights(_dense(X[:, members]), similarity=model.similarity)
        verify(oracle.forest(W)[-1][2] == model.coherence_[label], "coherence")
        verify(members[oracle.representative(W)] == model.representatives_[label], "the centre")


def check_graph_fit(model: CoreClustering, graph: Graph) -> None:
    """Check that each cluster is connected at its coherence, and falls apart above it."""
    _check_sizes(model)
    labels = model.labels_
    owner = np.where(labels[graph.u] == labels[graph.v], labels[graph.u], -1)
    level = np.append(model.coherence_, np.inf)[owner]
    for is_kept, is_whole in ((graph.weight >= level, True), (graph.weight > level, False)):
        entries = np.ones(is_kept.sum(), bool), (graph.u[is_kept], graph.v[is_kept])
        piece = connected_components(sparse.coo_array(entries, (graph.n_nodes,) * 2))[1]
        owners = np.full(piece.max() + 1, -1)
        owners[piece] = labels
        n_pieces = np.bincount(owners[owners >= 0])
        verify(((n_pieces == 1) == is_whole).all(), "each cluster's coherence")


def check_modules_fit(model: CoreModules, planted: np.ndarray) -> None:
    """Check that the planted modules are found: nine in ten, each with most of its members."""
    pairs = pd.DataFrame({"planted": planted, "found": model.labels_})
    shared = pairs[(pairs >= 0).all(axis=1)].value_counts().reset_index()
    sizes = {name: shared[name].map(pairs[name].value_counts()) for name in pairs}
    is_match = 2 * shared["count"] > np.maximum(sizes["planted"], sizes["found"])
    verify(is_match.sum() >= 0.9 * (planted.max() + 1), "the planted modules are found")


def check_same(model: CoreClustering, reference: CoreClustering) -> None:
    """Check that two back ends agree bit for bit."""
    for name in ("labels_", "coherence_", "representatives_"):
        verify(np.array_equal(getattr(model, name), getattr(reference, name)), f"equal {name}")


def _check_sizes(model: CoreClustering) -> None:
    sizes, size = np.bincount(model.labels_ + 1)[1:], model.min_cluster_size_
    verify(((size <= sizes) & (sizes < 2 * size)).all(), "cluster sizes")
    verify((model.coherence_ >= model.min_coherence_).all(), "coherence reaches the level")


def _transformed(X: np.ndarray, similarity: str) -> np.ndarray:
    if similarity == "spearman":
        return pd.DataFrame(X).rank().to_numpy()
    if similarity == "bicor":
        return np.array([oracle.transform(column, similarity)[0] for column in X.T]).T
    return X


def _dense(block: np.ndarray | sparse.sparray) -> np.ndarray:
    return np.array(block.toarray() if sparse.issparse(block) else block, np.float64)


def _weights_from(columns: np.ndarray, nodes: np.ndarray, centred: bool) -> np.ndarray:
    """Return |r| between each of `nodes` and every column, over the rows that both have."""

    def planes(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = _dense(block)
        values -= centred * np.nanmean(values, axis=0)
        is_gap = np.isnan(values)
        values[is_gap] = 0
        return values, 1.0 - is_gap

    (n, p), parts = columns.shape, []
    a, has_a = (plane.T for plane in planes(columns[:, nodes]))
    for start in range(0, p, step := 1 + 2**22 // n):
        b, has_b = planes(columns[:, start : start + step])
        sum_a, sum_b, share = a @ has_b, has_a @ b, centred / (has_a @ has_b)
        aa, bb = a**2 @ has_b - share * sum_a**2, has_a @ b**2 - share * sum_b**2
        parts.append(np.abs(a @ b - share * sum_a * sum_b) / np.sqrt(aa * bb))
    return np.hstack(parts)


def _paths_from(forest: object, node: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weakest weight, the parent and the last weight on each path from `node`."""
    n = forest.n_nodes
    tree = sparse.csr_array((forest.weight, (forest.u, forest.v)), shape=(n, n))
    parent = breadth_first_order(tree, node, directed=False)[1]
    last = np.zeros(n)
    for child, other in ((forest.u, forest.v), (forest.v, forest.u)):
        last[child[parent[child] == other]] = forest.weight[parent[child] == other]
    weakest, above = last.copy(), np.where(parent < 0, np.arange(n), parent)
    weakest[node] = np.inf
    for _ in range(n.bit_length()):
        weakest, above = np.minimum(weakest, weakest[above]), above[above]
    return weakest, parent, last


def _pieces(model: CoreClustering) -> set[frozenset[int]]:
    """Build the dendrogram, then descend it to the first pieces under 2τ."""
    forest, size = model.forest_, model.min_cluster_size_
    top = {node: (1, np.inf, node) for node in range(forest.n_nodes)}
    sets = DisjointSet(top)
    for u, v, weight in oracle.edge_list(forest):
        a, b = top.pop(sets[u]), top.pop(sets[v])
        sets.merge(u, v)
        top[sets[u]] = (a[0] + b[0], weight, a, b)
    found, pending = set(), list(top.values())
    while pending:
        piece = pending.pop()
        if piece[0] >= 2 * size:
            pending += piece[2:]
        elif piece[0] >= size and piece[1] >= model.min_coherence_:
            inner = [piece]
            for part in inner:
                inner += part[2:] if part[0] > 1 else ()
            found.add(frozenset(part[2] for part in inner if part[0] == 1))
    return found
