"""Fixtures that give a test the real CuPy: on a GPU where there is one, and else simulated."""

import subprocess
from importlib import import_module

import pytest

from tests import softgpu


def _connect():
    """Connect the simulated device, or return why it cannot be."""
    if softgpu.has_real_gpu():
        return "a GPU is in use; an empty CUDA_VISIBLE_DEVICES hides it"
    try:
        softgpu.connect()
    except (ImportError, OSError, subprocess.CalledProcessError) as error:
        return f"it needs Linux on x86-64, g++ and the test extra ({error})"
    return None


# pyproject.toml loads this plugin ahead of the installed ones, some of which import CuPy.
_NO_SIMULATOR = _connect()


@pytest.fixture
def simulator():
    """The simulated device's `Machine`, with its counts and its memory limit."""
    if _NO_SIMULATOR:
        pytest.skip(f"No simulated device: {_NO_SIMULATOR}")
    with softgpu.simulated_gpu() as machine:
        yield machine


@pytest.fixture
def cupy(request):
    """CuPy, with a device to run on."""
    if not softgpu.has_real_gpu():
        request.getfixturevalue("simulator")
    return import_module("cupy")


@pytest.fixture
def scale():
    """A factor for node counts. Threads race only where there are enough to fill a real device."""
    return 300 if softgpu.has_real_gpu() else 1


@pytest.fixture
def tf32(cupy):
    """Allow TF32 products. CuPy reads CUPY_TF32 only once, so a test cannot just set that."""
    linalg = cupy._core._routines_linalg
    before = linalg.get_compute_type(cupy.float32)
    linalg.set_compute_type(cupy.float32, linalg.COMPUTE_TYPE_TF32)
    yield
    linalg.set_compute_type(cupy.float32, before)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not softgpu.has_real_gpu():
        pytest.skip("needs a real CUDA device")


def pytest_itemcollected(item):
    """Mark as `device` the tests that use a GPU where there is one."""
    fixtures = set(getattr(item, "fixturenames", ()))
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    uses_device = fixtures & {"cupy", "rapids"} or backend in ("cuda", "rapids")
    if item.get_closest_marker("gpu") or (uses_device and "simulator" not in fixtures):
        item.add_marker("device")
