"""Signed modularity straight from its definition, every partition of a small set, and graphs."""

from functools import cache

import numpy as np
from scipy.spatial.distance import pdist, squareform

KINDS = ("signed", "directed", "positive", "negative", "sparse", "loops", "integers")


def modularity_matrix(W, r=0.0, gamma=1.0):
    """Return B divided by the total weight, so that Q is its sum within clusters."""
    W = np.asarray(W, float)
    P = np.maximum(W, 0) + max(r, 0) * np.eye(len(W))
    M = np.maximum(-W, 0) + max(-r, 0) * np.eye(len(W))
    null_p, null_m = (np.outer(A.sum(1), A.sum(0)) / (A.sum() or 1) for A in (P, M))
    return (P - M - gamma * (null_p - null_m)) / (P.sum() + M.sum())


def modularity(W, labels, r=0.0, gamma=1.0):
    labels = np.asarray(labels)
    return modularity_matrix(W, r, gamma)[labels[:, None] == labels].sum()


@cache
def _together(n):
    """One row per partition of n nodes, holding 1 for each ordered pair within a cluster."""
    partitions = [[0]]
    for _ in range(n - 1):
        partitions = [[*p, label] for p in partitions for label in range(max(p) + 2)]
    labels = np.array(partitions)
    return (labels[:, :, None] == labels[:, None, :]).reshape(-1, n * n).astype(float)


def best_modularity(W, r=0.0, gamma=1.0):
    return (_together(len(W)) @ modularity_matrix(W, r, gamma).ravel()).max()


def random_graph(kind, n, rng):
    W = rng.integers(-1, 3, (n, n)).astype(float) if kind == "integers" else rng.normal(size=(n, n))
    if kind == "sparse":
        W *= rng.random((n, n)) < 0.3
    if kind in ("positive", "negative"):
        W = np.abs(W) * (1 if kind == "positive" else -1)
    if kind != "loops":
        np.fill_diagonal(W, 0)
    if kind not in ("directed", "sparse", "loops"):
        W = np.triu(W) + np.triu(W).T
    return W if W.any() else random_graph(kind, n, rng)


def distance_graph(points, keep_diagonal=False):
    distances = pdist(points)
    W = distances.mean() - squareform(distances)
    if not keep_diagonal:
        np.fill_diagonal(W, 0)
    return W


def blobs(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 4, (8, 2))[np.arange(n) % 8] + rng.normal(size=(n, 2))
