"""What the default parameters find in noise, what they find beside it, and what the test costs."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.correlation import make
from benchmarks.noise_families import FAMILIES, make_family, make_planted
from benchmarks.timing import measure, report, verify
from gpucore import CoreClustering
from gpucore.core.significance import significant

SHAPES = ((8, 2000), (30, 1000), (100, 2000), (200, 50), (5000, 300))
GAPS = (0.0, 0.2)
MOST_POOLED, MOST_IN_A_FAMILY = 5, 15  # percent of matrices


def run(out: Path, quick: bool) -> None:
    rows = list(alarm_rows(((30, 200),) if quick else SHAPES, range(1 if quick else 10)))
    table = report("noise", rows, out)
    if not quick:
        verify(table["percent"].iloc[-1] <= MOST_POOLED, "few matrices of noise have a cluster")
        verify(table["percent"].max() <= MOST_IN_A_FAMILY, "that holds in every family")
    report("noise_planted", list(planted_rows(range(1 if quick else 10))), out)
    report("noise_cost", list(cost_rows(20 if quick else 1)), out)


def alarm_rows(shapes: tuple, seeds: range) -> Iterator[dict]:
    """Yield, for each family and then for all, the percentage of matrices with a cluster."""
    rates = pd.DataFrame(0.0, list(FAMILIES), [f"{n:,} x {p:,}" for n, p in shapes])
    for family, (column, (n, p)) in product(FAMILIES, zip(rates, shapes, strict=True)):
        tables = (make_family(family, n, p, *each) for each in product(seeds, GAPS))
        alarms = [CoreClustering().fit(X).n_clusters_ > 0 for X in tables]
        rates.loc[family, column] = 100 * np.mean(alarms)
    rates.loc["all"] = rates.mean()
    for family, row in rates.iterrows():
        yield {"family": family, **row, "percent": row.mean()}


def planted_rows(seeds: range) -> Iterator[dict]:
    cases = [{"n": n} for n in (6, 8, 12, 30, 100)]
    cases += [{"n": n, "beside": f} for n in (30, 100) for f in ("Poisson(0.05)", "log-normal")]
    cases += [{"n": 100, "gaps": 0.6}, {"n": 24, "is_sorted": True}]
    for case in cases:
        found = planted = members = strays = 0
        for seed in seeds:
            X, truth = make_planted(**case, seed=seed)
            inside = truth[CoreClustering().fit_predict(X) >= 0]
            found += np.count_nonzero(np.bincount(inside[inside >= 0]) >= 8)
            planted += truth.max() + 1
            members, strays = members + len(inside), strays + np.count_nonzero(inside < 0)
        name = ", ".join(f"{key} = {value}" for key, value in case.items())
        row = {"input": name, "planted": planted, "found": found}
        yield row | {"percent_noise_members": 100 * strays / max(members, 1)}


def cost_rows(shrink: int) -> Iterator[dict]:
    for kind, n, p in (
        ("modules", 100, 20_000 // shrink),
        ("modules", 1000, 20_000 // shrink),
        ("tall", 100_000 // shrink, 500),
        ("sparse", 20_000 // shrink, 2000),
    ):
        X, tests, trials = make(kind, n, p), [], 7 if shrink == 1 else 1
        with mock.patch("gpucore.core.estimator.significant", partial(_timed_test, tests)):
            whole = measure(partial(CoreClustering().fit, X), trials).best
        row = {"input": f"{kind}({n:,}, {p:,})", "seconds": whole, "test_seconds": min(tests)}
        yield row | {"x_the_rest": min(tests) / (whole - min(tests))}


def _timed_test(seconds: list[float], *arguments: object) -> object:
    timing = measure(partial(significant, *arguments), 1, warm=False)
    seconds += timing.trials
    return timing.result
