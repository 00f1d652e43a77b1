"""Read where nodes lie and how edges run: from arrays, frames, geometries or a graph object."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.edges import edge_ends
from gpucore.data.inputs.graph_objects import graph_library
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.clustering import Clustering
from gpucore.values.graphs import Graph, SpanningForest

_DEGREES = "epsg:4326"  # longitude and latitude, as OSMnx gives them unless it is told to project


def node_points(clustering: Clustering, coordinates: Any) -> Floats:
    """Return x and y for each node of a clustering. What has names is matched by them."""
    coordinates = _as_frame(to_host(coordinates))
    if isinstance(coordinates, pd.DataFrame):
        nodes = clustering.index
        if not (is_known := nodes.isin(coordinates.index)).all():
            raise ParameterError(
                f"The index of coordinates lacks the node {nodes[~is_known].tolist()[0]!r}. "
                "To match rows to nodes by position, pass an array."
            )
        coordinates = coordinates if nodes.equals(coordinates.index) else coordinates.loc[nodes]
    try:
        points = np.asarray(coordinates, np.float64)
    except (TypeError, ValueError) as error:
        raise ParameterError(f"coordinates must be numbers, x and y ({error}).") from error
    if points.shape != (len(clustering.labels), 2):
        raise ParameterError(
            f"coordinates must have shape ({len(clustering.labels)}, 2), got {points.shape}."
        )
    return points


def is_in_degrees(coordinates: Any) -> bool:
    """Tell whether a GeoDataFrame or an OSMnx graph declares longitude and latitude."""
    if graph_library(coordinates) == "networkx":
        system = coordinates.graph.get("crs")
    else:
        system = getattr(coordinates, "crs", None)
    return bool(getattr(system, "is_geographic", str(system).lower() == _DEGREES))


def edge_courses(clustering: Clustering, graph: Any) -> tuple[Ids, Ids, list[Any] | None]:
    """Return the ends of the edges as positions in the labels, and their geometries if any."""
    if isinstance(graph, Graph | SpanningForest):
        return *clustering.align_edges(graph)[:2], None
    if graph_library(graph) == "igraph":
        return *clustering.align_edges(Graph.from_igraph(graph, weight=None))[:2], None
    if graph_library(graph) == "networkx":
        graph = pd.DataFrame(graph.edges(data="geometry"), columns=["u", "v", "geometry"])
    if not isinstance(graph, pd.DataFrame):
        raise ParameterError(f"graph must be a graph or an edge list, got {type(graph).__name__}.")
    frame, *ends = edge_ends(graph, "source", "target")
    u, v = (clustering.index.get_indexer(frame[end]).astype(np.int32) for end in ends)
    if (is_unknown := (u < 0) | (v < 0)).any():
        raise ParameterError(f"Edge {is_unknown.argmax()} has an end that the model lacks.")
    return u, v, frame["geometry"].tolist() if "geometry" in frame.columns else None


def _as_frame(coordinates: Any) -> Any:
    """Return anything that names its nodes as a frame of x and y, and all else as it is."""
    if graph_library(coordinates) == "networkx":
        coordinates = {
            node: values.get("pos", (values.get("x"), values.get("y")))
            for node, values in coordinates.nodes(data=True)
        }
    if isinstance(coordinates, Mapping):
        return pd.DataFrame(coordinates.values(), pd.Index(list(coordinates), tupleize_cols=False))
    if not isinstance(coordinates, pd.DataFrame | pd.Series):
        return coordinates
    # A projection changes the geometry alone, so it goes before columns named x and y.
    if hasattr(coordinates, "geometry"):
        points = [(point.x, point.y) for point in coordinates.geometry]
        return pd.DataFrame(points, coordinates.index)
    is_wide = coordinates.ndim == 2 and coordinates.shape[1] > 2
    return coordinates[["x", "y"]] if is_wide and {"x", "y"} <= set(coordinates) else coordinates
