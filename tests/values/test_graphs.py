import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from gpucore import CoreClustering, Graph, maximum_spanning_forest
from tests import oracle, samples


@pytest.mark.parametrize("n_edges", [0, 30, 300, 9000])
def test_graphs_hold_each_edge_once_in_order(n_edges):
    u, v, weight, n = samples.graph(n_edges // 30, n_edges=n_edges)
    before = u.copy(), v.copy(), weight.copy()
    graph = Graph.from_edges(u, v, weight, n)
    W = oracle.edge_matrix(u, v, weight, n)
    assert oracle.edge_list(graph) == sorted(oracle.ordered_edges(W))
    np.testing.assert_array_equal((u, v, weight), before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *samples.BAD_EDGES,
        (([0], [3], [1], 3), "node id 3.* from 0 to 2"),
        (([0], [1], [1], 10**12), "the limit is 1,000,000,000"),
        (([0], [1], [1], 2.5), "n_nodes must be"),
        ((["a"], ["b"], [1]), "from_frame"),
    ],
)
def test_bad_edges_name_their_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_edges(*arguments)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_named_nodes_reach_the_results_in_any_row_order(dtype):
    frame = pd.DataFrame({"from": list("zyxba"), "to": list("yxzaq"), "w": [3, 2, 1, 5, 4]})
    frame = frame.astype({"from": dtype, "to": dtype})
    for rows in (frame, frame[::-1]):
        graph = Graph.from_frame(rows, "from", "to", "w")
        summary = CoreClustering(min_cluster_size=3, min_coherence=0).fit(graph).summary()
        assert summary["members"].tolist() == [list("abq"), list("xyz")]
        assert summary["representative"].tolist() == ["a", "y"]
        assert maximum_spanning_forest(graph).to_frame().loc[0].tolist() == ["a", "b", 5]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"source": ["a"], "target": ["b"], "Score": [3]}, "No column 'weight'.*'Score'.*None"),
        ({"source": ["a"], "to": ["b"]}, "No column 'target'"),
        ({"source": ["a", None], "target": ["b", "c"], "weight": [1, 1]}, "Row 1 .* lacks a node"),
        ({"source": ["a"], "target": ["b"], "weight": ["high"]}, "'weight' does not hold numbers"),
        ({"source": ["a"], "target": ["b"], "weight": [-1]}, r"0 \('a'\) and 1 \('b'\)"),
    ],
)
@pytest.mark.parametrize("library", [pd, pl])
def test_bad_frames_name_their_cause(library, columns, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_frame(library.DataFrame(columns))


@pytest.mark.parametrize("value", [np.eye(3), pd.Series([1]), pl.Series([1]), None])
def test_only_frames_are_frames(value):
    with pytest.raises(ValueError, match="DataFrame, got"):
        Graph.from_frame(value)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(list("cba"))])
def test_polars_frames_give_the_graph_that_pandas_frames_give(kind):
    columns = {"source": list("cba"), "target": list("bac"), "weight": [3, 2, 1]}
    frame = pl.DataFrame(columns, schema_overrides={"source": kind, "target": kind})
    expected = Graph.from_frame(pd.DataFrame(columns)).to_frame()
    pd.testing.assert_frame_equal(Graph.from_frame(frame).to_frame(), expected)


@pytest.mark.parametrize("n_edges", [0, 30, 300, 3000])
def test_edges_without_weights_weigh_their_shared_neighbours(monkeypatch, n_edges):
    monkeypatch.setattr("gpucore.data.inputs.neighbours._TASK_COST", 500)
    u, v, _, n = samples.graph(0, n_edges=n_edges)
    pairs = {(min(pair), max(pair)) for pair in zip(u, v, strict=True) if pair[0] != pair[1]}
    near = [{node}.union(*(pair for pair in pairs if node in pair)) for node in range(n)]
    expected = [(a, b, len(near[a] & near[b]) / len(near[a] | near[b])) for a, b in sorted(pairs)]
    assert oracle.edge_list(Graph.from_edges(u, v, n_nodes=n)) == expected
    frame = pd.DataFrame({"source": u, "target": v})
    for graph in Graph.from_frame(frame), Graph.from_frame(frame.assign(weight=7), weight=None):
        assert graph.weight.tolist() == [weight for *_, weight in expected]


def test_hubs_of_an_unweighted_graph_cost_no_more_than_their_edges():
    n = 300_000  # reading a hub's neighbours for each of its edges would take 10^11 steps
    leaves = np.arange(1, n + 1)
    graph = Graph.from_edges(np.repeat([0, n + 1], n), np.tile(leaves, 2))
    np.testing.assert_array_equal(graph.weight, np.full(2 * n, 2 / (n + 2)))


def test_unweighted_near_cliques_are_found_whatever_their_ids():
    rng = np.random.default_rng(0)
    planted = rng.permutation(np.repeat(np.arange(100), 15))
    chance = np.where(planted[:, None] == planted, 0.85, 0.001)
    graph = Graph.from_edges(*np.nonzero(np.triu(rng.random(chance.shape) < chance)))
    labels = CoreClustering(min_cluster_size=10, min_coherence=0.3).fit_predict(graph)
    assert adjusted_rand_score(planted, labels) > 0.99


def test_coherence_is_the_weakest_edge_of_the_best_path():
    edges = samples.graph(0, n_nodes=25, n_edges=30)
    best = oracle.edge_matrix(*edges)
    np.fill_diagonal(best, np.inf)
    for k in range(25):
        best = np.maximum(best, np.minimum(best[:, [k]], best[k]))
    forest = maximum_spanning_forest(Graph.from_edges(*edges))
    assert [[forest.coherence(i, j) for j in range(25)] for i in range(25)] == best.tolist()
    with pytest.raises(ValueError, match="from 0 to 24, got -1"):
        forest.coherence(0, -1)
