"""Read the items to cluster: the rows of a table, or the nodes of a network."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.dataset import Dataset
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.graph_objects import Links, graph_library, object_links
from gpucore.data.inputs.matrices import with_stored
from gpucore.data.inputs.square import (
    as_square,
    check_symmetry,
    pair,
    refuse_symmetric,
    upper_tiles,
)
from gpucore.data.inputs.tables import Table, as_table, require_finite
from gpucore.exceptions import ParameterError
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter, Wording
from gpucore.values.graphs import Graph, as_graph, is_graph

MAX_SMALL = 500  # items for which N x N arrays cost next to nothing
_MAX_DENSITY = 0.1
_TILE = 128
_NOISE = 1e-6  # relative to the diagonal, which may have been computed in float32
_FILL_GAPS = Wording("Fill the gaps.", "Fill the gaps, or use gpucore cluster, which takes them.")
_GAPS_FROM_ZEROS = Message(
    Parameter("normalize"),
    " leaves a gap for a sample without any count, and for an intensity that was not seen. Drop "
    "such rows or columns.",
)
_FOR_DISTANCES = Wording("for distances D, pass -D", "for distances, --similarity distances")
_PRECOMPUTED = Parameter("similarity", "precomputed")


def as_samples(X: Any, method: str, n_matrices: float, gaps: bool = False) -> Table:
    """Return samples by features as dense float64 on the host, with NaN only if `gaps`.

    `method` will allocate `n_matrices` float64 arrays of N x N for the N rows. If those cannot
    fit, MemoryError gives the size needed before X is read. `values` may be the caller's memory.
    """
    if shape := matrix_shape(X):
        hint = Message(" If it is a network, set ", _PRECOMPUTED, ".")
        _require_room(X, shape, method, n_matrices, hint if shape[0] == shape[1] else "")
    table = as_table(X)
    values = to_host(table.values)
    values = values.toarray() if sparse.issparse(values) else values
    table = table._replace(values=np.ascontiguousarray(values, np.float64))
    require_finite(table, None if gaps else _FILL_GAPS)
    refuse_symmetric(table.values, Message("set ", _PRECOMPUTED, " (", _FOR_DISTANCES, ")"))
    return table


def prepared_rows(data: Dataset, gaps: bool = False) -> Any:
    """Return the values to cluster, as `as_samples` does, once they have been prepared."""
    if data.model is None:
        return data.values
    values = np.ascontiguousarray(data.block(slice(None)), np.float64)
    require_finite(Table(values, data.names, data.samples), None if gaps else _GAPS_FROM_ZEROS)
    return values


def as_weights(X: Any, method: str, n_matrices: float, keep_sparse: bool = False) -> Table:
    """Return a square matrix or a graph as finite float64, with its signs, direction and diagonal.

    With `keep_sparse`, a large matrix that is mostly 0 comes as canonical CSR. Any other is
    C-ordered, and needs room for `n_matrices` more. The values alone decide, so that a network
    gives one result in whatever form it arrives.
    """
    table = _read_object(X) if graph_library(X) else _read_square(X)
    return _stored(table, method, n_matrices, keep_sparse)


def as_similarity(
    X: Any, method: str, n_matrices: float, n_threads: int, keep_sparse: bool = False
) -> Table:
    """Like `as_weights` for undirected similarities, where higher is closer.

    The result is exactly symmetric. A graph or sparse network without self loops gets its largest
    weight as the diagonal. An entry above both of its diagonal entries is refused: every distance
    matrix has one, and no correlation, covariance or kernel matrix has.
    """
    table = _read_square(X)
    values, size = table.values, table.values.shape[0]
    is_network = sparse.issparse(values) and (is_graph(X) or values.nnz < size * (size - 1))
    if is_network and not values.diagonal().any():
        top = values.data.max(initial=0) if values.nnz else 1.0
        table = table._replace(values=values + top * sparse.eye_array(size, format="csr"))
    table = _stored(table, method, n_matrices, keep_sparse)
    if not is_graph(X) and not check_symmetry(table, n_threads):
        table = table._replace(values=_symmetrised(table.values))
    _refuse_distances(table, method)
    return table


def item_order(wanted: pd.Index | None, given: pd.Index | None, what: str) -> Any:
    """Return where each wanted item stands: by name if both have names, or else by position."""
    if wanted is None or given is None or wanted.equals(given):
        return slice(None)
    absent = wanted[~wanted.isin(given)]
    if len(absent) and any(names.equals(pd.RangeIndex(len(names))) for names in (wanted, given)):
        return slice(None)
    if len(absent):
        raise ParameterError(
            f"{what} lacks {len(absent):,} item(s), such as {absent.tolist()[0]!r}."
        )
    if wanted.has_duplicates or given.has_duplicates:
        raise ParameterError(
            f"A name is repeated, so {what} must list the items in the same order."
        )
    return given.get_indexer(wanted)


def matrix_shape(X: Any) -> tuple[int, int] | None:
    """Read a matrix's shape without converting it. `as_table` refuses what has none."""
    if isinstance(X, list | tuple) and X:
        shape = (len(X), *np.shape(X[0]))
    else:
        shape = tuple(X.shape if hasattr(X, "shape") else as_table(X).values.shape)
    return (int(shape[0]), int(shape[1])) if len(shape) == 2 and 0 not in shape else None


def _object_links(X: Any) -> Links:
    """Return a networkx or igraph graph's links. These methods weigh a link without weight 1."""
    links = object_links(X)
    return links._replace(weight=np.ones(len(links.u))) if links.weight is None else links


def _undirected(X: Any) -> Graph:
    links = _object_links(X)
    return Graph.from_edges(links.u, links.v, links.weight, links.n_nodes, names=links.names)


def _read_object(X: Any) -> Table:
    """Read a networkx or igraph graph with the signs, directions and loops that a Graph drops."""
    u, v, weight, n_nodes, names, is_directed = _object_links(X)
    if n_nodes == 0:
        raise ParameterError("The graph has no nodes.")
    assert weight is not None
    if not is_directed:
        u, v, weight = np.append(u, v), np.append(v, u), np.append(weight, weight)
    entries = sparse.coo_array((weight, (u, v)), shape=(n_nodes, n_nodes))
    return _read_square(Table(entries, names, names))


def _read_square(X: Any) -> Table:
    if is_graph(X):
        graph = _undirected(X) if graph_library(X) else as_graph(X)
        if graph.n_nodes == 0:
            raise ParameterError("The graph has no nodes.")
        upper = sparse.csr_array((graph.weight, (graph.u, graph.v)), shape=[graph.n_nodes] * 2)
        return Table(upper + upper.T, graph.names, graph.names)
    if sparse.issparse(X) and X.format == "csr" and X.dtype.kind in "biu":
        X = with_stored(X, X.data.astype(np.float64))  # not via COO
    table = as_square(X)
    values = to_host(table.values)
    values = _canonical(values) if sparse.issparse(values) else values
    table = table._replace(values=values)
    require_finite(table, "Use 0 where there is no link.")
    return table


def _canonical(matrix: Any) -> Any:
    """Return sorted CSR without zeros. Of repeated entries the strongest counts, as in a Graph."""
    result = sparse.csr_array(matrix, dtype=np.float64)
    if not (result.has_canonical_format and result.data.all()):
        result = result.copy()
        result.sum_duplicates()
    if result.nnz < matrix.nnz and matrix.format in ("coo", "csr", "csc"):
        entries = matrix.tocoo()
        cells = entries.row.astype(np.int64) * matrix.shape[1] + entries.col
        order = np.lexsort((entries.data, np.abs(entries.data), cells))
        result.data = entries.data[order[np.diff(cells[order], append=-1) != 0]].astype(np.float64)
    if not result.data.all():
        result.eliminate_zeros()
    return result


def _stored(table: Table, method: str, n_matrices: float, keep_sparse: bool) -> Table:
    values, size = table.values, table.values.shape[0]
    is_sparse = sparse.issparse(values)
    if keep_sparse and size > MAX_SMALL and _is_mostly_zero(values):
        return table._replace(values=values if is_sparse else _canonical(sparse.csr_array(values)))
    _require_room(values, values.shape, method, n_matrices)
    values = np.ascontiguousarray(values.toarray() if is_sparse else values, np.float64)
    return table._replace(values=values)


def _is_mostly_zero(values: Any) -> bool:
    """Count the entries off the diagonal, so that filling or clearing that changes nothing."""
    size = values.shape[0]
    room = _MAX_DENSITY * size**2 + np.count_nonzero(values.diagonal())
    if sparse.issparse(values):
        return bool(values.nnz < room)
    for start in range(0, size, _TILE):
        if (room := room - np.count_nonzero(values[start : start + _TILE] != 0)) <= 0:
            return False
    return True


def _require_room(
    X: Any, shape: tuple[int, int], method: str, n_matrices: float, hint: str = ""
) -> None:
    n_rows, n_columns = shape
    used_in_place = isinstance(X, np.ndarray) and X.dtype == np.float64 and X.flags.c_contiguous
    bytes_per_value = 1 if used_in_place else 9  # the check for finite values takes one
    linear = Wording("CoreClustering", "gpucore cluster")
    require_memory(
        8 * n_matrices * n_rows**2 + bytes_per_value * n_rows * n_columns,
        f"{method} on {n_rows:,} items",
        Message("Its memory grows as N²: use fewer items, or ", linear, ", which is linear.", hint),
    )


def _symmetrised(values: Any) -> Any:
    if sparse.issparse(values):
        return values / 2 + values.T / 2
    require_memory(values.nbytes, f"A symmetric copy of the matrix of {len(values):,} items")
    result = np.empty_like(values)
    for a, b in upper_tiles(len(values), _TILE):
        result[a, b] = values[a, b] / 2 + values[b, a].T / 2
        result[b, a] = result[a, b].T
    return result


def _refuse_distances(table: Table, method: str) -> None:
    values, diagonal = table.values, table.values.diagonal()
    ceiling = diagonal + _NOISE * np.abs(diagonal).max()
    if sparse.issparse(values):
        rows = np.repeat(np.arange(len(diagonal)), np.diff(values.indptr))
        above = np.flatnonzero(values.data > ceiling[rows])
        above = above[values.data[above] > ceiling[values.indices[above]]]
        pairs: Any = zip(rows[above], values.indices[above], strict=True)
    else:
        pairs = (
            (i, j)
            for i in np.flatnonzero(values.max(axis=1) > ceiling)
            for j in np.flatnonzero(values[i] > np.maximum(ceiling, ceiling[i]))
        )
    for i, j in pairs:
        distances = Wording("For distances D, pass -D", "For distances, use --similarity distances")
        raise ParameterError(
            f"{method} takes similarities, where higher is closer, but items "
            f"{pair(table, i, j)} score {values[i, j]:g} with each other and {diagonal[i]:g} "
            f"and {diagonal[j]:g} with themselves. ",
            distances,
            ". For a graph, set the diagonal to the largest weight.",
        )
