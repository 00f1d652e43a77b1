"""Visit a sweep's pairs region by region, and rescore the few that the screen lets through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.forest import new_edges
from gpucore.backends.interface import Sweep
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import Advance
from gpucore.types import Edges

_FILTER_ROWS = 16  # as in sweep.cuh
_LEVELS_PER_LAUNCH = 4
# Sampling leaves a sweep up to about 20 pairs a node, so as a rule one buffer holds them all.
_PAIRS_PER_NODE = 32
_FEWEST_PAIRS, _MOST_PAIRS = 1 << 19, 1 << 24
# A survivor, its copy as a winner, and the sorts that merge winners into the forest.
_PAIR_BYTES = 128


class ResidentSweep(NamedTuple):
    """As `Sweep` in sweep.cuh."""

    nodes: Any
    maxima: Any
    bars: Edges
    n_gaps: int
    is_triangle: bool


class Region(NamedTuple):
    """As in sweep.cuh, with the resident nodes of its rows and of its columns."""

    rows: Any
    height: int
    start: int
    width: int
    row_nodes: Any
    column_nodes: Any

    @property
    def filter_threads(self) -> int:
        return -(-self.height // _FILTER_ROWS) * self.width


class Survivors(NamedTuple):
    """As in sweep.cuh."""

    pairs: Edges
    bar: Any
    counter: Any


class Screen(ABC):
    """Lists every pair of a region that may beat its bar, and few others."""

    @abstractmethod
    def side(self, n_bytes: int) -> int:
        """Return the side of the largest square region that fits, and ends soon enough."""

    @abstractmethod
    def run(self, sweep: ResidentSweep, region: Region, survivors: Survivors) -> None:
        """Queue the work of one region."""


class _Part(NamedTuple):
    """A region on the host: a range of the sweep's rows, and one of its positions."""

    top: int
    bottom: int
    start: int
    stop: int


class Sweeper:
    """One sweep on the device, over two nodes or more."""

    def __init__(self, device: Device, sweep: Sweep, screen: Screen) -> None:
        self._device, self._sweep, self._screen = device, sweep, screen
        n_nodes = len(sweep.nodes)
        self._resident = ResidentSweep(
            nodes=device.resident(sweep.nodes),
            maxima=_table_of_maxima(device, sweep.gaps),
            bars=Edges(*map(device.resident, sweep.bars)),
            n_gaps=n_nodes - 1,
            is_triangle=sweep.rows is None,
        )
        if sweep.rows is None:
            self._n_rows = sweep.stop - 1
            self._rows = device.xp.arange(n_nodes, dtype=np.int32)
            self._row_nodes = self._resident.nodes
        else:
            self._n_rows = len(sweep.rows)
            self._rows = device.resident(sweep.rows)
            self._row_nodes = device.resident(sweep.nodes[sweep.rows])

        n_bytes = device.scratch_bytes()
        wanted = min(max(_PAIRS_PER_NODE * n_nodes, _FEWEST_PAIRS), _MOST_PAIRS)
        capacity = max(1, min(wanted, n_bytes // _PAIR_BYTES, self._n_rows * n_nodes))
        self._side = max(1, min(screen.side(n_bytes), capacity))  # so one row never overflows
        self._buffer = new_edges(device, capacity)
        self._bar = device.xp.empty(capacity, np.int32)

    def winners(self, weigh: Callable[[Edges], None], advance: Advance) -> Iterator[Edges]:
        """Yield the edges that beat their bars. `weigh` sets the exact weights of listed pairs."""
        device = self._device
        for survivors in self.survivors(advance):
            weigh(survivors.pairs)
            winners = new_edges(device, survivors.pairs.size)
            survivors.counter.fill(0)
            device.launch(
                "sweep.keep_winners", winners.size, self._resident.bars, survivors, winners
            )
            count = survivors.counter.item()
            if count:
                # A view would keep the whole allocation alive while the batch waits to be merged.
                kept = winners.take(slice(count))
                yield kept if 2 * count > winners.size else Edges(*(a.copy() for a in kept))

    def survivors(self, advance: Advance) -> Iterator[Survivors]:
        """Yield the pairs that pass the screen, in a buffer that the next batch overwrites."""
        for whole in self._parts():
            pending = [whole]
            while pending:
                part = pending.pop()
                survivors = Survivors(self._buffer, self._bar, self._device.xp.zeros(1, np.uint64))
                region = self._region(part)
                self._screen.run(self._resident, region, survivors)
                count = survivors.counter.item()
                if count > self._buffer.size:
                    pending += _strips(part, 2 * count // self._buffer.size)
                    continue
                if count:
                    yield survivors._replace(pairs=self._buffer.take(slice(count)))
                advance(self._count_pairs(part))

    def _parts(self) -> Iterator[_Part]:
        sweep, side = self._sweep, self._side
        for start in range(sweep.start, sweep.stop, side):
            stop = min(start + side, sweep.stop)
            n_rows = stop - 1 if sweep.rows is None else self._n_rows
            for top in range(0, n_rows, side):
                yield _Part(top, min(top + side, n_rows), start, stop)

    def _region(self, part: _Part) -> Region:
        start = max(part.start, part.top + 1) if self._sweep.rows is None else part.start
        rows = slice(part.top, part.bottom)
        return Region(
            rows=self._rows[rows],
            height=part.bottom - part.top,
            start=start,
            width=part.stop - start,
            row_nodes=self._row_nodes[rows],
            column_nodes=self._resident.nodes[start : part.stop],
        )

    def _count_pairs(self, part: _Part) -> int:
        if self._sweep.rows is not None:
            return (part.bottom - part.top) * (part.stop - part.start)
        firsts = np.maximum(np.arange(part.top, part.bottom) + 1, part.start)
        return int((part.stop - firsts).sum())


def _strips(part: _Part, count: int) -> list[_Part]:
    step = max(1, (part.bottom - part.top) // count)
    tops = range(part.top, part.bottom, step)
    return [part._replace(top=top, bottom=min(top + step, part.bottom)) for top in tops]


def _table_of_maxima(device: Device, gaps: Ids) -> Any:
    """Return the table from which two reads give the maximum of any range of gaps."""
    n_levels = len(gaps).bit_length()
    table = device.xp.empty((n_levels, len(gaps)), np.int32)
    table[0] = device.resident(gaps)
    for known in range(0, n_levels - 1, _LEVELS_PER_LAUNCH):
        count = min(_LEVELS_PER_LAUNCH, n_levels - 1 - known)
        device.launch("sweep.extend_maxima", len(gaps), table, len(gaps), known, count)
    return table
