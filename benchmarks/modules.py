"""Score `CoreModules` on planted modules, simulated counts and real studies, beside its peers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.metrics import adjusted_rand_score

from benchmarks import modules_simulated as simulated
from benchmarks import modules_studies as studies
from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore import CoreClustering, CoreModules
from gpucore.datasets import make_modules


def run(out: Path, quick: bool) -> None:
    seeds, draws = range(1 if quick else 5), range(1 if quick else 20)
    tables = {
        "factors": simulated.factor_rows(draws, simulated.FACTORS[: 1 if quick else None]),
        "planted": simulated.planted_rows(seeds, 1000 if quick else 4000),
        "counts": simulated.count_rows(seeds, draws),
        "regulons": studies.regulon_rows(["ecoli"] if quick else ["ecoli", "bsub"]),
        "bulk": studies.bulk_rows(["airway"] if quick else list(studies.BULK)),
        "liver": studies.liver_rows(),
        "cells": studies.cell_rows([] if quick else ["kang", "pbmc3k"]),
        "speed": speed_rows(quick),
    }
    for name, rows in tables.items():
        if found := list(rows):
            report(f"modules_{name}", found, out)


def speed_rows(quick: bool) -> Iterator[dict[str, Any]]:
    n, p = (100, 2000) if quick else (100, 60_000)
    X, planted = make_modules(n, p)
    cores = measure(lambda: CoreClustering().fit(X), 1 if quick else 5)
    modules = measure(lambda: CoreModules().fit(X), 1 if quick else 5)
    verify(adjusted_rand_score(planted, modules.result.labels_) > 0.9, "the modules are found")
    row = {"input": f"modules({n}, {p:,})", "seconds": modules.best, "trials": modules.trials}
    row |= {"CoreClustering_seconds": cores.best, "ratio": modules.best / cores.best}
    if not quick:
        code = (
            f"import gpucore\ngpucore.CoreModules().fit(gpucore.datasets.make_modules({n}, {p}).X)"
        )
        row["peak_gigabytes"] = peak_gigabytes(code)
    yield row
