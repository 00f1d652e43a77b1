"""Analyses and new samples must meet the data as the fit saw it."""

import numpy as np
import pandas as pd
import pytest

import gpucore
from gpucore import Clustering, CoreClustering, CoreModules
from gpucore.datasets import make_counts, make_modules
from gpucore.exceptions import ParameterError

VALUES = make_modules(60, 400).X
BATCH = pd.DataFrame({"batch": np.resize(list("abc"), 60)})
SHIFTED = VALUES + 2 * np.random.default_rng(0).normal(size=(3, 400))[np.arange(60) % 3]


def test_a_date_counts_from_the_same_day_in_every_table():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60, freq="W")})
    X = VALUES + np.linspace(0, 3, 60)[:, None]
    model = CoreModules().fit(X, covariates=days)
    np.testing.assert_allclose(model.transform(X[50:51], days[50:51]), model.transform(X)[50:51])
    with pytest.raises(ParameterError, match="held dates in the fit"):
        model.transform(X[:1], pd.DataFrame({"day": [3.0]}))


@pytest.mark.parametrize("is_named", [False, True])
def test_the_fitted_samples_are_known_again_after_rounding(is_named):
    X = pd.DataFrame(SHIFTED).add_prefix("s", axis=0) if is_named else SHIFTED
    model = CoreModules().fit(X, covariates=BATCH.to_numpy())
    expected = gpucore.eigengenes(model, X)
    np.testing.assert_allclose(gpucore.eigengenes(model, X.round(4)), expected, atol=1e-3)
    if is_named:
        np.testing.assert_allclose(gpucore.eigengenes(model, X[::-1]), expected[::-1], atol=1e-8)
    else:
        with pytest.raises(ParameterError, match="not the fitted samples"):
            gpucore.eigengenes(model, X[::-1])


def test_an_analysis_of_other_samples_takes_their_covariates():
    model = CoreModules().fit(SHIFTED[:30], covariates=BATCH[:30])
    new, batch = SHIFTED[30:], BATCH[30:].reset_index(drop=True)
    with pytest.raises(ParameterError, match=r"Clustering.of\(model, covariates="):
        gpucore.eigengenes(model, new)
    residuals = pd.DataFrame(new).groupby(batch["batch"]).transform(lambda x: x - x.mean())
    found = gpucore.eigengenes(Clustering.of(model, covariates=batch), new)
    expected = gpucore.eigengenes(Clustering.of(model, covariates=False), residuals.to_numpy())
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_labels_from_elsewhere_can_be_analysed_on_normalised_counts():
    counts = make_counts(40, 400, n_programmes=2, depth_spread=1, n_batches=1)
    found = gpucore.eigengenes(Clustering.of(counts.labels, normalize="counts"), counts.X)
    assert found.corrwith(pd.DataFrame(counts.activity)).min() > 0.95


def test_the_order_in_memory_changes_no_bit():
    model = CoreClustering(min_coherence=0.5, whole_forest=True)
    weights = [
        model.fit(arrange(SHIFTED), covariates=BATCH).forest_.weight
        for arrange in (np.ascontiguousarray, np.asfortranarray)
    ]
    np.testing.assert_array_equal(*weights)


def test_too_many_levels_are_refused_before_any_work():
    levels = pd.Categorical(np.arange(100_000) // 2)
    with pytest.raises(ParameterError, match="50,000 levels"):
        CoreModules().fit(np.random.default_rng(0).random((100_000, 3)), covariates={"id": levels})


def test_whatever_takes_data_prepares_it_alike():
    counts = make_counts(40, 200, n_programmes=2)
    given = {"normalize": "counts", "covariates": {"batch": counts.batch}}
    model = CoreClustering(min_coherence=0.6, normalize="counts", whole_forest=True)
    forest = model.fit(counts.X, covariates=given["covariates"]).forest_
    found = gpucore.maximum_spanning_forest(counts.X, **given)
    np.testing.assert_array_equal(found.weight, forest.weight)
    matrix = gpucore.similarity_matrix(counts.X, **given)
    np.testing.assert_array_equal(matrix[forest.u, forest.v], forest.weight)
    swept = gpucore.sweep(counts.X, 10, 0.6, **given)
    assert swept.labels(10, 0.6).tolist() == model.labels_.tolist()
