import numpy as np
import pytest
from scipy import sparse

from gpucore import CoreModules, eigengenes, extend_clusters, module_membership
from gpucore.backends.scores import correlate, standardise
from gpucore.data.measures import get_measure
from gpucore.datasets import make_counts
from tests import oracle, samples
from tests.analysis.cases import cross_correlations, fit, planted

SIMILARITIES = ["pearson", "spearman", "bicor"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("gpucore.analysis.membership.BLOCK_VALUES", 1)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("kind", samples.KINDS)
def test_correlations_match_the_oracle(kind, similarity):
    X = samples.data(kind, 0, p=30)
    X = X[:, np.arange(30) % 7 > 0]  # float64 cannot hold the mean of the columns near 1e15
    X[:, 3] = np.where(np.isnan(X[:, -1]), 7.0, 1.0)  # constant wherever the last is observed
    overlap = oracle.default_overlap(X)
    r, count = correlate(
        *(standardise(part, get_measure(similarity)) for part in np.hsplit(X, [18])), overlap
    )
    np.testing.assert_allclose(r, cross_correlations(X[:, :18], X[:, 18:], similarity), atol=1e-12)
    assert (count == (~np.isnan(X[:, :18].T) * 1) @ ~np.isnan(X[:, 18:])).all()


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_membership_is_the_correlation_with_each_eigengene(similarity, gaps):
    X = planted(gaps=gaps).assign(g28=0.1)
    if gaps:
        X.iloc[2:, 29] = X.iloc[0, :6] = X.iloc[5] = np.nan
        X.iloc[0, 18] = 1e13  # faces the gap in its group's eigengene
    model = fit(X, similarity=similarity)
    found = module_membership(model, X)
    assert found.index.tolist() == X.columns.tolist()
    assert found.shape == (30, 3)
    expected = cross_correlations(X, eigengenes(model, X), similarity)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("signed", [False, True])
def test_extension_takes_the_closest_cluster(signed):
    X = planted(gaps=0.05).assign(g29=1.0)
    model = fit(X, signed=signed, min_cluster_size=3 if signed else 5)
    cores = model.labels_.copy()
    kme = cross_correlations(X, eigengenes(model, X))
    closeness = np.nan_to_num(kme if signed else np.abs(kme))
    nearest = np.where(closeness.max(axis=1) >= 0.55, closeness.argmax(axis=1), -1)
    expected = np.where(cores >= 0, cores, nearest)
    found = extend_clusters(model, X, min_membership=0.55)
    assert found["cluster"].tolist() == expected.tolist() != cores.tolist()
    assert found["is_core"].tolist() == (cores >= 0).tolist()
    own = np.where(expected >= 0, kme[np.arange(30), expected], np.nan)
    np.testing.assert_allclose(found["membership"], own)
    assert model.labels_.tolist() == cores.tolist()


def test_by_default_followers_join_and_noise_does_not():
    X = planted(n=100)
    model = fit(X)
    assert extend_clusters(model, X)["cluster"].tolist() == model.labels_.tolist()
    cores = model.labels_[:18].tolist()  # labels alone have no ξ to ask for
    assert extend_clusters(model.labels_, X)["cluster"].tolist() == [*cores, *cores[::3], *[-1] * 6]


def test_sparse_data_is_never_dense_whole(monkeypatch):
    X = sparse.hstack([planted().to_numpy(), sparse.random(40, 170, 0.2, random_state=0)], "csc")
    model, widths, toarray = fit(X), [], sparse.csc_array.toarray
    monkeypatch.setattr(
        sparse.csc_array, "toarray", lambda self: widths.append(self.shape[1]) or toarray(self)
    )
    assert module_membership(model, X).shape == (200, 3)
    assert not widths
    X.data[0] = np.nan  # with gaps, a few columns at a time are
    assert module_membership(model, X).shape == (200, 3)
    assert max(widths) <= 16


@pytest.mark.parametrize("level", [-0.1, 1.5, "high"])
def test_bad_levels(level):
    X = planted()
    with pytest.raises(ValueError, match="min_membership must be"):
        extend_clusters(fit(X), X, min_membership=level)


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
@pytest.mark.parametrize("adjusted", [False, True])
def test_sparse_counts_give_the_memberships_of_dense_ones(similarity, adjusted):
    counts = make_counts(90, 160, median=1, n_programmes=2)
    X = counts.X.toarray()
    X[4] = X[:, 7] = 0
    model = CoreModules(normalize="counts", similarity=similarity)
    model.fit(X, covariates=counts.batch if adjusted else None)
    expected = module_membership(model, X)
    assert expected.shape[1]
    np.testing.assert_allclose(module_membership(model, sparse.csr_array(X)), expected, atol=1e-9)
