from functools import cache

import pytest

from benchmarks.compiler import compile_source
from gpucore.backends import get_backend
from gpucore.backends.cuda.sources import source
from tests.softgpu import has_real_gpu

SETUPS = ["usual"] if has_real_gpu() else ["usual", "sm_75, no pool"]
TURING_VERDICTS = {}


@cache
def turing_function(cupy, stem, name):
    return turing_module(cupy, stem).get_function(name)


@cache
def turing_module(cupy, stem):
    module = cupy.cuda.Module()
    module.load(compile_source(source(stem), 75).ptx.encode())
    return module


@pytest.fixture(params=SETUPS)
def device_setup(request, cupy, monkeypatch):
    """Run a test again as the oldest GPU would, and with true bounds to every array."""
    if request.param == "usual":
        yield
        return
    request.getfixturevalue("simulator").state.architecture = 75
    monkeypatch.setattr("gpucore.backends.cuda.device._function", turing_function)
    monkeypatch.setattr("gpucore.backends.cuda.fused._verdicts", TURING_VERDICTS)
    with cupy.cuda.using_allocator(None):
        yield


@pytest.fixture
def cuda(device_setup):
    return get_backend("cuda", 2)


@pytest.fixture
def cpu():
    return get_backend("cpu", 1)


@pytest.fixture(params=["ample", "scarce"])
def scratch(request, monkeypatch):
    """With little memory to spare, small inputs take many chunks, regions and full buffers."""
    if request.param == "scarce":
        monkeypatch.setattr("gpucore.backends.cuda.device._MOST_SCRATCH", 60_000)
