"""Screens that use matrix products, or read a given matrix.

`docs/internals/screens.md` derives the bounds.
"""

from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.region import Region, ResidentSweep, Screen, Survivors
from gpucore.backends.interface import Columns

STEP = 16  # as in units.cuh
# Beyond this, the error of float32 sums nears the spread of null correlations.
FLOAT32_SAMPLES = 1 << 13

# Multiply-adds, or reads, in one region: a fraction of a second on a small GPU.
_REGION_COST = {"float32": 1 << 37, "float64": 1 << 34}
_REGION_READS = 1 << 28
# The planes, as in screen.cu, of a row and of a column that make each product.
_VALUE, _MASK, _SQUARE = range(3)
_MASKED_PRODUCTS = (
    (_VALUE, _VALUE),
    (_MASK, _MASK),
    (_VALUE, _MASK),
    (_SQUARE, _MASK),
    (_MASK, _VALUE),
    (_MASK, _SQUARE),
)


def float32_slack(n_samples: int, factor_error: float) -> float:
    """Bound the error, relative to Σ|a b|, of a float32 inner product of inexact factors."""
    return 2 * factor_error + (n_samples + 32) * 2.0**-22


class _Bounds(NamedTuple):
    slack: float
    min_overlap: int
    is_signed: bool
    has_gaps: bool


class ProductScreen(Screen):
    """One product of unit columns or, with gaps, six that give each pair a bound of its own."""

    def __init__(
        self, device: Device, columns: Columns, signed: bool, min_overlap: int, has_gaps: bool
    ) -> None:
        self._device, self._columns = device, columns
        n = columns.n_samples
        self._dtype = np.dtype(np.float32 if n <= FLOAT32_SAMPLES else np.float64)
        # TF32 can be switched on from outside, so float32 factors always count as cut to 11 bits.
        slack = float32_slack(n, 2.0**-10) if n <= FLOAT32_SAMPLES else (n + 32) * 2.0**-51
        self._bounds = _Bounds(slack, min_overlap, signed, has_gaps)
        self._products = _MASKED_PRODUCTS if has_gaps else _MASKED_PRODUCTS[:1]
        self._n_planes = 3 if has_gaps else 1
        self.node_bytes = (self._n_planes * n + 2) * self._dtype.itemsize

    def side(self, n_bytes: int) -> int:
        affordable = _REGION_COST[self._dtype.name] // self._columns.n_samples
        return isqrt(min(n_bytes // self._dtype.itemsize, affordable) // len(self._products))

    def pack(self, nodes: Any, is_rows: bool) -> tuple[Any, Any]:
        """Return the nodes' planes, and the two numbers that each has if there are gaps."""
        size, n = len(nodes), self._columns.n_samples
        n_values = self._n_planes * size * n
        packed = self._device.xp.empty(n_values + 2 * size, self._dtype)
        self._device.launch(
            f"screen.pack_{self._dtype.name}",
            size * -(-n // STEP),
            *(self._columns, nodes, size, self._bounds.has_gaps, packed),
        )
        return packed[:n_values].reshape(self._n_planes, size, n), packed[n_values:]

    def run(self, sweep: ResidentSweep, region: Region, survivors: Survivors) -> None:
        xp, height, width = self._device.xp, region.height, region.width
        ((rows, row_numbers), top), ((columns, column_numbers), left) = region.packs
        tiles = xp.empty((len(self._products), height, width), self._dtype)
        for tile, (a, b) in zip(tiles, self._products, strict=True):
            xp.matmul(rows[a, top : top + height], columns[b, left : left + width].T, out=tile)
        numbers = row_numbers[2 * top :], column_numbers[2 * left :]
        self._device.launch(
            f"screen.filter_{self._dtype.name}",
            region.filter_threads,
            *(sweep, region, survivors, self._bounds, tiles, *numbers),
        )


class MatrixScreen(Screen):
    """A kernel that reads exact weights off a matrix. Its packs are the nodes themselves."""

    node_bytes = 4

    def __init__(self, device: Device, kernel: str, *arguments: Any) -> None:
        self._device, self._kernel, self._arguments = device, kernel, arguments

    def side(self, n_bytes: int) -> int:
        return isqrt(_REGION_READS)

    def pack(self, nodes: Any, is_rows: bool) -> Any:
        return nodes

    def run(self, sweep: ResidentSweep, region: Region, survivors: Survivors) -> None:
        self._device.launch(
            self._kernel,
            region.filter_threads,
            *(sweep, region, survivors, *self._arguments),
            *(nodes[first:] for nodes, first in region.packs),
        )
