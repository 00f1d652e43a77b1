from unittest.mock import Mock

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from gpucore import Multidendrogram
from gpucore.dendrogram import chain
from gpucore.dendrogram.rounding import SIGNIFICANT, rounded
from gpucore.dendrogram.rows import LINKAGES, new_rows
from gpucore.pairwise.distances import MAX_FEATURES_ON_DEMAND, from_samples
from tests.dendrogram.oracle import nodes_of, plain_nodes

every_linkage = pytest.mark.parametrize("linkage", LINKAGES)


def grid(side):
    return np.indices((side, side)).reshape(2, -1).T.astype(float)


def from_distances(distances, **options):
    return Multidendrogram(similarity="precomputed", **options).fit(-distances)


@every_linkage
@pytest.mark.parametrize("digits", [None, 0, 1])
def test_tied_samples_follow_the_definition(linkage, digits):
    rng = np.random.default_rng(0)
    for _ in range(20):
        X = rng.integers(0, rng.integers(2, 12), (rng.integers(3, 22), rng.integers(1, 3))) * 0.7
        model = Multidendrogram(linkage=linkage, digits=digits).fit(X)
        assert nodes_of(model) == plain_nodes(cdist(X, X), linkage, digits)


@every_linkage
@pytest.mark.parametrize("digits", [None, 0])
def test_tied_matrices_follow_the_definition(linkage, digits):
    rng = np.random.default_rng(1)
    for _ in range(20):
        n = rng.integers(2, 22)
        upper = np.triu(rng.integers(0, rng.integers(2, 40), (n, n)), 1) / 2
        model = from_distances(upper + upper.T, linkage=linkage, digits=digits)
        assert nodes_of(model) == plain_nodes(upper + upper.T, linkage, digits)


@every_linkage
@pytest.mark.parametrize("n_features", [1, 7, MAX_FEATURES_ON_DEMAND + 3])
def test_equals_scipy_without_ties(linkage, n_features):
    X = np.random.default_rng(2).normal(size=(400, n_features))
    expected = hierarchy.linkage(X, linkage)
    model = Multidendrogram(linkage=linkage).fit(X)
    np.testing.assert_allclose(model.to_linkage(), expected, rtol=1e-11)
    assert not model.ranges_.any()
    matrix_model = from_distances(cdist(X, X), linkage=linkage)
    np.testing.assert_allclose(matrix_model.to_linkage(), expected, rtol=1e-11)


@every_linkage
@pytest.mark.parametrize("digits", [None, 1, 17])
def test_input_order_and_threads_change_no_bit(linkage, digits):
    rng = np.random.default_rng(3)
    holed = grid(20)[rng.random(400) < 0.6] / 10
    for X in (holed, rng.normal(size=(200, 3)), rng.integers(0, 2, (300, 30))):
        order = rng.permutation(len(X))
        options = {"linkage": linkage, "digits": digits}
        straight = Multidendrogram(n_jobs=1, **options).fit(X)
        shuffled = Multidendrogram(n_jobs=3, **options).fit(X[order])
        assert nodes_of(shuffled, order) == nodes_of(straight)
        assert shuffled.profile_.equals(straight.profile_)
        assert shuffled.scale_ == straight.scale_
        straight, shuffled = (from_distances(cdist(Y, Y), **options) for Y in (X, X[order]))
        assert nodes_of(shuffled, order) == nodes_of(straight)


@every_linkage
def test_a_grid_is_one_node(linkage):
    model = Multidendrogram(linkage=linkage).fit(grid(40) / 10)
    assert model.children_ == [list(range(1600))]
    assert model.heights_ == [0.1]
    assert model.ranges_ == pytest.approx([3.9 * 2**0.5 - 0.1])


@every_linkage
def test_duplicates_merge_at_zero(linkage):
    model = Multidendrogram(linkage=linkage).fit(np.tile([[0.0], [1.0], [5.0]], (500, 1)))
    assert [len(children) for children in model.children_] == [500, 500, 500, 2, 2]
    assert model.profile_["n_clusters"].tolist() == [3, 2, 1]


def test_a_large_tie_whose_members_must_each_merge_first():
    X = np.concatenate([grid(30), grid(30) + np.array([0.25, 0])])
    model = Multidendrogram(linkage="single").fit(X)
    assert model.profile_["start"].tolist() == [0, 0.25, 0.75, 1]
    assert model.profile_["n_clusters"].tolist() == [1800, 900, 30, 1]


@every_linkage
@pytest.mark.parametrize("decimals", [SIGNIFICANT, 0])
def test_row_scans_are_linear_in_number_whatever_the_ties(monkeypatch, linkage, decimals):
    rng = np.random.default_rng(5)
    paired = np.concatenate([grid(12), grid(12) + np.array([0.25, 0])])
    hub = np.append(np.diag(np.arange(100, 200.0)), np.zeros((1, 100)), axis=0)
    for X in (grid(17), np.zeros((300, 1)), paired, hub, rng.integers(0, 25, (300, 2)) * 1.0):
        distances, scans = from_samples(X, 1), Mock()
        with monkeypatch.context() as patch:
            for name in ("_level", "_within"):
                scans.attach_mock(Mock(side_effect=getattr(chain, name)), name)
                patch.setattr(chain, name, getattr(scans, name))
            chain.agglomerate.py_func(new_rows(distances, linkage), distances, decimals)
        assert len(X) <= len(scans.mock_calls) <= 8 * len(X)


@every_linkage
@pytest.mark.parametrize("factor", [1e-200, 1e-30, 1e30, 1e140])
def test_units_do_not_matter(linkage, factor):
    X = np.array([[0.0], [1], [2], [4], [7], [8]])
    plain, scaled = (Multidendrogram(linkage=linkage).fit(Y) for Y in (X, X * factor))
    assert scaled.children_ == plain.children_
    np.testing.assert_allclose(scaled.heights_, plain.heights_ * factor, rtol=1e-11)


def test_an_outlier_costs_average_linkage_no_digits():
    X = np.append(np.random.default_rng(4).normal(size=(200, 2)), [[1e10, 0]], axis=0)
    model = Multidendrogram(linkage="average").fit(X)
    np.testing.assert_allclose(model.to_linkage(), hierarchy.linkage(X, "average"), rtol=1e-11)


@pytest.mark.parametrize(
    ("value", "decimals", "expected"),
    [
        (0.5, 0, 1),
        (2.5, 0, 3),
        (1.005, 2, 1.01),
        (1.0049, 2, 1),
        (0.1 + 0.2, SIGNIFICANT, 0.3),
        (1.23456789012345e-7, SIGNIFICANT, 1.23456789012e-7),
        (1234567890123456.0, SIGNIFICANT, 1234567890120000),
        (0.0, SIGNIFICANT, 0),
    ],
)
def test_rounding(value, decimals, expected):
    assert rounded(value, decimals, 0.0)[0] == expected


def test_neighbours_of_a_power_of_ten_tie():
    for exponent in range(-250, 150):
        values = float(f"1e{exponent}") * np.array([1 - 1e-14, 1, 1 + 1e-14])
        assert len({rounded(value, SIGNIFICANT, 0.0)[0] for value in values}) == 1
