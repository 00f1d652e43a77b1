"""Round unit columns to 8-bit codes, and keep a bound on what each column lost."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cpu.gaps import drifts
from gpucore.backends.cpu.products import unit_rows
from gpucore.backends.cpu.routes import BLOCK, ERROR, STEP, TOTAL, TRAITS, ZERO
from gpucore.backends.cpu.screen import Tile
from gpucore.backends.cpu.simd import LANES, centred_dot, defined_sum, extremes
from gpucore.backends.interface import Columns
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.memory import aligned_zeros
from gpucore.runtime.threads import over_ranges

_BLOCK_VALUES = 1 << 17  # that stay in the cache
_SMALLEST_STEP = 2.0**-40
_TOP = 127  # the largest code
# A narrow sum has 32 terms. Codes of this length stay within √2¹⁵ after rounding, and so, by
# Cauchy-Schwarz, does the root of their sum. So do counts of up to 16 times codes up to the second.
_NARROW_LENGTH, _NARROW_PEAK = 178, 63


class Codes(NamedTuple):
    """A record for each column. Adding `offset` to its signed codes makes them unsigned."""

    records: Ids
    offset: int

    @classmethod
    def zeros(cls, count: int, length: int, offset: int, narrow: bool) -> "Codes":
        """Allocate records of `length` codes."""
        size = -(-length // 4) + narrow * -(-length // (4 * BLOCK)) + TRAITS
        return cls(np.zeros((count, size), np.int32), offset)

    @property
    def traits(self) -> Tile:
        return self.records[:, -TRAITS:].view(np.float32)

    def fields(self, part: slice) -> tuple[Any, Tile]:
        """Return some records as bytes and as floats, for compiled code to fill in."""
        return self.records[part].view(np.int8), self.records[part].view(np.float32)

    def panels(self, nodes: Ids) -> Ids:
        """Lay records out as panels, the last of which repeats the last node."""
        shape = -(-len(nodes) // LANES), self.records.shape[1], LANES
        panels = aligned_zeros(shape, np.int32)
        _fill_panels(self.records, nodes, (128 - self.offset) * 0x01010101, panels)
        return panels


def encode(
    columns: Columns, n: int, narrow: bool, group: int, n_threads: int
) -> tuple[list[Codes], Floats]:
    """Return the codes of the unit columns' first `n` samples with 0 in gaps, and their sums.

    Half of the squares that are left out count as a column's error.
    With a `group`, two more codes follow, one for each `group` samples: the largest of their
    squares, rounded up, and the number of their gaps.
    """
    p = len(columns.mean)
    planes, totals = [Codes.zeros(p, n, _TOP + narrow, narrow)], np.empty(p)
    planes += [Codes.zeros(p, -(-n // group), 0, narrow) for _ in range(2)] if group else []

    def fill(start: int, stop: int) -> None:
        step, room = max(1, _BLOCK_VALUES // n), np.empty(n)
        for first in range(start, stop, step):
            part = slice(first, min(first + step, stop))
            units = unit_rows(columns, np.arange(part.start, part.stop, dtype=np.int32), 0, n)
            if group:
                fields = *planes[1].fields(part), *planes[2].fields(part)
                _summarise(units, _NARROW_PEAK if narrow else _TOP, room[: -(-n // group)], *fields)
            _quantise(units, narrow, room, *planes[0].fields(part), totals[part])
            if n < columns.n_samples:
                coded = np.einsum("ij,ij->i", units, units, dtype=np.float64)
                planes[0].traits[part, ERROR] += np.nan_to_num(1 - coded) / 2
            if narrow:
                _start_blocks(planes[0].records[part].view(np.int8), n)

    over_ranges(fill, p, n_threads=n_threads, grain=_BLOCK_VALUES // n)
    if group:
        planes[0].traits[:, ERROR] += np.minimum(2 * drifts(columns), 2)
    return planes, totals


@lean
def _quantise(
    units: Tile, narrow: bool, lost: Floats, codes: Any, floats: Tile, sums: Floats
) -> None:
    """Spread each row's range over all codes, or as many as narrow sums allow. NaN counts as 0."""
    n, traits = len(lost), floats.shape[1] - TRAITS
    for k in range(len(units)):
        for i in range(n):
            lost[i] = units[k, i] if abs(units[k, i]) < np.inf else 0.0
        low, high = extremes(lost, 0, n)
        sums[k] = defined_sum(lost, 0, n)
        step = _narrow_step(lost) if narrow else (high - low) / (2 * _TOP)
        step = np.float64(np.float32(max(step, _SMALLEST_STEP)))
        base, inverse, total = -_TOP * step if narrow else low, 1 / step, np.int64(0)
        for i in range(n):
            code = np.int32((lost[i] - base) * inverse + 0.5)
            lost[i] -= step * code
            codes[k, i] = code - _TOP
            total += code
        shared = defined_sum(lost, 0, n) / n  # an error common to all samples cancels
        error = math.sqrt(centred_dot(lost, 0, shared, 0, shared, n))
        rounding = n * (high - low) ** 2 * 2.0**-24
        floats[k, traits + STEP], floats[k, traits + TOTAL] = step, total - n * _TOP
        floats[k, traits + ZERO] = total / n - narrow * _TOP
        floats[k, traits + ERROR] = error + (error * error + sums[k] * sums[k] / n) / 2 + rounding


@lean
def _narrow_step(x: Floats) -> float:
    """Return the least step at which no half word's two products, nor any block's, overflow."""
    pair = squares = 0.0
    for first in range(0, len(x), 4 * BLOCK):
        stop = min(first + 4 * BLOCK, len(x))
        for half in range(first, first + 4, 2):
            own = 0.0
            for i in range(half, stop, 4):
                a, b = x[np.uint64(i)], x[np.uint64(i + 1)] if i + 1 < stop else 0.0
                own, pair = own + (a * a + b * b), max(pair, abs(a) + abs(b))
            squares = max(squares, own)
    return max(pair / (_TOP - 0.1), math.sqrt(squares) / _NARROW_LENGTH)


@lean
def _start_blocks(codes: Any, n: int) -> None:
    """Start each narrow sum at minus what the other column's offset of 128 will add to it."""
    end = -(-n // 4) * 4
    for k in range(len(codes)):
        for block in range(-(-n // (4 * BLOCK))):
            for half in range(0, 4, 2):
                total = 0
                for i in range(4 * BLOCK * block + half, min(4 * BLOCK * (block + 1), end), 4):
                    total -= 128 * (codes[k, np.uint64(i)] + codes[k, np.uint64(i + 1)])
                place = end + 4 * block + half
                codes[k, place], codes[k, place + 1] = total, total >> 8


@lean
def _summarise(
    units: Tile, top: int, peaks: Floats, peak_codes: Any, peak_floats: Tile, gap_codes: Any,
    gap_floats: Tile,
) -> None:  # fmt: skip
    """Code each group's largest square and its gaps. Group i is the samples i mod `len(peaks)`."""
    n, size, traits = units.shape[1], len(peaks), peak_floats.shape[1] - TRAITS
    for k in range(len(units)):
        for i in range(size):
            peaks[i] = 0.0
        for first in range(0, n, size):
            part = units[k, first : first + size]
            for i in range(len(part)):
                square = np.float64(part[i]) ** 2
                peaks[i] = square if peaks[i] < square < np.inf else peaks[i]
                gap_codes[k, i] += square != square
        step = max(extremes(peaks, 0, size)[1] / (top - 0.01), _SMALLEST_STEP)
        for i in range(size):
            peak_codes[k, i] = np.ceil(peaks[i] / step)
        peak_floats[k, traits + STEP], gap_floats[k, traits + STEP] = step, 1.0


@lean
def _fill_panels(records: Ids, nodes: Ids, lowering: int, panels: Ids) -> None:
    """Flipping a byte's top bit adds 128, and `lowering` takes away what exceeds the offset."""
    n_words = records.shape[1] - TRAITS
    for panel in range(len(panels)):
        for j in range(LANES):
            record = records[nodes[min(panel * LANES + j, len(nodes) - 1)]]
            for word in range(n_words + TRAITS):
                panels[panel, word, j] = record[word]
        for word in range(n_words):
            for j in range(LANES):
                panels[panel, word, j] = (panels[panel, word, j] ^ 0x80808080) - lowering
