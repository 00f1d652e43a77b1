import warnings

import numpy as np
import pytest

from gpucore import bootstrap_support
from tests import oracle, samples
from tests.analysis.cases import fit, planted


def test_matches_the_oracle_on_the_same_draws(backend):
    X = samples.data("modules", 0, p=24)
    model = fit(X, min_cluster_size=3, min_coherence="auto", method="greedy", backend=backend)
    assert model.n_clusters_ > 1
    rng, expected = np.random.default_rng(5), np.zeros((model.n_clusters_, 3))
    for _ in range(3):
        W = oracle.weights(X[np.sort(rng.choice(len(X), len(X)))])
        labels, _, centres = oracle.cluster(W, "greedy", 3, model.min_coherence_)
        drawn = [set(np.flatnonzero(labels == k)) for k in range(len(centres))]
        for k, centre in enumerate(model.representatives_):
            own = set(np.flatnonzero(model.labels_ == k))
            jaccard = max((len(own & other) / len(own | other) for other in drawn), default=0)
            expected[k] += jaccard, np.mean(labels[list(own)] >= 0), centre in centres
    found = bootstrap_support(model, X, n_resamples=3, random_state=5)
    assert found.pop("representative").tolist() == model.representatives_.tolist()
    np.testing.assert_allclose(found, expected / 3)


def test_tells_a_real_cluster_from_one_that_an_outlier_made():
    X = planted()
    X.iloc[0, 24:] = 100 * X.iloc[:, 24:].std()
    X["g0"] = (X.iloc[:, 1:6] / X.iloc[:, 1:6].std() * [-1, 1, -1, 1, -1]).mean(axis=1)
    model = fit(X)
    with warnings.catch_warnings(action="error"):
        found = bootstrap_support(model, X, n_resamples=40)
    hub, artefact = found.loc[model.labels_[0]], found.loc[model.labels_[24]]
    assert hub["representative"] == "g0"
    assert min(hub["support"], hub["representative_support"]) > 0.95
    assert 0.4 < artefact["support"] < 0.8  # a draw holds a given sample 64% of the time


def test_without_representatives():
    X = planted()
    found = bootstrap_support(fit(X, representative=None), X, n_resamples=2)
    assert found[["representative", "representative_support"]].isna().all(axis=None)
    assert found["support"].min() > 0.8


def test_needs_a_draw():
    X = planted()
    with pytest.raises(ValueError, match="n_resamples must be an integer >= 1"):
        bootstrap_support(fit(X), X, n_resamples=0)
