"""How well default modules recover planted ones, and how often they find one in null counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from gpucore import CoreClustering, CoreModules
from gpucore.datasets import make_counts, make_modules

Row = dict[str, Any]

COUNTS: dict[str, dict[str, Any]] = {
    "bulk": {"n_samples": 60, "n_variables": 2000, "median": 50},
    "bulk, very unequal depth": {
        "n_samples": 100, "n_variables": 2000, "median": 20, "depth_spread": 1, "dispersion": 0.02,
    },
    "cells": {"n_samples": 1000, "n_variables": 1000, "median": 0.3, "dispersion": 0.2},
    "cells, very unequal depth": {
        "n_samples": 1000, "n_variables": 1000, "median": 0.3, "depth_spread": 1, "dispersion": 0,
    },
}  # fmt: skip
# Samples, modules, the correlation of two members, and that of two modules' factors.
FACTORS = [
    (30, 1, 0.5, 0.0),
    (100, 1, 0.3, 0.0),
    (2000, 1, 0.3, 0.0),
    (100, 5, 0.5, 0.6),
    (30, 1, 0.3, 0.0),
]


def plant(
    n: int, count: int, r: float, between: float, seed: int, size: int = 300, n_noise: int = 2000
) -> tuple[Any, Any]:
    """Plant modules of equally good members among noise, `size` members in all."""
    rng = np.random.default_rng(seed)
    factors = np.sqrt(between) * rng.normal(size=(n, 1))
    factors = factors + np.sqrt(1 - between) * rng.normal(size=(n, count))
    labels = np.append(np.arange(size) % count, np.full(n_noise, -1))
    X = rng.normal(size=(n, len(labels)))
    X[:, :size] = np.sqrt(r) * factors[:, labels[:size]] + np.sqrt(1 - r) * X[:, :size]
    return X, labels


def jaccard(planted: Any, labels: Any) -> float:
    """Return the mean, over the planted modules, of the Jaccard index with the best match."""
    shared = pd.crosstab(planted, labels)
    either = shared.sum(axis=1).to_numpy()[:, None] + shared.sum(axis=0).to_numpy() - shared
    indices = (shared / either).drop(index=-1, columns=-1, errors="ignore")
    return float(indices.max(axis=1).fillna(0).mean())


def factor_rows(seeds: range, cases: list[tuple[int, int, float, float]]) -> Iterator[Row]:
    for n, count, r, between in cases:
        draws = (plant(n, count, r, between, seed) for seed in seeds)
        fits = [(planted, CoreModules().fit_predict(X)) for X, planted in draws]
        yield {
            "samples": n,
            "modules": count,
            "r": r,
            "factors_r": between,
            "draws": len(fits),
            "right_count": sum(int(labels.max() + 1 == count) for _, labels in fits),
            "jaccard": np.mean([jaccard(*each) for each in fits]),
        }


def with_common_factor(n: int, p: int, seed: int) -> tuple[Any, Any]:
    """Plant the modules of `make_modules`, with half of each hidden factor's variance shared."""
    labels, rng = make_modules(1, p, seed).labels, np.random.default_rng(seed)
    loadings = np.zeros(p)
    for module in range(labels.max() + 1):
        loadings[labels == module] = np.linspace(0.95, 0.5, np.sum(labels == module))
    factors = np.sqrt(0.5) * (rng.normal(size=(n, labels.max() + 2)) + rng.normal(size=(n, 1)))
    return factors[:, labels] * loadings + rng.normal(size=(n, p)) * np.sqrt(
        1 - loadings**2
    ), labels


def modules_found(planted: Any, labels: Any) -> set[int]:
    """List the planted modules that give some cluster over half of its members."""
    table = pd.crosstab(labels, planted).drop(index=-1, errors="ignore")
    is_pure = table.max(axis=1) > table.sum(axis=1) / 2
    return set(table.idxmax(axis=1)[is_pure]) - {-1} if len(table) else set()


def planted_rows(seeds: range, p: int) -> Iterator[Row]:
    cases = [(make_modules, n, "") for n in (100, 30, 12)]
    for make, n, note in [*cases, (with_common_factor, 100, ", common factor")]:
        scores, counts = [], np.zeros(4, int)
        for seed in seeds:
            X, planted = make(n, p, seed)
            labels = CoreModules().fit_predict(X)
            own = modules_found(planted, labels)
            cores = modules_found(planted, CoreClustering().fit_predict(X))
            scores.append(adjusted_rand_score(planted, labels))
            counts += [planted.max() + 1, len(own), len(cores), len(cores - own)]
        names = ("planted", "found", "found_by_CoreClustering", "of_those_missed")
        row = {
            "input": f"{n} x {p:,}{note}",
            "mean_ari": np.mean(scores),
            "lowest_ari": min(scores),
        }
        yield row | dict(zip(names, counts.tolist(), strict=True))


def count_rows(seeds: range, null_seeds: range) -> Iterator[Row]:
    def fit(seed: int, **options: Any) -> tuple[Any, Any]:
        counts = make_counts(**options, random_state=seed)
        return counts.labels, CoreModules().fit_predict(
            counts.X, covariates={"batch": counts.batch}
        )

    for name, options in COUNTS.items():
        fits = [fit(seed, **options) for seed in seeds]
        found = sum(len(modules_found(*each)) for each in fits)
        alarms = [fit(100 + seed, **options, n_programmes=0)[1].max() >= 0 for seed in null_seeds]
        yield {
            "input": name,
            "mean_ari": np.mean([adjusted_rand_score(*each) for each in fits]),
            "planted": sum(int(planted.max()) + 1 for planted, _ in fits),
            "found": found,
            "other_modules": sum(int(labels.max()) + 1 for _, labels in fits) - found,
            "null_tables": len(alarms),
            "with_a_module": int(sum(alarms)),
        }
