"""Resolve the "auto" and "paper" values of τ and ξ."""

import math
from typing import Any

import numpy as np
from scipy import special

from gpucore.backends.cpu.labels import Walk
from gpucore.backends.interface import Correlation
from gpucore.core.forest import stream_forest
from gpucore.core.percentile import weight_percentile
from gpucore.core.source import Source
from gpucore.runtime.progress import progress
from gpucore.types import Edges, Ids

FALSE_ALARM_RATE = 0.05
MANY_VARIABLES = 3000
_SHUFFLES = 19  # the data beats all of them by chance once in 20
_FEW_SHUFFLES, _MARGIN = 2, 1.1  # for many variables; the margin multiplies Fisher's z
_STEP = 1e-9


def resolve_size(size: int | str, n_nodes: int) -> int:
    """Return τ."""
    if size == "auto":
        return min(max(n_nodes // 10, 2), 10)
    return max(n_nodes // 10, 10) if size == "paper" else int(size)


def resolve_level(level: float | str, source: Source, size: int, seed: int | None) -> float:
    """Return ξ."""
    if level == "paper":
        return weight_percentile(source, 80)
    if level != "auto":
        return float(level) + 0.0  # never -0.0
    if not isinstance(source.weights, Correlation):
        raise ValueError(
            'min_coherence="auto" compares data with noise, and a given graph or similarity '
            "matrix has no noise model. Pass a number, such as min_coherence=0.5."
        )
    return noise_level(source.weights, source.usable, size, seed)


def chance_level(n_samples: Any, tail: float) -> Any:
    """Return the |r| that two Gaussian variables exceed by chance with probability `tail`."""
    return np.sqrt(special.betainccinv(0.5, n_samples / 2 - 1, tail))


def gaussian_level(n_samples: int, n_variables: int, size: int) -> float:
    """Return the level at which Gaussian noise forms a group of `size` at most 5% of the time.

    Such a group holds a tree. There are C(p, τ) τ^(τ-2) trees, and the τ - 1 edges of one are
    independent, each with r² ~ Beta(1/2, (n - 2)/2). The union bound is solved for their level.
    """
    if n_samples <= 2:
        return 1.0 + _STEP  # every correlation is ±1
    p = max(n_variables, 2)
    size = min(size, p)
    log_sets = math.lgamma(p + 1) - math.lgamma(size + 1) - math.lgamma(p - size + 1)
    log_trees = log_sets + (size - 2) * math.log(size)
    tail = math.exp((math.log(FALSE_ALARM_RATE) - log_trees) / (size - 1))
    return math.ceil(1e6 * chance_level(n_samples, tail)) / 1e6


def noise_level(correlation: Correlation, nodes: Ids, size: int, seed: int | None) -> float:
    """Return the Gaussian level, raised above any at which shuffled columns form a group."""
    closed_form = gaussian_level(correlation.columns.n_samples, len(nodes), size)
    if len(nodes) < size:
        return closed_form
    n_shuffles, margin = (_FEW_SHUFFLES, _MARGIN) if len(nodes) > MANY_VARIABLES else (_SHUFFLES, 1)
    highest = _stretch(closed_form, 1 / margin) - _STEP  # lower groups cannot raise the result
    level = closed_form
    with progress("Noise level", n_shuffles * len(nodes) ** 2 / 2) as advance:
        for state in np.random.SeedSequence(seed).generate_state(n_shuffles, np.uint64):
            forest = stream_forest(correlation.shuffled(int(state)), nodes, highest, advance)
            if reached := first_group_level(forest, correlation.n_nodes, size):
                highest, level = reached, max(level, _stretch(reached, margin) + _STEP)
    return level


def first_group_level(forest: Edges, n_nodes: int, size: int) -> float:
    """Return the highest level at which `size` nodes are connected, or 0 if they never are."""
    return float(Walk(forest, n_nodes, size, greedy=True).groups(0.0).coherence.max(initial=0.0))


def _stretch(r: float, factor: float) -> float:
    return r if factor == 1 or r >= 1 else math.tanh(factor * math.atanh(r))
