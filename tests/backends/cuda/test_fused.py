"""A fault in the tensor-core kernel cannot reach a result."""

import numpy as np
import pytest

from gpucore import CoreClustering
from gpucore.backends import get_backend
from gpucore.backends.cuda import fused
from gpucore.backends.cuda.device import _function
from gpucore.backends.cuda.sources import OPTIONS, source
from tests import samples


@pytest.fixture(autouse=True)
def unprobed(monkeypatch):
    monkeypatch.setattr(fused, "_verdicts", {})


def fit(backend):
    X = samples.data("modules", 0, 40, 200)
    return CoreClustering(min_coherence=0.6, backend=backend).fit(X).labels_


def test_the_probe_passes(cuda):
    assert fused.can_fuse(cuda.device)


def test_the_probe_runs_once(simulator):
    device = get_backend("cuda").device
    fused.can_fuse(device)
    simulator.reset()
    assert fused.can_fuse(device)
    assert simulator.counts.launches == 0


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("{own.x, own.y, own.z, own.w}", "{own.x, own.z, own.y, own.w}"),
        ("{far.z, far.w}", "{far.w, far.z}"),
        ("[k / 8 % 2 * 2 + k % 2]", "[k / 8 % 2 + k % 2 * 2]"),
    ],
    ids=["a", "b", "c"],
)
def test_a_wrong_fragment_layout_gives_a_warning_and_the_right_result(
    cupy, monkeypatch, right, wrong
):
    assert right in source("fused")
    broken = cupy.RawModule(code=source("fused").replace(right, wrong), options=OPTIONS)
    monkeypatch.setattr(
        "gpucore.backends.cuda.device._function",
        lambda xp, stem, name: (
            broken.get_function(name) if stem == "fused" else _function(xp, stem, name)
        ),
    )
    with pytest.warns(RuntimeWarning, match="disagrees with its plain twin"):
        labels = fit("cuda")
    assert np.array_equal(labels, fit("cpu"))


@pytest.mark.filterwarnings("error")
def test_a_gpu_without_mma_uses_products_silently(cupy, monkeypatch):
    volta = {"major": 7, "minor": 0}
    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceProperties", lambda device: volta)
    assert not fused.can_fuse(get_backend("cuda").device)
    assert np.array_equal(fit("cuda"), fit("cpu"))
