"""`CoreModules` on real cells, and on as many as a million that are redrawn from them."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
from distributed import Client, LocalCluster
from scipy import sparse

from benchmarks.modules_studies import factorise, variable_logs
from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore import CoreModules
from gpucore.datasets.store import find_local
from gpucore.runtime.threads import stream

ATLAS_CELLS = 1_000_000
_COPIES, _LEAST_SEEN = 8, 160  # of Kang in kang8, and the cells that a gene needs there


def run(out: Path, quick: bool) -> None:
    kang = load_kang()
    if quick:
        kang = kang[:600][:, np.argsort(-kang.sum(axis=0))[:300]]
    nmf = measure(partial(factorise, variable_logs(kang)), 1, warm=False).best
    rows = [_row("Kang", kang.shape, _time(kang)[0], "one NMF of 2,000 genes", nmf, 1)]

    kang8 = sparse.vstack(list(redrawn(kang, _COPIES * kang.shape[0])), format="csr")
    genes = np.flatnonzero(np.bincount(kang8.indices) >= _LEAST_SEEN)
    kang8 = kang8[:, genes]
    seconds, model = _time(kang8)
    eighth = kang8[: kang.shape[0]]
    product = _COPIES * measure(lambda: eighth.T @ eighth, 1, warm=False).best
    rows.append(_row("kang8", kang8.shape, seconds, "SciPy's X.T @ X", product, 0.15))

    with tempfile.TemporaryDirectory() as folder:
        write_blocks(path := Path(folder, "kang8.h5ad"), [kang8], len(genes))
        for name, time in _from_file(path, model, quick):
            rows.append(_row(f"kang8, {name}", kang8.shape, time, "kang8", seconds, None))
        n_cells = 2000 if quick else ATLAS_CELLS
        write_blocks(
            path := Path(folder, "atlas.h5ad"), redrawn(kang[:, genes], n_cells), len(genes)
        )
        time, peak = _in_a_fresh_process(path, Path(folder, "kang8.h5ad"))
    row = _row("atlas, backed", (n_cells, len(genes)), time, "kang8", seconds, 12)
    report("cells", [*rows, row | {"peak_gb": peak}], out)


def load_kang() -> sparse.csr_array:
    """Return the counts of Kang et al. (2018), from under GPUCORE_DATA."""
    path = find_local("cells/kang.h5ad")
    verify(path, "GPUCORE_DATA holds cells/kang.h5ad")
    return sparse.csr_array(anndata.read_h5ad(path).X, dtype=np.float32)


def redrawn(counts: sparse.csr_array, n_cells: int) -> Iterator[sparse.csr_array]:
    """Yield copies of the cells, with each count drawn from a Poisson with that mean."""

    def copy(first: int) -> sparse.csr_array:
        block = counts[: n_cells - first].sorted_indices()
        block.data[:] = np.random.default_rng(first).poisson(block.data)
        block.eliminate_zeros()
        return block

    return stream(copy, range(0, n_cells, counts.shape[0]), os.cpu_count() or 1)


def write_blocks(path: Path, blocks: Any, n_genes: int) -> None:
    """Write an h5ad file without holding its matrix."""
    with h5py.File(path, "w") as file:
        anndata.io.write_elem(file, "/", anndata.AnnData(shape=(0, n_genes)))
        empty = sparse.csr_matrix((0, n_genes), dtype=np.float32)
        anndata.io.write_elem(file, "X", empty, dataset_kwargs={"chunks": (1 << 18,)})
        for block in blocks:
            anndata.io.sparse_dataset(file["X"]).append(sparse.csr_matrix(block))
        anndata.io.write_elem(
            file, "obs", anndata.AnnData(shape=(file["X"].attrs["shape"][0], 0)).obs
        )


def fit(X: Any, client: Any = None) -> CoreModules:
    """Fit with default settings on the CPU."""
    return CoreModules(normalize="counts", backend="cpu", client=client).fit(X)


def _time(X: Any) -> tuple[float, CoreModules]:
    timing = measure(partial(fit, X), 2)
    verify(timing.result.n_clusters_ > 1, "the cells have modules")
    return timing.best, timing.result


def _from_file(path: Path, expected: CoreModules, quick: bool) -> Iterator[tuple[str, float]]:
    """Time a backed file, alone and on two workers, and hold both to the fit in memory."""
    adata = anndata.read_h5ad(path, backed="r")
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=not quick, **options) as cluster,
        Client(cluster, set_as_default=False) as workers,
    ):
        for name, client in (("backed", None), ("on two workers", workers)):
            timing = measure(partial(fit, adata, client), 1, warm=client is not None)
            tables = (
                each.variables().drop(columns="variable") for each in (timing.result, expected)
            )
            verify(next(tables).equals(next(tables)), f"kang8 {name} gives the result in memory")
            yield name, timing.best
    adata.file.close()


def _in_a_fresh_process(path: Path, warm_up: Path) -> tuple[float, float]:
    """Return the time of a fit from a backed file, and the peak memory of its whole process."""
    with tempfile.NamedTemporaryFile("r") as file:
        peak = peak_gigabytes(
            "import anndata, gpucore\n"
            "from benchmarks.timing import measure\n"
            "model = gpucore.CoreModules(normalize='counts', backend='cpu')\n"
            f"model.fit(anndata.read_h5ad({str(warm_up)!r}, backed='r').X[:2000])\n"
            f"adata = anndata.read_h5ad({str(path)!r}, backed='r')\n"
            "timing = measure(lambda: model.fit(adata), 1, warm=False)\n"
            f"print(timing.best, file=open({file.name!r}, 'w'))"
        )
        return float(file.read()), peak


def _row(
    name: str, shape: tuple[int, ...], seconds: float, peer: str, its: float, target: float | None
) -> dict[str, Any]:
    return {
        "input": name,
        "cells": shape[0],
        "genes": shape[1],
        "seconds": seconds,
        "against": peer,
        "its_seconds": its,
        "ratio": seconds / its,
        "target": target,
    }
