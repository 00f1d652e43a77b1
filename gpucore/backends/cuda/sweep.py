"""Visit a sweep's pairs region by region, and rescore the few that the screen lets through."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.forest import new_edges
from gpucore.backends.cuda.region import Pack, Region, ResidentSweep, Screen, Survivors
from gpucore.backends.interface import Sweep
from gpucore.runtime.dtypes import Ids
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges

_LEVELS_PER_LAUNCH = 4
# More than sampling leaves a sweep, so that as a rule one buffer holds all its survivors.
_PAIRS_PER_NODE = 128
_FEWEST_PAIRS, _MOST_PAIRS = 1 << 19, 1 << 24
# A survivor, its copy as a winner, and the sorts that merge winners into the forest.
_PAIR_BYTES = 128


class _Part(NamedTuple):
    """A region on the host: a range of the sweep's rows, and one of its positions."""

    top: int
    bottom: int
    start: int
    stop: int


class _Packer:
    """Packs `length` nodes at a time and keeps the latest: nodes that all fit are packed once."""

    def __init__(self, screen: Screen, nodes: Any, is_rows: bool, length: int) -> None:
        self._screen, self._nodes, self._is_rows, self._length = screen, nodes, is_rows, length
        self._content, self._start, self._stop = None, 0, 0

    def holding(self, start: int, stop: int) -> Pack:
        if start < self._start or stop > self._stop:
            self._content = None  # frees its memory for the next
            self._start, self._stop = start, start + self._length
            self._content = self._screen.pack(self._nodes[start : self._stop], self._is_rows)
        return Pack(self._content, start - self._start)


class Sweeper:
    """One sweep on the device, over two nodes or more."""

    def __init__(self, device: Device, sweep: Sweep, screen: Screen) -> None:
        self._device, self._sweep, self._screen = device, sweep, screen
        n_nodes, nodes = len(sweep.nodes), device.resident(sweep.nodes)
        bars = Edges(*map(device.resident, sweep.bars))
        maxima, row_step = _table_of_maxima(device, sweep.gaps)
        self._resident = ResidentSweep(nodes, maxima, bars, row_step, sweep.rows is None)
        if sweep.rows is None:
            self._rows = device.xp.arange(max(sweep.stop - 1, 0), dtype=np.int32)
            row_nodes = nodes[: len(self._rows)]
        else:
            self._rows = device.resident(sweep.rows)
            row_nodes = device.resident(sweep.nodes[sweep.rows])

        n_bytes = device.scratch_bytes()  # half for a region's products, a quarter for each pack
        wanted = min(max(_PAIRS_PER_NODE * n_nodes, _FEWEST_PAIRS), _MOST_PAIRS)
        capacity = max(1, min(wanted, n_bytes // _PAIR_BYTES, len(self._rows) * n_nodes))
        length = max(1, n_bytes // (4 * screen.node_bytes))
        # A region is no wider than the buffer is long, so one row never overflows it.
        self._side = max(1, min(screen.side(n_bytes // 2), length, capacity))
        self._row_packs = _Packer(screen, row_nodes, True, length)
        self._column_packs = _Packer(screen, nodes[: sweep.stop], False, length)
        self._buffer = Survivors(
            new_edges(device, capacity),
            device.xp.empty(capacity, np.int32),
            device.xp.zeros(1, np.uint64),
        )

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
        """Yield the pairs that pass the screen, in a buffer that the next batch overwrites.

        Regions add to the buffer until it is half full. One that overflows it is done again in
        strips.
        """
        buffer, held = self._buffer, 0
        capacity = buffer.pairs.size
        for whole in self._parts():
            pending = [whole]
            while pending:
                part = pending.pop()
                self._screen.run(self._resident, self._region(part), buffer)
                count = buffer.counter.item()
                if count > capacity:
                    pending += _strips(part, 2 * (count - held) // capacity)
                else:
                    held = count
                    advance(self._count_pairs(part))
                if 2 * count > capacity:
                    yield from self._batch(held)
                    buffer.counter.fill(0)
                    held = 0
        yield from self._batch(held)

    def _batch(self, count: int) -> Iterator[Survivors]:
        if count:
            yield self._buffer._replace(pairs=self._buffer.pairs.take(slice(count)))

    def _parts(self) -> Iterator[_Part]:
        sweep, side = self._sweep, self._side
        for start in range(sweep.start, sweep.stop, side):
            stop = min(start + side, sweep.stop)
            n_rows = stop - 1 if sweep.rows is None else len(self._rows)
            for top in range(0, n_rows, side):
                yield _Part(top, min(top + side, n_rows), start, stop)

    def _region(self, part: _Part) -> Region:
        start = max(part.start, part.top + 1) if self._sweep.rows is None else part.start
        packs = (
            self._row_packs.holding(part.top, part.bottom),
            self._column_packs.holding(start, part.stop),
        )
        rows = self._rows[part.top : part.bottom]
        return Region(rows, len(rows), start, part.stop - start, packs)

    def _count_pairs(self, part: _Part) -> int:
        if self._sweep.rows is not None:
            return (part.bottom - part.top) * (part.stop - part.start)
        firsts = np.maximum(np.arange(part.top, part.bottom) + 1, part.start)
        return int((part.stop - firsts).sum())


def _strips(part: _Part, count: int) -> list[_Part]:
    """Cut a part into at least `count` strips, the last first, since they go on a stack."""
    step = max(1, (part.bottom - part.top) // count)
    tops = reversed(range(part.top, part.bottom, step))
    return [part._replace(top=top, bottom=min(top + step, part.bottom)) for top in tops]


def _table_of_maxima(device: Device, gaps: Ids) -> tuple[Any, int]:
    """Return the table from which two reads give the maximum of any gaps, and its row step."""
    if gaps.min() == gaps.max():
        return device.resident(gaps), 0
    n_levels = len(gaps).bit_length()
    table = device.xp.empty((n_levels, len(gaps)), np.int32)
    table[0] = device.resident(gaps)
    for known in range(0, n_levels - 1, _LEVELS_PER_LAUNCH):
        count = min(_LEVELS_PER_LAUNCH, n_levels - 1 - known)
        device.launch("sweep.extend_maxima", len(gaps), table, len(gaps), known, count)
    return table, len(gaps)
