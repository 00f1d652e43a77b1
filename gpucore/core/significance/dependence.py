"""Measure what rows have in common: a group, a neighbour, a near copy or an unusual spread.

Every array has a row for each column of the table, and NaN for gaps.
"""

import numpy as np
from scipy import sparse

from gpucore.runtime.dtypes import Floats, Ids

_PROBES = 64  # rows that are compared with others; all pairs of rows would be too many
_LEAST_AUTOCORRELATION = 0.1  # less raises the variance of r by under 2%
_MOST_AUTOCORRELATION = 0.999  # keeps the variance across a gap finite
_LEAST_COPY = 0.4  # a row that correlates less with another adds under a sixth of a copy
_SURE_COPY = 0.8  # rows that correlate less may be of one real kind, such as a cell type
_REPLICATES = 3  # so the more of them there are beyond this many, the less they count


def standardise(values: Floats) -> Floats:
    """Scale centred columns to a mean square of 1, with 0 at gaps."""
    gaps = np.isnan(values)
    values = np.where(gaps, 0.0, values)
    squares = np.maximum(np.einsum("ij,ij->i", values, values), 1e-290)
    return values * np.sqrt(np.count_nonzero(~gaps, axis=1) / squares)[:, None]


def group_means(values: Floats, groups: Ids) -> tuple[Floats, Floats]:
    """Return each column's mean in each group, and the number of values behind it."""
    members = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    seen = ~np.isnan(values)
    counts = seen @ members
    return np.where(seen, values, 0.0) @ members / np.where(counts > 0, counts, np.nan), counts


def shrink_group_means(values: Floats, groups: Ids) -> Floats:
    """Shrink the groups' means of centred columns until they vary no more than single samples do.

    This is the transform of generalised least squares for a random intercept. Unlike subtracting
    the means, it costs no sample where the groups do not differ.
    """
    means, counts = group_means(values, groups)
    n_groups = np.count_nonzero(counts, axis=1)
    with np.errstate(all="ignore"):
        within = np.nansum((values - means[:, groups]) ** 2, axis=1) / (counts.sum(1) - n_groups)
        between = np.nansum(counts * means**2, axis=1) / (n_groups - 1)
        ratio = np.fmax(between / within - 1, 0)[:, None]
        kept = 1 / np.sqrt(1 + ratio * counts / counts.mean(axis=1, keepdims=True))
    shrunk = values - ((1 - kept) * means)[:, groups]
    shrunk[within < 1e-20 * between] = np.nan  # such a column says nothing within the groups
    return shrunk


@np.errstate(all="ignore")  # where nearly all steps are 0 or missing, the result is 0
def autocorrelation(values: Floats) -> float:
    """Return the AR(1) coefficient, from how much more values differ two rows apart than one.

    The largest differences are left out: in a table sorted by group, they are the borders.
    """
    n, scores = values.shape[1], np.where(np.isnan(values), np.nan, standardise(values))
    # Centring alone makes unrelated neighbours correlate at -1 / (n - 1).
    beside = _lagged_products(scores, 1).mean() + 1 / (n - 1)
    if n < 6 or beside < _LEAST_AUTOCORRELATION:
        return 0.0
    near, far = (
        np.sort(_row_means((scores[:, lag:] - scores[:, :-lag]) ** 2))[: -2 - n // 8]
        for lag in (1, 2)
    )
    ratio = far.mean() / near.mean()
    found = (ratio - 1) * (1 + 3 / n)  # a short series seems less smooth than it is
    # The steps of a series are all alike. Those that a design or a few factors make are not.
    error = ratio * np.sqrt(sum(np.var(each / each.mean()) / len(each) for each in (near, far)))
    # Nor are its neighbours much less alike than its steps imply, as those of a cycle are.
    if not max(4 * error, _LEAST_AUTOCORRELATION) < found < 3 * beside:
        return 0.0
    # An estimate that is too low leaves some drift, while one too high is harmless.
    return min(found + error, _MOST_AUTOCORRELATION)


def prewhiten(values: Floats, coefficient: float) -> Floats:
    """Return the AR(1) residuals: each value less what the last one observed predicts."""
    places = np.arange(values.shape[1])
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, places), axis=1)[:, :-1]
    carried = (coefficient**places)[places[1:] - last]
    predicted = carried * np.take_along_axis(values, last, axis=1)
    residuals = np.full(values.shape, np.nan)
    residuals[:, 1:] = (values[:, 1:] - predicted) / np.sqrt(1 - carried**2)
    return residuals


def bartlett_factor(values: Floats) -> float:
    """Return the factor by which unequal spread and like neighbours raise the variance of r.

    It is Bartlett's sum of squared autocorrelations, over rows up to three apart.
    """
    n, seen = values.shape[1], ~np.isnan(values)
    scores = np.where(seen, standardise(values), np.nan)
    noise = 1 / (len(values) * seen.mean() ** 2)
    factor = np.mean(_row_means(scores**2) ** 2) - 2 * noise
    for lag in range(1, min(3, n // 3) + 1):
        factor += 2 * (np.mean((_lagged_products(scores, lag) + 1 / n) ** 2) - noise)
    return float(factor)


def unequal_variances(values: Floats) -> Floats | None:
    """Return each row's variance, if these differ more than factors and chance would make them."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    squares = np.square(standardise(values)[:, count > 0])
    observed = squares.sum(axis=0) / count[count > 0]
    fourths = np.einsum("ij,ij->j", squares, squares) / count[count > 0]
    sampling = np.mean((fourths - observed**2) / count[count > 0])
    # Gaussian factors make variances vary twice as much as they do the products of two rows.
    expected = max(2 * _variance_of_likeness(values), sampling, 1e-3)
    if observed.var() < expected * (1.5 + 4 / np.sqrt(len(observed))):  # about 3 standard errors
        return None
    variances = np.full(len(count), observed.mean())
    variances[count > 0] += (1 - expected / observed.var()) * (observed - observed.mean())
    return variances


def copies_per_row(values: Floats) -> float:
    """Return the mean, over rows, of the summed squared correlations with their near copies.

    A near copy is far more alike than two rows usually are. A row is its own copy.
    """
    scores, seen = standardise(values).astype(np.float32), (~np.isnan(values)).astype(np.float32)
    scores /= 1 + np.abs(scores)  # so that no outlier dominates
    probes = slice(None, None, -(-values.shape[1] // _PROBES))
    squares = scores * scores
    products = scores[:, probes].T @ scores
    np.fill_diagonal(products[:, probes], 0)
    # Rows may agree by chance. By Hoeffding's bound, under one other row passes this.
    least = np.float32(2 * np.log(values.shape[1]))
    is_certain = products > np.sqrt(least * (squares[:, probes].T @ squares))
    if not is_certain.any():
        return 1.0
    # Rows of zeros are alike too, but add nothing to a correlation. A floor on lengths mutes them.
    lengths = np.maximum(squares[:, probes].T @ seen, seen[:, probes].T @ squares)
    likeness = products / np.maximum(lengths, 0.7 * lengths.mean())
    # Fit a normal law to the lower quantiles, which copies do not reach, and go 4.5 SD out.
    quantiles = np.arctanh(np.quantile(likeness[:, probes], [0.1, 0.5, 0.7]).clip(-0.999, 0.999))
    deviation = np.max(np.diff(quantiles) / [1.28, 0.52])
    floor = np.clip(np.tanh(quantiles[1] + 4.5 * deviation), _LEAST_COPY, 0.999)
    is_copy = is_certain & (likeness > floor)
    is_sure = likeness > _SURE_COPY
    sure = np.sum(likeness**2, axis=1, where=is_copy & is_sure)
    unsure = np.sum(likeness**2, axis=1, where=is_copy & ~is_sure)
    n_unsure = np.count_nonzero(is_copy & ~is_sure, axis=1)
    unsure *= (_REPLICATES / np.maximum(n_unsure, _REPLICATES)) ** 2
    return 1 + float(np.mean(sure + unsure))


def _variance_of_likeness(values: Floats) -> float:
    """Return the variance, over pairs of different rows, of their mean product."""
    step = -(-values.shape[1] // _PROBES)
    probes = np.ascontiguousarray(standardise(values)[:, ::step])
    products = probes.T @ probes / (len(values) * np.mean(~np.isnan(values[:, ::step])) ** 2)
    return float(products[~np.eye(len(products), dtype=np.bool_)].var())


def _lagged_products(scores: Floats, lag: int) -> Floats:
    return _row_means(scores[:, :-lag] * scores[:, lag:])


def _row_means(values: Floats) -> Floats:
    """Return the mean of each of the table's rows that has a value."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0)[count > 0] / count[count > 0]
