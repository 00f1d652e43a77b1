"""Reduce samples to what a test compares: residuals of the samples, or of their groups' means."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.measures import Measure
from gpucore.data.samples.regression import orthonormal
from gpucore.runtime.dtypes import Floats, Integers
from gpucore.runtime.memory import require_memory

_ROUNDING = 1e-10  # a residual with less than this share of its column's sum of squares is 0


class Comparison:
    """Some rows, and the linear model that adjusts any column on them.

    The *units* are the samples, or with `groups` their means. With `is_within` the units are the
    samples, and the group is one more covariate. `freedom` is that of a partial correlation.
    """

    def __init__(
        self,
        rows: Integers,
        covariates: pd.DataFrame,
        groups: Any,
        is_within: bool,
        measure: Measure,
    ) -> None:
        self.rows, self.is_within, self._measure = rows, is_within, measure
        self.groups: Any = None if groups is None else pd.factorize(groups[rows])[0]
        self._is_of_means = groups is not None and not is_within
        columns = [column for _, column in covariates.iloc[rows].items()]
        numbers = self.units(covariates.select_dtypes(float).to_numpy(float))
        if not measure.is_linear:  # an eigengene of ranks follows a covariate's ranks too
            numbers = np.hstack([numbers, self._transformed(numbers)])
        categories = [pd.factorize(column)[0] for column in columns if column.dtype.kind != "f"]
        if is_within:
            categories.append(self.groups)

        # Subtracting its levels' means removes a category, however many levels it has, with no
        # matrix. That works for one category only (Frisch-Waugh-Lovell), so take the largest.
        n_units = len(numbers)
        self._levels = np.zeros(n_units, np.intp)
        if categories and not self._is_of_means:
            categories.sort(key=np.max)
            self._levels = categories.pop()
        width = sum(int(codes.max()) + 1 for codes in categories)
        require_memory(32 * n_units * width, f"Adjusting for covariates of {width:,} levels")
        design = np.hstack([numbers, *map(self._indicators, categories)])
        self._basis = np.empty((0, n_units))  # so far `residuals` only subtracts the means
        if design.shape[1]:
            self._basis = orthonormal(self.residuals(design))[0]
        self.n_independent = len(rows) if groups is None else len(pd.unique(self.groups))
        self.freedom = n_units - int(self._levels.max() + 1) - len(self._basis) - 1

    def units(self, values: Floats) -> Floats:
        """Take columns with a row for each sample to a row for each unit.

        They are scaled to run from 0 to 1, so that no square overflows and a constant is exactly 0.
        """
        values = values[self.rows].astype(np.float64, copy=False)
        values = values - np.fmin.reduce(values)
        ranges = np.fmax.reduce(values)
        values /= np.where(ranges > 0, ranges, 1.0)
        if self._is_of_means:
            return pd.DataFrame(values).groupby(self.groups).mean().to_numpy()
        return values

    def residuals(self, units: Floats) -> Floats:
        """Return what least squares leaves of each column. It fits a gap as the column's mean."""
        if (gaps := np.isnan(units)).any():
            means = np.nansum(units, axis=0) / np.maximum(np.sum(~gaps, axis=0), 1)
            return np.where(gaps, np.nan, self.residuals(np.where(gaps, means, units)))
        left = units - level_means(units, self._levels)[self._levels]
        left -= self._basis.T @ (self._basis @ left)
        is_explained = np.mean(left**2, axis=0) <= _ROUNDING * units.var(axis=0)
        left[:, is_explained] = 0.0
        return left

    def adjusted(self, values: Floats) -> Floats:
        """Return columns whose Pearson correlations are the measure's partial correlations.

        It is the residuals that are ranked or weighted. Ranks of the values would be curved in a
        covariate, and what a straight line left of two such curves would correlate.
        """
        left = self.residuals(self.units(values))
        if not self._measure.is_linear:
            left = self.residuals(self._transformed(left))
        return left

    def trait_scores(self, values: Floats) -> Floats:
        """Adjust one trait, and give it length 1. Two values hold no outlier, and stay unranked."""
        units = self.units(values[:, None])
        if np.isin(units, (units.min(), units.max())).all():
            return unit_length(self.residuals(units))[:, 0]
        return unit_length(self.adjusted(values[:, None]))[:, 0]

    def _transformed(self, units: Floats) -> Floats:
        block = np.array(units.T, order="C")
        self._measure.transform_observed(block)
        return block.T

    def _indicators(self, codes: Integers) -> Floats:
        """Return each unit's share of each level, which for a sample is 0 or 1."""
        if self._is_of_means:
            return level_means(_members(codes).T, self.groups).toarray()
        return _members(codes).T.toarray()


def level_means(values: Any, codes: Integers) -> Any:
    """Average the rows that have the same code. Every code from 0 to the highest must occur."""
    return _members(codes) @ values / np.bincount(codes)[:, None]


def unit_length(columns: Floats) -> Floats:
    """Scale each column to length 1, unless it is 0."""
    lengths = np.linalg.norm(columns, axis=0)
    return columns / np.where(lengths > 0, lengths, 1.0)


def _members(codes: Integers) -> sparse.csr_array:
    """Return levels by rows, with 1 where a row has the level."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
