"""Ranks and biweights, in place, of a block that has a row for each variable and NaN for gaps."""

import numpy as np
from numpy.typing import NDArray

from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.jit import jit


def biweight(block: Floats, count: Ids) -> Flags:
    """Apply Tukey's biweight in place; return the rows left alone because their MAD is 0."""

    def median(values: Floats) -> Floats:
        ordered, rows = np.sort(values, axis=1), np.arange(len(values))
        return ((ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) * 0.5)[:, None]

    deviation = block - median(block)
    mad = median(np.abs(deviation))
    with np.errstate(all="ignore"):
        u = deviation / (9.0 * mad)
        weight = np.maximum(1.0 - u * u, 0.0)
    np.copyto(block, deviation * (weight * weight), where=mad > 0)
    return ~(mad[:, 0] > 0)


@jit
def rank(block: Floats, order: NDArray[np.intp], count: Ids) -> None:
    """Replace observed values by average ranks, counted from 1. `order` puts NaN last."""
    for j in range(len(block)):
        start = 0
        while start < count[j]:
            stop = start + 1
            while stop < count[j] and block[j, order[j, stop]] == block[j, order[j, start]]:
                stop += 1
            for i in range(start, stop):
                block[j, order[j, i]] = 0.5 * (start + stop + 1)
            start = stop
