"""Output of the R package mdendro 2.2.1, and the Iris figures of Granell, Gómez and Arenas."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from gpucore import Multidendrogram
from gpucore.metrics import pair_jaccard, success_ratio
from tests.dendrogram.oracle import nodes_of

SIX, FOUR, UNEVEN = (0, 1, 2, 4, 7, 8), (0, 2, 4, 7), (0, 1.04, 2, 5)
LOWEST_OF_SIX = {(0, 1, 2): (1, 1), (7, 8): (1, 0)}
IRIS, SPECIES = load_iris(return_X_y=True)
COORDINATES = np.linalg.svd(IRIS - IRIS.mean(axis=1, keepdims=True), full_matrices=False)[0][:, :2]


@pytest.mark.parametrize(
    ("points", "linkage", "digits", "nodes"),
    [
        (SIX, "complete", None, {**LOWEST_OF_SIX, SIX: (4, 4)}),
        (SIX, "single", None, {**LOWEST_OF_SIX, (0, 1, 2, 4): (2, 0), SIX: (3, 0)}),
        (SIX, "average", 4, {**LOWEST_OF_SIX, (0, 1, 2, 4): (3, 0), SIX: (5.75, 0)}),
        (SIX, "average", 0, {**LOWEST_OF_SIX, (0, 1, 2, 4): (3, 0), SIX: (6, 0)}),
        (FOUR, "complete", None, {(0, 2, 4): (2, 2), FOUR: (7, 0)}),
        (FOUR, "single", None, {(0, 2, 4): (2, 2), FOUR: (3, 0)}),
        (FOUR, "average", None, {(0, 2, 4): (2, 2), FOUR: (5, 0)}),
        (UNEVEN, "complete", 1, {(0, 1.04, 2): (1, 1), UNEVEN: (5, 0)}),
        (UNEVEN, "complete", 2, {(1.04, 2): (0.96, 0), (0, 1.04, 2): (2, 0), UNEVEN: (5, 0)}),
    ],
)
def test_points_on_a_line(points, linkage, digits, nodes):
    model = Multidendrogram(linkage=linkage, digits=digits).fit(np.c_[list(points)])
    assert nodes_of(model, points) == {frozenset(items): node for items, node in nodes.items()}


@pytest.mark.parametrize(("points", "expected"), [(SIX, 0.7180703), (FOUR, 0.6585046)])
def test_cophenetic_correlation(points, expected):
    X = np.c_[list(points)]
    assert Multidendrogram().fit(X).cophenetic_correlation(X) == pytest.approx(expected, abs=1e-7)


def test_iris_cut():
    model = Multidendrogram(3).fit(COORDINATES)
    assert np.bincount(model.labels_).tolist() == [50, 52, 48]
    assert np.flatnonzero(model.labels_ != SPECIES).tolist() == [
        68,
        72,
        83,
        110,
        126,
        127,
        138,
        141,
    ]
    assert success_ratio(SPECIES, model.labels_) == pytest.approx(0.9467, abs=5e-5)
    assert pair_jaccard(SPECIES, model.labels_) == pytest.approx(0.8180, abs=5e-5)


def test_iris_profile():
    model = Multidendrogram().fit(COORDINATES)
    profile = model.profile_.set_index("n_clusters")
    assert profile.loc[3, ["start", "stop"]].tolist() == pytest.approx(
        [0.089084, 0.149473], abs=5e-7
    )
    assert profile.loc[1, "start"] == pytest.approx(0.293570, abs=5e-7)
    longest = profile["persistence"].drop(1).nlargest(2)
    assert longest.to_dict() == pytest.approx({2: 0.1441, 3: 0.0604}, abs=5e-5)
    assert model.n_clusters_ == 2


@pytest.mark.parametrize(
    ("digits", "n_nodes"), [(3, 121), (4, 140), (5, 141), (6, 141), (8, 141), (12, 141)]
)
def test_iris_nodes_by_digits(digits, n_nodes):
    model = Multidendrogram(3, digits=digits).fit(COORDINATES)
    assert len(model.heights_) == n_nodes
    np.testing.assert_array_equal(model.labels_, Multidendrogram(3).fit_predict(COORDINATES))


def test_two_digits_lose_the_iris_cut():
    published = Multidendrogram(3).fit_predict(COORDINATES)
    model = Multidendrogram(digits=2).fit(COORDINATES)
    assert not any(np.array_equal(model.labels_at(h), published) for h in model.profile_["start"])


def test_iris_by_ordinary_pca():
    left, values, _ = np.linalg.svd(IRIS - IRIS.mean(axis=0), full_matrices=False)
    labels = Multidendrogram(3).fit_predict((left * values)[:, :2])
    assert success_ratio(SPECIES, labels) == pytest.approx(0.9)
    assert pair_jaccard(SPECIES, labels) == pytest.approx(0.7100, abs=5e-5)
