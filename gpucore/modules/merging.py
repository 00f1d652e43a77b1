"""Average linkage of eigengenes, without the matrix of all their correlations.

The average correlation between two groups of unit vectors is the product of their means. A merged
group is never closer to a third than the closer of its parts was, so all pairs of mutual nearest
neighbours can merge at once, and a group with no neighbour at the level is final.
"""

import numpy as np

from gpucore.runtime.dtypes import Floats, Ids

MERGE_LEVEL = 0.85

_BLOCK_VALUES = 1 << 21


def merge_profiles(profiles: Floats, signed: bool) -> Ids:
    """Return a group for each row of standardised profiles. Groups go by their first row."""
    means = np.nan_to_num(profiles)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    owner, sizes = np.arange(len(means)), np.ones((len(means), 1))
    active = np.arange(len(means))
    while len(active) > 1:
        nearest, r = _nearest(means[active], signed)
        is_near = (r if signed else np.abs(r)) >= MERGE_LEVEL
        positions = np.arange(len(active))
        leads = is_near & (nearest[nearest] == positions) & (positions < nearest)
        leads[np.abs(r * is_near).argmax()] |= is_near.any() and not leads.any()  # by rounding
        a, b = active[leads], active[nearest[leads]]
        means[a] = means[a] * sizes[a] + means[b] * sizes[b] * np.sign(r[leads, None])
        sizes[a] += sizes[b]
        means[a] /= sizes[a]
        target = np.arange(len(means))
        target[b] = a
        owner = target[owner]
        active = np.setdiff1d(active[is_near], b)
    return np.unique(owner, return_inverse=True)[1].astype(np.int32)


def _nearest(means: Floats, signed: bool) -> tuple[Ids, Floats]:
    nearest, r = np.empty(len(means), np.int32), np.empty(len(means))
    step = max(_BLOCK_VALUES // len(means), 1)
    for start in range(0, len(means), step):
        products = means[start : start + step] @ means.T
        rows = np.arange(len(products))
        products[rows, start + rows] = 0
        nearest[start + rows] = best = (products if signed else np.abs(products)).argmax(axis=1)
        r[start + rows] = products[rows, best]
    return nearest, r
