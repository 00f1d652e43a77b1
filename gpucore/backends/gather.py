"""Bring some of a back end's columns to the host."""

import numpy as np

from gpucore.backends.cpu.columns import dense_columns
from gpucore.backends.interface import Backend, Columns
from gpucore.runtime.dtypes import Floats, Ids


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


def host_values(backend: Backend, columns: Columns, nodes: Ids) -> Floats:
    """Return a dense row for each of `nodes`, with its values after the measure's transform."""
    if backend.xp is np:
        return dense_columns(columns, nodes)
    copy = host_columns(backend, columns, nodes)
    return dense_columns(copy, np.arange(len(nodes), dtype=np.int32))
