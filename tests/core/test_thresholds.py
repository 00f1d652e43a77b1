import numpy as np
import pytest
from scipy import stats

from gpucore import CoreClustering, Graph
from gpucore.core import thresholds
from gpucore.datasets import fetch_yeast, make_simulation
from tests import oracle, samples


@pytest.mark.parametrize(
    ("p", "auto", "paper"), [(5, 2, 10), (47, 4, 10), (100, 10, 10), (20_000, 10, 2000)]
)
def test_sizes(p, auto, paper):
    assert thresholds.resolve_size("auto", p) == auto
    assert thresholds.resolve_size("paper", p) == paper


def test_the_gaussian_level():
    assert thresholds.gaussian_level(30, 1000, 30) == pytest.approx(0.609, abs=5e-4)
    assert thresholds.gaussian_level(77, 1663, 30) == pytest.approx(0.411, abs=5e-4)
    t = stats.t.isf(0.05 / 1225 / 2, 18)  # for pairs it is Bonferroni's test of a correlation
    assert 0 <= thresholds.gaussian_level(20, 50, 2) - t / np.sqrt(18 + t * t) < 1e-6


@pytest.mark.parametrize("gather_limit", [0, 1000])
@pytest.mark.parametrize(
    ("kind", "signed"), [("modules", True), ("binary", False), ("gaps", False)]
)
def test_the_papers_level_is_the_80th_percentile(backend, monkeypatch, gather_limit, kind, signed):
    monkeypatch.setattr("gpucore.core.percentile.GATHER_LIMIT", gather_limit)
    X = samples.data(kind, 0)
    W = oracle.weights(X, signed)
    expected = np.percentile([edge[2] for edge in oracle.ordered_edges(W)], 80, method="lower")
    model = CoreClustering(min_coherence="paper", signed=signed, backend=backend)
    assert model.fit(X).min_coherence_ == expected
    model.set_params(similarity="precomputed")
    for form in (W, Graph.from_edges(*W.nonzero(), W[W.nonzero()])):
        assert model.fit(form).min_coherence_ == expected


def test_defaults_find_the_hubs_of_the_simulation():
    # Automatic τ is 10 here, so each planted group of 15 fits in one cluster.
    X, labels, hubs = make_simulation((15,) * 7, n_samples=100, alpha=1.0)
    model = CoreClustering().fit(X)
    assert sorted(model.representatives_) == sorted(hubs)
    assert labels[model.representatives_][model.labels_].tolist() == labels.tolist()


def test_defaults_find_both_hubs_of_the_papers_first_simulation():
    X, _, hubs = make_simulation()
    assert sorted(CoreClustering().fit(X).representatives_) == sorted(hubs)


@pytest.mark.parametrize("subset", [True, False])
def test_defaults_find_clusters_in_yeast(data_dir, subset):
    assert CoreClustering().fit(fetch_yeast(subset=subset)).n_clusters_ >= 10
