import networkx as nx
import numpy as np
import pytest

from gpucore import MultiscaleClustering
from tests.multiscale import oracle


def scan(W, method="afg", **options):
    return MultiscaleClustering(method=method, similarity="precomputed", **options).fit(W)


def at(method, scale):
    return (scale, 1) if method == "afg" else (0, scale)


@pytest.mark.parametrize("method", ["afg", "rb"])
@pytest.mark.parametrize("kind", oracle.KINDS)
def test_profiles_of_small_graphs_are_optimal_throughout(kind, method):
    rng = np.random.default_rng(2)
    for _ in range(10):
        W = oracle.random_graph(kind, rng.integers(2, 8), rng)
        model = scan(W, method)
        profile = model.profile_
        np.testing.assert_array_equal(profile["start"][1:], profile["stop"][:-1])
        low, high = np.add(model.bounds_, (-1, 1)) if method == "afg" else (0, 5)
        for row in profile.itertuples():
            start, stop = max(row.start, low), min(row.stop, high)
            assert stop - start > 1e-9
            labels = model.labels_at(start)
            assert labels.max() + 1 == row.n_clusters
            for scale in np.linspace(start, stop, 7):  # both ends, so the breakpoints are exact
                best = oracle.best_modularity(W, *at(method, scale))
                assert oracle.modularity(W, labels, *at(method, scale)) > best - 1e-11


@pytest.mark.parametrize(("kind", "seed"), [("directed", 175), ("sparse", 226), ("loops", 242)])
def test_a_partition_can_be_optimal_on_two_separate_ranges(kind, seed):
    W = oracle.random_graph(kind, 6, np.random.default_rng(seed))
    model = scan(W)
    partitions = [tuple(model.labels_at(start)) for start in model.profile_["start"]]
    assert len(set(partitions)) < len(partitions)
    for r in np.linspace(*model.bounds_, 300):
        assert oracle.modularity(W, model.labels_at(r), r) > oracle.best_modularity(W, r) - 1e-12


def test_a_plateau_that_ends_in_a_tie_at_zero_is_found():
    W = oracle.random_graph("sparse", 6, np.random.default_rng(166))
    found = oracle.modularity(W, scan(W).labels_at(-0.03), -0.03)
    assert found == pytest.approx(oracle.best_modularity(W, -0.03), abs=1e-12)


def test_many_partitions_tied_at_one_point_leave_no_slivers():
    profile = scan(1 - np.eye(9)).profile_
    assert profile["n_clusters"].tolist() == [1, 9]
    assert profile["stop"][0] == pytest.approx(1)
    ring = scan(nx.to_numpy_array(nx.cycle_graph(24)), "rb").profile_
    assert ring["persistence"].min() > 1e-3
    assert ring["n_clusters"].is_unique


@pytest.mark.parametrize("method", ["afg", "rb"])
def test_the_modularity_column_holds_q_at_the_middle(method):
    W = oracle.random_graph("loops", 20, np.random.default_rng(0))
    model = scan(W, method)
    for row in model.profile_[1:-1].itertuples():
        middle = (row.start + row.stop) / 2
        expected = oracle.modularity(W, model.labels_at(middle), *at(method, middle))
        assert row.modularity == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("ends", [(-3, 2), (1, 4), (-4, -1), (-1e4, 1e4), (1e4, 1e5), (-1e5, -1e4)])
def test_a_range_of_resistances_is_a_window_on_the_whole_profile(ends):
    W = oracle.random_graph("signed", 8, np.random.default_rng(0))
    whole, window = scan(W).profile_, scan(W, scale_range=ends).profile_
    whole = whole[(whole["stop"] > ends[0]) & (whole["start"] < ends[1])]
    assert window["n_clusters"].tolist() == whole["n_clusters"].tolist()
    np.testing.assert_allclose(window[["start", "stop"]], whole[["start", "stop"]].clip(*ends))


@pytest.mark.parametrize("method", ["afg", "rb"])
def test_a_coarser_precision_misses_only_slight_gains(method):
    W = oracle.distance_graph(oracle.blobs(180))
    full, coarse = scan(W, method), scan(W, method, precision=0.01)
    assert len(coarse.profile_) < min(len(full.profile_) / 2, 100)
    np.testing.assert_array_equal(coarse.labels_, full.labels_)
    for scale in full.profile_["start"][1::10]:
        exact, rough = (
            oracle.modularity(W, model.labels_at(scale), *at(method, scale))
            for model in (full, coarse)
        )
        assert rough == pytest.approx(exact, abs=2e-3)


@pytest.mark.parametrize("method", ["afg", "rb"])
def test_a_survey_comes_close_to_a_fine_scan(monkeypatch, method):
    W = oracle.distance_graph(oracle.blobs(520), keep_diagonal=True)
    fine = scan(W, method, precision=0.01)
    monkeypatch.setattr("gpucore.multiscale.estimator._MAX_MEDIUM", 0)
    survey, threaded = scan(W, method, n_jobs=1), scan(W, method, n_jobs=3)
    assert survey.profile_.equals(threaded.profile_)
    assert len(survey.profile_) > 100
    assert survey.n_clusters_ == fine.n_clusters_
    for row in survey.profile_[1:-1:8].itertuples():
        middle = (row.start + row.stop) / 2
        found, known = (
            oracle.modularity(W, model.labels_at(middle), *at(method, middle))
            for model in (survey, fine)
        )
        assert row.modularity == pytest.approx(found, abs=1e-12)
        assert found > known - 1e-3
