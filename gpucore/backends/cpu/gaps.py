"""The screen of data with gaps: masked products give each pair a bound of its own.

Let a and b be unit columns that share m rows, with sums taken over those rows and ε as in
`screen.py`. The errors of Σab, Σa and Σa² are at most ε/2 times √(Σa² Σb²), √(m Σa²) and Σa², so
those of the covariance and the variance are under 4ε times √(Σa² Σb²) and Σa². Where an outlier
faces a gap, the variance is tiny beside Σa² and the pair passes.

The exact weight centres on a rounded mean. That can only raise its variances, and it moves the
covariance by at most twice the sum of the two columns' *drift*.

Σa, Σb and m take three more products, which data with few gaps does without. A centred column sums
to 0, so Σa is minus its sum over the g gaps of b, and (Σa)² <= g (1 - Σa²) by Cauchy-Schwarz.
"""

from typing import Any

import numpy as np

from gpucore.backends.cpu.screen import ProductScreen, Tile
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.jit import jit

# The root mean square share of gaps above which the bound on Σa lets too many pairs through.
FEW_GAPS = 0.12

_MASK, _VALUE, _SQUARE = range(3)
_PRODUCTS = (
    *((_VALUE, _VALUE), (_SQUARE, _MASK), (_MASK, _SQUARE)),
    *((_VALUE, _MASK), (_MASK, _VALUE), (_MASK, _MASK)),
)
_TINY = 1e-18  # far above anything that underflow can lose from a sum of squares


class MaskedScreen(ProductScreen):
    """Upper bounds on pairwise-complete correlations."""

    def __init__(self, columns: Columns, signed: bool, min_overlap: int, usable: Any) -> None:
        super().__init__(columns, signed)
        n = columns.n_samples
        gaps = n - columns.count.astype(np.float64)
        has_few = np.mean(gaps[usable] ** 2) <= (FEW_GAPS * n) ** 2
        self._products = _PRODUCTS[:3] if has_few else _PRODUCTS
        self._bound = _bound_by_gaps if has_few else _bound_by_sums
        self.cost = len(self._products) * n
        self.absolute = False
        with np.errstate(divide="ignore"):
            drift = (n + 8) * 2.0**-53 * np.sqrt(n / columns.squares)
        self._traits = np.array([columns.centred, drift, gaps], self.dtype).T
        # Numbers go to the kernels in the tile's type, so that nothing widens to float64.
        numbers = 4 * self.slack, _TINY, np.inf, 1 if signed else -1, 1, n, min_overlap
        self._numbers = tuple(np.array(numbers, self.dtype))

    def pack(self, nodes: Ids) -> Any:
        """Give each node a row: its mask, values and squares, then its three traits."""
        packed = np.empty((len(nodes), 3 * self.columns.n_samples + 3), self.dtype)
        _pack_planes(super().pack(nodes), packed)
        packed[:, -3:] = self._traits[nodes]
        return packed

    def pack_all(self, nodes: Ids, n_threads: int) -> Any:
        return None

    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        n = self.columns.n_samples
        sums = np.empty((len(self._products), *tile.shape), self.dtype)
        for out, (a, b) in zip(sums, self._products, strict=True):
            np.matmul(rows[:, a * n : a * n + n], columns[:, b * n : b * n + n].T, out=out)
        self._bound(sums, rows[:, -3:].T.copy(), columns[:, -3:].T.copy(), self._numbers, tile)


@jit
def _pack_planes(units: Tile, packed: Tile) -> None:
    n = units.shape[1]
    for k in range(len(units)):
        mask, value, square = packed[k, :n], packed[k, n : 2 * n], packed[k, 2 * n : 3 * n]
        for i in range(n):
            mask[i] = units[k, i] == units[k, i]
        for i in range(n):
            value[i] = units[k, i] if mask[i] else 0.0
        for i in range(n):
            square[i] = value[i] * value[i]


@jit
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


@jit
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


@jit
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
