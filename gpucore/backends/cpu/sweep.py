"""Visit a sweep's pairs region by region, and rescore the few that a screen lets through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpucore.backends.cpu.screen import Layout, Region, Screen, wins_tie
from gpucore.backends.cpu.simd import LANES
from gpucore.backends.interface import Sweep
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.jit import lean
from gpucore.runtime.progress import Advance
from gpucore.runtime.threads import serial_blas, stream
from gpucore.values.graphs import Edges

# The share of pairs rescored in vain at which a finer screen costs less than they do.
WASTE, RECHECKED_WASTE = 1 / 50, 1 / 12

_PATIENCE = 1 / 16  # of a sweep, whose allowance of waste a screen gets in advance
_SERIAL_WORK = 1 << 26  # multiply-adds; below this, starting threads costs more than it saves
_PAIR_WORK = 256  # what a pair may cost besides its product


class _Outcome(NamedTuple):
    """What one screen made of the first rows of a region."""

    stage: int
    winners: Edges
    n_survivors: int
    n_pairs: int
    rest: Region


class Sweeper:
    """One sweep on the CPU. `weigh(u, v)` returns exact weights, at `cost` multiply-adds each.

    `screens` run from quick to fine. Each gives way to the next once it has let too many pairs
    through in vain, as it may when weights crowd together or columns have outliers. A
    `recheck(u, v, levels)` marks the survivors that are worth weighing.
    """

    def __init__(
        self, sweep: Sweep, screens: Sequence[Screen], weigh: Callable[[Ids, Ids], Floats],
        cost: int, recheck: Callable[[Ids, Ids, Floats], Flags] | None = None,
    ) -> None:  # fmt: skip
        self._sweep, self._screens, self._weigh, self._cost = sweep, screens, weigh, cost
        self._recheck, self._waste = recheck, RECHECKED_WASTE if recheck else WASTE
        self._layout = Layout.of(sweep)
        rows = np.arange(sweep.stop - 1, dtype=np.int32) if sweep.rows is None else sweep.rows
        self._whole = Region(rows, sweep.start, sweep.stop)
        self._stage = 0

    def winners(self, n_threads: int, advance: Advance) -> Iterator[Edges]:
        """Yield the edges that beat their bars."""
        total = self._count_pairs(self._whole)
        if total * (self._cost + _PAIR_WORK) < _SERIAL_WORK:
            n_threads = 1
        pending, advanced = [self._whole] if total else [], self._waste * _PATIENCE * total
        allowance = [advanced] * len(self._screens)
        with serial_blas():
            while pending:
                regions, pending = self._cut(pending, n_threads), []
                for outcome in stream(self._visit, regions, n_threads):
                    stage, winners, n_survivors, n_pairs, rest = outcome
                    allowance[stage] += self._waste * n_pairs - (n_survivors - winners.size)
                    if allowance[self._stage] < 0 and self._stage + 1 < len(self._screens):
                        self._stage += 1
                    pending += [rest] if len(rest.rows) else []
                    yield winners
                    advance(n_pairs)

    def _cut(self, regions: Iterable[Region], n_threads: int) -> Iterator[Region]:
        """Yield regions that the screens can take, enough for all threads, the largest first."""
        for rows, first, last in regions:
            share = -(-(last - first) // (LANES * (2 * n_threads - 1))) * LANES
            width = min(self._screens[self._stage].shape[1], share)
            for start in reversed(range(first, last, width)):
                stop, top = min(start + width, last), 0
                met = (
                    rows[: np.searchsorted(rows, np.int32(stop - 1))] if self._is_triangle else rows
                )
                while top < len(met):
                    bottom = top + self._height(self._screens[self._stage], stop - start)
                    yield self._trimmed(Region(met[top:bottom], start, stop))
                    top = bottom

    @property
    def _is_triangle(self) -> bool:
        return self._layout.is_triangle

    @staticmethod
    def _height(screen: Screen, width: int) -> int:
        return max(1, screen.shape[0] * screen.shape[1] // max(width, screen.shape[1]))

    def _trimmed(self, region: Region) -> Region:
        """Leave out the columns that no row of a triangle meets."""
        if self._is_triangle and len(region.rows):
            return region._replace(start=max(region.start, int(region.rows[0]) + 1))
        return region

    def _count_pairs(self, region: Region) -> int:
        rows, start, stop = region
        # In a triangle the rows are consecutive, and the last ones each meet one column less.
        short = int(rows[-1]) + 1 - start if self._is_triangle and len(rows) else 0
        return len(rows) * (stop - start) - max(short, 0) * (short + 1) // 2

    def _visit(self, region: Region) -> _Outcome:
        stage = self._stage
        screen = self._screens[stage]
        taken = region.rows[: self._height(screen, region.stop - region.start)]
        found, n_rows = screen.run(self._layout, region._replace(rows=taken))
        u, v, bar = np.concatenate(found, axis=1)
        n_survivors = len(u)
        if self._recheck:
            is_close = self._recheck(u, v, self._sweep.bars.weight[bar])
            u, v, bar = u[is_close], v[is_close], bar[is_close]
        weight = self._weigh(u, v)
        count = _keep_winners(u, v, weight, bar, *self._sweep.bars)
        return _Outcome(
            stage,
            Edges(u[:count].copy(), v[:count].copy(), weight[:count].copy()),
            n_survivors,
            self._count_pairs(region._replace(rows=region.rows[:n_rows])),
            self._trimmed(region._replace(rows=region.rows[n_rows:])),
        )


@lean
def _keep_winners(
    u: Ids, v: Ids, weight: Floats, bars: Ids, bar_u: Ids, bar_v: Ids, bar_weight: Floats
) -> int:
    """Move the edges that come before their bar to the front, and return their count."""
    count = 0
    for k in range(len(u)):
        bar = bars[k]
        wins = weight[k] > bar_weight[bar]
        if weight[k] == bar_weight[bar]:
            wins = wins_tie(u[k], v[k], bar_u[bar], bar_v[bar])
        u[count], v[count], weight[count] = u[k], v[k], weight[k]
        count += wins
    return count
