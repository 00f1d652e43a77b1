"""Resolve the "auto" and "paper" values of τ and ξ."""

import math
from typing import Any

import numpy as np
from scipy import special

from gpucore.backends.interface import Correlation
from gpucore.backends.walk import Walk
from gpucore.core.percentile import weight_percentile
from gpucore.core.source import Source
from gpucore.data.measures.null import chance_level
from gpucore.exceptions import ParameterError
from gpucore.runtime.messages import Parameter
from gpucore.values.graphs import Edges

FALSE_ALARM_RATE = 0.05
_STEP = 1e-9
_LARGE = 9  # members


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
        raise ParameterError(
            Parameter("min_coherence", "auto"),
            " compares data with noise, and a given graph or "
            "similarity matrix has no noise model. Pass a number, such as ",
            Parameter("min_coherence", 0.5),
            ".",
        )
    if not source.weights.measure.is_centred:
        raise ParameterError(
            Parameter("min_coherence", "auto"),
            " compares correlations with noise, but unrelated vectors can have any cosine. "
            "Pass a number, such as ",
            Parameter("min_coherence", 0.8),
            ".",
        )
    n_samples = source.n_samples - source.lost_samples
    return gaussian_level(n_samples, len(source.usable), size)


def gaussian_level(n_samples: int, n_variables: int, size: int) -> float:
    """Return the level at which Gaussian noise forms a group of `size` at most 5% of the time."""
    if n_samples <= 2:
        return 1.0 + _STEP  # every correlation is ±1
    return math.ceil(1e6 * chance_level(n_samples, edge_tail(n_variables, size))) / 1e6


def edge_tail(
    n_variables: int, size: Any, smallest: int | None = None, signed: bool = False
) -> Any:
    """Return the p-value at which noise connects `size` variables at most 5% of the time.

    Such a group holds a tree. There are C(p, τ) τ^(τ-2) trees, and the τ - 1 edges of one are
    independent, so the union bound can be solved for their p-value. Where a group may pass at any
    size from `smallest` up, the larger sizes share a tenth of that rate. For large groups the bound
    is loose, so they share half of it, and if `signed` count only one tail.
    """
    p = max(n_variables, 2)
    size = np.minimum(size, p)
    log_sets = math.lgamma(p + 1) - special.gammaln(size + 1) - special.gammaln(p - size + 1)
    log_trees = log_sets + (size - 2) * np.log(size)
    above = 0 if smallest is None else np.maximum(size - smallest, 0)
    is_large = (size >= _LARGE) & (above > 0)
    rate = FALSE_ALARM_RATE / np.maximum(np.where(is_large, 2, 10) * above * (above + 1), 1)
    return np.exp((np.log(rate) - log_trees) / (size - 1)) * (1 + signed * is_large)


def first_group_level(forest: Edges, n_nodes: int, size: int) -> float:
    """Return the highest level at which `size` nodes are connected, or 0 if they never are."""
    return float(Walk(forest, n_nodes, size, greedy=True).groups(0.0).coherence.max(initial=0.0))
