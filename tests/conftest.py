import os
import signal
from pathlib import Path

import pytest

pytest_plugins = ["tests.backends.rapids.plugin"]


def pytest_configure():
    # A background job starts with Ctrl-C ignored, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data, which `GPUCORE_DATA` names."""
    folder = os.environ.get("GPUCORE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GPUCORE_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def expected_dir(data_dir):
    """The reference results, beside the real data."""
    folder = data_dir.parent / "expected"
    if not folder.is_dir():
        pytest.skip("there is no folder of expected results beside GPUCORE_DATA")
    return folder


@pytest.fixture(params=["cpu", "cuda", "rapids"])
def backend(request):
    """Each back end by name: on a real device where one works, and otherwise simulated."""
    if request.param != "cpu":
        request.getfixturevalue("cupy" if request.param == "cuda" else "rapids")
    return request.param


@pytest.fixture
def small_buffers(monkeypatch):
    """Make small inputs take the paths of large ones: many rounds, full buffers, many batches."""
    monkeypatch.setattr("gpucore.core.forest.SMALL_SWEEP", 8)
    monkeypatch.setattr("gpucore.core.forest.GROWTH", 3)
    monkeypatch.setattr("gpucore.core.forest.ROUND_PAIRS", 0.25)
    monkeypatch.setattr("gpucore.core.forest.BUFFER_EDGES", 1)
    monkeypatch.setattr("gpucore.core.greedy.PAIRS_PER_NODE", 1)
    monkeypatch.setattr("gpucore.core.greedy.MIN_PAIRS", 1)
    monkeypatch.setattr("gpucore.core.details.BLOCK_ENTRIES", 100)
