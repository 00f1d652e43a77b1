import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from gpucore import CAST, Graph
from gpucore.cast import estimator
from tests.cast.oracle import plain_cast, plain_polish


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr("gpucore.pairwise.reading.MAX_SMALL", 0)
    monkeypatch.setattr("gpucore.pairwise.reading._MAX_DENSITY", 2)


@pytest.mark.parametrize("lowest", [0, -1])
def test_follows_the_plain_steps(always_sparse, lowest):
    rng = np.random.default_rng(0)
    for _ in range(80):
        n, steps = rng.integers(1, 40), rng.choice([1, 4, 2**20])  # all sum without rounding
        upper = np.triu(rng.integers(lowest * steps, steps, (n, n), endpoint=True), 1) / steps
        upper *= rng.random((n, n)) < rng.uniform(0.05, 1)
        S, t = upper + upper.T + np.eye(n), rng.integers(-1, 9) / 8
        raw = plain_cast(S, t)
        for polish, expected in ((False, raw), (True, plain_polish(S, t, raw))):
            labels = CAST(t, polish=polish, similarity="precomputed").fit_predict(S)
            np.testing.assert_array_equal(labels, pd.factorize(expected)[0])


@pytest.mark.parametrize("limit", ["MOVES_PER_ITEM", "MAX_SWEEPS"])
def test_a_reached_cap_warns_and_labels_everything(always_sparse, monkeypatch, limit):
    monkeypatch.setattr(estimator, limit, 1)
    upper = np.triu(np.random.default_rng(0).random((120, 120)) < 0.52, 1)
    with pytest.warns(ConvergenceWarning, match="limit on moves"):
        labels = CAST(similarity="precomputed").fit_predict(sparse.csr_array(upper + upper.T))
    assert np.bincount(labels).all()


@pytest.mark.parametrize(
    ("S", "message"),
    [([[1, 1], [0, 1]], "not symmetric: between 0 and 1"), ([[1, 2], [2, 1]], "pass -D")],
)
def test_what_is_no_similarity_is_refused(always_sparse, S, message):
    with pytest.raises(ValueError, match=message):
        CAST(similarity="precomputed").fit(sparse.csr_array(S))


def test_memory_follows_the_edges():
    n = 50_000
    cliques = sparse.kron(sparse.eye_array(n // 5), np.triu(np.ones((5, 5)), 1)).tocoo()
    hub = np.zeros(n, int), np.arange(n)
    graph = Graph.from_edges(
        np.r_[cliques.row, hub[0]], np.r_[cliques.col, hub[1]], np.r_[cliques.data, [0.2] * n]
    )
    CAST().fit(Graph.from_edges([0], [1], [1], 600))  # compiles
    tracemalloc.start()
    labels = CAST().fit_predict(graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(labels, np.arange(n) // 5)
    assert peak < 200 * graph.n_edges
