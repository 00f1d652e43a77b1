"""How often the tests of traits, gene sets and weakening report something that is not there."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import gpucore
from benchmarks.timing import report, verify
from gpucore.datasets import make_counts, make_modules
from gpucore.datasets.store import find_local

Row = dict[str, Any]

SIMILARITIES = ("pearson", "spearman", "bicor")
STUDIES = {  # the file, and where it has its genes
    "airway": ("studies/airway_counts.csv.gz", "rows"),
    "cerebellum": ("studies/cerebellum_counts.csv.gz", "rows"),
    "macrophages": ("studies/macrophage_counts.tsv.gz", "rows"),
    "Pickrell": ("studies/pickrell_counts.tsv.gz", "rows"),
    "liver": ("matrices/FemaleLiver_datExpr.tsv.gz", "columns"),
    "E. coli": ("regulons/ecoli.tsv.gz", "rows"),
}
MOST = 8  # percent of null traits, over the studies together: one row of 200 draws is too noisy


def run(out: Path, quick: bool) -> None:
    if rows := list(trait_rows(["liver"] if quick else list(STUDIES), quick)):
        table = report("levels_traits", rows, out)
        pooled = table.groupby(["similarity", "trait"])["percent"].mean()
        verify(quick or pooled.max() <= MOST, "null traits have few findings")
    report("levels_confounder", list(confounder_rows(1 if quick else 10)), out)
    report("levels_gene_sets", [gene_set_row(10 if quick else 1)], out)
    report("levels_weakening", list(weakening_rows(1 if quick else 10)), out)


def trait_rows(names: list[str], quick: bool) -> Iterator[Row]:
    """Take each random trait for a study of its own, and count those with a significant module."""
    rng, draws = np.random.default_rng(0), 5 if quick else 200
    for name in names:
        file, variables = STUDIES[name]
        if (path := find_local(file)) is None:
            print(f"Skipped: GPUCORE_DATA lacks {file}")
            continue
        X = gpucore.read_table(path, variables)
        X, n = X.iloc[:, :300] if quick else X, len(X)
        order = rng.random((n, draws)).argsort(axis=0)
        kinds = {f"{count} cases": order < count for count in (2, 5) if count < n / 2}
        kinds["log-normal"] = rng.lognormal(size=(n, draws))
        for similarity in SIMILARITIES:
            model = gpucore.CoreModules(similarity=similarity).fit(X)
            if not model.n_clusters_:  # the ranks of eight samples agree too often by chance
                continue
            for kind, traits in kinds.items():
                tests = gpucore.trait_associations(model, X, traits)
                r = tests["correlation"].abs()
                plain = stats.beta.cdf(1 - r**2, (n - 2) / 2, 0.5)
                yield {
                    "data": name,
                    "samples": n,
                    "similarity": similarity,
                    "modules": model.n_clusters_,
                    "trait": kind,
                    "percent": _percent_with_a_finding(tests["p_value"].to_numpy(), draws),
                    "by_the_t_test_alone": _percent_with_a_finding(plain, draws),
                }


def confounder_rows(repeats: int) -> Iterator[Row]:
    """Let modules and traits follow a covariate, which is adjusted for, and nothing else."""
    rng, n, labels = np.random.default_rng(0), 100, np.arange(80) // 4
    for law in ("normal", "lognormal"):
        row: Row = {"confounder": law}
        for similarity in SIMILARITIES:
            model, p_values = gpucore.Clustering.of(labels, similarity=similarity), []
            for _ in range(repeats):
                confounder = getattr(rng, law)(size=(n, 1))
                factors, traits = 3 * confounder + rng.normal(size=(2, n, 20))
                X = factors[:, labels] + rng.normal(0, 0.5, (n, len(labels)))
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*nearly confounded")
                    tests = gpucore.trait_associations(model, X, traits, covariates=confounder)
                p_values.append(tests["p_value"])
            row[f"percent_{similarity}"] = 100 * np.mean(np.array(p_values) < 0.05)
        yield row


def gene_set_row(shrink: int) -> Row:
    """Draw random sets of expressed genes, in counts that have many near-silent genes too."""
    rng, n_expressed = np.random.default_rng(0), 2000 // shrink
    expressed = make_counts(60, n_expressed, median=50, n_programmes=max(8 // shrink, 2)).X
    X = np.hstack([expressed.toarray(), rng.poisson(0.1, (60, 10_000 // shrink))])
    sets = {k: rng.choice(n_expressed, 100, replace=False) for k in range(500 // shrink)}
    model = gpucore.CoreModules().fit(X)
    tests = gpucore.gene_set_enrichment(model, X, sets)
    return {
        "genes": X.shape[1],
        "universe": tests["universe"].iloc[0],
        "tests": model.n_clusters_ * len(sets),
        "significant": (tests["p_adjusted"] < 0.05).sum(),
    }


def weakening_rows(repeats: int) -> Iterator[Row]:
    """Fit half of the samples, and test in the other half, where the modules are the same."""
    for n in (12, 30, 100):
        tables = []
        for seed in range(repeats):
            first, second = np.split(make_modules(2 * n, 300 * min(repeats, 5), seed).X, 2)
            model = gpucore.CoreModules().fit(first)
            tables.append(gpucore.module_preservation(model, first, second))
        table = pd.concat(tables)
        yield {"samples": n, "modules": len(table), "weakened": table["weakened"].sum()}


def _percent_with_a_finding(p_values: Any, draws: int) -> float:
    adjusted = stats.false_discovery_control(p_values.reshape(-1, draws))
    return 100 * np.mean(adjusted.min(axis=0) < 0.05)
