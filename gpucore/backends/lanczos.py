"""The leading eigenvectors of many symmetric matrices at once, one for each group of variables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpucore.backends.interface import Clusters
from gpucore.runtime.dtypes import Floats

# Multiplies each group's part of a vector by the group's matrix.
Product = Callable[[Clusters, Floats], Floats]

# Steps between restarts. The first few are enough where one component stands out. Where none does
# even after all of them, any mixture of the leading ones is as good.
_STEPS = (7, *[12] * 60)
_SETTLED = 1e-11  # the residual, as a share of the eigenvalue


def leading_vectors(product: Product, groups: Clusters, start: Floats) -> Floats:
    """Return each group's leading eigenvector, of length 1, by Lanczos's method with restarts."""
    vector, is_open = start.copy(), np.ones(len(groups.offsets) - 1, np.bool_)
    for steps in _STEPS:
        places = np.flatnonzero(is_open[groups.owners])
        values, vector[places], errors = lanczos(
            product, groups.take(is_open), vector[places], steps
        )
        is_open[is_open] = errors > _SETTLED * values
        if not is_open.any():
            break
    return vector


def lanczos(
    product: Product, groups: Clusters, start: Floats, steps: int
) -> tuple[Floats, Floats, Floats]:
    """Estimate the leading eigenvalues from below. Return them, their vectors and residuals."""
    sizes, count = groups.sizes, len(groups.offsets) - 1
    diagonal, beside = np.zeros((2, steps, count))
    basis = np.empty((steps + 1, len(start)))
    basis[0] = groups.normalised(start)
    for step in range(steps):
        following = product(groups, basis[step])
        # Against all earlier vectors, since rounding would bring the leading one back in.
        for earlier in range(step + 1):
            overlap = groups.totals(following * basis[earlier])
            following -= np.repeat(overlap, sizes) * basis[earlier]
        diagonal[step] = overlap
        length = np.sqrt(groups.totals(following**2))
        # A group that has run out of directions leaves only rounding errors, and stops.
        beside[step] = np.where(length > _SETTLED * diagonal.max(axis=0), length, 0.0)
        divisor = np.where(beside[step] > 0, beside[step], np.inf)
        basis[step + 1] = following / np.repeat(divisor, sizes)

    small, places = np.zeros((count, steps, steps)), np.arange(steps)
    small[:, places, places] = diagonal.T
    small[:, places[1:], places[:-1]] = beside[:-1].T
    values, mixtures = np.linalg.eigh(small)
    mixture = mixtures[:, :, -1].T
    vector: Any = sum(np.repeat(mixture[step], sizes) * basis[step] for step in range(steps))
    return values[:, -1], groups.normalised(vector), np.abs(beside[-1] * mixture[-1])
