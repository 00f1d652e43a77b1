"""The Iris results of Granell, Gómez and Arenas, and optima proved by linear programming."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale as standardise

from gpucore import Multidendrogram, MultiscaleClustering, modularity, resistance_bounds
from gpucore.metrics import pair_jaccard, success_ratio
from tests.multiscale import oracle

MEASUREMENTS, SPECIES = load_iris(return_X_y=True)
AFG_MISPLACED = [68, 72, 73, 76, 77, 83, 87, 90]


def loadings(table):
    return np.linalg.svd(table - table.mean(axis=1, keepdims=True), full_matrices=False)[0][:, :2]


POINTS = loadings(MEASUREMENTS)
W = oracle.distance_graph(POINTS, keep_diagonal=True)


def scans(X, **options):
    return (
        MultiscaleClustering(**options).fit(X),
        MultiscaleClustering(method="rb", scale_range=(0, 4.2), **options).fit(X),
    )


@cache
def published(method):
    if method == "linkage":
        return Multidendrogram().fit(POINTS)
    return MultiscaleClustering(method=method, diagonal="keep").fit(POINTS)


def scores(labels):
    return round(100 * success_ratio(SPECIES, labels), 2), round(pair_jaccard(SPECIES, labels), 4)


def in_three(model):
    """Return the three-cluster plateaus, with their scores."""
    rows = model.profile_.query("n_clusters == 3")
    success, jaccard = zip(*(scores(model.labels_at(s)) for s in rows["start"]), strict=True)
    return rows.assign(success=success, jaccard=jaccard)


def best_scores(model):
    return max(in_three(model)[["success", "jaccard"]].itertuples(index=False, name=None))


def test_mean_distance_and_bounds():
    assert W[0, 0] == pytest.approx(0.0920056890, abs=1e-10)
    for bounds in (resistance_bounds(W), published("afg").bounds_):
        assert bounds == pytest.approx((-13.8129864897, 39.3471623173), abs=1e-9)


@pytest.mark.parametrize(
    ("method", "scale", "optimum", "n_clusters"),
    [
        ("afg", -5, 0.1266553069, 2),
        ("afg", 0, 0.4284124099, 2),
        ("afg", 4.5, 0.4700368083, 3),
        ("afg", 20, 0.6720061862, 118),
        ("rb", 1.885, 0.3992422735, 3),
        ("rb", 3, 0.4714891827, 50),
        ("rb", 4.2, 0.6023542324, 73),
    ],
)
def test_proved_optima(method, scale, optimum, n_clusters):
    model = MultiscaleClustering(method=method, scale=scale, diagonal="keep").fit(POINTS)
    assert (model.modularity_, model.n_clusters_) == (pytest.approx(optimum, abs=1e-9), n_clusters)
    at = {"resistance" if method == "afg" else "resolution": scale}
    scanned = published(method).labels_at(scale)
    assert modularity(W, scanned, **at) == pytest.approx(optimum, abs=1e-9)


@pytest.mark.parametrize(
    ("method", "ends", "sizes", "expected", "misplaced"),
    [
        ("afg", (-9.160573, 1.338124), [50, 100], (66.67, 0.5951), range(100, 150)),
        ("afg", (4.051286, 4.902680), [50, 42, 58], (94.67, 0.8194), AFG_MISPLACED),
        ("rb", (0, 1.451523), [50, 100], (66.67, 0.5951), range(100, 150)),
        (
            "rb",
            (1.870417, 1.895156),
            [50, 36, 64],
            (90.67, 0.7248),
            [52, 53, 54, 55, 62, 63, *AFG_MISPLACED],
        ),
        (
            "linkage",
            (0.089084, 0.149473),
            [50, 52, 48],
            (94.67, 0.8180),
            [68, 72, 83, 110, 126, 127, 138, 141],
        ),
    ],
)
def test_published_partitions(method, ends, sizes, expected, misplaced):
    model, middle = published(method), np.mean(ends)
    row = model.profile_[model.profile_["start"] <= middle].iloc[-1]
    assert (row["start"], row["stop"]) == pytest.approx(ends, abs=1e-6)
    labels = model.labels_at(middle)
    assert sorted(np.bincount(labels)) == sorted(sizes)
    assert scores(labels) == expected
    species_of = np.array([np.bincount(SPECIES[labels == c]).argmax() for c in range(len(sizes))])
    assert np.flatnonzero(species_of[labels] != SPECIES).tolist() == list(misplaced)


@pytest.mark.parametrize(
    ("method", "count", "ends", "longest"),
    [("afg", 8, (1.338124, 4.902680), 94.00), ("rb", 7, (1.451523, 1.895156), 90.00)],
)
def test_the_published_scores_are_the_best_of_several(method, count, ends, longest):
    rows = in_three(published(method))
    assert len(rows) == count
    assert (rows["start"].min(), rows["stop"].max()) == pytest.approx(ends, abs=1e-6)
    assert rows["success"][(rows["stop"] - rows["start"]).idxmax()] == longest
    chosen = MultiscaleClustering(3, method=method, diagonal="keep").fit(POINTS)
    assert scores(chosen.labels_)[0] == longest


def test_the_worst_afg_partition_and_a_grid_that_misses_the_best_rb_one():
    assert in_three(published("afg"))["success"].min() == 67.33
    on_grid = [published("rb").labels_at(gamma) for gamma in np.arange(43) / 10]
    assert max(scores(labels)[0] for labels in on_grid if labels.max() == 2) < 90.67


def test_rb_goes_from_2_to_73_clusters_and_not_monotonically():
    counts = published("rb").profile_.query("start <= 4.2")["n_clusters"]
    assert (counts.iloc[0], counts.iloc[-1]) == (2, 73)
    assert not counts.is_monotonic_increasing


@pytest.mark.parametrize(("gamma", "n_clusters"), [(-1, 10), (10, 65), (1000, 62)])
def test_rb_reaches_neither_extreme(gamma, n_clusters):
    model = MultiscaleClustering(method="rb", scale=gamma, diagonal="keep").fit(POINTS)
    assert model.n_clusters_ == n_clusters


def test_two_then_three_clusters_last_longest():
    afg, rb = scans(POINTS, diagonal="keep")
    for model, expected in ((afg, [1.181, 0.211, 0.085]), (rb, [1.452, 0.444, 0.194])):
        rows = model.profile_.query("1 < n_clusters < 150")
        longest = rows.groupby("n_clusters")["persistence"].sum().nlargest(3)
        assert longest.index[:2].tolist() == [2, 3]
        assert longest.tolist() == pytest.approx(expected, abs=1e-3)
        np.testing.assert_array_equal(model.labels_, SPECIES > 0)
    tree = published("linkage").profile_.set_index("n_clusters")
    assert tree["persistence"][[2, 3]].tolist() == pytest.approx([0.1441, 0.0604], abs=1e-4)
    assert tree["start"][1] == pytest.approx(0.293570, abs=1e-6)


def test_three_clusters_come_second_only_when_summed_and_in_log_scale():
    rows = published("afg").profile_.query("1 < n_clusters < 150")
    assert rows.nlargest(2, "persistence")["n_clusters"].tolist() == [2, 148]
    linear = (rows["stop"] - rows["start"]).groupby(rows["n_clusters"]).sum()
    assert linear.nlargest(2).index.tolist() == [2, 148]


def test_the_uci_copy_gives_the_same_scores():
    table = MEASUREMENTS.copy()
    table[[34, 37]] = 4.9, 3.1, 1.5, 0.1
    afg, rb = scans(loadings(table), diagonal="keep")
    assert afg.bounds_ == pytest.approx((-13.8168857830, 39.6679021676), abs=1e-9)
    assert (best_scores(afg), best_scores(rb)[0]) == ((94.67, 0.8194), 90.67)
    assert rb.labels_at(4.2).max() + 1 == 73


def test_the_diagonal_and_the_mean_change_rb():
    afg, rb = scans(POINTS)
    assert best_scores(afg) == (94.67, 0.8194)
    # The longest plateau scores 90.00. A narrow one after it beats both neighbours, with 90.67.
    assert in_three(rb)["success"][-2:].tolist() == [90.00, 90.67]
    cleared = oracle.distance_graph(POINTS)
    before, narrow, after = (
        oracle.modularity(cleared, rb.labels_at(gamma), 0, 1.924) for gamma in (1.9, 1.924, 1.926)
    )
    assert narrow > max(before, after) + 1e-9
    assert rb.labels_at(4.2).max() + 1 == 68
    distances = squareform(pdist(POINTS))
    model = MultiscaleClustering(method="rb", scale=4.2, similarity="precomputed")
    assert model.fit(distances.mean() - distances).n_clusters_ == 70


def test_ordinary_pca_scores_lower():
    points = PCA(2).fit_transform(MEASUREMENTS)
    assert pdist(points).mean() == pytest.approx(2.4738139865, abs=1e-9)
    afg, rb = scans(points)
    assert afg.bounds_ == pytest.approx((-337.0621783158, 821.6942037722), abs=1e-8)
    found = [best_scores(model) for model in (afg, rb, Multidendrogram().fit(points))]
    assert found == [(89.33, 0.6976), (86.00, 0.6417), (90.00, 0.7100)]
    best = in_three(afg).nlargest(1, "success").iloc[0]
    assert (best["start"], best["stop"]) == pytest.approx((83.097465, 104.271173), abs=1e-6)
    assert [rb.labels_at(gamma).max() + 1 for gamma in (0, 4.2)] == [3, 59]


def test_standardised_pca_scores_lower():
    points = PCA(2).fit_transform(standardise(MEASUREMENTS))
    found = [best_scores(model)[0] for model in (*scans(points), Multidendrogram().fit(points))]
    assert found == [86.67, 88.67, 84.00]
