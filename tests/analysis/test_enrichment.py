from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from statsmodels.stats.multitest import multipletests

from gpucore import Clustering, gene_set_enrichment

GENES = [f"Gene{k}" for k in range(200)]
X = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 200)), columns=GENES)
LABELS = pd.Series(np.where(np.arange(200) < 60, np.arange(200) // 20, -1), GENES)
SETS = {
    "first": [*GENES[:12], "Gene0", "unmeasured"],
    "spread": GENES[::7],
    "last": GENES[150:],
    "absent": ["unmeasured"],
}


@pytest.mark.parametrize(("adjust", "method"), [("fdr", "fdr_bh"), ("bonferroni", "bonferroni")])
def test_matches_fishers_test_on_the_genes_that_vary(adjust, method):
    data, universe = X.assign(**dict.fromkeys(GENES[190:], 0.0)), set(GENES[:190])
    expected = {}
    for cluster in range(3):
        held = set(LABELS.index[cluster == LABELS])
        for name in ("first", "spread", "last"):
            marked = universe & set(SETS[name])
            cells = held & marked, held - marked, marked - held, universe - held - marked
            table = np.reshape(list(map(len, cells)), (2, 2))
            expected[cluster, name] = table[0, 0], stats.fisher_exact(table, "greater").pvalue
    expected = pd.DataFrame(expected, ["overlap", "p_value"]).T
    expected["p_adjusted"] = multipletests(expected["p_value"], method=method)[1]
    found = gene_set_enrichment(LABELS, data, SETS, adjust=adjust).set_index(
        ["cluster", "gene_set"]
    )
    assert set(found.index) == set(expected.index[expected["overlap"] > 0])
    np.testing.assert_allclose(found[list(expected)], expected.loc[found.index], rtol=1e-9)
    best = found.iloc[0]
    assert (best["universe"], best["set_size"], best["genes"]) == (190, 12, ", ".join(GENES[:12]))
    assert best["fold_enrichment"] == pytest.approx(190 / 20)
    numbered = {name: [GENES.index(g) for g in genes if g in GENES] for name, genes in SETS.items()}
    again = gene_set_enrichment(LABELS.to_numpy(), sparse.csr_array(data), numbered, adjust=adjust)
    np.testing.assert_array_equal(again["p_adjusted"], found["p_adjusted"])


def test_p_values_are_uniform_for_random_sets():
    rng = np.random.default_rng(1)
    sets = {k: rng.choice(4000, rng.integers(400, 1200), replace=False) for k in range(100)}
    labels = np.where(np.arange(4000) < 2400, np.arange(4000) // 600, -1)
    found = gene_set_enrichment(labels, rng.normal(size=(3, 4000)), sets)
    assert len(found) == 400
    assert stats.kstest(found["p_value"], "uniform").pvalue > 0.001
    assert found["p_adjusted"].min() > 0.05


def test_probes_of_one_gene_count_once():
    symbols = {gene: f"S{k // 2}" for k, gene in enumerate(GENES[:180])}
    (row,) = gene_set_enrichment(LABELS, X, {"a": ["S0", "S1"]}, gene_names=symbols).itertuples()
    assert (row.overlap, row.cluster_size, row.universe, row.genes) == (2, 10, 90, "S0, S1")


def test_case_and_versions_are_ignored_where_that_helps():
    expected = gene_set_enrichment(LABELS, X, SETS)
    upper = {name: [gene.upper() for gene in genes] for name, genes in SETS.items()}
    pd.testing.assert_frame_equal(gene_set_enrichment(LABELS, X, upper), expected)
    ids = {gene: f"ENSG{k:011}" for k, gene in enumerate(GENES)}
    by_id = {name: [ids.get(gene, gene) for gene in genes] for name, genes in SETS.items()}
    found = gene_set_enrichment(LABELS.to_numpy(), X.rename(columns=ids).add_suffix(".7"), by_id)
    np.testing.assert_array_equal(found["p_value"], expected["p_value"])


def test_other_identifiers_are_named():
    entrez = {"a": [*map(str, range(1000, 1100)), "Gene3"]}
    with pytest.raises(ValueError, match=r"other identifiers.*'1000'.*'Gene0'.*Give gene_names"):
        gene_set_enrichment(LABELS, X, entrez)
    with pytest.raises(ValueError, match="No variable, such as 'Gene0', is in gene_names"):
        gene_set_enrichment(LABELS, X, SETS, gene_names={"p1": "A"})
    with pytest.raises(ValueError, match="read_gmt"):
        gene_set_enrichment(LABELS, X, "sets.gmt")


def test_genes_that_the_fit_set_aside_are_not_in_the_universe():
    reason = np.where(np.arange(200) < 100, "too weak", "too rare")
    model = replace(Clustering.of(LABELS), member_columns={"reason": pd.CategoricalIndex(reason)})
    expected = gene_set_enrichment(LABELS[:100], X.iloc[:, :100], SETS)
    pd.testing.assert_frame_equal(gene_set_enrichment(model, X, SETS), expected)
