"""Tables of unrelated variables, in which any cluster is a false alarm."""

import numpy as np
from scipy import signal


def _means(rng, p):
    return rng.lognormal(1, 2, p)


def _depths(rng, n):
    return rng.lognormal(0, 0.6, (n, 1))


def _poisson(rng, n, p):
    return rng.poisson(_depths(rng, n) * _means(rng, p))


def _overdispersed(rng, n, p):
    return rng.poisson(_depths(rng, n) * _means(rng, p) * rng.gamma(4, 1 / 4, (n, p)))


def _single_cells(rng, n, p):
    return rng.poisson(_depths(rng, n) * rng.lognormal(-1, 1.5, p))


def _shares(amounts):
    return amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1)


def _autoregressive(rng, n, p, memory):
    return signal.lfilter([1], [1, -memory], rng.standard_normal((n + 50, p)), axis=0)[50:]


def _near_copies(rng, n, p):
    rows = rng.permutation(np.arange(n) // 2)
    return rng.standard_normal((n, p))[rows] + 0.2 * rng.standard_normal((n, p))


def _pearson_residuals(rng, n, p):
    """Most genes are rare. One whose counts all fell in gaps would be depth itself, not noise."""
    depths = _depths(rng, n)
    counts = rng.poisson(depths * (15 / n + rng.lognormal(-4, 2, p)))
    expected = depths * counts.sum(axis=0) / depths.sum()
    return (counts - expected) / np.sqrt(np.maximum(expected, 1e-12))


def _dropouts(rng, n, p):
    depths = _depths(rng, n)
    return rng.poisson(5 * depths * _means(rng, p)) * (rng.random((n, p)) < depths / (0.3 + depths))


def _moving_average(rng, n, p):
    return signal.lfilter(np.ones(5), 1, rng.standard_normal((n + 5, p)), axis=0)[5:]


def _triplicates(rng, n, p):
    rows = rng.permutation(np.arange(n) // 3)
    return rng.standard_t(5, (n, p))[rows] + 0.6 * rng.standard_normal((n, p))


FAMILIES = {
    "Gaussian": lambda rng, n, p: rng.standard_normal((n, p)),
    "uniform": lambda rng, n, p: rng.random((n, p)),
    "t(3)": lambda rng, n, p: rng.standard_t(3, (n, p)),
    "Cauchy": lambda rng, n, p: rng.standard_cauchy((n, p)),
    "log-normal": lambda rng, n, p: rng.lognormal(0, 1.5, (n, p)),
    "binary": lambda rng, n, p: rng.integers(2, size=(n, p)),
    "two levels": lambda rng, n, p: rng.integers(2, size=(n, p)) + rng.normal(0, 0.05, (n, p)),
    "Poisson(0.05)": lambda rng, n, p: rng.poisson(0.05, (n, p)),
    "rare variants": lambda rng, n, p: rng.binomial(2, 10 ** rng.uniform(-3, -1, p), (n, p)),
    "counts of mixed means": lambda rng, n, p: rng.poisson(_means(rng, p), (n, p)),
    "unequal depth": _poisson,
    "unequal depth, overdispersed": _overdispersed,
    "unequal depth, log-normalised": lambda *shape: np.log1p(1e4 * _shares(_single_cells(*shape))),
    "compositions": lambda rng, n, p: _shares(_means(rng, p) * rng.lognormal(0, 1, (n, p))),
    "rows of unequal variance": lambda rng, n, p: _depths(rng, n) * rng.standard_normal((n, p)),
    "AR(1) at 0.5": lambda rng, n, p: _autoregressive(rng, n, p, 0.5),
    "random walks": lambda rng, n, p: rng.standard_normal((n, p)).cumsum(axis=0),
    "adjacent repeats": lambda rng, n, p: rng.standard_normal((n, p))[np.arange(n) // 2],
    "repeats anywhere": lambda rng, n, p: rng.standard_normal((n, p))[rng.integers(n, size=n)],
    "near-copies anywhere": _near_copies,
    "Pearson residuals of cells": _pearson_residuals,
    "counts with dropouts": _dropouts,
    "clipped at a floor": lambda rng, n, p: rng.normal(rng.normal(size=p), 1, (n, p)).clip(0.5),
    "moving averages": _moving_average,
    "noisy triplicates": _triplicates,
}


def make_family(name: str, n: int, p: int, seed: int, gaps: float = 0.0) -> np.ndarray:
    """Return n samples of p variables, of which a share of about `gaps` is missing."""
    rng = np.random.default_rng([seed, n, p, *name.encode()])
    return with_gaps(FAMILIES[name](rng, n, p).astype(float), gaps, rng)


def with_gaps(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Blank values in place, in some columns more than in others."""
    if share:
        spread = min(share, 1 - share) / 2
        X[rng.random(X.shape) < share + rng.uniform(-spread, spread, X.shape[1])] = np.nan
    return X


def make_planted(
    n: int, seed: int, beside: str = "Gaussian", gaps: float = 0.0, is_sorted: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return ten Gaussian modules of 15 beside five times as much noise, and their labels.

    With few samples, modules are tight enough to beat chance. If `is_sorted`, the first module
    tells the first half of the rows from the second.
    """
    rng = np.random.default_rng([seed, n])
    factors, labels = rng.standard_normal((n, 10)), np.arange(150) // 15
    if is_sorted:
        factors[:, 0] = np.where(np.arange(n) < n / 2, -1.0, 1.0)
    factors /= factors.std(axis=0)
    spread = np.interp(n, (6, 8, 12, 30), (0.03, 0.08, 0.15, 1 / 3))  # 1/3 gives r = 0.9
    modules = factors[:, labels] + spread * rng.standard_normal((n, 150))
    X = np.hstack([modules, FAMILIES[beside](rng, n, 750)])
    return with_gaps(X, gaps, rng), np.append(labels, np.full(750, -1))
