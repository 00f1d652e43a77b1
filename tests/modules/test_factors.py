"""A module is all that measures one factor; families and cohorts build on that."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster
from sklearn.metrics import adjusted_rand_score

import gpucore
from benchmarks.modules_simulated import jaccard, plant
from gpucore import CoreClustering, CoreModules
from gpucore.datasets import make_counts
from gpucore.exceptions import NoClusterWarning, ParameterError


@pytest.mark.parametrize(
    "case", [(30, 1, 0.5, 0), (100, 1, 0.3, 0), (600, 1, 0.3, 0), (100, 5, 0.5, 0.6)]
)
def test_a_module_comes_out_whole(case):
    for seed in range(3):
        X, planted = plant(*case, seed, n_noise=600)
        model = CoreModules().fit(X)
        assert model.n_clusters_ == case[1]
        assert jaccard(planted, model.labels_) > 0.85


def test_a_programme_is_found_under_a_stronger_one():
    rng = np.random.default_rng(0)
    broad, own = rng.normal(size=(2, 1500, 1))
    X = rng.normal(size=(1500, 200))
    X[:, :100] += broad * np.linspace(3, 1, 100)
    X[:, 90:100] += 0.6 * own  # every one of these is closest to a member of the broad module
    assert CoreModules().fit(X[:400]).n_clusters_ == 1  # too few samples to look under it
    labels = CoreModules().fit_predict(X)
    assert len(set(labels[90:100])) == 1
    assert labels[90] not in (-1, labels[0])


@pytest.mark.parametrize("options", [{}, {"signed": False}, {"similarity": "bicor"}])
@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_columns_changes_nothing(options, seed):
    X = make_counts(30, 600, median=10, random_state=seed).X.toarray()
    order = np.random.default_rng(seed).permutation(600)
    first, second = (CoreModules(**options).fit(each) for each in (X, X[:, order]))
    assert first.n_clusters_ >= 5
    assert adjusted_rand_score(first.labels_[order], second.labels_) == 1
    assert adjusted_rand_score(first.families().labels[order], second.families().labels) == 1


def two_families():
    """Return three related modules and two others, with 40 variables between the first three."""
    (left, _), (right, _) = plant(200, 3, 0.7, 0.7, 0, 90, 0), plant(200, 2, 0.7, 0.7, 1, 40, 200)
    between = left.mean(axis=1, keepdims=True) + np.random.default_rng(2).normal(size=(200, 40))
    return pd.DataFrame(np.hstack([left, right, between])).add_prefix("g")


def test_families_are_branches_of_the_tree_of_modules():
    model = CoreModules().fit(two_families())
    families, summary = model.families(), model.summary()
    assert (model.n_clusters_, families.n_clusters) == (5, 2)
    assert (families.labels[:90] == 0).all()
    assert (families.labels[90:130] == 1).all()
    assert (families.labels[-40:] == 0).all()
    assert model.variables()["family"].tolist() == families.labels.tolist()
    assert summary["family"].tolist() == families.labels[model.representatives_].tolist()
    for level in (-1, 0.5, 0.7, 1):
        expected = fcluster(model.to_clustering().module_tree, 1 - level, "distance")
        found = model.families(level).labels[model.representatives_]
        assert adjusted_rand_score(expected, found) == 1
    assert [model.families(n_families=k).n_clusters for k in (1, 3, 99)] == [1, 3, 5]


def test_every_analysis_takes_families(tmp_path):
    X = two_families()
    gpucore.save(CoreModules().fit(X), tmp_path / "model.npz")
    families = gpucore.load(tmp_path / "model.npz").families()
    assert gpucore.eigengenes(families, X).shape == (200, 2)
    assert gpucore.bootstrap_support(families, X, n_resamples=2)["support"].min() > 0.7
    with pytest.raises(ParameterError, match="Fit CoreModules"):
        CoreClustering().fit(X).to_clustering().families()


def test_a_consensus_module_holds_in_each_cohort():
    X, planted = plant(160, 3, 0.6, 0, 0, 90, 300)
    cohorts = np.repeat(["a", "b"], 80)
    X[80:, planted == 2] = np.random.default_rng(1).normal(size=(80, 30))  # holds in "a" alone
    X[80:, -100:] += 3  # differs between the cohorts, and holds in neither
    assert CoreModules().fit(X).n_clusters_ == 4
    model = CoreModules().fit(X, cohorts=cohorts)
    assert model.n_clusters_ == 2
    assert jaccard(np.where(planted == 2, -1, planted), model.labels_) > 0.9
    assert "not in every cohort" in set(model.variables()["reason"][planted == 2])
    scores = model.transform(X[78:82], cohorts=cohorts[78:82])
    np.testing.assert_allclose(scores, model.transform(X)[78:82], atol=1e-10)
    with pytest.warns(NoClusterWarning, match="No module holds in every cohort"):
        CoreModules().fit(X[:, (planted == 2) | (planted < 0)], cohorts=cohorts)
    with pytest.raises(ParameterError, match="a cohort of 2 sample"):
        CoreModules().fit(X, cohorts=np.arange(160) < 2)


def test_a_strong_variable_is_never_called_too_weak():
    X = two_families()
    model = CoreModules().fit(X)
    reasons = model.variables()["reason"]
    strongest = (gpucore.similarity_matrix(X, signed=True) - np.eye(X.shape[1])).max(axis=1)
    assert (reasons[-40:] == "follows a family only").any()
    assert (strongest[reasons == "too weak"] < 0.4).all()


def test_the_bootstrap_keeps_each_samples_group_and_cohort(monkeypatch):
    X, given = plant(40, 1, 0.7, 0, 0, 20, 20)[0], []
    X[:, -1] = np.arange(40)  # tells which rows were drawn
    model = CoreModules().fit(X, groups=np.arange(40) // 2, cohorts=np.arange(40) // 20)
    monkeypatch.setattr(CoreModules, "fit", lambda _, X, **rest: given.append((X, rest)) or model)
    gpucore.bootstrap_support(model, X, n_resamples=1)
    drawn, passed = given[0]
    assert passed["groups"].tolist() == (drawn[:, -1] // 2).tolist()
    assert passed["cohorts"].tolist() == (drawn[:, -1] // 20).tolist()
