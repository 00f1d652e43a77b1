"""Resolve the "auto" and "paper" values of τ and ξ."""

import math

from gpucore.backends.interface import Correlation
from gpucore.backends.walk import Walk
from gpucore.core.percentile import weight_percentile
from gpucore.core.source import Source
from gpucore.measures.null import chance_level
from gpucore.types import Edges

FALSE_ALARM_RATE = 0.05
_STEP = 1e-9


def resolve_size(size: int | str, n_nodes: int) -> int:
    """Return τ."""
    if size == "auto":
        return min(max(n_nodes // 10, 2), 10)
    return max(n_nodes // 10, 10) if size == "paper" else int(size)


def resolve_level(level: float | str, source: Source, size: int) -> float:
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
    return gaussian_level(source.weights.columns.n_samples, len(source.usable), size)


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


def first_group_level(forest: Edges, n_nodes: int, size: int) -> float:
    """Return the highest level at which `size` nodes are connected, or 0 if they never are."""
    return float(Walk(forest, n_nodes, size, greedy=True).groups(0.0).coherence.max(initial=0.0))
