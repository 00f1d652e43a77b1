"""Tell whether a group's values are as rare in its table as they would be among Gaussian ones.

With few samples no permutation p-value is small enough, since the order of 6 values repeats once
in 720. Gaussian values have far more shapes than orders, but skewed or tied ones crowd into few.
So the group's members are put in random order, and their close matches in the table are counted.
"""

import numpy as np

from gpucore.measures.null import chance_level, gaussian_tail
from gpucore.runtime.dtypes import Floats

MOST_CROWDING = 1.5  # beyond it, a crowd may be far denser at its centre

_PAIRS = 1 << 16
_TAIL = 2e-3  # of a close match


class Shapes:
    """Holds a sample of the table, which has a row for each column and NaN for gaps."""

    def __init__(self, sample: Floats) -> None:
        self._sample, self._scores = sample, _unit(sample)
        self._drawn: dict[int, tuple[Floats, float]] = {}

    def crowding(self, members: Floats, n_shared: int) -> float:
        """Return how many times the Gaussian number of matches these columns surely have.

        Only `n_shared` values of each column count. The draws are the same for every group.
        """
        if n_shared not in self._drawn:
            self._drawn[n_shared] = _draw(self._sample, n_shared), chance_level(n_shared, _TAIL)
        table, level = self._drawn[n_shared]
        # The group's own module has its shape, without being chance.
        likeness = np.abs(self._scores @ _unit(members).T).max(axis=1)
        table = table[(likeness < level) & np.isfinite(table[:, 0])]
        if len(table) < 16:
            table = _draw(np.random.default_rng(0).standard_normal((256, n_shared)), n_shared)
        turns = np.arange(max(min(_PAIRS // len(table), 512), len(members))) % len(members)
        probes = _draw(members[turns], n_shared)
        probes = probes[np.isfinite(probes[:, 0])]
        if not len(probes):
            return np.inf
        matches = np.count_nonzero(np.abs(probes @ table.T) >= level)
        expected = _TAIL * len(probes) * len(table)
        return max((matches - 2 * np.sqrt(matches)) / expected, 1.0)


def could_be_gaussian(peak: Floats, count: Floats) -> Floats:
    """Tell whether Gaussian samples often have as large a square, as a share of their sum."""
    return count * gaussian_tail(count, np.sqrt(peak * count / (count - 1))) > 1e-3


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
