"""The graph of a set of samples: positive between the near, negative between the far."""

import numpy as np

from gpucore.exceptions import ParameterError
from gpucore.pairwise.distances import fill_row, from_samples
from gpucore.runtime.dtypes import Floats

_ROUNDING = 1e-12


def distance_weights(samples: Floats, n_threads: int) -> Floats:
    """Return d̄ − d, for Euclidean distances d with mean d̄ over pairs. The diagonal holds d̄."""
    n_samples = len(samples)
    if n_samples < 3:
        raise ParameterError(f"Found {n_samples} sample(s), while a minimum of 3 is required.")
    distances, weights = from_samples(samples, n_threads), np.empty((n_samples, n_samples))
    for item, row in enumerate(weights):
        fill_row(distances, item, row)
    mean = weights.sum() / (n_samples * (n_samples - 1))
    if weights.max() <= mean * (1 + _ROUNDING):
        raise ParameterError("All samples are equally far apart, so there are no clusters to find.")
    return np.subtract(mean, weights, out=weights)
