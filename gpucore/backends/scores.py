"""Correlate many columns with a few, by matrix products over the samples that each pair shares.

Products lose their digits where a column varies little on the shared samples, as when its outlier
faces a gap. Those pairs are done again in the arithmetic that defines a weight.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpucore.backends import get_backend
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats

_LEAST_VARIANCE = 1e-3  # on the shared samples, as a share of the column's own


class Scores(NamedTuple):
    """Columns as a measure sees them: ranked or weighted, centred, and of length 1."""

    values: Floats  # the columns as they were given
    scores: Floats  # a row for each column; 0 at gaps, and everywhere if it is constant
    seen: Any  # bool, shaped like `scores`
    centred: Any  # False under cosine, and for biweighted columns
    measure: Measure


def standardise(values: Any, measure: Measure) -> Scores:
    """Score a block of host columns that is small enough to be dense."""
    values = values.toarray() if sparse.issparse(values) else values
    columns = get_backend("cpu", 1).columns(values, measure)
    scores = columns.values.reshape(values.shape[::-1]) - columns.mean[:, None]
    scores /= np.sqrt(np.where(columns.squares > 0, columns.squares, np.inf))[:, None]
    seen = ~np.isnan(scores)
    scores[~seen] = 0.0
    return Scores(values, scores, seen, columns.centred, measure)


def correlate(left: Scores, right: Scores, min_overlap: int) -> tuple[Floats, Any]:
    """Return r and the number of shared samples, a row for each column of `left`.

    r is NaN where a pair shares fewer than `min_overlap` samples, or is constant on them.
    """
    r = left.scores @ right.scores.T
    is_defined = np.outer(left.scores.any(axis=1), right.scores.any(axis=1))
    count: Any = np.broadcast_to(left.scores.shape[1], r.shape)
    if has_gaps := not (left.seen.all() and right.seen.all()):
        count = (left.seen.astype(np.float64) @ right.seen.astype(np.float64).T).astype(np.int64)
        with np.errstate(divide="ignore", invalid="ignore"):
            sum_a, squares_a, is_sound_a = _on_shared(left, right, count)
            sum_b, squares_b, is_sound_b = (x.T for x in _on_shared(right, left, count.T))
            is_recentred = left.centred[:, None] | right.centred
            r = (r - is_recentred * sum_a * sum_b / count) / np.sqrt(squares_a * squares_b)
        i, j = np.nonzero(is_defined & (count >= min_overlap) & ~(is_sound_a & is_sound_b))
        if len(i):
            r[i, j] = _exactly(left, right, i, j, min_overlap)
    if has_gaps or not is_defined.all() or left.scores.shape[1] < min_overlap:
        r[~is_defined | (count < min_overlap)] = np.nan
    return np.clip(r, -1.0, 1.0, out=r), count


def _on_shared(own: Scores, other: Scores, count: Any) -> tuple[Floats, Floats, Any]:
    """Return the sums and sums of squares of `own` for each pair, and whether to trust them."""
    mask = other.seen.astype(np.float64).T
    total, squares = own.scores @ mask, own.scores**2 @ mask
    variation = squares - total**2 / count
    is_sound = variation / count > _LEAST_VARIANCE / own.seen.sum(axis=1, keepdims=True)
    return total, np.where(own.centred[:, None], variation, squares), is_sound


def _exactly(left: Scores, right: Scores, i: Any, j: Any, min_overlap: int) -> Floats:
    (rows, u), (columns, v) = (np.unique(ends, return_inverse=True) for ends in (i, j))
    backend = get_backend("cpu", 1)
    values = np.hstack([left.values[:, rows], right.values[:, columns]])
    weights = backend.correlation(backend.columns(values, left.measure), left.measure, min_overlap)
    return weights.pairs(u.astype(np.int32), (v + len(rows)).astype(np.int32))
