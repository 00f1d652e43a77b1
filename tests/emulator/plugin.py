"""Fixtures that give a test a CuPy, with or without a GPU."""

import pytest

from tests.emulator import cupy_with_device, emulated_cupy


@pytest.fixture
def emulator():
    """The stand-in, even beside a GPU; `emulator.machine` has its memory limit and counts."""
    with emulated_cupy() as module:
        yield module


@pytest.fixture
def cupy(request):
    """The real CuPy where a device works, and otherwise the stand-in."""
    return cupy_with_device() or request.getfixturevalue("emulator")


@pytest.fixture
def scale():
    """A factor for node counts. Threads race only where there are enough to fill a real device."""
    return 300 if cupy_with_device() else 1


@pytest.fixture
def tf32(cupy):
    """Allow TF32 products. CuPy reads CUPY_TF32 only once, so a test cannot just set that."""
    linalg = cupy._core._routines_linalg
    before = linalg.get_compute_type(cupy.float32)
    linalg.set_compute_type(cupy.float32, linalg.COMPUTE_TYPE_TF32)
    yield
    linalg.set_compute_type(cupy.float32, before)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and cupy_with_device() is None:
        pytest.skip("needs a real CUDA device")


def pytest_itemcollected(item):
    """Let `-k on_device` choose the tests that use a GPU where there is one."""
    fixtures = getattr(item, "fixturenames", ())
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    if "emulator" not in fixtures and (
        {"cupy", "rapids"} & set(fixtures) or backend in ("cuda", "rapids")
    ):
        item.extra_keyword_matches.add("on_device")
