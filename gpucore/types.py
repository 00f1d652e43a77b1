"""Graphs and forests, as values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.inputs.edges import canonical_edges, numbered_edges
from gpucore.inputs.rapids import graph_edges, is_rapids, returned_table
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.unionfind import leaf_order
from gpucore.storage import Stored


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
    """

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
                raise ValueError(f"Got {len(names)} names for n_nodes={n_nodes}.")
            n_nodes = len(names)
        return cls(*canonical_edges(u, v, weight, n_nodes, names), names)

    @classmethod
    def from_frame(
        cls, frame: Any, source: Any = "source", target: Any = "target", weight: Any = "weight"
    ) -> "Graph":
        """Build a graph from a pandas, Polars or cuDF edge list with any node names.

        Nodes are numbered in the sorted order of their names, so the order of the rows does not
        affect any result. With `weight=None`, or if the frame holds nothing but the two ends, edges
        are weighed by shared neighbours as in `from_edges`.

        >>> Graph.from_frame(pd.DataFrame({"source": ["b", "c"], "target": ["a", "b"]})).names[0]
        'a'
        """
        u, v, weights, names = numbered_edges(frame, source, target, weight)
        return replace(cls.from_edges(u, v, weights, names=names), as_cudf=is_rapids(frame))

    @classmethod
    def from_cugraph(cls, graph: Any) -> "Graph":
        """Build a graph from a `cugraph.Graph`, numbering nodes as `from_frame` does.

        Isolated nodes are kept, and the arcs of a directed graph count as edges. A graph without
        weights is weighed by shared neighbours.
        """
        u, v, weights, names = graph_edges(graph)
        return replace(cls.from_edges(u, v, weights, names=names), as_cudf=True)


class SpanningForest(_EdgeList):
    """A maximum spanning forest.

    Attributes
    ----------
    u, v, weight : ndarray
        Edges with `u < v`: heavier first, then by lower `u`, then by lower `v`.
    n_nodes, n_edges : int
    names : pandas.Index or None
    """

    def coherence(self, i: int, j: int) -> float:
        """Return the weakest weight on the best path between the nodes with ids i and j.

        It is 0 where no path exists, and infinite from a node to itself.
        """
        for node in (i, j):
            if not isinstance(node, int | np.integer) or not 0 <= node < self.n_nodes:
                raise ValueError(f"Node ids run from 0 to {self.n_nodes - 1}, got {node!r}.")
        positions, levels = self._layout
        start, stop = sorted((positions[i], positions[j]))
        return float(levels[start:stop].min(initial=np.inf))

    @cached_property
    def _layout(self) -> tuple[NDArray[np.intp], Floats]:
        nodes, gaps = leaf_order(self.u, self.v, np.ones(self.n_nodes, np.bool_))
        return np.argsort(nodes), np.append(self.weight, 0.0)[gaps]
