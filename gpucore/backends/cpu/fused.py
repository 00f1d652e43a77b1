"""The fused screen: exact sums of 8-bit codes, compared with their bars as they are made.

Of each 64 bounds in a line, all are forgotten at once unless one reaches the row's lightest bar.
"""

from typing import Any

import numpy as np

from gpucore.backends.cpu.codes import encode
from gpucore.backends.cpu.routes import HEIGHT, Route, multiply, tag
from gpucore.backends.cpu.screen import Layout, Region, Screen, Tile, lowest_bar, new_tile
from gpucore.backends.cpu.simd import LANES, lowest_bit, passing
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.prefetch import prefetch

# Beyond these, what rounding loses, or what gaps may hide, nears the spread of r by chance.
MOST_SAMPLES, MOST_GAPS = 1 << 13, 0.2
LINES = 1 << 11  # that are gathered before they are sifted
SURVIVORS = 1 << 17  # after which a region is handed back

_PANEL_BYTES = 3 << 17  # of a region's columns, which stay in the second-level cache
_TASK_WORK = 1 << 32  # multiply-adds; bounds the wait after Ctrl-C
_HALF, _ONE, _MOST_LOST, _INFINITY = np.array([0.5, 1, 0.7, np.inf], np.float32)


class FusedScreen(Screen):
    """Upper bounds on the weights of columns whose `share` of gaps is small, or 0.

    Columns without gaps may be coded by their first `length` samples alone.
    """

    slack = 2.0**-15

    def __init__(
        self, columns: Columns, signed: bool, min_overlap: int, share: float, route: Route,
        n_threads: int, length: int | None = None,
    ) -> None:  # fmt: skip
        n, self._tag, self._unsigned = columns.n_samples, tag(route), not signed
        # Large groups make short products, but each gap then counts as its group's largest value.
        group = int(np.clip(0.22 / share, 1, 16)) if share else 0
        self._planes, totals = encode(columns, length or n, route.is_narrow, group, n_threads)
        size = 4 * sum(plane.records.shape[1] for plane in self._planes)
        width = min(max(_PANEL_BYTES // (size * LANES), 1), 64) * LANES
        self.shape = min(_TASK_WORK // (size * width), 1 << 14), width
        if group:
            self._limits = np.float32(n), np.float32(min_overlap)
            squared = (np.abs(totals) + 2.0**-23 * n**0.5) ** 2
            self._traits = np.array([n - columns.count, squared, columns.centred], np.float32)

    def run(self, layout: Layout, region: Region) -> tuple[list[Ids], int]:
        rows, start, stop = region
        padded = np.append(rows, rows[-1:].repeat(2 * HEIGHT))
        levels = np.full(len(padded), np.inf, np.float32)
        _lowest_levels(layout.maxima, layout.bar_weight, *region, self.slack, levels)
        firsts = np.maximum(padded + 1 - start, 0) // LANES * layout.is_triangle
        nodes = layout.nodes[start:stop]
        (values, panels), *others = ((each.records, each.panels(nodes)) for each in self._planes)
        gaps = None
        if others:
            across = self._traits.take(nodes.take(np.arange(len(panels) * LANES), mode="clip"), 1)
            gaps = *others[0], *others[1], self._traits, across, *self._limits

        size = LINES + HEIGHT * (len(panels) + 3)
        lines, places = new_tile(size, LANES), np.empty((2, size), np.int32)
        work = self._tag, self._unsigned, values, panels, gaps, layout.nodes[padded], firsts, levels
        found, done, count = [], 0, 0
        while done < len(rows) and count < SURVIVORS:
            done, n_lines = _scan(*work, done, len(rows), LINES, lines, places)
            row, panel = places[:, :n_lines]
            starts = panel * LANES + np.int32(start)
            found.append(self.sift(layout, rows[row], starts, stop, lines[:n_lines]))
            count += found[-1].shape[1]
        return found, done


@lean
def _lowest_levels(
    maxima: Ids, bar_weight: Floats, rows: Ids, start: int, stop: int, slack: float, levels: Tile
) -> None:
    for k in range(len(rows)):
        levels[k] = bar_weight[lowest_bar(maxima, np.int64(rows[k]), start, stop)] - slack


@lean
def _scan(
    route: Any, absolute: bool, values: Ids, panels: Ids, gaps: Any, nodes: Ids, firsts: Ids,
    levels: Tile, top: int, bottom: int, enough: int, lines: Tile, places: Ids,
) -> tuple[int, int]:  # fmt: skip
    """Keep the lines that reach their row's level, each with its row and panel, until `enough`.

    Returns the next row, and the number of lines. Row k starts at panel `firsts[k]`.
    """
    count = 0
    while top < bottom and count < enough:
        for k in range(top + HEIGHT, top + 2 * HEIGHT):
            for word in range(0, min(values.shape[1], 64) + 15, 16):
                prefetch(values, nodes[k] * values.shape[1] + word)
        for panel in range(firsts[top], len(panels)):
            block = count
            mask = multiply(
                route, values, nodes, top, panels, panel, absolute, levels, lines, block
            )
            if gaps is not None:
                mask = _widen(route, gaps, nodes, top, panel, levels, lines, block)
            while mask:
                k = lowest_bit(mask)
                mask &= mask - 1
                if top + k < bottom:
                    if block + k > count:
                        for j in range(LANES):
                            lines[count, j] = lines[block + k, j]
                    places[0, count], places[1, count] = top + k, panel
                    count += 1
        top += HEIGHT
    return min(top, bottom), count


@lean
def _widen(
    route: Any, gaps: Any, nodes: Ids, top: int, panel: int, levels: Tile, lines: Tile, block: int
) -> int:
    """Turn six lines of bounds on Σab into bounds on r, and return which reach their level."""
    peaks, peak_panels, counts, count_panels, traits, across, n, min_overlap = gaps
    multiply(route, peaks, nodes, top, count_panels, panel, False, levels, lines, block + HEIGHT)
    multiply(
        route, counts, nodes, top, peak_panels, panel, False, levels, lines, block + 2 * HEIGHT
    )
    mask, left = 0, panel * LANES
    for k in range(HEIGHT):
        node, line = nodes[top + k], lines[block + k]
        losses_a, losses_b = lines[block + HEIGHT + k], lines[block + 2 * HEIGHT + k]
        gaps_a, total_a, centred_a = traits[0, node], traits[1, node], traits[2, node]
        for j in range(LANES):
            column = np.uint64(left + j)
            gaps_b, total_b, centred_b = across[0, column], across[1, column], across[2, column]
            per_row = _ONE / max(n - gaps_a - gaps_b, min_overlap)
            shift_a = (gaps_b + _ONE) * (losses_a[j] + total_a) * per_row
            shift_b = (gaps_a + _ONE) * (losses_b[j] + total_b) * per_row
            covariance = line[j] + _HALF * max(centred_a, centred_b) * (shift_a + shift_b)
            lost = losses_a[j] + losses_b[j] + centred_a * shift_a + centred_b * shift_b
            bound = covariance * (_ONE + lost * (_HALF + lost))
            line[j] = bound if lost <= _MOST_LOST else _INFINITY
        mask |= (passing(line, 0, levels[top + k], False) != 0) << k
    return mask
