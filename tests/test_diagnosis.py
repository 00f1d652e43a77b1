import sys

import numpy as np
import pytest

import gpucore
from gpucore import diagnosis
from gpucore.backends.cuda import CudaBackend


def run_doctor(capsys):
    is_healthy = gpucore.doctor()
    lines = capsys.readouterr().out.splitlines()
    return is_healthy, {line[:12].strip(): line[13:] for line in lines}


def test_working_back_ends_are_compared(rapids, capsys):
    is_healthy, report = run_doctor(capsys)
    assert is_healthy is True
    assert report["cuda"] == report["rapids"] == "ok, identical to cpu"
    assert report["driver"].startswith("CUDA 1")
    assert "sm_" in report["device 0"]
    assert f"numpy {np.__version__}" in report["required"]


def test_every_problem_has_clusters_to_compare():
    counts = [len(found) for key, found in diagnosis._results("cpu") if "coherence" in key]
    assert len(counts) == 7
    assert min(counts) >= 2


def test_a_bare_machine_is_told_what_to_install(monkeypatch, capsys):
    for name in ("cupy", "pylibcugraph"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr(diagnosis.metadata, "distributions", lambda name: [])
    is_healthy, report = run_doctor(capsys)
    assert is_healthy
    assert report["cpu"] == "ok"
    for topic, extra in {"cuda": "cuda13", "rapids": "rapids13", "distributed": "dask"}.items():
        assert f'pip install ".[{extra}]"' in report[topic]


def test_advice_follows_the_driver(cupy, monkeypatch, capsys):
    def fail():
        raise cupy.cuda.runtime.CUDARuntimeError(35)

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", fail)
    monkeypatch.setattr(cupy.cuda.runtime, "driverGetVersion", lambda: 12040)
    monkeypatch.setattr(diagnosis.metadata, "distributions", lambda name: [])
    _, report = run_doctor(capsys)
    assert report["driver"] == "CUDA 12.4"
    assert "[rapids12]" in report["cugraph"]
    assert "too old" in report["cuda"]


@pytest.mark.parametrize(
    ("search", "finding"),
    [
        (lambda cuda, graph: lambda _: cuda.xp.full(graph.offsets[-1], 1.0), "differs from cpu in"),
        (lambda _, graph: 1 / 0, "FAILED with ZeroDivisionError"),
    ],
)
def test_a_faulty_back_end_fails(cupy, monkeypatch, capsys, search, finding):
    monkeypatch.setitem(sys.modules, "pylibcugraph", None)
    monkeypatch.setattr(CudaBackend, "search", search)
    is_healthy, report = run_doctor(capsys)
    assert is_healthy is False
    assert finding in report["cuda"]
    assert report["rapids"].startswith("unavailable")
