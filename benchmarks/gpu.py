"""GPU against CPU: each stage's time, transfers included, peak memory, and equal labels."""

import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks import baselines
from benchmarks.checks import check_data_fit, check_graph_fit, check_same
from benchmarks.timing import measure, peak_gigabytes, report
from gpucore import CoreClustering, Graph
from gpucore.core.clusters import find_clusters
from gpucore.core.details import describe_clusters
from gpucore.core.source import open_source
from gpucore.datasets import fetch_road, fetch_yeast, make_modules, make_roads

STAGES = ("prepare", "forest and labels", "representatives and summary")
_ROADS = {"min_coherence": 0.001, "method": "greedy"}
CASES = {
    "yeast, 1,663 genes": (lambda: fetch_yeast(subset=True).to_numpy(), {"min_coherence": 0.75}),
    "New York roads": (fetch_road, _ROADS | {"min_cluster_size": 5000}),
    "modules(100, 20,000)": (lambda: make_modules(100, 20_000).X, {}),
    "roads(4900), synthetic, labels": (
        lambda: Graph.from_edges(*make_roads(4900)),
        _ROADS | {"min_cluster_size": 50_000, "representative": None},
    ),
    "modules(100, 1,000,000)": (lambda: make_modules(100, 1_000_000).X, {}),
}
_GPU_ONLY = "modules(100, 1,000,000)"  # minutes on a CPU


def make_model(name: str, backend: str) -> CoreClustering:
    """Return the estimator of one case."""
    options = {"min_cluster_size": 30, "min_coherence": 0.6} | CASES[name][1]
    return CoreClustering(backend=backend, **options)


def run(out: Path, quick: bool) -> None:
    backends = baselines.usable_backends()
    has_gpu = len(backends) > 1
    if not has_gpu:
        print("No GPU is usable, so this report covers the CPU alone.")
    rows, device = [], _device() if has_gpu else {"gpu": None}
    for name in list(CASES)[: 2 if quick else None]:
        if has_gpu or name != _GPU_ONLY:
            rows += _compare(name, backends[name == _GPU_ONLY :], quick)
            print(f"{name}: {rows[-1]['seconds']:.3g} s on {rows[-1]['backend']}")
    table = report("gpu", rows, out, **device)
    if has_gpu:
        report("gpu_floor", _floors([2000] if quick else [20_000, 1_000_000]), out, **device)
    if find_spec("matplotlib"):
        _draw(table, out / "gpu.png", device["gpu"] or "no GPU")


def _compare(name: str, backends: list[str], quick: bool) -> list[dict]:
    X = CASES[name][0]()
    rows, first = [], None
    for backend in backends:
        pool = None if backend == "cpu" else _emptied_pool()
        timing = measure(partial(make_model(name, backend).fit, X), 1 if quick else 3)
        model = timing.result
        if first is None:
            first = timing
            (check_graph_fit if isinstance(X, Graph) else check_data_fit)(model, X)
        check_same(model, first.result)
        fit = f"make_model({name!r}, {backend!r}).fit(CASES[{name!r}][0]())"
        code = f"from benchmarks.gpu import *; {fit}"
        has_cpu = backends[0] == "cpu" and backend != "cpu"
        rows.append(
            {
                "input": name,
                "backend": backend,
                "seconds": timing.best,
                **min((_stages(model, X) for _ in timing.trials), key=lambda s: sum(s.values())),
                "speedup": first.best / timing.best if has_cpu else None,
                "labels_agree": has_cpu or None,  # check_same has stopped the run otherwise
                "host_peak_gb": None if quick else peak_gigabytes(code),
                "cupy_pool_gb": pool and pool.total_bytes() / 1e9,
                "trials": timing.trials,
            }
        )
    return rows


def _stages(model: CoreClustering, X: object) -> dict[str, float]:
    """Time the steps of `fit`. Each returns host arrays, so the device has finished."""
    size, level = model.min_cluster_size_, model.min_coherence_
    marks = [time.perf_counter()]
    source = open_source(X, backend=model.backend_)
    marks.append(time.perf_counter())
    with source.backend.running():
        groups, forest = find_clusters(source, model.method, size, level)
        marks.append(time.perf_counter())
        describe_clusters(source, groups, forest, level, model.representative is not None)
    marks.append(time.perf_counter())
    return dict(zip(STAGES, np.diff(marks).tolist(), strict=True))


def _emptied_pool() -> object:
    import cupy

    cupy.get_default_memory_pool().free_all_blocks()
    return cupy.get_default_memory_pool()


def _device() -> dict:
    import cupy

    runtime = cupy.cuda.runtime
    name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    return {"gpu": name, "cupy": cupy.__version__, "driver": runtime.driverGetVersion()}


def _floors(sizes: list[int]) -> list[dict]:
    """Time the device's float32 products over the upper triangle, and `cupy.corrcoef` alone."""
    import cupy

    def products(units: object, step: int) -> None:
        for i in range(0, len(units), step):
            for j in range(i, len(units), step):
                units[i : i + step] @ units[j : j + step].T
        cupy.cuda.Device().synchronize()

    def corrcoef(X: np.ndarray) -> None:
        cupy.corrcoef(cupy.asarray(X), rowvar=False)
        cupy.cuda.Device().synchronize()

    rows = []
    for p in sizes:
        X = make_modules(100, p).X
        units = cupy.asarray(baselines.unit_columns(X, np.float32))
        floor = min(measure(partial(products, units, step), 1).best for step in (4096, 16384))
        dense = measure(partial(corrcoef, X)).best if p <= 20_000 else None
        rows.append({"input": f"modules(100, {p:,})", "floor": floor, "cupy.corrcoef": dense})
    return rows


def _draw(table: object, path: Path, device: str) -> None:
    from benchmarks.figures import panels

    cases = table.groupby("input", sort=False)
    with panels(path, len(cases), width=3.4) as axes:
        for ax, (name, rows) in zip(axes, cases, strict=True):
            rows.plot.bar("backend", list(STAGES), stacked=True, ax=ax, rot=0, legend=False)
            ax.set(title=name, xlabel="", ylabel="seconds")
        figure = axes[0].figure
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.suptitle(f"Time by stage ({device})")
