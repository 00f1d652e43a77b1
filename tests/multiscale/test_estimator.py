import signal
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from gpucore import MultiscaleClustering
from gpucore.multiscale import leiden, solver
from gpucore.multiscale.network import as_network
from tests.multiscale import oracle

POINTS = oracle.blobs(40)


def assert_same_fit(model, other):
    np.testing.assert_array_equal(model.labels_, other.labels_)
    pd.testing.assert_frame_equal(model.profile_, other.profile_, rtol=1e-8)


@pytest.mark.filterwarnings("ignore:The scan found no plateau")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("options", [{}, {"method": "rb", "n_init": 2, "precision": 0.05}])
def test_scikit_learn_checks(options):
    results = check_estimator(MultiscaleClustering(**options), on_fail=None)
    assert len(results) > 30
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize("n_features", [2, 30])
@pytest.mark.parametrize(("diagonal", "kept"), [("auto", False), ("zero", False), ("keep", True)])
def test_samples_are_weighted_by_mean_distance_minus_distance(diagonal, kept, n_features):
    points = np.random.default_rng(0).normal(size=(9, n_features))
    given = MultiscaleClustering(similarity="precomputed").fit(oracle.distance_graph(points, kept))
    assert_same_fit(MultiscaleClustering(diagonal=diagonal).fit(points), given)


def test_every_form_of_matrix_agrees_and_is_left_untouched():
    W = oracle.random_graph("loops", 9, np.random.default_rng(0))
    names = pd.Index(list("abcdefghi"))
    read_only = W.copy()
    read_only.flags.writeable = False
    expected = MultiscaleClustering(similarity="precomputed").fit(W - np.diag(W.diagonal()))
    model = MultiscaleClustering(similarity="precomputed", diagonal="zero")
    for form in (W, read_only, W.T, sparse.csr_array(W), pd.DataFrame(W, names, names)):
        assert_same_fit(model.fit(form), expected)
    np.testing.assert_array_equal(W, read_only)
    assert model.names_.equals(names)


def test_device_arrays_are_copied_to_the_host(monkeypatch):
    class DeviceArray:
        shape, dtype, __cuda_array_interface__ = POINTS.shape, POINTS.dtype, None

        def get(self):
            return POINTS

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=DeviceArray))
    assert_same_fit(MultiscaleClustering().fit(DeviceArray()), MultiscaleClustering().fit(POINTS))


@pytest.mark.parametrize(
    ("n", "options"),
    [(220, {"precision": 0.02}), (220, {"method": "rb", "precision": 0.02}), (1500, {"scale": 1})],
)
def test_results_depend_on_the_seed_and_not_on_the_threads(n, options):
    W = oracle.random_graph("directed", n, np.random.default_rng(0))
    one, three, reseeded = (
        MultiscaleClustering(similarity="precomputed", **options, **more).fit(W)
        for more in ({"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1})
    )
    pd.testing.assert_frame_equal(one.profile_, three.profile_, check_exact=True)
    np.testing.assert_array_equal(one.labels_, three.labels_)
    assert not one.profile_.equals(reseeded.profile_)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_generators_serve_as_seeds(make):
    assert_same_fit(*(MultiscaleClustering(random_state=make(3)).fit(POINTS) for _ in range(2)))


@pytest.mark.parametrize("method", ["afg", "rb"])
def test_labels_are_the_longest_plateau_of_the_count_asked_for(method):
    for seed in range(5):
        W = oracle.random_graph("signed", 14, np.random.default_rng(seed))
        model = MultiscaleClustering(method=method, similarity="precomputed").fit(W)
        rows = model.profile_.query("1 < n_clusters < 14")
        count = rows["n_clusters"].mode()[0]
        model.set_params(n_clusters=count).fit(W)
        row = rows[rows["n_clusters"] == count].nlargest(1, "persistence").iloc[0]
        assert row["start"] < model.scale_ < row["stop"]
        assert (model.n_clusters_, model.modularity_) == (count, row["modularity"])
        np.testing.assert_array_equal(model.labels_, model.labels_at(row["start"]))


@pytest.mark.parametrize(
    ("W", "expected"), [(1 - np.eye(4), [0] * 4), (np.eye(4) - 1, [0, 1, 2, 3]), ([[1]], [0])]
)
def test_with_only_trivial_plateaus_plain_modularity_decides(W, expected):
    assert MultiscaleClustering(similarity="precomputed").fit_predict(W).tolist() == expected


def test_copies_of_a_few_points_form_their_clusters():
    corners = np.arange(300) % 3
    np.testing.assert_array_equal(MultiscaleClustering().fit_predict(np.eye(3)[corners]), corners)


def test_a_missing_count_warns_and_takes_the_nearest():
    with pytest.warns(UserWarning, match="no plateau with 7 clusters; labels_ has 9"):
        model = MultiscaleClustering(7, similarity="precomputed").fit(1 - np.eye(9))
    assert model.n_clusters_ == 9


def test_labels_at_refuses_scales_that_were_not_solved():
    with pytest.raises(NotFittedError):
        MultiscaleClustering().labels_at(0)
    single = MultiscaleClustering(scale=2).fit(POINTS)
    np.testing.assert_array_equal(single.labels_at(2), single.labels_)
    for model in (single, MultiscaleClustering(method="rb").fit(POINTS)):
        with pytest.raises(ValueError, match="outside the fitted range"):
            model.labels_at(5.1)
    with pytest.raises(ValueError, match="scale must be"):
        single.labels_at(np.nan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "louvain"}, "method must be 'afg' or 'rb'"),
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": 41}, "n_clusters=41 exceeds the number of items"),
        ({"n_clusters": 2, "scale": 1}, "n_clusters or scale, not both"),
        ({"scale_range": (0, 1), "scale": 1}, "scale_range or scale, not both"),
        ({"scale": np.nan}, "scale must be"),
        ({"scale_range": (2, 1)}, "low < high"),
        ({"scale_range": 5}, "low < high"),
        ({"scale_range": (0, np.inf)}, "scale_range must be two finite"),
        ({"similarity": "cosine"}, "similarity must be"),
        ({"similarity": "precomputed"}, "must be square"),
        ({"diagonal": 0}, "diagonal must be"),
        ({"precision": -1}, "precision must be"),
        ({"n_init": 0}, "n_init must be"),
        ({"random_state": "x"}, "random_state must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        MultiscaleClustering(**options).fit(POINTS)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (POINTS[:2], "minimum of 3"),
        (np.ones((5, 2)), "equally far"),
        (np.eye(5, 6) / 3, "equally far"),
    ],
)
def test_samples_without_structure_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        MultiscaleClustering().fit(X)


def test_too_many_samples_are_refused_with_the_size_needed():
    with pytest.raises(MemoryError, match=r"1,000,000 items needs 32,000\.0 GB"):
        MultiscaleClustering().fit(np.broadcast_to(0.0, (10**6, 2)))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_searches_under_way(monkeypatch, n_jobs):
    """Every round here reports progress, so a search ends only if it is told to stop."""
    first, rounds = threading.Lock(), iter(range(10**7))

    def endless_round(*arguments):
        if first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return next(rounds), True

    monkeypatch.setattr(leiden, "_run_round", endless_round)
    with pytest.raises(KeyboardInterrupt):
        MultiscaleClustering(n_jobs=n_jobs).fit(oracle.blobs(250))
    assert next(rounds, None) is not None


def test_threads_are_limited_to_those_whose_buffers_fit(monkeypatch):
    network = as_network(oracle.distance_graph(oracle.blobs(250)), 1)
    monkeypatch.setattr(solver, "free_memory", lambda: 7 * network.weights.nbytes)
    with solver.Solver(network, "afg", np.random.default_rng(0), 16) as limited:
        assert limited.n_threads == 2
