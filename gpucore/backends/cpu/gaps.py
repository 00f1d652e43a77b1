"""The screen of data with gaps: masked products give each pair a bound of its own.

Σab, Σa² and Σb² over the shared rows take three products. Σa, Σb and the number of those rows
take three more, which data with few gaps does without.
"""

import math
from typing import Any

import numpy as np

from gpucore.backends.cpu.products import ProductScreen
from gpucore.backends.cpu.screen import Tile, new_tile
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.jit import lean, unordered
from gpucore.runtime.prefetch import prefetch

# The root mean square share of gaps above which the bound on Σa lets too many pairs through.
FEW_GAPS = 0.12

_MASK, _VALUE, _SQUARE = range(3)
_PRODUCTS = (
    *((_VALUE, _VALUE), (_SQUARE, _MASK), (_MASK, _SQUARE)),
    *((_VALUE, _MASK), (_MASK, _VALUE), (_MASK, _MASK)),
)
_TINY = 1e-18  # far above anything that underflow can lose from a sum of squares


def drifts(columns: Columns) -> Floats:
    """Bound the length of what the rounding of its mean adds to each unit column."""
    n = columns.n_samples
    with np.errstate(divide="ignore"):
        return (n + 8) * 2.0**-53 * np.sqrt(n / columns.squares)


class MaskedScreen(ProductScreen):
    """Upper bounds on pairwise-complete correlations. `share` is that of gaps in a column."""

    def __init__(self, columns: Columns, signed: bool, min_overlap: int, share: float) -> None:
        n = columns.n_samples
        # The bound on Σa costs share² of r, which must stay small beside r's spread by chance.
        has_few = share**2 <= FEW_GAPS**2 * min(1, 32 / math.sqrt(n))
        self.n_products = 3 if has_few else 6
        super().__init__(columns, signed)
        self._bound = _bound_by_gaps if has_few else _bound_by_sums
        self.absolute = False
        self._traits = np.array([columns.centred, drifts(columns), n - columns.count], np.float32)
        # Numbers go to the kernels as float32, so that nothing widens to float64.
        numbers = 4 * self.slack, _TINY, np.inf, 1 if signed else -1, 1, n, min_overlap
        self._numbers = tuple(np.array(numbers, np.float32))

    def pack(self, nodes: Ids, top: int, bottom: int) -> Tile:
        packed = np.empty((len(nodes), 3, bottom - top), np.float32)
        _pack_planes(super().pack(nodes, top, bottom), packed)
        return packed

    def multiply(self, rows: Tile, columns: Tile) -> Tile:
        sums = np.empty((self.n_products, len(rows), len(columns)), np.float32)
        for out, (a, b) in zip(sums, _PRODUCTS, strict=False):
            np.matmul(rows[:, a], columns[:, b].T, out=out)
        return sums

    def bound(self, sums: Tile, rows: Ids, columns: Ids) -> Tile:
        tile = new_tile(len(rows), len(columns))
        traits = self._traits.take(rows, axis=1), self._traits.take(columns, axis=1)
        self._bound(sums, *traits, self._numbers, tile)
        return tile


@unordered
def may_reach(columns: Columns, u: Ids, v: Ids, levels: Floats, out: Flags) -> None:
    """Unmark the pairs of dense columns whose |r| is surely below their level.

    One pass in float64 errs by under 1e-5 where a variance keeps a millionth of its squares.
    """
    n, values = columns.n_samples, columns.values
    for k in range(len(u)):
        for i in range(0, min(n, 128), 8):
            prefetch(values, u[min(k + 2, len(u) - 1)] * n + i)
            prefetch(values, v[min(k + 2, len(u) - 1)] * n + i)
        first, second = np.uint64(u[k] * n), np.uint64(v[k] * n)
        mean_a, mean_b = columns.mean[u[k]], columns.mean[v[k]]
        if min(columns.squares[u[k]], columns.squares[v[k]]) < 1e-6:
            continue  # so flat that the order of centring would matter
        m = a = b = aa = bb = ab = 0.0
        for i in range(n):
            x, y = values[first + np.uint64(i)] - mean_a, values[second + np.uint64(i)] - mean_b
            is_shared = (x == x) & (y == y)
            x, y = x if is_shared else 0.0, y if is_shared else 0.0
            m, a, b = m + (1.0 if is_shared else 0.0), a + x, b + y
            aa, bb, ab = aa + x * x, bb + y * y, ab + x * y
        centred_a, centred_b = columns.centred[u[k]], columns.centred[v[k]]
        left_a, left_b = aa - centred_a * a * a / m, bb - centred_b * b * b / m
        if left_a > 1e-6 * aa + 1e-12 and left_b > 1e-6 * bb + 1e-12:
            covariance = ab - (centred_a or centred_b) * a * b / m
            out[k] = abs(covariance) / math.sqrt(left_a * left_b) + 1e-5 >= levels[k]


@lean
def _pack_planes(units: Tile, packed: Tile) -> None:
    n = units.shape[1]
    for k in range(len(units)):
        mask, value, square = packed[k, _MASK], packed[k, _VALUE], packed[k, _SQUARE]
        for i in range(n):
            mask[i] = units[k, i] == units[k, i]
        for i in range(n):
            value[i] = units[k, i] if mask[i] else 0.0
        for i in range(n):
            square[i] = value[i] * value[i]


@lean
def _ratio(
    covariance: Any, drift: Any, aa: Any, shift_a: Any, bb: Any, shift_b: Any, numbers: Any
) -> Any:
    """Bound r, given the part of each sum of squares that centring removes."""
    error, tiny, infinity = numbers[:3]
    variance_a = aa - shift_a - error * aa - tiny
    variance_b = bb - shift_b - error * bb - tiny
    top = covariance + error * np.sqrt(aa * bb) + drift + drift
    bound = top / np.sqrt(variance_a * variance_b)
    return bound if (variance_a > tiny) & (variance_b > tiny) else infinity


@lean
def _bound_by_sums(sums: Tile, rows: Tile, columns: Tile, numbers: Any, tile: Tile) -> None:
    _, _, infinity, flip, _, _, min_overlap = numbers
    for i in range(tile.shape[0]):
        centred_a, drift_a = rows[0, i], rows[1, i]
        for j in range(tile.shape[1]):
            ab, aa, bb = sums[0, i, j], sums[1, i, j], sums[2, i, j]
            a, b, m = sums[3, i, j], sums[4, i, j], sums[5, i, j]
            centred_b, drift = columns[0, j], drift_a + columns[1, j]
            mean_a, mean_b = a / m, b / m
            covariance = ab - max(centred_a, centred_b) * mean_a * b
            shift_a, shift_b = centred_a * mean_a * a, centred_b * mean_b * b
            covariance = max(covariance, flip * covariance)
            bound = _ratio(covariance, drift, aa, shift_a, bb, shift_b, numbers)
            tile[i, j] = bound if m >= min_overlap else -infinity


@lean
def _bound_by_gaps(sums: Tile, rows: Tile, columns: Tile, numbers: Any, tile: Tile) -> None:
    error, _, _, flip, one, n, min_overlap = numbers
    for i in range(tile.shape[0]):
        centred_a, drift_a, gaps_a = rows[0, i], rows[1, i], rows[2, i]
        for j in range(tile.shape[1]):
            ab, aa, bb = sums[0, i, j], sums[1, i, j], sums[2, i, j]
            centred_b, drift_b, gaps_b = columns[0, j], columns[1, j], columns[2, j]
            per_row = one / max(n - gaps_a - gaps_b, min_overlap)
            # These bound (Σa)² / m. Its own rounded mean leaves a column a sum of √n drift, which
            # counts as one more gap. Without centring, only Σa² <= 1 is known.
            lost_a = one + error - aa + n * drift_a * drift_a
            lost_b = one + error - bb + n * drift_b * drift_b
            shift_a = (gaps_b + one) * lost_a * per_row if centred_a else one
            shift_b = (gaps_a + one) * lost_b * per_row if centred_b else one
            covariance = max(ab, flip * ab) + max(centred_a, centred_b) * np.sqrt(shift_a * shift_b)
            shift_a, shift_b = centred_a * shift_a, centred_b * shift_b
            tile[i, j] = _ratio(covariance, drift_a + drift_b, aa, shift_a, bb, shift_b, numbers)
