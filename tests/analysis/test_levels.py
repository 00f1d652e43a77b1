"""Trait tests raise no more false alarms than they promise, and find what is there."""

from itertools import combinations

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols

from gpucore import Clustering, CoreModules, eigengenes, read_table, trait_associations
from gpucore.exceptions import ParameterError

SIMILARITIES = ["pearson", "spearman", "bicor"]


def of_columns(values, traits, **options):
    """Test each column as a cluster of its own."""
    return trait_associations(np.arange(values.shape[1]), values, traits, **options)


def share_with_a_finding(tests):
    """Take each trait for a study of its own."""
    least = tests.groupby("trait")["p_value"].agg(lambda p: stats.false_discovery_control(p).min())
    return (least < 0.05).mean()


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_rare_and_skewed_null_traits_on_real_genes(similarity, data_dir):
    rng = np.random.default_rng(0)
    X = pd.read_csv(data_dir / "regulons/ecoli.tsv.gz", sep="\t", index_col=0, nrows=2000).T
    X = X[X.kurt().nlargest(40).index].to_numpy()
    rare = np.column_stack([rng.permutation(len(X)) < 5 for _ in range(50)])
    traits = np.hstack([rare, rng.lognormal(size=(len(X), 50))])
    assert share_with_a_finding(of_columns(X, traits, similarity=similarity)) <= 0.08
    if similarity == "pearson":
        plain = stats.pearsonr(X.T[:, None], traits.T[None], axis=-1).pvalue
        assert (stats.false_discovery_control(plain).min(axis=0) < 0.05).mean() > 0.15


@pytest.mark.parametrize(
    ("n", "cases", "shift"), [(6, 3, 30), (8, 3, 30), (12, 3, 30), (18, 3, 10), (200, 5, 3)]
)
def test_real_effects_of_few_samples_are_found(n, cases, shift):
    values, is_case = np.random.default_rng(1).normal(size=(n, 60)), np.arange(n) < cases
    values[is_case, 0] += shift
    assert of_columns(values, {"case": is_case}).query("p_adjusted < 0.05")["cluster"].tolist() == [
        0
    ]


def test_no_pair_of_eight_real_samples_is_a_finding(data_dir):
    X = read_table(data_dir / "studies/airway_counts.csv.gz", "rows")
    pairs = np.column_stack([np.isin(range(8), pair) for pair in combinations(range(8), 2)])
    assert share_with_a_finding(trait_associations(CoreModules().fit(X), X, pairs)) <= 0.08


def test_a_rare_trait_gets_no_less_than_the_exact_permutation_test():
    values = np.random.default_rng(2).normal(size=(20, 1))
    values[:2] += 50
    (p_value,) = of_columns(values, {"case": np.arange(20) < 2})["p_value"]
    assert 1 / 190 < p_value < 4 / 190


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("law", ["normal", "lognormal"])
@pytest.mark.filterwarnings("ignore:.*nearly confounded")
def test_a_trait_that_only_follows_a_confounder(similarity, law):
    rng = np.random.default_rng(3)
    confounder = getattr(rng, law)(size=(150, 1))
    X, traits = (3 * confounder + rng.normal(size=(150, width)) for width in (120, 15))
    model = Clustering.of(np.arange(120) // 2, similarity=similarity)
    tests = trait_associations(model, X, traits, covariates=confounder)
    assert 0.025 < (tests["p_value"] < 0.05).mean() < 0.075
    real = {"real": traits[:, 0] + X[:, 0] + X[:, 1]}
    assert trait_associations(model, X, real, covariates=confounder)["p_adjusted"][0] < 1e-6


def test_kang_gets_the_paired_test_and_rare_genes_get_nothing(data_dir):
    cells = anndata.read_h5ad(data_dir / "cells/kang.h5ad")
    n_seen = np.asarray((cells.X > 0).sum(axis=0)).ravel()
    rare = cells.var_names[(n_seen >= 10) & (n_seen < 40)][:160]
    labels = pd.Series([0] * 4 + [1 + k // 4 for k in range(160)])
    cells = cells[:, ["NKG7", "GZMB", "GNLY", "CCL5", *rare]].copy()
    cells.X = cells.X.log1p()
    is_cd8 = cells.obs["cell_type"] == "CD8 T"
    tests = trait_associations(labels.to_numpy(), cells, "cell_type", groups="donor")
    (row,) = tests.query("cluster == 0 and trait == 'cell_type=CD8 T'").itertuples()
    means = (
        eigengenes(labels.to_numpy(), cells)[0]
        .groupby([cells.obs["donor"], is_cd8], observed=True)
        .mean()
    )
    assert row.p_value == pytest.approx(stats.ttest_rel(*means.unstack().to_numpy().T).pvalue)
    assert row.p_adjusted < 0.05
    assert tests.query("p_adjusted < 0.05")["correlation"].abs().min() > 0.02


def test_a_condition_within_each_cell_type_is_tested_on_donors_means():
    rng = np.random.default_rng(4)
    obs = pd.DataFrame(
        {"donor": rng.choice(list("abcdef"), 900), "kind": rng.choice(["B", "T"], 900)}
    )
    obs["treated"], obs["ill"] = rng.random(900) < 0.5, obs["donor"] < "d"
    obs.loc[:1, "kind"] = "scarce"
    response = obs["donor"].map(dict(zip("abcdef", [2, 3, 2.5, 4, 3, 1.5], strict=True)))
    score = rng.normal(size=900) + response * (obs["treated"] & (obs["kind"] == "B"))
    cells = anndata.AnnData(score.to_numpy()[:, None], obs.rename(index=str))
    tests = trait_associations([0], cells, ["treated", "ill"], groups="donor", within="kind")
    tests = tests.set_index("trait")
    assert tests.query("p_adjusted < 0.05").index.tolist() == ["treated in B"]
    assert tests.query("within == 'scarce'")["p_value"].isna().all()
    own = obs.assign(score=score).query("kind == 'B'")
    means = own.pivot_table("score", "donor", "treated")
    assert tests.at["treated in B", "p_value"] == pytest.approx(stats.ttest_rel(*means.values.T)[1])
    means = own.groupby("donor")["score"].mean()
    assert tests.at["ill in B", "p_value"] == pytest.approx(
        stats.ttest_ind(means[:3], means[3:])[1]
    )
    with pytest.raises(ParameterError, match="within has 900 values"):
        trait_associations([0], cells, "ill", within=np.arange(900))
    with pytest.raises(ParameterError, match="traits names 'Ill'"):
        trait_associations([0], cells, "Ill")


def test_covariates_of_many_levels_need_no_matrix():
    rng, pair = np.random.default_rng(5), np.arange(100_000) // 2
    values = rng.normal(size=(50_000, 2))[pair] + rng.normal(size=(100_000, 2))
    table = {"after": np.arange(100_000) % 2, "pair": pd.Categorical(pair)}
    tests = of_columns(values, table, covariates="pair")
    np.testing.assert_allclose(tests["p_value"], stats.ttest_rel(values[::2], values[1::2]).pvalue)
    with pytest.warns(UserWarning, match="too many different values.*'pair'"):
        assert len(of_columns(values, table)) == 2


def test_crossed_and_nested_categories_give_the_linear_model():
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"y": rng.normal(size=120), "dose": rng.uniform(size=120)})
    plate = rng.integers(20, size=120)
    levels = {"plate": plate, "site": plate // 5, "day": rng.integers(3, size=120)}
    table = table.assign(**{name: pd.Categorical(codes) for name, codes in levels.items()})
    tests = of_columns(table[["y"]], table.drop(columns="y"), covariates=list(levels))
    assert tests["p_value"][0] == pytest.approx(
        ols("y ~ plate + day + dose", table).fit().pvalues["dose"]
    )
