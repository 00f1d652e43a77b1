import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from gpucore import CAST
from gpucore.cast import cores, estimator
from gpucore.datasets import make_corrupted_cliques
from tests.cast.oracle import plain_cast, plain_cores, plain_polish, plain_polish_and_merge

both_methods = pytest.mark.parametrize("method", ["affinity", "cores"])


def cluster(S, threshold=0.5, **options):
    return CAST(threshold, similarity="precomputed", **options).fit_predict(S)


def random_cases(count, largest):
    """Graphs, coarse weights full of ties, and fine weights; all sum without rounding."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        n, steps = rng.integers(2, largest), rng.choice([1, 4, 2**20])
        upper = np.triu(rng.integers(0, steps, (n, n), endpoint=True), 1) / steps
        yield upper + upper.T + np.eye(n), rng.integers(2, 9) / 8


def disagreements(adjacency, labels):
    return np.sum((labels[:, None] == labels) != adjacency)


@both_methods
def test_follows_the_plain_steps(method):
    for S, t in random_cases(60, 40):
        raw = plain_cast(S, t) if method == "affinity" else plain_cores(S, t, 0)
        finish = plain_polish if method == "affinity" else plain_polish_and_merge
        for polish, expected in ((False, raw), (True, finish(S, t, raw))):
            labels = cluster(S, t, method=method, polish=polish)
            np.testing.assert_array_equal(labels, pd.factorize(expected)[0])


def test_cores_follow_the_plain_steps_on_a_true_sample():
    adjacency, _ = make_corrupted_cliques([200, 120, 80], 0.35)
    labels = cluster(adjacency, method="cores", polish=False, random_state=7)
    np.testing.assert_array_equal(labels, pd.factorize(plain_cores(adjacency, 0.5, 7))[0])


@pytest.mark.filterwarnings("error")
def test_always_ends_with_every_member_above_the_threshold():
    for S, t in random_cases(1000, 30):
        S, t = S * 0.7, t * 0.7  # the ties now carry rounding noise
        labels = cluster(S, t, polish=False)
        assert ((S - t) * (labels[:, None] == labels)).sum(axis=1).min() > -1e-9


@pytest.mark.parametrize("limit", ["MOVES_PER_ITEM", "MAX_SWEEPS"])
def test_a_reached_cap_warns_and_labels_everything(monkeypatch, limit):
    monkeypatch.setattr(estimator, limit, 1)
    adjacency, _ = make_corrupted_cliques([30] * 4, 0.4)
    with pytest.warns(ConvergenceWarning, match="limit on moves"):
        labels = cluster(adjacency)
    assert np.bincount(labels).all()


def test_a_mean_equal_to_the_threshold_joins_despite_rounding():
    S = np.array([[1, 0.9, 0.1], [0.9, 1, 0.7], [0.1, 0.7, 1]])
    assert (0.1 - 0.4) + (0.7 - 0.4) < 0
    assert cluster(S, 0.4).tolist() == [0, 0, 0]


@both_methods
@pytest.mark.parametrize("sizes", [[250] * 4, [125] * 8, [900, 100]], ids=str)
def test_recovers_corrupted_cliques(method, sizes):
    for alpha in (0.1, 0.2, 0.3):
        adjacency, truth = make_corrupted_cliques(sizes, alpha)
        for polish in (False, True):
            labels = cluster(adjacency, method=method, polish=polish)
            assert adjusted_rand_score(truth, labels) == 1
    for alpha, floor in ((0.35, 0.998), (0.4, 0.95)):
        scores = []
        for seed in range(3):
            adjacency, truth = make_corrupted_cliques(sizes, alpha, seed)
            labels = cluster(adjacency, method=method)
            assert disagreements(adjacency, labels) <= disagreements(adjacency, truth)
            scores.append(adjusted_rand_score(truth, labels))
        assert np.mean(scores) >= floor


@both_methods
def test_the_polish_repairs_what_a_pass_by_mean_affinity_wrecks(method):
    adjacency, truth = make_corrupted_cliques([125] * 8, 0.4)
    raw = cluster(adjacency, method=method, polish=False)
    members = np.eye(raw.max() + 1)[raw]
    by_mean = (adjacency @ members / members.sum(axis=0)).argmax(axis=1)
    polished = cluster(adjacency, method=method)
    scores = [adjusted_rand_score(truth, labels) for labels in (by_mean, raw, polished)]
    assert scores[0] < 0.4 < scores[1] < 0.9 < scores[2]


@both_methods
def test_small_cliques_and_loners(method):
    adjacency, truth = make_corrupted_cliques([1, 1, 2, 2, 3, 5, 40], 0)
    assert adjusted_rand_score(truth, cluster(adjacency, method=method)) == 1
    assert cluster([[1]], method=method).tolist() == [0]


@both_methods
def test_threads_change_nothing(monkeypatch, method):
    monkeypatch.setattr(cores, "_MIN_ITEMS_FOR_THREADS", 0)
    X = np.random.default_rng(1).normal(size=(600, 8))
    serial, threaded = (CAST(method=method, n_jobs=n).fit_predict(X) for n in (1, 3))
    np.testing.assert_array_equal(serial, threaded)
