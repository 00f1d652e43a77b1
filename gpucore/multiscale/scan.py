"""Find the scales at which the best partition changes.

The scan solves where the best known partitions cross, starting from both and afresh. A
better partition found there makes new crossings, and the scan ends when all have been tried. With
an exact solver this gives RB's profile exactly, in about two solves a plateau. In AFG a partition
can also give way inside its plateau and return, so the scan opens with solves across the range
and closes with one in the middle of each plateau.

N items have in the order of N plateaus, too many to solve a large network for each. A survey solves
it at a few scales across the range, and finds what lies between them with far less work.
"""

import bisect
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpucore.multiscale.axis import Axis, resistance_axis
from gpucore.multiscale.envelope import Envelope
from gpucore.multiscale.leiden import MAX_SEED
from gpucore.multiscale.network import Labels, Network
from gpucore.multiscale.solver import Partition, Probe, Solver
from gpucore.multiscale.zoom import Solved, zoom
from gpucore.runtime.progress import Advance, progress

_OPENING_STEPS = 32
_NUDGE = 1e-5
_ROUNDING = 1e-12
_SURVEY_PRECISION = 0.0019  # a little under 1 / 512, so that rounding costs no halving
_ZOOM_BUDGET = 0.5  # for each step of a survey, in networks of the full size
_N_CHECKED = {False: 12, True: 4}  # of the longest plateaus, by whether the network is sparse


class Plateau(NamedTuple):
    """A partition that is the best found for `start <= scale < stop`."""

    start: float
    stop: float
    partition: Partition


class Effort(NamedTuple):
    """The fresh searches at each scale, and the least gap between solves; None for a survey."""

    n_init: int
    precision: float | None


def scan_rb(solver: Solver, start: float, stop: float, effort: Effort) -> list[Plateau]:
    """Tile a range of γ with plateaus."""
    return _Scan(solver, Axis(start, stop), effort).run()


def scan_afg(
    solver: Solver, start: float, stop: float, effort: Effort, bounds: tuple[float, float]
) -> list[Plateau]:
    """Tile a range of r with plateaus. Outside the bounds the answer needs no search."""
    r_min, r_max = bounds
    whole, singletons = _extremes(solver)
    plateaus = [Plateau(start, min(stop, r_min), whole)]
    first, last = max(start, r_min), min(stop, r_max)
    if first < last:
        plateaus += _Scan(
            solver, resistance_axis(solver.network, first, last, bounds), effort
        ).run()
    plateaus.append(Plateau(max(start, r_max), stop, singletons))
    return _joined(plateaus)


class _Scan:
    """Works in rounds, whose probes depend only on earlier rounds and so can run side by side."""

    def __init__(self, solver: Solver, axis: Axis, effort: Effort) -> None:
        self._solver, self._axis, self._n_init = solver, axis, effort.n_init
        self._is_survey = effort.precision is None
        precision = _SURVEY_PRECISION if effort.precision is None else effort.precision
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
        (self._survey if self._is_survey else self._exhaust)(scales)
        return self._plateaus()

    def _exhaust(self, scales: list[float]) -> None:
        if len(self._envelopes) > 1:
            # Nodes without links tie everywhere at r = 0, so a solve there speaks for neither side.
            scales = [0.0, self._axis.start * _NUDGE, self._axis.stop * _NUDGE, *scales]
        probes = [Probe(scale, (), self._n_init) for scale in scales if self._claim(scale)]
        # The number of solves is not known ahead; this is what point clouds usually need.
        expected = len(probes) + min(0.5 / self._spacing, 4 * self._solver.network.n_nodes)
        with progress("Scanning scales", expected) as advance:
            while probes:
                self._solve(probes, advance)
                probes = self._untried_crossings() or self._untried_middles()

    def _survey(self, scales: list[float]) -> None:
        """Solve every other scale afresh and the rest from those, zoom, and check the longest."""
        plain = [scale for scale in [self._solver.plain_scale] if scales[0] < scale < scales[-1]]
        fresh, steps = [*plain, *scales[::2]], list(pairwise(sorted({*plain, *scales})))
        n_checked = _N_CHECKED[self._solver.network.is_sparse]
        n_solves = len(plain) + len(scales) + _ZOOM_BUDGET * len(steps) + n_checked
        with progress("Scanning scales", n_solves) as advance:
            self._solve([Probe(scale, (), self._n_init) for scale in fresh], advance)
            self._solve([self._from_best(scale) for scale in scales[1::2]], advance)
            ends = [[(scale, self._best_at(scale)) for scale in step] for step in steps]
            seeds = self._solver.rng.integers(1, MAX_SEED, len(steps)).tolist()
            for partitions in self._solver.map(self._zoom, ends, seeds):
                for partition in partitions:
                    self._offer(partition)
                advance(_ZOOM_BUDGET)
            position = self._axis.position
            longest = sorted(self._plateaus(), key=lambda p: position(p.start) - position(p.stop))
            middles = [(start + stop) / 2 for start, stop, _ in longest[:n_checked]]
            self._solve([self._from_best(scale) for scale in middles], advance)

    def _zoom(self, ends: list[tuple[float, Partition]], seed: int) -> list[Partition]:
        """Return partitions for the scales between two solved ones."""
        solver, network = self._solver, self._solver.network
        (low, first), (high, last) = ends
        if network.is_sparse:  # its partitions differ too much by chance for a contraction to pay
            thirds = [(low + (high - low) / 3, first), (high - (high - low) / 3, last)]
            return [solver.sweep(*third, seed) for third in thirds if first is not last]

        def improve(part: Network, position: float, starts: list[Labels]) -> Labels:
            return solver.improve(part, self._axis.scale(position), [(x, seed) for x in starts])

        left, right = (Solved(self._axis.position(scale), known.labels) for scale, known in ends)
        found = zoom(network, left, right, improve, self._spacing, _ZOOM_BUDGET * network.n_entries)
        inside = first.tally.inside
        return [solver.partition(labels, inside + more / network.total) for labels, more in found]

    def _best_at(self, scale: float) -> Partition:
        envelope = self._envelopes[-1 if scale >= 0 else 0]
        row = np.searchsorted(envelope.starts[1:], scale, side="right")
        return self._partitions[envelope.owners[row]]

    def _from_best(self, scale: float) -> Probe:
        return Probe(scale, (self._best_at(scale).labels,), 0)

    def _solve(self, probes: list[Probe], advance: Advance) -> None:
        for partition in self._solver.solve_each(probes):
            if partition is not None:
                self._offer(partition)
            advance(1)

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
            Probe(right.start, (left.partition.labels, right.partition.labels), self._n_init)
            for left, right in pairwise(self._plateaus())
            if self._claim(right.start)
        ]

    def _untried_middles(self) -> list[Probe]:
        if self._solver.method == "rb":
            return []
        return [
            Probe((start + stop) / 2, (partition.labels,), self._n_init)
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
