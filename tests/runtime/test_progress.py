import io
import sys

import pytest

from gpucore import CoreClustering
from gpucore.runtime import progress
from tests import samples


@pytest.mark.parametrize(
    ("place", "delay", "is_shown"),
    [("terminal", 0, True), ("notebook", 0, True), ("pipe", 0, False), ("terminal", 1e6, False)],
)
def test_bars_show_only_on_long_steps_that_someone_watches(monkeypatch, place, delay, is_shown):
    stderr = io.StringIO()
    stderr.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", io)
    CoreClustering(min_cluster_size=4, min_coherence=0.5).fit(samples.data("modules", 0))
    assert "Spanning forest" in stderr.getvalue() if is_shown else not stderr.getvalue()
