"""Read the command's file into the form that its model takes."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.io import Contents, read, read_pajek
from gpucore.io.types import Options
from gpucore.runtime.memory import require_memory
from gpucore.types import Graph

READING_OPTIONS = ("format", *(field.name for field in fields(Options)))
MATRICES = ("precomputed", "distances")
_MOST_LISTED = 20


class Loaded(NamedTuple):
    """The argument of `fit`, sentences on what it is, and whether the file was a network."""

    data: pd.DataFrame | Graph
    notes: list[str]
    is_network: bool
    annotations: pd.DataFrame | None = None
    symbols: pd.Series | None = None


def load(path: Path, reading: dict[str, Any], similarity: str | None) -> Loaded:
    """Read a table, a square matrix or a graph."""
    is_net = path.name.lower().removesuffix(".gz").endswith(".net")
    is_pajek = reading.get("format", "pajek" if is_net else None) == "pajek"
    if is_pajek:
        matrix = read_pajek(path, reading.get("encoding", Options.encoding))
        contents = Contents(matrix, f"Pajek network: {len(matrix):,} vertices")
    else:  # a square matrix has its variables on both sides
        contents = read(
            path, **({"variables": "columns"} if similarity in MATRICES else {}) | reading
        )
    data, is_network = contents.data, is_pajek or isinstance(contents.data, Graph)
    if is_network and similarity not in (None, *MATRICES):
        raise ValueError(
            f"{path}: a network has its own weights, so leave out --similarity {similarity}."
        )
    if isinstance(data, Graph) and data.names is None:  # DIMACS, whose nodes count from 1
        data = replace(data, names=pd.RangeIndex(1, data.n_nodes + 1))
    notes = [f"Read {path.absolute().name}. {contents.description}."]
    if aside := contents.set_aside:
        more = f" and {len(aside) - _MOST_LISTED:,} more" * (len(aside) > _MOST_LISTED)
        why = "as text or by --ignore" if "ignore" in reading else "as text"
        notes.append(f"Set aside {why}: {', '.join(map(repr, aside[:_MOST_LISTED]))}{more}.")
    return Loaded(data, notes, is_network, contents.annotations, contents.symbols)


def as_items(loaded: Loaded, items: str, similarity: str | None, needs_diagonal: bool) -> Loaded:
    """Return a row for each item to cluster, for the methods that hold an N x N matrix."""
    data, notes, is_network, *_ = loaded
    if isinstance(data, Graph):
        data = _graph_matrix(data)
    if similarity == "distances":
        if is_network and np.count_nonzero(data) < data.size - len(data):
            raise ValueError("--similarity distances needs a distance between every two nodes.")
        data, notes = -data, [*notes, "Its values are distances."]
    elif is_network and needs_diagonal and not np.diagonal(data).any():
        values = data.to_numpy(copy=True)
        np.fill_diagonal(values, largest := values.max())
        data = pd.DataFrame(values, data.index, data.columns, copy=False)
        notes = [*notes, f"Each node's similarity to itself is the largest weight, {largest:g}."]
    elif not is_network and similarity != "precomputed":
        data = data if items == "samples" else _transposed(data)
        notes = [*notes, f"The items to cluster are its {len(data):,} {items} (see --items)."]
    return loaded._replace(data=data, notes=notes)


def _transposed(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn a table over. It is made dense here, as these methods would make it."""
    require_memory(8 * frame.size, f"A dense table of {frame.size:,} values")
    return pd.DataFrame(frame.to_numpy(np.float64).T, frame.columns, frame.index, copy=False)


def _graph_matrix(graph: Graph) -> pd.DataFrame:
    require_memory(
        8 * graph.n_nodes**2,
        f"The matrix of {graph.n_nodes:,} nodes",
        "gpucore cluster needs no such matrix.",
    )
    values = np.zeros((graph.n_nodes, graph.n_nodes))
    values[graph.u, graph.v] = values[graph.v, graph.u] = graph.weight
    return pd.DataFrame(values, graph.names, graph.names, copy=False)
