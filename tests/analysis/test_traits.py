import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols

from gpucore import CoreClustering, eigengenes, read_table, trait_associations
from tests.analysis.cases import fit, planted

X = planted()


@pytest.fixture(scope="module")
def model():
    return fit(X)


@pytest.fixture
def traits():
    rng = np.random.default_rng(1)
    columns = {"weight": X["g0"] + rng.normal(size=40), "age": rng.integers(9, size=40)}
    return pd.DataFrame(columns).mask(rng.random((40, 2)) < 0.2)


@pytest.mark.parametrize(
    ("similarity", "test"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]
)
def test_matches_scipy(similarity, test, traits):
    model = fit(X, similarity=similarity)
    found, profiles = trait_associations(model, X, traits), eigengenes(model, X)
    assert len(found) == 6
    for row in found.itertuples():
        values = traits[row.trait].dropna()
        expected = test(profiles.loc[values.index, row.cluster], values)
        assert (row.correlation, row.p_value) == pytest.approx(tuple(expected), rel=1e-9, abs=0)
        assert row.n_samples == len(values)
    best = found.loc[found["p_adjusted"].idxmin()]
    assert (best["cluster"], best["trait"]) == (model.labels_[0], "weight")


def test_units_do_not_matter(model, traits):
    found = trait_associations(model, X, traits * [1e200, 1e-200])
    pd.testing.assert_frame_equal(found, trait_associations(model, X, traits))


def test_only_real_tests_are_adjusted_for(model, traits):
    traits = traits.assign(same=1.0, empty=np.nan, rare=X["g0"][:2], lone=X["g0"][:1])
    found = trait_associations(model, X, traits)
    is_test = found["trait"].isin(["weight", "age"])
    assert found.loc[~is_test, ["correlation", "p_value", "p_adjusted"]].isna().all(axis=None)
    ordered = found[is_test].sort_values("p_value", ascending=False)
    expected = np.minimum.accumulate(ordered["p_value"] * 6 / np.arange(6, 0, -1))
    np.testing.assert_allclose(ordered["p_adjusted"], expected)
    strict = trait_associations(model, X, traits, adjust="bonferroni")
    np.testing.assert_allclose(strict["p_adjusted"], (found["p_value"] * 6).clip(upper=1))


def test_samples_are_matched_by_name(model, traits):
    expected = trait_associations(model, X, traits)
    others = traits[:2].set_axis(["other", "other"])
    numbered = X.set_axis([str(i) for i in range(40)])
    for data, table in [
        (X, pd.concat([others, traits[::-1]])),
        (X, dict(traits[::-1].items())),
        (X.to_numpy(), traits),
        (numbered, traits.reset_index(drop=True)[::-1]),
        (X.set_axis(["twin"] * 40), traits.set_axis(["twin"] * 40)),
    ]:
        pd.testing.assert_frame_equal(trait_associations(model, data, table), expected)
    with pytest.warns(UserWarning, match="3 of 40 samples, such as 's0'"):
        partial = trait_associations(model, X, traits["weight"][3:])
    assert partial["n_samples"].tolist() == [traits["weight"][3:].count()] * 3


def test_text_becomes_numbers(model):
    def cycle(*values):
        return pd.Series(list(values) * (40 // len(values)), X.index)

    nan = np.nan
    given = {
        "sex": cycle("F", "M ", None, "M", "NA"),
        "drug": cycle("none", "a", "b", ""),
        "dose": cycle("1.5", " 2", "n/a", 4),
        "batch": cycle(7, 3).astype(pd.CategoricalDtype([7, 3, 5])),
        "ill": cycle(True, False, None, True),
        "litter": cycle(1, 5, None, 2).astype("Int64"),
        "born": pd.to_datetime(cycle("2020-01-01", "2020-01-03", None, "2020-01-09")),
        "tag": X.index,
    }
    expected = {
        "sex=M": cycle(0, 1, nan, 1, nan),
        "drug=a": cycle(0, 1, 0, nan),
        "drug=b": cycle(0, 0, 1, nan),
        "drug=none": cycle(1, 0, 0, nan),
        "dose": cycle(1.5, 2, nan, 4),
        "batch=3": cycle(0, 1),
        "ill": cycle(1, 0, nan, 1),
        "litter": cycle(1, 5, nan, 2),
        "born": cycle(0, 2, nan, 8),
    }
    with pytest.warns(UserWarning, match="left out.*'tag'"):
        found = trait_associations(model, X, pd.DataFrame(given))
    pd.testing.assert_frame_equal(found, trait_associations(model, X, pd.DataFrame(expected)))


def test_bad_traits(model, traits):
    stray = traits.astype(object)
    stray.loc["s4", "weight"] = "died"
    for table, message in [
        (stray, "'weight' holds numbers, but 'died' for sample 's4'"),
        (traits.assign(dose="1,5"), "'dose' holds numbers, but '1,5'"),
        (traits.assign(age=np.inf), "'age' holds an infinite value"),
        (traits.reset_index(drop=True), "No sample of X, such as 's0'"),
        (pd.concat([traits, traits[5:6].set_axis(["s6"])])[["weight"]], "'s6' more than once"),
        (traits.to_numpy()[1:], "39 rows, but X has 40 samples"),
        (traits[[]], "no column that can be tested"),
    ]:
        with pytest.raises(ValueError, match=message):
            trait_associations(model, X, table)
    with pytest.raises(ValueError, match="adjust must be"):
        trait_associations(model, X, traits, adjust="holm")


def test_mouse_liver_has_a_module_for_weight(data_dir):
    liver, traits = (
        read_table(data_dir / f"matrices/FemaleLiver_dat{name}.tsv.gz", "columns")
        for name in ("Expr", "Traits")
    )
    model = CoreClustering(min_cluster_size=30, min_coherence=0.7, backend="cpu").fit(liver)
    found = trait_associations(model, liver, traits).query("trait == 'weight_g'")
    expected = eigengenes(model, liver).corrwith(traits["weight_g"])
    np.testing.assert_allclose(found["correlation"], expected, atol=1e-12)
    assert found["p_adjusted"].min() < 1e-6


def singletons(values):
    """Make each column a cluster, so that its eigengene is the column."""
    return np.arange(values.shape[1]), values


def assert_uniform(p_values):
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


def test_covariates_give_the_test_of_a_linear_model(model, traits):
    rng = np.random.default_rng(2)
    table = traits.assign(batch=np.resize(["1", "2", "3"], 40), sex=rng.choice(["F", "M"], 40))
    found = trait_associations(model, X, table, covariates=["batch", "age"])
    assert found["trait"].unique().tolist() == ["weight", "sex=M"]
    for row in found.itertuples():
        frame = table.assign(y=eigengenes(model, X)[row.cluster])
        fitted = ols(f"y ~ C(batch) + age + {row.trait.split('=')[0]}", frame).fit()
        term = {"weight": "weight", "sex=M": "sex[T.M]"}[row.trait]
        t = fitted.tvalues[term]
        expected = t / np.sqrt(t**2 + fitted.df_resid), fitted.pvalues[term], fitted.nobs
        assert (row.correlation, row.p_value, row.n_samples) == pytest.approx(expected, rel=1e-8)
    apart = table[["weight", "sex"]], table[["batch", "age"]][::-1]
    pd.testing.assert_frame_equal(
        trait_associations(model, X, apart[0], covariates=apart[1]), found
    )


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
def test_p_values_are_uniform_under_a_batch_effect(similarity):
    rng, batch = np.random.default_rng(3), np.arange(45) % 3
    values = rng.normal(size=(45, 400)) + rng.normal(size=(3, 400))[batch]
    table = {"dose": batch + rng.normal(size=45), "batch": pd.Categorical(batch)}
    options = {"covariates": "batch", "similarity": similarity}
    assert_uniform(trait_associations(*singletons(values), table, **options)["p_value"])


def test_donors_count_once():
    rng = np.random.default_rng(4)
    donor = np.repeat(np.arange(10), rng.integers(10, 60, 10))
    table = pd.DataFrame({"donor": donor, "ill": donor % 2, "treated": np.arange(len(donor)) % 2})
    own = rng.normal(size=(10, 2, 400))  # each donor has a level and a response of their own
    values = rng.normal(size=(len(donor), 400)) + own[donor, table["treated"]]
    found = trait_associations(*singletons(values), table, groups="donor").set_index("trait")
    assert set(found["n_samples"]) == {10}
    means = pd.DataFrame(values).groupby(donor).mean()
    expected = stats.ttest_ind(means[::2], means[1::2]).pvalue
    np.testing.assert_allclose(found.loc["ill", "p_value"], expected, rtol=1e-8)
    for trait in ("ill", "treated"):
        assert_uniform(found.loc[trait, "p_value"])
    naive = trait_associations(*singletons(values), table[["ill", "treated"]])
    assert (naive["p_value"] < 0.05).mean() > 0.4


def test_pairs_get_the_paired_test():
    values = np.random.default_rng(5).normal(size=(16, 5))
    after, patient = {"after": np.arange(16) % 2}, np.arange(16) // 2
    found = trait_associations(*singletons(values), after, groups=patient)
    np.testing.assert_allclose(found["p_value"], stats.ttest_rel(values[::2], values[1::2]).pvalue)


def test_confounding_is_named(model, traits):
    batch = np.repeat(list("abcd"), 10)
    table = traits.assign(batch=batch, ill=batch < "c", sex=np.resize(["F", "M"], 40))
    with pytest.warns(UserWarning, match="covariate 'batch' is confounded with 'ill':"):
        found = trait_associations(model, X, table, covariates=["sex", "batch"])
    assert found.loc[found["p_value"].isna(), "trait"].tolist() == ["ill"] * 3
    with pytest.raises(ValueError, match="'batch' is confounded with 'ill'"):
        trait_associations(model, X, table[["batch", "ill"]], covariates="batch")
    with pytest.raises(ValueError, match="'tag' is confounded with 'ill'"):
        trait_associations(model, X, table[["ill"]].assign(tag=X.index), covariates="tag")
    close = {"size": table["ill"] + 0.1 * X["g24"], "batch": table["batch"]}
    with pytest.warns(UserWarning, match="'batch' is nearly confounded with 'size'"):
        trait_associations(model, X, close, covariates="batch")


def test_names_that_do_not_match_are_shown(model, traits):
    with pytest.warns(UserWarning, match=r"ignoring case and punctuation, as 's0' to 'S\.0'"):
        trait_associations(model, X, traits.rename(index=lambda name: f"S.{name[1:]}"))
    with pytest.warns(UserWarning, match="1 of 40 samples, such as 's7'.* such as 'seven'"):
        trait_associations(model, X, traits.rename(index={"s7": "seven"}))
    with pytest.raises(ValueError, match="names 'Age', but the traits have only 'weight', 'age'"):
        trait_associations(model, X, traits, covariates="Age")
