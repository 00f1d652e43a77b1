"""Graphs and forests, as values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gpucore.data.inputs.arrays import is_on_device, library
from gpucore.data.inputs.edges import canonical_edges, numbered_edges
from gpucore.data.inputs.graph_objects import graph_library, object_links
from gpucore.data.inputs.rapids import graph_edges, is_rapids, returned_table
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids, is_whole
from gpucore.runtime.messages import Parameter
from gpucore.runtime.unionfind import leaf_order
from gpucore.values.storage import Stored


class Edges(NamedTuple):
    """Undirected edges with `u < v`: contiguous int32, int32 and float64 arrays."""

    u: Any
    v: Any
    weight: Any

    @classmethod
    def empty(cls) -> "Edges":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def join(cls, batches: Sequence["Edges"]) -> "Edges":
        """Put host edges end to end."""
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    @property
    def size(self) -> int:
        return len(self.weight)

    def take(self, index: Any) -> "Edges":
        return Edges(self.u[index], self.v[index], self.weight[index])

    def are_valid(self, n_nodes: int) -> bool:
        """Tell whether these are host edges with finite weights above 0, among so many nodes."""
        if not isinstance(n_nodes, int | np.integer) or not 0 <= n_nodes < 2**31:
            return False
        for array, dtype in zip(self, (np.int32, np.int32, np.float64), strict=True):
            if array.dtype != dtype or array.shape != (self.size,):
                return False
        ends_fit = (self.u >= 0) & (self.u < self.v) & (self.v < n_nodes)
        return bool(np.all(ends_fit & (self.weight > 0) & np.isfinite(self.weight)))

    def are_forest(self, n_nodes: int) -> bool:
        """Tell whether they are valid, come heaviest first, and close no cycle."""
        if not self.are_valid(n_nodes) or (self.weight[:-1] < self.weight[1:]).any():
            return False
        from scipy.sparse.csgraph import connected_components

        links = sparse.coo_array((self.weight, (self.u, self.v)), (n_nodes, n_nodes))
        return bool(connected_components(links, directed=False)[0] == n_nodes - self.size)


@dataclass(frozen=True, eq=False, repr=False)
class _EdgeList(Stored):
    u: Ids
    v: Ids
    weight: Floats
    n_nodes: int
    names: pd.Index | None = None
    as_cudf: bool = False

    @property
    def n_edges(self) -> int:
        return len(self.weight)

    @property
    def edges(self) -> Edges:
        return Edges(self.u, self.v, self.weight)

    def to_frame(self) -> pd.DataFrame:
        """Return the edges as columns `source`, `target` and `weight`, with nodes by name."""
        u, v = (ends if self.names is None else self.names[ends] for ends in (self.u, self.v))
        table = pd.DataFrame({"source": u, "target": v, "weight": self.weight})
        return returned_table(table, self.as_cudf)

    def _names_fit(self) -> bool:
        return self.names is None or self.names.shape == (self.n_nodes,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_nodes={self.n_nodes}, n_edges={self.n_edges})"


class Graph(_EdgeList):
    """An undirected graph whose weights are similarities. Build it with a `from_` method.

    Attributes
    ----------
    u, v, weight : ndarray
        Each edge once, with `u < v` and `weight > 0`, sorted by `u` and then `v`.
    n_nodes, n_edges : int
    names : pandas.Index or None
        The name of each node, which results carry.
    as_cudf : bool
        Whether it came from cuDF or cuGraph, so that its tables and its results' are cuDF too.
    resident : tuple of three CuPy arrays, or None
        `u`, `v` and `weight` on the GPU, if they were given there. They reach the host only when
        something reads them there, and a stored graph leaves this copy behind.

    Examples
    --------
    >>> Graph.from_edges([2, 0, 1], [1, 1, 2], [0.5, 0.9, 0.7]).to_frame()
       source  target  weight
    0       0       1     0.9
    1       1       2     0.7
    """

    resident: Edges | None = None

    @property
    def n_edges(self) -> int:
        return (self.resident or self.edges).size

    def __getattr__(self, name: str) -> Any:
        if name not in Edges._fields or self.resident is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return vars(self).setdefault(name, getattr(self.resident, name).get())

    def is_consistent(self) -> bool:
        """Tell whether the arrays are as documented, which compiled code takes on trust."""
        if not self.edges.are_valid(self.n_nodes) or not self._names_fit():
            return False
        keys = self.u.astype(np.int64) * self.n_nodes + self.v
        return bool((keys[:-1] < keys[1:]).all())

    @classmethod
    def from_edges(
        cls, u: Any, v: Any, weight: Any = None, n_nodes: int | None = None, *, names: Any = None
    ) -> "Graph":
        """Build a graph from node ids, counted from 0, and finite weights >= 0.

        Weight 0 is no edge, self loops are ignored, and of parallel edges the strongest counts.
        `n_nodes` defaults to the number of names, or else to the highest id plus one.

        Without weights, an edge weighs the share of neighbours that its ends have in common: the
        Jaccard index of their neighbourhoods, each including its own node.

        >>> Graph.from_edges([0, 0, 1, 2], [1, 2, 2, 3]).weight
        array([1.  , 0.75, 0.75, 0.5 ])
        """
        if names is not None:
            names = pd.Index(names)
            if n_nodes not in (None, len(names)):
                raise ParameterError(
                    f"Got {len(names)} names for ", Parameter("n_nodes", n_nodes), "."
                )
            n_nodes = len(names)
        return cls._of(canonical_edges(u, v, weight, n_nodes, names), names, as_cudf=False)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        source: Any = "source",
        target: Any = "target",
        weight: Any = "weight",
        *,
        max_length: float | None = None,
    ) -> "Graph":
        """Build a graph from a pandas, Polars or cuDF edge list with any node names.

        Nodes are numbered in the sorted order of their names, so the order of the rows does not
        affect any result. With `weight=None`, or if the frame holds nothing but the two ends, edges
        are weighed by shared neighbours as in `from_edges`.

        A weight is a similarity, so a column headed like a length or a cost is refused. With
        `max_length` L, it is read as lengths l, which weigh max(1 - l / L, 1e-4). The ends may be
        levels of the index, and may be called `u` and `v`, so OSMnx's frame of edges will do.

        >>> import pandas as pd
        >>> Graph.from_frame(pd.DataFrame({"source": ["b", "c"], "target": ["a", "b"]})).names[0]
        'a'
        """
        u, v, weights, names = numbered_edges(frame, source, target, weight, max_length)
        return cls._of(canonical_edges(u, v, weights, len(names), names), names, is_rapids(frame))

    @classmethod
    def from_cugraph(cls, graph: Any) -> "Graph":
        """Build a graph from a `cugraph.Graph`, numbering nodes as `from_frame` does.

        Isolated nodes are kept, and the arcs of a directed graph count as edges. A graph without
        weights is weighed by shared neighbours.
        """
        u, v, weights, names = graph_edges(graph)
        return cls._of(canonical_edges(u, v, weights, len(names), names), names, as_cudf=True)

    @classmethod
    def from_networkx(
        cls, graph: Any, weight: Any = "weight", *, max_length: float | None = None
    ) -> "Graph":
        """Build a graph from a networkx or OSMnx graph, with its nodes in their own order.

        `weight` names an attribute of the edges, and `max_length` is as in `from_frame`. Arcs count
        as edges. If no edge has a "weight", or all have 1, they are weighed by shared neighbours.

        >>> import networkx as nx
        >>> Graph.from_networkx(nx.Graph([("b", "c"), ("b", "a")])).names.tolist()
        ['b', 'c', 'a']
        """
        return cls._of_object(graph, "networkx", weight, max_length)

    @classmethod
    def from_igraph(
        cls, graph: Any, weight: Any = "weight", *, max_length: float | None = None
    ) -> "Graph":
        """Like `from_networkx`, for an igraph graph. Its attribute "name" names the nodes."""
        return cls._of_object(graph, "igraph", weight, max_length)

    @classmethod
    def _of_object(cls, graph: Any, kind: str, weight: Any, max_length: float | None) -> "Graph":
        if graph_library(graph) != kind:
            raise ParameterError(f"Expected a graph of {kind}, got {type(graph).__name__}.")
        links = object_links(graph, weight, max_length)
        return cls.from_edges(links.u, links.v, links.weight, links.n_nodes, names=links.names)

    @classmethod
    def _of(cls, edges: tuple[Any, Any, Any, int], names: Any, as_cudf: bool) -> "Graph":
        graph = cls(*edges, names, as_cudf)
        if is_on_device(graph.weight):
            vars(graph)["resident"] = Edges(*map(vars(graph).pop, Edges._fields))
        return graph


def is_graph(X: Any) -> bool:
    """Tell whether X is a `Graph`, or a graph of networkx, igraph or cuGraph."""
    return isinstance(X, Graph) or library(X) == "cugraph" or graph_library(X) is not None


def as_graph(X: Any) -> Graph:
    """Convert what `is_graph` accepts."""
    if kind := graph_library(X):
        return Graph._of_object(X, kind, "weight", None)
    return X if isinstance(X, Graph) else Graph.from_cugraph(X)


class SpanningForest(_EdgeList):
    """A maximum spanning forest.

    Attributes
    ----------
    u, v, weight : ndarray
        Edges with `u < v`: heavier first, then by lower `u`, then by lower `v`.
    n_nodes, n_edges : int
    names : pandas.Index or None

    Examples
    --------
    >>> import gpucore
    >>> graph = gpucore.Graph.from_edges([0, 1, 0], [1, 2, 2], [0.9, 0.7, 0.2])
    >>> forest = gpucore.maximum_spanning_forest(graph)
    >>> forest.weight, forest.coherence(0, 2)
    (array([0.9, 0.7]), 0.7)
    """

    def coherence(self, i: int, j: int) -> float:
        """Return the weakest weight on the best path between the nodes with ids i and j.

        It is 0 where no path exists, and infinite from a node to itself.
        """
        for node in (i, j):
            if not is_whole(node) or not 0 <= node < self.n_nodes:
                raise ParameterError(f"Node ids run from 0 to {self.n_nodes - 1}, got {node!r}.")
        positions, levels = self._layout
        start, stop = sorted((positions[int(i)], positions[int(j)]))
        return float(levels[start:stop].min(initial=np.inf))

    def is_consistent(self) -> bool:
        """Tell whether the arrays are as documented, which compiled code takes on trust."""
        return self.edges.are_forest(self.n_nodes) and self._names_fit()

    @cached_property
    def _layout(self) -> tuple[NDArray[np.intp], Floats]:
        nodes, gaps = leaf_order(self.u, self.v, np.ones(self.n_nodes, np.bool_))
        return np.argsort(nodes), np.append(self.weight, 0.0)[gaps]
