"""Visit a sweep's pairs tile by tile, and rescore the few that the screen lets through."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpucore.backends.cpu.screen import Screen, Tile
from gpucore.backends.cpu.simd import LANES, lowest_bit, passing
from gpucore.backends.interface import Sweep
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.progress import Advance
from gpucore.runtime.threads import serial_blas, stream
from gpucore.types import Edges

Task = tuple[int, int, int, int]  # a range of the rows, and one of the column positions

_TASK_PAIRS = 1 << 22  # bounds what one task can return
_TASK_COST = 1 << 32  # multiply-adds; bounds the wait after Ctrl-C
_SERIAL_PAIRS = 1 << 16  # below this, starting threads costs more than it saves
_PANEL = 1 << 17  # values that stay in the cache
_COARSE = 128  # gaps under one entry of the table of maxima


class Sweeper:
    """One sweep on the CPU. `weigh(u, v)` returns exact weights."""

    def __init__(self, sweep: Sweep, screen: Screen, weigh: Callable[[Ids, Ids], Floats]) -> None:
        self.sweep, self.screen, self.weigh = sweep, screen, weigh
        lowered = (sweep.bars.weight - screen.slack).astype(screen.dtype)
        self.levels = np.nextafter(lowered, screen.dtype(-np.inf))
        self.coarse = np.maximum.reduceat(sweep.gaps, np.arange(0, len(sweep.gaps), _COARSE))
        self.rows = np.arange(sweep.stop, dtype=np.int32) if sweep.rows is None else sweep.rows
        self.packed: Tile | None = None
        self._workspaces = threading.local()

    def run(self, n_threads: int, advance: Advance) -> Iterator[Edges]:
        """Yield the edges that beat their bars."""
        sweep, (height, width) = self.sweep, self.screen.shape
        n_rows, n_columns = len(self.rows), sweep.stop - sweep.start
        if n_rows * n_columns < _SERIAL_PAIRS:
            n_threads = 1
        n_pairs = min(_TASK_PAIRS, _TASK_COST // self.screen.cost)
        if n_rows < height:  # few rows: widen the tile to keep its area
            width = min(width * (height // max(n_rows, 1)), max(width, _PANEL // self.screen.cost))
        width = min(width, max(128, min(n_columns // (2 * n_threads), n_pairs // 128)))
        if n_columns > 2 * width:  # every strip needs these rows
            self.packed = self.screen.pack_all(sweep.nodes[self.rows], n_threads)
        tasks = self._tasks(width, max(128, n_pairs // width))
        with serial_blas():
            for batches, n_visited in stream(self._visit, tasks, n_threads):
                yield from batches
                advance(n_visited)

    def _tasks(self, width: int, height: int) -> Iterator[Task]:
        sweep = self.sweep
        for start in reversed(range(sweep.start, sweep.stop, width)):  # the longest strips first
            stop = min(start + width, sweep.stop)
            n_rows = stop - 1 if sweep.rows is None else len(self.rows)
            for top in range(0, n_rows, height):
                yield top, min(top + height, n_rows), start, stop

    def _workspace(self, area: int) -> tuple[Tile, Ids]:
        """Return this thread's tile, and room for the u, v and bar of the pairs that pass."""
        own = self._workspaces
        if getattr(own, "area", 0) < area:
            own.area = area
            own.arrays = (
                np.empty(area + LANES, self.screen.dtype),
                np.empty((2 * area, 3), np.int32),
            )
        return own.arrays

    def _visit(self, task: Task) -> tuple[list[Edges], int]:
        first_row, last_row, start, stop = task
        sweep, screen = self.sweep, self.screen
        is_triangle = sweep.rows is None
        height = min(screen.shape[0], last_row - first_row)
        area = height * (stop - start)
        memory, found = self._workspace(area)
        is_packed = is_triangle and self.packed is not None
        panel = self._row_pack(start, stop) if is_packed else screen.pack(sweep.nodes[start:stop])
        batches, count, n_pairs = [], 0, 0
        for top in range(first_row, last_row, height):
            bottom = min(top + height, last_row)
            rows, first = self.rows[top:bottom], max(start, top + 1) if is_triangle else start
            tile = memory[: len(rows) * (stop - first)].reshape(len(rows), -1)
            screen.fill(self._row_pack(top, bottom), panel[first - start :], tile)
            reach = _reach(sweep.gaps, self.coarse, rows, first, stop)
            count = _scan(
                memory, rows, reach, first, stop, sweep.nodes, sweep.gaps, self.levels,
                sweep.bars, screen.ceiling, is_triangle, screen.absolute, found, count,
            )  # fmt: skip
            n_pairs += tile.size
            if count > area or (count and bottom == last_row):
                batches.append(self._rescore(*found[:count].T.copy()))
                count = 0
        return batches, n_pairs

    def _row_pack(self, top: int, bottom: int) -> Any:
        if self.packed is not None:
            return self.packed[top:bottom]
        return self.screen.pack(self.sweep.nodes[self.rows[top:bottom]])

    def _rescore(self, u: Ids, v: Ids, bar: Ids) -> Edges:
        weight = self.weigh(u, v)
        count = _keep_winners(u, v, weight, bar, *self.sweep.bars)
        return Edges(u[:count].copy(), v[:count].copy(), weight[:count].copy())


@jit
def _range_max(gaps: Ids, coarse: Ids, start: Any, stop: Any) -> int:
    """Return max(gaps[start:stop]), or 0 if that is empty."""
    highest = 0
    while start < stop:
        if start % _COARSE == 0 and start + _COARSE <= stop:
            highest = max(highest, coarse[start // _COARSE])
            start += _COARSE
        else:
            highest = max(highest, gaps[start])
            start += 1
    return highest


@jit
def _reach(gaps: Ids, coarse: Ids, rows: Ids, start: int, stop: int) -> Ids:
    """Return the highest gap between each row outside [start, stop) and the nearer end of it."""
    reach = np.empty(len(rows), np.int32)
    highest, done = 0, start
    for k in range(len(rows) - 1, -1, -1):
        if rows[k] < start:
            highest = max(highest, _range_max(gaps, coarse, np.int64(rows[k]), done))
            reach[k], done = highest, rows[k]
    highest, done = 0, stop - 1
    for k in range(len(rows)):
        if rows[k] >= stop:
            highest = max(highest, _range_max(gaps, coarse, done, np.int64(rows[k])))
            reach[k], done = highest, rows[k]
    return reach


@jit
def _spread(gaps: Ids, levels: Tile, origin: int, back: bool, bars: Ids, out: Tile) -> None:
    """Write the bar, and its level, between one column and those after it or `back` of it."""
    bars[origin], out[origin] = 0, levels[0]
    highest, level = 0, levels[0]
    step = -1 if back else 1
    for j in range(origin + step, -1 if back else len(gaps) + 1, step):
        gap = gaps[np.uint64(j if back else j - 1)]
        if gap > highest:
            highest, level = gap, levels[gap]
        bars[np.uint64(j)], out[np.uint64(j)] = highest, level


@jit
def _wins_tie(u: int, v: int, other_u: int, other_v: int) -> bool:
    return u < other_u or (u == other_u and v < other_v)


@jit
def _scan(
    tile: Tile, rows: Ids, reach: Ids, start: int, stop: int, nodes: Ids, gaps: Ids, levels: Tile,
    bar_edges: Edges, ceiling: float, is_triangle: bool, absolute: bool,
    found: Ids, count: int,
) -> int:  # fmt: skip
    """Append the tile's pairs that may beat their bar to `found`, and return the new count.

    A pair's bar is the higher of its row's reach and of the highest gap between its column and the
    side that the row lies on, so one vector compare tests 64 pairs.
    """
    bar_u, bar_v, bar_weight = bar_edges
    width = stop - start
    inner = gaps[start : stop - 1]
    bars = np.empty(width + LANES, np.int32)
    column_levels = np.empty(width + LANES, tile.dtype)
    origin = -1
    for k in range(len(rows)):
        row, own = rows[k], rows[k] - start
        inside = 0 <= own < width
        nearest = min(max(own, 0), width - 1)
        if nearest != origin:
            origin = nearest
            for back in range(1 if is_triangle else 2):
                _spread(inner, levels, origin, back == 1, bars, column_levels)
        row_bar = 0 if inside else reach[k]
        cap = levels[row_bar]
        for first in range(own + 1 if inside and is_triangle else 0, width, LANES):
            mask = passing(tile, k * width + first, column_levels, first, cap, absolute)
            while mask:
                j = first + lowest_bit(mask)
                mask &= mask - 1
                if j >= width or j == own:
                    continue
                bar = max(row_bar, bars[j])
                u, v = min(nodes[row], nodes[start + j]), max(nodes[row], nodes[start + j])
                # Nothing outweighs the ceiling, so copies need no rescoring to lose a tie.
                if bar_weight[bar] >= ceiling and not _wins_tie(u, v, bar_u[bar], bar_v[bar]):
                    continue
                found[count, 0], found[count, 1], found[count, 2] = u, v, bar
                count += 1
    return count


@jit
def _keep_winners(
    u: Ids, v: Ids, weight: Floats, bars: Ids, bar_u: Ids, bar_v: Ids, bar_weight: Floats
) -> int:
    """Move the edges that come before their bar to the front, and return their count."""
    count = 0
    for k in range(len(u)):
        bar = bars[k]
        wins = weight[k] > bar_weight[bar]
        if weight[k] == bar_weight[bar]:
            wins = _wins_tie(u[k], v[k], bar_u[bar], bar_v[bar])
        u[count], v[count], weight[count] = u[k], v[k], weight[k]
        count += wins
    return count
