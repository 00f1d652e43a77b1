"""The cross products of a table of codes, from which the correlations of cells follow."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.interface.similarity import Similarity
from gpucore.data.measures import Measure
from gpucore.data.samples.model import TOP_CODE
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.values.members import Clusters


class Sums(NamedTuple):
    """Sums over the rows of a table of codes, whose column j has moved to a place of its own."""

    matrix: Any  # resident, of `sum_type`; holds the products of places a >= b at [a, b]
    totals: Offsets  # of the codes at each place


def sum_type(n_samples: int) -> Any:
    """Return the smaller type that holds any sum of products of two codes."""
    return np.uint32 if n_samples * TOP_CODE**2 < 2**32 else np.uint64


class Residuals(NamedTuple):
    """Columns of codes less a term of low rank, which holds their means and any covariates."""

    places: Ids  # of the columns in the matrix of products
    factors: Floats  # a row for each column
    squares: Floats  # what is left of each column's sum of squares, or 0 if nothing is

    @property
    def rank(self) -> int:
        return self.factors.shape[1]


class ResidualCorrelation(Similarity):
    """Correlations of `Residuals`: r = (G[a, b] - U[a] . U[b]) / sqrt(squares[a] squares[b]).

    U holds the factors, and the terms of the inner product are taken from G[a, b] one by one.
    """

    measure: Measure
    squares: Floats

    def weigh(self, values: Floats) -> Floats:
        return self.measure.weigh(values)


class Products(ABC):
    """The cross products G of a table of codes: integers from 0 to `TOP_CODE`.

    Sums of integers are exact in any order. All results are float64, which holds them exactly.
    """

    places: Ids  # where the back end keeps each column
    totals: Floats  # of each column
    squares: Floats  # the diagonal of G

    # A column that keeps a smaller share of its sum of squares holds nothing but rounding errors.
    LEAST_LEFT = 2.0**-30

    @abstractmethod
    def times(self, weights: Any) -> Floats:
        """Return G W for a SciPy sparse matrix W.

        Back ends agree to the bit if W lies on a binary grid that keeps all sums exact.
        """

    @abstractmethod
    def within(self, groups: Clusters, weights: Floats) -> Floats:
        """Return G W for each member alone, where W has two columns of weights for its group.

        Both the weights and the result have a row for each member. Back ends agree as in `times`.
        """

    @abstractmethod
    def correlation(self, residuals: Residuals, measure: Measure) -> ResidualCorrelation:
        """Weigh pairs of residuals, without a copy of G."""

    def similarity(self, factors: Floats, measure: Measure) -> ResidualCorrelation:
        """Correlate the columns by G - U U^T, where U holds their `factors`."""
        factors, squares = np.ascontiguousarray(factors, np.float64), self.squares.copy()
        for factor in factors.T:
            squares -= factor * factor
        squares[squares <= self.LEAST_LEFT * self.squares] = 0
        return self.correlation(Residuals(self.places, factors, squares), measure)
