"""Screens that use matrix products, or read a given matrix.

`docs/internals/screens.md` derives the bounds.
"""

from functools import cached_property
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import BLOCK, Device
from gpucore.backends.cuda.region import Region, ResidentSweep, Screen, Survivors
from gpucore.backends.interface import Columns

STEP = 16  # as in units.cuh
_TILE, _RUN = 64, 1024  # as in screen.cu
_MOST_RUNS = 1 << 15  # in one launch, whose grid is at most 65,535 high
# Beyond this, the error of float32 sums nears the spread of null correlations.
FLOAT32_SAMPLES = 1 << 13

# Multiply-adds, or reads, in one region: a fraction of a second on a small GPU.
_REGION_COST = 1 << 37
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
        self._bounds = _Bounds(self._slack(columns.n_samples), min_overlap, signed, has_gaps)
        self._products = _MASKED_PRODUCTS if has_gaps else _MASKED_PRODUCTS[:1]
        self._n_planes = 3 if has_gaps else 1

    @staticmethod
    def _slack(n_samples: int) -> float:
        # TF32 can be switched on from outside, so the factors always count as cut to 11 bits.
        return float32_slack(n_samples, 2.0**-10)

    @property
    def node_bytes(self) -> int:  # type: ignore[override]
        return 4 * self._n_planes * self._columns.n_samples

    def side(self, n_bytes: int) -> int:
        affordable = _REGION_COST // self._columns.n_samples
        return isqrt(min(n_bytes // 4, affordable) // len(self._products))

    def pack(self, nodes: Any, is_rows: bool) -> Any:
        return self._planes(nodes, 0, self._columns.n_samples)

    def run(self, sweep: ResidentSweep, region: Region, survivors: Survivors) -> None:
        xp, height, width = self._device.xp, region.height, region.width
        (rows, top), (columns, left) = region.packs
        tiles = xp.empty((len(self._products), height, width), np.float32)
        for tile, (a, b) in zip(tiles, self._products, strict=True):
            xp.matmul(rows[a, top : top + height], columns[b, left : left + width].T, out=tile)
        self._filter("screen.filter_float32", sweep, region, survivors, tiles)

    def _planes(self, nodes: Any, top: int, length: int) -> Any:
        """Pack `length` samples of some nodes. Unless they are the last, `STEP` divides that."""
        packed = self._device.xp.empty((self._n_planes, len(nodes), length), np.float32)
        arguments = self._columns, nodes, len(nodes), top, length, self._bounds.has_gaps, packed
        self._device.launch("screen.pack_units", len(nodes) * -(-length // STEP), *arguments)
        return packed

    def _filter(
        self, kernel: str, sweep: ResidentSweep, region: Region, survivors: Survivors, *sums: Any
    ) -> None:
        arguments = sweep, region, survivors, self._columns, self._bounds, *sums
        self._device.launch(kernel, region.filter_threads, *arguments)


class LongScreen(ProductScreen):
    """The same products for long columns, which are packed a stretch of samples at a time.

    If the sums of all pairs fit, they are taken once and serve every sweep.
    """

    node_bytes = 4  # its packs are the nodes themselves

    @staticmethod
    def _slack(n_samples: int) -> float:
        # A fused multiply-add rounds to nearest, so this is twice what a run's sum can lose.
        return (_RUN + 8) * 2.0**-23 + n_samples * 2.0**-50

    def side(self, n_bytes: int) -> int:
        return isqrt(n_bytes // (8 * len(self._products)))

    def pack(self, nodes: Any, is_rows: bool) -> Any:
        return nodes

    def run(self, sweep: ResidentSweep, region: Region, survivors: Survivors) -> None:
        if (whole := self._all_sums) is not None:
            self._filter("screen.filter_triangles", sweep, region, survivors, whole, whole.shape[1])
            return
        (rows, top), (columns, left) = region.packs
        sums = self._sums(rows[top : top + region.height], columns[left : left + region.width])
        self._filter("screen.filter_float64", sweep, region, survivors, sums)

    @cached_property
    def _all_sums(self) -> Any:
        n_nodes = len(self._columns.mean)
        if n_nodes > self.side(self._device.scratch_bytes()):
            return None
        nodes = self._device.xp.arange(n_nodes, dtype=np.int32)
        return self._sums(nodes, nodes)

    def _sums(self, rows: Any, columns: Any) -> Any:
        """Return the products between two lists of nodes; of one list, the upper triangles."""
        device, height, width = self._device, len(rows), len(columns)
        sums = device.xp.zeros((len(self._products), height, width), np.float64)
        fitting = device.scratch_bytes() // (8 * self._n_planes * (height + width))
        n_runs = min(min(fitting, _REGION_COST // sums.size) // _RUN, _MOST_RUNS)
        n_tiles = -(-height // _TILE) * -(-width // _TILE)
        for top, length in device.steps(self._columns.n_samples, max(n_runs, 1) * _RUN):
            left = self._planes(rows, top, length)
            right = left if rows is columns else self._planes(columns, top, length)
            grid = n_tiles, -(-length // _RUN)
            for total, (a, b) in zip(sums, self._products, strict=True):
                arguments = left[a], height, right[b], width, length, rows is columns, total
                device.launch_blocks("screen.add_long_products", grid, BLOCK, *arguments)
        return sums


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
