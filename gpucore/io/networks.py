"""What the readers of networks share: making the graph, and saying how it is weighed."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.exceptions import ParameterError
from gpucore.io.frames import sparse_frame
from gpucore.io.matrices import read_market
from gpucore.io.types import Contents, Options
from gpucore.runtime.dtypes import Floats
from gpucore.values.graphs import Graph

_MOST_DENSE = 5000  # nodes, whose dense matrix takes 200 MB


def network(
    kind: str, u: Any, v: Any, weight: Floats | None, nodes: pd.Index | int, weighting: str = ""
) -> Contents:
    """Make a graph of these named or numbered nodes. `weighting` tells of the weights, if any."""
    n_nodes, names = (nodes, None) if isinstance(nodes, int) else (len(nodes), nodes)
    graph = Graph.from_edges(u, v, weight, n_nodes, names=names)
    if weight is None:
        weighting = "it has no weights, so edges are weighed by shared neighbours"
    size = f"{kind}: {graph.n_nodes:,} nodes and {graph.n_edges:,} edges"
    description = f"{size}; {weighting}" if weighting else size
    return Contents(graph, description, is_weighted=weight is not None)


def matrix_network(kind: str, links: Any, names: pd.Index) -> Contents:
    """Make a graph of a sparse matrix. One with negative weights can only be a frame."""
    entries = links.tocoo()
    if (entries.data < 0).any():
        description = f"{kind}: {len(names):,} nodes, with negative weights"
        return Contents(square_frame(links, names), description)
    weight = None if (entries.data == 1).all() else entries.data
    contents = network(kind, entries.row, entries.col, weight, names)
    is_plain = not links.diagonal().any() and not (links != links.T).nnz
    return contents if is_plain else replace(contents, links=links)


def square_frame(links: Any, names: pd.Index) -> pd.DataFrame:
    """Label a sparse matrix. It stays sparse unless it is small or mostly filled."""
    if len(names) > _MOST_DENSE and 4 * links.nnz < len(names) ** 2:
        return sparse_frame(links, names, names)
    return pd.DataFrame(links.toarray(), names, names, copy=False)


def read_market_network(path: Path, options: Options) -> Contents:
    """Read a square Matrix Market file as a network whose nodes count from 1."""
    entries = sparse.coo_array(read_market(path))
    n_rows, n_columns = entries.shape
    if n_rows != n_columns:
        raise ParameterError(
            f"the matrix is {n_rows:,} x {n_columns:,}, but that of a network is square. If it is "
            "from 10x, keep it beside its features and barcodes, and do not read it as edges."
        )
    if not np.isfinite(entries.data).all():
        raise ParameterError("the matrix holds a weight that is not finite.")
    links = entries.tocsr().astype(np.float64)
    return matrix_network("Matrix Market network", links, pd.RangeIndex(1, n_rows + 1))


def at_line(number: int, line: str, problem: object) -> ParameterError:
    """Return the error for a fault in one line of a network's file."""
    return ParameterError(f"line {number}, {line.strip()[:60]!r}: ", problem)


def node_index(field: str, n_nodes: int) -> int:
    """Turn a node's number in a file, which counts from 1, into its index."""
    if not field.isdecimal() or not 1 <= (number := int(field[:20])) <= n_nodes:
        raise ParameterError(f"nodes are numbered from 1 to {n_nodes:,}, got {field[:20]}.")
    return number - 1


def finite_number(field: str, what: str) -> float:
    """Read a length or a weight."""
    try:
        if math.isfinite(number := float(field)):
            return number
    except ValueError:
        pass
    raise ParameterError(f"a {what} must be a finite number, got {field[:60]}.")
