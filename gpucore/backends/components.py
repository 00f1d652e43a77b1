"""The first principal component of a cluster's members, however many they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from gpucore.backends.scores import Scores, standardise
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.clustering import Block

HELD_VALUES = 1 << 23  # of the members that are dense at once
LEAST_WIDTH = 32

_POWER_STEPS = 40
_SETTLED = 1e-12


class Component(NamedTuple):
    """A profile over the samples, with mean 0 and standard deviation 1.

    Take the mean of the members that a sample has, each with variance 1 and weighted by its
    loading. The profile is that mean, less `shift` and divided by `spread`.
    """

    profile: Floats
    loadings: Floats
    shift: float
    spread: float


class Members:
    """The standardised columns of some variables, in runs that are read again if they are many."""

    def __init__(self, block: Block, nodes: Ids, n_samples: int, measure: Measure) -> None:
        self._block, self._measure, self._n = block, measure, n_samples
        step = max(HELD_VALUES // n_samples, LEAST_WIDTH)
        self.runs = [nodes[start : start + step] for start in range(0, len(nodes), step)]
        self._held = standardise(block(nodes), measure) if len(self.runs) == 1 else None

    def __iter__(self) -> Iterator[Scores]:
        for nodes in self.runs:
            yield self._held or standardise(self._block(nodes), self._measure)

    def component(self, anchor: int) -> Component:
        """Return the component that rises with member `anchor`. A gap counts as 0 in finding it."""
        direction, parts = self._direction(), []
        total, weight = np.zeros((2, self._n))
        for block in self:
            values = _of_variance_1(block)
            parts.append(own := values @ direction)
            total += own @ values
            weight += np.abs(own).sum() if block.seen.all() else np.abs(own) @ block.seen
        loadings, rows = np.concatenate(parts), weight > 0
        profile = np.full(self._n, np.nan)
        if not rows.any():
            return Component(profile, loadings, np.nan, np.nan)
        # In other samples the representative may be constant, and then the next member decides.
        ordered = np.roll(loadings, -anchor)
        sign = np.sign(ordered[np.argmax(ordered != 0)])
        means = sign * total[rows] / weight[rows]
        shift, spread = means.mean(), means.std(ddof=1)
        profile[rows] = (means - shift) / spread
        return Component(profile, sign * loadings, shift, spread)

    def _direction(self) -> Floats:
        """Return a vector over the samples along which the members vary most."""
        if self._held is not None:
            values = _of_variance_1(self._held)
            if len(values) <= self._n:
                return _leading_vector(values @ values.T) @ values
            return _leading_vector(values.T @ values)

        def multiply(vector: Floats) -> Floats:
            return np.sum([values @ vector @ values for values in map(_of_variance_1, self)], 0)

        start = multiply(np.random.default_rng(0).standard_normal(self._n))
        if not start.any() or self._n < 3:
            return start
        gram = LinearOperator((self._n, self._n), multiply, dtype=np.float64)
        return eigsh(gram, 1, v0=start, ncv=min(6, self._n), tol=_SETTLED)[1][:, 0]


def _of_variance_1(block: Scores) -> Floats:
    return block.scores * np.sqrt(np.count_nonzero(block.seen, axis=1, keepdims=True))


def _leading_vector(gram: Floats) -> Floats:
    """Try the power method, which takes a few steps where one component stands out."""
    size = np.sqrt(np.vdot(gram, gram))
    if not size:
        return np.zeros(len(gram))
    gram = gram / size
    vector = gram[gram.diagonal().argmax()]
    for _ in range(_POWER_STEPS // 4):
        before = gram @ (gram @ (gram @ vector))
        before /= np.sqrt(before @ before)
        vector = gram @ before
        value = vector @ before
        # The squares of all eigenvalues add up to 1, so no other can be as large as this one.
        if value**2 > 0.5 and np.abs(vector - value * before).max() < _SETTLED:
            return vector
    return linalg.eigh(gram, subset_by_index=[len(gram) - 1] * 2, check_finite=False)[1][:, 0]
