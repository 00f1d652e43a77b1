"""The defaults find what is real and nothing else."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from benchmarks.noise_families import FAMILIES, make_family, make_planted
from gpucore import CoreClustering, CoreModules, read_table, sweep
from gpucore.core.significance import stages
from gpucore.core.significance.dependence import autocorrelation
from gpucore.core.significance.permutation import pair_up, permutation_tail
from gpucore.data.dataset import Dataset
from gpucore.datasets import fetch_yeast, make_counts
from gpucore.exceptions import NoClusterWarning
from tests import oracle


@pytest.fixture
def unexplained(monkeypatch):
    """Spare the search for parameters that would give a cluster."""
    for method in ("core", "modules"):
        monkeypatch.setattr(f"gpucore.{method}.estimator.no_cluster_message", lambda *_: "")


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


@pytest.mark.parametrize("beside", ["log-normal", "rows of unequal variance", "AR(1) at 0.5"])
@pytest.mark.parametrize(("n", "gaps"), [(10, 0), (40, 0.2)])
def test_the_order_of_the_columns_and_the_threads_change_nothing(beside, n, gaps):
    X = make_planted(n, 0, beside, gaps)[0]
    X[:, :150] = np.exp(X[:, :150])  # so that many verdicts are close
    order = np.random.default_rng(0).permutation(X.shape[1])
    labels = CoreClustering(n_jobs=1).fit_predict(X)
    assert labels.max() > 0
    assert adjusted_rand_score(labels[order], CoreClustering().fit_predict(X[:, order])) == 1


def test_leukaemia_has_the_same_modules_in_any_order(data_dir):
    X = read_table(data_dir / "matrices/all_aml_train.gct").to_numpy()
    order = np.random.default_rng(0).permutation(X.shape[1])
    labels = CoreModules().fit_predict(X)
    assert adjusted_rand_score(labels[order], CoreModules().fit_predict(X[:, order])) == 1


def test_a_change_in_cases_that_are_deeper_is_found():
    rng, is_case = np.random.default_rng(0), np.arange(40) % 2 == 1
    means = np.outer(np.where(is_case, 4, 1) * rng.lognormal(0, 0.2, 40), rng.lognormal(3, 1, 1000))
    means[is_case, :100] *= 3
    labels = CoreModules().fit_predict(rng.poisson(means * rng.gamma(10, 0.1, means.shape)))
    assert labels.max() == 0
    assert np.mean(labels[:100] == 0) > 0.8


@pytest.mark.parametrize("kind", ["lab values", "genotypes"])
def test_a_module_of_most_columns_is_not_taken_for_depth(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 40))
    X[:, :25] = 0.6 * X[:, :25] + 0.8 * rng.standard_normal((200, 1))
    X = (
        np.exp(0.3 * X) * rng.lognormal(2, 2, 40)
        if kind == "lab values"
        else np.digitize(X, [0, 1])
    )
    assert (CoreModules().fit_predict(X)[:25] == 0).all()


def test_logged_counts_of_few_shallow_samples_have_no_module(unexplained):
    counts = make_counts(10, 4000, median=1, n_programmes=0, n_batches=1).X.toarray()
    X = np.log2(1 + 1e6 * counts / counts.sum(axis=1, keepdims=True))
    assert CoreModules().fit(X).n_clusters_ == 0


@pytest.mark.parametrize("kind", ["voom", "edgeR"])
def test_counts_logged_with_a_prior_count_have_no_module(kind, unexplained):
    counts = make_counts(8, 4000, median=1, n_programmes=0, n_batches=1).X.toarray()
    totals = counts.sum(axis=1, keepdims=True)
    prior = 0.5 if kind == "voom" else 2 * totals / totals.mean()
    X = np.log2(1e6 * (counts + prior) / (totals + 2 * prior))
    assert CoreModules().fit(X).n_clusters_ == 0


@pytest.mark.parametrize("kind", ["Pearson", "of covariates"])
def test_residuals_of_rare_genes_give_only_the_programme_of_several_cells(kind):
    rng = np.random.default_rng(0)
    depths = rng.lognormal(0, 0.5, (1000, 1))
    counts = rng.poisson(depths * np.full(600, 0.003))
    counts[:10, :12] += rng.poisson(3, (10, 12))  # a rare cell type
    counts[10:12, 12:24] += 1  # two odd cells
    counts[:, 24:36] = np.arange(1000)[:, None] == 500  # genes of one cell
    counts = counts[:, counts.any(axis=0)]
    if kind == "Pearson":
        expected = depths * counts.sum(axis=0) / depths.sum()
        labels = CoreClustering().fit_predict((counts - expected) / np.sqrt(expected))
    else:
        covariates = rng.standard_normal((1000, 3))
        covariates[500] = 10  # an odd cell leaks far
        labels = CoreClustering().fit_predict(np.log1p(counts), covariates=covariates)
    assert np.flatnonzero(labels >= 0).tolist() == list(range(12))


@pytest.mark.parametrize(("n_donors", "n_each", "noise"), [(8, 20, 1), (8, 20, 0), (30, 2, 0.5)])
def test_unrelated_genes_of_repeated_donors_have_no_module(n_donors, n_each, noise):
    rng, donors = np.random.default_rng(0), np.repeat(np.arange(n_donors), n_each)
    X = rng.standard_normal((n_donors, 500))[donors]
    X += noise * rng.standard_normal(X.shape)
    with pytest.warns(NoClusterWarning, match="neither within the groups"):
        assert CoreModules().fit(X, groups=donors).n_clusters_ == 0


def test_a_module_may_hold_within_the_donors_or_among_them():
    rng, donors = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    X = 0.5 * rng.standard_normal((40, 500))[donors] + 0.3 * rng.standard_normal((160, 500))
    X[:, :20] += rng.standard_normal((160, 1))
    X[:, 20:40] += rng.standard_normal((40, 1))[donors]
    model = CoreModules().fit(X, groups=donors)
    assert model.n_clusters_ == 2
    assert sorted([*set(model.labels_[:20]), *set(model.labels_[20:40])]) == [0, 1]


@pytest.mark.parametrize("has_groups", [False, True])
def test_eight_samples_of_airway_show_the_treatment(data_dir, has_groups):
    X = read_table(data_dir / "studies/airway_counts.csv.gz", "rows")
    samples = pd.read_csv(data_dir / "studies/airway_samples.csv", index_col=0).loc[X.index]
    scores = CoreModules().fit(X, groups=samples["celltype"] if has_groups else None).transform(X)
    assert np.abs(np.corrcoef(scores.T, samples["dex"] == "control")[-1, :-1]).max() > 0.9


def test_a_periodic_design_is_not_taken_for_a_series():
    rng = np.random.default_rng(0)
    treatments = np.tile([[0, 0], [1, 0], [1, 1], [0, 1]], (6, 1))
    lines = np.repeat(rng.standard_normal((6, 500)), 4, axis=0)
    X = 2 * treatments @ rng.standard_normal((2, 500)) + lines + rng.standard_normal((24, 500))
    assert autocorrelation((X - X.mean(axis=0)).T) == 0
    series = make_family("AR(1) at 0.5", 24, 500, 0)
    assert autocorrelation((series - series.mean(axis=0)).T) == pytest.approx(0.5, abs=0.1)


def test_a_gap_does_not_make_the_test_hold_every_pair_of_a_core():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 1)) + 0.5 * rng.standard_normal((100, 3000))
    X[0, 0] = np.nan
    CoreModules().fit(X[:, :300])  # compiling takes memory too
    tracemalloc.start()
    n_clusters, peak = CoreModules().fit(X).n_clusters_, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_clusters == 1
    assert peak < 8 * 3000**2 / 2


def test_a_tall_table_is_read_in_few_calls_on_a_bounded_number_of_rows(monkeypatch):
    rng, shapes, block = np.random.default_rng(0), [], Dataset.block
    X = rng.standard_normal((6000, 200))
    X[:, :12] += rng.standard_normal((6000, 1))
    X[1::2, 12:24] += rng.standard_normal((3000, 1))  # every second row would miss this module

    def recorded(*arguments):
        shapes.append((values := block(*arguments)).shape)
        return values

    monkeypatch.setattr(stages, "STAGES", (128, 3000))
    monkeypatch.setattr(Dataset, "block", recorded)
    labels = CoreClustering().fit_predict(X)
    assert labels[:24].tolist() == [0] * 12 + [1] * 12
    assert len(shapes) <= 6
    assert max(n_rows for n_rows, _ in shapes) == 3000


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
