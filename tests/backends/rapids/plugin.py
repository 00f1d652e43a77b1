"""Fixtures that give a test RAPIDS, with or without a GPU."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from tests.softgpu import has_real_gpu

MODULES = ("cudf", "cugraph", "pylibcugraph")


@pytest.fixture
def rapids_standins(cupy, monkeypatch):
    """Make `import cudf` and the others give the stand-ins, even beside the real ones."""
    modules = {name: import_module(f"tests.backends.rapids.standin_{name}") for name in MODULES}
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    return SimpleNamespace(**modules)


@pytest.fixture
def rapids(request):
    """The real `cudf`, `cugraph` and `pylibcugraph` where they can run, else the stand-ins."""
    if has_real_gpu() and all(map(find_spec, MODULES)):
        return SimpleNamespace(**{name: import_module(name) for name in MODULES})
    return request.getfixturevalue("rapids_standins")
