"""Launches and host syncs for the forest and the labels grow at most logarithmically."""

from collections import Counter
from math import log2

import pytest

from benchmarks.launches import count_fit, rising_path, ruler_path
from gpucore import Graph
from tests import samples

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("emulator"),
]


def tied_grid(n_nodes):
    return Graph.from_edges(*samples.grid(int(n_nodes**0.5), [1, 2, 3]))


@pytest.mark.parametrize("method", ["standard", "hybrid"])
@pytest.mark.parametrize("build", [rising_path, ruler_path, tied_grid])
@pytest.mark.parametrize("n_nodes", [1 << 6, 1 << 12, 1 << 18])
def test_labels(method, build, n_nodes):
    options = {"min_cluster_size": 8, "min_coherence": 0, "representative": None}
    counts = count_fit(build(n_nodes), method=method, **options)["labels"]
    assert counts["launches"] + counts["operations"] <= 3 * log2(n_nodes) + 36
    assert counts["syncs"] <= log2(n_nodes) + 12


@pytest.mark.parametrize("method", ["standard", "hybrid"])
@pytest.mark.parametrize("p", [300, 1200, 4800])
def test_the_forest_of_data(method, p):
    X = samples.data("modules", 0, 16, p)
    stages = count_fit(X, method=method, min_cluster_size=30, min_coherence=0.7)
    counts = stages["screen"] + stages["forest"]
    assert 0 < counts["launches"] <= 15 * log2(p)
    assert counts["syncs"] <= 6 * log2(p)
    whole = stages.pop("whole fit")
    assert sum(stages.values(), Counter())["launches"] == whole["launches"]
