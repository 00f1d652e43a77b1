"""Whole CPU fits of large and awkward data, against the matrix-product floor."""

from functools import partial
from pathlib import Path

import numpy as np

import gpucore
from benchmarks.baselines import floor_seconds
from benchmarks.checks import check_data_fit
from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore.datasets import make_modules

SETTINGS = {"min_cluster_size": 30, "min_coherence": 0.6, "backend": "cpu"}


def make(kind: str, n: int, p: int) -> np.ndarray:
    """Generate one of the inputs."""
    rng = np.random.default_rng(1)
    if kind == "one factor":  # every pair is above ξ
        return rng.normal(size=(n, 1)) + rng.uniform(0.15, 0.45, p) * rng.normal(size=(n, p))
    if kind == "100 sets of copies":
        return rng.normal(size=(n, 100))[:, rng.permutation(p) % 100]
    X = make_modules(n, p).X
    if kind == "5% gaps":
        X[rng.random(X.shape) < 0.05] = np.nan
    return X


def run(out: Path, quick: bool) -> None:
    p = 1000 if quick else 20_000
    hybrid, standard, greedy = {}, {"method": "standard"}, {"method": "greedy"}
    rows = _against_floor("modules", 100, p, hybrid, standard, greedy, {"min_coherence": "auto"})
    rows += _against_floor("modules", 1000, p, hybrid, standard)
    rows += _against_floor("modules", 100, 3 * p, hybrid, standard)
    for kind in ("one factor", "100 sets of copies"):
        rows += _against_floor(kind, 100, p, hybrid, greedy, memory=not quick)
    rows += _against_floor("modules", 100, 10 * p, hybrid, memory=not quick)
    report("correlation", rows, out)
    report("similarities", _against_pearson(p), out)


def _fit(X: np.ndarray, options: dict, trials: int = 5) -> list[float]:
    timing = measure(partial(gpucore.CoreClustering(**SETTINGS | options).fit, X), trials)
    check_data_fit(timing.result, X)
    return timing.trials


def _against_floor(kind: str, n: int, p: int, *cases: dict, memory: bool = False) -> list[dict]:
    X, n_trials = make(kind, n, p), 5 if p <= 60_000 else 2
    floor, rows = floor_seconds(X, n_trials), []
    for options in cases:
        trials = _fit(X, options, n_trials)
        code = (
            f"from benchmarks.correlation import *; X = make({kind!r}, {n}, {p})\n"
            f"gpucore.CoreClustering(**{SETTINGS | options}).fit(X)"
        )
        rows.append(
            {
                "input": f"{kind}({n}, {p:,})",
                "options": ", ".join(options.values()) or "hybrid",
                "seconds": min(trials),
                "floor_seconds": floor,
                "x_floor": min(trials) / floor,
                "ns_per_pair": 2e9 * min(trials) / p**2,
                "peak_gb": peak_gigabytes(code) if memory else None,
                "trials": trials,
            }
        )
    return rows


def _against_pearson(p: int) -> list[dict]:
    X, gapped = make("modules", 100, p), make("5% gaps", 100, p)
    rows = []
    for method in ("hybrid", "standard"):
        seconds = {
            similarity: min(_fit(X, {"method": method, "similarity": similarity}))
            for similarity in ("pearson", "spearman", "bicor")
        }
        seconds["5% gaps"] = min(_fit(gapped, {"method": method}))
        seconds["50-point sweep"] = _sweep(X, method)
        for work, time in seconds.items():
            ratio = time / seconds["pearson"]
            rows.append({"method": method, "work": work, "seconds": time, "x_pearson_fit": ratio})
    return rows


def _sweep(X: np.ndarray, method: str) -> float:
    grid = {"min_cluster_size": [10, 20, 30, 50, 100], "min_coherence": np.arange(6, 16) / 20}
    timing = measure(partial(gpucore.sweep, X, method=method, backend="cpu", **grid), 5)
    fresh = gpucore.CoreClustering(method=method, **SETTINGS).fit(X)
    verify(np.array_equal(timing.result.labels(30, 0.6), fresh.labels_), "the sweep equals a fit")
    return timing.best
