"""Every usable back end, the floor and the peers, on yeast, New York and modules(n, p)."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import baselines
from benchmarks.checks import check_data_fit, check_graph_fit, check_same
from benchmarks.timing import Timing, measure, peak_gigabytes, report, verify
from gpucore import CoreClustering, Graph, maximum_spanning_forest
from gpucore.backends.interface import METHODS
from gpucore.datasets import fetch_road, fetch_yeast, make_modules


def run(out: Path, quick: bool) -> None:
    backends = baselines.usable_backends()
    p, large = (1500, 3000) if quick else (20_000, 60_000)
    rows = _data("yeast, 1,663 genes", fetch_yeast(subset=True).to_numpy(), 0.75, backends)
    rows += _roads(fetch_road("NY"), backends)
    rows += _data(f"modules(100, {p:,})", make_modules(100, p).X, 0.6, backends)
    report("overview", rows, out)
    peak = peak_gigabytes(
        f"import gpucore; X = gpucore.datasets.make_modules(100, {large}).X\n"
        "gpucore.CoreClustering(min_cluster_size=30, min_coherence=0.6, backend='cpu').fit(X)"
    )
    report("memory", [{"input": f"modules(100, {large:,})", "peak_gb": peak}], out)


def _row(name: str, work: str, timing: Timing, peer: Timing | None) -> dict:
    return {
        "input": name,
        "work": work,
        "seconds": timing.best,
        "speedup_over_first_peer": peer and peer.best / timing.best,
        "trials": timing.trials,
    }


def _fits(X: object, size: int, level: float, backends: list[str], check: object) -> dict:
    timings = {}
    for method in METHODS:
        for backend in backends:
            options = {"min_cluster_size": size, "min_coherence": level, "method": method}
            timing = measure(partial(CoreClustering(backend=backend, **options).fit, X), 5)
            timings[f"{backend}, {method}, whole fit"] = timing
            check(timing.result, X)
            check_same(timing.result, timings[f"cpu, {method}, whole fit"].result)
    return timings


def _data(name: str, X: np.ndarray, level: float, backends: list[str]) -> list[dict]:
    timings = _fits(X, 30, level, backends, check_data_fit)
    timings["cpu, defaults, whole fit"] = measure(partial(CoreClustering(backend="cpu").fit, X), 5)
    check_data_fit(timings["cpu, defaults, whole fit"].result, X)
    timings["floor"] = Timing([baselines.floor_seconds(X)], None)
    peers = {}
    for peer, tree, signed in baselines.data_peers():
        is_small = X.shape[1] < 5000
        timing = measure(partial(tree, X), 5 if is_small else 1 if signed else 3, is_small)
        ours = maximum_spanning_forest(X, signed=signed, backend="cpu").weight
        verify(np.allclose(np.sort(timing.result), ours[::-1], 0, 1e-9), f"{peer}'s tree is ours")
        peers[f"{peer}, {'signed ' * signed}tree only"] = timing
    first = next(iter(peers.values()))
    return [_row(name, work, timing, first) for work, timing in (timings | peers).items()]


def _roads(graph: Graph, backends: list[str]) -> list[dict]:
    timings = _fits(graph, 5000, 0.001, backends, check_graph_fit)
    matrix = baselines.negated_matrix(*graph.edges, graph.n_nodes)
    peer = timings["SciPy, tree only"] = measure(partial(baselines.scipy_tree, matrix), 5)
    for backend in backends:
        timing = measure(partial(maximum_spanning_forest, graph, backend=backend), 5)
        verify(np.array_equal(-np.sort(peer.result), timing.result.weight), "SciPy's tree is ours")
        timings[f"{backend}, tree only"] = timing
    return [_row("New York roads", work, timing, peer) for work, timing in timings.items()]
