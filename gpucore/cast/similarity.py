"""The correlations between rows, as a whole matrix."""

import numpy as np

from gpucore.backends.scores import correlate, standardise
from gpucore.data.inputs.square import upper_tiles
from gpucore.data.measures import Measure
from gpucore.data.measures.overlap import resolve_overlap, shared_samples
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter
from gpucore.runtime.threads import serial_blas, stream

_TILE = 256


def row_correlations(
    samples: Floats, measure: Measure, min_overlap: int | str, n_threads: int
) -> Floats:
    """Return signed r, exactly symmetric, with a unit diagonal and 0 where r is not defined.

    Fixed tiles, each multiplied on one thread, give the same bits for any number of threads.
    """
    samples = samples[:, ~np.isnan(samples).all(axis=0)]
    n_items, n_features = samples.shape
    if n_features < 2:
        raise ParameterError(
            f"A correlation between rows needs at least 2 columns, got {n_features} feature(s)."
        )
    if min_overlap != "auto" and int(min_overlap) > n_features:
        raise ParameterError(
            Parameter("min_overlap"),
            f" is {min_overlap}, but an item has only {n_features} values.",
        )
    count = np.count_nonzero(~np.isnan(samples), axis=1)
    typical = shared_samples(samples.T, count, min_overlap)[1]
    overlap = resolve_overlap(min_overlap, n_features, typical)
    starts = range(0, n_items, _TILE)
    scores = {start: standardise(samples[start : start + _TILE].T, measure) for start in starts}
    matrix = np.empty((n_items, n_items))

    def fill(tile: tuple[slice, slice]) -> None:
        a, b = tile
        block = correlate(scores[a.start], scores[b.start], overlap)[0]
        block[np.isnan(block)] = 0.0
        if a == b:
            block = (block + block.T) / 2
        matrix[a, b], matrix[b, a] = block, block.T

    tiles = upper_tiles(n_items, _TILE)
    with serial_blas():
        list(stream(fill, tiles, min(n_threads, len(tiles))))
    np.fill_diagonal(matrix, 1)
    return matrix
