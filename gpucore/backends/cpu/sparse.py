"""The screen of sparse columns, whose work grows with the values stored and not with the samples.

Each stored value of a row's column is multiplied by 64 columns at once, which are expanded a chunk
of rows at a time. Centring, and any covariates, are a correction of low rank.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpucore.backends.cpu import simd
from gpucore.backends.cpu.columns import first_stored
from gpucore.backends.cpu.products import ProductScreen
from gpucore.backends.cpu.screen import Tile
from gpucore.backends.cpu.simd import F32, I64, LANES, defined_sum
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import lean
from gpucore.runtime.memory import aligned_zeros
from gpucore.runtime.prefetch import prefetch

CHUNK = 1024  # rows, whose panel stays in the second-level cache

_SPAN = 64 * CHUNK  # rows that are added in float32


class SparseScreen(ProductScreen):
    """Products of columns without gaps, measured from their fill so that it counts as 0."""

    def __init__(self, columns: Columns, signed: bool) -> None:
        super().__init__(columns, signed)
        n, p = columns.n_samples, len(columns.mean)
        self.shape, self.absolute, self._signed = (1024, 1024), False, signed
        totals = np.empty(p)
        _stored_totals(columns, totals)
        self._scale = 1 / np.sqrt(np.where(columns.squares > 0, columns.squares, np.inf))
        removed = np.column_stack([totals / math.sqrt(n), columns.trend.reshape(p, columns.rank)])
        kept = removed[:, :1] - math.sqrt(n) * (columns.mean - columns.fill)[:, None]
        self._left = (np.hstack([kept, removed]) * self._scale[:, None]).astype(np.float32)
        self._signs = np.array([1] + [-1] * removed.shape[1], np.float32)
        error = (min(n, CHUNK) + 4 * columns.rank + 96) * 2.0**-24 + n * 2.0**-50
        self._errors = np.float32(error) * (1 + np.square(self._left[:, 1:]).sum(axis=1))
        self.slack = 2.0**-20

    def sums(self, rows: Ids, columns: Ids, top: int, bottom: int) -> Tile:
        width = -(-len(columns) // LANES) * LANES
        panel = aligned_zeros((CHUNK * LANES,), np.float32)
        size = min(CHUNK * len(rows), (self.columns.stops[rows] - self.columns.starts[rows]).sum())
        packed = np.empty(size, np.int32), np.empty(size, np.float32), np.zeros(len(rows) + 1, int)
        total: Any = None
        for first in range(top, bottom, _SPAN):
            tile = np.zeros((len(rows), width), np.float32)
            cursors = np.empty(len(rows), np.int64), np.empty(len(columns), np.int64)
            work = rows, columns, rows is columns, first, min(first + _SPAN, bottom)
            _multiply(self.columns, self._scale, *work, *cursors, *packed, panel, tile)
            total = tile if total is None else np.add(total, tile, dtype=np.float64)
        return total[:, : len(columns)]

    def bound(self, sums: Tile, rows: Ids, columns: Ids) -> Tile:
        sums += self._left[rows] @ (self._left[columns] * self._signs).T
        if not self._signed:
            np.abs(sums, out=sums)
        sums += self._errors[rows, None]
        sums += self._errors[columns]
        return sums

    def tiles(self, rows: Ids, columns: Ids, skew: int) -> Iterator[tuple[int, int, Tile]]:
        sums = self.sums(rows, columns, 0, self.columns.n_samples)
        yield 0, 0, self._finished(sums, rows, columns)


@lean
def _stored_totals(columns: Columns, totals: Floats) -> None:
    for j in range(len(totals)):
        size = columns.stops[j] - columns.starts[j]
        totals[j] = defined_sum(columns.values, columns.starts[j], size) - size * columns.fill[j]


@simd.intrinsic
def _add_row(
    typing: Any, places: Any, values: Any, start: Any, stop: Any, panel: Any, tile: Any, k: Any
) -> Any:
    """Add values[i] * panel[places[i]:][:64], over i from start to stop, to tile[k:k + 64]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def at(position: int, index: Any) -> Any:
            return simd.address(context, builder, signature.args[position], args[position], index)

        floats = ir.VectorType(F32, LANES)
        total = cgutils.alloca_once_value(builder, floats(None))
        with cgutils.for_range_slice(builder, args[2], args[3], I64(1)) as (i, _):
            line = simd.load(builder, at(4, builder.load(at(0, i))), floats)
            value = simd.splat(builder, builder.load(at(1, i)), LANES)
            builder.store(simd.multiply_add(builder, value, line, builder.load(total)), total)
        out = at(5, args[6])
        simd.store(builder, builder.fadd(simd.load(builder, out, floats), builder.load(total)), out)
        return context.get_dummy_value()

    return types.void(places, values, types.int64, types.int64, panel, tile, types.int64), emit


@lean
def _multiply(
    data: Columns, scale: Floats, rows: Ids, columns: Ids, is_triangle: bool, top: int, bottom: int,
    row_cursors: Offsets, column_cursors: Offsets, places: Ids, values: Tile, bounds: Offsets,
    panel: Tile, tile: Tile,
) -> None:  # fmt: skip
    """Add the products over samples top to bottom to `tile`. The other arrays are room to work."""
    for nodes, cursors in ((rows, row_cursors), (columns, column_cursors)):
        for k in range(len(nodes)):
            cursors[k] = first_stored(data, np.int64(nodes[k]), top)
    for first in range(top, bottom, CHUNK):
        last, count = min(first + CHUNK, bottom), np.uint64(0)
        for k in range(len(rows)):
            node, i = rows[k], np.uint64(row_cursors[k])
            stop, fill, factor = np.uint64(data.stops[node]), data.fill[node], scale[node]
            _fetch(data, row_cursors[min(k + 2, len(rows) - 1)])
            while i < stop and data.rows[i] < last:
                places[count] = (data.rows[i] - first) * LANES
                values[count] = (data.values[i] - fill) * factor
                i, count = i + np.uint64(1), count + np.uint64(1)
            row_cursors[k], bounds[k + 1] = i, count
        for left in range(0, len(columns), LANES):
            for place in range((last - first) * LANES):
                panel[place] = 0.0
            for k in range(left, min(left + LANES, len(columns))):
                node, i = columns[k], np.uint64(column_cursors[k])
                stop, fill, factor = np.uint64(data.stops[node]), data.fill[node], scale[node]
                _fetch(data, column_cursors[min(k + 2, len(columns) - 1)])
                while i < stop and data.rows[i] < last:
                    place = (data.rows[i] - first) * LANES + k - left
                    panel[np.uint64(place)] = (data.values[i] - fill) * factor
                    i += np.uint64(1)
                column_cursors[k] = i
            for k in range(min(len(rows), left + LANES) if is_triangle else len(rows)):
                corner = k * tile.shape[1] + left
                for line in range(0, LANES, 16):
                    prefetch(tile, corner + tile.shape[1] + line)
                _add_row(places, values, bounds[k], bounds[k + 1], panel, tile, corner)


@lean
def _fetch(data: Columns, cursor: int) -> None:
    for i in range(cursor, cursor + 64, 8):
        prefetch(data.rows, i)
        prefetch(data.values, i)
