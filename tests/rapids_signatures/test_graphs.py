"""Read graphs built by cuGraph's real Python layer, with pandas and NumPy in place of the GPU."""

from types import SimpleNamespace

import cugraph
import numpy as np
import pandas as pd
import pytest
from cugraph.structure import number_map
from cugraph.structure.graph_implementation import simpleGraph

from gpucore import Graph
from tests.backends.rapids.standin_pylibcugraph import symmetrized

# cuGraph calls pandas as it would cuDF.
pytestmark = pytest.mark.filterwarnings("ignore:The copy keyword is deprecated")


@pytest.fixture(autouse=True)
def on_the_host(monkeypatch):
    def build(src_or_offset_array, dst_or_index_array, weight_array, symmetrize, **options):
        arcs = [np.asarray(a) for a in (src_or_offset_array, dst_or_index_array, weight_array)]
        return SimpleNamespace(arcs=symmetrized(*arcs) if symmetrize else arcs)

    for module in (simpleGraph, number_map):
        monkeypatch.setattr(module, "cudf", pd)
    for name, function in {
        "SGGraph": build,
        "ResourceHandle": lambda: None,
        "pylibcugraph_decompress_to_edgelist": lambda graph, **_: (*graph.arcs, None, None),
        "pylibcugraph_extract_vertex_list": lambda graph, **_: np.unique(graph.arcs[:2]),
    }.items():
        monkeypatch.setattr(simpleGraph, name, function)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("names", [[50, 7, 10**12, 3], ["b", "d", "a", "c"]])
def test_names_and_weights_arrive(names, directed):
    edges = pd.DataFrame({"from": names[:3], "to": names[1:], "r": [0.5, 0.25, 1.0]})
    graph = cugraph.Graph(directed=directed)
    graph.from_cudf_edgelist(edges, "from", "to", weight="r")
    found, expected = Graph.from_cugraph(graph), Graph.from_frame(edges, "from", "to", "r")
    assert found.names.tolist() == sorted(names)
    np.testing.assert_array_equal(found.edges, expected.edges)


def test_graphs_without_edges_or_with_paired_names_are_refused():
    graph = cugraph.Graph()
    with pytest.raises(ValueError, match="no nodes"):
        Graph.from_cugraph(graph)
    edges = pd.DataFrame({"a": [0, 1], "b": [1, 1], "c": [2, 3], "d": [0, 0], "r": [0.5, 1.0]})
    graph.from_cudf_edgelist(edges, ["a", "b"], ["c", "d"], weight="r")
    with pytest.raises(ValueError, match="several columns"):
        Graph.from_cugraph(graph)
