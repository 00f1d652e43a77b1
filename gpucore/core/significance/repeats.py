"""Find rows that repeat others, exactly or nearly, wherever they stand.

Both functions take a sample of the table, with a row for each sampled column and NaN for gaps.
"""

from typing import Any

import numpy as np

from gpucore.runtime.dtypes import Floats

_PROBES = 64  # rows whose copies are counted
_LEAST_LIKENESS, _SURE_LIKENESS = 0.4, 0.8
_REPLICATES = 3  # more rows than this that are alike, but not surely, are a real group


def first_copies(sample: Floats) -> Any:
    """Return an index of the rows that is without exact copies.

    Rows with few values other than the commonest, or in a table of few patterns, agree by chance.
    """
    keys = _keys(sample)
    if len(np.unique(keys)) == len(keys):
        return slice(None)
    ordered = np.sort(sample, axis=1)
    if not _tells_rows_apart(sample, ordered):
        return slice(None)
    is_kept = np.count_nonzero(np.abs(sample - _quantile(ordered, 0.5)) > 0, axis=0) < 2
    is_kept[np.unique(keys, return_index=True)[1]] = True
    return slice(None) if is_kept.all() else is_kept


def copies_per_row(sample: Floats) -> float:
    """Return the mean, over rows, of the summed squared correlations with their near-copies.

    A near-copy is far more alike than two rows usually are. A row is its own copy.
    """
    ordered = np.sort(sample, axis=1)
    deviation = (sample - _quantile(ordered, 0.5)).astype(np.float32)
    width = (_quantile(ordered, 0.75) - _quantile(ordered, 0.25)).astype(np.float32)
    scores = deviation / (np.abs(deviation) + width + np.float32(1e-30))  # no outlier dominates
    gaps = np.isnan(scores)
    scores[gaps] = 0
    step = -(-sample.shape[1] // _PROBES)
    probes, squares = scores[:, ::step].T.copy(), scores * scores
    if gaps.any():
        seen = (~gaps).astype(np.float32)
        lengths = (probes * probes @ seen) * (seen[:, ::step].T.copy() @ squares)
    else:
        lengths = np.outer(squares[:, ::step].sum(axis=0), squares.sum(axis=0))
    likeness = probes @ scores / np.sqrt(lengths + np.float32(1e-30))
    np.fill_diagonal(likeness[:, ::step], 0)
    if likeness.max() < _LEAST_LIKENESS or not _tells_rows_apart(sample, ordered):
        return 1.0

    low, usual, high = np.quantile(likeness[:, ::step], [0.1, 0.5, 0.7]).clip(-0.999, 0.999)
    spread = np.max(np.diff(np.arctanh([low, usual, high])) / [1.28, 0.52])  # as if normal
    floor = max(np.tanh(np.arctanh(usual) + 4.5 * spread), _LEAST_LIKENESS)
    i, j = np.nonzero(likeness > min(floor, 0.999))
    alike = np.minimum(likeness[i, j], 1 - 1e-6)
    informed = np.where(np.abs(scores) > 0.25, np.float32(1), np.float32(0))
    shared = (informed[:, ::step].T.copy() @ informed)[i, j]
    is_copy = np.arctanh(alike) * np.sqrt(np.maximum(shared - 2, 0)) > 3.5
    is_sure = alike > _SURE_LIKENESS
    unsure = np.bincount(i[is_copy & ~is_sure], minlength=len(probes))
    share = np.where(is_sure, 1.0, _REPLICATES / np.maximum(unsure[i], _REPLICATES))
    return 1 + float((share * alike**2)[is_copy].sum()) / len(probes)


def _tells_rows_apart(sample: Floats, ordered: Floats) -> bool:
    """Tell whether the distinct columns could take far more joint values than there are rows."""
    distinct = np.unique(_keys(sample.T), return_index=True)[1]
    levels = 1 + np.count_nonzero(np.diff(ordered[distinct], axis=1) > 0, axis=1)
    return bool(np.log(levels).sum() > 3 * np.log(sample.shape[1]) + 3)


def _keys(values: Floats) -> Floats:
    """Return a number for each column of `values`, equal only where the columns are."""
    mix = np.sin(np.arange(1.0, len(values) + 1) ** 2)[:, None]
    return (np.where(np.isnan(values), np.e, values) * mix).sum(axis=0)


def _quantile(ordered: Floats, share: float) -> Floats:
    count = np.count_nonzero(~np.isnan(ordered), axis=1)
    return ordered[np.arange(len(ordered)), (share * count).astype(np.intp), None]
