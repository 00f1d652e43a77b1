"""Learn from a sample of the columns how the rows of a table fail to be exchangeable.

Each fault is undone where it can be, since a real correlation survives that. What is left lowers
the number of samples. A fault is assumed only if a few hidden factors would not explain it.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpucore.backends.scores import standardise
from gpucore.core.significance.causes import Cause
from gpucore.core.significance.repeats import copies_per_row, first_copies
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats

MOST_MEMORY = 0.999

_PROBES = 64  # rows that show how alike two rows usually are
_ROWS_PER_KNOT, _MOST_KNOTS = 25, 12
_LAGS = 3


@dataclass
class Rows:
    """What `learn_rows` found.

    Attributes
    ----------
    kept : index
        The rows, less exact copies.
    trends : ndarray
        Orthonormal rows: a constant, then any functions of depth.
    weights : ndarray or None
        They give every row the same spread.
    memory : float
        The correlation between neighbouring rows.
    redundancy, copies : float
        How many rows count as one after all that, and how many do so as near-copies.
    sample : ndarray
        The sample of columns, cleaned.
    causes : list
        The faults, from the most telling.
    """

    kept: Any
    trends: Floats
    sample: Floats
    weights: Floats | None = None
    memory: float = 0.0
    redundancy: float = 1.0
    copies: float = 1.0
    causes: list[Cause] = field(default_factory=list)

    @property
    def changes_values(self) -> bool:
        return len(self.trends) > 1 or self.weights is not None

    def clean(self, values: Floats) -> Floats:
        """Weigh columns of the kept rows, and take the trends out of them. Gaps stay NaN."""
        trends = self.trends
        if self.weights is not None:
            values, trends = values * self.weights, trends * self.weights
            trends = np.linalg.qr(trends.T)[0].T
        gaps = np.isnan(values)
        if not gaps.any():
            return values - values @ trends.T @ trends
        k = len(trends)
        gram = (~gaps @ (trends[:, None] * trends).reshape(k * k, -1).T).reshape(-1, k, k)
        along = np.where(gaps, 0.0, values) @ trends.T
        return values - np.linalg.solve(gram + 1e-12 * np.eye(k), along[..., None])[..., 0] @ trends

    def news(self, cleaned: Floats) -> Floats:
        """Return what is not predicted by the row before."""
        return cleaned[:, 1:] - self.memory * cleaned[:, :-1] if self.memory else cleaned

    def spread_by_depth(self, cleaned: Floats) -> Floats:
        """Return the coordinates, on the trends, of how each column's variance is shared out."""
        return _unit(cleaned) ** 2 @ self.trends[1:].T / cleaned.shape[1] ** 0.5


def learn_rows(sample: Floats, depths: list[Floats], measure: Measure) -> Rows:
    """Study the rows of `sample`, which has a row for each sampled column and NaN for gaps."""
    kept = first_copies(sample)
    has_copies, sample = not isinstance(kept, slice), sample[:, kept]
    sample = sample[np.fmax.reduce(sample, axis=1) > np.fmin.reduce(sample, axis=1)]
    depths = [depth[kept] for depth in depths]
    rows = Rows(kept, _trends(depths, sample.shape[1], measure), sample)
    if len(sample) > 2 and sample.shape[1] > 3:
        _study(rows, sample)
    found = {
        Cause.DEPTH: bool(depths),
        Cause.REPEATS: has_copies or (rows.redundancy > 1.1 and not rows.memory),
        Cause.SERIAL: rows.memory > 0,
        Cause.SPREAD: rows.weights is not None,
    }
    rows.causes = [cause for cause, holds in found.items() if holds]
    return rows


def _study(rows: Rows, sample: Floats) -> None:
    rows.sample = rows.clean(sample)
    seen, scores = ~np.isnan(sample), _unit(rows.sample)
    rows.memory = _memory(scores, seen)
    if rows.memory:
        news = rows.news(rows.sample)
        rows.sample = news - _mean(news, axis=1)[:, None]
        rows.redundancy = _banded_redundancy(_unit(rows.sample), ~np.isnan(news))
    else:
        for _ in range(4):
            if (spread := _unequal_spread(scores, seen)) is None:
                break
            rows.weights = (1.0 if rows.weights is None else rows.weights) / np.sqrt(spread)
            rows.sample = rows.clean(sample)
            scores = _unit(rows.sample)
    rows.copies = copies_per_row(rows.sample)
    rows.redundancy = max(rows.redundancy, rows.copies)


def _trends(depths: list[Floats], n: int, measure: Measure) -> Floats:
    """Span a constant, the depths as the measure sees them, and broken lines in the first."""
    curves = [np.ones((1, n))]
    if depths:
        curves.append(standardise(np.array(depths).T, measure).scores)
        place = np.searchsorted(np.sort(depths[0]), depths[0]) / n
        knots = np.linspace(0, 1, min(n // _ROWS_PER_KNOT, _MOST_KNOTS), endpoint=False)
        curves.append(np.maximum(place - knots[:, None], 0))
    basis, triangle = np.linalg.qr(np.vstack(curves)[: max(n - 1, 1)].T)
    return basis.T[np.abs(np.diag(triangle)) > 1e-6]


def _memory(scores: Floats, seen: Any) -> float:
    """Return the autocorrelation, from how much more values differ two rows apart than one.

    The largest differences are left out: in a table sorted by group, they are the borders.
    """
    n = scores.shape[1]
    beside = _band(scores, seen, 1)
    chance = _usual_likeness(scores, seen) / n
    if n < 6 or beside.mean() + 1 / (n - 1) < 2 * np.sqrt(chance):
        return 0.0
    values, borders = np.where(seen, scores, np.nan), 1 + n // 16
    steps = [
        np.sort(_mean((values[:, lag:] - values[:, :-lag]) ** 2, axis=0))[: -lag * borders].mean()
        for lag in (1, 2)
    ]
    memory = (steps[1] / max(steps[0], 1e-300) - 1) * (1 + 3 / n)
    least = max(0.3 * beside.mean(), 4 * (1 + 3 / n) / np.sqrt(scores.size * seen.mean() ** 2))
    return min(memory, MOST_MEMORY) if memory > least else 0.0


def _unequal_spread(scores: Floats, seen: Any) -> Floats | None:
    """Return each row's variance, if these differ more than factors and chance would make them."""
    squares, count = scores * scores, np.maximum(seen.sum(axis=0), 1)
    spread = squares.sum(axis=0) / count
    sampling = np.mean((np.einsum("ij,ij->j", squares, squares) / count - spread**2) / count)
    chance = max(2 * _usual_likeness(scores, seen), sampling, 1e-3)
    variance = spread.var()
    if variance < chance * (1.5 + 4 / np.sqrt(len(spread))):
        return None
    return spread + chance / variance * (spread.mean() - spread)


def _usual_likeness(scores: Floats, seen: Any) -> float:
    """Return the variance, over pairs of different rows, of their mean product."""
    step = -(-scores.shape[1] // _PROBES)
    probes = np.ascontiguousarray(scores[:, ::step])
    products = probes.T @ probes / (len(scores) * seen.mean() ** 2)
    return float(products[~np.eye(len(products), dtype=np.bool_)].var())


def _banded_redundancy(scores: Floats, seen: Any) -> float:
    """Return the factor by which unequal spread and like neighbours raise the variance of r."""
    n = scores.shape[1]
    chance = 1 / (len(scores) * seen.mean() ** 2)
    beside = sum(np.mean((_band(scores, seen, lag) + 1 / n) ** 2) - chance for lag in _lags(n))
    return max(float(np.mean(_band(scores, seen, 0) ** 2)) - 2 * chance + 2 * beside, 1.0)


def _lags(n: int) -> range:
    return range(1, min(_LAGS, n // 3) + 1)


def _band(scores: Floats, seen: Any, lag: int) -> Floats:
    """Return the mean product of each row with the one `lag` further on."""
    early, late = slice(scores.shape[1] - lag), slice(lag, None)
    count = np.count_nonzero(seen[:, early] & seen[:, late], axis=0)
    return np.einsum("ij,ij->j", scores[:, early], scores[:, late]) / np.maximum(count, 1)


def _unit(values: Floats) -> Floats:
    """Scale centred columns to a mean square of 1, with 0 at gaps."""
    gaps = np.isnan(values)
    values = np.where(gaps, 0.0, values)
    squares = np.maximum(np.einsum("ij,ij->i", values, values), 1e-290)
    return values * np.sqrt(np.count_nonzero(~gaps, axis=1) / squares)[:, None]


def _mean(values: Floats, axis: int) -> Floats:
    seen = ~np.isnan(values)
    return np.where(seen, values, 0.0).sum(axis=axis) / np.maximum(seen.sum(axis=axis), 1)
