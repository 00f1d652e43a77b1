"""One timing loop, and one way to measure memory, for every benchmark."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import threadpoolctl

import gpucore

_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "fastcluster", "igraph", "leidenalg")


class Timing(NamedTuple):
    """Every trial's seconds, and the last trial's result for the caller to verify."""

    trials: list[float]
    result: Any

    @property
    def best(self) -> float:
        return min(self.trials)


def measure(work: Callable[[], Any], trials: int = 3, warm: bool = True) -> Timing:
    """Time `work`, after one untimed call when `warm`. It must return host values."""
    result = work() if warm else None
    seconds = []
    for _ in range(trials):
        del result
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return Timing(seconds, result)


def verify(holds: object, claim: str) -> None:
    """Stop the benchmark if a timed result is wrong."""
    if not holds:
        raise SystemExit(f"Verification failed: {claim}")


def peak_gigabytes(code: str) -> float:
    """Run `code` in a fresh interpreter and return its peak resident memory (Linux)."""
    # ru_maxrss would inherit this process's peak across exec; VmHWM does not.
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    output = subprocess.check_output([sys.executable, "-c", f"{code}\n{report}"], text=True)
    return int(output.split()[-1]) * 1024 / 1e9


def machine() -> dict[str, Any]:
    """Describe the hardware and versions that figures were measured with."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    blas = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    return {
        "cpu": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "blas": sorted({f"{pool['internal_api']} {pool.get('architecture')}" for pool in blas}),
        "python": platform.python_version(),
        "gpucore": gpucore.__version__,
        **{name: each.version for name in _PACKAGES for each in metadata.distributions(name=name)},
    }


def report(name: str, rows: list[dict[str, Any]], out: Path, **context: Any) -> pd.DataFrame:
    """Print rows as a table, and write them to `name`.tsv and, with the machine, `name`.json."""
    table = pd.DataFrame(rows).drop(columns="trials", errors="ignore")
    print(f"\n== {name}\n{table.to_string(index=False, na_rep='', float_format='{:.4g}'.format)}")
    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(out / f"{name}.tsv", sep="\t", index=False)
    document = {"machine": machine(), **context, "rows": rows}
    (out / f"{name}.json").write_text(json.dumps(document, indent=1, default=lambda x: x.item()))
    return table
