"""Read cuDF frames and cuGraph graphs, and hand tables back as cuDF."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.arrays import library, to_host
from gpucore.data.inputs.device_edges import device_vector, ranked_ends
from gpucore.exceptions import ParameterError


def is_rapids(value: Any) -> bool:
    """Tell whether the value is a cuDF or cuGraph object, or a `Graph` that was made from one."""
    return library(value) in ("cudf", "cugraph") or getattr(value, "as_cudf", False) is True


def frame_values(frame: Any) -> Any:
    """Copy a numeric cuDF frame to a float CuPy matrix, with NaN for nulls."""
    if set(frame.dtypes) not in ({np.dtype(np.float32)}, {np.dtype(np.float64)}):
        frame = frame.astype(np.float64)  # integer and boolean arrays cannot show a null
    return frame.to_cupy()


def graph_edges(graph: Any) -> tuple[Any, Any, Any, pd.Index]:
    """Return u, v, the weights and the sorted node names of a cuGraph graph."""
    if library(graph) != "cugraph":
        raise ParameterError(f"Expected a cugraph.Graph, got {type(graph).__name__}.")
    if graph.is_multi_gpu():
        raise ParameterError(
            "A graph that spans several GPUs is not supported. Pass its edge list instead: "
            "Graph.from_frame(edges.compute())."
        )
    if not hasattr(graph, "decompress_to_edgelist"):  # a graph gains its methods with its edges
        raise ParameterError("The graph has no nodes.")
    # Unlike view_edge_list, this names its columns alike for every kind of graph.
    edges = graph.decompress_to_edgelist()
    if "src" not in edges.columns:
        raise ParameterError(
            "The cuGraph graph names its nodes by several columns. Join them into one column."
        )
    names = pd.Index(to_host(graph.nodes())).rename(None).sort_values()
    weights = device_vector(edges["weight"]) if graph.is_weighted() else None
    if weights is not None and (ranked := ranked_ends(edges["src"], edges["dst"], names)):
        return *ranked[:2], weights, names
    edges = to_host(edges)
    u, v = (names.get_indexer(edges[end]) for end in ("src", "dst"))
    return u, v, edges["weight"].to_numpy() if graph.is_weighted() else None, names


def returned_table(table: pd.DataFrame, as_cudf: bool) -> Any:
    """Convert to cuDF if asked to, unless this machine cannot or cuDF cannot hold the names."""
    if not as_cudf:
        return table
    try:
        import cudf
        import cupy
    except ImportError:
        return table
    try:
        return cudf.from_pandas(table) if cupy.is_available() else table
    except (TypeError, ValueError):  # a cuDF column has one type, and names may mix several
        return table
