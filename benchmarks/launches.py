"""Count the cuda back end's launches, host syncs and bytes moved, in the emulator; no timings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.timing import report, verify
from gpucore import CoreClustering, Graph
from gpucore.backends.cuda import CudaBackend
from gpucore.backends.cuda.bounds import CudaBounds
from gpucore.backends.cuda.search import FrontierSearch
from gpucore.backends.cuda.similarity import CudaCorrelation
from gpucore.backends.cuda.subgraphs import CudaSubgraphs
from gpucore.datasets import make_modules, make_roads
from tests.emulator import emulated_cupy
from tests.emulator.machine import Counts, machine

_SEARCHED_NODES = 1 << 20  # emulated searches of a larger graph take minutes
_STAGES: dict[str, list[tuple[type, str]]] = {
    "columns": [(CudaBackend, "columns")],
    "screen": [(CudaCorrelation, "candidates")],
    "forest": [(CudaBackend, "spanning_forest"), (CudaBackend, "strongest")],
    "labels": [(CudaBackend, "label")],
    "weights": [(CudaCorrelation, name) for name in ("pairs", "cluster_blocks", "top_samples")],
    "search": [(CudaBackend, "search"), (FrontierSearch, "__call__")],
    "bounds": [
        (CudaBackend, "bounds"),
        *((CudaBounds, name) for name in ("tighten", "use_all_pairs")),
        *((CudaSubgraphs, name) for name in ("survey", "from_graph", "lowest", "from_blocks")),
    ],
}


def count_fit(X: Any, **options: Any) -> dict[str, Counter[str]]:
    """Fit in the emulator, verify against `cpu`, and return the counts by stage and in total."""
    stages: dict[str, Counter[str]] = defaultdict(Counter)

    @contextmanager
    def charged_to(stage: str) -> Iterator[None]:
        stages[stage].subtract(vars(machine.counts))
        yield
        stages[stage].update(vars(machine.counts))

    def counted(stage: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def batches(*args: Any) -> Iterator[Any]:
            """The caller merges between batches, and that belongs to another stage."""
            following = charged_to(stage)(next)
            source = method(*args)
            while (batch := following(source, None)) is not None:
                yield batch

        return batches if stage == "screen" else charged_to(stage)(method)

    with emulated_cupy(), ExitStack() as patches:
        # The probe of the tensor cores belongs to the process, not to a fit.
        CoreClustering(min_coherence=0, backend="cuda").fit(np.eye(4) + np.arange(4)[:, None])
        machine.reset()
        for stage, methods in _STAGES.items():
            for owner, name in methods:
                patches.enter_context(
                    mock.patch.object(owner, name, counted(stage, getattr(owner, name)))
                )
        found = CoreClustering(backend="cuda", **options).fit(X)
        stages["whole fit"].update(vars(machine.counts))
    expected = CoreClustering(backend="cpu", **options).fit(X)
    verify(found.summary().equals(expected.summary()), "cuda finds the clusters that cpu finds")
    return stages


def rising_path(n_nodes: int) -> Graph:
    """Return a path whose trees join in one long chain, the worst case for merging labels."""
    steps = np.arange(n_nodes - 1)
    return Graph.from_edges(steps, steps + 1, steps + 1)


def ruler_path(n_nodes: int) -> Graph:
    """Return a path whose trees only ever join in pairs, the worst case for Borůvka's rounds."""
    ends = np.arange(1, n_nodes)
    return Graph.from_edges(ends - 1, ends, 1 / (ends & -ends))


def _cases(quick: bool) -> Iterator[tuple[str, Any, float, int]]:
    for p in (600, 1200) if quick else (1250, 5000, 20_000):
        yield f"modules(100, {p:,})", make_modules(100, p).X, 0.6, 30
    for side in (60, 120) if quick else (125, 500, 2000):
        yield f"roads({side}), synthetic", Graph.from_edges(*make_roads(side)), 0.001, side
    for n_nodes in (1 << 10,) if quick else (1 << 10, 1 << 15, 1 << 20):
        yield f"rising path of {n_nodes:,}", rising_path(n_nodes), 0, 30
        yield f"ruler path of {n_nodes:,}", ruler_path(n_nodes), 0, 30


def run(out: Path, quick: bool) -> None:
    rows = []
    for name, X, level, size in _cases(quick):
        for method in ("hybrid", "standard", "greedy"):
            options = {"min_cluster_size": size, "min_coherence": level, "method": method}
            is_large = isinstance(X, Graph) and X.n_nodes > _SEARCHED_NODES
            stages = count_fit(X, representative=None if is_large else "center", **options)
            rows += [
                {"input": name, "method": method, "stage": stage}
                | {field: counts[field] for field in vars(Counts())}
                for stage, counts in stages.items()
            ]
    report("launches", rows, out, source="emulator; nothing ran on a GPU")
