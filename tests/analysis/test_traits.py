import numpy as np
import pandas as pd
import pytest
from scipy import stats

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
        (pd.concat([traits, traits[5:6]]), "'s5' more than once"),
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
