"""networkx and igraph graphs, lengths, and what OSMnx makes."""

from types import SimpleNamespace

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import gpucore
from gpucore import CAST, CoreClustering, Graph, MultiscaleClustering, plot
from gpucore.exceptions import ParameterError

NOVEL = nx.les_miserables_graph()


def as_igraph(graph):
    converted = igraph.Graph.from_networkx(graph)
    converted.vs["name"] = converted.vs["_nx_name"]
    return converted


def unweighted(graph):
    bare = nx.create_empty_copy(graph)
    bare.add_edges_from(graph.edges())
    return bare


each_library = pytest.mark.parametrize("form", [nx.Graph, as_igraph], ids=["networkx", "igraph"])


@each_library
def test_labels_follow_the_graphs_own_order(form):
    options = {"min_cluster_size": 4, "min_coherence": 3}
    expected = CoreClustering(similarity="precomputed", **options).fit(nx.to_numpy_array(NOVEL))
    model = CoreClustering(**options).fit(form(NOVEL))
    assert model.n_clusters_ > 2
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    assert model.variables()["variable"].tolist() == list(NOVEL) != sorted(NOVEL)


@each_library
def test_without_weights_each_method_has_its_own_reading(form):
    bare = unweighted(NOVEL)
    adjacency = nx.to_scipy_sparse_array(bare)
    by_neighbours = Graph.from_edges(*adjacency.nonzero())
    for graph in (bare, nx.from_scipy_sparse_array(adjacency)):  # which writes weights of 1
        found = gpucore.maximum_spanning_forest(form(graph)).weight
        np.testing.assert_array_equal(found, gpucore.maximum_spanning_forest(by_neighbours).weight)
    expected = CAST(similarity="precomputed").fit_predict(adjacency)
    np.testing.assert_array_equal(CAST().fit_predict(form(bare)), expected)


@pytest.mark.parametrize(
    "graph",
    [NOVEL, unweighted(NOVEL), nx.gnp_random_graph(20, 0.2, seed=0, directed=True)],
    ids=["weighted", "unweighted", "directed"],
)
def test_modularity_is_networkxs(graph):
    labels = np.arange(len(graph)) % 3
    expected = nx.community.modularity(graph, [list(graph)[k::3] for k in range(3)])
    assert gpucore.modularity(graph, labels) == pytest.approx(expected)
    assert gpucore.modularity(as_igraph(graph), labels) == pytest.approx(expected)


def test_signs_and_loops_count_in_modularity():
    graph = nx.Graph()
    graph.add_weighted_edges_from([(0, 1, 2), (1, 2, -1), (2, 3, 1), (3, 3, 4)])
    expected = gpucore.modularity(nx.to_numpy_array(graph), [0, 0, 1, 1])
    assert gpucore.modularity(graph, [0, 0, 1, 1]) == expected


def test_any_nodes_keep_their_names_and_isolated_ones_stay(tmp_path):
    graph = nx.MultiDiGraph()
    graph.add_node("alone")
    graph.add_weighted_edges_from([((0, 1), 7, 0.5), (7, (0, 1), 0.8), (7, (0, 1), 0.2)])
    model = CoreClustering(min_cluster_size=2, min_coherence=0.6).fit(graph)
    gpucore.save(model, tmp_path / "model")
    assert model.labels_.tolist() == [-1, 0, 0]
    assert gpucore.load(tmp_path / "model").summary()["members"].tolist() == [[(0, 1), 7]]


@pytest.mark.parametrize(
    ("edges", "options", "words"),
    [
        ([(0, 1, {"weight": 2}), (1, 2)], {}, "1 of the 2 edges lack the attribute 'weight'"),
        ([(0, 1, {"weight": "strong"})], {}, "does not hold numbers"),
        ([(0, 1, {"weight": 2})], {"weight": "score"}, "No attribute 'score'"),
        ([(0, 1, {"length": 2})], {}, r"lower is closer.*from_networkx\(graph, max_length=L\)"),
        ([(0, 1, {"length": -2})], {"max_length": 9}, "Lengths must be >= 0"),
        ([(0, 1, {"length": 2, "travel_time": 1})], {"max_length": 9}, "one column of lengths"),
        ([(0, 1)], {"max_length": 9}, "one column of lengths"),
    ],
)
def test_unclear_weights_are_refused(edges, options, words):
    with pytest.raises(ParameterError, match=words):
        Graph.from_networkx(nx.Graph(edges), **options)


def test_methods_for_samples_refuse_a_graph_object():
    for model in (gpucore.CoreModules(), gpucore.CoreSelector()):
        with pytest.raises(ParameterError, match="samples by variables"):
            model.fit(NOVEL)
    with pytest.raises(ParameterError, match="no nodes"):
        MultiscaleClustering().fit(nx.Graph())


BEND = SimpleNamespace(coords=[(7.0, 60.0), (7.5, 61.5), (8.0, 60.0)])
NODES = pd.DataFrame({"y": [60.0, 60, 61], "x": [7.0, 8, 9], "street_count": 2}, [30, 10, 20])
EDGES = pd.DataFrame(
    {"length": [100.0, 300, 900], "name": "Main", "geometry": [BEND, None, None]},
    pd.MultiIndex.from_tuples([(30, 10, 0), (30, 10, 1), (10, 20, 0)], names=["u", "v", "key"]),
)


def osmnx_graph():
    graph = nx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from(NODES.to_dict("index").items())
    graph.add_edges_from((*ends, road) for ends, road in EDGES.to_dict("index").items())
    return graph


def test_lengths_follow_the_rule_of_files(tmp_path):
    EDGES["length"].droplevel("key").to_csv(path := tmp_path / "roads.csv")
    expected = gpucore.io.read(path, format="edges", max_length=400).data.to_frame()
    assert expected["weight"].tolist() == [1e-4, 0.75]
    pd.testing.assert_frame_equal(Graph.from_frame(EDGES, max_length=400).to_frame(), expected)
    assert Graph.from_networkx(osmnx_graph(), max_length=400).weight.tolist() == [0.75, 1e-4]
    assert EDGES["length"].tolist() == [100, 300, 900]
    for options in ({}, {"weight": "length"}):
        with pytest.raises(ParameterError, match="lower is closer") as caught:
            Graph.from_frame(EDGES, **options)
        assert "max_length" in caught.value.parameters


@pytest.mark.parametrize(("nodes", "edges"), [(NODES, EDGES), (osmnx_graph(), osmnx_graph())])
def test_a_map_follows_the_streets(nodes, edges):
    graph = Graph.from_frame(EDGES, max_length=400)
    model = CoreClustering(min_cluster_size=2, min_coherence=0.5).fit(graph)
    ax = plot.cluster_map(model, nodes, Figure().subplots(), graph=edges)
    grey, coloured = (line.get_xydata() for line in ax.lines[:2])
    gap = (np.nan, np.nan)
    np.testing.assert_array_equal(grey, [(8, 60), (9, 61), gap])
    np.testing.assert_array_equal(coloured, [*BEND.coords, gap, (7, 60), (8, 60), gap])
    assert (ax.get_xlabel() == "Longitude") == (nodes is not NODES)


R = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 300))).assign(constant=1).corr()


@pytest.mark.parametrize(
    "matrix", [R, R.iloc[:9, :9].astype(np.float32), nx.to_scipy_sparse_array(NOVEL)], ids=type
)
def test_a_symmetric_matrix_is_not_read_as_samples(matrix):
    for use in (CoreClustering().fit, gpucore.CoreModules().fit, gpucore.sweep, CAST().fit):
        with pytest.raises(ParameterError, match=r'"precomputed".*samples after all'):
            use(matrix)


def test_a_symmetric_matrix_can_still_be_correlated_and_selected_from():
    matrix = R.iloc[:9, :9]
    np.testing.assert_allclose(gpucore.similarity_matrix(matrix), matrix.corr().abs())
    assert gpucore.CoreSelector(0.99).fit(matrix).support_.all()
    for one_hot in (np.eye(4), sparse.eye_array(4)):
        assert gpucore.maximum_spanning_forest(one_hot).n_edges == 3
