"""The screen that any processor can run: BLAS multiplies unit columns in float32.

Long columns are multiplied a chunk of rows at a time and the chunks are added in float64, so
neither the memory nor the rounding error grows with the number of samples.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpucore.backends.cpu.columns import first_stored, load_rows
from gpucore.backends.cpu.screen import Tile, TiledScreen, new_tile
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.prefetch import prefetch
from gpucore.runtime.threads import serial_blas, split, stream

CHUNK = 2048  # rows

# With few samples the tile should stay in the cache; with many, BLAS should repack less.
_SMALL_TILE, _LARGE_TILE, _FEW_SAMPLES = (256, 512), (512, 1024), 256
_TASK_WORK = 1 << 33  # multiply-adds; bounds the wait after Ctrl-C
_MATRIX_SIDE = 1024


def unit_rows(columns: Columns, nodes: Ids, top: int, bottom: int) -> Tile:
    """Return some rows of the nodes' columns, once those are centred and of length 1."""
    units = np.empty((len(nodes), bottom - top), np.float32)
    _pack_units(columns, nodes, top, np.empty(bottom - top), units)
    return units


class ProductScreen(TiledScreen):
    """Inner products of unit columns. Since Σ|a b| <= 1, each is within `slack` of r."""

    n_products = 1

    def __init__(self, columns: Columns, signed: bool) -> None:
        self.columns, self.absolute = columns, not signed
        n = columns.n_samples
        self.slack = (min(n, CHUNK) + 8) * 2.0**-23 + n * 2.0**-50
        side = math.isqrt(_TASK_WORK // (n * self.n_products))
        self.shape = (min(max(side, 256), 2048),) * 2

    def pack(self, nodes: Ids, top: int, bottom: int) -> Tile:
        """Return a row of factors for each node, from some samples."""
        return unit_rows(self.columns, nodes, top, bottom)

    def multiply(self, rows: Tile, columns: Tile) -> Tile:
        """Return the sums that two packs give."""
        return np.matmul(rows, columns.T, out=new_tile(len(rows), len(columns)))

    def bound(self, sums: Tile, rows: Ids, columns: Ids) -> Tile:
        """Turn the float32 sums over all samples into the screen's values."""
        return sums

    def sums(self, rows: Ids, columns: Ids, top: int, bottom: int) -> Tile:
        """Return the sums over a range of samples. If `rows is columns`, half of them will do."""
        total: Any = np.float64(0)
        for first in range(top, bottom, CHUNK):
            chunk = first, min(first + CHUNK, bottom)
            left = self.pack(rows, *chunk)
            total += self.multiply(left, left if rows is columns else self.pack(columns, *chunk))
        return total

    def tiles(self, rows: Ids, columns: Ids, skew: int) -> Iterator[tuple[int, int, Tile]]:
        n = self.columns.n_samples
        if n > CHUNK:
            yield 0, 0, self._finished(self.sums(rows, columns, 0, n), rows, columns)
            return
        height, width = _SMALL_TILE if n <= _FEW_SAMPLES else _LARGE_TILE
        packed_rows, packed_columns = self.pack(rows, 0, n), self.pack(columns, 0, n)
        for top in range(0, len(rows), height):
            for left in range(max(top + skew, 0), len(columns), width):
                a, b = slice(top, top + height), slice(left, left + width)
                sums = self.multiply(packed_rows[a], packed_columns[b])
                yield top, left, self.bound(sums, rows[a], columns[b])

    def matrix(self, n_threads: int) -> Tile:
        """Return an upper bound in [0, 1] on every weight. Threads share out the samples."""
        n, p = self.columns.n_samples, len(self.columns.mean)
        blocks = [np.arange(*part, dtype=np.int32) for part in _cut(p, _MATRIX_SIDE)]
        longest = _TASK_WORK // (len(blocks[0]) ** 2 * self.n_products)
        ranges = max(split(n, n_threads, CHUNK), _cut(n, longest), key=len)
        corners = [(a, b) for k, a in enumerate(blocks) for b in blocks[k:]]
        tasks = [(*corner, *samples) for corner in corners for samples in ranges]
        out = np.empty((p, p), np.float32)
        with serial_blas():
            parts = stream(lambda task: self.sums(*task), tasks, n_threads)
            for rows, columns in corners:
                total = sum((next(parts) for _ in ranges), np.float64(0))
                tile = self._finished(total, rows, columns)
                tile = (np.abs(tile, out=tile) if self.absolute else tile) + np.float32(self.slack)
                np.fmin(np.fmax(tile, 0, out=tile), 1, out=tile)  # NaN is no weight
                if rows is columns:
                    tile = np.where(np.tri(len(rows), dtype=np.bool_), tile.T, tile)
                a, b = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
                out[a, b], out[b, a] = tile, tile.T
            parts.close()
        return out

    def _finished(self, total: Any, rows: Ids, columns: Ids) -> Tile:
        sums = new_tile(total.size // len(columns), len(columns)).reshape(total.shape)
        sums[:] = total
        return self.bound(sums, rows, columns)


def _cut(size: int, longest: int) -> list[tuple[int, int]]:
    return [(start, min(start + longest, size)) for start in range(0, size, longest)]


@lean
def _pack_units(columns: Columns, nodes: Ids, top: int, x: Floats, units: Tile) -> None:
    for k in range(len(nodes)):
        node, ahead = np.int64(nodes[k]), columns.starts[nodes[min(k + 2, len(nodes) - 1)]] + top
        for i in range(0, min(len(x), 128), 8):
            prefetch(columns.values, ahead + i)
        load_rows(columns, node, top, first_stored(columns, node, top), x)
        mean, scale = columns.mean[node], 1.0 / math.sqrt(columns.squares[node])
        for i in range(len(x)):
            units[k, i] = (x[i] - mean) * scale
