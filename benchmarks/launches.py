"""Count what the cuda back end asks of a GPU, on the simulated device and in machine code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import graph_counts
from benchmarks.compiler import fused_figures
from benchmarks.timing import report, verify
from gpucore import CoreClustering, CoreModules
from gpucore.backends import get_backend
from gpucore.backends.cuda.fused import can_fuse
from gpucore.backends.cuda.screen import LongScreen
from gpucore.datasets import make_counts, make_modules
from tests.softgpu import simulated_gpu
from tests.softgpu.machine import Counts

SETTINGS = {"τ=30, ξ=0.6": {"min_cluster_size": 30, "min_coherence": 0.6}, "defaults": {}}
MOST_LAUNCHES, MOST_SYNCS, MOST_INSTRUCTIONS = 60, 25, 4.5


def count_fit(X: Any, **options: Any) -> Counts:
    """Fit on the simulated device, verify against `cpu`, and return the counts of the whole fit."""
    with simulated_gpu() as machine:
        can_fuse(get_backend("cuda").device)  # this probe belongs to the process, not to a fit
        machine.reset()
        found = CoreClustering(backend="cuda", **options).fit(X)
        counts = machine.counts
    expected = CoreClustering(backend="cpu", **options).fit(X)
    verify(found.summary().equals(expected.summary()), "cuda finds the clusters that cpu finds")
    return counts


def run(out: Path, quick: bool) -> None:
    found = [*_fit_rows(1500 if quick else 20_000), *_module_rows(quick), *_kernel_rows()]
    keys = "measure", "input", "value", "target"
    rows = graph_counts.rows(quick) + [dict(zip(keys, row, strict=True)) for row in found]
    report("launches", rows, out, source="the simulated device and SASS; nothing ran on a GPU")
    missed = [row for row in rows if row["target"] is not None and row["value"] > row["target"]]
    verify(not missed, f"every count is within its target, unlike {missed}")


def _fit_rows(p: int) -> Iterator[tuple]:
    X = make_modules(100, p).X
    for name, options in SETTINGS.items():
        counts, case = count_fit(X, **options), f"modules(100, {p:,}), {name}"
        yield "kernel launches in a fit", case, counts.launches, MOST_LAUNCHES
        yield "host syncs in a fit", case, counts.syncs, MOST_SYNCS
        yield "CuPy's own operations in a fit", case, counts.operations, None
        yield "MB up in a fit", case, counts.bytes_up / 1e6, None
        yield "MB down in a fit", case, counts.bytes_down / 1e6, None


def _module_rows(quick: bool) -> Iterator[tuple]:
    """Count the bytes that come back from counts on the device, and the packing of tall data."""
    for n in (400,) if quick else (400, 1600, 6400):
        X = make_counts(n, 1500, median=0.5).X.astype(np.float32).toarray()
        with simulated_gpu() as machine:
            import cupy

            resident = cupy.asarray(X)
            machine.reset()
            labels = CoreModules().fit_predict(resident)
            share = machine.counts.bytes_down / X.nbytes
        verify((labels == CoreModules(backend="cpu").fit_predict(X)).all(), "cuda equals cpu")
        yield "bytes down in CoreModules, over the input's", f"{n:,} x 1,500 counts", share, 0.5
    for n in (10_000,) if quick else (10_000, 100_000):
        X, pack = make_modules(n, 60).X, LongScreen._planes
        with mock.patch.object(LongScreen, "_planes", autospec=True, side_effect=pack) as packs:
            count_fit(X, min_coherence=0.3)
        packed = sum(len(call.args[1]) * call.args[3] for call in packs.call_args_list)
        yield "times that each value is packed", f"modules({n:,}, 60)", packed / X.size, 2


def _kernel_rows() -> Iterator[tuple]:
    ratio, spilled = fused_figures(100, 90)
    case = "fused kernel on sm_90, 100 samples"
    yield "instructions for each HMMA, without survivors", case, ratio, MOST_INSTRUCTIONS
    yield "bytes spilled", case, spilled, 0
