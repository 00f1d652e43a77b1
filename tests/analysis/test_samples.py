import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from gpucore import Clustering, CoreModules
from gpucore.analysis.design import study_design
from gpucore.analysis.samples import batch_columns, check_samples


def checked(model, X, traits=None):
    clustering, design, batches = Clustering.of(model), None, None
    if traits is not None:
        design, batches = study_design(traits, None, None, X.index, len(X)), batch_columns(traits)
    return check_samples(clustering, clustering.align(X), design, batches)


def counts(depth):
    rng = np.random.default_rng(0)
    logs = rng.normal(3, 2, 300) + 0.2 * rng.normal(size=(len(depth), 300))
    logs[:, :20] += rng.normal(size=(len(depth), 1))
    return pd.DataFrame(rng.poisson(depth[:, None] * np.exp(logs))).add_prefix("g")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_components_and_distances_are_those_of_the_most_variable_genes(form, monkeypatch):
    monkeypatch.setattr("gpucore.analysis.samples._N_GENES", 10)
    monkeypatch.setattr("gpucore.data.inputs.matrices.BLOCK_VALUES", 30 * 7)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 60)) * rng.uniform(1, 5, 60)
    found, top = checked(np.arange(60) // 30, form(X)), X[:, np.argsort(-X.var(axis=0))[:10]]
    expected = PCA(3).fit(top)
    np.testing.assert_allclose(abs(found.table.filter(like="PC")), abs(expected.transform(top)))
    np.testing.assert_allclose(found.explained, expected.explained_variance_ratio_)
    second = np.sort(cdist(top, top))[:, 2]
    np.testing.assert_allclose(found.table["distance"], second / np.median(second))
    np.testing.assert_allclose(found.table["mean"], X.mean(axis=1))
    assert found.findings == []


@pytest.mark.parametrize(("n_strays", "named"), [(1, {0}), (2, {0, 1}), (5, set())])
def test_stray_samples_are_named_but_a_group_is_not(n_strays, named):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 200))
    X[:n_strays] += 4 * rng.normal(size=200)
    assert set(checked(np.zeros(200, int), X).outliers.index) == named


def test_an_empty_sample_is_named():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 20)), list("abcdefghij"))
    X.loc["c"] = np.nan
    (finding,) = checked(np.zeros(20, int), X).findings
    assert finding.endswith("are not used: 'c'.")


def test_the_sum_of_logarithms_is_not_called_depth():
    X = counts(np.resize([0.05, 0.2], 40))
    logged = np.log1p(X.div(X.sum(axis=1), axis=0) * 1e4)
    found = checked(np.zeros(300, int), logged, pd.DataFrame({"source": ["blood", "tonsil"] * 20}))
    assert "depth" not in found.table
    assert found.table["genes_seen"].tolist() == (X > 0).sum(axis=1).tolist()
    assert "follow sequencing depth" in found.findings[-1]


def test_traits_that_follow_depth_or_a_batch_are_named():
    rows = np.arange(40)
    X = counts(np.where(rows % 2, 4.0, 1.0))
    traits = pd.DataFrame(
        {
            "source": np.where(rows % 2, "blood", "tonsil"),
            "Flow cell": np.array([417, 611, 502, 502])[rows // 10],
            "ill": (rows // 10 == 1) | (rows == 0),
            "age": np.random.default_rng(1).normal(size=40),
        }
    )
    found = checked(CoreModules(normalize="counts").fit(X), X, traits)
    assert found.table["depth"].tolist() == X.sum(axis=1).tolist()
    assert found.table["genes_seen"].tolist() == (X > 0).sum(axis=1).tolist()
    depth, batch = found.findings
    share = np.corrcoef(np.log(X.sum(axis=1)), rows % 2)[0, 1] ** 2
    assert f"depth, which explains {share:.0%} of 'source'." in depth
    assert "'Flow cell', which explains 89% of 'ill'." in batch
