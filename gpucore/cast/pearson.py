"""Pearson correlation between rows, as a whole matrix."""

import numpy as np

from gpucore.inputs.square import upper_tiles
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.threads import serial_blas, stream

_TILE = 256


def row_correlations(samples: Floats, n_threads: int) -> Floats:
    """Return an exactly symmetric matrix with a unit diagonal; a constant row scores 0.

    Fixed tiles, each multiplied on one thread, give the same bits for any number of threads.
    """
    n_items, n_features = samples.shape
    if n_features < 2:
        raise ValueError(
            "Pearson correlation between rows needs at least 2 columns, got 1 feature(s)."
        )
    # Scaling by a power of two is exact, and keeps the squares within range.
    rows = np.ldexp(samples, -np.frexp(np.abs(samples).max(axis=1, keepdims=True))[1])
    rows -= rows[:, :1].copy()  # leaves a constant row exactly 0, which its mean would not
    rows -= rows.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    np.divide(rows, norms, out=rows, where=norms > 0)
    matrix = np.empty((n_items, n_items))

    def fill(tile: tuple[slice, slice]) -> None:
        a, b = tile
        block = rows[a] @ rows[b].T
        if a == b:
            block = (block + block.T) / 2
        matrix[a, b], matrix[b, a] = block, block.T

    tiles = upper_tiles(n_items, _TILE)
    with serial_blas():
        list(stream(fill, tiles, min(n_threads, len(tiles))))
    np.fill_diagonal(matrix, 1)
    return matrix
