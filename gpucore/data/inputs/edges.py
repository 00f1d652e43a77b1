"""Check edge lists and bring them to one form: u < v, each edge once, sorted by its ends."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.data.inputs.arrays import library, to_host
from gpucore.data.inputs.device_edges import device_vector, ranked_ends, resident_edges
from gpucore.data.inputs.lengths import weighed, weight_heading
from gpucore.data.inputs.neighbours import shared_neighbours
from gpucore.data.inputs.parameters import check_integer
from gpucore.data.inputs.tables import MAX_NODES, describe, foreign_frame
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter

MAX_EDGES = 2**31 - 2
_SHORT_ROW = 32
_OTHER_WEIGHTS = Message(
    "Pass the weights' heading as ",
    Parameter("weight"),
    ", or ",
    Parameter("weight", None),
    " to weigh edges by shared neighbours.",
)


def canonical_edges(
    u: Any, v: Any, weight: Any, n_nodes: int | None, names: pd.Index | None
) -> tuple[Any, Any, Any, int]:
    """Return new arrays without loops, zero weights or parallel edges, and the node count.

    If `weight` is None, edges are weighed by shared neighbours. Weighted edges that are given in
    GPU memory stay there.
    """
    limit = _node_limit(n_nodes)
    if found := resident_edges(u, v, weight, limit, MAX_EDGES):
        return *found[:3], found[3] if n_nodes is None else limit
    if weight is None:
        u, v = _vector("u", u), _vector("v", v)
        if len(u) != len(v):
            raise ParameterError(f"u and v must be equally long, got {len(u)} and {len(v)}.")
        u, v, _, n_nodes = canonical_edges(u, v, np.ones(len(u)), n_nodes, names)
        return u, v, shared_neighbours(u, v, n_nodes), n_nodes
    u, v, weight = _vector("u", u), _vector("v", v), _vector("weight", weight)
    if not len(u) == len(v) == len(weight):
        raise ParameterError(
            f"u, v and weight must be equally long, got {len(u)}, {len(v)} and {len(weight)}."
        )
    if len(u) > MAX_EDGES:
        raise ParameterError(f"The graph has {len(u):,} edges; the limit is {MAX_EDGES:,}.")
    used = _nodes_used(u, v, limit)
    n_nodes = used if n_nodes is None else limit
    require_memory(8 * n_nodes + 16 * len(u), f"A graph of {n_nodes:,} nodes")
    u, v = np.require(u, np.int32, ["C", "W"]), np.require(v, np.int32, ["C", "W"])
    weight = np.require(weight, np.float64, ["C", "W"])

    ends = np.zeros(n_nodes + 1, np.int32)
    bad = _count_rows(u, v, weight, ends)
    if bad >= 0:
        raise ParameterError(
            f"Edge {bad}, between nodes {describe(u[bad], names)} and {describe(v[bad], names)}, "
            f"has weight {weight[bad]}. Weights must be finite and >= 0."
        )
    low, high, kept = (np.empty(ends[-1], dtype) for dtype in (np.int32, np.int32, np.float64))
    _fill_rows(u, v, weight, ends, high, kept)
    for row in _long_rows(ends):
        part = slice(ends[row - 1] if row else 0, ends[row])
        order = np.argsort(high[part])
        high[part], kept[part] = high[part][order], kept[part][order]
    count = _merge_rows(ends, low, high, kept)
    if count < 0.9 * len(low):
        return low[:count].copy(), high[:count].copy(), kept[:count].copy(), n_nodes
    return low[:count], high[:count], kept[:count], n_nodes


def numbered_edges(
    frame: Any, source: Any, target: Any, weight: Any, max_length: float | None
) -> tuple[Any, Any, Any, pd.Index]:
    """Replace a frame's node names by their ranks; return u, v, weights and the sorted names."""
    frame, source, target = edge_ends(frame, source, target)
    frame, weight = _edge_table(frame, source, target, weight, max_length)
    weights = None if weight is None else device_vector(frame[weight])
    if weights is not None and (ranked := ranked_ends(frame[source], frame[target])):
        return *ranked[:2], weighed(weights, max_length), ranked[2]
    frame = to_host(frame)
    ends = pd.concat([frame[source].infer_objects(), frame[target].infer_objects()])
    if isinstance(ends.dtype, pd.CategoricalDtype):
        ends = ends.astype(ends.dtype.categories.dtype if ends.notna().all() else object)
    ids, names = pd.factorize(ends, sort=True)
    if (ids < 0).any():
        raise ParameterError(f"Row {int(ids.argmin()) % len(frame)} of the edge list lacks a node.")
    try:
        weights = None if weight is None else frame[weight].to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ParameterError(f"Column {weight!r} does not hold numbers ({error}).") from error
    return ids[: len(frame)], ids[len(frame) :], weighed(weights, max_length), names


def edge_ends(frame: Any, source: Any, target: Any) -> tuple[Any, Any, Any]:
    """Return an edge list with its two ends as columns, and their headings."""
    if (foreign := foreign_frame(frame)) is not None:
        frame = foreign
    elif not isinstance(frame, pd.DataFrame) and (library(frame) != "cudf" or frame.ndim != 2):
        raise ParameterError(
            f"Expected a pandas, Polars or cuDF DataFrame, got {type(frame).__name__}."
        )
    levels = list(frame.index.names) if isinstance(frame, pd.DataFrame) else []
    headings = {*frame.columns, *levels}
    is_default = (source, target) == ("source", "target")
    if is_default and not {source, target} <= headings and {"u", "v"} <= headings:
        source, target = "u", "v"  # as OSMnx calls them
    for end in (source, target):
        if end not in headings:
            raise ParameterError(f"No column {end!r}; the frame has {list(frame.columns)}.")
        if end not in frame.columns:
            frame = frame.reset_index(end)
    return frame, source, target


def _edge_table(
    frame: Any, source: Any, target: Any, weight: Any, max_length: float | None
) -> tuple[pd.DataFrame, Any]:
    """Return the columns that are used, and the heading of the weights if there are any."""
    headings = list(frame.columns)
    others = [heading for heading in headings if heading not in (source, target)]
    weight = weight_heading(others, weight, max_length, _OTHER_WEIGHTS)
    if weight is not None and weight not in headings:
        if weight != "weight" or set(headings) != {source, target}:
            raise ParameterError(
                f"No column {weight!r}; the frame has {headings}. ", _OTHER_WEIGHTS
            )
        weight = None
    used = [source, target] if weight is None else [source, target, weight]
    if library(frame) == "narwhals":
        return pd.DataFrame({column: frame[column].to_numpy() for column in used}), weight
    return frame[used], weight


def _vector(name: str, values: Any) -> NDArray[Any]:
    values = np.asarray(to_host(values))
    if values.ndim != 1:
        raise ParameterError(f"{name} must be one-dimensional, got shape {values.shape}.")
    if values.dtype.kind not in "biuf":
        hint = "" if name == "weight" else " For named nodes, use Graph.from_frame."
        raise ParameterError(f"{name} must hold numbers, got {values.dtype}.{hint}")
    return values


def _node_limit(n_nodes: int | None) -> int:
    n_nodes = check_integer("n_nodes", n_nodes, 0, (None,))
    if n_nodes is not None and n_nodes > MAX_NODES:
        raise ParameterError(f"The graph has {n_nodes:,} nodes; the limit is {MAX_NODES:,}.")
    return MAX_NODES if n_nodes is None else int(n_nodes)


def _nodes_used(u: NDArray[Any], v: NDArray[Any], limit: int) -> int:
    highest = -1
    for ids in (u, v) if len(u) else ():
        top = ids.max().item()
        is_whole = ids.dtype.kind != "f" or (ids == np.floor(ids)).all()
        if not is_whole or ids.min() < 0 or top >= limit:
            edge = int(np.argmax((ids < 0) | (ids >= float(limit)) | (ids != np.floor(ids))))
            raise ParameterError(
                f"Edge {edge} has the node id {ids[edge]}. Ids must be whole numbers from 0 to "
                f"{limit - 1:,}; for other ids, use Graph.from_frame."
            )
        highest = max(highest, int(top))
    return highest + 1


@lean
def _count_rows(u: Ids, v: Ids, weight: Floats, starts: Ids) -> int:
    """Set where each lower end's edges will start; return the first bad edge, or -1."""
    for edge in range(len(u)):
        if not 0 <= weight[edge] < np.inf:
            return edge
        starts[min(u[edge], v[edge]) + 1] += weight[edge] > 0 and u[edge] != v[edge]
    total = 0
    for node in range(len(starts)):
        total += starts[node]
        starts[node] = total
    return -1


@lean
def _fill_rows(u: Ids, v: Ids, weight: Floats, cursor: Ids, high: Ids, kept: Floats) -> None:
    """Group edges by lower end, which moves each row's cursor from its start to its end."""
    for edge in range(len(u)):
        if weight[edge] > 0 and u[edge] != v[edge]:
            row = min(u[edge], v[edge])
            slot = cursor[row]
            high[slot], kept[slot] = max(u[edge], v[edge]), weight[edge]
            cursor[row] = slot + 1


@jit
def _long_rows(ends: Ids) -> list[int]:
    """List the rows for which an insertion sort would be slow."""
    rows = []
    start = 0
    for row in range(len(ends) - 1):
        if ends[row] - start > _SHORT_ROW:
            rows.append(row)
        start = ends[row]
    return rows


@lean
def _merge_rows(ends: Ids, low: Ids, high: Ids, weight: Floats) -> int:
    """Sort each row by insertion and keep the strongest of parallel edges; return their count."""
    # Mark where rows begin and carry the marks forward: a loop per row would mispredict.
    for slot in range(len(low)):
        low[slot] = 0
    for row in range(len(ends) - 1):
        if ends[row] < len(low):
            low[ends[row]] = row + 1
    count = row = 0
    for slot in range(len(low)):
        row = max(row, low[slot])
        other, value = high[slot], weight[slot]
        place = count
        while place > 0 and (low[place - 1] == row) & (high[place - 1] > other):
            place -= 1
        if place > 0 and (low[place - 1] == row) & (high[place - 1] == other):
            weight[place - 1] = max(weight[place - 1], value)
            continue
        for moved in range(count, place, -1):
            high[moved], weight[moved] = high[moved - 1], weight[moved - 1]
        low[count], high[place], weight[place] = row, other, value
        count += 1
    return count
