import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import gene_significance, module_membership, trait_associations
from tests.analysis.cases import fit, planted


def sample_table(X):
    rng = np.random.default_rng(1)
    columns = {"weight": X["g0"] + rng.normal(size=40), "sex": rng.choice(["F", "M"], 40)}
    return pd.DataFrame(columns).assign(donor=np.repeat(list("abcdefgh"), 5))


@pytest.mark.parametrize(("similarity", "gaps"), [("pearson", 0.1), ("spearman", 0.0)])
def test_every_variable_has_its_correlations_and_its_kme(similarity, gaps):
    X = planted(gaps=gaps).assign(g29=1.0)
    model, traits = fit(X, similarity=similarity), sample_table(X)[["weight", "sex"]]
    found, kme = gene_significance(model, X, traits), module_membership(model, X)[:-1]
    assert found.index.tolist() == X.columns.tolist()
    assert found["cluster"].tolist() == model.labels_.tolist()
    for name, values in {"r_weight": traits["weight"], "r_sex=M": traits["sex"] == "M"}.items():
        expected = X.iloc[:, :-1].corrwith(values, method=similarity)
        np.testing.assert_allclose(found[name][:-1], expected, atol=1e-12)
    closest = np.where(model.labels_[:-1] >= 0, model.labels_[:-1], kme.abs().idxmax(axis=1))
    assert found["closest"].tolist() == [*closest, -1]
    np.testing.assert_allclose(found["membership"][:-1], kme.to_numpy()[np.arange(29), closest])
    assert found.iloc[-1, 2:].isna().all()


@pytest.mark.parametrize("options", [{"covariates": "donor"}, {"groups": "donor"}])
@pytest.mark.filterwarnings("ignore:.*nearly confounded")
def test_correlations_are_those_that_a_cluster_of_one_would_get(options):
    X = planted()
    traits = sample_table(X).assign(age=np.repeat(np.arange(8.0) ** 2, 5) + X["g28"] / 9)
    found = gene_significance([-1] * 30, sparse.csr_array(X), traits, **options)
    tests = trait_associations(np.arange(30), X, traits, **options)
    np.testing.assert_allclose(found.filter(like="r_").to_numpy().ravel(), tests["correlation"])
    assert found["membership"].isna().all()
