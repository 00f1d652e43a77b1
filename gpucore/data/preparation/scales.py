"""Tell raw counts and unlogged intensities from data that is ready to correlate."""

from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import to_host
from gpucore.data.preparation.matrices import mapped, spaced, stored

NORMALIZATIONS = ("auto", "counts", "log", "none")

LEAST_VARIABLES = 50  # fewer cannot tell depth from a module, and are seldom of one kind
_SAMPLED = 512  # rows, and columns
_PILE = 0.01  # the share of positive values that marks an end of a scale, or a clipping level
_HIGHEST_LOG = 50


def detect_scale(values: Any) -> str:
    """Return "counts", "log" or "none" for a table on the host or on a device."""
    n, p = values.shape
    if p < LEAST_VARIABLES:
        return "none"
    columns = values[:, spaced(p, _SAMPLED)]
    sample = to_host(columns[spaced(n, _SAMPLED)])
    sample = sample.toarray() if sparse.issparse(sample) else sample
    positive = sample[sample > 0]
    if not len(positive) or (sample < 0).any() or np.isinf(positive).any():
        return "none"
    if _are_counts(positive, (sample == 0).any()):
        found = "counts"
    else:
        low, middle, high = np.quantile(positive, [0.01, 0.5, 0.99])
        leans_right = high - middle > 2 * (middle - low)
        found = "log" if leans_right and positive.max() > _HIGHEST_LOG else "none"
    return "none" if found == "none" or (stored(values) < 0).any() else found


def _are_counts(positive: Any, has_zeros: bool) -> bool:
    """Counts are whole, but for reads shared among genes, and no limit cuts them off.

    Genotypes, marks and pixels pile up at their highest value, and clipped intensities at their
    lowest.
    """
    highest, lowest = positive.max(), positive.min()
    is_capped = highest <= 2 or np.mean(positive == highest) > _PILE
    is_floored = not has_zeros and np.mean(positive == lowest) > _PILE
    return bool(np.mean(positive % 1 == 0) > 0.5 and not is_capped and not is_floored)


def log_unit(values: Any) -> tuple[float, bool]:
    """Return the unit in which to take logarithms, and whether zeros call for adding 1."""
    entries = stored(values)
    positive = entries[entries > 0]
    if not len(positive):
        return 1.0, True
    if len(positive) + np.isnan(entries).sum() == values.shape[0] * values.shape[1]:
        return float(positive.min()) / 2, False
    return min(float(np.median(positive)), 1.0), True


def logarithms(values: Any, units: Any, adds_one: bool) -> Any:
    """Return log(1 + x / unit), or else log(x / unit) and at least 0. Each row has its unit."""

    def take(entries: Any, unit: Any) -> None:
        entries /= unit
        if adds_one:
            np.log1p(entries, out=entries)
        else:
            np.log(np.maximum(entries, 1.0, out=entries), out=entries)

    return mapped(values, take, units)
