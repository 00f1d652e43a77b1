"""An exact percentile of all positive weights, in memory that does not grow with their number."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpucore.backends.interface import Similarity
from gpucore.core.source import Source
from gpucore.data.inputs.arrays import to_host
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import progress
from gpucore.values.graphs import Graph

GATHER_LIMIT = 1 << 22  # weights that may be held at once
_BLOCK_PAIRS = 1 << 21
_DIGIT_BITS = 21  # a positive float64 has three such digits, which order it as an integer


def weight_percentile(source: Source, percent: float) -> float:
    """Return NumPy's "lower" percentile of the positive weights, or 0 if there are none."""
    weights = source.weights
    if isinstance(weights, Graph):
        if not weights.n_edges:
            return 0.0
        return float(np.percentile(weights.weight, percent, method="lower"))
    xp, nodes = source.backend.xp, source.usable
    prefix, rank = 0, -1
    for shift in (2 * _DIGIT_BITS, _DIGIT_BITS, 0):
        counts = np.zeros(1 << _DIGIT_BITS, np.int64)
        for bits in _weight_bits(weights, nodes, prefix, shift + _DIGIT_BITS):
            digits = (bits >> shift) - (prefix << _DIGIT_BITS)
            lowest = int(digits.min())
            found = to_host(xp.bincount(digits - lowest))
            counts[lowest : lowest + len(found)] += found
        stops = np.cumsum(counts)
        if stops[-1] == 0:
            return 0.0
        if rank < 0:
            rank = int(np.floor((stops[-1] - 1) * (percent / 100)))
        digit = int(np.searchsorted(stops, rank, side="right"))
        prefix, rank = prefix << _DIGIT_BITS | digit, rank - int(stops[digit] - counts[digit])
        if shift and counts[digit] <= GATHER_LIMIT:
            parts = [to_host(bits) for bits in _weight_bits(weights, nodes, prefix, shift)]
            prefix = np.partition(np.concatenate(parts), rank)[rank]
            break
    return float(np.int64(prefix).view(np.float64))


def _weight_bits(similarity: Similarity, nodes: Ids, prefix: int, shift: int) -> Iterator[Any]:
    """Yield, resident, the bits of the positive weights for which `bits >> shift == prefix`."""
    xp = similarity.backend.xp
    step = max(1, min(_BLOCK_PAIRS // max(len(nodes), 1), len(nodes) // 8))
    with progress("Percentile", len(nodes) ** 2 / 2) as advance:
        for start in range(0, len(nodes) - 1, step):
            block = similarity.block(nodes[start : start + step], nodes[start + 1 :])
            height, width = block.shape
            is_upper = xp.arange(width) >= xp.arange(height)[:, None]
            bits = block.view(np.int64)
            bits = bits[is_upper & (block > 0) & (bits >> shift == prefix)]
            if len(bits):
                yield bits
            advance(block.size)
