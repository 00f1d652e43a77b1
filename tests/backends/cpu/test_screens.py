"""No screen on the CPU loses a pair, and every screen rules most pairs out.

A route whose instructions the processor lacks runs as portable code, so none is skipped.
"""

import numpy as np
import pytest
from scipy import sparse

from gpucore import CoreClustering
from gpucore.backends import get_backend
from gpucore.backends.cpu import prefix, routes
from gpucore.backends.cpu.fused import FusedScreen
from gpucore.backends.cpu.gaps import MaskedScreen
from gpucore.backends.cpu.long import LongScreen
from gpucore.backends.cpu.products import ProductScreen
from gpucore.backends.cpu.screen import Layout, MatrixScreen, Region
from gpucore.backends.cpu.sparse import SparseScreen
from gpucore.backends.interface import NO_NODE, Sweep
from gpucore.data.measures import get_measure
from gpucore.runtime.progress import ignore
from gpucore.values.graphs import Edges
from tests import oracle, samples
from tests.backends.sweeps import check, level_sweep

BEST = next((name for name, route in routes.ROUTES.items() if routes.is_native(route)), "AVX2")


@pytest.fixture(params=[*routes.ROUTES, "BLAS"])
def route(request, monkeypatch):
    chosen = routes.ROUTES.get(request.param)
    monkeypatch.setattr(routes, "best_route", lambda: chosen)
    monkeypatch.setattr("gpucore.backends.cpu.fused.MOST_GAPS", 1)
    return chosen


def correlation(X, similarity="pearson", signed=False, kind=None):
    """Open X with its first screen alone, which must be of the `kind` given."""
    backend, measure = get_backend("cpu", 2), get_measure(similarity, signed)
    X = sparse.csc_array(X) if sparse.issparse(X) else X
    found = backend.correlation(backend.columns(X, measure), measure, 3)
    found.screens = found.screens[:1]
    assert kind is None or type(found.screens[0]) is kind
    return found


def usable(found):
    return np.flatnonzero((found.columns.squares > 0) & (found.columns.count >= 3)).astype(np.int32)


def lost_neighbours(found):
    """Count the neighbouring nodes that fail a bar of exactly their own weight."""
    nodes = usable(found)
    weight = np.nan_to_num(found.measure.weigh(found.pairs(nodes[:-1], nodes[1:])))
    order, ends = np.argsort(-weight), np.full(len(weight), NO_NODE, np.int32)
    bars = Edges(ends, ends, np.maximum(weight[order], 1e-300))
    sweep = Sweep(nodes, np.argsort(order).astype(np.int32), bars, None, 0, len(nodes))
    kept = Edges.join(list(found.candidates(sweep, ignore)))
    wanted = zip(nodes[:-1][weight > 0], nodes[1:][weight > 0], strict=True)
    return len(set(wanted) - set(zip(kept.u, kept.v, strict=True)))


def check_data(X, *options, **named):
    found = correlation(X, *options, **named)
    check(found, found, usable(found))
    assert lost_neighbours(found) == 0


def counts(n, p, seed=0):
    """Sparse counts in modules, from columns seen in one row to columns seen in all."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(size=(n, 4))[:, np.arange(p) % 4] + rng.normal(-5, 2.5, p)
    return rng.poisson(np.exp(levels)).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "similarity"), [("modules", "bicor"), ("ties", "pearson"), ("copies", "pearson")]
)
def test_complete_data(route, kind, similarity):
    X = samples.data(kind, 0, 35, 150)
    check_data(X, similarity, kind == "ties", kind=FusedScreen if route else ProductScreen)


@pytest.mark.parametrize("route", routes.ROUTES, indirect=True)
@pytest.mark.parametrize(("similarity", "signed"), [("cosine", True), ("pearson", False)])
def test_a_prefix_loses_no_pair_whose_other_samples_agree(route, similarity, signed, monkeypatch):
    monkeypatch.setattr(prefix, "FEWEST_NODES", 2)
    monkeypatch.setattr(prefix, "prefix_length", lambda *_: 20)
    rng = np.random.default_rng(0)
    X = rng.normal(0.5, 1, (70, 150))
    X[20:] = X[20:, :1]  # so the bound on these samples is nearly reached
    X[:20, ::5] = 0
    X *= rng.choice([1, 1, 1, -1], 150)
    check_data(X, similarity, signed)


def test_a_prefix_is_as_long_as_the_level_needs():
    X = np.random.default_rng(0).standard_normal((4096, 256), np.float32).T
    columns = correlation(X, "cosine").columns
    assert (
        prefix.prefix_length(columns, 0.95, True) < prefix.prefix_length(columns, 0.8, True) < 160
    )
    assert prefix.prefix_length(columns, 0.3, True) is None
    assert prefix.prefix_length(correlation(X + 9, "cosine").columns, 0.9, True) is None


def rounded_one_way(n, is_narrow):
    """Columns whose codes all fall half a step short, on the side of their neighbours' values."""
    rng, signs = np.random.default_rng(0), np.where(np.arange(n) % 2, 1.0, -1.0)[:, None]
    X = signs * (rng.integers(*(12, 20) if is_narrow else (63, 127), 100) + 0.499)
    X[:2] = signs[:2] * (63.45 if is_narrow else 127)  # these make the step 1
    return X


@pytest.mark.parametrize("n", [6, 58, 250, 8192])
def test_columns_whose_rounding_errors_all_point_one_way(route, n):
    assert lost_neighbours(correlation(rounded_one_way(n, route and route.is_narrow))) == 0


@pytest.mark.parametrize("route", routes.ROUTES, indirect=True)
def test_those_columns_need_nearly_all_of_the_bound(route):
    found = correlation(rounded_one_way(1000, route.is_narrow))
    found.screens[0]._planes[0].traits[:, routes.ERROR] *= 0.9
    assert lost_neighbours(found) > 0


@pytest.mark.parametrize("n", [3, 5, 63, 64, 65, 129, 1000])
def test_copies_fill_narrow_sums_without_overflow(route, n):
    """A copy reaches the bound of Cauchy-Schwarz, whichever samples hold the column's length."""
    rng = np.random.default_rng(n)
    shapes = [
        rng.random((n, 30)) < np.geomspace(0.01, 1, 30),
        np.arange(n)[:, None] % 4 < [1, 2, 3],
    ]
    X = np.hstack(shapes) * rng.choice([-1.0, 1.0], (n, 33))
    X = np.hstack([X, np.abs(X)])
    assert lost_neighbours(correlation(np.repeat(X, 3, axis=1) * np.tile([1, 1, -1], 66))) == 0


def test_the_largest_codes_overflow_no_sum(route):
    """Two-valued columns take the two extreme codes, and these take one of them nearly always."""
    X = np.random.default_rng(0).random((8192, 1)) < np.geomspace(3e-4, 0.5, 40)
    assert lost_neighbours(correlation(np.hstack([X, ~X]).astype(float))) == 0


def test_a_route_is_emulated_where_it_is_not_native(monkeypatch):
    foreign = routes.Route("", None, 4, 1, is_narrow=True)
    monkeypatch.setattr(routes, "ROUTES", routes.ROUTES | {"new": foreign})
    monkeypatch.setattr(routes, "best_route", lambda: routes.ROUTES["new"])
    check_data(samples.data("modules", 0, 35, 70), kind=FusedScreen)


@pytest.mark.parametrize("similarity", ["pearson", "bicor"])
@pytest.mark.parametrize("kind", ["gaps", "outliers"])
@pytest.mark.parametrize(
    ("route", "few_gaps"), [(BEST, 0), ("AVX2", 0), ("BLAS", 0), ("BLAS", 1)], indirect=["route"]
)
def test_gaps(route, monkeypatch, few_gaps, similarity, kind):
    monkeypatch.setattr("gpucore.backends.cpu.gaps.FEW_GAPS", few_gaps)
    for n in (9, 40, 150):
        X = samples.data(kind, n, n, 90)
        X[::3, ::5] = X[1::3, ::5] = 0  # bicor centres these columns, and not the others
        check_data(X, similarity, n == 40, kind=FusedScreen if route else MaskedScreen)


@pytest.mark.parametrize("route", [BEST, "AVX2", "BLAS"], indirect=True)
@pytest.mark.parametrize("similarity", ["pearson", "bicor"])
def test_gaps_that_face_the_largest_values(route, similarity):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 1)) + rng.normal(size=(120, 400)) * rng.uniform(0, 2, 400)
    for j in range(399):
        X[np.argsort(X[:, j + 1])[: j % 7], j] = np.nan
    assert lost_neighbours(correlation(X, similarity)) == 0


@pytest.mark.parametrize("route", [BEST, "BLAS"], indirect=True)
def test_gaps_in_columns_so_flat_that_a_rounded_mean_shifts_their_weights(route):
    rng = np.random.default_rng(0)
    X = 1 + rng.integers(8, size=(19, 150)) * 2.0**-52
    check_data(X)
    check_data(np.where(rng.random(X.shape) < 0.1, np.nan, X))


@pytest.mark.parametrize("similarity", ["pearson", "spearman", "bicor"])
def test_sparse_columns(similarity):
    X = counts(2500, 140)
    X[:, 5], X[:, 9] = X[:, 4] + 1e4, -X[:, 8]
    X[:, 13] = np.random.default_rng(0).poisson(1.5, len(X))  # bicor moves this column's fill
    check_data(sparse.csc_array(X), similarity, similarity == "spearman", kind=SparseScreen)


def test_sparse_columns_less_their_covariates():
    X = sparse.csc_array(counts(1500, 70).astype(float))
    found = correlation(X)
    basis = np.linalg.qr(np.column_stack([np.ones(1500), X.sum(axis=1), X[:, [3]].toarray()]))[0].T
    stored = sparse.csc_array((found.columns.values, X.indices, X.indptr), X.shape)
    trend = np.ascontiguousarray((basis @ stored).T)
    squares = np.square(stored.toarray() - basis.T @ trend.T).sum(axis=0)
    squares[3] = 0
    columns = found.columns._replace(mean=np.zeros(70), squares=squares)
    columns = columns._replace(basis=np.ascontiguousarray(basis), trend=trend)
    found = found.backend.correlation(columns, found.measure, 3)
    assert type(found.screens[0]) is SparseScreen
    assert lost_neighbours(found) == 0


@pytest.mark.parametrize("route", [BEST, "AVX2"], indirect=True)
def test_long_columns_with_copies_and_outliers(route):
    """A copy reaches the largest sum that a run can have, and an outlier the largest code."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8200, 1)) + rng.standard_cauchy((8200, 35)) * np.geomspace(1e-6, 9, 35)
    X[:2000, ::4] = 0
    check_data(np.repeat(X, 3, axis=1) * np.tile([1, 1, -1], 35), kind=LongScreen)


@pytest.mark.parametrize(
    ("form", "route"),
    [("long", BEST), ("dense", "BLAS"), ("sparse", BEST), ("gaps", BEST)],
    indirect=["route"],
)
def test_tall_data(form, route):
    """Two-valued columns round alike in every sample, which is the worst case for float32."""
    rng = np.random.default_rng(0)
    X = (rng.random((70_003, 1)) < 0.05) ^ (rng.random((70_003, 12)) < np.linspace(0, 0.02, 12))
    X = np.where(rng.random(X.shape) < 0.01 * (form == "gaps"), np.nan, 0.7 * X)
    kinds = {"long": LongScreen, "dense": ProductScreen, "sparse": SparseScreen}
    kind = kinds.get(form, MaskedScreen)
    found = correlation(sparse.csc_array(X) if form == "sparse" else X, kind=kind)
    assert lost_neighbours(found) == 0
    nodes = usable(found)
    excess = found.rough().block(nodes, nodes) - found.block(nodes, nodes)
    assert 0 <= excess.min() <= excess.max() < 0.02
    assert type(found.screens[0]) is MatrixScreen
    check(found, found, nodes)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["modules", "copies", "outliers"])
def test_fits_from_a_matrix_of_bounds_are_bitwise_the_oracle_s(monkeypatch, form, kind):
    for name, value in {"TALL_SAMPLES": 0, "SPARSE_SAMPLES": 0, "fused.MOST_SAMPLES": 0}.items():
        module = "" if "." in name else "similarity."
        monkeypatch.setattr(f"gpucore.backends.cpu.{module}{name}", value)
    monkeypatch.setattr("gpucore.backends.cpu.products._MATRIX_SIDE", 16)
    monkeypatch.setattr("gpucore.backends.cpu.products.CHUNK", 16)
    monkeypatch.setattr("gpucore.backends.cpu.weights.LONG", 16)
    monkeypatch.setattr("gpucore.backends.cpu.weights._GROUP", 50)
    X = samples.data(kind, 0, 45, 40)
    X[X < 1] = 0
    W = oracle.weights(X)
    for method in ("standard", "greedy"):
        model = CoreClustering(min_cluster_size=3, min_coherence=0.3, method=method, backend="cpu")
        oracle.assert_matches(model.fit(form(X)), W)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_given_matrix(dtype):
    rng = np.random.default_rng(0)
    W = rng.integers(9, size=(150, 150))
    W = ((W + W.T) * (1 + 1e-7 * rng.integers(3, size=W.shape))).astype(dtype)
    found = get_backend("cpu", 2).given(W)
    check(found, found, np.arange(150, dtype=np.int32))


def survivors_for_each_winner(found, level):
    sweep, size = level_sweep(found.n_nodes, level), found.n_nodes
    region = Region(np.arange(size - 1, dtype=np.int32), 1, size)
    listed, n_rows = found.screens[0].run(Layout.of(sweep), region)
    assert n_rows == size - 1
    return np.hstack(listed).shape[1] / sum(each.size for each in found.candidates(sweep, ignore))


@pytest.mark.parametrize(
    ("route", "gaps", "most"),
    [
        *((name, 0, 1.8 if each.is_narrow else 1.7) for name, each in routes.ROUTES.items()),
        (BEST, 0.05, 6),
        ("BLAS", 0, 1.01),
        ("BLAS", 0.05, 1.5),
    ],
    indirect=["route"],
)
def test_few_pairs_are_rescored_in_vain(route, gaps, most):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((100, 300)) < gaps, np.nan, rng.normal(size=(100, 300)))
    assert 1 <= survivors_for_each_winner(correlation(X), 0.25) < most


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_few_pairs_of_counts_are_rescored_in_vain(route, form):
    X, most = counts(4000, 300), 1.4 if route and route.is_narrow else 1.2
    assert 1 <= survivors_for_each_winner(correlation(form(X[:, X.any(axis=0)])), 0.07) < most


@pytest.mark.parametrize("route", [BEST], indirect=True)
def test_a_finer_screen_takes_over_where_weights_crowd_together(route, monkeypatch):
    monkeypatch.setattr("gpucore.backends.cpu.fused.SURVIVORS", 1000)
    monkeypatch.setattr("gpucore.backends.cpu.fused.LINES", 50)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 1)) + 0.05 * rng.normal(size=(50, 600))
    backend, measure, weighed = get_backend("cpu", 1), get_measure("pearson"), []
    found = backend.correlation(backend.columns(X, measure), measure, 3)
    weigh = found._weigh
    monkeypatch.setattr(found, "_weigh", lambda u, v: weighed.append(len(u)) or weigh(u, v))
    kept = sum(batch.size for batch in found.candidates(level_sweep(600, 0.999), ignore))
    assert kept == (np.triu(np.corrcoef(X.T), 1) >= 0.999).sum()
    assert sum(weighed) < 0.05 * 600**2 / 2


@pytest.mark.parametrize("route", [BEST], indirect=True)
def test_batches_stay_bounded_when_every_pair_ties(route, monkeypatch):
    monkeypatch.setattr("gpucore.backends.cpu.fused.SURVIVORS", 1000)
    monkeypatch.setattr("gpucore.backends.cpu.fused.LINES", 50)
    found = correlation(np.repeat(np.arange(9.0)[:, None], 600, axis=1))
    sizes = [batch.size for batch in found.candidates(level_sweep(600, 1.0), ignore)]
    assert sum(sizes) == 600 * 599 // 2
    assert max(sizes) < 10_000
