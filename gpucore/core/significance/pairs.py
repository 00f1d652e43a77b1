"""The p-value of a pair of variables, whatever their values and the table's rows are like."""

from typing import Any, NamedTuple

import numpy as np

from gpucore.core.significance.permutation import Pairs, pair_up, permutation_tail, tie_chance
from gpucore.core.significance.rows import Cause, Depth, fit_rows
from gpucore.core.significance.shuffles import shuffled_tail
from gpucore.core.source import Source
from gpucore.data.measures import Spearman
from gpucore.data.measures.null import gaussian_tail
from gpucore.runtime.dtypes import Floats, Ids

FEW_SAMPLES = 30  # more have enough orders for a permutation p-value
_OUTLYING = 1e-3  # the chance of a Gaussian value so large that it counts as an outlier


class Limits(NamedTuple):
    """For each pair, its group and the range in which its p-value must be exact."""

    group: Ids
    lowest: Floats
    highest: Floats

    def take(self, index: Any) -> "Limits":
        return Limits._make(field[index] for field in self)


class PairTest:
    """Tests pairs on some rows, which it first studies in a `sample` of the columns `nodes`."""

    def __init__(
        self, source: Source, sample: Floats, nodes: Ids, depth: Depth | None, groups: Ids | None
    ) -> None:
        self._source = source
        self._rows, self._sample = fit_rows(sample, nodes, depth, groups)

    def p_values(self, given: Pairs, nodes: Ids, limits: Limits) -> tuple[Floats, Any]:
        """Return the p-value and the `Cause` of each pair of `nodes`.

        A pair must hold both as it is given and after the rows are adjusted, with one sign.
        """
        rows, adjusted = self._rows, given
        if rows.changes_values:
            adjusted = pair_up(rows.adjust(given.values, nodes), given.u, given.v)
        lost = self._source.lost_samples * given.shared / self._source.n_samples
        n_effective = rows.effective_samples(adjusted, nodes) - lost
        r = np.fmax(np.sign(given.r) * adjusted.r, 0)
        gaussian = gaussian_tail(n_effective / rows.variance_ratio(adjusted), r, limits.lowest)

        p_values, k = gaussian.copy(), np.flatnonzero(gaussian <= limits.highest)
        p_values[k] = _permuted(adjusted.take(k), n_effective[k], limits.take(k))
        if rows.changes_values:
            as_given = _permuted(given.take(k), given.shared[k], limits.take(k))
            p_values[k] = np.maximum(p_values[k], as_given)

        is_open = (gaussian <= limits.highest) & (p_values > limits.lowest)
        # Zeros gather in the shallow samples, so shuffling them would understate their matches.
        is_open &= (given.shared < FEW_SAMPLES) & ~rows.share_a_trend(given, nodes)
        for group in np.unique(limits.group[is_open]):
            k = np.flatnonzero(is_open & (limits.group == group))
            found = self._shuffled(given.take(k), adjusted.take(k), gaussian[k], limits.take(k))
            p_values[k] = np.minimum(p_values[k], found)

        # The cause is the first step at which the pair fails.
        is_weak = gaussian_tail(given.shared - lost, given.r, limits.highest) > limits.highest
        failures = [is_weak & self._source.has_gaps, gaussian > limits.highest]
        causes = np.select(failures, [Cause.OVERLAP, rows.cause], Cause.FEW_VALUES)
        return np.maximum(p_values, gaussian), causes

    def _shuffled(self, given: Pairs, adjusted: Pairs, gaussian: Floats, limits: Limits) -> Floats:
        """Return p-values for pairs of one group that share few samples."""
        model = self._source.model
        if isinstance((model or self._source.correlation).measure, Spearman):
            return np.ones(len(gaussian))  # ranks differ in nothing but their order
        members, n = adjusted.values[np.union1d(given.u, given.v)], given.shared
        n_shared = int(np.median(adjusted.shared))
        p_values = shuffled_tail(members, self._sample, n_shared, gaussian, limits.highest[0])
        # A sample of the columns can miss the few that have ties or an outlier like these.
        has_outlier = n * gaussian_tail(n, np.sqrt(given.peak * n / (n - 1))) < _OUTLYING
        return np.where(has_outlier, 1.0, np.maximum(p_values, tie_chance(given)))


def _permuted(pairs: Pairs, n_effective: Floats, limits: Limits) -> Floats:
    """Return permutation p-values. They fall exponentially with n, so a lower n takes a root."""
    power = np.maximum(n_effective - 2, 1e-3) / np.maximum(pairs.shared - 2, 1)
    lowest, highest = limits.lowest ** (1 / power), limits.highest ** (1 / power)
    return permutation_tail(pairs, lowest, highest) ** power
