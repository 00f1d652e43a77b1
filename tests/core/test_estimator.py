import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info

import gpucore
from gpucore import CoreClustering, Graph, similarity_matrix
from gpucore.backends.cpu import fused, products
from gpucore.datasets import make_modules
from tests import oracle, samples

X = samples.data("modules", 0)


def model(**options):
    return CoreClustering(**{"min_cluster_size": 4, "min_coherence": 0.7, **options})


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env={**os.environ, **environment})


def test_attributes_and_tables_carry_names(backend):
    frame = pd.DataFrame(X).add_prefix("gene")
    fitted = pickle.loads(pickle.dumps(model(backend=backend).fit(frame)))
    labels, coherence, centres = oracle.cluster(oracle.weights(X), "hybrid", 4, 0.7)
    assert (fitted.backend_, fitted.n_clusters_) == (backend, len(centres))
    assert fitted.labels_.dtype == fitted.representatives_.dtype == np.int32
    assert fitted.objective_ == pytest.approx(sum(coherence))
    assert fitted.feature_names_in_.tolist() == frame.columns.tolist()

    summary, variables = fitted.summary(), fitted.variables()
    assert summary["representative"].tolist() == frame.columns[centres].tolist()
    assert summary.loc[1, "members"] == frame.columns[labels == 1].tolist()
    assert np.flatnonzero(variables["is_representative"]).tolist() == sorted(centres)
    is_linked = (oracle.weights(X) >= 0.7).sum(axis=1) > 1
    reasons = np.select([labels >= 0, is_linked], ["", "outside a core"], "too weak")
    assert len(set(reasons)) == 3
    assert variables["reason"].tolist() == reasons.tolist()
    assert not hasattr(fitted.fit(X), "feature_names_in_")


def test_representatives_can_be_skipped(backend):
    skipped, whole = model(representative=None, backend=backend).fit(X), model().fit(X)
    assert skipped.representatives_.tolist() == [-1] * whole.n_clusters_
    assert skipped.summary()["representative"].isna().all()
    assert skipped.summary()["min_similarity"].equals(whole.summary()["min_similarity"])
    assert skipped.variables()["similarity"].isna().all()


def test_tables_need_a_fit():
    with pytest.raises(NotFittedError):
        model().summary()


@pytest.mark.parametrize("method", ["hybrid", "standard", "greedy"])
def test_threads_and_tiles_do_not_change_results(monkeypatch, method):
    data = np.round(make_modules(20, 1500).X)
    expected = model(method=method, backend="cpu").fit(data).summary()
    for repeat in range(10):
        monkeypatch.setattr(products, "_SMALL_TILE", (17 + 40 * repeat, 1000 - 97 * repeat))
        monkeypatch.setattr(fused, "_PANEL_BYTES", 4000 * repeat)
        monkeypatch.setattr(fused, "MOST_SAMPLES", 100 * (repeat % 2))
        found = model(method=method, backend="cpu", n_jobs=1 + repeat % 4).fit(data)
        assert found.summary().equals(expected)


def test_fits_can_run_at_once_and_leave_blas_as_it_was():
    data = make_modules(20, 1500).X
    expected, pools = model().fit_predict(data).tolist(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: model().fit_predict(data).tolist(), range(8)))
    assert found == [expected] * 8
    assert threadpool_info() == pools


def test_another_process_agrees_compiles_nothing_and_loads_no_gpu_library():
    code = """
import sys, numba.core.event, gpucore
with numba.core.event.install_recorder("numba:compile") as compiled:
    model = gpucore.CoreClustering().fit(gpucore.datasets.make_modules(20, 400).X)
print(model.labels_.tolist(), model.representatives_.tolist())
print(len(compiled.buffer), {"cupy", "cudf", "cugraph", "dask", "matplotlib"} & set(sys.modules))
"""
    here = CoreClustering().fit(make_modules(20, 400).X)
    result = f"{here.labels_.tolist()} {here.representatives_.tolist()}"
    for seed in "12":
        assert run(code, PYTHONHASHSEED=seed).splitlines() == [result, "0 set()"]


def test_every_public_name_loads():
    assert all(callable(getattr(gpucore, name)) for name in gpucore.__all__)
    assert set(gpucore.__all__) < set(dir(gpucore))
    with pytest.raises(AttributeError, match="no attribute 'Nothing'"):
        gpucore.Nothing  # noqa: B018


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("min_cluster_size", value) for value in (1, 2.5, True, "big", None)),
        *(("min_coherence", value) for value in (-0.1, np.nan, np.inf, "0.5", [0.5])),
        ("method", "Greedy"),
        ("similarity", "kendall"),
        ("signed", "yes"),
        ("representative", "medoid"),
        ("backend", "gpu"),
        ("min_overlap", 1),
        ("random_state", -1),
        ("n_jobs", 0),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .*, got "):
        model(**{name: value}).fit(X)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X[0], {}, r"2-D matrix, got ndarray of shape \(48,\)"),
        ("table.csv", {}, "2-D matrix, got str"),
        (X[:1], {}, "at least 2 samples"),
        (X * np.nan, {}, "X has 0 sample"),
        (X[:, :0], {}, "0 feature"),
        (X * 1j, {}, "Complex"),
        (X.astype(str), {}, "Expected numbers"),
        (pd.DataFrame(X).assign(id="a"), {}, r"Column 48 \('id'\)"),
        (pd.DataFrame(X).assign(day=pd.Timestamp(0)), {}, r"Column 48 \('day'\)"),
        (X, {"min_overlap": 22}, "min_overlap is 22, but X has only 21"),
        (X, {"similarity": "precomputed"}, "must be square"),
        (np.corrcoef(X.T), {"similarity": "precomputed"}, r"between 0 and \d+ is -0\."),
        (np.array([[1, np.nan], [0, 1]]), {"similarity": "precomputed"}, "0 and 1 is nan"),
        (sparse.eye(3, k=2) * -1, {"similarity": "precomputed"}, "nodes 0 and 2, has weight -1"),
        (pd.DataFrame(np.eye(2), ["a", "b"], ["b", "c"]), {"similarity": "precomputed"}, "orders"),
        (np.eye(3), {"similarity": "precomputed", "min_coherence": "auto"}, "Pass a number"),
        (Graph.from_edges([0], [1], [1]), {"min_coherence": "auto"}, "Pass a number"),
        (Graph.from_edges([], [], []), {}, "no nodes"),
        (sparse.coo_array((5, 10**12)), {}, "the limit is 1,000,000,000"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        model(**options).fit(data)


def test_work_that_cannot_fit_is_refused_before_allocating():
    with pytest.raises(MemoryError, match=r"needs 32,000\.0 GB"):
        similarity_matrix(np.broadcast_to(0.0, (3, 2_000_000)))
    with pytest.raises(MemoryError, match="working copy"):
        model(backend="cpu").fit(np.broadcast_to(0.0, (10**6, 10**6)))


def test_frames_with_nullable_and_sparse_columns():
    counts = np.maximum(np.round(X), 0)
    expected = similarity_matrix(counts)
    frame = pd.DataFrame(counts)
    for form in (
        frame.astype("Int64"),
        frame.astype(pd.SparseDtype(float, 0)),
        frame.astype(object),
    ):
        np.testing.assert_array_equal(similarity_matrix(form), expected)
    counts[0, 0] = np.nan
    frame = pd.DataFrame(counts).astype("Int64")
    np.testing.assert_array_equal(similarity_matrix(frame), similarity_matrix(counts))
