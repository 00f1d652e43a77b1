"""Score `CoreModules` on known regulons, planted modules, simulated counts and real tissues."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore import CoreClustering, CoreModules
from gpucore.datasets import make_counts, make_modules
from gpucore.datasets.store import find_local
from gpucore.io import read_gmt
from gpucore.metrics import set_recovery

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
MARKERS = {
    "T": ("CD3D", "CD3E"),
    "B": ("CD79A", "CD79B", "MS4A1"),
    "NK": ("NKG7", "GNLY"),
    "monocyte": ("FCGR3A", "AIF1", "LST1"),
}


def run(out: Path, quick: bool) -> None:
    seeds = range(1 if quick else 5)
    report("modules_planted", list(planted_rows(seeds, 1000 if quick else 4000)), out)
    report("modules_counts", list(count_rows(seeds, range(1 if quick else 20))), out)
    for name, rows in {
        "regulons": regulon_rows(["ecoli"] if quick else ["ecoli", "bsub"]),
        "liver": liver_rows(),
        "blood": blood_rows(),
    }.items():
        if found := list(rows):
            report(f"modules_{name}", found, out)
    report("modules_speed", list(speed_rows(quick)), out)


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


def regulon_rows(species: list[str]) -> Iterator[Row]:
    for name in species:
        if (path := _data(f"regulons/{name}.tsv.gz")) is None:
            continue
        X, sets = _table(path).T, read_gmt(path.with_name(f"{name}.gmt"))
        results = {"CoreModules": pd.Series(CoreModules().fit_predict(X), X.columns)}
        if (peer := _wgcna(path, name)) is not None:
            results["WGCNA, modules of 20 or more (default)"] = peer["min20"]
            results["WGCNA, modules of 5 or more"] = peer["min5"]
        for method, labels in results.items():
            row = {"data": name, "method": method, "modules": int(labels.max()) + 1}
            row |= {"assigned": (labels >= 0).mean(), **set_recovery(sets, labels)._asdict()}
            yield row | {"sets": len(sets)}


def liver_rows() -> Iterator[Row]:
    path = _data("matrices/FemaleLiver_datExpr.tsv.gz")
    if path is None or (peer := _wgcna(path, "liver")) is None:
        return
    X, traits = _table(path), _table(path.with_name("FemaleLiver_datTraits.tsv.gz"))
    theirs = peer["module"][X.columns].to_numpy()
    for size, signed in ((30, False), (30, True), (4, True)):
        model = CoreModules(min_cluster_size=size, signed=signed).set_output(transform="pandas")
        weight = model.fit_transform(X).corrwith(traits["weight_g"]).abs().max()
        row = {"τ": size, "signed": signed, "modules": model.n_clusters_}
        row["assigned"] = np.mean(model.labels_ >= 0)
        yield row | {"ari_to_wgcna": adjusted_rand_score(theirs, model.labels_), "weight_r": weight}


def blood_rows() -> Iterator[Row]:
    if (path := _data("matrices/10x_pbmc68k_reduced.h5ad")) is None:
        return
    import anndata

    adata = anndata.read_h5ad(path)
    model = CoreModules().fit(adata.raw.to_adata())
    labels, summary = pd.Series(model.labels_, adata.var_names), model.summary()
    scores = pd.DataFrame(model.transform(adata.raw.X), adata.obs_names)
    highest = scores.groupby(adata.obs["bulk_labels"], observed=True).mean().idxmax()
    for kind, markers in MARKERS.items():
        module = int(labels[list(markers)].mode()[0])
        row = {"cells": kind, "markers": " ".join(markers), "module": module}
        row["markers_in_it"] = int((labels[list(markers)] == module).sum()) * (module >= 0)
        if module >= 0:
            row |= summary.loc[module, ["size", "representative"]].to_dict()
            row["highest_in"] = highest[module]
        yield row


def speed_rows(quick: bool) -> Iterator[Row]:
    n, p, side = (100, 2000, 500) if quick else (100, 60_000, 20_000)
    X, planted = make_modules(n, p)
    cores = measure(lambda: CoreClustering().fit(X), 1 if quick else 3)
    modules = measure(lambda: CoreModules().fit(X), 1 if quick else 3)
    verify(adjusted_rand_score(planted, modules.result.labels_) > 0.9, "the modules are found")
    row = {"input": f"modules({n}, {p:,})", "seconds": modules.best, "trials": modules.trials}
    row |= {"CoreClustering_seconds": cores.best, "ratio": modules.best / cores.best}
    if not quick:
        code = (
            f"import gpucore\ngpucore.CoreModules().fit(gpucore.datasets.make_modules({n}, {p}).X)"
        )
        row["peak_gigabytes"] = peak_gigabytes(code)
    yield row

    options = {"median": 0.5, "n_programmes": 2} if quick else {"median": 0.03, "n_programmes": 20}
    counts = make_counts(side, side, dispersion=0, **options)
    start = time.perf_counter()
    labels = CoreModules().fit_predict(counts.X, covariates={"batch": counts.batch})
    seconds = time.perf_counter() - start
    verify(adjusted_rand_score(counts.labels, labels) > 0.8, "the programmes are found")
    name = f"{side:,} cells x {side:,} genes, {counts.X.nnz / side**2:.0%} stored, 3 batches"
    yield {"input": name, "seconds": seconds}


def _data(name: str) -> Path | None:
    if (path := find_local(name)) is None:
        print(f"Skipped: GPUCORE_DATA lacks {name}")
    return path


def _table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=0)


def _wgcna(data: Path, name: str) -> pd.DataFrame | None:
    """Read WGCNA's stored modules from the folder `expected`, beside the data's."""
    path = data.resolve().parents[2] / "expected" / f"wgcna_{name}.tsv.gz"
    return _table(path) - 1 if path.exists() else None
