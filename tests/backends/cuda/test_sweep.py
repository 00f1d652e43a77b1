"""No screen loses a pair, and every screen rules most pairs out."""

import numpy as np
import pytest
from scipy import sparse

from gpucore.backends.cuda.forest import download
from gpucore.backends.cuda.fused import FusedScreen, PlainTwin
from gpucore.backends.cuda.sweep import Sweeper
from gpucore.data.measures import Pearson, get_measure
from gpucore.runtime.progress import ignore
from tests import samples
from tests.backends.sweeps import check, level_sweep


@pytest.fixture(params=["fused", "twin", "products", "tf32"])
def route(request, monkeypatch):
    """Each screen of complete data."""
    if request.param == "twin":
        monkeypatch.setattr("gpucore.backends.cuda.similarity.FusedScreen", PlainTwin)
    elif request.param != "fused":
        monkeypatch.setattr("gpucore.backends.cuda.similarity.can_fuse", lambda device: False)
    if request.param == "tf32":
        request.getfixturevalue("tf32")


def check_data(cuda, cpu, X, similarity="pearson", signed=False, min_overlap=3):
    found, reference = (
        each.correlation(
            each.columns(X, get_measure(similarity)), get_measure(similarity, signed), min_overlap
        )
        for each in (cuda, cpu)
    )
    usable = (reference.columns.squares > 0) & (reference.columns.count >= min_overlap)
    check(found, reference, np.flatnonzero(usable).astype(np.int32))


@pytest.mark.usefixtures("route", "scratch")
@pytest.mark.parametrize("kind", ["modules", "ties", "copies"])
def test_complete_data(cuda, cpu, kind):
    check_data(cuda, cpu, samples.data(kind, 0, 35, 270), signed=kind == "ties")


@pytest.mark.usefixtures("route")
def test_columns_whose_rounding_errors_all_point_one_way(cuda, cpu):
    """Two-valued columns round alike in every sample, which is the worst case of the bound."""
    rng = np.random.default_rng(0)
    for n in (6, 14, 58, 250):
        half = np.where(rng.random((n // 2, 60)) < rng.uniform(0, 0.2, 60), 0, 1.0)
        check_data(cuda, cpu, np.vstack([half, -half]))


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("route", ["products", "tf32"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "similarity", "signed"),
    [("gaps", "spearman", True), ("outliers", "pearson", False), ("outliers", "bicor", False)],
)
def test_gaps(cuda, cpu, route, kind, similarity, signed):
    X = samples.data(kind, 0, 19, 150)
    X[:12, 1::9] = 0  # bicor leaves these to be centred, unlike the others
    check_data(cuda, cpu, X, similarity, signed)


def test_gaps_in_columns_so_flat_that_a_rounded_mean_shifts_their_weights(cuda, cpu):
    rng = np.random.default_rng(0)
    X = 1 + rng.integers(8, size=(19, 150)) * 2.0**-52
    check_data(cuda, cpu, np.where(rng.random(X.shape) < 0.2, np.nan, X))


@pytest.mark.parametrize("kind", ["modules", "gaps"])
def test_sparse_columns(cuda, cpu, kind):
    X = samples.data(kind, 0, 53, 140)
    check_data(cuda, cpu, sparse.csc_array(np.where(np.abs(X) < 1, 0, X)), "spearman")


@pytest.mark.parametrize("kind", ["copies", "outliers"])
@pytest.mark.parametrize("n", [8192, 20_003])
def test_tall_data(cuda, cpu, kind, n):
    check_data(cuda, cpu, samples.data(kind, 0, n, 16))


@pytest.mark.parametrize("fits", [True, False])
@pytest.mark.parametrize("form", ["dense", "sparse", "gaps"])
def test_long_columns_in_several_stretches(cuda, cpu, monkeypatch, fits, form):
    monkeypatch.setattr("gpucore.backends.cuda.similarity.FLOAT32_SAMPLES", 100)
    monkeypatch.setattr("gpucore.backends.cuda.screen._MOST_RUNS", 1)
    if not fits:
        monkeypatch.setattr("gpucore.backends.cuda.screen.LongScreen._all_sums", None)
    X = samples.data("gaps" if form == "gaps" else "modules", 0, 1043, 70 if fits else 20)
    check_data(cuda, cpu, sparse.csc_array(X * (X > 1)) if form == "sparse" else X)


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_given_matrix(cuda, cpu, cupy, dtype):
    rng = np.random.default_rng(0)
    W = rng.integers(9, size=(150, 150))
    W = ((W + W.T) * (1 + 1e-7 * rng.integers(3, size=W.shape))).astype(dtype)
    for matrix in (W, cupy.asarray(W).T):
        check(cuda.given(matrix), cpu.given(W), np.arange(150, dtype=np.int32))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_few_pairs_are_rescored_in_vain(cuda, gaps):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((100, 300)) < gaps, np.nan, rng.normal(size=(100, 300)))
    similarity, sweep = (
        cuda.correlation(cuda.columns(X, get_measure("pearson")), Pearson(), 4),
        level_sweep(300, 0.25),
    )
    kept = sum(batch.size for batch in similarity.candidates(sweep, ignore))
    survivors = Sweeper(cuda.device, sweep, similarity._screen()).survivors(ignore)
    assert 0 < kept <= sum(each.pairs.size for each in survivors) < 1.5 * kept


@pytest.mark.parametrize("route", ["fused", "products"], indirect=True)
@pytest.mark.parametrize("n_packed", [300, 140])
def test_nodes_are_packed_once_a_sweep_if_they_fit(cuda, cpu, monkeypatch, route, n_packed):
    X = samples.data("modules", 0, 35, 300)
    found, reference = (
        each.correlation(each.columns(X, Pearson()), Pearson(), 4) for each in (cuda, cpu)
    )
    screen, packed = found._screen(), []
    pack = screen.pack
    monkeypatch.setattr(screen, "side", lambda n_bytes: 70)
    monkeypatch.setattr(screen, "pack", lambda *args: packed.append(args[1]) or pack(*args))
    monkeypatch.setattr(found, "_screen", lambda: screen)
    monkeypatch.setattr(cuda.device, "scratch_bytes", lambda: 4 * n_packed * screen.node_bytes)
    check(found, reference, np.arange(300, dtype=np.int32))
    assert (packed == 4 * [True, False]) == (n_packed == 300)


def test_batches_stay_bounded_when_every_pair_ties(cuda, monkeypatch):
    monkeypatch.setattr("gpucore.backends.cuda.sweep._MOST_PAIRS", 5000)
    X = np.repeat(np.arange(9.0)[:, None], 600, axis=1)
    similarity = cuda.correlation(cuda.columns(X, get_measure("pearson")), Pearson(), 4)
    sizes = [batch.size for batch in similarity.candidates(level_sweep(600, 1.0), ignore)]
    assert sum(sizes) == 600 * 599 // 2
    assert max(sizes) <= 5000


def test_the_far_corner_of_a_million_columns(cuda):
    p = 1_000_000
    X = np.random.default_rng(0).standard_normal((12, p), np.float32)
    X[:, p - 1] = X[:, p - 2] = X[:, 7]
    similarity = cuda.correlation(cuda.columns(X, get_measure("pearson")), Pearson(), 4)
    assert isinstance(similarity._screen(), FusedScreen)
    sweep = level_sweep(p, 1.0)._replace(start=p - 2)
    batches = (download(cuda.device, batch) for batch in similarity.candidates(sweep, ignore))
    found = sorted(edge for batch in batches for edge in zip(*batch, strict=True))
    assert found == [(7, p - 2, 1), (7, p - 1, 1), (p - 2, p - 1, 1)]
