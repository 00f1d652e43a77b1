"""Decide whether a table holds amounts, such as counts or intensities, that are not yet logged.

Amounts have a long right tail, and their spread keeps growing with their mean. Marks, genotypes,
lab values and logarithms lack one or the other. Neither sign depends on the unit.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import array_module, to_host
from gpucore.data.inputs.matrices import dense, spaced, stored, with_stored
from gpucore.runtime.dtypes import Floats

LEAST_VARIABLES = 50  # fewer cannot tell depth from a module, and are seldom of one kind

_ROWS, _COLUMNS, _ABUNDANT = 128, 200, 100  # that are read: enough for the medians taken below
# The highest values over the median. Logarithms stay under the first, and marks under both.
_VAST_TAIL, _LONG_TAIL = 50.0, 2.5
_WIDE_RANGE = 4.0  # of the columns' means, from the 10th to the 90th percentile
# Spread grows as this power of the mean: 0.5 for Poisson counts, up to 1 for real amounts, and
# about 0 or less for their logarithms.
_LEAST_GROWTH = 0.4
_SKEWED = 0.1  # of the average column; amounts that vary by 5% reach it
_HIGHEST_LOG = 30.0  # of a count, in base 2
_SOME_ZEROS = 0.005  # of the values: more than the odd dead one
_FLOOR_ROWS = 8  # enough to see that share of zeros
_NEARLY_ALL = 0.9  # of the columns follow depth, and no module is so large


class Amounts(NamedTuple):
    """What the values of a table are."""

    kind: str = "none"  # "counts" if samples differ in depth, "log" for other amounts, or "none"
    unit: float = 1.0  # the value of one count
    is_shallow: bool = False  # most of what is seen at all is seen under ten times, as in cells
    zeros_are_gaps: bool = False  # 0 stands for "not measured", as in proteomics


def examine(values: Any, kind: str = "auto") -> Amounts:
    """Describe a table from a sample of it. Any `kind` but "auto" is taken as given."""
    n, p = values.shape
    if kind == "none" or (kind == "auto" and p < LEAST_VARIABLES):
        return Amounts()
    rows = values[examined_rows(n)]
    if kind == "auto" and (_has_negatives(rows[:1]) or _has_negatives(rows)):  # one row is quick
        return Amounts()
    typical, abundant = _sampled_columns(rows)
    if not typical.size or not np.isfinite(abundant[abundant > 0]).all():
        return Amounts("none" if kind == "auto" else kind)

    zeros_are_gaps = _zeros_are_gaps(typical)
    if zeros_are_gaps:
        typical[typical == 0] = abundant[abundant == 0] = np.nan
    if kind == "auto":
        kind = _kind(typical, abundant, _has_fixed_total(rows))
        if kind == "none" or _has_negatives(values):
            return Amounts()
    unit = _one_count(typical)
    is_shallow = np.median(typical[typical > 0]) < 10 * unit
    return Amounts(kind, unit, bool(is_shallow), zeros_are_gaps)


def are_log_counts(values: Any) -> bool:
    """Tell whether a table that holds no amounts would hold counts, with zeros, if unlogged."""
    rows = values[examined_rows(values.shape[0])]
    if not sparse.issparse(rows) and not _has_floor(rows):
        return False
    xp, entries = array_module(rows), stored(rows)
    if (entries > _HIGHEST_LOG).any() or not (entries % 1 > 0).any():
        return False
    unlogged = with_stored(rows, xp.expm1(entries.astype(np.float64) - floor(rows)))
    return examine(rows).kind == "none" and examine(unlogged).kind == "counts"


def floor(logs: Any) -> Any:
    """Return what a count of 0 has become in each sample, to broadcast against stored values.

    That is 0 under log1p. A prior count, as voom and edgeR add, makes it another number.
    """
    if sparse.issparse(logs):
        return 0.0
    return array_module(logs).where(logs == logs, logs, np.inf).min(axis=1, keepdims=True)


def _has_negatives(values: Any) -> bool:
    return bool((stored(values) < 0).any())


def _has_floor(rows: Any) -> bool:
    """Tell whether several variables share the least value of a sample, as its zeros do."""
    few = rows[spaced(len(rows), _FLOOR_ROWS)]
    n_tied = (few == floor(few)).sum() - len(few)
    return bool(n_tied > _SOME_ZEROS * few.size)


def examined_rows(n_samples: int) -> slice:
    """Return the rows that `examine` judges by."""
    return spaced(n_samples, _ROWS)


def _sampled_columns(rows: Any) -> tuple[Floats, Floats]:
    """Return columns from the whole range of means, and from its top.

    They are chosen by their values, so their order in the table does not matter.
    """
    xp, entries = array_module(rows), stored(rows)
    known = with_stored(rows, xp.where(entries == entries, entries, 0).astype(np.float64))
    if sparse.issparse(known):
        known = known.tocsc()
    # Float32 hides the last bits, in which the sums of two kinds of hardware differ.
    with np.errstate(over="ignore"):
        totals = to_host(known.sum(axis=0).astype(np.float32)).ravel()
        moments = to_host(known.T @ xp.sqrt(xp.arange(2.0, rows.shape[0] + 2))).astype(np.float32)
    order = np.lexsort((moments, totals))[np.count_nonzero(totals <= 0) :]
    top = order[-max(min(len(order) // 2, _ABUNDANT), len(order) // 50, 1) :]
    typical, abundant = order[spaced(len(order), _COLUMNS)], top[spaced(len(top), _ABUNDANT)]
    return dense(rows[:, typical]), dense(rows[:, abundant])


def _kind(typical: Floats, abundant: Floats, has_fixed_total: bool) -> str:
    follows_depth = _follows_depth(abundant)
    if follows_depth and _are_noisy_whole_numbers(typical) and _is_skewed(abundant):
        return "counts"  # even if all columns are about as abundant
    if not _is_unlogged(typical, abundant):
        return "none"
    low, high = np.quantile(np.nanmean(typical, axis=0), [0.1, 0.9])
    is_wide, is_skewed = high >= _WIDE_RANGE * low, _is_skewed(typical)
    if (follows_depth or has_fixed_total) and (is_wide or is_skewed):
        return "counts"
    has_zeros = np.mean(typical == 0) > _SOME_ZEROS
    if is_wide and (has_zeros or _are_noisy_whole_numbers(typical)):
        return "counts"
    return "log" if is_skewed else "none"


def _is_unlogged(typical: Floats, abundant: Floats) -> bool:
    highest = np.quantile(abundant[abundant > 0], 0.995)
    if highest >= _VAST_TAIL * np.median(typical[typical > 0]):
        return True
    has_long_tail = highest >= _LONG_TAIL * np.median(abundant[abundant > 0])
    return bool(has_long_tail and _growth(abundant) >= _LEAST_GROWTH)


def _has_fixed_total(rows: Any) -> bool:
    """Tell whether the rows are shares of a total, to within the rounding of a file."""
    totals = to_host(rows.sum(axis=1))
    return bool(np.ptp(totals) < 0.01 * totals.max())


def _growth(columns: Floats) -> float:
    """Return the power of the mean with which the standard deviation grows."""
    mean, spread = np.nanmean(columns, axis=0), np.nanstd(columns, axis=0)
    x, y = np.log(mean[spread > 0]), np.log(spread[spread > 0])
    if len(x) < 2 or np.ptp(x) == 0:
        return 0.0
    x -= x.mean()
    return float(x @ y / (x @ x))


def _is_skewed(columns: Floats) -> bool:
    """Tell whether the average column leans to the right, by three standard errors."""
    relative = columns / np.nanmean(columns, axis=0) - 1
    variance, third = np.nanmean(relative**2, axis=0), np.nanmean(relative**3, axis=0)
    skewness = third / np.maximum(variance, 1e-12) ** 1.5
    return bool(skewness.mean() > max(_SKEWED, 3 * skewness.std() / np.sqrt(len(skewness))))


def _follows_depth(columns: Floats) -> bool:
    """Tell whether nearly all columns rise with the level of the others in the same sample."""
    excess = np.nan_to_num(np.sqrt(columns) / np.nanmean(np.sqrt(columns), axis=0) - 1)
    others = excess.sum(axis=1, keepdims=True) - excess
    return bool(np.mean(np.sum(excess * others, axis=0) > 0) >= _NEARLY_ALL)


def _are_noisy_whole_numbers(columns: Floats) -> bool:
    """Tell whether the values are whole, uncapped, and vary at least as Poisson counts do."""
    positive = columns[columns > 0]
    # Over 1% of the values pile up at the top of a scale, or at a floor that is not 0.
    is_capped = np.mean(positive == positive.max()) > 0.01
    is_floored = np.mean(positive == positive.min()) > 0.01 and not (columns == 0).any()
    noise = np.nanvar(columns, axis=0) / np.nanmean(columns, axis=0)
    is_noisy = np.quantile(noise, 0.1) > 0.5  # 1, less the error of a few samples
    return bool(_are_whole(positive) and is_noisy and not is_capped and not is_floored)


def _are_whole(positive: Floats) -> bool:
    """Reads that are shared among genes leave some counts fractional."""
    return bool(np.mean(positive % 1 == 0) > 0.5)


def _zeros_are_gaps(columns: Floats) -> bool:
    """Tell whether 0 lies far below the other values of its column, instead of one step below."""
    share = np.mean(columns == 0, axis=0)
    partial = columns[:, (share > 0) & (share <= 0.5)]
    if partial.shape[1] < 5:  # too few to judge, and to matter
        return False
    seen = np.where(partial > 0, partial, np.nan)
    if columns[columns > 0].min() >= 1000:  # nothing that is counted starts so high
        return not _are_multiples(columns[columns > 0])
    # Counts that are sometimes 0 vary by at least 45% when they are not.
    return bool(np.median(np.nanstd(seen, axis=0) / np.nanmean(seen, axis=0)) < 0.35)


def _are_multiples(positive: Floats) -> bool:
    return _are_whole(positive / positive.min())


def _one_count(columns: Floats) -> float:
    """Return the value of one count, which TPM, shares and scaled counts do not state."""
    positive = columns[columns > 0]
    if _are_multiples(positive) and np.mean(positive == positive.min()) > 0.01:
        return float(positive.min())
    if _are_whole(positive) and positive.min() < 1000:
        return 1.0
    has_zero = (columns == 0).any(axis=0)
    if has_zero.mean() < 0.05:  # no value is near the limit of detection, so none may count as rare
        return float(positive.min()) / 10
    return float(np.median(np.where(columns > 0, columns, np.inf)[:, has_zero].min(axis=0)))
