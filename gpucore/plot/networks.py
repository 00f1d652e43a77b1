"""Draw clusters as nodes and edges: on their spanning tree, or on a map."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from gpucore.data.inputs.parameters import check_integer
from gpucore.exceptions import ParameterError
from gpucore.plot import style
from gpucore.plot.axes import get_axes
from gpucore.plot.layout import forest_layout
from gpucore.plot.names import counted
from gpucore.plot.places import edge_courses, is_in_degrees, node_points
from gpucore.runtime.dtypes import Floats
from gpucore.values.clustering import Clustering
from gpucore.values.graphs import SpanningForest

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MEMBER_ROOM = 3.0  # against 1 for an unclustered node


def tree(
    model: Any,
    ax: "Axes | None" = None,
    *,
    forest: SpanningForest | None = None,
    max_names: int = 40,
) -> "Axes":
    """Draw the spanning forest, coloured by cluster, with the representatives ringed and named.

    Only trees that hold a cluster are drawn, or every tree if there is no cluster. Lengths in the
    picture mean nothing. Names go to the first `max_names` clusters that have room for one.

    `forest` defaults to `model.forest_`, which ends at ξ unless the method is "standard". For the
    whole tree, and for a model of a graph, pass `gpucore.maximum_spanning_forest(X)`.
    """
    max_names = check_integer("max_names", max_names, 0)
    clustering = Clustering.of(model)
    forest = clustering.forest if forest is None else forest
    if forest is None:
        raise ParameterError(
            "This clustering keeps no tree. Pass forest=gpucore.maximum_spanning_forest(X)."
        )
    labels, n_nodes, edges = clustering.labels, forest.n_nodes, clustering.align_edges(forest)
    ax = get_axes(ax, (10.0, 7.5))
    links = sparse.csr_array((np.ones(edges.size), (edges.u, edges.v)), (n_nodes, n_nodes))
    trees = connected_components(links, directed=False)[1]
    is_shown = np.isin(trees, trees[labels >= 0] if clustering.n_clusters else trees[edges.u])
    if not is_shown.any():
        return style.say_no_cluster(ax)

    shown, points = np.flatnonzero(is_shown), np.full((n_nodes, 2), np.nan)
    room = np.where(labels[shown] < 0, 1.0, _MEMBER_ROOM)
    frame = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    points[shown] = forest_layout(links[shown][:, shown], room, frame.width / frame.height)
    edges, codes = edges.take(is_shown[edges.u]), style.colour_codes(labels)
    size = float(np.clip(min(16 / len(shown) ** 0.18, 280 / len(shown) ** 0.5), 0.8, 7))
    style.draw_edges(ax, points, edges.u, edges.v, labels, codes, max(size / 5, 0.5))
    style.draw_nodes(ax, points[shown], codes[shown], size)
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.04)
    ax.set_axis_off()
    clusters = counted(clustering.n_clusters, "cluster")
    ax.set_title(f"{clusters}; {len(shown):,} of {n_nodes:,} variables drawn", size=10)
    _mark(ax, clustering, points, codes, max_names)
    return ax


def cluster_map(
    model: Any,
    coordinates: Any,
    ax: "Axes | None" = None,
    *,
    graph: Any = None,
    geographic: bool | None = None,
    max_names: int = 0,
) -> "Axes":
    """Draw the nodes at their coordinates, coloured by cluster, with the representatives ringed.

    `coordinates` has a row of x and y for each node. A frame or a dictionary is matched to the
    nodes by name, and OSMnx's graph or frame of nodes will do. Nodes at NaN are left out. With
    `graph`, a graph or an edge list, its edges are drawn in place of dots, along their `geometry`
    if they have one. `geographic` reads x and y as longitude and latitude, and keeps shapes true;
    by default it follows their `crs`. Colours repeat where clusters are many, but differ between
    near ones.
    """
    max_names = check_integer("max_names", max_names, 0)
    clustering = Clustering.of(model)
    points, labels = node_points(clustering, coordinates), clustering.labels
    is_placed = np.isfinite(points).all(axis=1)
    if not is_placed.any():
        raise ParameterError("No node has finite coordinates.")
    if geographic is None:
        geographic = is_in_degrees(coordinates)
    latitudes = points[is_placed, 1]
    if geographic and np.abs(latitudes).max() > 90:
        raise ParameterError("With geographic=True, give longitude and then latitude, in degrees.")
    ax = get_axes(ax, (8.0, 8.0))
    codes = _map_colours(points[is_placed], labels[is_placed], clustering.n_clusters)[labels]
    size = float(np.clip(300 / np.sqrt(len(points)), 1, 7))
    if graph is None:
        style.draw_nodes(ax, points, codes, size)
    else:
        u, v, geometries = edge_courses(clustering, graph)
        style.draw_edges(ax, points, u, v, labels, codes, min(0.6 * size, 1.5), geometries)
    stretch = 1 / np.cos(np.radians(latitudes.mean())) if geographic else 1.0
    ax.set_aspect(stretch, adjustable="datalim")
    ax.margins(0.02)
    if geographic:
        ax.set(xlabel="Longitude", ylabel="Latitude")
    clusters = counted(clustering.n_clusters, "cluster")
    ax.set_title(f"{clusters}; {(labels >= 0).sum():,} of {len(labels):,} nodes", size=10)
    _mark(ax, clustering, points, codes, max_names)
    return ax


def _mark(ax: "Axes", clustering: Clustering, points: Floats, codes: Any, limit: int) -> None:
    if (nodes := clustering.representatives) is not None and len(nodes):
        names = clustering.index[nodes].tolist()
        style.mark_representatives(ax, points[nodes], codes[nodes], names, limit)


def _map_colours(points: Floats, labels: NDArray[Any], n_clusters: int) -> NDArray[Any]:
    """Give each cluster its usual colour, or the next that no near one has; -1 reads the last."""
    n_colours = len(style.PALETTE)
    codes = np.append(np.arange(n_clusters) % n_colours, -1)
    centres = pd.DataFrame(points).groupby(labels).mean().drop(-1, errors="ignore")
    if len(centres) > n_colours:
        clusters = centres.index.to_numpy()
        nearest = clusters[KDTree(centres).query(centres, n_colours - 1)[1]]
        for cluster, near in zip(clusters, nearest, strict=True):
            used = set(codes[near[near < cluster]].tolist())
            while codes[cluster] in used:
                codes[cluster] = (codes[cluster] + 1) % n_colours
    return codes
