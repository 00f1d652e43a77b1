"""Measure each sample's sequencing depth by the genes that change least."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import array_module, to_host
from gpucore.data.inputs.matrices import spaced, stored, with_stored
from gpucore.runtime.dtypes import Floats

AMPLE = 10  # counts; below that, counting noise is over 30% of a value

_ROUNDS = 4  # of weighing the genes; the factors have settled by then
_MOST_ROWS = 2048  # from which the genes' weights are learnt
_FIRST_DISPERSION = 0.1  # a usual squared coefficient of variation, until it is measured


@dataclass(frozen=True)
class Sizes:
    """A sample's size factor is its weighted total over that of the average fitted sample.

    A gene weighs the inverse of the variance that a quiet gene of its abundance has, so a few
    abundant genes cannot sway the total. A gene that varies more than that loses its weight
    quickly, so neither can a large group of genes that change together.
    """

    weights: Floats
    rates: Floats  # each gene's mean count at a size factor of 1

    @classmethod
    def fit(cls, values: Any, unit: float) -> "Sizes":
        """Weigh the genes of a table in which one count has the value `unit`."""
        counts, gaps = _split(values[fitted_rows(values.shape[0])])
        squares = with_stored(counts, stored(counts) ** 2)
        ones = np.ones(counts.shape[0])
        totals, n_seen = _times(counts.T, ones), _over_observed(gaps, ones, axis=0)
        rates = _ratio(totals, n_seen)
        weights = even = 1 / (unit + _FIRST_DISPERSION * rates)
        for _ in range(_ROUNDS):
            factors = _factors(counts, gaps, weights, rates)
            rates = _ratio(totals, _over_observed(gaps, factors, axis=0))
            chi_squared = _ratio(_times(squares.T, _ratio(ones, factors)), rates) - totals
            weights = _weights(
                chi_squared / np.maximum(n_seen - 1, 1), rates, totals, unit, len(ones)
            )
        sizes = cls(rounded(weights), rounded(rates))
        if sizes.are_followed(counts, factors):
            return sizes
        # Where no gene is quiet, the weights settle on one module. All genes then count alike.
        return cls(rounded(even), rounded(_ratio(totals, n_seen)))

    def factors(self, values: Any, variables: Any = slice(None)) -> Floats:
        """Return the size factors of samples that hold these variables; 0 if they are empty."""
        return _factors(*_split(values), self.weights[variables], self.rates[variables])

    def are_followed(self, values: Any, factors: Floats) -> bool:
        """Tell whether the typical abundant gene is in proportion to the factors.

        Its slope on them is then 1. It is 0 if they only follow one module of a few.
        """
        rows = fitted_rows(values.shape[0])
        centred = factors[rows] - factors[rows].mean()
        products = _times(_split(values[rows])[0].T, centred)
        slopes = _ratio(products, self.rates * (centred @ centred))
        return bool(np.median(slopes[self.rates >= np.quantile(self.rates, 0.9)]) > 0.5)


@dataclass(frozen=True)
class DepthCurves:
    """Parabolas in log depth, by which models stored in format 1 weigh and adjust samples."""

    limits: tuple[float, float]  # of log depth; the curves are flat beyond them
    has_trend: bool
    log_variance: Floats

    def powers(self, factors: Floats) -> Floats:
        """Return 1, t and t², where t is log depth on a scale from -1 to 1."""
        depths = np.log(np.where(factors > 0, factors, 1.0))
        return np.vander(np.interp(depths, self.limits, (-1.0, 1.0)), 3, increasing=True)

    def weights(self, factors: Floats) -> Floats:
        """Return the factor that gives each sample the same variance."""
        return np.exp(-0.5 * self.powers(factors) @ self.log_variance)


def share_detected(values: Any, zero: Any) -> Floats:
    """Return, for each sample, the share of its observed values that are above its `zero`."""
    entries = stored(values)
    detected = to_host(with_stored(values, entries > zero).sum(axis=1))
    missing = to_host(with_stored(values, entries != entries).sum(axis=1))
    return _ratio(detected, values.shape[1] - missing)


def fitted_rows(n_samples: int) -> slice:
    """Return the rows from which the genes' weights are learnt."""
    return spaced(n_samples, _MOST_ROWS)


def _weights(noise: Floats, rates: Floats, totals: Floats, unit: float, n: int) -> Floats:
    """Weigh genes by their variance over their mean, which for counts is 1 + dispersion x mean."""
    if not rates.any():
        return np.ones(len(rates))
    # From this mean up, n samples give a dispersion to within 0.05.
    measurable = unit * np.sqrt(2 / n) / 0.05
    is_abundant = rates >= min(measurable, np.quantile(rates[rates > 0], 0.75))
    is_abundant &= totals >= min(AMPLE * unit, totals[is_abundant].max())  # or they show nothing
    dispersions = (noise[is_abundant] - unit) / rates[is_abundant]
    # The lower quartile is a quiet gene's even if half of all genes change.
    quiet = unit + max(np.quantile(dispersions, 0.25), 0.0) * rates
    # With the fourth power, a gene whose variance a change doubles keeps 6% of its weight.
    return (quiet / np.maximum(noise, quiet)) ** 4 * unit / quiet


def _factors(counts: Any, gaps: Any, weights: Floats, rates: Floats) -> Floats:
    expected = _over_observed(gaps, weights * rates, axis=1)
    return _ratio(_times(counts, weights), expected)


def rounded(figures: Floats) -> Floats:
    """Keep 20 bits, so that the order in which some hardware adds up a total does not show."""
    fractions, exponents = np.frexp(figures)
    return np.ldexp(np.rint(np.ldexp(fractions, 20)), exponents - 20)


def _split(values: Any) -> tuple[Any, Any]:
    """Return the counts with 0 in each gap, and a matrix with 1 in each gap, or else None."""
    entries = stored(values).astype(np.float64, copy=False)
    is_gap = entries != entries
    if not is_gap.any():
        return with_stored(values, entries), None
    counts = array_module(entries).where(is_gap, 0.0, entries)
    return with_stored(values, counts), with_stored(values, is_gap.astype(np.float64))


def _over_observed(gaps: Any, figures: Floats, axis: int) -> Any:
    """Add up, for each column (axis 0) or row (axis 1), the figures of the values it has."""
    if gaps is None:
        return figures.sum()
    return figures.sum() - _times(gaps.T if axis == 0 else gaps, figures)


def _times(matrix: Any, vector: Floats) -> Floats:
    if sparse.issparse(matrix):
        return matrix @ vector
    return to_host(matrix @ array_module(matrix).asarray(vector))


def _ratio(above: Floats, below: Any) -> Floats:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
