import pickle

import numpy as np
import pytest
from scipy import sparse

from gpucore import CoreClustering, Graph, sweep
from gpucore.analysis import grid
from tests import oracle, samples

METHODS = ["hybrid", "standard", "greedy"]


def assert_equals_fresh_fits(result, X, **options):
    for size, level, n_clusters, n_clustered, objective in result.table.itertuples(index=False):
        model = CoreClustering(
            min_cluster_size=size, min_coherence=level, method=result.method, backend="cpu"
        )
        labels = model.set_params(**options).fit_predict(X)
        assert result.labels(size, level).tolist() == labels.tolist()
        assert (n_clusters, n_clustered) == (model.n_clusters_, (labels >= 0).sum())
        assert objective == model.objective_


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["ties", "copies", "binary", "gaps"])
def test_equals_fresh_fits(kind, method):
    X = samples.data(kind, 0)
    result = sweep(X, [2, 3, 7, 48, 10**12], [0.2, 0.5, 0.8, 1, 1.5], method=method)
    assert len(result.table) == 25
    assert result.table["n_clusters"].nunique() > 2
    assert_equals_fresh_fits(result, X)


@pytest.mark.parametrize("method", METHODS)
def test_on_every_back_end(backend, method):
    X, graph = samples.data("ties", 1, p=24), Graph.from_edges(*samples.graph(1))
    for source in (X, graph):
        result = sweep(source, [2, 5, 80], [0, 0.5, 0.75], method=method, backend=backend)
        assert_equals_fresh_fits(result, source)


@pytest.mark.parametrize("method", METHODS)
def test_other_inputs(method):
    X = samples.data("modules", 2)
    W = oracle.weights(X)
    for source, options in [
        (W, {"similarity": "precomputed"}),
        (sparse.csr_array(W * (W > 0.4)), {"similarity": "precomputed"}),
        (sparse.csr_array(np.maximum(X, 0)), {"similarity": "spearman", "signed": True}),
        (Graph.from_edges([], [], [], 4), {}),
    ]:
        result = sweep(source, range(2, 8, 3), np.linspace(0.3, 0.7, 3), method=method, **options)
        assert_equals_fresh_fits(result, source, **options)


@pytest.mark.parametrize("method", METHODS)
def test_builds_one_forest_and_answers_between_levels(method, monkeypatch):
    X, calls, build = samples.data("modules", 3), [], grid.source_forest
    monkeypatch.setattr(grid, "source_forest", lambda *args: calls.append(1) or build(*args))
    result = pickle.loads(pickle.dumps(sweep(X, [3, 4], [0.3, 0.9], method=method)))
    assert len(calls) == 1
    expected = oracle.cluster(oracle.weights(X), method, 4, 0.66)[0]
    assert result.labels(4, 0.66).tolist() == expected.tolist()


def test_words_become_numbers_and_repeats_go():
    X = samples.data("modules", 4)
    result = sweep(X, ["auto", 4, 4], ["paper", "auto", 0.9, 0.9])
    fits = [CoreClustering(min_coherence=word).fit(X) for word in ("paper", "auto")]
    assert result.table["min_cluster_size"].tolist() == [4, 4, 4]
    assert result.table["min_coherence"].tolist() == [*(fit.min_coherence_ for fit in fits), 0.9]
    row = result.table.iloc[1]
    labels = result.labels(row["min_cluster_size"], row["min_coherence"])
    assert labels.tolist() == fits[1].labels_.tolist()


@pytest.mark.parametrize(
    ("sizes", "levels", "message"),
    [
        ([], 0.5, "min_cluster_size must list"),
        ([3, 1], 0.5, "min_cluster_size must be an integer >= 2"),
        (3, [0.5, np.nan], "min_coherence must be a finite number"),
    ],
)
def test_bad_grids(sizes, levels, message):
    with pytest.raises(ValueError, match=message):
        sweep(samples.data("modules", 0), sizes, levels)


def test_points_it_cannot_know_are_refused():
    result = sweep(samples.data("modules", 0), 3, 0.5, method="greedy")
    with pytest.raises(ValueError, match=r"no edge below 0\.5"):
        result.labels(3, 0.4)
    with pytest.raises(ValueError, match=r"covers the sizes \[3\]"):
        result.labels(4, 0.5)
