"""Tell whether a group's values are as rare in its table as they would be among Gaussian ones.

With few samples no permutation p-value is small enough, since the order of 6 values repeats once
in 720. Gaussian values have far more shapes than orders, but skewed or tied ones crowd into few.
So the group's members are put in random order, and their close matches in the table are counted.
"""

import numpy as np

from gpucore.data.measures.null import chance_level, gaussian_tail
from gpucore.runtime.dtypes import Floats

_PAIRS = 1 << 16
_TAILS = np.array([2e-3, 2e-4, 2e-5])  # of ever closer matches
_STEEPEST = 0.2  # of a crowd whose centre can be foretold from its outskirts
_FLATTEST = 0.7  # kurtosis, as a share of the Gaussian; below it, values have two levels


class Shapes:
    """Holds a sample of the table, which has a row for each column and NaN for gaps."""

    def __init__(self, sample: Floats) -> None:
        self._sample, self._scores = sample, _unit(sample)
        self._drawn: dict[int, Floats] = {}

    def exponent(self, members: Floats, n_shared: int) -> float:
        """Return the power to which the Gaussian p-values among these columns must be raised.

        It is 1 if they have no more matches than Gaussian columns, and 0 if they have far more.
        Only `n_shared` values of each column count. The draws are the same for every group.
        """
        if n_shared not in self._drawn:
            self._drawn[n_shared] = _draw(self._sample, n_shared)
        table, levels = self._drawn[n_shared], chance_level(n_shared, _TAILS)
        # The group's own module has its shape, without being chance.
        is_other = np.abs(self._scores @ _unit(members).T).max(axis=1) < levels[0]
        is_other &= np.isfinite(table[:, 0])
        table, scores = table[is_other], self._scores[is_other]
        if len(table) < 16:
            return 1.0
        kurtosis = np.square(table * table).sum() / len(table) * n_shared
        if n_shared > 8 and kurtosis < _FLATTEST * 3 * (n_shared - 1) / (n_shared + 1):
            return 0.0
        turns = np.arange(max(min(_PAIRS // len(table), 256), len(members))) % len(members)
        likeness = np.abs(table @ _draw(members[turns], n_shared).T).ravel()
        close = np.flatnonzero(likeness >= levels[0])
        columns, column = np.unique(close // len(turns), return_inverse=True)
        if not len(columns):
            return 1.0
        # Columns of one module match together or not at all, so they count as one observation.
        leader = (np.abs(scores[columns] @ scores[columns].T) >= levels[0]).argmax(axis=1)[column]
        matches = np.array([np.bincount(leader, likeness[close] >= level) for level in levels])
        surely = matches.sum(axis=1) - 1.5 * np.linalg.norm(matches, axis=1)
        crowding = np.maximum(surely / (_TAILS * len(likeness)), 1.0)
        slope = np.max(np.log(crowding) / -np.log(_TAILS))
        return 1 - 2 * slope if slope <= _STEEPEST else 0.0


def could_be_gaussian(peak: Floats, count: Floats) -> Floats:
    """Tell whether Gaussian samples often have as large a square, as a share of their sum."""
    return count * gaussian_tail(count, np.sqrt(peak * count / (count - 1))) > 1e-3


def twin_chance(members: Floats, sample: Floats) -> float:
    """Return the chance that a column has a typical member's very values, if rows are independent.

    Normalised counts have no ties within a column, but each row holds few distinct values.
    """
    probes = members[:: -(-len(members) // 8), None]
    n_equal = np.maximum(np.count_nonzero(probes == sample, axis=1) - len(members), 0)
    return float(np.median(np.prod(np.where(np.isnan(probes[:, 0]), 1, n_equal / len(sample)), 1)))


def _draw(values: Floats, count: int) -> Floats:
    """Return `count` observed values of each row, in random order; NaN if it has fewer."""
    keys = np.random.default_rng(len(values)).random(values.shape) + np.isnan(values)
    drawn = np.take_along_axis(values, np.argsort(keys, axis=1)[:, :count], axis=1)
    return _unit(drawn) + 0 * drawn[:, -1:].astype(np.float32)


def _unit(values: Floats) -> Floats:
    seen = ~np.isnan(values)
    values = np.where(seen, values, 0.0)
    values -= seen * (values.sum(axis=1) / np.maximum(seen.sum(axis=1), 1))[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    return (values / np.maximum(lengths, 1e-150)[:, None]).astype(np.float32)
