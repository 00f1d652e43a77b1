"""Data that has broken other libraries' correlations."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpucore import CoreClustering, maximum_spanning_forest, similarity_matrix
from gpucore.exceptions import ExcludedVariablesWarning, FallbackWarning, OutlierWarning
from tests import oracle, samples


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def fit(X, backend, size=3, level=0.3, **options):
    model = CoreClustering(min_cluster_size=size, min_coherence=level, backend=backend, **options)
    return model.fit(X)


def edges(X, backend, **options):
    return oracle.edge_list(maximum_spanning_forest(X, backend=backend, **options))


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
def test_constant_columns_have_no_edges(backend, similarity):
    X = normal(30, 12)
    X[:, 2], X[:, 5] = 0.1, 0.7
    X[:, 7] = np.where(X[:, 7] > 0, 0.3, 0.1 + 0.2)  # one unit in the last place apart
    with pytest.warns(ExcludedVariablesWarning, match="3 constant") as caught:
        model = fit(X, backend, level=0, similarity=similarity)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.variables().query("reason == 'constant'")["variable"].tolist() == [2, 5, 7]
    assert not {2, 5, 7} & {*model.forest_.u, *model.forest_.v}


def test_copies_weigh_exactly_one_and_join_first(backend):
    found = edges(np.tile(normal(30, 50), 2), backend)
    assert found[:50] == [(j, j + 50, 1.0) for j in range(50)]
    assert found[50][2] < 1


@pytest.mark.parametrize("method", ["hybrid", "greedy"])
def test_the_tie_rule_decides_among_many_copies(backend, method):
    p, size = (20_000, 100) if backend == "cpu" else (200, 20)
    model = fit(np.tile(normal(9, 1), p), backend, size, 0.9, method=method)
    assert oracle.edge_list(model.forest_) == [(0, j, 1.0) for j in range(1, p)]
    if method == "greedy":
        assert model.labels_.tolist() == (np.arange(p) // size).tolist()
        assert model.representatives_.tolist() == list(range(0, p, size))
    else:
        assert np.flatnonzero(model.labels_ == 0).tolist() == list(range(2 * size - 1))
        assert model.representatives_.tolist() == [0]


@pytest.mark.parametrize(
    "X",
    [
        (1e4 + normal(100, 50)).astype(np.float32),
        (300 + 5 * normal(40, 30)).astype(np.uint16),
        (2**40 + 9 * normal(40, 30)).astype(np.int64),
        normal(40, 30) > 0,
        normal(40, 30).astype(">f8"),
    ],
    ids=lambda X: str(X.dtype),
)
def test_any_type_gives_the_float64_result(backend, X):
    assert edges(X, backend) == oracle.forest(oracle.weights(X.astype(float)))


@pytest.mark.parametrize("exponent", [-1060, -600, 600, 1015])
def test_extreme_magnitudes(backend, exponent):
    X = np.round(20 * normal(12, 20))
    assert edges(np.ldexp(X, exponent), backend) == edges(X, "cpu")


def test_edges_a_billionth_apart(backend, tf32, small_buffers):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 2))[:, rng.integers(2, size=60)] + 1e-8 * rng.normal(size=(50, 60))
    X += 1e-4 * rng.normal(size=X.shape) * (np.arange(60) % 3 == 0)
    assert edges(X, backend) == oracle.forest(oracle.weights(X))


def test_a_group_beyond_the_reach_of_32_bit_pair_indices():
    X = normal(8, 66_000)
    X[:, -12:] = X[:, -1:] + 1e-3 * normal(8, 12, seed=1)
    model = fit(X, "auto", 10, 0.9999)
    assert np.flatnonzero(model.labels_ == 0).tolist() == list(range(65_988, 66_000))


def test_tall_data(backend):
    X = normal(17_000, 9) + normal(17_000, 1, seed=1)
    X[::5, 0] = np.nan
    for part in (X, X[:, 1:]):
        W = similarity_matrix(part, backend="cpu")
        np.testing.assert_allclose(W, pd.DataFrame(part).corr().abs(), rtol=0, atol=1e-12)
        assert edges(part, backend) == oracle.forest(W)


def test_columns_with_too_few_samples_are_left_out_alone(backend):
    X = normal(30, 20)
    gapped = np.column_stack([X, np.full((30, 2), np.nan)])
    gapped[:2, -1] = 1, 2
    with pytest.warns(ExcludedVariablesWarning, match="2 with fewer than 15 samples"):
        model = fit(gapped, backend, level=0)
    assert oracle.edge_list(model.forest_) == edges(X, backend)
    assert model.variables()["reason"].tolist()[-2:] == ["too few samples"] * 2


def test_a_column_that_is_constant_on_the_shared_rows(backend):
    assert edges(np.array([[1, 1, 1, 1, 7], [3, 1, 4, 2, np.nan]]).T, backend) == []


def test_min_overlap(backend):
    X = samples.data("gaps", 0)
    found = similarity_matrix(X, min_overlap=15, backend=backend)
    np.testing.assert_array_equal(found, oracle.weights(X, min_overlap=15))
    assert edges(X, backend, min_overlap=15) == oracle.forest(found)


@pytest.mark.parametrize("as_input", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_a_wholly_missing_row_changes_nothing(backend, as_input):
    X = np.round(samples.data("modules", 0, n=20))
    X[:10, 0] = np.nan  # just enough samples, unless the empty row counts
    longer = np.insert(X, 3, np.nan, axis=0)
    models = [fit(as_input(x), backend, similarity="spearman", level=0) for x in (X, longer)]
    assert oracle.edge_list(models[0].forest_) == oracle.edge_list(models[1].forest_)
    assert 0 in models[1].forest_.u
    top = [model.summary()["top_sample"].to_numpy() for model in models]
    assert top[1].tolist() == (top[0] + (top[0] >= 3)).tolist()


@pytest.mark.parametrize("share", [0, 0.1])
def test_weights_match_pandas(backend, share):
    X = np.round(3 * samples.data("modules", 0, n=45))
    frame = pd.DataFrame(X).mask(np.random.default_rng(0).random(X.shape) < share)
    for similarity, expected in (("pearson", frame.corr()), ("spearman", frame.rank().corr())):
        found = similarity_matrix(frame, similarity=similarity, backend=backend)
        np.testing.assert_allclose(found, expected.abs(), rtol=0, atol=1e-12)


def test_bicor_matches_its_formula_and_falls_back_to_pearson(backend):
    X = np.random.default_rng(0).standard_t(2, size=(40, 15))
    deviation = X - np.median(X, axis=0)
    u = deviation / (9 * np.median(np.abs(deviation), axis=0))
    robust = deviation * (1 - u**2) ** 2 * (np.abs(u) < 1)
    X[:28, 3] = 0
    robust[:, 3] = X[:, 3] - X[:, 3].mean()
    robust /= np.linalg.norm(robust, axis=0)
    with pytest.warns(FallbackWarning, match="^1 variable") as caught:
        found = similarity_matrix(X, similarity="bicor", backend=backend)
    assert len(caught) == 1
    np.testing.assert_allclose(found, np.abs(robust.T @ robust), rtol=0, atol=1e-12)


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
def test_an_infinite_value_is_an_error_that_names_its_column(backend, similarity):
    frame = pd.DataFrame(normal(9, 3), columns=["a", "b", "c"])
    frame.loc[4, "b"] = -np.inf
    with pytest.raises(ValueError, match=r"Column 1 \('b'\) holds an infinite value"):
        fit(frame, backend, similarity=similarity)


@pytest.mark.parametrize("method", ["hybrid", "standard", "greedy"])
def test_tiny_problems(backend, method):
    for p in (1, 2, 3):
        X = normal(10, p)
        for size in (2, 3, 4, 10**12):
            model = fit(X, backend, size, 0, method=method)
            oracle.assert_matches(model, oracle.weights(X))
            assert len(model.summary()) == model.n_clusters_ == (size <= p)
        assert CoreClustering(method=method, backend=backend).fit(X).n_clusters_ == 0
    assert CoreClustering(method=method, backend=backend).fit(np.ones((5, 4))).n_clusters_ == 0


def test_layout_does_not_matter_and_input_is_untouched(backend):
    X = samples.data("gaps", 1)
    expected = fit(X.copy(), backend).summary()
    spaced = np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3]
    for form in (X.copy(), np.asfortranarray(X), spaced, X[::-1, ::-1].copy()[::-1, ::-1]):
        form.flags.writeable = False
        assert fit(form, backend).summary().equals(expected)
        np.testing.assert_array_equal(form, X)
    assert fit(np.ma.masked_invalid(X), backend).summary().equals(expected)


def test_the_summary_tells_coherence_from_direct_similarity(backend):
    angles = np.radians(10 * np.arange(10))
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) @ [np.cos(angles), np.sin(angles)]
    row = fit(X, backend, 10, 0.9).summary().loc[0]
    assert row["coherence"] == pytest.approx(np.cos(np.radians(10)))
    assert row["min_similarity"] == pytest.approx(0, abs=1e-12)


def test_opposite_copies(backend):
    signs = np.repeat([1, -1], 10)
    X = normal(60, 1) * signs + 0.2 * normal(60, 20, seed=1)
    split = fit(X, backend, 10, 0.8, signed=True).labels_
    assert {tuple(split[:10]), tuple(split[10:])} == {(0,) * 10, (1,) * 10}
    model = fit(X, backend, 11, 0.8)
    table, centre = model.variables(), model.representatives_[0]
    assert table["sign"].tolist() == (signs * signs[centre]).tolist()
    np.testing.assert_allclose(table["similarity"], np.abs(np.corrcoef(X.T)[centre]))


def test_one_outlying_sample_is_reported(backend):
    frame = pd.DataFrame(normal(30, 40), index=[f"s{i}" for i in range(30)])
    frame.iloc[7, :6] += 40
    with pytest.warns(OutlierWarning, match="1 of 1 clusters.*spearman"):
        row = fit(frame, backend, 5, 0.9).summary().loc[0]
    squares = (frame - frame.mean()) ** 2
    assert row["top_sample"] == "s7"
    assert row["top_sample_share"] == pytest.approx((squares / squares.sum()).iloc[7, :6].mean())
    assert fit(frame, backend, 5, 0.9, similarity="spearman").n_clusters_ == 0
