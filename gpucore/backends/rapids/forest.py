"""The maximum spanning forest, as cuGraph's minimum one over the edges' ranks.

cuGraph breaks ties with noise, and given tied or negated weights it can return a cycle or a lighter
tree without an error. Ranks are distinct, exact in float64, and carry the total order.
"""

from typing import Any

import numpy as np

from gpucore.backends.cuda.device import REPORT, Device
from gpucore.backends.cuda.forest import take
from gpucore.backends.rapids.library import CuGraph
from gpucore.runtime.messages import Message, Parameter
from gpucore.values.graphs import Edges


def ranked_forest(cugraph: CuGraph, device: Device, edges: Edges, n_nodes: int) -> Edges:
    """Do the work of `CudaBackend.ordered_forest`; raise RuntimeError if cuGraph's is no forest."""
    xp = device.xp
    edges = _distinct(device, edges)
    tails, heads, ranks = cugraph.minimum_forest(_ranked_graph(cugraph, xp, edges, n_nodes))
    forward = xp.flatnonzero(tails < heads)
    forward = forward[xp.argsort(ranks[forward])]
    tails, heads, ranks = tails[forward], heads[forward], ranks[forward]

    _require(((ranks >= 1) & (ranks <= edges.size)).all(), "weights that it was not given")
    forest = take(device, edges, ranks.astype(np.int64) - 1)
    _require(((forest.u == tails) & (forest.v == heads)).all(), "edges that it was not given")
    parent = xp.arange(n_nodes, dtype=np.int32)
    _require(_hook(device, forest, parent) == forest.size, "a cycle")
    _require(_hook(device, edges, parent) == forest.size, "too few edges")
    return forest


def _distinct(device: Device, edges: Edges) -> Edges:
    """Drop the repeats of an edge, which the total order puts side by side."""
    is_new = device.xp.ones(edges.size, np.bool_)
    is_new[1:] = (edges.u[1:] != edges.u[:-1]) | (edges.v[1:] != edges.v[:-1])
    index = device.xp.flatnonzero(is_new)
    return edges if len(index) == edges.size else take(device, edges, index)


def _ranked_graph(cugraph: CuGraph, xp: Any, edges: Edges, n_nodes: int) -> Any:
    ranks = xp.arange(1, edges.size + 1, dtype=np.float64)
    arcs = map(xp.concatenate, ([edges.u, edges.v], [edges.v, edges.u], [ranks, ranks]))
    tails, heads, weights = arcs
    return cugraph.graph(tails, heads, weights, n_nodes, is_symmetric=True)


def _hook(device: Device, edges: Edges, parent: Any) -> int:
    """Join the ends of edges in a union-find; return how many merges it has then seen in all."""
    device.launch("labels.hook_components", edges.size, edges, 0.0, parent)
    return int(device.xp.count_nonzero(parent != device.xp.arange(len(parent), dtype=np.int32)))


def _require(holds: Any, fault: str) -> None:
    if not holds:
        instead = Parameter("backend", "cuda")
        raise RuntimeError(
            Message(f"cuGraph returned a spanning forest with {fault}. Use ", instead, ". ", REPORT)
        )
