"""How ranges of scale are measured: to spread the solves of a scan, and as persistence."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpucore.multiscale.network import Network
from gpucore.runtime.dtypes import Floats


class Axis(NamedTuple):
    """Places the scales from `start` to `stop` on [0, 1], evenly in `warp(scale)`."""

    start: float
    stop: float
    warp: Callable[[float], float] = float
    unwarp: Callable[[float], float] = float

    def position(self, scale: float) -> float:
        low = self.warp(self.start)
        return (self.warp(scale) - low) / (self.warp(self.stop) - low)

    def scale(self, position: float) -> float:
        low = self.warp(self.start)
        scale = self.unwarp(low + position * (self.warp(self.stop) - low))
        return min(max(scale, self.start), self.stop)


def resistance_axis(
    network: Network, start: float, stop: float, bounds: tuple[float, float]
) -> Axis:
    """Spread resistances much as the choice of a plateau measures them."""
    if network.is_sparse:
        unit = network.total / network.n_items
        # Far below minus the mean strength, little happens but that the largest hubs meet.
        return Axis(
            start,
            stop,
            lambda r: math.log1p(r / unit) if r > 0 else r / (unit - r),
            lambda x: unit * (math.expm1(x) if x > 0 else x / (1 + x)),
        )
    r_min, r_max = bounds
    # The logarithm starts a little below r_min, to be finite.
    gap = start - r_min + (max(-r_min / 4, r_max * 1e-6) if r_min else r_max / 20)
    return Axis(
        start, stop, lambda r: math.log1p((r - start) / gap), lambda x: start + math.expm1(x) * gap
    )


def persistence(edges: Floats, bounds: tuple[float, float] | None) -> Floats:
    """Measure plateaus in γ, or in ln(r − r_min), where one that reaches r_min never ends."""
    if bounds is None:
        return np.diff(edges)
    heights = edges - bounds[0]
    lengths = np.full(len(edges) - 1, np.inf)
    above = heights[:-1] > 0
    lengths[above] = np.log1p(np.diff(edges)[above] / heights[:-1][above])
    return lengths
