"""Cheap tiles that bound weights from above, so that few pairs need the exact arithmetic.

With eps the precision of the tile's type, let ε = (n + 8) eps. That is twice the standard bound
on an inner product of n rounded terms, summed in any order, with or without fused multiply-adds:
|computed - true| <= ε Σ|a b|. The spare half covers the float64 rounding of the exact weight.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.cpu.columns import load_column
from gpucore.backends.cpu.simd import prefetch
from gpucore.backends.interface import ASYMMETRY, Columns
from gpucore.runtime.jit import jit
from gpucore.types import Ids

Tile = NDArray[np.floating[Any]]

# Beyond this, ε in float32 nears the spread of null correlations and stops ruling pairs out.
_FLOAT32_SAMPLES = 1 << 14


class Screen(ABC):
    """Fills tiles such that weight <= value + `slack`, the value's sign dropped if `absolute`."""

    dtype: Any
    slack: float
    absolute: bool
    ceiling: float  # no weight is higher
    shape: tuple[int, int]  # of a tile that stays in the cache
    cost: int  # multiply-adds a pair

    @abstractmethod
    def pack(self, nodes: Ids) -> Any:
        """Gather what `fill` needs of some nodes; the result can be sliced by node."""

    @abstractmethod
    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        """Write the tile between two packs."""


class ProductScreen(Screen):
    """Inner products of unit columns. Since Σ|a b| <= 1, each is within ε of r."""

    shape = (512, 1024)
    ceiling = 1.0

    def __init__(self, columns: Columns, signed: bool) -> None:
        self.columns = columns
        self.cost = columns.n_samples
        self.dtype = np.float32 if columns.n_samples <= _FLOAT32_SAMPLES else np.float64
        self.slack = (columns.n_samples + 8) * float(np.finfo(self.dtype).eps)
        self.absolute = not signed

    def pack(self, nodes: Ids) -> Any:
        units = np.empty((len(nodes), self.columns.n_samples), self.dtype)
        _pack_units(self.columns, nodes, units)
        return units

    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        np.matmul(rows, columns.T, out=tile)


class MaskedScreen(ProductScreen):
    """Six products give each pair's sums over its shared rows, and from them a bound of its own.

    The shared count m is exact. The errors of Σab, Σa and Σa² are at most ε/2 times √(Σa² Σb²),
    √(m Σa²) and Σa², so those of the covariance and the variance are under 4ε times √(Σa² Σb²) and
    Σa². Where an outlier faces a gap, the variance is tiny beside Σa² and the pair passes.

    The exact weight centres on a rounded mean. That can only raise its variances, and it moves the
    covariance of unit columns by at most twice the sum of their `drift`.
    """

    shape = (128, 512)

    def __init__(self, columns: Columns, signed: bool, min_overlap: int) -> None:
        super().__init__(columns, signed)
        n = columns.n_samples
        self.cost = 6 * n
        self.signed, self.absolute = signed, False
        self.min_overlap = min_overlap
        with np.errstate(divide="ignore"):
            self.drift = (n + 8) * 2.0**-53 * np.sqrt(n / columns.squares)

    def pack(self, nodes: Ids) -> Any:
        """Give each node a row of three planes (mask, value, square) and two scalars."""
        n = self.columns.n_samples
        units = super().pack(nodes)
        packed = np.empty((len(nodes), 3 * n + 2), self.dtype)
        _pack_planes(units, packed)
        packed[:, -2], packed[:, -1] = self.columns.centred[nodes], self.drift[nodes]
        return packed

    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        n = self.columns.n_samples
        sums = np.empty((6, *tile.shape), self.dtype)
        for out, (a, b) in zip(sums, ((0, 0), (1, 0), (2, 0), (0, 1), (0, 2), (1, 1)), strict=True):
            np.matmul(rows[:, a * n : a * n + n], columns[:, b * n : b * n + n].T, out=out)
        # The second number is far above anything that underflow can lose from a sum of squares.
        numbers = np.array([4 * self.slack, 1e-18, self.min_overlap, 0, np.inf], self.dtype)
        scalars = (np.ascontiguousarray(pack[:, -2:].T) for pack in (rows, columns))
        _masked_bounds(sums, *scalars, numbers, self.signed, tile)


class MatrixScreen(Screen):
    """Entries of a given matrix, without their mirrors, which lie far away in memory."""

    shape = (32, 8192)
    cost = 100
    absolute = False

    def __init__(self, matrix: Tile) -> None:
        self.matrix = matrix
        self.dtype = matrix.dtype.type
        self.ceiling = float(matrix.max())
        self.slack = 2 * ASYMMETRY * self.ceiling

    def pack(self, nodes: Ids) -> Any:
        return nodes

    def fill(self, rows: Any, columns: Any, tile: Tile) -> None:
        _gather(self.matrix, rows, columns, tile)


@jit
def _pack_units(columns: Columns, nodes: Ids, units: Tile) -> None:
    n = columns.n_samples
    expanded = np.empty(n)
    for k in range(len(nodes)):
        node = nodes[k]
        if columns.is_sparse:
            load_column(columns, node, expanded)
            x = expanded
        else:
            x = columns.values[node * n : node * n + n]
            ahead = nodes[min(k + 2, len(nodes) - 1)] * n
            for i in range(0, min(n, 128), 8):
                prefetch(columns.values, ahead + i)
        mean, scale = columns.mean[node], 1.0 / math.sqrt(columns.squares[node])
        for i in range(n):
            units[k, i] = (x[i] - mean) * scale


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
def _masked_bounds(
    sums: Tile, rows: Tile, columns: Tile, numbers: Tile, signed: bool, tile: Tile
) -> None:
    # Constants arrive in an array of the tile's type, so that nothing widens to float64.
    error, tiny, min_overlap, zero, infinity = numbers
    for i in range(tile.shape[0]):
        centred_a, drift_a = rows[0, i], rows[1, i]
        for j in range(tile.shape[1]):
            m, a, aa = sums[0, i, j], sums[1, i, j], sums[2, i, j]
            b, bb, ab = sums[3, i, j], sums[4, i, j], sums[5, i, j]
            centred_b, drift = columns[0, j], drift_a + columns[1, j]
            mean_a, mean_b = a / m, b / m
            covariance = ab - max(centred_a, centred_b) * mean_a * b
            variance_a = aa - centred_a * mean_a * a - error * aa - tiny
            variance_b = bb - centred_b * mean_b * b - error * bb - tiny
            top = covariance if signed else abs(covariance)
            top += error * np.sqrt(aa * bb) + drift + drift
            bound = top / np.sqrt(variance_a * variance_b)
            bound = bound if min(variance_a, variance_b) > tiny else infinity
            tile[i, j] = bound if m >= min_overlap else zero - infinity


@jit
def _gather(matrix: Tile, rows: Ids, columns: Ids, tile: Tile) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            tile[i, j] = matrix[rows[i], columns[j]]
