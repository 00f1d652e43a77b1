import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import modularity, resistance_bounds
from tests.multiscale import oracle

UNDIRECTED = [[0, 2, -1, 0], [2, 0, 1, -2], [-1, 1, 0, 3], [0, -2, 3, 0]]
DIRECTED = [[0, 2, -1, 0], [1, 0, 0, -2], [0, 1, 0, 3], [-1, 0, 1, 0]]
PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
HALVES = [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("W", "expected"),
    [
        (UNDIRECTED, [0.3796296296, 0.4034090909, 0.2196969697, 0.2037037037]),
        (DIRECTED, [0.375, 0.40625, 0.171875, 0.1666666667]),
    ],
)
def test_worked_modularities(W, expected):
    settings = [{}, {"resistance": 1}, {"resistance": -1}, {"resolution": 2}]
    assert [modularity(W, HALVES, **s) for s in settings] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("W", "expected"),
    [
        (UNDIRECTED, (-8.4749371855, 9.3333333333)),
        (DIRECTED, (-3.8979157617, 5.8078865529)),
        (PATH, (-0.75, 2**0.5)),
        (-PATH, (-(2**0.5), 0.75)),
        (1 - np.eye(4), (0, 1)),
        (nx.to_numpy_array(nx.karate_club_graph(), weight=None), (-59.2820512821, 32.5472369910)),
        ([[3]], (0, 0)),
    ],
)
def test_worked_bounds(W, expected):
    assert resistance_bounds(W) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_modularity_follows_the_definition(kind):
    rng = np.random.default_rng(0)
    for _ in range(40):
        n = rng.integers(2, 40)
        W, labels = oracle.random_graph(kind, n, rng), rng.integers(-1, 4, n)
        r, gamma = rng.choice([0, 1]) * rng.normal(0, 3), rng.normal(1, 2)
        expected = oracle.modularity(W, labels, r, gamma)
        assert modularity(W, labels, r, gamma) == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("directed", [False, True])
def test_unsigned_modularity_matches_networkx(directed):
    graph = nx.gnm_random_graph(30, 90, seed=0, directed=directed)
    clusters = [range(start, 30, 3) for start in range(3)]
    expected = nx.community.modularity(graph, clusters, resolution=1.5)
    W = nx.to_scipy_sparse_array(graph)
    assert modularity(W, np.arange(30) % 3, resolution=1.5) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("cell", [(1, 0), (0, 1499), (1499, 1498), (750, 749), (751, 3)])
def test_one_directed_edge_in_a_large_matrix_counts(cell):
    W, labels = np.ones((1500, 1500)), np.arange(1500) % 2
    W[cell] = -1e6
    assert modularity(W, labels) == pytest.approx(oracle.modularity(W, labels), abs=1e-12)


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_bounds_hold_and_are_tight(kind):
    rng = np.random.default_rng(1)
    for _ in range(150):
        W = oracle.random_graph(kind, rng.integers(2, 12), rng)
        for side, bound in zip((-1, 1), resistance_bounds(W), strict=True):
            assert side * bound >= 0
            for beyond in (0, 1e-3, 1, 100):
                assert largest_pair_gain(W, side, bound + side * beyond) <= 1e-13
            if abs(bound) > 1e-6:
                assert largest_pair_gain(W, side, bound * (1 - 1e-6)) > -1e-13


def largest_pair_gain(W, side, r):
    B = side * oracle.modularity_matrix(W, r)
    return (B + B.T)[np.triu_indices(len(W), 1)].max()


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1e6, 1e200])
def test_units_do_not_matter(unit):
    W = unit * np.array(DIRECTED)
    assert modularity(W, HALVES, resistance=-unit) == pytest.approx(0.171875)
    assert np.divide(resistance_bounds(W), unit) == pytest.approx((-3.8979157617, 5.8078865529))


def test_every_form_of_matrix_and_labels_agrees():
    W, names = np.array(DIRECTED), list("abcd")
    frame = pd.DataFrame(W, names, names)
    for form in (sparse.csr_array(W), np.asfortranarray(W, np.float32), frame[names[::-1]]):
        assert modularity(form, HALVES) == pytest.approx(0.375)
    by_name = pd.Series(HALVES, names).iloc[[0, 2, 1, 3]]
    for labels in (list("xxyy"), [-1, -1, 10**12, 10**12], [True, True, False, False], by_name):
        assert modularity(frame, labels) == pytest.approx(0.375)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((4, 4)), HALVES), "Every weight is 0"),
        ((np.full((4, 4), 1e308), HALVES), "too large"),
        ((np.ones((4, 3)), HALVES), "must be square"),
        ((np.diag([1, 1, np.nan, 1]), HALVES), "Column 2 holds NaN in row 2"),
        ((DIRECTED, [0, 1]), "each of 4 nodes"),
        ((DIRECTED, [0, 0, None, 1]), "node 2 is missing"),
        ((DIRECTED, HALVES, np.inf), "resistance must be a finite number"),
        ((np.eye(4) / 1e20, HALVES, 1e300), "too large for these weights"),
        ((DIRECTED, HALVES, 0, "high"), "resolution must be a finite number"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        modularity(*arguments)
