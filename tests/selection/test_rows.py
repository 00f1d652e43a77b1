import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpucore
from gpucore import deduplicate, similar_pairs
from gpucore.exceptions import ExcludedVariablesWarning, ParameterError
from tests import oracle, samples


def vectors(kind, seed=0):
    """Rows with ties, copies or gaps, among them two of zeros, one constant and one missing."""
    X = samples.data(kind, seed, p=40).T.copy()
    X[[3, 17]], X[5], X[9] = 0.0, 2.0, np.nan
    return X


def similarities(X, similarity="cosine"):
    W = oracle.weights(X.T, signed=True, similarity=similarity)
    np.fill_diagonal(W, 0)
    return W


def expected_stand_ins(X, W, threshold, priority):
    kept = []
    for i in sorted(range(len(X)), key=lambda i: (-priority[i], np.isnan(X[i]).sum())):
        if all(W[i, k] < threshold for k in kept):
            kept.append(i)
    return [i if i in kept else max(kept, key=W[i].item) for i in range(len(X))]


def assert_deduplicated(given, X, threshold, priority=None, **options):
    W = similarities(X, options.get("similarity", "cosine"))
    ranks = np.zeros(len(X)) if priority is None else priority
    expected = expected_stand_ins(X, W, threshold, ranks)
    found = deduplicate(given, threshold, priority, **options)
    assert found.representatives.tolist() == sorted(set(expected))
    assert found.representatives[found.labels].tolist() == expected
    np.fill_diagonal(W, 1)
    np.testing.assert_array_equal(found.variables()["similarity"], W[range(len(X)), expected])


def assert_listed(table, W, threshold):
    i, j = np.nonzero(threshold <= W)
    assert table.to_numpy().tolist() == np.column_stack([i, j, W[i, j]]).tolist()


@pytest.mark.parametrize("kind", samples.KINDS)
def test_deduplicate_matches_the_oracle(kind, listed_pairs):
    X = vectors(kind, listed_pairs)
    priority = np.random.default_rng(0).integers(4, size=len(X))
    occurring = np.sort(similarities(X), axis=None)[-200]  # the threshold is inclusive
    for threshold in (0.3, occurring, 1):
        assert_deduplicated(X, X, threshold)
        assert_deduplicated(sparse.csr_array(X), X, threshold, priority)
    assert_deduplicated(X, X, 0.6, similarity="spearman")


@pytest.mark.parametrize("kind", ["ties", "copies", "gaps"])
@pytest.mark.parametrize("listed_pairs", [1], indirect=True)
def test_both_match_the_oracle_on_every_back_end(backend, kind, listed_pairs):
    for dtype in (np.float16, np.float32, np.float64):
        given = vectors(kind).astype(dtype)
        X = given.astype(float)
        W = similarities(X)
        threshold = np.sort(W, axis=None)[-150]
        assert_deduplicated(given, X, threshold, backend=backend)
        assert_listed(similar_pairs(given, threshold, backend=backend), np.triu(W), threshold)
        across = similar_pairs(given[:15], threshold, given[15:], backend=backend)
        assert_listed(across, W[:15, 15:], threshold)


def test_enough_rows_to_screen_by_a_prefix_and_to_halve():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 128), np.float32)
    X[:1500] = X[rng.integers(1500, 1504, 1500)] + 0.33 * X[:1500]
    X[2000:3000] = X[3000:4000] + 0.48 * X[2000:3000]
    X = rng.permutation(X)
    units = X / np.linalg.norm(X.astype(float), axis=1, keepdims=True)
    found = deduplicate(X)
    kept = found.representatives
    to_kept = units @ units[kept].T
    assert found.labels.tolist() == to_kept.argmax(axis=1).tolist()
    has_earlier = ((to_kept >= 0.9) & (kept < np.arange(len(X))[:, None])).any(axis=1)
    assert np.flatnonzero(~has_earlier).tolist() == kept.tolist()


def test_device_arrays_stay_where_they_are(simulator, cupy):
    X = np.random.default_rng(0).normal(size=(130, 256)).astype(np.float32)
    X[100:] = X[:30]
    on_device = cupy.asarray(X)
    deduplicate(on_device[:2])  # runs the probe of the tensor cores
    simulator.reset()
    found = deduplicate(on_device, priority=cupy.arange(130))
    assert simulator.counts.bytes_down < X.nbytes / 10
    assert "load_values" not in str(simulator.launched)
    assert found.representatives.tolist() == list(range(30, 130))
    np.testing.assert_array_equal(on_device.get(), X)
    assert deduplicate(cupy.asarray(X.astype(np.float16))).n_clusters == 100
    assert similar_pairs(X[:100], 0.9, on_device[100:])["source"].tolist() == list(range(30))


def test_cudf_in_and_out(rapids):
    import cudf

    X = pd.DataFrame({"x": [1.0, 0.0, 2.0], "y": [0.0, 1.0, 0.1]}, list("abc"))
    assert deduplicate(cudf.from_pandas(X)).variables()["representative"].tolist() == list("aba")
    found = similar_pairs(cudf.from_pandas(X), 0.9).to_pandas()
    pd.testing.assert_frame_equal(found, similar_pairs(X, 0.9))


def peak_bytes(function, *arguments):
    tracemalloc.start()
    result = function(*arguments, backend="cpu", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


def test_float32_is_not_copied():
    X = np.random.default_rng(0).standard_normal((4200, 1024), np.float32)
    deduplicate(X)  # compiles
    assert peak_bytes(deduplicate, X)[1] < X.nbytes


def test_copies_take_linear_memory_and_their_pairs_are_refused(monkeypatch):
    X = np.ones((100_000, 8), np.float32)
    deduplicate(X[:600])
    found, peak = peak_bytes(deduplicate, X)
    assert found.representatives.tolist() == [0]
    assert peak < 300 * len(X)
    monkeypatch.setattr("gpucore.runtime.memory.free_memory", lambda: 10**10)
    with pytest.raises(MemoryError, match="use deduplicate"):
        similar_pairs(X, 0.9)


def test_frames_go_by_their_names(tmp_path):
    X = pd.DataFrame([[1, 0], [2, 0.1], [0, 1], [-1, 0]], list("abcd"), ["x", "y"])
    days = pd.Series(pd.to_datetime([None, "2021", "2020", "2019"]), list("dbac"))
    gpucore.save(deduplicate(X, priority=days), tmp_path / "found.gpucore")
    found = gpucore.load(tmp_path / "found.gpucore")
    assert found.variables()["representative"].tolist() == list("bbcd")
    assert found.summary()["members"].tolist() == [["a", "b"], ["c"], ["d"]]
    Y = pd.DataFrame({"y": [3.0], "x": [0.0]}, ["query"])
    assert similar_pairs(X, 0.9, Y).to_numpy().tolist() == [["c", "query", 1.0]]
    assert similar_pairs(X, 1).columns.tolist() == ["source", "target", "similarity"]


def test_rows_without_a_direction_are_kept_with_a_warning():
    with pytest.warns(ExcludedVariablesWarning, match="2 of 3 rows are zero .* row 1 of X"):
        assert deduplicate([[1, 1], [0, 0], [0, 0]]).n_clusters == 3
    assert deduplicate([[np.nan, np.nan]]).n_clusters == 1
    assert deduplicate([[2], [3], [-1]]).labels.tolist() == [0, 0, 1]


FRAME = pd.DataFrame(np.eye(2), ["a", "b"], ["x", "y"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: deduplicate(FRAME, 90), "threshold must be above 0"),
        (lambda: similar_pairs(FRAME, np.nan), "threshold must be"),
        (lambda: similar_pairs(np.corrcoef(vectors("modules")[20:]), 0.9), "square and symmetric"),
        (lambda: deduplicate(FRAME, priority=[1]), "each of 2 rows"),
        (lambda: deduplicate(FRAME, priority=["a", "b"]), "numbers or dates"),
        (lambda: deduplicate(FRAME, priority=pd.Series([1, 2])), "does not name each row"),
        (lambda: similar_pairs(FRAME, 0.9, np.eye(3)), "has 3 columns, and X 2"),
        (lambda: similar_pairs(FRAME, 0.9, FRAME.rename(columns={"y": "z"})), "lacks column 1"),
        (lambda: similar_pairs(FRAME, 0.9, [[1, 1], [np.inf, 0]]), "Row 1 of Y holds an infinite"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ParameterError, match=cause):
        call()
