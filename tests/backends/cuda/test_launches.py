"""Launches and host syncs for the forest and the labels grow at most logarithmically."""

from math import log2

import numpy as np
import pytest

from gpucore import Graph
from gpucore.backends import get_backend
from gpucore.backends.cuda.fused import can_fuse
from gpucore.core.forest import source_forest
from gpucore.core.opening import open_source
from tests import samples


def rising_path(n_nodes):
    """Its trees join in one long chain, the worst case for merging labels."""
    steps = np.arange(n_nodes - 1)
    return Graph.from_edges(steps, steps + 1, steps + 1)


def ruler_path(n_nodes):
    """Its trees only ever join in pairs, the worst case for Borůvka's rounds."""
    ends = np.arange(1, n_nodes)
    return Graph.from_edges(ends - 1, ends, 1 / (ends & -ends))


def tied_grid(n_nodes):
    return Graph.from_edges(*samples.grid(int(n_nodes**0.5), [1, 2, 3]))


@pytest.mark.parametrize("method", ["standard", "hybrid"])
@pytest.mark.parametrize("build", [rising_path, ruler_path, tied_grid])
@pytest.mark.parametrize("n_nodes", [1 << 6, 1 << 11, 1 << 16])
def test_labels(simulator, method, build, n_nodes):
    graph = build(n_nodes)
    found, expected = (get_backend(name).label(graph, method, 8, 0.0) for name in ("cuda", "cpu"))
    np.testing.assert_array_equal(found.labels, expected.labels)
    counts = simulator.counts
    assert counts.launches + counts.operations <= 3 * log2(n_nodes) + 36
    assert counts.syncs <= log2(n_nodes) + 12


@pytest.mark.parametrize("floor", [0, 0.7])
@pytest.mark.parametrize("p", [300, 1200, 4800])
def test_the_forest_of_data(simulator, floor, p):
    X = samples.data("modules", 0, 16, p)
    source = open_source(X, backend="cuda")
    can_fuse(source.backend.device)
    simulator.reset()
    expected = source_forest(open_source(X, backend="cpu"), floor)
    np.testing.assert_array_equal(source_forest(source, floor), expected)
    assert 0 < simulator.counts.launches <= 10 * log2(p)
    assert simulator.counts.syncs <= 3 * log2(p)
