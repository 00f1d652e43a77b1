import numpy as np
import pytest

from gpucore import Graph, datasets

CALLS = [
    (datasets.make_simulation, ()),
    (datasets.make_modules, (5, 100)),
    (datasets.make_roads, (9,)),
    (datasets.make_noise, ("counts", 5, 40)),
    (datasets.make_corrupted_cliques, ((9, 9), 0.2)),
]


@pytest.mark.parametrize(("make", "arguments"), CALLS)
def test_the_seed_decides(make, arguments):
    first, again, other = (make(*arguments, random_state=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_members_correlate_with_their_hub_as_the_paper_says(alpha):
    X, labels, hubs = datasets.make_simulation((4, 1, 6), 50_000, alpha)
    assert hubs.tolist() == [0, 4, 5]
    assert labels.tolist() == [0] * 4 + [1] + [2] * 6
    r = 0.5 + 0.5 * (1 - np.arange(2, 7) / 6)
    expected = [0] * 5 + [1, *(1 + alpha**2 * (r**-2 - 1)) ** -0.5]
    assert np.corrcoef(X.T)[5] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("n_variables", [60, 603, 661, 50_000])
def test_half_the_columns_are_shuffled_modules_of_30_to_300(n_variables):
    X, labels = datasets.make_modules(2, n_variables)
    sizes = np.bincount(labels[labels >= 0])
    assert (X.shape, X.dtype) == ((2, n_variables), np.float64)
    assert sizes.sum() == n_variables // 2
    assert 30 <= sizes.min() <= sizes.max() <= 300
    assert np.count_nonzero(np.diff(labels)) > n_variables / 4


def test_module_loadings_fall_from_095_to_05():
    X, labels = datasets.make_modules(10_000, 80)
    correlation = np.corrcoef(X.T) - np.eye(80)
    inside = correlation[labels == 0][:, labels == 0]
    order = np.argsort(-inside.sum(axis=0))
    loadings = np.linspace(0.95, 0.5, 40)
    expected = np.outer(loadings, loadings) * (1 - np.eye(40))
    assert inside[order][:, order] == pytest.approx(expected, abs=0.04)
    assert np.abs(correlation[labels == -1]).max() < 0.05
    assert X.std(axis=0) == pytest.approx(1, abs=0.03)


def test_roads_are_a_thinned_grid():
    side = 300
    u, v, weight, n_nodes = roads = datasets.make_roads(side)
    assert (u.dtype, v.dtype, weight.dtype, n_nodes) == (np.int32, np.int32, np.float64, side**2)
    assert (abs(u // side - v // side) + abs(u % side - v % side) == 1).all()
    assert Graph.from_edges(*roads).n_edges == len(u)
    for step in (1, side):
        assert np.sum(v - u == step) / (side * (side - 1)) == pytest.approx(0.605, abs=0.005)
    lengths = 4000 * (1 - weight[weight > 1e-4])
    assert np.allclose(lengths, lengths.round())
    assert np.median(weight) == pytest.approx(1 - np.exp(7.3) / 4000, abs=0.005)
    assert weight.min() == 1e-4


@pytest.mark.parametrize(
    ("kind", "mean", "zeros"),
    [("gaussian", 0, 0), ("lognormal", 1.649, 0), ("counts", 0.3, 0.741), ("binary", 0.5, 0.5)],
)
def test_noise(kind, mean, zeros):
    X = datasets.make_noise(kind, 500, 400)
    assert (X.shape, X.dtype) == ((500, 400), np.float64)
    assert (X.mean(), np.mean(X == 0)) == pytest.approx((mean, zeros), abs=0.015)


@pytest.mark.parametrize("alpha", [0, 0.3])
def test_cliques_have_a_share_alpha_of_pairs_flipped(alpha):
    adjacency, labels = datasets.make_corrupted_cliques((200, 100), alpha)
    assert np.array_equal(adjacency, adjacency.T)
    assert (adjacency.diagonal() == 1).all()
    assert np.bincount(labels).tolist() == [200, 100]
    assert (np.diff(labels) < 0).any()
    assert np.mean(adjacency != (labels[:, None] == labels)) == pytest.approx(alpha, rel=0.03)


@pytest.mark.parametrize(
    ("make", "arguments", "error", "cause"),
    [
        (datasets.make_simulation, (20,), ValueError, "sizes must list"),
        (datasets.make_simulation, ((3, 0),), ValueError, "sizes"),
        (datasets.make_modules, (0, 10), ValueError, "n_samples"),
        (datasets.make_modules, (10**6, 10**9), MemoryError, "GB"),
        (datasets.make_roads, (10**6,), ValueError, "limit"),
        (datasets.make_noise, ("pink", 2, 2), ValueError, "'gaussian'"),
        (datasets.make_corrupted_cliques, ((3,), 1.5), ValueError, "probability"),
    ],
)
def test_bad_parameters(make, arguments, error, cause):
    with pytest.raises(error, match=cause):
        make(*arguments)
