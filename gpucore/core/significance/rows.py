"""Learn from a sample of the columns how the rows fail to be exchangeable, and undo that.

A real correlation survives the adjustment. What cannot be undone lowers the effective number of
samples. A fault is assumed only if a few hidden factors would not explain it.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpucore.core.significance import dependence
from gpucore.core.significance.permutation import Pairs
from gpucore.data.dataset import Dataset
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers

_ROWS_PER_KNOT, _MOST_KNOTS = 25, 12  # of the trend in depth, which so takes 4% of the samples
_ROUNDS = 4  # of weighting; each shows a little more of the spread that the wildest rows hid


class Cause(IntEnum):
    """Why a pair that reaches the level is not significant."""

    FEW_VALUES = 0  # skewed or tied values, so that a few samples decide
    OVERLAP = 1
    DEPTH = 2
    REPEATS = 3
    SERIAL = 4
    SPREAD = 5  # some samples vary far more than others
    GROUPS = 6


class Depth(NamedTuple):
    """The sequencing depth of some rows, and what it does to the columns."""

    by_row: Floats
    is_divisor: bool  # the values are in proportion to it, and have yet to be divided
    has_trend: Flags  # for each column: may it still follow depth after that?

    @classmethod
    def of(cls, data: Dataset, rows: Integers) -> "Depth | None":
        """Dividing by depth takes it out of the values, but not out of the chance of a zero."""
        if data.depth is None:
            return None
        is_raw = data.factors is None and not data.came_logged
        is_divisor = is_raw and data.measure.is_linear and data.removed is None
        has_trend = data.n_nonzero < data.shape[0]
        if is_raw and not is_divisor:  # ranks and residuals cannot be divided
            has_trend[:] = True
        return cls(data.depth[rows], is_divisor, has_trend)

    def means(self, groups: Ids) -> "Depth":
        return self._replace(by_row=dependence.group_means(self.by_row[None], groups)[0][0])


@dataclass
class RowModel:
    """How to make the rows exchangeable. Arrays of values have a row for each of `nodes`."""

    depth: Depth | None
    trends: Floats  # orthonormal rows: a constant, then any functions of depth
    groups: Ids | None
    autocorrelation: float = 0.0
    weights: Floats | None = None  # that give every row the same spread
    copies: float = 1.0  # how many rows count as one, since they repeat each other
    bartlett: float = 1.0  # by which what is left in a series raises the variance of r

    @property
    def changes_values(self) -> bool:
        is_known = self.depth is not None or self.groups is not None
        return is_known or self.autocorrelation > 0 or self.weights is not None

    @property
    def cause(self) -> Cause:
        """The most telling fault of the rows."""
        faults = {
            Cause.GROUPS: self.groups is not None,
            Cause.DEPTH: self.depth is not None,
            Cause.SERIAL: self.autocorrelation > 0,
            Cause.REPEATS: self.copies > 1.1,
            Cause.SPREAD: self.weights is not None,
        }
        return next((cause for cause, holds in faults.items() if holds), Cause.FEW_VALUES)

    def adjust(self, values: Floats, nodes: Ids) -> Floats:
        """Return the values as exchangeable rows would have them, centred. Gaps stay NaN."""
        has_trend = self._has_trend(nodes)
        if self.depth is not None and self.depth.is_divisor:
            values = values / np.where(self.depth.by_row > 0, self.depth.by_row, np.nan)
        if self.groups is not None or self.autocorrelation:
            values = _detrend(values, self.trends, has_trend)
        if self.groups is not None:
            values = dependence.shrink_group_means(values, self.groups)
        if self.autocorrelation:
            values = dependence.prewhiten(values, self.autocorrelation)
        if self.weights is None:
            return _detrend(values, self.trends, has_trend)
        return _detrend(values * self.weights, _orthonormal(self.trends * self.weights), has_trend)

    def effective_samples(self, pairs: Pairs, nodes: Ids) -> Floats:
        """Count each pair's samples, less those that copies and the trends take."""
        has_trend = self._has_trend(nodes[pairs.u]) | self._has_trend(nodes[pairs.v])
        return pairs.shared / self.copies - (len(self.trends) - 1) * has_trend

    def share_a_trend(self, pairs: Pairs, nodes: Ids) -> Flags:
        return self._has_trend(nodes[pairs.u]) & self._has_trend(nodes[pairs.v])

    def variance_ratio(self, adjusted: Pairs) -> Floats | float:
        """Return how much more r varies than among so many independent rows.

        Like neighbours raise it, and so do two columns that vary most at the same depth.
        """
        serial = max(self.bartlett / self.copies, 1.0)  # like neighbours may be those copies
        if self.depth is None:
            return serial
        squares = np.square(dependence.standardise(adjusted.values))
        by_depth = squares @ self.trends[1:].T
        excess = np.sum(by_depth[adjusted.u] * by_depth[adjusted.v], axis=1) / squares.shape[1]
        return np.maximum(serial, 1 + excess)  # Bartlett's factor covers unequal spread too

    def _has_trend(self, nodes: Ids) -> Flags:
        return np.zeros(len(nodes), np.bool_) if self.depth is None else self.depth.has_trend[nodes]


def fit_rows(
    sample: Floats, nodes: Ids, depth: Depth | None, groups: Ids | None
) -> tuple[RowModel, Floats]:
    """Study the rows in a `sample` of the columns. Return their model, and the sample adjusted."""
    model = RowModel(depth, _trends(depth, sample.shape[1]), groups)
    adjusted = model.adjust(sample, nodes)
    is_used = _varies(sample) & _varies(adjusted)
    sample, nodes, adjusted = sample[is_used], nodes[is_used], adjusted[is_used]
    if len(sample) < 3 or sample.shape[1] < 4:
        return model, adjusted
    model.autocorrelation = dependence.autocorrelation(adjusted)
    if model.autocorrelation:
        # No weights here: they would bring back a row that only repeats the one before.
        adjusted = model.adjust(sample, nodes)
        model.bartlett = dependence.bartlett_factor(adjusted)
    else:
        for _ in range(_ROUNDS):
            if (variances := dependence.unequal_variances(adjusted)) is None:
                break
            model.weights = (1.0 if model.weights is None else model.weights) / np.sqrt(variances)
            adjusted = model.adjust(sample, nodes)
    model.copies = dependence.copies_per_row(adjusted)
    return model, adjusted


def _varies(values: Floats) -> Flags:
    return np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)


def _trends(depth: Depth | None, n_rows: int) -> Floats:
    """Span a constant, the depth, and broken lines in its rank."""
    curves = [np.ones(n_rows)]
    if depth is not None:
        rank = np.searchsorted(np.sort(depth.by_row), depth.by_row) / n_rows
        knots = np.linspace(0, 1, min(n_rows // _ROWS_PER_KNOT, _MOST_KNOTS), endpoint=False)
        curves += [depth.by_row, *np.maximum(rank - knots[:, None], 0)]
    return _orthonormal(np.array(curves))


def _orthonormal(curves: Floats) -> Floats:
    basis, triangle = np.linalg.qr(curves.T)
    return np.ascontiguousarray(basis.T[np.abs(np.diag(triangle)) > 1e-6])


def _detrend(values: Floats, trends: Floats, has_trend: Flags) -> Floats:
    """Subtract each column's least-squares fit on the trends, or on the first of them alone."""
    gaps, k = np.isnan(values), len(trends)
    is_used = has_trend[:, None] | (np.arange(k) == 0)
    if not gaps.any():
        return values - (values @ trends.T * is_used) @ trends
    gram = (~gaps @ (trends[:, None] * trends).reshape(k * k, -1).T).reshape(-1, k, k)
    gram = gram * is_used[:, None] * is_used[:, :, None] + 1e-12 * np.eye(k)
    products = np.where(gaps, 0.0, values) @ trends.T * is_used
    return values - np.linalg.solve(gram, products[..., None])[..., 0] @ trends
