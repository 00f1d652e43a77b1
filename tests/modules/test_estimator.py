import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import estimator_checks

import gpucore
from benchmarks import modules_simulated as scores
from gpucore import CoreModules, Graph
from gpucore.datasets import make_counts, make_modules, make_simulation
from gpucore.exceptions import ExcludedVariablesWarning, NoClusterWarning, ParameterError
from tests import oracle

VALUES, PLANTED = make_modules(60, 500)
X = pd.DataFrame(VALUES).add_prefix("g")


def test_planted_modules():
    rows = {row["input"][:3] + row["input"][-1]: row for row in scores.planted_rows(range(1), 4000)}
    assert rows["1000"]["mean_ari"] >= 0.95
    assert rows["30 0"]["mean_ari"] >= 0.7
    assert rows["100r"]["mean_ari"] >= 0.9
    assert rows["12 0"]["of_those_missed"] <= 1  # of 13; in 12 samples, two factors may be as one


def test_tables_and_eigengenes_follow_their_definitions():
    model = CoreModules().fit(X)
    summary, variables, found = model.summary(), model.variables(), model.transform(X)
    assert summary["size"].is_monotonic_decreasing
    for k, members in summary["members"].items():
        first = PCA(1).fit_transform((X[members] - X[members].mean()) / X[members].std())[:, 0]
        first *= np.sign(np.corrcoef(first, X[summary["representative"][k]])[0, 1])
        np.testing.assert_allclose(found[:, k], first / first.std(ddof=1), atol=1e-8)
        own = variables[variables["cluster"] == k]
        np.testing.assert_allclose(own["membership"], X[members].corrwith(pd.Series(first)))
        if summary["n_cores"][k] == 1:
            core = np.flatnonzero(own.reindex(variables.index)["is_core"] == 1)
            centre = core[oracle.representative(oracle.weights(VALUES[:, core], signed=True))]
            assert model.representatives_[k] == centre
    np.testing.assert_allclose(gpucore.eigengenes(model, X), found, atol=1e-8)


@pytest.mark.parametrize("case", ["plain", "gaps", "counts"])
def test_one_result_for_every_back_end_and_form(backend, case):
    counts = make_counts(50, 200, median=5, n_programmes=2)
    data, covariates = make_simulation((30, 20, 10), 40, 1.0).X, None
    if case == "gaps":
        data[np.random.default_rng(0).random(data.shape) < 0.1] = np.nan
    elif case == "counts":
        data, covariates = counts.X.toarray(), {"batch": counts.batch}
    expected = CoreModules(backend="cpu", n_jobs=1).fit(data, covariates=covariates)
    assert expected.n_clusters_ > 1
    for form in (data, sparse.csr_array(data)):
        found = CoreModules(backend=backend).fit(form, covariates=covariates)
        assert found.labels_.tolist() == expected.labels_.tolist()
        assert found.representatives_.tolist() == expected.representatives_.tolist()
        np.testing.assert_allclose(found.transform(form), expected.transform(data), atol=1e-8)


def test_the_sign_decides_whether_a_mirror_image_joins():
    flipped = VALUES * np.resize([1, -1], 500)
    count = PLANTED.max() + 1
    assert CoreModules().fit(flipped).n_clusters_ == 2 * count
    assert adjusted_rand_score(PLANTED, CoreModules(signed=False).fit_predict(flipped)) > 0.85


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
def test_a_sample_is_scored_by_itself_on_the_fitted_scale(similarity):
    counts = make_counts(80, 300, n_programmes=2)
    data, batch = counts.X.toarray(), pd.DataFrame({"batch": counts.batch})
    model = CoreModules(similarity=similarity).fit(data[:60], covariates=batch[:60])
    together = model.transform(data[60:], batch[60:])
    alone = [model.transform(data[[row]], batch.iloc[[row]])[0] for row in range(60, 80)]
    np.testing.assert_allclose(alone, together, atol=1e-9)
    truth = counts.activity[60:, counts.labels[model.representatives_]]
    assert np.corrcoef(truth.ravel(), together.ravel())[0, 1] > 0.9
    np.testing.assert_allclose(model.transform(data[:60]).std(axis=0, ddof=1), 1, atol=1e-6)
    with pytest.raises(ParameterError, match="not the fitted samples"):
        model.transform(data[20:])  # as many as were fitted
    assert np.isfinite(model.transform(data[60:], covariates=False)).all()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_transform_matches_columns_by_name_and_bears_a_few_missing(library):
    form = pytest.importorskip(library).DataFrame
    model = CoreModules().fit(form(X))
    expected = model.transform(VALUES)
    np.testing.assert_allclose(model.transform(form(X.iloc[:, ::-1].assign(note="a"))), expected)
    with pytest.warns(ExcludedVariablesWarning, match="scored on the others"):
        np.testing.assert_allclose(model.transform(form(X.iloc[:, 25:])), expected, atol=0.2)
    with pytest.raises(ValueError, match="named as in the fit"):
        model.transform(form(X.iloc[:, :100]))


def test_a_stored_model_scores_alike(tmp_path):
    counts = make_counts(40, 200, n_programmes=2)
    model = CoreModules().fit(counts.X, covariates={"batch": counts.batch})
    gpucore.save(model, tmp_path / "model.npz")
    for stored in (gpucore.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(stored.transform(counts.X), model.transform(counts.X))
        assert stored.summary().equals(model.summary())


def test_every_analysis_and_export_takes_modules(tmp_path):
    model = CoreModules().fit(X)
    extended = gpucore.extend_clusters(model, X)
    assert extended["cluster"].to_numpy()[model.labels_ >= 0].tolist() == [
        label for label in model.labels_ if label >= 0
    ]
    assert gpucore.bootstrap_support(model, X, n_resamples=2)["retained"].min() > 0.7
    gpucore.export.write_results(model, X, tmp_path)
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/png") == 3


def test_anndata(tmp_path):
    anndata = pytest.importorskip("anndata")
    counts = make_counts(60, 300, n_programmes=2)
    adata = anndata.AnnData(sparse.csr_matrix(counts.X))
    adata.obs["batch"] = counts.batch
    expected = CoreModules().fit(counts.X, covariates={"batch": counts.batch})
    assert CoreModules().fit_predict(adata, covariates="batch").tolist() == list(expected.labels_)
    gpucore.cluster_anndata(adata, CoreModules(), covariates="batch")
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "a.h5ad")
    stored = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert stored.var["core"].cat.codes.tolist() == expected.labels_.tolist()
    np.testing.assert_allclose(stored.obsm["X_core"], expected.transform(counts.X), atol=1e-8)


def test_counts_give_their_programmes_and_nothing_else():
    rows = pd.DataFrame(scores.count_rows(range(1), range(3)))
    assert rows["found"].equals(rows["planted"])
    assert not rows["other_modules"].any()
    assert rows["with_a_module"].sum() <= 1


@pytest.mark.parametrize("n", [6, 9])
def test_small_counts_that_agree_by_chance_are_no_module(n):
    tables = (make_counts(n, 8000, median=2, n_programmes=0, n_batches=1, random_state=seed).X
              for seed in range(4))  # fmt: skip
    assert sum(CoreModules().fit(table).n_clusters_ for table in tables) <= 1


def test_no_module_is_a_result_with_a_reason():
    noise = np.random.default_rng(0).normal(size=(40, 100))
    with pytest.warns(NoClusterWarning, match="No cluster is significant"):
        model = CoreModules().fit(noise)
    assert model.transform(noise).shape == (40, 0)
    assert model.summary().empty
    with pytest.raises(ValueError, match="a graph has no eigengenes"):
        CoreModules().fit(Graph.from_edges([0], [1]))


@estimator_checks.parametrize_with_checks([CoreModules()])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the check on the array API skips
    check(estimator)


def test_new_covariates_are_spelled_as_freely_as_the_fitted_ones():
    X = make_modules(60, 200).X + np.arange(60)[:, None] % 2
    diet = pd.DataFrame({"diet": ["Fat", "chow", "Fat", "Chow", "fat ", "chow"] * 10})
    model = CoreModules().fit(X, covariates=diet)
    assert model.n_clusters_
    np.testing.assert_array_equal(model.transform(X, diet), model.transform(X))
