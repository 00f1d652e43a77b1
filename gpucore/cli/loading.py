"""Read the command's file into the form that its model takes."""

import math
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.data.inputs.annotations import listed
from gpucore.exceptions import ParameterError
from gpucore.io import Contents
from gpucore.io.detection.headings import DISTANCES, key
from gpucore.io.files import reading as naming
from gpucore.io.formats import format_of, read_large
from gpucore.io.networks import square_frame
from gpucore.io.types import Options
from gpucore.runtime.memory import require_memory
from gpucore.values.graphs import Graph

READING_OPTIONS = ("format", *(field.name for field in fields(Options)))
MATRICES = ("precomputed", "distances")
_NETWORKS = ("edges", "mtx", "dimacs", "pajek")
_MOST_LISTED = 200


class Loaded(NamedTuple):
    """The argument of `fit`, sentences on what it is, and whether the file was a network."""

    data: pd.DataFrame | Graph
    notes: list[str]
    is_network: bool
    contents: Contents


def load(
    path: Path, reading: dict[str, Any], similarity: str | None, most_cells: float = math.inf
) -> Loaded:
    """Read a table, a square matrix or a graph. `most_cells` is that of `read_large`."""
    with naming(path) as file:
        format = format_of(file, reading.get("format"))
    is_network = format in _NETWORKS
    if is_network and similarity not in (None, *MATRICES):
        raise ParameterError(
            f"{path}: a network has its own weights, so leave out --similarity {similarity}."
        )
    if similarity in MATRICES and not is_network:  # it has its variables on both sides
        reading = {"variables": "columns"} | reading
    column = reading.get("weight", "distance")
    if (similarity, format) == ("distances", "edges") and DISTANCES.search(key(str(column))):
        reading = reading | {"weight": True}
    contents = read_large(path, most_cells, **reading)
    data = contents.data
    if isinstance(data, Graph) and data.names is None:  # DIMACS, whose nodes count from 1
        data = replace(data, names=pd.RangeIndex(1, data.n_nodes + 1))
    notes = [f"Read {path.absolute().name}. {contents.description}."]
    if aside := contents.set_aside:
        notes.append(f"Set aside: {listed(aside, _MOST_LISTED)}.")
    return Loaded(data, notes, is_network, contents)


def as_items(loaded: Loaded, items: str, similarity: str | None, needs_diagonal: bool) -> Loaded:
    """Return a row or a node for each item to cluster, for the methods other than CORE.

    Those that need a diagonal of similarities also take no directions.
    """
    data, notes, is_network, contents = loaded
    if isinstance(data, Graph):
        links = contents.links
        is_directed = links is not None and (links != links.T).nnz > 0
        if links is not None and not (is_directed and needs_diagonal):
            data = square_frame(links, data.names)
        elif not contents.is_weighted:
            data = replace(data, weight=np.ones(data.n_edges))
        if is_directed and needs_diagonal:
            notes = [*notes, "Of the two arcs between two nodes, the stronger counts."]
        if not contents.is_weighted:
            notes = [
                notes[0].partition("; it has no weights")[0] + "; every weight is 1.",
                *notes[1:],
            ]
    if similarity == "distances":
        data, notes = -_distances(data, is_network), [*notes, "Its values are distances."]
    elif is_network and needs_diagonal:
        data, notes = _with_diagonal(data, notes)
    elif not is_network and similarity != "precomputed":
        data = data if items == "samples" else _transposed(data)
        notes = [*notes, f"The items to cluster are its {len(data):,} {items} (see --items)."]
    return loaded._replace(data=data, notes=notes)


def _distances(data: pd.DataFrame | Graph, is_network: bool) -> pd.DataFrame:
    size = data.n_nodes if isinstance(data, Graph) else len(data)
    if isinstance(data, Graph) and 2 * data.n_edges == size * (size - 1):
        values = np.zeros((size, size))
        values[data.u, data.v] = values[data.v, data.u] = data.weight
        return pd.DataFrame(values, data.names, data.names, copy=False)
    if is_network and (_is_sparse(data) or np.count_nonzero(data) < size * (size - 1)):
        raise ParameterError("--similarity distances needs a distance between every two nodes.")
    return data


def _with_diagonal(data: Any, notes: list[str]) -> tuple[Any, list[str]]:
    """Fill an empty diagonal, as the estimators themselves do for graphs and sparse frames."""
    if not _is_sparse(data):
        if np.diagonal(data).any():
            return data, notes
        values = data.to_numpy(copy=True)
        np.fill_diagonal(values, values.max())
        data = pd.DataFrame(values, data.index, data.columns, copy=False)
    return data, [*notes, "Without loops, each node's similarity to itself is the largest weight."]


def _is_sparse(data: Any) -> bool:
    return isinstance(data, Graph) or isinstance(data.dtypes.iloc[0], pd.SparseDtype)


def _transposed(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn a table over. It is made dense here, as these methods would make it."""
    require_memory(8 * frame.size, f"A dense table of {frame.size:,} values")
    return pd.DataFrame(frame.to_numpy(np.float64).T, frame.columns, frame.index, copy=False)
