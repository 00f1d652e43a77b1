"""Cached machine code follows the sources, and a long compilation is announced."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from gpucore import runtime
from gpucore.runtime import jit, progress
from gpucore.runtime.cache import _CheckedFiles

SOURCES = {
    "__init__": "",
    "constants": "STEP = 1",
    "callee": """
from gpucore import (
    constants,
)
from gpucore.runtime.jit import jit
@jit
def add(x): return x + constants.STEP
""",
    "caller": """
from gpucore.callee import add
from gpucore.runtime.jit import jit
@jit
def call(x): return add(x)
""",
    "unrelated": "",
}


def test_a_change_in_another_file_compiles_its_users_anew_and_nothing_else(tmp_path):
    package = tmp_path / "gpucore"
    shutil.copytree(Path(runtime.__file__).parent, package / "runtime")
    for name, text in SOURCES.items():
        (package / f"{name}.py").write_text(text)

    def result_and_cache_hits():
        code = "from gpucore.caller import call; print(call(10), call.stats.cache_hits.total())"
        output = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path)
        return tuple(map(int, output.split()))

    assert result_and_cache_hits() == (11, 0)
    (package / "unrelated.py").write_text("STEP = 5")
    assert result_and_cache_hits() == (11, 1)
    (package / "constants.py").write_text("STEP = 2")
    assert result_and_cache_hits() == (12, 0)


def test_old_code_is_not_loaded_while_another_process_replaces_it(tmp_path, monkeypatch):
    old, new = (_CheckedFiles(str(tmp_path), "function", digest) for digest in ("old", "new"))
    old.save("types", "old code")
    assert old.load("types") == "old code"
    monkeypatch.setattr(new, "_save_data", lambda *args: None)  # only the index is written so far
    new.save("types", "new code")
    assert new.load("types") is None


@pytest.mark.parametrize(
    ("place", "delay", "module", "n_notices"),
    [
        ("terminal", 0, "gpucore.loops", 1),
        ("demo", 0, "gpucore.loops", 1),
        ("pipe", 0, "gpucore.loops", 0),
        ("terminal", 1e6, "gpucore.loops", 0),
        ("terminal", 0, "another_library", 0),
    ],
)
def test_a_long_compilation_is_announced_once(monkeypatch, place, delay, module, n_notices):
    stderr = io.StringIO()
    stderr.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.setattr(jit.compilation_notice, "_is_given", False)
    monkeypatch.setattr(jit.compilation_notice, "is_always_shown", place == "demo")

    def identity(x):
        return x

    identity.__module__ = module
    numba.njit(identity)(1)
    assert stderr.getvalue().count("is compiling") == n_notices
