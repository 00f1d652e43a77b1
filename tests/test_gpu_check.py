"""`make gpu-check` is rehearsed whole, and survives what a first run on a GPU may meet."""

import json
import os
import re
import subprocess
import sys
import time
import tomllib
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import pytest

from benchmarks import gpu, gpu_cases, gpu_check
from benchmarks.worker import JobFailed, Worker
from tests import bare_machine


def optional_modules():
    """Name the modules that only an extra brings, other than those that gpu-check may use."""
    project = tomllib.loads((gpu_check.ROOT / "pyproject.toml").read_text())["project"]
    listed = [line for lines in project["optional-dependencies"].values() for line in lines]
    names = {re.match(r"[\w-]+", line)[0] for line in listed} - {"gpucore", "pytest"}
    found = packages_distributions().items()
    return sorted({"dask", *(module for module, owners in found if names & set(owners))} - {"cupy"})


def device_tests(paths):
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", "device", *paths]
    listing = subprocess.run(command, cwd=gpu_check.ROOT, capture_output=True, text=True).stdout
    assert "deselected" in listing
    return [line for line in listing.splitlines() if "::" in line]


def test_a_rehearsal_on_a_bare_machine(tmp_path):
    hidden = [name for name in optional_modules() if not name.startswith("cupy")]
    assert {"pooch", "distributed", "matplotlib", "xdist"} <= set(hidden)
    script = f"import sys; sys.modules.update(dict.fromkeys({hidden}))"
    (tmp_path / "sitecustomize.py").write_text(script)
    bare = {"PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GPUCORE_DATA": ""}
    bare["PYTEST_ADDOPTS"] = ""  # CI refuses skips, and this run is meant to have some
    out = tmp_path / "new folder"
    result = subprocess.run(
        ["make", "gpu-check", f"PYTHON={sys.executable}", f"OUT={out}", "ARGS=--rehearse"],
        cwd=gpu_check.ROOT,
        env=os.environ | bare,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    verdict = result.stdout.partition("\nVerdict\n")[2]
    assert re.findall(r"^(\w+): passed", verdict, re.MULTILINE) == list(gpu_check.PARTS)
    assert re.search(r"tests: passed, but INCOMPLETE\n +\d+ skipped: GPUCORE_DATA", verdict)
    assert re.search(r"comparisons: passed, but INCOMPLETE\n +yeast.*\n +New York", verdict)
    assert len(list(out.iterdir())) <= 8
    log = (out / "tests.log").read_text()
    assert re.search(r"\d+ passed", log)
    passed_over = re.findall(rf"(\S+):1: {bare_machine.REASON}", log)
    assert "tests/backends/test_dask.py" in passed_over
    assert device_tests(passed_over) == []
    goals, others = (json.loads((out / f"gpu_{part}.json").read_text()) for part in gpu.CASES)
    assert goals["gpu"] == "softgpu (simulated)"
    assert [row["status"] for row in goals["rows"]] == ["ok"] * len(gpu_cases.GOALS)
    timed = [row for row in goals["rows"] + others["rows"] if "clusters" in row]
    assert min(row["clusters"] for row in timed) > 0
    skipped = {row["input"].partition(",")[0] for row in others["rows"] if row["status"] != "ok"}
    assert skipped == {"yeast", "New York"}


def test_a_worker_outlives_errors_crashes_and_hangs():
    with Worker(int, 60) as worker:
        for job, line in [((int, "x"), "ValueError: invalid"), ((os._exit, 1), "BrokenProcess")]:
            with pytest.raises(JobFailed, match=line):
                worker.run(*job)
        assert worker.run(abs, -1) == 1
        worker._job_seconds = 0.1
        with pytest.raises(JobFailed, match="unfinished"):
            worker.run(time.sleep, 600)
    with pytest.raises(JobFailed, match="no time was left"):
        Worker(int, 60, time.monotonic()).run(abs, -1)


def test_a_failure_costs_only_its_row_and_rows_are_written_as_they_end(tmp_path, monkeypatch):
    path, seen = tmp_path / "gpu_comparisons.json", []

    def run(worker, job, *args):
        if job is gpu_cases.hardware:
            return ["cpu", "cuda"], {"gpu": "none"}
        seen.append(len(json.loads(path.read_text())["rows"]) if path.exists() else 0)
        if args[1:3] == (0, "cuda"):
            raise JobFailed("an illegal address", "its traceback")
        return {"seconds": 1.0, "digest": str(args[1:3] == (1, "cuda"))} if args else {}

    monkeypatch.setattr(Worker, "run", run)
    monkeypatch.setitem(gpu.CASES, "comparisons", gpu_cases.COMPARISONS[:3])
    assert not gpu.Bench(tmp_path, quick=True).run("comparisons")
    document = json.loads(path.read_text())
    assert [row["status"] for row in document["rows"][:6]] == [
        *("ok", "FAILED: an illegal address", "ok", "FAILED: differs from cpu", "ok", "ok")
    ]
    assert document["tracebacks"] == ["its traceback"]
    assert seen[:7] == [0, 1, 1, 2, 3, 3, 4]


def test_sanitizers_see_only_our_kernels_and_may_be_missing(tmp_path, monkeypatch, capsys):
    assert "kne=screen_fused" in gpu_check.sanitizer_command("racecheck")
    assert gpu_check.sanitizer_command("memcheck")[-2:] == ["--report-api-errors", "no"]
    bench = SimpleNamespace(backends=["cuda"], worker=Worker(int, 1), run=lambda part: True)
    bench.skipped = lambda part: []
    monkeypatch.setattr(gpu_check, "Bench", lambda *args: bench)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu_check.main(["--out", str(tmp_path), "comparisons", "sanitizers"]) == 1
    assert capsys.readouterr().out.endswith("synccheck: FAILED\ncomparisons: passed\n")
    assert (tmp_path / "sanitizers.log").read_text().count("is not on PATH") == 3
