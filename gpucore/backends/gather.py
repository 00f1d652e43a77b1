"""Bring some of a back end's columns to the host."""

import numpy as np

from gpucore.backends.interface import Backend, Columns
from gpucore.runtime.dtypes import Floats, Ids


def host_values(backend: Backend, columns: Columns, nodes: Ids) -> Floats:
    """Return a dense row for each of `nodes`, with its values after the measure's transform."""
    n, index = columns.n_samples, backend.xp.asarray(nodes)
    if not columns.is_sparse:
        (block,) = backend.fetch(columns.values.reshape(-1, n)[index])
        return block.astype(np.float64, copy=False)
    first, last = backend.fetch(columns.starts[index], columns.stops[index])
    sizes = last - first
    places = backend.xp.asarray(np.repeat(last - np.cumsum(sizes), sizes) + np.arange(sizes.sum()))
    stored = columns.values[places], columns.rows[places], columns.fill[index]
    values, rows, fill = backend.fetch(*stored)
    block = np.repeat(fill, n)
    block[np.repeat(n * np.arange(len(nodes)), sizes) + rows] = values
    block = block.reshape(-1, n)
    if columns.rank:
        trend, basis = backend.fetch(columns.trend[index], columns.basis)
        for c in range(columns.rank):
            block -= trend[:, c, None] * basis[c]
    return block
