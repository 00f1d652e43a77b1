"""`read_table` against `pandas.read_csv`, on synthetic tables and edge lists."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore import read_table


def run(out: Path, quick: bool) -> None:
    scale, rng, rows = (100 if quick else 1), np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.txt")
        for name, shape, separator in (
            ("decimals", (60_000 // scale, 240), "\t"),
            ("counts", (60_000 // scale, 420), "\t"),
            ("decimals, from R with gaps", (60_000 // scale, 240), ","),
            ("decimals", (100, 50_000 // scale), "\t"),
        ):
            values = rng.poisson(200, shape) if name == "counts" else rng.normal(8, 2, shape)
            values = values.round(4).astype(np.float64)
            if "gaps" in name:
                values[rng.random(shape) < 0.02] = np.nan
            _write_table(path, values, separator, '"' if "R" in name else "")
            variables = "columns" if shape[0] == 100 else "rows"
            row, frame = _compare(path, {"variables": variables}, sep=separator, index_col=0)
            found = (frame.T if variables == "rows" else frame).to_numpy()
            verify(np.array_equal(found, values, equal_nan=True), "every number is exact")
            rows.append({"input": f"{shape[0]:,} x {shape[1]:,} {name}"} | row)

        n_edges = 2_000_000 // scale
        u, v = rng.integers(0, n_edges // 10, (2, n_edges))
        weight = rng.integers(1, 1000, n_edges) / 1000
        names = pa.array([f"gene{node:06d}" for node in range(n_edges // 10)])
        columns = [names.take(u), names.take(v), pa.array(weight).cast(pa.string())]
        lines = pc.binary_join_element_wise(*columns, "\t").to_pylist()
        path.write_text("\n".join(["source\ttarget\tweight", *lines, ""]))
        row, graph = _compare(path, {"format": "edges"}, sep="\t")
        best = pd.Series(weight)[u != v].groupby(
            (np.minimum(u, v) << 32 | np.maximum(u, v))[u != v]
        )
        verify(np.array_equal(graph.weight, best.max()), "each pair has its strongest weight")
        code = f"import gpucore; gpucore.read_table({str(path)!r}, format='edges')"
        rows.append({"input": f"{n_edges:,} named edges", **row, "peak_gb": peak_gigabytes(code)})
    report("reading", rows, out)


def _write_table(path: Path, values: np.ndarray, separator: str, quote: str) -> None:
    n_rows, n_columns = values.shape
    cells = pa.array(values.ravel(), from_pandas=True).cast(pa.string()).fill_null("NA")
    lines = pc.binary_join(
        pa.ListArray.from_arrays(np.arange(n_rows + 1) * n_columns, cells), separator
    )
    headings = [f"{quote}{name}{quote}" for name in ("id", *map("c{}".format, range(n_columns)))]
    with path.open("w") as file:
        print(*headings, sep=separator, file=file)
        for index, line in enumerate(lines.to_pylist()):
            print(f"{quote}r{index}{quote}", line, sep=separator, file=file)


def _compare(path: Path, options: dict, **peer_options: object) -> tuple[dict, object]:
    """Time both readers. pyarrow uses every core and pandas one, so CPU time is compared too."""
    start = time.process_time()
    peer = measure(partial(pd.read_csv, path, **peer_options), 2)
    middle = time.process_time()
    own = measure(partial(read_table, path, **options), 2)
    row = {
        "megabytes": path.stat().st_size / 1e6,
        "seconds": own.best,
        "pandas_seconds": peer.best,
        "ratio": own.best / peer.best,
        "cpu_ratio": (time.process_time() - middle) / (middle - start),
        "trials": own.trials,
    }
    return row, own.result
