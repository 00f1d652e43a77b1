"""GPU against CPU: each stage's time, transfers included, peak memory, and equal results."""

import io
import math
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import gpu_cases
from benchmarks.gpu_cases import CASES, STAGES
from benchmarks.timing import report, verify
from benchmarks.worker import JobFailed, Worker
from gpucore.datasets.store import find_local

JOB_SECONDS = 150


class Bench:
    """Times cases one by one, and rewrites its table after every job."""

    def __init__(
        self, out: Path, quick: bool, simulated: bool = False, deadline: float = math.inf
    ) -> None:
        self._out, self._quick = out, quick
        self.worker = Worker(partial(gpu_cases.start, simulated), JOB_SECONDS, deadline)
        self.backends, self.device = self.worker.run(gpu_cases.hardware)
        self.tables: dict[str, list[dict[str, Any]]] = {part: [] for part in CASES}

    def run(self, part: str) -> bool:
        """Time "goals" on `cuda` or "comparisons" on every back end; tell whether none failed."""
        with self.worker:
            for index in range(len(CASES[part])):
                self._time_case(part, index)
            if part == "comparisons" and "cuda" in self.backends:
                self._time_yardsticks(part)
        self._write(part)
        return not any(row["status"].startswith("FAILED") for row in self.tables[part])

    def skipped(self, part: str) -> list[str]:
        """Say what a part left out, and why."""
        rows = self.tables[part]
        found = (
            f"{row['input']} {row['status']}" for row in rows if row["status"].startswith("skipped")
        )
        return list(dict.fromkeys(found))

    def _time_case(self, part: str, index: int) -> None:
        """The first result is verified on its own, and the others against its bits."""
        case, first = CASES[part][index], None
        for backend in ["cuda"] if part == "goals" else self.backends:
            row = {"input": case.name(self._quick), "backend": backend, "status": "unverified"}
            self.tables[part].append(row)
            if case.goal and not self._quick:
                row["goal_seconds"] = case.goal
            if case.file and not find_local(case.file):
                row["status"] = f"skipped: GPUCORE_DATA lacks {case.file}"
            elif self._fill(part, row, gpu_cases.time_fit, part, index, backend, self._quick):
                if first is not None:
                    is_same = row["digest"] == first["digest"]
                    row["status"] = "ok" if is_same else f"FAILED: differs from {first['backend']}"
                    row[f"speedup_over_{first['backend']}"] = first["seconds"] / row["seconds"]
                elif self._fill(part, row, gpu_cases.check_fit):
                    row["status"], first = "ok", row
            self._announce(part, row)

    def _time_yardsticks(self, part: str) -> None:
        small, large = (300, 400) if self._quick else (20_000, 1_000_000)
        for title, job, p in (
            ("cupy.corrcoef", gpu_cases.time_corrcoef, small),
            ("float32 products", gpu_cases.time_products, small),
            ("float32 products", gpu_cases.time_products, large),
        ):
            row = {"input": f"modules(100, {p:,})", "backend": title, "status": "ok"}
            self.tables[part].append(row)
            self._fill(part, row, job, p)
            self._announce(part, row)

    def _fill(self, part: str, row: dict[str, Any], job: Callable[..., Any], *args: Any) -> bool:
        try:
            row.update(self.worker.run(job, *args))
        except JobFailed as failure:
            row["status"] = f"FAILED: {failure.args[0]}"
            row["traceback"] = failure.args[1]
            return False
        with redirect_stdout(io.StringIO()):
            self._write(part)
        return True

    def _announce(self, part: str, row: dict[str, Any]) -> None:
        with redirect_stdout(io.StringIO()):
            self._write(part)
        seconds = f"{row['seconds']:.3g} s, " if "seconds" in row else ""
        print(f"{row['input']} on {row['backend']}: {seconds}{row['status']}", flush=True)

    def _write(self, part: str) -> None:
        rows = [dict(row) for row in self.tables[part]]
        tracebacks = list(filter(None, [row.pop("traceback", None) for row in rows]))
        report(f"gpu_{part}", rows, self._out, **self.device, tracebacks=tracebacks)


def run(out: Path, quick: bool) -> None:
    bench = Bench(out, quick)
    has_gpu = "cuda" in bench.backends
    if not has_gpu:
        print("No GPU is usable, so this report covers the CPU alone.")
    passed = [bench.run(part) for part in CASES if has_gpu or part != "goals"]
    verify(all(passed), "every case ends, with the right result")
    if find_spec("matplotlib"):
        _draw(bench.tables["comparisons"], out / "gpu.png", bench.device["gpu"] or "no GPU")


def _draw(rows: list[dict[str, Any]], path: Path, device: str) -> None:
    from benchmarks.figures import panels

    cases = pd.DataFrame(rows).dropna(subset=STAGES[0]).groupby("input", sort=False)
    with panels(path, len(cases), width=2.6) as axes:
        for ax, (name, table) in zip(axes, cases, strict=True):
            table.plot.bar("backend", list(STAGES), stacked=True, ax=ax, rot=0, legend=False)
            ax.set(title="\n".join(name.rsplit(", ", 1)), xlabel="", ylabel="seconds")
        figure = axes[0].figure
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.suptitle(f"Time by stage ({device})")
