"""The fits that the GPU benchmarks time. The functions here run in a worker process."""

import hashlib
import os
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy import sparse

from benchmarks.baselines import unit_columns, usable_backends
from benchmarks.checks import check_data_fit, check_graph_fit, check_modules_fit
from benchmarks.embeddings import THRESHOLD, check_deduplicated, make_embeddings
from benchmarks.timing import measure
from gpucore import Clustering, CoreClustering, CoreModules, Graph, deduplicate
from gpucore.datasets import fetch_road, fetch_yeast, make_counts, make_modules, make_roads
from gpucore.runtime.threads import stream

STAGES = ("prepare", "find clusters", "describe clusters")

_MOST_TRIALS, _TRIAL_SECONDS = 5, 4.0  # no further trial starts after this long


class Case(NamedTuple):
    """A fit. `make` and `options` take the size, which is `small` in a quick run."""

    title: str
    make: Callable[[int], Any]
    size: int
    small: int
    options: Callable[[int], dict[str, Any]] = lambda size: {}
    goal: float | None = None  # seconds on an H100, transfers included
    file: str | None = None  # under GPUCORE_DATA
    estimator: Any = CoreClustering

    def name(self, quick: bool) -> str:
        return self.title.format(self.small if quick else self.size)


class Planted(NamedTuple):
    """A table, and the true module of each of its columns."""

    X: Any
    labels: np.ndarray


class Deduplication:
    """`deduplicate`, in the shape of the estimators that are timed beside it."""

    def __init__(self, backend: str) -> None:
        self.backend = backend

    def fit(self, X: np.ndarray) -> None:
        self._found = deduplicate(X, THRESHOLD, backend=self.backend)

    def to_clustering(self) -> Clustering:
        return self._found


def _planted_modules(p: int) -> Planted:
    return Planted(*make_modules(100, p))


def _cells(n: int) -> Planted:
    """Return counts of n cells and up to 20,000 genes, 5% filled.

    There is a programme of 40 abundant genes for each thousand. To draw every value would take a
    quarter of an hour. So 10,000 cells are made, and are drawn again and again at new depths, from
    Poisson distributions with their counts as means.
    """
    p, n_made = min(n, 20_000), min(n, 10_000)
    make = partial(make_counts, n_made, depth_spread=0, n_batches=1)
    abundant = make(p // 10, median=0.5, n_programmes=max(p // 1000, 1))
    members = np.flatnonzero(abundant.labels >= 0)
    others = make(p - len(members), median=0.014, n_programmes=0, random_state=1)
    means = sparse.hstack([abundant.X[:, members], others.X], "csr")

    def redrawn(seed: int) -> sparse.csr_array:
        rng, block = np.random.default_rng(seed), means.copy()
        depths = np.repeat(rng.lognormal(0, 0.5, n_made), np.diff(block.indptr))
        block.data[:] = rng.poisson(block.data * depths)
        block.eliminate_zeros()
        return block

    blocks = stream(redrawn, range(n // n_made), os.cpu_count() or 1)
    return Planted(sparse.vstack(list(blocks)), np.append(abundant.labels[members], others.labels))


def _modules(p: int) -> np.ndarray:
    return make_modules(100, p).X


def _gapped(p: int) -> np.ndarray:
    return np.where(np.random.default_rng(0).random((100, p)) < 0.05, np.nan, _modules(p))


def _tall_sparse(n: int) -> sparse.csc_array:
    """Return n x n/100 values, 5% of them stored. Half the columns form modules of 20."""
    p, rng = n // 100, np.random.default_rng(0)

    def scattered(count: int) -> sparse.csc_array:
        places = rng.integers(n, size=count), rng.integers(p, size=count)
        return sparse.csc_array((rng.random(count), places), shape=(n, p))

    shared, own = scattered(n * p // 25), scattered(n * p // 100)
    return shared[:, np.where(np.arange(p) < p // 2, np.arange(p) // 20, np.arange(p))] + own


def _roads(side: int) -> Graph:
    return Graph.from_edges(*make_roads(side))


def _yeast(p: int) -> np.ndarray:
    return fetch_yeast(subset=True).to_numpy()[:, :p]


def _new_york(n_nodes: int) -> Graph:
    graph = fetch_road("NY")
    return Graph.from_edges(*graph.edges.take(graph.v < n_nodes), n_nodes)


def _at(level: float, **more: Any) -> Callable[[int], dict[str, Any]]:
    return lambda p: {"min_cluster_size": 30, "min_coherence": level, **more}


def _on_roads(**more: Any) -> Callable[[int], dict[str, Any]]:
    return lambda n: {"min_cluster_size": 50_000 if n > 1000 else n, "min_coherence": 0.001, **more}


_MODULES, _ROADS = "modules(100, {:,}), ", "roads({}), synthetic, "
_LABELS, _GREEDY = {"representative": None}, {"method": "greedy"}
GOALS = (
    Case(_MODULES + "defaults", _modules, 20_000, 300, goal=0.01),
    Case(_MODULES + "ξ = 0.6", _modules, 1_000_000, 400, _at(0.6), goal=0.5),
    Case(_MODULES + "defaults", _modules, 1_000_000, 400, goal=1.0),
    Case(_ROADS + "labels", _roads, 4900, 40, _on_roads(**_LABELS), goal=0.25),
    Case(_ROADS + "representatives", _roads, 4900, 40, _on_roads(), goal=3.0),
    Case(
        "cells({:,}), synthetic, CoreModules",
        _cells,
        1_000_000,
        1000,
        goal=5.0,
        estimator=CoreModules,
    ),
    Case(
        _MODULES + "CoreModules", _planted_modules, 1_000_000, 400, goal=2.0, estimator=CoreModules
    ),
    Case(
        "{:,} x 384 synthetic embeddings, deduplicate",
        make_embeddings,
        1_000_000,
        200,
        goal=3.0,
        estimator=Deduplication,
    ),
)
COMPARISONS = (
    Case(_MODULES + "defaults", _modules, 20_000, 300),
    Case(_MODULES + "standard", _modules, 20_000, 300, _at(0.6, method="standard")),
    Case(_MODULES + "5% gaps, defaults", _gapped, 20_000, 200),
    Case("sparse, {:,} samples, defaults", _tall_sparse, 200_000, 8200),
    Case(
        "yeast, {:,} genes", _yeast, 1663, 400, _at(0.6),
        file="yeast/spellman_1663x77_imputed.tsv.gz",
    ),
    Case(
        "New York, {:,} nodes", _new_york, 264_346, 2000,
        lambda n: {"min_cluster_size": n // 50, "min_coherence": 0.001, **_GREEDY},
        file="roads/USA-road-d.NY.gr.gz",
    ),
    Case(_ROADS + "representatives", _roads, 1500, 30, _on_roads()),
    Case(_ROADS + "greedy labels", _roads, 4900, 40, _on_roads(**_LABELS, **_GREEDY)),
)  # fmt: skip
CASES = {"goals": GOALS, "comparisons": COMPARISONS}

_lasting = ExitStack()
_latest: dict[str, Any] = {}


def start(simulated: bool) -> None:
    """Set the worker up."""
    warnings.simplefilter("ignore", UserWarning)
    if simulated:
        from tests.softgpu import simulated_gpu

        _lasting.enter_context(simulated_gpu())


def hardware() -> tuple[list[str], dict[str, Any]]:
    """Return the back ends that start, and a description of the GPU."""
    backends = usable_backends()
    if "cuda" not in backends:
        return backends, {"gpu": None}
    import cupy

    runtime = cupy.cuda.runtime
    name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    return backends, {"gpu": name, "cupy": cupy.__version__, "driver": runtime.driverGetVersion()}


def time_fit(part: str, index: int, backend: str, quick: bool) -> dict[str, Any]:
    """Time a case from host input to host results, after a small fit that compiles."""
    case = CASES[part][index]

    def model(size: int) -> Any:
        return case.estimator(backend=backend, **case.options(size))

    _latest.clear()
    if not quick:
        _staged_fit(model(case.small), case.make(case.small))
    size = case.small if quick else case.size
    X, fitted, pool = _input(case.make, size), model(size), None
    if backend != "cpu":
        import cupy

        pool = cupy.get_default_memory_pool()
        pool.free_all_blocks()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    trials = [_staged_fit(fitted, X)]
    while len(trials) < (1 if quick else _MOST_TRIALS) and sum(map(sum, trials)) < _TRIAL_SECONDS:
        trials.append(_staged_fit(fitted, X))
    _latest.update(model=fitted, X=X)
    best = min(trials, key=sum)
    found = fitted.to_clustering()
    levels = found.cluster_columns.get("coherence", found.member_columns.get("similarity"))
    results = [each for each in (found.labels, levels, found.representatives) if each is not None]
    return {
        "seconds": sum(best),
        **dict(zip(STAGES, best, strict=True)),
        "clusters": found.n_clusters,
        "host_peak_gb": _peak_gigabytes(),
        "cupy_pool_gb": pool and pool.total_bytes() / 1e9,
        "digest": hashlib.sha256(b"".join(map(np.ndarray.tobytes, results))).hexdigest()[:12],
        "trials": list(map(sum, trials)),
    }


def check_fit() -> dict[str, Any]:
    """Verify the latest fit by routes that share nothing with it."""
    model, X = _latest["model"], _latest["X"]
    if isinstance(X, Planted):
        check_modules_fit(model, X.labels)
    elif isinstance(model, Deduplication):
        check_deduplicated(model.to_clustering(), X)
    elif isinstance(X, Graph):
        check_graph_fit(model, X)
    else:
        check_data_fit(model, X)
    return {}


def time_products(p: int) -> dict[str, Any]:
    """Time the device's float32 products over the upper triangle, with the results thrown away."""
    import cupy

    def products(step: int) -> None:
        for i in range(0, p, step):
            for j in range(i, p, step):
                cupy.matmul(units[i : i + step], units[j : j + step].T)
        cupy.cuda.runtime.deviceSynchronize()

    units = cupy.asarray(unit_columns(_input(_modules, p), np.float32))
    return {"seconds": min(measure(partial(products, step), 1).best for step in (4096, 16384))}


def time_corrcoef(p: int) -> dict[str, Any]:
    """Time `cupy.corrcoef` alone, upload included."""
    import cupy

    def corrcoef() -> None:
        cupy.corrcoef(cupy.asarray(X), rowvar=False)
        cupy.cuda.runtime.deviceSynchronize()

    X = _input(_modules, p)
    return {"seconds": measure(corrcoef).best}


@lru_cache(1)
def _input(make: Callable[[int], Any], size: int) -> Any:
    return make(size)


def _staged_fit(model: Any, X: Any) -> list[float]:
    """Return the seconds of each stage. Stages return host arrays, so the device has finished."""
    if isinstance(model, Deduplication):
        return [0.0, measure(partial(model.fit, X), 1, warm=False).best, 0.0]
    estimator = sys.modules[type(model).__module__]
    last_step = "describe_modules" if isinstance(model, CoreModules) else "describe_clusters"
    spent = dict.fromkeys(("open_for", last_step), 0.0)
    X = X.X if isinstance(X, Planted) else X

    def timed(step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        result = step(*args, **kwargs)
        spent[step.__name__] += time.perf_counter() - began
        return result

    steps = {name: partial(timed, getattr(estimator, name)) for name in spent}
    with mock.patch.multiple(estimator, **steps):
        total = measure(partial(model.fit, X), 1, warm=False).best
    first, last = spent.values()
    return [first, total - first - last, last]


def _peak_gigabytes() -> float | None:
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return None
