"""Seeded inputs with the features that break clustering code."""

import numpy as np

KINDS = ("modules", "ties", "copies", "binary", "gaps", "outliers")
# Ends and weights, and what refusing them must say on the host and on a device.
BAD_EDGES = [
    (([0, 1], [1, 2], [1, -0.5]), r"Edge 1, between nodes 1 and 2, has weight -0\.5"),
    (([0], [1], [np.nan]), "weight nan"),
    (([0], [1], [np.inf]), "weight inf"),
    (([0, -1], [1, 2], [1, 1]), "Edge 1 has the node id -1"),
    (([0], [1.5], [1]), r"node id 1\.5"),
    (([0], [np.nan], [1]), "node id nan"),
    (([0], [2**32 + 1], [1]), "node id 4294967297"),
    (([0, 1], [1], [1]), "equally long"),
    (([[0]], [1], [1]), "one-dimensional"),
]


def data(kind, seed, n=21, p=48):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    factors = rng.normal(size=(n, 4))
    X = factors[:, rng.integers(4, size=p)] * rng.uniform(-2, 2, p) + rng.normal(size=(n, p))
    if kind == "ties":
        X = np.round(X[:7])
    elif kind == "copies":
        X = X[:, rng.integers(p // 8, size=p)] * rng.choice([1, 1, -1, 2, 3, 0.1], p)
    elif kind == "binary":
        X = (X[:6] > 0.8).astype(float)
    elif kind in ("gaps", "outliers"):
        if kind == "outliers":
            X[rng.integers(n, size=p), np.arange(p)] *= 10.0 ** rng.integers(13, size=p)
            X[:, ::7] = 1e15 + np.round(4 * np.tanh(X[:, ::7]))
        X[rng.random((n, p)) < rng.uniform(0, 0.5, p)] = np.nan
    return X


def graph(seed, n_nodes=70, n_edges=110):
    """Edges with tied and zero weights, loops, repeats and isolated nodes."""
    rng = np.random.default_rng(seed)
    u, v = rng.integers(n_nodes - 3, size=(2, n_edges))
    weight = rng.integers(5, size=n_edges) / 4 if seed % 2 else rng.random(n_edges)
    return u, v, weight, n_nodes


def grid(side, weights, seed=0):
    nodes = np.arange(side * side).reshape(side, side)
    u = np.concatenate([nodes[:, :-1].ravel(), nodes[:-1].ravel()])
    v = np.concatenate([nodes[:, 1:].ravel(), nodes[1:].ravel()])
    return u, v, np.random.default_rng(seed).choice(weights, len(u)), side * side
