from itertools import permutations

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

from gpucore import Clustering, CoreModules, module_preservation
from tests.analysis.cases import planted

X, OTHER = planted(), planted(seed=1)
LABELS = pd.Series([*np.repeat([0, 1, 2], 6), *np.repeat([0, 1, 2], 2), *[-1] * 6], X.columns)


def by_definition(first, second):
    """Return density and connectivity from two whole correlation matrices."""
    signs = np.outer(*[np.sign(first[0])] * 2)
    degrees = [(r * signs).sum(axis=0) - 1 for r in (first, second)]
    return degrees[1].mean() / (len(first) - 1), np.corrcoef(degrees)[0, 1]


@pytest.mark.parametrize("similarity", ["pearson", "spearman"])
def test_statistics_follow_their_definition(similarity):
    other = OTHER.assign(
        **{f"g{j}": OTHER[f"g{j}"].sample(frac=1, random_state=j).to_numpy() for j in range(12, 18)}
    )
    found = module_preservation(Clustering.of(LABELS, similarity=similarity), X, other)
    for row in found.itertuples():
        matrices = (d.loc[:, row.cluster == LABELS].corr(similarity).to_numpy() for d in (X, other))
        assert (row.density, row.connectivity) == pytest.approx(by_definition(*matrices))
    assert (found["p_adjusted"] < 0.01).tolist() == [True, True, False]


def test_p_values_match_a_count_of_every_draw():
    rng = np.random.default_rng(2)
    first = rng.normal(size=(20, 1)) + rng.normal(size=(20, 9)) * np.linspace(0.3, 1, 9)
    second = rng.normal(size=(20, 9))
    r, reference = np.corrcoef(second.T), np.corrcoef(first[:, :4].T)
    every = np.array([by_definition(reference, r[np.ix_(s, s)]) for s in permutations(range(9), 4)])
    (row,) = module_preservation(
        [0] * 4 + [-1] * 5, first, second, n_permutations=9999
    ).itertuples()
    expected = (every >= every[0] - 1e-9).mean(axis=0)
    assert (row.p_value, row.p_connectivity) == pytest.approx(expected, abs=0.02)
    expected = (every[0] - every.mean(axis=0)) / every.std(axis=0)
    assert (row.z_density, row.z_connectivity) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("width", [1024, 8])
def test_p_values_are_uniform_if_the_structure_is_another(monkeypatch, width):
    monkeypatch.setattr("gpucore.analysis.preservation.MAX_WIDTH", width)
    rng, labels = np.random.default_rng(3), np.arange(1200) // 6
    first = rng.normal(size=(30, 200))[:, labels] + rng.normal(size=(30, 1200))
    second = rng.permutation(first + rng.normal(size=(30, 1)), axis=1)
    found = module_preservation(labels, first, second, n_permutations=499)
    for name in ("p_value", "p_connectivity"):
        assert stats.kstest(found[name], "uniform").pvalue > 0.001


def test_many_samples_are_folded_only_for_the_permutations(monkeypatch):
    other = planted(600, seed=1)
    expected = module_preservation(LABELS, X, other)
    monkeypatch.setattr("gpucore.analysis.preservation.MAX_WIDTH", 200)
    found = module_preservation(LABELS, X, other)
    np.testing.assert_allclose(
        found[["density", "connectivity"]], expected[["density", "connectivity"]]
    )
    np.testing.assert_allclose(found["z_density"], expected["z_density"], rtol=0.2)


def test_the_second_cohort_is_matched_by_name():
    expected = module_preservation(LABELS, X, OTHER)
    mixed = OTHER.iloc[:, ::-1].assign(note="text")
    for other in (mixed, pl.from_pandas(mixed), sparse.csr_array(OTHER)):
        pd.testing.assert_frame_equal(module_preservation(LABELS, X, other), expected)
    with pytest.warns(UserWarning, match="1 of 3 clusters have under 3 variables"):
        found = module_preservation(LABELS, X, OTHER.iloc[:, 6:].assign(g6=1.0))
    assert found["n_variables"].tolist() == [2, 7, 8]
    cells = anndata.AnnData(OTHER.iloc[:, 1:])
    assert module_preservation(LABELS, X, cells)["n_variables"].tolist() == [7, 8, 8]
    assert found["p_value"].isna().tolist() == [True, False, False]
    with pytest.raises(ValueError, match=r"other has 0 of the 30 variables.*'G0'.*'g0'"):
        module_preservation(LABELS, X, OTHER.rename(columns=str.upper))
    assert module_preservation([-1] * 30, X, OTHER).shape == (0, 15)


def test_both_densities_are_of_the_fits_kind_after_covariates():
    batch = pd.Series(np.resize(["a", "b"], 40), X.index)
    model = CoreModules(similarity="spearman", normalize="none").fit(X, covariates=batch)
    found = module_preservation(model, X, np.exp(X / X.std()), covariates=batch, normalize="none")
    assert len(found)
    np.testing.assert_allclose(found["density"], found["density_reference"])


def cohort(loadings, n, seed):
    """Give each variable its loading on the factor that ten neighbours share."""
    rng = np.random.default_rng(seed)
    factors = np.repeat(rng.normal(size=(n, len(loadings) // 10)), 10, axis=1)
    return factors * loadings + rng.normal(size=factors.shape) * np.sqrt(1 - loadings**2)


def test_a_module_is_preserved_weakened_or_gone():
    labels = np.where(np.arange(300) < 30, np.arange(300) // 10, -1)
    first = cohort(np.repeat([0.9] * 3 + [0] * 27, 10), 100, 0)
    second = cohort(np.repeat([0.9, 0.47] + [0] * 28, 10), 100, 1)
    found = module_preservation(labels, first, second)
    assert found["verdict"].tolist() == ["preserved", "weakened", "not preserved"]
    assert found["weakened"].tolist() == [False, True, True]
    np.testing.assert_allclose(found["density_reference"], 0.81, atol=0.08)
    np.testing.assert_allclose(found["density"], [0.81, 0.22, 0], atol=0.08)


def test_weakening_holds_its_level_at_a_loss_of_a_quarter():
    first, second = (
        cohort(np.full(1500, np.sqrt(density)), n, n) for density, n in ((0.6, 40), (0.45, 25))
    )
    found = module_preservation(np.arange(1500) // 10, first, second, n_permutations=9)
    assert stats.kstest(found["p_weakened"], "uniform").pvalue > 0.001


@pytest.mark.parametrize("adjust", ["fdr", "bonferroni"])
def test_two_preserved_among_many_are_not_lost_to_the_floor_of_the_draws(adjust):
    labels = np.where(np.arange(1500) % 10 < 4, np.arange(1500) // 10, -1)
    first = cohort(np.full(1500, 0.95), 20, 0)
    second = cohort(np.repeat([0.95] * 2 + [0] * 148, 10), 20, 1)
    found = module_preservation(labels, first, second, adjust=adjust)
    assert found.query("p_adjusted <= 0.01")["cluster"].tolist() == [0, 1]
    assert (found["verdict"][2:] == "not preserved").all()


def test_z_summary_is_that_of_wgcna_on_female_and_male_liver(data_dir, expected_dir):
    # From WGCNA 1.72's modulePreservation with 50 permutations, on the tables made below. The
    # tolerance is for the random sets, which differ and leave about 12% of noise in the ratio.
    wgcna = {9: 12.8, 10: 15.0, 11: 7.99, 12: 13.0, 13: 12.0, 14: 16.5, 17: 2.67, 18: 1.92}
    files = "matrices/FemaleLiver_datExpr.tsv.gz", "studies/liver_male.tsv.gz"
    female, male = (pd.read_csv(data_dir / file, sep="\t", index_col=0) for file in files)
    female, male = (table.fillna(table.mean())[female.columns[::2]] for table in (female, male))
    labels = pd.read_csv(expected_dir / "wgcna_liver.tsv.gz", sep="\t", index_col=0)["module"]
    labels = labels[female.columns].where(labels.isin(wgcna))
    found = module_preservation(labels, female, male).set_index("cluster")
    assert found["z_summary"].to_dict() == pytest.approx(wgcna, rel=0.35)
    assert found.loc[[10, 18], "verdict"].tolist() == ["preserved", "weakened"]
