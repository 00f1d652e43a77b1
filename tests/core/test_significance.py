"""The defaults find what is real and nothing else."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks.noise_families import FAMILIES, make_family, make_planted
from gpucore import CoreClustering, read_table, sweep
from gpucore.core.significance.permutation import pair_up, permutation_tail
from gpucore.datasets import fetch_yeast, make_counts
from gpucore.exceptions import NoClusterWarning
from tests import oracle


@pytest.fixture
def unexplained(monkeypatch):
    """Spare the search for parameters that would give a cluster."""
    monkeypatch.setattr("gpucore.core.estimator.no_cluster_message", lambda *arguments: "")


def test_noise_gives_no_cluster(unexplained):
    cases = [
        (8, 1000, 0),
        (30, 500, 0),
        (30, 500, 0.2),
        (100, 500, 0),
        (200, 50, 0),
        (1000, 100, 0),
    ]
    alarms = np.array([
        [CoreClustering().fit(make_family(name, n, p, 0, gaps)).n_clusters_ for n, p, gaps in cases]
        for name in FAMILIES
    ]) > 0  # fmt: skip
    assert alarms.mean() <= 0.05
    assert alarms.sum(axis=1).max() <= 1


@pytest.mark.parametrize(
    "case",
    [
        *({"n": n} for n in (6, 8, 12, 30, 100)),
        *({"n": 30, "beside": name} for name in ("Poisson(0.05)", "log-normal", "Cauchy")),
        {"n": 100, "gaps": 0.6},
        {"n": 24, "is_sorted": True},
    ],
    ids=str,
)
def test_planted_modules_are_found_without_noise_columns(case):
    X, truth = make_planted(seed=0, **case)
    members = truth[CoreClustering().fit_predict(X) >= 0]
    assert np.bincount(members + 1)[1:].min() >= 10
    assert len(set(members) - {-1}) == 10
    assert np.mean(members < 0) <= 0.02


@pytest.mark.parametrize("family", ["Gaussian", "uniform", "log-normal", "t(3)", "binary"])
@pytest.mark.parametrize("n", [20, 100])
def test_p_values_agree_with_permutation_draws(family, n):
    rng, ratios = np.random.default_rng(n), []
    orders = rng.permuted(np.tile(np.arange(n), (20_000, 1)), axis=1)
    for _ in range(12):
        a, b = (x - x.mean() for x in FAMILIES[family](rng, n, 2).T.astype(float))
        drawn = np.abs(b[orders] @ a)
        for rank in (1000, 100):
            chosen = np.argsort(-drawn)[rank]
            pairs = pair_up(np.array([a, b[orders[chosen]]]), np.array([0]), np.array([1]))
            expected = np.mean(drawn >= drawn[chosen] * (1 - 1e-9))
            ratios.append(permutation_tail(pairs, np.zeros(1), np.ones(1))[0] / expected)
    assert 0.8 < np.median(ratios) < 1.6
    assert min(ratios) > 0.5
    # A pair that rests on an outlier gets a higher p-value on purpose.
    assert max(ratios) < (10 if family == "log-normal" else 3)


def test_the_test_only_takes_members_away_and_coherence_follows():
    X = make_planted(40, 0, "log-normal")[0]
    X[:, :150] = np.exp(X[:, :150])
    model = CoreClustering().fit(X)
    untested = CoreClustering(min_coherence=model.min_coherence_).fit(X).labels_
    lost = (untested >= 0) & (model.labels_ < 0)
    assert model.n_clusters_ > 5
    assert lost.any()
    assert (model.variables()["reason"] == "not significant").tolist() == lost.tolist()
    for label, members in model.summary()["members"].items():
        assert len(set(untested[members])) == 1
        assert len(members) >= 10
        assert model.coherence_[label] == oracle.forest(oracle.weights(X[:, members]))[-1][2]
    assert (np.diff(model.coherence_) <= 0).all()
    assert model.coherence_.min() >= model.min_coherence_


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_one_result_for_every_back_end_form_and_seed(backend, gaps):
    X = make_counts(40, 160, median=3, n_programmes=2, n_batches=1).X.toarray()
    X[np.random.default_rng(0).random(X.shape) < gaps] = np.nan
    expected = CoreClustering(min_cluster_size=5, backend="cpu").fit(X)
    assert expected.n_clusters_
    for form in (X, sparse.csc_array(X)):
        found = CoreClustering(min_cluster_size=5, backend=backend, random_state=7).fit(form)
        pd.testing.assert_frame_equal(found.variables(), expected.variables())


@pytest.mark.parametrize("method", ["hybrid", "standard", "greedy"])
def test_a_sweep_tests_its_automatic_points(method):
    X = make_planted(30, 1, "log-normal")[0]
    result = sweep(X, min_cluster_size=[5, 10], min_coherence=["auto"], method=method)
    for point in result.table.itertuples():
        model = CoreClustering(min_cluster_size=point.min_cluster_size, method=method).fit(X)
        assert point.n_clusters == model.n_clusters_ > 0
        labels = result.labels(point.min_cluster_size, point.min_coherence)
        assert labels.tolist() == model.labels_.tolist()


@pytest.mark.parametrize(
    ("family", "n", "gaps", "cause"),
    [
        ("Gaussian", 5, 0, "too few samples"),
        ("unequal depth", 60, 0, 'sequencing depth.*normalize="counts"'),
        ("compositions", 2000, 0, "sequencing depth"),
        ("random walks", 60, 0, "serial dependence"),
        ("repeats anywhere", 60, 0, "samples repeat others"),
        ("rows of unequal variance", 60, 0, "vary far more"),
        ("Cauchy", 60, 0, "outliers"),
        ("Gaussian", 40, 0.8, "too little overlap"),
    ],
)
def test_an_empty_result_names_its_cause(family, n, gaps, cause):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        CoreClustering().fit(make_family(family, n, 300, 0, gaps))
    (message,) = (str(each.message) for each in caught if each.category is NoClusterWarning)
    assert pd.Series(message).str.contains(cause).all(), message


def test_rare_genes_hide_no_module(data_dir):
    X = read_table(data_dir.parent / "cases/rare_genes.tsv", "rows")
    clusters = CoreClustering().fit(X).summary()["members"]
    assert sorted({name[:4] for name in names}.pop() for names in clusters) == [
        f"mod{k}" for k in range(3)
    ]
    assert all(len({name[:4] for name in names}) == 1 for names in clusters)


def test_leukaemia_has_clusters_that_no_one_sample_makes(data_dir):
    summary = CoreClustering().fit(read_table(data_dir / "matrices/all_aml_train.gct")).summary()
    assert len(summary) >= 4
    assert summary["top_sample_share"].max() < 0.5


@pytest.mark.parametrize("name", ["yeast", "liver", "ecoli", "bsub"])
def test_real_data_keeps_its_clusters(data_dir, name):
    if name == "yeast":
        X = fetch_yeast(subset=True)
    elif name == "liver":
        X = read_table(data_dir / "matrices/FemaleLiver_datExpr.tsv.gz", "columns")
    else:
        X = read_table(data_dir / f"regulons/{name}.tsv.gz", "rows")
    model = CoreClustering().fit(X)
    untested = CoreClustering(min_coherence=model.min_coherence_).fit(X).summary()
    assert model.n_clusters_ >= 0.95 * (untested["top_sample_share"] < 0.5).sum()
