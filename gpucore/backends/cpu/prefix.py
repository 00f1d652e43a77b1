"""Choose how many samples the fused screen must read to rule out pairs at a high level.

Split unit columns a and b after k samples. What follows adds at most (|a_rest|² + |b_rest|²) / 2 to
their product, so a pair that differs enough on the first k cannot reach the level.
"""

from typing import Any

import numpy as np

from gpucore.backends.cpu.products import unit_rows
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.threads import serial_blas

# Below these, a prefix would be nearly the whole column, or choosing it would cost what it saves.
LOWEST_LEVEL, FEWEST_NODES, FEWEST_SAMPLES = 0.5, 4096, 128

_N_LENGTHS = 24  # that are tried
_DRAWN_SHARE, _MOST_DRAWN = 1 / 100, 1024  # nodes on each side; their pairs cost 1% of a sweep
_ROUNDING = 0.01  # what 8-bit codes add to a typical bound
# In 8-bit multiply-adds: a survivor's exact weight costs this many for each sample, and comparing a
# bound with its bar costs as much as this many samples.
_EXACT_COST, _COMPARISON_COST = 100, 32
_MOST_COST = 0.8  # relative to whole columns; a smaller gain would not pay for the second codes


def prefix_length(columns: Columns, level: float, signed: bool) -> int | None:
    """Return the cheapest length for columns without gaps, or None to read them whole.

    It is judged on a random draw of pairs, and affects the time alone.
    """
    n = columns.n_samples
    nodes = np.flatnonzero((columns.squares > 0) & (columns.count == n)).astype(np.int32)
    if level < LOWEST_LEVEL or len(nodes) < FEWEST_NODES or n < FEWEST_SAMPLES:
        return None
    lengths = np.unique(np.linspace(0, n // 4, _N_LENGTHS + 1).astype(int))[1:] * 4
    shares = _surviving_shares(columns, nodes, lengths, level, signed)
    costs = lengths + _COMPARISON_COST + shares * _EXACT_COST * n
    return int(lengths[costs.argmin()]) if costs.min() < _MOST_COST * costs[-1] else None


def _surviving_shares(
    columns: Columns, nodes: Ids, lengths: Any, level: float, signed: bool
) -> Any:
    """Return the share of drawn pairs whose bound reaches `level`, for each length."""
    count = min(max(int(_DRAWN_SHARE * len(nodes)), 1), _MOST_DRAWN)
    drawn = np.random.default_rng(0).choice(nodes, 2 * count, replace=False)
    units = unit_rows(columns, drawn, 0, columns.n_samples)
    products, rests = np.zeros((count, count), np.float32), np.ones(2 * count, np.float32)
    shares = []
    with serial_blas():
        for part in np.split(units, lengths, axis=1)[:-1]:
            products += part[:count] @ part[count:].T
            rests -= np.einsum("ij,ij->i", part, part)
            bounds = (products if signed else np.abs(products)) + rests[:count, None] / 2
            shares.append(np.mean(bounds >= level - _ROUNDING - rests[count:] / 2))
    return np.array(shares)
