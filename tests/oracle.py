"""CORE-clustering by its definitions, on a dense matrix. It shares no code with the package."""

from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, floyd_warshall
from scipy.stats import rankdata


def defined_sum(terms):
    """Add along the last axis: term i into partial sum i mod 8, then a balanced tree."""
    *shape, n = terms.shape
    padded = np.zeros((*shape, n // 8 * 8 + 16))
    padded[..., 8 : 8 + n] = terms
    partial = np.cumsum(padded.reshape(*shape, -1, 8), axis=-2)[..., -1, :]  # adds in order
    while partial.shape[-1] > 1:
        partial = partial[..., 0::2] + partial[..., 1::2]
    return partial[..., 0]


def scaled(x):
    return np.ldexp(x, -np.frexp(np.abs(x).max())[1])


def is_constant(x):
    return len(x) == 0 or np.ptp(scaled(x)) <= 4 * np.finfo(float).eps * np.abs(scaled(x)).max()


def has_no_similarity(x, similarity):
    return not x.any() if similarity == "cosine" else is_constant(x)


def centre(x, centred=True):
    x = scaled(x)
    return x - defined_sum(x) / len(x) if centred else x


def transform(column, similarity):
    """Return the transformed column, and whether correlations should centre it."""
    seen = ~np.isnan(column)
    x, out, centred = column[seen], column.copy(), similarity != "cosine"
    if has_no_similarity(x, similarity):
        out[seen] = 0
    elif similarity == "spearman":
        out[seen] = rankdata(x)
    elif similarity == "bicor":
        deviation = scaled(x) - np.median(scaled(x))
        if mad := np.median(np.abs(deviation)):
            u = deviation / (9 * mad)
            out[seen], centred = np.where(np.abs(u) < 1, deviation * (1 - u * u) ** 2, 0), False
    return out, centred


def default_overlap(X):
    """Half of the mean number of rows that two columns share, from 4 to 30."""
    seen = ~np.isnan(X)
    seen = seen[:, seen.sum(axis=0) >= min(4, seen.sum(axis=0).max())].astype(int)
    shared = (seen.T @ seen)[np.triu_indices(seen.shape[1], seen.shape[1] > 1)]
    return max(min(int(np.ceil(shared.mean() / 2)), 30), min(4, len(X)))


def correlations(X, similarity="pearson", min_overlap=None):
    """Return r for every pair of columns, with NaN where there is none."""
    X = np.asarray(X, dtype=float)
    X = X[~np.isnan(X).all(axis=1)]
    p = X.shape[1]
    min_overlap = min_overlap or default_overlap(X)
    columns, centred = zip(*(transform(column, similarity) for column in X.T), strict=True)
    r = np.full((p, p), np.nan)
    if not np.isnan(X).any():
        C = np.array([centre(*pair) for pair in zip(columns, centred, strict=True)])
        squares = defined_sum(C * C)
        with np.errstate(invalid="ignore"):
            for i in range(p):
                r[i] = defined_sum(C[i] * C) / np.sqrt(squares[i] * squares)
        return np.clip(r, -1, 1)
    for i, j in combinations(range(p), 2):
        shared = ~np.isnan(columns[i] + columns[j])
        a, b = columns[i][shared], columns[j][shared]
        is_void = has_no_similarity(a, similarity) or has_no_similarity(b, similarity)
        if shared.sum() >= min_overlap and not is_void:
            a, b = centre(a, centred[i]), centre(b, centred[j])
            ab, aa, bb = defined_sum(np.array([a * b, a * a, b * b]))
            r[i, j] = r[j, i] = ab / np.sqrt(aa * bb)
    return np.clip(r, -1, 1)


def weights(X, signed=False, **options):
    r = np.nan_to_num(correlations(X, **options))
    W = np.maximum(r, 0) if signed else np.abs(r)
    np.fill_diagonal(W, 1)
    return W


def edge_matrix(u, v, weight, n_nodes):
    W = np.zeros((n_nodes, n_nodes))
    np.maximum.at(W, (u, v), weight)
    return np.maximum(W, W.T)


def ordered_edges(W):
    """List (u, v, weight) in the total order."""
    u, v = np.nonzero(np.triu(W, 1))
    order = np.lexsort((v, u, -W[u, v]))
    return list(zip(u[order].tolist(), v[order].tolist(), W[u, v][order].tolist(), strict=True))


def forest(W):
    component, kept = np.arange(len(W)), []
    for u, v, weight in ordered_edges(W):
        if component[u] != component[v]:
            component[component == component[u]] = component[v]
            kept.append((u, v, weight))
    return kept


def _pieces(edges, n_nodes):
    u, v = ([edge[end] for edge in edges] for end in (0, 1))
    return connected_components(coo_array((np.ones(len(u)), (u, v)), (n_nodes,) * 2))[1]


def _cut(edges, n_nodes, size):
    """Cut from the weakest edge, leaving alone the pieces that are small enough."""
    edges = list(edges)
    piece = _pieces(edges, n_nodes)
    for edge in edges[::-1]:
        if (piece == piece[edge[0]]).sum() >= 2 * size:
            edges.remove(edge)
            piece = _pieces(edges, n_nodes)
    return [np.flatnonzero(piece == k) for k in np.flatnonzero(np.bincount(piece) >= size)]


def _merge(W, size, level):
    group, frozen = np.arange(len(W)), {}
    for u, v, weight in ordered_edges(W):
        a, b = group[u], group[v]
        if weight >= level and a != b and a not in frozen and b not in frozen:
            group[group == b] = a
            if (group == a).sum() >= size:
                frozen[a] = np.flatnonzero(group == a)
    return list(frozen.values())


def representative(W):
    with np.errstate(divide="ignore"):
        totals = floyd_warshall(np.ascontiguousarray(1 / W)).sum(axis=1)
    return int(np.argmax(totals <= totals.min() * (1 + 1e-9)))


def cluster(W, method, size, level):
    """Return the labels, coherences and representatives."""
    if method == "greedy":
        pieces = _merge(W, size, level)
    else:
        edges = [edge for edge in forest(W) if method == "standard" or edge[2] >= level]
        pieces = _cut(edges, len(W), size)
    found = [(forest(W[np.ix_(members, members)])[-1][2], members) for members in pieces]
    found = sorted((c for c in found if c[0] >= level), key=lambda c: (-c[0], c[1][0]))
    labels = np.full(len(W), -1)
    for label, (_, members) in enumerate(found):
        labels[members] = label
    centres = [members[representative(W[np.ix_(members, members)])] for _, members in found]
    return labels, [coherence for coherence, _ in found], centres


def assert_matches(model, W):
    """Compare a fitted model with the oracle, bit for bit."""
    labels, coherence, centres = cluster(
        W, model.method, model.min_cluster_size_, model.min_coherence_
    )
    assert model.labels_.tolist() == labels.tolist()
    assert model.coherence_.tolist() == coherence
    assert model.representatives_.tolist() == centres


def edge_list(edges):
    return list(zip(edges.u.tolist(), edges.v.tolist(), edges.weight.tolist(), strict=True))
