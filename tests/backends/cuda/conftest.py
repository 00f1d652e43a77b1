import pytest

from gpucore.backends import get_backend


@pytest.fixture
def cuda(cupy):
    return get_backend("cuda", 2)


@pytest.fixture
def cpu():
    return get_backend("cpu", 1)


@pytest.fixture(params=["ample", "scarce"])
def scratch(request, monkeypatch):
    """With little memory to spare, small inputs take many chunks, regions and full buffers."""
    if request.param == "scarce":
        monkeypatch.setattr("gpucore.backends.cuda.device._MOST_SCRATCH", 60_000)
