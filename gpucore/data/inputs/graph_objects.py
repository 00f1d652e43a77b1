"""Read networkx and igraph graphs, without importing either library."""

import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.data.inputs.lengths import weighed, weight_heading
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids


class Links(NamedTuple):
    """A graph object's edges as it lists them, between positions in its order of nodes."""

    u: Ids
    v: Ids
    weight: Floats | None
    n_nodes: int
    names: pd.Index | None
    is_directed: bool


def graph_library(value: Any) -> str | None:
    """Return "networkx" or "igraph" for a graph of that library or of a subclass, or else None."""
    for name in ("networkx", "igraph"):
        if sys.modules.get(name) and isinstance(value, sys.modules[name].Graph):
            return name
    return None


def object_links(graph: Any, weight: Any = "weight", max_length: float | None = None) -> Links:
    """Return the links of a networkx or igraph graph; the parameters are `Graph.from_frame`'s."""
    library = graph_library(graph)
    ends, attributes, names = _networkx(graph) if library == "networkx" else _igraph(graph)
    advice = (
        f"That is, pass Graph.from_{library}(graph, max_length=L), or with weight=None to use "
        "no weights."
    )
    heading = weight_heading(attributes, weight, max_length, advice)
    weights = None
    if heading in attributes:
        weights = weighed(_numbers(heading, attributes[heading]), max_length)
        # Tools write 1 on every edge of a graph that has no weights.
        if heading == "weight" and max_length is None and (weights == 1).all():
            weights = None
    elif heading not in (None, "weight") and ends:
        raise ParameterError(f"No attribute {heading!r}; the edges have {list(attributes)}.")
    u, v = np.array(ends, np.int32).reshape(-1, 2).T
    n_nodes = len(graph) if library == "networkx" else graph.vcount()
    return Links(u, v, weights, n_nodes, names, graph.is_directed())


def _networkx(graph: Any) -> tuple[list[Any], dict[Any, Any], pd.Index]:
    """Return the pairs of ends, the values of each attribute on every edge, and the nodes."""
    place = {node: position for position, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    headings = dict.fromkeys(heading for _, _, values in edges for heading in values)
    attributes = {heading: [values.get(heading) for _, _, values in edges] for heading in headings}
    ends = [(place[u], place[v]) for u, v, _ in edges]
    return ends, attributes, pd.Index(list(graph), tupleize_cols=False)


def _igraph(graph: Any) -> tuple[list[Any], dict[Any, Any], pd.Index | None]:
    attributes = {heading: graph.es[heading] for heading in graph.es.attributes()}
    has_names = "name" in graph.vs.attributes()
    names = pd.Index(graph.vs["name"], tupleize_cols=False) if has_names else None
    return graph.get_edgelist(), attributes, names


def _numbers(heading: Any, values: list[Any]) -> Floats:
    if n_lacking := sum(value is None for value in values):
        raise ParameterError(
            f"{n_lacking:,} of the {len(values):,} edges lack the attribute {heading!r}. Give it "
            "to every edge or to none."
        )
    try:
        return np.fromiter(values, np.float64, len(values))
    except (TypeError, ValueError) as error:
        raise ParameterError(f"Attribute {heading!r} does not hold numbers ({error}).") from error
