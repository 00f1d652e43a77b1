"""A p-value for few samples, which compares a group with the table's other columns.

Six values fall in the same order once in 720, so no permutation p-value can be small enough. But
the values of a chance partner would differ too, not only their order. So the members are shuffled,
and their matches among the other columns are counted. Skewed or tied columns have many.
"""

import numpy as np

from gpucore.data.measures.null import chance_level
from gpucore.runtime.dtypes import Floats

_RELATED = 2e-3  # a column with a smaller Gaussian p-value may be of the group's own module
_MATCHES = 5  # expected at the limit among Gaussian columns; a surplus of a few times then shows
_MOST_PAIRS = 1 << 20


def shuffled_tail(
    members: Floats, sample: Floats, n_shared: int, gaussian: Floats, limit: float
) -> Floats:
    """Return how often a shuffled member and a sampled column reach each Gaussian p-value.

    Both arrays have a row for each column, of which `n_shared` values count. `limit` is the
    p-value that matters. The draws are fixed, and go by the columns' values, not their positions.
    """
    likeness = np.abs(_unit(sample) @ _unit(members).T).max(axis=1)
    others = _shuffled(sample[likeness < chance_level(n_shared, _RELATED)], n_shared)
    if not len(others):
        return gaussian
    members = members[np.lexsort(members.T)]
    n_draws = int(min(_MATCHES / limit, _MOST_PAIRS)) // len(others) + 1
    drawn = _shuffled(members[np.arange(n_draws) * len(members) // n_draws], n_shared)
    likeness = np.abs(others @ drawn.T)
    levels = chance_level(n_shared, gaussian) - 1e-6  # float32 must not hide a perfect match
    close = np.sort(likeness[likeness >= levels.min()])
    return (len(close) - np.searchsorted(close, levels)) / max(likeness.size, 1)


def _shuffled(values: Floats, count: int) -> Floats:
    """Return `count` observed values of each row that has so many, in random order."""
    values = values[np.count_nonzero(~np.isnan(values), axis=1) >= count]
    keys = np.random.default_rng(len(values)).random(values.shape) + np.isnan(values)
    return _unit(np.take_along_axis(values, np.argsort(keys, axis=1)[:, :count], axis=1))


def _unit(values: Floats) -> Floats:
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return (centred / np.maximum(lengths, 1e-150)).astype(np.float32)
