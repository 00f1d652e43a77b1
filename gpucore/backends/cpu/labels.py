"""The forest of a sparse graph on the CPU."""

import numpy as np

from gpucore.backends.walk import Walk
from gpucore.types import Edges


def kruskal(edges: Edges, n_nodes: int) -> Edges:
    """Return the maximum spanning forest of edges that come in the total order."""
    return edges.take(np.flatnonzero(Walk(edges, n_nodes, n_nodes + 1, False).merged))
