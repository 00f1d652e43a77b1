"""Decide which variables join the module whose eigengene they follow most closely."""

from typing import NamedTuple

import numpy as np

from gpucore.data.measures.null import gaussian_tail
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers
from gpucore.runtime.jit import jit

FALSE_SHARE = 0.05  # of a module's members, at most, are expected to have joined by chance
# kME counts as a share of the median kME of the module's core.
LEAST_SHARE = 0.4
# A small core is often one operon on the flank of a broad programme, and would collect the loose
# members of that. So it asks for a higher share, or for a clear lead over the next module.
SMALL_SHARE, SMALL_CORE, LARGE_CORE = 0.9, 20, 30
RUNNER_UP = 0.7  # of the best kME, at most, for a clear lead


class Closest(NamedTuple):
    """Each variable's closest module, its closeness to that and to the next, and its samples."""

    module: Ids
    best: Floats
    second: Floats
    shared: Ids


def closest(closeness: Floats, count: Ids) -> Closest:
    """Read a block of variables by modules. NaN counts as 0, and ties go to the lowest module."""
    module, best, second = np.zeros(len(count), np.int32), *np.zeros((2, len(count)))
    _best_two(closeness, module, best, second)
    return Closest(module, best, second, count[np.arange(len(count)), module])


def joiners(
    found: Closest, medians: Floats, sizes: Integers, signed: bool, lost_samples: int
) -> Flags:
    """Tell which variables outside the cores join, given each core's median kME and size."""
    module, best, second, count = found
    share = np.interp(sizes, (SMALL_CORE, LARGE_CORE), (SMALL_SHARE, LEAST_SHARE))
    leads = (best >= LEAST_SHARE * medians[module]) & (second <= RUNNER_UP * best)
    nodes = np.flatnonzero((best > 0) & ((best >= (share * medians)[module]) | leads))
    p_values = gaussian_tail(count[nodes] - lost_samples, best[nodes]) / (2 if signed else 1)
    joins = np.zeros(len(module), np.bool_)
    joins[nodes] = _beyond_chance(p_values * len(module), module[nodes], sizes)
    return joins


def _beyond_chance(expected: Floats, module: Ids, sizes: Integers) -> Flags:
    """Apply Benjamini and Hochberg's rule in each module, whose core counts as already found.

    `expected` is the number of unrelated variables that would come as close by chance.
    """
    order = np.lexsort((expected, module))
    own = module[order]
    members = np.arange(1, len(own) + 1) - own.searchsorted(own) + sizes[own]
    passes = expected[order] <= FALSE_SHARE * members
    limits = np.full(len(sizes), -1.0)
    np.maximum.at(limits, own[passes], expected[order][passes])
    return expected <= limits[module]


@jit
def _best_two(closeness: Floats, module: Ids, best: Floats, second: Floats) -> None:
    for i in range(closeness.shape[0]):
        first = runner_up = 0.0
        for k in range(closeness.shape[1]):
            value = closeness[i, k]
            if value > runner_up:
                if value > first:
                    module[i], first, value = k, value, first
                runner_up = value
        best[i], second[i] = first, runner_up
