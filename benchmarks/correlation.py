"""Whole CPU fits with default settings, in every shape, against the products that they replace."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import gpucore
from benchmarks.checks import check_data_fit
from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore.backends.cpu import routes
from gpucore.datasets import make_modules

# What Numba and OpenBLAS would use on a processor that has AVX2 and nothing newer.
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
}


def make(kind: str, n: int, p: int) -> Any:
    """Generate one of the inputs."""
    rng = np.random.default_rng(1)
    if kind == "one factor":  # every pair is above ξ
        return rng.normal(size=(n, 1)) + rng.uniform(0.15, 0.45, p) * rng.normal(size=(n, p))
    if kind == "100 sets of copies":
        return rng.normal(size=(n, 100))[:, rng.permutation(p) % 100]
    if kind == "tall":  # half the columns form modules of 25
        X = rng.standard_normal((n, p), np.float32)
        for start in range(0, p // 2, 25):
            X[:, start : start + 25] += rng.standard_normal((n, 1), np.float32)
        return X
    if kind == "sparse":  # 5% filled, with modules of 25 that share most of their rows
        shared, own = _scattered(n, p, 0.03, rng), _scattered(n, p, 0.02, rng)
        return shared[:, np.where(np.arange(p) < p // 2, np.arange(p) // 25, np.arange(p))] + own
    X = make_modules(n, p).X
    if kind == "5% gaps":
        X[rng.random(X.shape) < 0.05] = np.nan
    return X


def _scattered(n: int, p: int, share: float, rng: np.random.Generator) -> sparse.csc_array:
    count = max(int(n * share), 1)  # a column has one value in each run of 1 / share rows
    rows = rng.integers(n // count, size=(p, count), dtype=np.int32)
    rows += np.arange(count, dtype=np.int32) * (n // count)
    values = rng.random(p * count, np.float32) + np.float32(0.5)
    return sparse.csc_array(
        (values, rows.ravel(), np.arange(p + 1, dtype=np.int32) * count), (n, p)
    )


def run(out: Path, quick: bool) -> None:
    shrink = 40 if quick else 1
    p = 20_000 // shrink
    shapes = [(100, p), (100, 3 * p), (1000, p), (100, 50 * p)][: 1 if quick else None]
    rows = [_wide("modules", *shape, quick) for shape in shapes]
    if not quick:
        if routes.best_route() not in (None, routes.ROUTES["AVX2"]):
            rows += [_wide("modules", *shape, quick, _AVX2) for shape in shapes[1:3]]
        rows += [_wide(kind, 100, p, quick) for kind in ("one factor", "100 sets of copies")]
    report("correlation", rows, out)
    report("similarities", list(_against_pearson(p)), out)
    shapes = [(150_000 // shrink, 300), (100_000 // shrink, 500), (1_000_000 // shrink, 100)]
    report("tall", [_tall(*shape, quick) for shape in shapes], out)
    shapes = [(p, 2000 // shrink), (p, p), (5 * p, p)]
    report("sparse", [_sparse(*shape, quick) for shape in shapes], out)


def fit(X: Any, trials: int, warm: bool = True, **options: Any) -> list[float]:
    """Time and verify a fit."""
    timing = measure(partial(gpucore.CoreClustering(backend="cpu", **options).fit, X), trials, warm)
    check_data_fit(timing.result, X)
    return timing.trials


def _code(kind: str, n: int, p: int, work: str) -> str:
    return f"from benchmarks.correlation import *; X = make({kind!r}, {n}, {p})\n{work}"


def _printed(code: str, settings: dict[str, str]) -> float:
    """Run code in a process where OpenBLAS chooses its own kernel, unless `settings` do."""
    names = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in names}
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment | settings))


def _peak(kind: str, n: int, p: int, work: str = "gpucore.CoreClustering().fit(X)") -> float:
    """Return the process's peak memory from the time that it holds its input."""
    restart = "open('/proc/self/clear_refs', 'w').write('5')"
    return peak_gigabytes(_code(kind, n, p, f"{restart}\n{work}"))


def _wide(kind: str, n: int, p: int, quick: bool, settings: dict[str, str] | None = None) -> dict:
    """Beyond 100,000 columns, the floor is scaled up from that many, and one fit is timed."""
    timed, peak = min(p, 100_000), None
    work = "from benchmarks.baselines import *; print(floor_seconds(X, 2))"
    floor = _printed(_code(kind, n, timed, work), settings or {}) * (p / timed) ** 2
    if p > timed:
        with tempfile.NamedTemporaryFile("r") as file:
            work = f"print(min(fit(X, 1, False)), file=open({file.name!r}, 'w'))"
            peak, seconds = _peak(kind, n, p, work), float(file.read())
    elif settings:
        seconds = _printed(_code(kind, n, p, "print(min(fit(X, 5)))"), settings)
    else:
        seconds, peak = min(fit(make(kind, n, p), 7)), None if quick else _peak(kind, n, p)
    return {
        "input": f"{kind}({n:,}, {p:,})" + ", AVX2 alone" * bool(settings),
        "seconds": seconds,
        "floor_seconds": floor,
        "x_floor": seconds / floor,
        "peak_gb": peak,
    }


def _tall(n: int, p: int, quick: bool) -> dict:
    work = "np.corrcoef(X, rowvar=False)"
    peer = _printed(_code("tall", n, p, f"print(measure(lambda: {work}).best)"), {})
    seconds = min(fit(make("tall", n, p), 5))
    row = {"input": f"{n:,} x {p:,}, float32", "seconds": seconds, "corrcoef_seconds": peer}
    row["x_corrcoef"] = seconds / peer
    if not quick:
        row |= {"peak_gb": _peak("tall", n, p), "corrcoef_peak_gb": _peak("tall", n, p, work)}
    return row


def _sparse(n: int, p: int, quick: bool) -> dict:
    """Beyond 2,000 columns, SciPy's time is scaled up from a block of 500."""
    X = make("sparse", n, p)
    block, rows = X[:, : 2000 if p <= 2000 else 500].T, X.tocsr()
    peer = measure(lambda: block @ rows, 1 + 2 * (p <= 2000), warm=False).best * p / block.shape[0]
    seconds = min(fit(X, 5) if p <= 2000 else fit(X, 1, False))
    return {
        "input": f"{n:,} x {p:,}, {X.nnz / (n * p):.0%} filled",
        "seconds": seconds,
        "scipy_seconds": peer,
        "x_scipy": seconds / peer,
        "input_gb": (X.data.nbytes + X.indices.nbytes) / 1e9,
        "peak_gb": None if quick else _peak("sparse", n, p),
    }


def _against_pearson(p: int) -> Iterator[dict]:
    X = make("modules", 100, p)
    seconds = {
        "defaults": min(fit(X, 7)),
        "5% gaps": min(fit(make("5% gaps", 100, p), 7)),
        **{name: min(fit(X, 5, similarity=name)) for name in ("spearman", "bicor")},
        **{name: min(fit(X, 5, method=name)) for name in ("standard", "greedy")},
        "50-point sweep": _sweep(X),
    }
    for work, time in seconds.items():
        yield {"work": work, "seconds": time, "x_default_fit": time / seconds["defaults"]}


def _sweep(X: np.ndarray) -> float:
    grid = {"min_cluster_size": [10, 20, 30, 50, 100], "min_coherence": np.arange(6, 16) / 20}
    timing = measure(partial(gpucore.sweep, X, backend="cpu", **grid), 5)
    fresh = gpucore.CoreClustering(min_cluster_size=30, min_coherence=0.6).fit(X)
    verify(np.array_equal(timing.result.labels(30, 0.6), fresh.labels_), "the sweep equals a fit")
    return timing.best
