"""How often the default parameters find a cluster in noise."""

from pathlib import Path

import numpy as np

from benchmarks.timing import report, verify
from gpucore import CoreClustering
from gpucore.datasets import make_noise

KINDS = ("gaussian", "lognormal", "counts", "binary")


def run(out: Path, quick: bool) -> None:
    # Samples, variables, τ, share of gaps, matrices of each kind. Over 3,000 variables, the rule
    # has two shuffles and a margin; below, 19 shuffles.
    cases = [
        (30, 1000, "auto", 0, 100),
        (200, 50, "auto", 0, 100),
        (30, 1000, "auto", 0.2, 25),
        (50, 5000, "auto", 0, 100),
        (50, 5000, "auto", 0.2, 25),
        (50, 5000, 2, 0, 50),
        (50, 5000, 30, 0, 50),
        (500, 5000, "auto", 0, 25),
    ]
    rows = []
    for n, p, size, gaps, count in [(30, 100, "auto", 0, 10)] if quick else cases:
        rates = {
            kind: 100 * np.mean([_alarm(kind, n, p, size, gaps, seed) for seed in range(count)])
            for kind in KINDS
        }
        row = {"input": f"{n} x {p:,}", "τ": size, "gaps": gaps, "matrices": len(KINDS) * count}
        rows.append(row | rates | {"pooled_percent": np.mean(list(rates.values()))})
    report("noise", rows, out)
    verify(all(row["pooled_percent"] <= 10 for row in rows), "at most 10% of noise has a cluster")


def _alarm(kind: str, n: int, p: int, size: int | str, gaps: float, seed: int) -> bool:
    X = make_noise(kind, n, p, random_state=seed).astype(float)
    rng = np.random.default_rng([seed, 1])
    X[rng.random(X.shape) < rng.uniform(0, 2 * gaps, p)] = np.nan
    return CoreClustering(min_cluster_size=size).fit(X).n_clusters_ > 0
