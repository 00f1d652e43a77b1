"""Estimate the hidden factor that a group of variables measures, and how well they measure it."""

from typing import NamedTuple

import numpy as np

from gpucore.backends.eigengenes import principal_loadings
from gpucore.backends.interface import Clusters
from gpucore.backends.lanczos import lanczos
from gpucore.backends.unit_columns import Profiles, UnitColumns
from gpucore.runtime.dtypes import Flags, Floats, Ids

# Bartlett's weight grows without bound as a loading nears 1, and a member should never count for 0.
_LOADINGS = 0.01, 0.98
_LEAST_RELIABILITY = 0.05  # below this, dividing by it would only magnify noise
_NOISE_EDGE = 1.1  # times the edge of Marchenko and Pastur, which finite tables overshoot a little
_TINY = 1e-12


class Factors(NamedTuple):
    """A score for each group, of length 1."""

    groups: Clusters
    scores: Profiles
    reliability: Floats  # the share of each score's variance that is its factor's
    loadings: Floats  # each member's correlation with the score of the others
    closeness: Floats  # and with the score itself


def estimate_factors(unit: UnitColumns, labels: Ids, rounds: int = 2) -> Factors:
    """Weigh the members equally, and in each further round by Bartlett's rule."""
    groups = Clusters.of(labels)
    owners, signs = groups.owners, _signs(unit, groups)
    weights = np.ones(len(owners))
    for remaining in reversed(range(rounds)):
        along = signs * unit.within(groups, signs * weights)
        variance = np.maximum(groups.totals(weights * along), _TINY)
        variance_without = variance[owners] - 2 * weights * along + weights**2
        loadings = (along - weights) / np.sqrt(np.maximum(variance_without, _TINY))
        if remaining:
            bounded = loadings.clip(*_LOADINGS)
            weights = bounded / (1 - bounded**2)
    error = groups.totals(weights**2 * (1 - loadings.clip(0, 1) ** 2))
    reliability = (1 - error / variance).clip(_LEAST_RELIABILITY, 1)
    lengths = np.sqrt(variance)[owners]
    scores = unit.profiles(groups, signs * weights / lengths)
    return Factors(groups, scores, reliability, loadings, along / lengths)


def are_one_factor(unit: UnitColumns, groups: Clusters, n_samples: int) -> Flags:
    """Tell for each group whether its first principal component leaves only noise.

    The residuals of m members are noise if their largest eigenvalue is within (1 + sqrt(m / n))².
    """
    value, vector, _ = lanczos(unit.within, groups, _signs(unit, groups), steps=4)
    loadings = np.zeros(len(unit.count))
    loadings[groups.members] = first = vector * np.sqrt(np.maximum(value, 0))[groups.owners]

    def residual_correlations(some: Clusters, weights: Floats) -> Floats:
        own = loadings[some.members]
        lengths = np.sqrt(np.maximum(1 - own**2, 1e-6))  # of the residuals; copies have none
        weights = weights / lengths
        return (
            unit.within(some, weights) - own * some.totals(own * weights)[some.owners]
        ) / lengths

    start = np.cos(1000 * first)  # as good as random, but it follows the members in any order
    largest = lanczos(residual_correlations, groups, start, steps=6)[0]
    return largest <= _NOISE_EDGE * (1 + np.sqrt(groups.sizes / max(n_samples - 2, 1))) ** 2


def _signs(unit: UnitColumns, groups: Clusters) -> Floats:
    """Return -1 for the members that mirror the rest, where those may join."""
    if unit.measure.signed:
        return np.ones(len(groups.members))
    return np.where(principal_loadings(unit, groups) < 0, -1.0, 1.0)
