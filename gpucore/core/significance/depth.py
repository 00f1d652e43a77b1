"""Find the sequencing depth of each sample, in a table of counts or other amounts.

Depth lifts all columns of a row at once, so unrelated columns correlate. A module does the same to
its own columns only, which is how the two are told apart.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import to_host
from gpucore.runtime.dtypes import Floats, Ids

_LEAST_COLUMNS = 20  # fewer cannot tell depth from one module
_LEAST_SLOPE = 0.5  # a column in proportion to the depth has 1, and one that ignores it 0


def find_depths(table: Any, sample: Ids, step: int, is_normalised: bool) -> list[Floats]:
    """Return measures of depth for every `step`th row, or none if depth moves few columns.

    `table` is the data as given, and `sample` some of its columns. Normalising takes depth out of
    the values, but not out of the chance that one is zero.
    """
    if len(sample) < _LEAST_COLUMNS:
        return []
    amounts = given_columns(table, sample, step)
    if (amounts < 0).any():
        return []
    amounts = amounts[np.fmax.reduce(amounts, axis=1) > np.fmin.reduce(amounts, axis=1)]
    if len(amounts) < _LEAST_COLUMNS:
        return []
    is_whole = not (amounts > np.floor(amounts)).any()
    if not (_are_counts(amounts) if is_whole else _are_amounts(amounts, table)):
        return []
    found = [_common_level(np.sign(amounts[(amounts == 0).any(axis=1)]))]
    if not is_normalised and (level := _common_level(amounts)) is not None:
        found = [level, _totals(table, step)] if is_whole else [level, *found]
    return [depth for depth in found if depth is not None and np.ptp(depth) > 1e-6 * depth.max()]


def given_columns(table: Any, nodes: Ids, step: int) -> Floats:
    """Return a dense row for each node, with its values in every `step`th sample."""
    if sparse.issparse(table):
        return table[:, nodes][::step].toarray().T.astype(np.float64)
    return to_host(table[::step][:, nodes]).T.astype(np.float64)


def _are_counts(amounts: Floats) -> bool:
    """Counts vary at least as Poisson's do; marks on a scale vary less."""
    return bool(np.quantile(np.nanvar(amounts, axis=1) / np.nanmean(amounts, axis=1), 0.75) > 0.7)


def _are_amounts(amounts: Floats, table: Any) -> bool:
    """Tell whether values are often zero, lean to the right, or are shares of a fixed total."""
    if np.mean(amounts == 0) > 0.02:
        return True
    if np.mean(amounts < np.nanmean(amounts, axis=1, keepdims=True)) > 0.53 * np.mean(amounts > 0):
        return True
    totals = _totals(table, -(-table.shape[0] // 8))
    return bool(np.ptp(totals) < 1e-2 * totals.max())


def _common_level(amounts: Floats) -> Floats | None:
    """Return the level of each row, if the typical column is in proportion to it."""
    seen = ~np.isnan(amounts)
    values = np.where(seen, amounts, 0.0)
    mean = values.sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True)
    excess = values / mean - seen
    variance = np.einsum("ij,ij->i", excess, excess) / seen.sum(axis=1)
    if len(variance) < _LEAST_COLUMNS:
        return None
    weight = 1 / np.maximum(variance, np.quantile(variance, 0.1) + 1e-12)
    total = np.maximum(weight @ seen, 1e-300)
    level = weight @ excess / total
    others = (level - weight[:, None] * excess / total) * seen
    # A level measured with noise lowers every slope alike, so slopes count against their mean.
    slopes = np.einsum("ij,ij->i", excess, others) / seen.sum(axis=1)
    shares = weight / weight.sum()
    average, order = shares @ slopes, np.argsort(slopes)
    typical = slopes[order[np.searchsorted(np.cumsum(shares[order]), 0.5)]]
    chance = np.sqrt(2 / len(level)) * shares @ (shares * variance)
    return 1 + level if average > 3 * chance and typical > _LEAST_SLOPE * average else None


def _totals(table: Any, step: int) -> Floats:
    """Return row totals, with a gap counted at its row's and its column's usual level."""
    rows = table[::step]
    totals = np.ravel(to_host(rows.sum(axis=1, dtype=np.float64)))
    if not np.isnan(totals).any():
        return totals
    if sparse.issparse(rows):
        rows = rows.copy()
        rows.data[np.isnan(rows.data)] = 0
        return np.ravel(rows.sum(axis=1, dtype=np.float64))
    rows = to_host(rows)
    seen = ~np.isnan(rows)
    values, totals = np.where(seen, rows, 0.0), np.ones(len(rows))
    for _ in range(4):
        usual = values.sum(axis=0) / np.maximum(totals @ seen, 1e-300)
        totals = values.sum(axis=1) / np.maximum(seen @ usual, 1e-300)
    return totals
