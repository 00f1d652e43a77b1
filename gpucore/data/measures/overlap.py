"""How many samples a pair must share to have a weight."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import to_host
from gpucore.runtime.dtypes import Floats, Ids

_LEAST, _MOST = 4, 30  # of the automatic value
_BLOCK_VALUES = 1 << 22


def resolve_overlap(min_overlap: int | str, n_samples: int, typical: float | None = None) -> int:
    """Return the number of samples that a pair must share.

    "auto" is half of what a `typical` pair shares, which is `n_samples` unless it is given. So is
    a number that so few samples cannot reach, as when a fit is applied to a smaller table.
    """
    if min_overlap != "auto" and int(min_overlap) <= n_samples:
        return int(min_overlap)
    half = math.ceil((n_samples if typical is None else typical) / 2 - 1e-9)
    return max(min(half, _MOST), min(_LEAST, n_samples))


def shared_samples(values: Any, count: Ids, min_overlap: int | str) -> tuple[Floats, float]:
    """Return the mean number of samples that each column shares with another, and their mean.

    `count` is each column's number of observed values. Columns that are all but empty are nobody's
    partner. Where gaps are too few for the answer to matter, it is a lower bound.
    """
    n, is_partner = values.shape[0], count >= min(_LEAST, count.max())
    shared = count + count[is_partner].mean() - n
    needed = 2 * _MOST if min_overlap == "auto" else int(min_overlap)
    if (count[is_partner] < n).any() and shared[is_partner].min() < needed and is_partner.sum() > 1:
        shared = (_partner_samples(values, is_partner) - count * is_partner) / (
            is_partner.sum() - is_partner
        )
    return shared, float(shared[is_partner].mean())


def _partner_samples(values: Any, is_partner: Any) -> Floats:
    """Return, for each column, the sum over partners of the samples that both have."""
    if sparse.issparse(values):
        gaps = sparse.csc_array(
            (np.isnan(values.data), values.indices, values.indptr), values.shape
        )
        in_row = is_partner.sum() - gaps @ is_partner.astype(np.float64)
        return in_row.sum() - in_row @ gaps
    total, step = np.zeros(values.shape[1]), max(_BLOCK_VALUES // values.shape[1], 1)
    for start in range(0, len(values), step):
        rows = values[start : start + step]
        seen = to_host(rows == rows)
        total += np.einsum("i,ij->j", np.count_nonzero(seen & is_partner, axis=1), seen)
    return total
