import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_clustering, check_estimator

from gpucore import CAST, similarity_matrix
from gpucore.cast.similarity import row_correlations
from gpucore.data.measures import Pearson

X = np.random.default_rng(0).normal(size=(300, 6))
LINE = np.c_[[0, 1, 2, 10, 11]]


class GaussianCAST(CAST):
    def fit(self, X, y=None):
        return super().fit(np.exp(-cdist(X, X, "sqeuclidean") / 2))


@pytest.mark.parametrize("method", ["affinity", "cores"])
def test_scikit_learn_conventions(method):
    # One check wants three blobs found in two columns, so it runs on a kernel that can see them.
    inapplicable = {"check_clustering": "rows of two values correlate only at 1 or -1"}
    check_estimator(CAST(method=method), expected_failed_checks=inapplicable, on_skip=None)
    check_clustering("CAST", GaussianCAST(method=method, similarity="precomputed"))


@pytest.mark.parametrize("factor", [1e-200, 1, 1e200])
def test_correlations_match_numpy_at_any_scale(factor):
    matrix = row_correlations(X * factor, Pearson(), "auto", 1)
    np.testing.assert_allclose(matrix, np.corrcoef(X), atol=1e-14)
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_array_equal(matrix, row_correlations(X * factor, Pearson(), "auto", 3))


def test_samples_and_their_correlations_agree():
    frame = pd.DataFrame(X, index=[f"gene {i}" for i in range(300)])
    model = CAST(0.7).fit(frame)
    precomputed = CAST(0.7, similarity="precomputed").fit(frame.T.corr())
    np.testing.assert_array_equal(model.labels_, precomputed.labels_)
    assert model.n_clusters_ == len(set(model.labels_)) > 5
    assert model.names_.equals(frame.index)
    assert precomputed.names_.equals(frame.index)


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
def test_every_measure_takes_gaps(similarity):
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(3, 40)), 90, axis=0) + rng.normal(0, 0.8, (270, 40))
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows[7, 3:] = np.nan
    with pytest.warns(UserWarning, match="no edges"):
        r = similarity_matrix(rows.T, similarity=similarity, absolute=False)
    model = CAST(similarity=similarity).fit(rows)
    np.testing.assert_array_equal(model.labels_, CAST(similarity="precomputed").fit_predict(r))
    assert (model.labels_ == model.labels_[7]).sum() == 1
    assert model.to_clustering().measure.name == similarity
    rows[5, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2 holds an infinite value in row 5"):
        model.fit(rows)


def test_constant_rows_stand_alone():
    labels = CAST().fit_predict([[1, 2, 3], [0.1] * 3, [2, 4, 7], [0.1] * 3])
    assert labels.tolist() == [0, 1, 0, 2]


def test_sparse_graphs_and_negated_distances():
    distances = cdist(LINE, LINE)
    for S, threshold in ((sparse.csr_array(distances < 3), 0.5), (-distances, -3)):
        assert CAST(threshold, similarity="precomputed").fit_predict(S).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("S", "message"),
    [
        (cdist(LINE, LINE), "For distances D, pass -D"),
        (-cdist(LINE, LINE), "the threshold is a negated distance too"),
        ([[0, 1], [1, 0]], "For a graph, set the diagonal"),
        ([[1, 1], [0, 1]], "not symmetric"),
    ],
)
def test_matrices_on_which_the_search_would_not_end_are_refused(S, message):
    with pytest.raises(ValueError, match=message):
        CAST(similarity="precomputed").fit(S)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": np.nan}, "threshold must be"),
        ({"threshold": 1.5}, "threshold=1.5 is above"),
        ({"method": "core"}, "method must be"),
        ({"min_overlap": 7}, "min_overlap is 7"),
        ({"random_state": "x"}, "random_state must be"),
        ({"polish": "no"}, "polish must be"),
        ({"similarity": "euclidean"}, "similarity must be"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        CAST(**options).fit(X)


def test_too_many_items_are_refused_at_once():
    with pytest.raises(MemoryError, match=r"CAST on 1,000,000 items needs 16,000\.0 GB"):
        CAST().fit(np.broadcast_to(0.0, (10**6, 3)))
