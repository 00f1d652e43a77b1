"""What a screen is: it takes a region of a sweep, and lists the pairs that may beat their bar.

Only these survivors need the exact arithmetic. `docs/internals/screens.md` proves the bounds.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucore.backends.cpu.simd import LANES, highest_bit, lowest_bit, passing
from gpucore.backends.interface import Sweep
from gpucore.data.inputs.square import ASYMMETRY
from gpucore.runtime.dtypes import Floats, Ids, Index
from gpucore.runtime.jit import lean

Tile = NDArray[np.floating[Any]]


class Layout(NamedTuple):
    """A sweep as compiled code reads it."""

    nodes: Ids
    maxima: Ids  # row k holds the highest of each 2^k gaps in a row
    bar_u: Ids
    bar_v: Ids
    bar_weight: Floats
    is_triangle: bool

    @classmethod
    def of(cls, sweep: Sweep) -> "Layout":
        """Tabulate the gaps, so that two reads give the bar of any pair."""
        size = len(sweep.gaps)
        maxima = np.empty((size.bit_length(), size), np.int32)
        maxima[:1] = sweep.gaps
        for k in range(1, len(maxima)):
            half, count = 1 << (k - 1), size - (1 << k) + 1
            np.maximum(maxima[k - 1, :count], maxima[k - 1, half:][:count], out=maxima[k, :count])
        return cls(sweep.nodes, maxima, *sweep.bars, sweep.rows is None)


class Region(NamedTuple):
    """The pairs between some ascending positions of a sweep, and those from start to stop."""

    rows: Ids
    start: int
    stop: int


class Screen(ABC):
    """Bounds weights from above: weight <= value + `slack`, the sign dropped if `absolute`."""

    slack: float
    absolute = False
    ceiling = 1.0  # no weight is higher
    shape: tuple[int, int]  # of the largest region

    @abstractmethod
    def run(self, layout: Layout, region: Region) -> tuple[list[Ids], int]:
        """Return the survivors of a region's first rows, and how many rows those were.

        Survivors come in arrays of three rows: u, v and the bar. Their number is bounded.
        """

    def sift(self, layout: Layout, rows: Ids, starts: Ids, stop: int, tile: Tile) -> Ids:
        """List the survivors among values. Line k pairs `rows[k]` with `starts[k]` and on."""
        found = np.empty((3, tile.size), np.int32)
        limits = self.slack, self.ceiling, self.absolute
        return found[:, : _sift(layout, rows, starts, stop, tile, *limits, found)].copy()


class TiledScreen(Screen):
    """A screen that writes all its values out, a tile at a time."""

    @abstractmethod
    def tiles(self, rows: Ids, columns: Ids, skew: int) -> Iterator[tuple[int, int, Tile]]:
        """Yield the top, left and values of tiles from `new_tile` that cover two lists of nodes.

        Row i may leave out the columns before i + `skew`. A tile may overwrite the last.
        """

    def run(self, layout: Layout, region: Region) -> tuple[list[Ids], int]:
        rows, start, stop = region
        skew = int(rows[0]) + 1 - start if layout.is_triangle else -len(rows)
        found = []
        for top, left, tile in self.tiles(layout.nodes[rows], layout.nodes[start:stop], skew):
            starts = np.full(len(tile), start + left, np.int32)
            found.append(self.sift(layout, rows[top : top + len(tile)], starts, stop, tile))
        return found, len(rows)


def new_tile(height: int, width: int, dtype: Any = np.float32) -> Tile:
    """Allocate a tile that may be read a vector beyond its end."""
    return np.empty(height * width + LANES, dtype)[: height * width].reshape(height, width)


class MatrixScreen(TiledScreen):
    """Entries of a given matrix, without their mirrors, which lie far away in memory."""

    shape = (128, 8192)
    _HEIGHT = 32

    def __init__(self, matrix: Tile, ceiling: float) -> None:
        self.matrix, self.ceiling = matrix, ceiling
        self.slack = 2 * ASYMMETRY * ceiling

    def tiles(self, rows: Ids, columns: Ids, skew: int) -> Iterator[tuple[int, int, Tile]]:
        for top in range(0, len(rows), self._HEIGHT):
            part, left = rows[top : top + self._HEIGHT], max(top + skew, 0)
            tile = new_tile(len(part), len(columns) - left, self.matrix.dtype)
            _gather(self.matrix, part, columns[left:], tile)
            yield top, left, tile


@lean
def _gather(matrix: Tile, rows: Ids, columns: Ids, tile: Tile) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            tile[i, j] = matrix[np.uint32(rows[i]), np.uint32(columns[j])]


@lean
def lowest_bar(maxima: Ids, row: Index, start: Index, stop: Index) -> int:
    """Return the lightest of the bars between one position and those from start to stop."""
    low, high = min(row, start), max(row, stop - 1)
    if low == high:
        return 0
    k = highest_bit(high - low)
    ends = np.uint64(low), np.uint64(high - (1 << k))
    return max(maxima[np.uint64(k), ends[0]], maxima[np.uint64(k), ends[1]])


@lean
def _sift(
    layout: Layout, rows: Ids, starts: Ids, stop: int, tile: Tile, slack: float, ceiling: float,
    absolute: bool, found: Ids,
) -> int:  # fmt: skip
    """Test 64 values at once against the lightest of their bars, then each against its own."""
    nodes, maxima, bar_u, bar_v, bar_weight, is_triangle = layout
    count, width = 0, tile.shape[1]
    for k in range(len(rows)):
        row, start = np.int64(rows[k]), np.int64(starts[k])
        begin, end = max(start, row + 1) if is_triangle else start, min(start + width, stop)
        level = bar_weight[lowest_bar(maxima, row, begin, end)] - slack if begin < end else 0.0
        for first in range(begin, end, LANES):
            place, last = k * width + first - start, min(first + LANES, end)
            if not passing(tile, place, level, absolute):
                continue
            own_level = bar_weight[lowest_bar(maxima, row, first, last)] - slack
            mask = passing(tile, place, own_level, absolute)
            while mask:
                j = first + lowest_bit(mask)
                mask &= mask - 1
                if j >= last or j == row:
                    continue
                bar = np.uint32(lowest_bar(maxima, row, j, j + 1))
                value = tile[k, np.uint64(j - start)]
                if (abs(value) if absolute else value) + slack < bar_weight[bar]:
                    continue
                u, v = min(nodes[row], nodes[j]), max(nodes[row], nodes[j])
                # Nothing outweighs the ceiling or itself, so copies lose their ties unweighed.
                is_tie = bar_weight[bar] >= ceiling or (u == bar_u[bar] and v == bar_v[bar])
                if is_tie and not wins_tie(u, v, bar_u[bar], bar_v[bar]):
                    continue
                found[0, count], found[1, count], found[2, count] = u, v, bar
                count += 1
    return count


@lean
def wins_tie(u: int, v: int, other_u: int, other_v: int) -> bool:
    """Tell whether an edge comes before another of the same weight."""
    return u < other_u or (u == other_u and v < other_v)
