"""The p-value of a correlation between a trait and each eigengene.

Student's t test holds its level if either of the two is normal, and nearly so if the trait is
balanced. For a rare or skewed trait it does not: a few extreme samples of an eigengene meet a few
of the trait far more often than it allows. Such a trait must also pass a permutation test.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special, stats

from gpucore.analysis.comparison import Comparison, level_means, unit_length
from gpucore.analysis.design import LEAST_SAMPLES
from gpucore.runtime.dtypes import Floats

_NOT_NORMAL = 5.99  # Jarque and Bera's statistic at the 5% level
_HIGHLY_SKEWED = 1.0  # Bulmer's rule; cases reach it when they are 27% of the samples or fewer
_SHUFFLES = 2000  # enough for one finding to be significant in a table of 50 traits
_SHUFFLED_VALUES = 1 << 18  # bounds the time; with many samples the normal scores have the power


class Associations:
    """Tests of some eigengenes, without gaps on the comparison's rows, against any trait."""

    def __init__(self, comparison: Comparison, profiles: Floats) -> None:
        self._comparison = comparison
        self._scores = unit_length(comparison.adjusted(profiles))

    def test(self, values: Floats) -> tuple[Floats, Floats, int]:
        """Return each eigengene's correlation, its p-value, and the samples or groups tested."""
        comparison = self._comparison
        trait = comparison.trait_scores(values)
        r = np.clip(trait @ self._scores, -1.0, 1.0)
        r[~self._scores.any(axis=0)] = np.nan
        if not trait.any() or comparison.freedom < 1:
            return np.full(len(r), np.nan), np.full(len(r), np.nan), comparison.n_independent
        p_values = _student(r, comparison.freedom)
        if _is_skewed_or_heavy_tailed(trait):
            p_values = np.maximum(p_values, self._by_permutation(trait, r))
        if not comparison.is_within:
            return r, p_values, comparison.n_independent
        # Groups cannot agree better than the noise of their samples allows. They seem to when an
        # eigengene's few high values all miss a rare trait, so both tests must pass.
        slopes = self._slopes(values, trait)
        return r, np.maximum(p_values, _mean_is_zero(slopes)), len(slopes)

    def _by_permutation(self, trait: Floats, r: Floats) -> Floats:
        """Take the better of two tests, doubled by Bonferroni's rule.

        The permutations of normal scores follow Student's law, so that test has no floor from a
        number of shuffles. The pooled test has the power where a few samples stand far apart.
        """
        normal = _student(trait @ self._normal_scores, self._comparison.freedom)
        return np.minimum(2 * np.minimum(normal, self._pooled(trait, r)), 1.0)

    @cached_property
    def _normal_scores(self) -> Floats:
        """The adjusted eigengenes, with each rank replaced by its quantile of the normal law."""
        n = len(self._scores)
        order = np.random.default_rng(0).permutation(n)  # ties must not follow the order of rows
        ranks = np.empty(self._scores.shape)
        ranks[order] = stats.rankdata(self._scores[order], "ordinal", axis=0)
        return unit_length(self._comparison.residuals(special.ndtri((ranks - 0.5) / n)))

    def _pooled(self, trait: Floats, r: Floats) -> Floats:
        """Return the share of pairs of a shuffled trait and any eigengene that reach each |r|."""
        count = np.clip(_SHUFFLED_VALUES // len(trait), 1, _SHUFFLES)
        shuffled = np.random.default_rng(0).permuted(np.tile(trait, (count, 1)), axis=1).T
        shuffled = unit_length(self._comparison.residuals(shuffled))
        null = np.abs(shuffled.T @ self._scores[:, ~np.isnan(r)])
        null = np.sort(null, axis=None)
        n_below = null.searchsorted(np.abs(r) - 1e-9)  # a shuffle that changes nothing must count
        return (1 + len(null) - n_below) / (1 + len(null))

    def _slopes(self, values: Floats, trait: Floats) -> Floats:
        """Regress the eigengenes on the trait in each group where it varies.

        For a trait of 0 and 1, a slope is the difference between the group's two means.
        """
        groups = self._comparison.groups
        given = pd.Series(values[self._comparison.rows]).groupby(groups)
        variances = level_means(trait[:, None] ** 2, groups)
        varies = (given.max() > given.min()).to_numpy() & (variances[:, 0] > 0)
        return level_means(trait[:, None] * self._scores, groups)[varies] / variances[varies]


def _student(r: Floats, freedom: int) -> Floats:
    """Return the two-sided p-value of each correlation."""
    return special.betainc(freedom / 2, 0.5, np.maximum((1 - r) * (1 + r), 0.0))


def _mean_is_zero(slopes: Floats) -> Floats:
    """Return the p-value of the one-sample t test for each column."""
    count = len(slopes)
    if count < LEAST_SAMPLES:
        return np.full(slopes.shape[1], np.nan)
    # That is the test of a correlation, without centring, between the slopes and a constant.
    return _student(unit_length(slopes).sum(axis=0) / np.sqrt(count), count - 1)


def _is_skewed_or_heavy_tailed(trait: Floats) -> bool:
    """Make Jarque and Bera's test, but pass light tails, which do a t test no harm.

    That test has no power among a few samples, so a high skewness counts by itself.
    """
    z = trait * np.sqrt(len(trait))
    skewness, excess_kurtosis = np.mean(z**3), np.mean(z**4) - 3
    statistic = len(z) / 6 * (skewness**2 + max(excess_kurtosis, 0) ** 2 / 4)
    return statistic > _NOT_NORMAL or abs(skewness) > _HIGHLY_SKEWED
