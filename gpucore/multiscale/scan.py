"""Find the scales at which the best partition changes.

The scan solves where the best known partitions cross, starting from both and afresh. A
better partition found there makes new crossings, and the scan ends when all have been tried. With
an exact solver this gives RB's profile exactly, in about two solves a plateau. In AFG a partition
can also give way inside its plateau and return, so the scan opens with solves across the range
and closes with one in the middle of each plateau.
"""

import bisect
import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpucore.multiscale.envelope import Envelope
from gpucore.multiscale.solver import Partition, Probe, Solver
from gpucore.runtime.progress import progress

_OPENING_STEPS = 32
_NUDGE = 1e-5
_ROUNDING = 1e-12


class Plateau(NamedTuple):
    """A partition that is the best found for `start <= scale < stop`."""

    start: float
    stop: float
    partition: Partition


def scan_rb(solver: Solver, start: float, stop: float, precision: float) -> list[Plateau]:
    """Tile a range of γ with plateaus."""
    return _Scan(solver, _Axis(start, stop, None), precision).run()


def scan_afg(
    solver: Solver, start: float, stop: float, precision: float, bounds: tuple[float, float]
) -> list[Plateau]:
    """Tile a range of r with plateaus. Outside the bounds the answer needs no search."""
    r_min, r_max = bounds
    whole, singletons = _extremes(solver)
    plateaus = [Plateau(start, min(stop, r_min), whole)]
    first, last = max(start, r_min), min(stop, r_max)
    if first < last:
        # Steps follow ln(r − r_min), as persistence does, but from a little lower, to be finite.
        origin = r_min - (max(-r_min / 4, r_max * 1e-6) if r_min else r_max / 20)
        plateaus += _Scan(solver, _Axis(first, last, origin), precision).run()
    plateaus.append(Plateau(max(start, r_max), stop, singletons))
    return _joined(plateaus)


class _Axis(NamedTuple):
    """Places the scales from `start` to `stop` on [0, 1], by ln(scale − origin) if there is one."""

    start: float
    stop: float
    origin: float | None

    def position(self, scale: float) -> float:
        if self.origin is None:
            return (scale - self.start) / (self.stop - self.start)
        return self._log(scale) / self._log(self.stop)

    def scale(self, position: float) -> float:
        if self.origin is None:
            return self.start + position * (self.stop - self.start)
        return self.start + math.expm1(position * self._log(self.stop)) * (self.start - self.origin)

    def _log(self, scale: float) -> float:
        assert self.origin is not None
        return math.log1p((scale - self.start) / (self.start - self.origin))


class _Scan:
    """Works in rounds, whose probes depend only on earlier rounds and so can run side by side."""

    def __init__(self, solver: Solver, axis: _Axis, precision: float) -> None:
        self._solver, self._axis = solver, axis
        self._spacing = max(precision, _ROUNDING)
        self._probed: list[float] = []
        self._partitions: list[Partition] = []
        ranges = [(axis.start, axis.stop)]
        if solver.method == "afg" and axis.start < 0 < axis.stop:
            ranges = [(axis.start, 0.0), (0.0, axis.stop)]
        self._envelopes = [Envelope(solver.network, solver.method, *ends) for ends in ranges]

    def run(self) -> list[Plateau]:
        for extreme in _extremes(self._solver):
            self._offer(extreme)
        scales = [self._axis.scale(step / _OPENING_STEPS) for step in range(_OPENING_STEPS + 1)]
        if len(self._envelopes) > 1:
            # Nodes without links tie everywhere at r = 0, so a solve there speaks for neither side.
            scales = [0.0, self._axis.start * _NUDGE, self._axis.stop * _NUDGE, *scales]
        probes = [Probe(scale) for scale in scales if self._claim(scale)]
        # The number of solves is not known ahead; this is what point clouds usually need.
        expected = len(probes) + min(0.5 / self._spacing, 4 * self._solver.network.n_nodes)
        with progress("Scanning scales", expected) as advance:
            while probes:
                for partition in self._solver.solve_each(probes):
                    if partition is not None:
                        self._offer(partition)
                    advance(1)
                probes = self._untried_crossings() or self._untried_middles()
        return self._plateaus()

    def _offer(self, partition: Partition) -> None:
        owner = len(self._partitions)
        if sum(envelope.offer(partition.tally, owner) for envelope in self._envelopes):
            self._partitions.append(partition)

    def _claim(self, scale: float) -> bool:
        """Record a scale as probed, unless one within the spacing already is."""
        position = self._axis.position(scale)
        index = bisect.bisect(self._probed, position - self._spacing)
        is_new = index == len(self._probed) or self._probed[index] >= position + self._spacing
        if is_new:
            self._probed.insert(index, position)
        return is_new

    def _untried_crossings(self) -> list[Probe]:
        return [
            Probe(right.start, (left.partition.labels, right.partition.labels))
            for left, right in pairwise(self._plateaus())
            if self._claim(right.start)
        ]

    def _untried_middles(self) -> list[Probe]:
        if self._solver.method == "rb":
            return []
        return [
            Probe((start + stop) / 2, (partition.labels,))
            for start, stop, partition in self._plateaus()
            if self._claim((start + stop) / 2)
        ]

    def _plateaus(self) -> list[Plateau]:
        starts = np.concatenate([envelope.starts for envelope in self._envelopes]).tolist()
        owners = np.concatenate([envelope.owners for envelope in self._envelopes]).tolist()
        rows = zip(starts, [*starts[1:], self._axis.stop], owners, strict=True)
        return _joined([Plateau(start, stop, self._partitions[i]) for start, stop, i in rows])


def _extremes(solver: Solver) -> tuple[Partition, Partition]:
    """Return one cluster, and singletons."""
    nodes = np.arange(solver.network.n_nodes)
    return solver.partition(np.zeros_like(nodes)), solver.partition(nodes)


def _joined(plateaus: list[Plateau]) -> list[Plateau]:
    """Drop empty plateaus, and join neighbours that hold the same partition."""
    joined: list[Plateau] = []
    for plateau in plateaus:
        if plateau.start >= plateau.stop:
            continue
        if joined and joined[-1].partition.labels.data == plateau.partition.labels.data:
            plateau = plateau._replace(start=joined.pop().start)
        joined.append(plateau)
    return joined
