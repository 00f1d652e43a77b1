"""Benchmarks run and verify their results at small sizes. No time is asserted."""

import json
from importlib import import_module

import numpy as np
import pytest

from benchmarks.__main__ import BENCHMARKS
from benchmarks.checks import check_data_fit, check_graph_fit
from gpucore import CoreClustering, Graph
from tests import samples
from tests.softgpu import CuPyLoadedError


@pytest.mark.parametrize("name", BENCHMARKS)
def test_benchmark_writes_its_table(name, data_dir, tmp_path):
    try:
        import_module(f"benchmarks.{name}").run(tmp_path, quick=True)
    except CuPyLoadedError:
        pytest.skip("it counts on the simulated device, and this process uses a GPU")
    documents = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert documents
    assert all(document["rows"] and document["machine"]["cpu"] for document in documents)


@pytest.mark.parametrize("fault", ["labels_", "coherence_", "representatives_", "forest_"])
def test_the_checks_notice_a_wrong_fit(fault):
    X = samples.data("modules", 0)
    model = CoreClustering(min_cluster_size=4, min_coherence=0.5).fit(X)
    check_data_fit(model, X)
    if fault == "forest_":
        model.forest_.weight[:] *= 0.999
    else:
        getattr(model, fault)[:] = np.roll(getattr(model, fault), 1)
    with pytest.raises(SystemExit, match="Verification failed"):
        check_data_fit(model, X)


@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_the_checks_notice_a_wrong_coherence_in_a_graph(factor):
    graph = Graph.from_edges(*samples.graph(0))
    model = CoreClustering(min_cluster_size=4, min_coherence=0).fit(graph)
    check_graph_fit(model, graph)
    model.coherence_[0] *= factor
    with pytest.raises(SystemExit, match="coherence"):
        check_graph_fit(model, graph)
