"""Bring some of a back end's columns to the host."""

import numpy as np

from gpucore.backends.interface import Backend, Columns
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit


def host_columns(backend: Backend, columns: Columns, nodes: Ids) -> Columns:
    """Return a host copy in which column k is `nodes[k]`. Its values come in one transfer."""
    xp, n = backend.xp, columns.n_samples
    index = xp.asarray(nodes)
    if columns.is_sparse:
        first, last = backend.fetch(columns.starts[index], columns.stops[index])
        sizes = last - first
        places = xp.asarray(np.repeat(last - np.cumsum(sizes), sizes) + np.arange(sizes.sum()))
        values, rows = columns.values[places], columns.rows[places]
    else:
        sizes = np.full(len(nodes), n, np.int64)
        values, rows = columns.values.reshape(-1, n)[index].ravel(), columns.rows
    figures = columns.fill, columns.mean, columns.squares, columns.count, columns.centred
    removed = columns.basis, columns.trend[index] if columns.rank else columns.trend
    arrays = values, rows, *(each[index] for each in figures), *removed
    values, rows, *taken, basis, trend = backend.fetch(*arrays)
    stops = np.cumsum(sizes)
    layout = values, rows, stops - sizes, stops
    return Columns._make([*layout, *taken, n, columns.is_sparse, basis, trend])


def host_values(backend: Backend, columns: Columns, nodes: Ids, step: int = 1) -> Floats:
    """Return a dense row for each of `nodes`, with its values in every `step`th sample."""
    n = columns.n_samples
    if not columns.is_sparse:
        chosen = columns.values.reshape(-1, n)[:, ::step][backend.xp.asarray(nodes)]
        return np.ascontiguousarray(backend.fetch(chosen)[0], np.float64)
    if backend.xp is not np:
        columns, nodes = (
            host_columns(backend, columns, nodes),
            np.arange(len(nodes), dtype=np.int32),
        )
    block = np.repeat(columns.fill[nodes, None], len(range(0, n, step)), axis=1)
    places = np.full(n, -1, np.int32)
    places[::step] = np.arange(block.shape[1])
    _place(columns.values, columns.rows, columns.starts[nodes], columns.stops[nodes], places, block)
    for c in range(columns.rank):
        block -= columns.trend[nodes, c, None] * columns.basis[c, ::step]
    return block


@jit
def _place(
    values: Floats, rows: Ids, starts: Offsets, stops: Offsets, places: Ids, block: Floats
) -> None:
    for k in range(len(starts)):
        for entry in range(starts[k], stops[k]):
            if places[rows[entry]] >= 0:
                block[k, places[rows[entry]]] = values[entry]
