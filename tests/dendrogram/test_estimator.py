import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from gpucore import Multidendrogram

LINE = np.c_[[0, 1, 2, 4, 7, 8]]


@pytest.mark.filterwarnings("ignore:Tied distances")
@pytest.mark.parametrize("linkage", ["complete", "average"])
def test_scikit_learn_conventions(linkage):
    check_estimator(Multidendrogram(linkage=linkage), on_skip=None)


def test_profile_and_cuts():
    model = Multidendrogram().fit(LINE)
    assert model.profile_.to_dict("list") == {
        "start": [0, 1, 4],
        "stop": [1, 4, np.inf],
        "n_clusters": [6, 3, 1],
        "persistence": [1, 3, np.inf],
    }
    assert model.labels_.tolist() == model.labels_at(3.99).tolist() == [0, 0, 0, 1, 2, 2]
    assert (model.scale_, model.n_clusters_) == (1, 3)
    assert model.labels_at(0.99).tolist() == list(range(6))
    assert model.labels_at(4).tolist() == model.labels_at(np.inf).tolist() == [0] * 6
    assert Multidendrogram(scale=0.5).fit(LINE).n_clusters_ == 6


def test_cuts_and_cophenetic_distances_agree_with_scipy():
    X = np.random.default_rng(0).normal(size=(80, 3))
    model, reference = Multidendrogram(linkage="average").fit(X), hierarchy.linkage(X, "average")
    for row in model.profile_.itertuples():
        labels = hierarchy.fcluster(reference, row.n_clusters, "maxclust")
        assert adjusted_rand_score(labels, model.labels_at(row.start)) == 1
    correlation, distances = hierarchy.cophenet(reference, pdist(X))
    np.testing.assert_allclose(model.cophenetic_distances()[np.triu_indices(80, 1)], distances)
    assert model.cophenetic_correlation(X) == pytest.approx(correlation)
    with pytest.raises(ValueError, match="79 rows, but the tree has 80"):
        model.cophenetic_correlation(X[1:])


def test_a_tied_tree_is_a_valid_scipy_linkage():
    linkage = Multidendrogram().fit(LINE).to_linkage()
    assert hierarchy.is_valid_linkage(linkage)
    assert linkage[:, 2:].tolist() == [[1, 2], [1, 3], [1, 2], [4, 4], [4, 6]]


def test_a_skipped_count_warns_and_gives_fewer():
    with pytest.warns(UserWarning, match="no cut with 5 clusters; labels_ has 3"):
        assert Multidendrogram(5).fit(LINE).n_clusters_ == 3


@pytest.mark.parametrize("X", [[[3.0]], [[0.0], [1.0]], np.zeros((4, 2))])
def test_without_a_proper_cut_there_is_one_cluster(X):
    model = Multidendrogram().fit(X)
    assert model.labels_.tolist() == [0] * len(X)
    assert model.cophenetic_distances().shape == (len(X), len(X))
    assert np.isnan(model.cophenetic_correlation(X))


def test_correlations_give_one_minus_r_and_keep_names():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 6)), columns=list("abcdef"))
    model = Multidendrogram(similarity="precomputed").fit(frame.corr())
    expected = hierarchy.linkage(frame.T, "complete", "correlation")
    np.testing.assert_allclose(model.to_linkage(), expected, rtol=1e-10)
    assert model.names_.tolist() == list("abcdef")


def test_perfect_correlations_tie_despite_noise():
    column = np.random.default_rng(2).normal(size=50)
    similarity = np.corrcoef(np.outer(np.arange(1, 9) / 7, column))
    assert np.ptp(similarity) > 0
    assert Multidendrogram(similarity="precomputed").fit(similarity).heights_.tolist() == [0]


def test_distances_are_not_taken_for_similarities():
    with pytest.raises(ValueError, match="For distances D, pass -D"):
        Multidendrogram(similarity="precomputed").fit(cdist(LINE, LINE))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"linkage": "ward"}, "linkage must be"),
        ({"digits": -1}, "digits must be"),
        ({"similarity": "cosine"}, "similarity must be"),
        ({"scale": -1}, "scale must be"),
        ({"n_clusters": 7}, "n_clusters=7 exceeds the number of items"),
        ({"n_clusters": 2, "scale": 1}, "not both"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        Multidendrogram(**options).fit(LINE)


def test_limits():
    with pytest.raises(ValueError, match="Rescale X"):
        Multidendrogram().fit(LINE * 1e300)
    with pytest.raises(MemoryError, match=r"Multidendrogram on 10,000,000 items needs 800,000\.\d"):
        Multidendrogram().fit(np.broadcast_to(0.0, (10**7, 2)))


def test_the_tree_exists_after_fit_and_survives_pickling():
    with pytest.raises(NotFittedError):
        Multidendrogram().labels_at(1)
    model = pickle.loads(pickle.dumps(Multidendrogram().fit(LINE)))
    assert model.children_ == [[0, 1, 2], [4, 5], [6, 3, 7]]
