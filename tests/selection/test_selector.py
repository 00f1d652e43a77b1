import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from gpucore import CoreClustering, CoreSelector, Graph
from gpucore.exceptions import NoClusterWarning
from tests import oracle, samples
from tests.analysis.cases import planted


def collapses(x, y, threshold, centre):
    def similarity(a, b):
        a, b = (a - a[0], b - b[0]) if centre else (a, b)
        if not (a.any() and b.any()):
            return np.nan if a.any() == b.any() else 0.0
        a, b = (a - a.mean(), b - b.mean()) if centre else (a, b)
        return a @ b / np.sqrt((a @ a) * (b @ b))

    def is_code(values, i):
        rest = values[values != values[i]]
        return (
            len(rest)
            and 0 < 10 * np.ptp(rest) < np.abs(rest - values[i]).min()
            and (not rest.min() < values[i] < rest.max())
        )

    is_shared = ~np.isnan(x + y)
    x, y = x[is_shared], y[is_shared]
    whole, farthest = similarity(x, y), np.abs(x - x[0] - np.mean(x - x[0])).argmax()
    if is_code(x, farthest) and is_code(y, farthest):
        stays = (x != x[farthest]) | (y != y[farthest])
        return np.sign(whole) * similarity(x[stays], y[stays]) < threshold - 1e-12
    left = [np.sign(whole) * similarity(np.delete(x, i), np.delete(y, i)) for i in range(len(x))]
    return any(r < min(threshold - 1e-12, abs(whole) / 2) for r in left)


def expected_stand_ins(X, threshold, size, method="hybrid", robust=True, **options):
    W, similarity = oracle.weights(X, **options), options.get("similarity")
    if similarity == "spearman":
        X = pd.DataFrame(X).rank().to_numpy()

    def stand_ins(j, kept):
        similar = [k for k in kept if W[j, k] >= threshold]
        centre = similarity != "cosine"
        return [
            k for k in similar if not (robust and collapses(X[:, k], X[:, j], threshold, centre))
        ]

    centres = oracle.cluster(W, method, size, threshold)[2]
    order, kept = centres + [j for j in range(len(W)) if j not in centres], []
    for j in sorted(order, key=lambda j: np.isnan(X[:, j]).sum()):
        if not stand_ins(j, kept):
            kept.append(j)
    return [j if j in kept else max(stand_ins(j, kept), key=W[j].item) for j in range(len(W))]


@pytest.mark.parametrize("kind", samples.KINDS)
def test_matches_the_rule(kind, listed_pairs):
    X = samples.data(kind, listed_pairs, p=30)
    for threshold, method, options in [
        (0.5, "hybrid", {}),
        (0.6, "standard", {"similarity": "spearman", "signed": True}),
        (0.7, "hybrid", {"similarity": "cosine"}),
        (1, "greedy", {}),
    ]:
        W = oracle.weights(X, **options)
        for robust in (True, False):
            selector = CoreSelector(threshold, method=method, robust=robust, **options).fit(X)
            expected = expected_stand_ins(X, threshold, 3, method, robust, **options)
            assert selector.stand_in_.tolist() == expected
            kept, has_reason = selector.support_, selector.summary()["reason"].to_numpy() != ""
            plain = kept & ~has_reason
            assert (np.triu(W[plain][:, plain], 1) < threshold).all()
            assert robust or not has_reason.any()


@pytest.mark.parametrize("kind", ["ties", "gaps"])
@pytest.mark.parametrize("listed_pairs", [1], indirect=True)
def test_on_every_back_end(backend, kind, listed_pairs):
    X = samples.data(kind, 0, p=30)
    expected = expected_stand_ins(X, 0.6, 3)
    for form in (X, sparse.csr_array(X)):
        selector = CoreSelector(0.6, backend=backend).fit(form)
        assert (selector.stand_in_.tolist(), selector.backend_) == (expected, backend)


def test_only_a_pair_that_collapses_is_spared_and_the_summary_says_so():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 4)), columns=list("abcd")).rename("s{}".format)
    X["b"] = X["a"] + 0.7 * X["b"]
    X.loc["s7", ["c", "d"]] = 35.0
    just_reached = X["a"].corr(X["b"]) - 1e-9  # so that most samples are needed to reach it
    table = CoreSelector(just_reached).fit(X).summary()
    assert table["kept"].tolist() == [True, False, True, True]
    whole, left = X["c"].corr(X["d"]), X["c"].drop("s7").corr(X["d"])
    reason = f"its similarity to 'c' falls from {whole:.2f} to {left:.2f} without sample 's7'"
    assert table["reason"].tolist() == ["", "", "", reason]
    assert CoreSelector(just_reached, robust=False).fit(X).support_.sum() == 2


def test_covariates_and_normalize_act_on_what_is_compared():
    rng = np.random.default_rng(0)
    batch = np.repeat(["a", "b"], 50)
    X = rng.normal(size=(100, 6)) + 10 * (batch == "a")[:, None]
    assert CoreSelector().fit(X).support_.sum() == 1
    np.testing.assert_array_equal(CoreSelector().fit_transform(X, covariates=batch), X)
    counts = rng.poisson(rng.lognormal(5, 1, (100, 1)) * rng.uniform(1, 2, 60))
    assert CoreSelector().fit(counts).support_.sum() == 1
    assert CoreSelector(normalize="counts").fit(counts).variables()["kept"].all()
    counts[:, :2] = rng.poisson(rng.lognormal(0, 1, (100, 1)) * counts[:, 2:4])
    counts[4] = 0  # a sample without counts is left out of y too
    for best in (0, 1):
        y = np.log((counts[:, best] + 1) / (counts[:, 4:].sum(axis=1) + 1))
        selector = CoreSelector(normalize="counts", prefer="target").fit(counts, y)
        assert selector.stand_in_[:2].tolist() == [best, best]


def test_device_input_stays_on_the_device(cupy):
    X = planted().to_numpy()
    selector = CoreSelector()
    found = selector.fit_transform(cupy.asarray(X))
    assert isinstance(found, cupy.ndarray)
    np.testing.assert_array_equal(found.get(), CoreSelector().fit_transform(X))
    with pytest.raises(ValueError, match="has 29 features"):
        selector.transform(cupy.asarray(X[:, 1:]))


def test_cudf_in_and_out(rapids):
    import cudf

    X, selector = planted(gaps=0.05), CoreSelector()
    found = selector.fit_transform(cudf.from_pandas(X)).to_pandas()
    pd.testing.assert_frame_equal(found, X.loc[:, CoreSelector().fit(X).support_])
    assert selector.get_feature_names_out().tolist() == found.columns.tolist()
    assert selector.summary().to_pandas()["kept"].sum() == found.shape[1]


def test_a_chain_keeps_a_stand_in_for_every_link():
    angles = np.radians(10 * np.arange(10))
    X = np.array([np.cos(angles), np.sin(angles), -np.cos(angles), -np.sin(angles)] * 50)
    selector = CoreSelector(min_cluster_size=10).fit(X)
    assert (selector.labels_ == 0).all()
    assert selector.support_[selector.representatives_].all()
    assert selector.support_.sum() == 3
    assert (np.cos(angles - angles[selector.stand_in_]) >= 0.8).all()


def test_one_of_a_tight_block_is_kept():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(60, 4)), 5, axis=1) + 0.3 * rng.normal(size=(60, 20))
    X += 10 * rng.normal(size=(60, 1))
    selector = CoreSelector(min_cluster_size=5).fit(X)
    assert len(selector.representatives_) > 1
    assert selector.get_support(indices=True).tolist() == [selector.representatives_[0]]


def test_a_lone_pair_is_reduced_and_nothing_warns():
    X = np.random.default_rng(0).normal(size=(100, 200))
    X[:, 5], X[:, 6] = 1.0, np.nan
    with warnings.catch_warnings(action="error"):
        assert CoreSelector().fit(X).support_.all()
        X[:, 150] = 0.01 * X[:, 150] - X[:, 20]
        assert np.flatnonzero(~CoreSelector().fit(X).support_).tolist() == [150]


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
@pytest.mark.parametrize(("code", "n_rows"), [(-999, 1), (9.97e36, 1), (-999, 3), (99999, 20)])
def test_rows_of_a_code_cost_no_column(code, n_rows, similarity):
    X = np.random.default_rng(0).normal(size=(200, 22))
    X[:, 20], X[:, 21] = X[:, 3], X[:, 4] + 0.1 * X[:, 21]
    X[7 : 7 + n_rows] = code
    selector = CoreSelector(similarity=similarity).fit(X)
    assert selector.support_.sum() == 20
    n_explained = selector.summary()["reason"].str.endswith("far-off code, such as 7").sum()
    assert n_explained == (19 if similarity == "pearson" else 0)
    assert (selector.stand_in_[[3, 4]] == selector.stand_in_[[20, 21]]).all()


def test_rare_flags_are_dropped_only_if_they_agree_in_several_samples_or_are_copies():
    X = np.zeros((300, 6))
    X[0, :2] = 1, 5
    X[1, 2:4], X[2, 3] = 1, 0.2
    X[10:30, 4], X[10:31, 5] = 1, 1
    assert CoreSelector().fit(X).stand_in_.tolist() == [0, 0, 2, 3, 4, 4]


def twins():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(300, 1)), 0.2 * rng.normal(size=(300, 4))
    X = pd.DataFrame((shared + own) * [1, 1, 50, 1], columns=["gaps", "whole", "wide", "telling"])
    X.loc[:40, "gaps"] = X.loc[:1, ["wide", "telling"]] = X.loc[50] = np.nan
    return X, X["telling"].fillna(0) + 3 * own[:, 3]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_which_twin_stays(form):
    X, y = twins()
    classes = pd.qcut(y, 3, ["middle", "low", "high"])

    def kept(y=None, **options):
        return X.columns[CoreSelector(**options).fit(form(X), y).support_].tolist()

    assert kept() == ["whole"]
    assert kept(prefer="variance") == ["wide"]
    for target in (y, y.mask(y.index % 7 == 0), y > 0, classes, classes.cat.codes * 2 % 3):
        assert kept(target, prefer="target") == ["telling"]


@pytest.mark.parametrize(
    ("y", "cause"), [(None, "requires y"), ([1, 2], "each of 300 samples"), ([1] * 300, "varies")]
)
def test_a_bad_target(y, cause):
    with pytest.raises(ValueError, match=cause):
        CoreSelector(prefer="target").fit(twins()[0], y)


@pytest.mark.parametrize("keep", ["distinct", "representatives"])
@pytest.mark.parametrize("form", ["pandas", "polars"])
def test_text_categories_and_dates_pass_through(form, keep):
    form = pd.DataFrame if form == "pandas" else pytest.importorskip("polars").from_pandas
    X = twins()[0]
    X.insert(0, "zip", [f"{k:05}" for k in range(300)])
    X.insert(2, "grade", pd.Categorical(list("abc") * 100))
    X["day"] = pd.date_range("2020-01-01", periods=300)
    selector = CoreSelector(keep=keep, min_cluster_size=4).fit(form(X))
    number = "whole" if keep == "distinct" else X.columns[selector.representatives_[0]]
    expected = form(X[[name for name in X if name in ("zip", "grade", "day", number)]])
    assert selector.transform(form(X)).equals(expected)
    assert set(selector.summary()["stand_in"].dropna()) == {number}
    assert CoreSelector().fit(form(X[["zip", "day"]])).support_.all()


def test_copies_take_linear_memory():
    X = np.tile(np.random.default_rng(0).normal(size=(30, 2)), 4000)
    CoreSelector().fit(X[:, :600])  # compiles
    tracemalloc.start()
    selector = CoreSelector(backend="cpu", n_jobs=1).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.get_support(indices=True).tolist() == [0, 1]
    assert peak < 64e6  # one byte for each pair


def test_the_papers_selection():
    X = planted()
    model = CoreClustering(min_cluster_size=5, min_coherence=0.85).fit(X)
    selector = CoreSelector(0.85, keep="representatives", min_cluster_size=5).fit(X)
    assert selector.get_support(indices=True).tolist() == sorted(model.representatives_)
    assert selector.summary()["stand_in"].notna().sum() == 15
    with pytest.warns(NoClusterWarning, match="no representative to keep"):
        assert not selector.set_params(threshold=1).fit(X).support_.any()


def test_names_and_summary():
    X = planted(gaps=0.05).astype({"g29": np.float32})
    selector = CoreSelector().set_output(transform="pandas")
    found, table = selector.fit_transform(X), selector.summary()
    pd.testing.assert_frame_equal(found, X[table.loc[table["kept"], "variable"]])
    dropped = table[~table["kept"]]
    assert len(dropped) >= 15
    assert dropped["stand_in"].isin(selector.get_feature_names_out()).all()
    expected = [X[row.variable].corr(X[row.stand_in]) for row in dropped.itertuples()]
    np.testing.assert_allclose(dropped["correlation"], expected)
    with pytest.raises(ValueError, match="same order"):
        selector.transform(X.iloc[:, ::-1])


def test_in_a_grid_search():
    X = planted(n=150)
    search = GridSearchCV(
        make_pipeline(CoreSelector(), LinearRegression()),
        {"coreselector__threshold": [0.01, 0.8]},
        cv=3,
    ).fit(X, X["g0"] + X["g24"] + X["g28"])
    assert search.best_params_ == {"coreselector__threshold": 0.8}
    assert len(search.best_estimator_[:-1].get_feature_names_out()) == 15


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0},
        {"threshold": 80},
        {"threshold": "auto"},
        {"keep": "all"},
        {"prefer": "left"},
        {"robust": "no"},
        {"min_cluster_size": 1},
        {"method": "ward"},
        {"similarity": "precomputed"},
    ],
)
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        CoreSelector(**options).fit(np.eye(4))


def test_a_graph_has_no_columns():
    with pytest.raises(ValueError, match="not a Graph"):
        CoreSelector().fit(Graph.from_edges([0], [1], [1.0]))


@estimator_checks.parametrize_with_checks(
    [CoreSelector(), CoreSelector(prefer="target"), CoreClustering()]
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the check on the array API skips
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_scikit_learn_checks_of_names_and_output(name):
    getattr(estimator_checks, name)("CoreSelector", CoreSelector())
