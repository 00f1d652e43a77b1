import os
from pathlib import Path

import pytest

pytest_plugins = ["tests.emulator.plugin"] if Path(__file__).with_name("emulator").joinpath("plugin.py").exists() else []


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
