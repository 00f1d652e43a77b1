"""Small data with known groups, and the analyses by their definitions."""

import numpy as np
import pandas as pd

from gpucore import CoreClustering
from tests import oracle


def planted(n=40, gaps=0.0, seed=0):
    """Three groups of six with mixed signs, two loose followers of each, and six of noise."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n, 3))
    tight = np.repeat(factors, 6, axis=1) + 0.25 * rng.normal(size=(n, 18))
    loose = np.repeat(factors, 2, axis=1) + rng.normal(size=(n, 6))
    X = np.hstack([tight, loose, rng.normal(size=(n, 6))]) * np.resize([1, -2, 30, -0.1], 30)
    X[rng.random(X.shape) < gaps] = np.nan
    return pd.DataFrame(X, [f"s{i}" for i in range(n)], [f"g{j}" for j in range(30)])


def fit(X, **options):
    return CoreClustering(**{"min_cluster_size": 5, "min_coherence": 0.85} | options).fit(X)


def transformed(X, similarity):
    columns = np.asarray(X, float).T
    return np.transpose([oracle.transform(column, similarity)[0] for column in columns])


def cross_correlations(X, Y, similarity="pearson"):
    p = X.shape[1]
    return oracle.correlations(np.hstack([X, Y]), similarity)[:p, p:]
