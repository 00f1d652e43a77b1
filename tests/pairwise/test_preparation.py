"""`normalize` and `covariates`, where the rows to cluster are samples."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

from gpucore import CAST, Multidendrogram, MultiscaleClustering
from gpucore.exceptions import ParameterError

RNG = np.random.default_rng(0)
TISSUE, BATCH = np.arange(24) % 2, pd.DataFrame({"batch": [*"ab"]}).loc[np.arange(24) // 12]
BATCH = BATCH.reset_index(drop=True)
LOGS = RNG.normal(0, 0.5, (2, 200))[TISSUE] + RNG.normal(0, 0.1, (24, 200))
COUNTS = RNG.poisson(np.exp(5 + LOGS) * np.repeat([1, 20], 12)[:, None])
SHIFTED = LOGS + np.repeat(RNG.normal(0, 3, (2, 200)), 12, axis=0)

MODELS = [CAST(), Multidendrogram(2), MultiscaleClustering(n_init=1)]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@each_model
def test_covariates_are_removed_from_each_column(model):
    model = clone(model)
    np.testing.assert_array_equal(model.fit_predict(SHIFTED), np.arange(24) // 12)
    assert model.preparation_ is None
    np.testing.assert_array_equal(model.fit_predict(SHIFTED, covariates=BATCH), TISSUE)
    assert "batch" in str(pickle.loads(pickle.dumps(model)).preparation_)


@each_model
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_counts_are_clustered_by_their_kind_and_not_their_depth(model, form):
    model = clone(model).set_params(normalize="counts")
    np.testing.assert_array_equal(model.fit_predict(form(COUNTS)), TISSUE)


def test_the_cophenetic_correlation_is_that_of_the_prepared_rows():
    frame = pd.DataFrame(SHIFTED).add_prefix("s", axis=0)
    residuals = frame - frame.groupby(BATCH["batch"].to_numpy()).transform("mean")
    expected = Multidendrogram().fit(residuals).cophenetic_correlation(residuals)
    model = Multidendrogram().fit(frame, covariates=BATCH.set_axis(frame.index))
    assert model.cophenetic_correlation(frame[::-1]) == pytest.approx(expected)


@each_model
def test_a_matrix_of_similarities_cannot_be_prepared(model):
    model = clone(model).set_params(similarity="precomputed")
    with pytest.raises(ParameterError, match="covariates applies to samples"):
        model.fit(np.corrcoef(LOGS), covariates=BATCH)
    with pytest.raises(ParameterError, match="normalize applies to samples"):
        model.set_params(normalize="log").fit(np.corrcoef(LOGS))


def test_a_sample_without_counts_has_no_distance():
    with pytest.raises(ParameterError, match=r"in row 24.*without any count"):
        Multidendrogram(normalize="counts").fit(np.vstack([COUNTS, 0 * COUNTS[0]]))
