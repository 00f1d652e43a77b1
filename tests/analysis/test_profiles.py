import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

import gpucore
from gpucore import CoreClustering, Graph, eigengenes
from tests import oracle
from tests.analysis.cases import fit, planted, transformed

ANALYSES = {
    "eigengenes": eigengenes,
    "membership": gpucore.module_membership,
    "extension": gpucore.extend_clusters,
    "traits": lambda model, X: gpucore.trait_associations(model, X, np.arange(40.0)),
    "bootstrap": lambda model, X: gpucore.bootstrap_support(model, X, n_resamples=2),
}
every_analysis = pytest.mark.parametrize("analyse", ANALYSES.values(), ids=ANALYSES)


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
@pytest.mark.parametrize("n", [40, 5])
def test_is_the_first_component_along_the_representative(similarity, n):
    X = planted()
    model, X = fit(X, similarity=similarity), X[:n]
    found = eigengenes(model, X)
    assert found.shape == (n, 3)
    assert found.index.equals(X.index)
    Z = transformed(X, similarity)
    Z = Z if similarity == "bicor" else Z - Z.mean(axis=0)
    Z /= np.linalg.norm(Z, axis=0)
    for cluster, representative in enumerate(model.representatives_):
        first = np.linalg.svd(Z[:, model.labels_ == cluster])[0][:, 0]
        first = (first - first.mean()) / first.std(ddof=1)
        first *= np.sign(first @ Z[:, representative])
        np.testing.assert_allclose(found[cluster], first, atol=1e-10)


@pytest.mark.parametrize("representative", ["center", None])
@pytest.mark.parametrize("seed", range(4))
def test_copies_of_f_and_of_minus_f(representative, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 1)) * np.repeat([1, -1], 10) + 0.2 * rng.normal(size=(50, 20))
    model = fit(X, min_cluster_size=11, representative=representative)
    profile = eigengenes(model, X)[0]
    assert np.corrcoef(profile, X[:, max(model.representatives_[0], 0)])[0, 1] > 0.95
    assert np.sign(X.T @ profile).tolist() == model.variables()["sign"].tolist()
    halves = eigengenes(fit(X, min_cluster_size=10, signed=True), X)
    assert halves[0].corr(halves[1]) < -0.95


def test_gaps_neither_shrink_a_sample_nor_invent_one():
    complete = planted()
    model = fit(complete)
    members = complete.columns[model.labels_ == 0]
    expected = eigengenes(model, complete)[0]
    extreme, blank = expected.abs().idxmax(), expected.abs().idxmin()
    X = planted(gaps=0.1)
    X.loc[extreme, members] = complete.loc[extreme, members[:2]]
    X.loc[blank, members] = np.nan
    found = eigengenes(model, X)[0]
    assert found.index[found.isna()].tolist() == [blank]
    assert found.corr(expected) > 0.99
    assert found[extreme] == pytest.approx(expected[extreme], rel=0.15)
    assert (found.mean(), found.std()) == pytest.approx((0, 1))


def test_members_that_are_constant_in_other_samples():
    model, X = fit(planted()), planted(seed=1)
    X.loc[:, model.labels_ == 1] = 0.1
    X.iloc[:, model.representatives_[0]] = 0.7
    found = eigengenes(model, X)
    rest = X.loc[:, model.labels_ == 0].drop(columns=X.columns[model.representatives_[0]])
    first = PCA(1).fit_transform((rest / rest.std()).to_numpy())[:, 0]
    assert abs(np.corrcoef(found[0], first)[0, 1]) == pytest.approx(1)
    assert found[1].isna().all()


@every_analysis
@pytest.mark.parametrize("similarity", ["pearson", "spearman"])
def test_every_form_of_the_data_gives_one_result(analyse, similarity):
    X = planted(gaps=0.03).astype(np.float32).astype(float)
    X = X.mask(X.abs() < 0.3 * X.std(), 0.0)
    X.iloc[7] = np.nan
    model = fit(X, similarity=similarity, min_coherence=0.8)
    expected = analyse(model, X).reset_index(drop=True)
    assert model.n_clusters_ == 3
    frozen = np.asfortranarray(X, np.float32)
    frozen.flags.writeable = False
    shuffled = X.assign(extra=np.inf).sample(frac=1, axis=1, random_state=0)
    forms = [frozen, shuffled, sparse.csr_matrix(X.to_numpy()), sparse.coo_array(X.to_numpy())]
    for form in [*forms, shuffled.astype(pd.SparseDtype(float, 0))]:
        found = analyse(model, form).reset_index(drop=True)
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


@every_analysis
def test_device_input(analyse, cupy):
    X = planted().to_numpy()
    model = fit(X, backend="cpu")
    pd.testing.assert_frame_equal(analyse(model, cupy.asarray(X)), analyse(model, X))


@every_analysis
def test_cudf_in_and_out(analyse, rapids):
    import cudf

    X = planted(gaps=0.05)
    found = analyse(fit(cudf.from_pandas(X)), cudf.from_pandas(X.iloc[:, ::-1]))
    pd.testing.assert_frame_equal(found.to_pandas(), analyse(fit(X), X), check_dtype=False)


@every_analysis
def test_no_cluster_gives_an_empty_result(analyse):
    X = planted()
    found = analyse(fit(X, min_coherence=1), X)
    assert found.empty or (found["cluster"] == -1).all()


def test_data_that_does_not_match_the_model():
    X = planted()
    model = fit(X)
    for other, message in [
        (X.drop(columns="g3"), "lacks 1 of the model's variables, such as 'g3'"),
        (X.T, "lacks 30 of"),
        (X.to_numpy()[:, 1:], "has 29 variables, but the model has 30"),
        (pd.concat([X, X["g2"]], axis=1), "'g2' is repeated"),
        (X.assign(g25=np.inf), r"25 \('g25'\) holds an infinite value"),
        (sparse.csr_array(X.assign(g4=-np.inf)), r"4 \('g4'\) holds an infinite value"),
        (X[:1], "at least 2 samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            eigengenes(model, other)


def test_models_without_samples():
    X = planted()
    given = fit(oracle.weights(X), similarity="precomputed")
    for model in (given, fit(Graph.from_edges([0], [1], [1.0], 30))):
        with pytest.raises(ValueError, match="fitted on samples by variables"):
            eigengenes(model, X)
    with pytest.raises(NotFittedError):
        eigengenes(CoreClustering(), X)
    with pytest.raises(ValueError, match=r"Expected a fitted model, .* got DataFrame"):
        eigengenes(X, given)
