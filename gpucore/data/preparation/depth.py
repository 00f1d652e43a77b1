"""Measure each sample's sequencing depth, and what is left of it after dividing by it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.preparation.matrices import dense, mapped, spaced
from gpucore.data.preparation.prepared import orthonormal, project
from gpucore.runtime.dtypes import Flags, Floats

_LEAST_SAMPLES = 20  # with fewer, a curve in depth would take much of the signal with it
_SAMPLED_VALUES = 1 << 23
_RARE = 0.05  # of the samples; a variable seen in fewer says little about any of them
# Either fault is mended once it would make chance correlations some 20 to 50% more frequent.
_SHIFT = 0.1  # of the correlation of unrelated variables, in standard deviations
_INFLATION = 1.02  # of its variance


@dataclass(frozen=True)
class Sizes:
    """A sample's size factor is its weighted total over that of the average fitted sample.

    A variable weighs the inverse of its variance over its mean, so the abundant and the changing
    ones, which sway a plain total, count for little.
    """

    weights: Floats
    rates: Floats  # each variable's mean count at a size factor of 1

    @classmethod
    def fit(cls, values: Any) -> "Sizes":
        counts, gaps = _split(values)
        n, p = counts.shape
        totals, n_seen = counts.T @ np.ones(n), n - gaps.T @ np.ones(n)
        squares = mapped(counts, lambda entries, _: np.square(entries, out=entries))
        found = cls(np.ones(p), totals / np.maximum(n_seen, 1))
        for _ in range(3):
            factors = found._factors(counts, gaps)
            rates = _ratio(totals, factors.sum() - gaps.T @ factors)
            chi_squared = _ratio(squares.T @ _ratio(1.0, factors), rates) - totals
            found = cls(1 / np.maximum(chi_squared / np.maximum(n_seen - 1, 1), 1.0), rates)
        return found

    def factors(self, values: Any, variables: Any = slice(None)) -> Floats:
        """Return the size factors of samples that hold these variables; 0 if they are empty."""
        return Sizes(self.weights[variables], self.rates[variables])._factors(*_split(values))

    def _factors(self, counts: Any, gaps: Any) -> Floats:
        expected = self.weights * self.rates
        return _ratio(counts @ self.weights, expected.sum() - gaps @ expected)


@dataclass(frozen=True)
class DepthCurves:
    """How the mean and the variance of normalised counts still follow log depth, as parabolas.

    Dividing by depth cannot lift a zero, so rare genes rise with depth, and shallow samples are
    noisier. Either makes unrelated genes correlate.
    """

    limits: tuple[float, float]  # of log depth; the curves are flat beyond them
    has_trend: bool
    log_variance: Floats  # the parabola's coefficients; zeros where samples need no weights

    @classmethod
    def fit(cls, logs: Any, factors: Floats, covariates: Floats) -> "DepthCurves | None":
        """Return None where depth leaves no trace that matters."""
        rows = factors > 0
        n, depths = int(rows.sum()), np.log(factors[rows])
        if n < _LEAST_SAMPLES + covariates.shape[1] or np.ptp(depths) < 1e-6:
            return None
        sample = _sampled(logs, rows)
        limits = float(depths.min()), float(depths.max())
        powers = cls(limits, True, np.zeros(3)).powers(factors[rows])
        plain = np.column_stack([np.ones(n), covariates[rows]])
        scores = _unit_residuals(sample, orthonormal(plain)[0])
        if scores.shape[1] < 4:
            return None
        basis = orthonormal(np.column_stack([plain, powers]))[0]
        variance = np.mean(_unit_residuals(sample, basis) ** 2, axis=1)
        room = 1 - np.sum(basis**2, axis=0)
        is_free = (room > 1e-6) & (variance > 0)
        curve = np.linalg.lstsq(powers[is_free], np.log(variance[is_free] / room[is_free]))[0]
        curve[0] -= np.mean(powers @ curve)
        fitted = np.exp(powers @ curve)
        is_uneven = np.mean(fitted**2) > _INFLATION * np.mean(fitted) ** 2
        # Biology moves genes either way, but this fault moves all genes of like abundance one way.
        r = (depths - depths.mean()) @ scores / (depths.std() * np.sqrt(n))
        bias = max(abs(np.median(quarter)) for quarter in np.array_split(r, 4))
        has_trend = bool(bias**2 * np.sqrt(n) > _SHIFT)
        return cls(limits, has_trend, curve * is_uneven) if has_trend or is_uneven else None

    def powers(self, factors: Floats) -> Floats:
        """Return 1, t and t², where t is log depth on a scale from -1 to 1."""
        depths = np.log(np.where(factors > 0, factors, 1.0))
        return np.vander(np.interp(depths, self.limits, (-1.0, 1.0)), 3, increasing=True)

    def weights(self, factors: Floats) -> Floats:
        """Return the factor that gives each sample the same variance."""
        return np.exp(-0.5 * self.powers(factors) @ self.log_variance)


def _sampled(logs: Any, rows: Flags) -> Floats:
    """Return some of the columns that are not rare, the least abundant first."""
    n = logs.shape[0]
    seen = np.ravel((logs > 0).sum(axis=0))
    common = np.flatnonzero(seen >= min(_RARE * n, np.quantile(seen, 0.75)))
    most = int(np.clip(_SAMPLED_VALUES // n, 32, 1000))
    sample = dense(logs[:, common[spaced(len(common), most)]])[rows]
    return sample[:, np.argsort(np.nansum(sample, axis=0), kind="stable")]


def _unit_residuals(sample: Floats, basis: Floats) -> Floats:
    """Return what the basis leaves of each column, at length 1; those with nothing are dropped."""
    trend, squares = project(sample, basis)
    return np.nan_to_num(sample - basis.T @ trend.T)[:, squares > 0] / np.sqrt(squares[squares > 0])


def _split(values: Any) -> tuple[Any, Any]:
    """Return the counts with 0 in each gap, and a matrix with 1 in each gap; both are sparse."""
    counts = sparse.csc_array(values, dtype=np.float64)
    if not np.isnan(counts.data).any():
        return counts, sparse.csc_array(counts.shape)
    gaps = sparse.csc_array(
        (np.isnan(counts.data) * 1.0, counts.indices, counts.indptr), counts.shape
    )
    return mapped(counts, lambda entries, _: np.nan_to_num(entries, copy=False)), gaps


def _ratio(above: Any, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(below)), where=below > 0)
