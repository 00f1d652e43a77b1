import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial import KDTree

from gpucore import CoreClustering, Graph, maximum_spanning_forest
from gpucore.datasets import make_modules, make_roads
from gpucore.plot import cluster_map, tree
from gpucore.plot.layout import forest_layout
from gpucore.plot.style import UNCLUSTERED, colour
from tests.export.names import CONTROLS, MATH, named_pairs


def draw(plot, *arguments, **options):
    ax = Figure((10, 7.5), layout="constrained").subplots()
    assert plot(*arguments, ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def dots(ax):
    return {line.get_color(): line.get_xydata() for line in ax.lines if line.get_marker() == "o"}


def n_edges(ax):
    return sum(len(line.get_xdata()) // 3 for line in ax.lines if line.get_marker() != "o")


@pytest.fixture(scope="module")
def roads():
    graph = Graph.from_edges(*make_roads(30))
    model = CoreClustering(min_cluster_size=6, min_coherence=0.3, method="greedy").fit(graph)
    return model, graph, np.c_[np.divmod(np.arange(900), 30)].astype(float)


def test_the_tree_shows_each_cluster_in_its_colour():
    X = make_modules(50, 400).X
    model = CoreClustering(min_cluster_size=15, min_coherence=0.5, method="greedy").fit(X)
    ax = draw(tree, model, forest=maximum_spanning_forest(X), max_names=2)
    assert 2 < model.n_clusters_ <= 16
    points, rings = dots(ax), ax.collections[0].get_offsets()
    for cluster, node in enumerate(model.representatives_):
        members = np.flatnonzero(model.labels_ == cluster)
        assert len(points[colour(cluster)]) == len(members)
        assert (points[colour(cluster)][members == node] == rings[cluster]).all()
    assert (len(points[UNCLUSTERED]), n_edges(ax)) == ((model.labels_ < 0).sum(), 399)
    assert [text.get_text() for text in ax.texts] == list(map(str, model.representatives_[:2]))
    assert len(dots(draw(tree, model))[UNCLUSTERED]) < len(points[UNCLUSTERED])


def test_names_are_plain_text():
    X = named_pairs([*MATH, "a\tb", "x" * 200])
    ax = draw(tree, CoreClustering(min_cluster_size=2, min_coherence=0.9).fit(X))
    assert {text.get_text() for text in ax.texts} == {*MATH, CONTROLS["a\tb"], "x" * 23 + "…"}
    assert not any(text.get_parse_math() for text in ax.texts)


def test_hundreds_of_clusters_among_20000_nodes_stay_legible():
    nodes = np.arange(1, 20_000)
    parents = nodes - np.random.default_rng(0).integers(1, np.minimum(nodes, 8) + 1)
    graph = Graph.from_edges(parents, nodes, np.random.default_rng(1).random(len(nodes)))
    model = CoreClustering(min_cluster_size=20, min_coherence=0.01).fit(graph)
    ax = draw(tree, model, forest=maximum_spanning_forest(graph))
    assert (model.n_clusters_ > 200, len(ax.texts)) == (True, 40)
    boxes = [super(type(text), text).get_window_extent() for text in ax.texts]  # less the arrow
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    filled = np.histogram2d(*np.vstack(list(dots(ax).values())).T, bins=20)[0]
    assert (filled > 0).mean() > 0.9


@pytest.mark.parametrize("parents", [[0], [0] * 300, range(300), [0, 2, 4]])
def test_the_layout_parts_nodes_and_keeps_edges_short(parents):
    u = np.array(parents)
    v = u + 1 if len(u) == 3 else np.arange(1, len(u) + 1)
    links = sparse.csr_array((np.ones(len(u)), (u, v)), (v.max() + 1,) * 2)
    points = forest_layout(links, np.ones(v.max() + 1), 1.5)
    span = np.ptp(points, axis=0).max()
    assert np.median(KDTree(points).query(points, 2)[0][:, 1]) > span / 300
    if len(u) > 1:
        assert np.linalg.norm(points[u] - points[v], axis=1).max() < 0.8 * span


@pytest.mark.parametrize(("level", "expected"), [(0.9, 3), (2.0, 0)])
def test_a_tree_without_clusters(level, expected):
    model = CoreClustering(min_cluster_size=3, min_coherence=level).fit(named_pairs(list("abc")))
    assert n_edges(draw(tree, model)) == expected


def test_the_map(roads):
    model, graph, points = roads
    ax = draw(cluster_map, model, points)
    colours = {tuple(point): name for name, group in dots(ax).items() for point in group}
    by_cluster = pd.Series([colours[tuple(p)] for p in points]).groupby(model.labels_).agg(set)
    assert by_cluster[-1] == {UNCLUSTERED}
    assert by_cluster.map(len).eq(1).all()
    assert model.n_clusters_ > 16
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), points[model.representatives_])

    shuffled = pd.DataFrame(np.add(points, (0, 45.5))).sample(frac=1, random_state=0)
    ax = draw(cluster_map, model, shuffled, graph=graph, geographic=True)
    assert (n_edges(ax), ax.get_aspect()) == (graph.n_edges, pytest.approx(2))
    rings = ax.collections[0].get_offsets()
    np.testing.assert_array_equal(rings, points[model.representatives_] + (0, 45.5))


def test_a_map_with_gaps_or_without_clusters(roads):
    model, graph, points = roads
    gapped = np.where(model.labels_[:, None] == 0, np.nan, points)
    names = [text.get_text() for text in draw(cluster_map, model, gapped, max_names=1).texts]
    assert names == [str(model.representatives_[1])]
    empty = CoreClustering(min_coherence=2).fit(graph)
    assert list(dots(draw(cluster_map, empty, points))) == [UNCLUSTERED]


def test_errors_name_their_cause(roads):
    model, _, points = roads
    for call, words in (
        (lambda: tree(model), "maximum_spanning_forest"),
        (lambda: tree(model, forest=maximum_spanning_forest(np.eye(3))), "has 3 nodes"),
        (lambda: cluster_map(model, points[1:]), r"shape \(900, 2\)"),
        (lambda: cluster_map(model, pd.DataFrame(points)[1:]), "lacks the node 0"),
        (lambda: cluster_map(model, points + 100, geographic=True), "longitude and then"),
    ):
        with pytest.raises(ValueError, match=words):
            call()
