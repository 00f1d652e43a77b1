"""Which of the partitions seen so far is best, at every point of a range of scales.

Each partition's Q is a line in γ. On either side of r = 0 it is a quadratic in r, up to a positive
factor and a term that all partitions share. So crossings are found exactly, as roots.
"""

import math

import numpy as np

from gpucore.multiscale.network import IN, NEGATIVE, OUT, POSITIVE, Labels, Network, Tally
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit

# Differences in Q up to this are rounding: the partitions tie, and the earlier one stays.
_TIE = 1e-13


class Envelope:
    """Plateaus that tile [start, stop], which for AFG must not have r = 0 inside."""

    def __init__(self, network: Network, method: str, start: float, stop: float) -> None:
        side = 1 if stop > 0 else -1
        self._side = 0 if method == "rb" else side
        self._unit = network.total / network.n_items if self._side else 1.0
        self._own = NEGATIVE if self._side < 0 else POSITIVE
        self._totals = network.sign_shares.tolist()
        self._start = start
        self._edges = np.array([start, stop]) / self._unit
        self._curves = np.empty((0, 3))
        self.owners = np.empty(0, np.int64)

    @property
    def starts(self) -> Floats:
        """The scale at which each plateau starts. `owners` names its partition."""
        return np.append(self._start, self._edges[1:-1] * self._unit)

    def offer(self, tally: Tally, owner: int) -> bool:
        """Give a partition every range in which it is strictly best; tell whether there is one."""
        curve = self._curve(tally)
        if not len(self.owners):
            self._curves, self.owners = curve[None], np.array([owner])
            return True
        base, slope = (self._totals[self._own], 1.0) if self._side else (1.0, 0.0)
        edges, sources = _overlay(self._edges, self._curves, curve, base, slope)
        if sources.max() < len(self.owners):
            return False
        self._edges = edges
        self._curves = np.concatenate([self._curves, curve[None]])[sources]
        self.owners = np.append(self.owners, owner)[sources]
        return True

    def _curve(self, tally: Tally) -> Floats:
        """Return the coefficients of 1, x and x², where x is γ or the self loops' share."""
        inside, strengths, sizes = tally
        products = (strengths[:, OUT] * strengths[:, IN]).sum(axis=1).tolist()
        nulls = [
            p / total if total else 0.0 for p, total in zip(products, self._totals, strict=True)
        ]
        if not self._side:
            return np.array([inside, nulls[NEGATIVE] - nulls[POSITIVE], 0.0])
        side, own = self._side, self._own
        steady = inside + side * nulls[1 - own]
        constant = steady * self._totals[own] - side * products[own]
        linear = side * steady - (strengths[own] * sizes).sum()
        return np.array([constant, linear, -side * (sizes * sizes).sum()])


@jit
def _overlay(
    edges: Floats, curves: Floats, curve: Floats, base: float, slope: float
) -> tuple[Floats, Labels]:
    """Lay a curve over the plateaus. Returns the new edges and each piece's former plateau.

    The pieces that `curve` wins have `len(curves)` instead. A piece on which it ties goes with a
    neighbouring piece, so that several curves through one point leave no slivers. Dividing a gap
    between curves by (1 + |x|)(base + slope |x|) brings it to the size of Q.
    """
    n_plateaus = len(curves)
    new_edges, sources = np.empty(3 * n_plateaus + 1), np.empty(3 * n_plateaus, np.int64)
    count = 0
    for plateau in range(n_plateaus):
        c = curve[0] - curves[plateau, 0]
        b = curve[1] - curves[plateau, 1]
        a = curve[2] - curves[plateau, 2]
        start = left = edges[plateau]
        stop, decided = edges[plateau + 1], False
        first_root, second_root = _roots(a, b, c)
        for cut in (first_root, second_root, stop):
            if not left < cut <= stop:
                continue
            lead = 0.0
            for x in (left + (cut - left) / 3, cut - (cut - left) / 3):  # one may be a tangency
                gap = (c + x * (b + x * a)) / ((1 + abs(x)) * (base + slope * abs(x)))
                lead = gap if abs(gap) > abs(lead) else lead
            if abs(lead) > _TIE or (cut == stop and not decided):
                source = n_plateaus if lead > _TIE else plateau
                if count == 0 or sources[count - 1] != source:
                    new_edges[count], sources[count] = left if decided else start, source
                    count += 1
                decided = True
            left = cut
    new_edges[count] = edges[n_plateaus]
    return new_edges[: count + 1], sources[:count]


@jit
def _roots(a: float, b: float, c: float) -> tuple[float, float]:
    """Solve a x² + b x + c = 0 without cancellation. Missing roots are infinite or NaN."""
    q = -(b + math.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
    first, second = q / a, c / q
    return (second, first) if second < first else (first, second)
